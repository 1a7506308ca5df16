//! Optimizations of the IR, one to a file. Only the [pipeline](crate::pipeline) runs them.
//!
//! Cranelift runs with its own turned off, as they reorder code and cause spills.

mod addresses;
mod adjacency;
mod cold_sinking;
mod contraction;
mod copy_pairing;
mod dce;
mod entry_sinking;
mod gvn;
mod idle_saves;
mod if_conversion;
mod induction;
mod interleaving;
mod licm;
mod matrices;
mod narrowing;
mod range_splitting;
mod rejoining;
mod rerolling;
mod simplify_cfg;
mod slot_promotion;

use crate::ir::{Function, Op, Space, Value};

/// An optimization. Code is right without it, and only slower.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pass {
    /// Global value numbering, which also folds constants and branches.
    Gvn,
    /// Dead code elimination.
    Dce,
    /// Removes empty blocks, and joins chains of blocks.
    SimplifyCfg,
    /// Finds the spaces of generic addresses, and moves constants into offsets.
    ResolveAddresses,
    /// Turns local variables into SSA values.
    PromoteSlots,
    /// Turns short branches into selects.
    IfConversion,
    /// Narrows the long counters of which only the low half is used.
    NarrowParams,
    /// Splits a counter into each thread's start and a uniform count.
    SplitInductions,
    /// Passes a word to a block whole, and not in parts.
    RejoinWords,
    /// Puts the lanes of a warp side by side in local memory.
    InterleaveLocals,
    /// Fuses products into sums.
    Contraction,
    /// Joins matrix products with each other, and with their loads.
    CombineMatrices,
    /// Restores each of a region's values where it is first needed.
    EntrySinking,
    /// Drops the saves of values that are in their slots already.
    DropIdleSaves,
    /// Moves each load that is only copied down to its store.
    PairCopies,
    /// Brings accesses to adjacent elements together, and makes words of narrow ones.
    CombineAccesses,
    /// Loop-invariant code motion.
    Licm,
    /// Moves what only cold blocks need into them.
    ColdSinking,
    /// Keeps in memory the values that would be live across many blocks.
    SplitLiveRanges,
    /// Rolls up the unrolled loops that are short, and whose counts differ from thread to thread.
    RerollLoops,
}

impl Pass {
    /// Every pass.
    pub const ALL: &[Pass] = &[
        Pass::Gvn,
        Pass::Dce,
        Pass::SimplifyCfg,
        Pass::ResolveAddresses,
        Pass::PromoteSlots,
        Pass::IfConversion,
        Pass::NarrowParams,
        Pass::SplitInductions,
        Pass::RejoinWords,
        Pass::InterleaveLocals,
        Pass::Contraction,
        Pass::CombineMatrices,
        Pass::EntrySinking,
        Pass::DropIdleSaves,
        Pass::PairCopies,
        Pass::CombineAccesses,
        Pass::Licm,
        Pass::ColdSinking,
        Pass::SplitLiveRanges,
        Pass::RerollLoops,
    ];

    /// Returns whether it made a change that another round of passes could build on.
    pub(crate) fn run(self, function: &mut Function) -> bool {
        match self {
            Pass::Gvn => return gvn::number_values(function),
            Pass::SimplifyCfg => return simplify_cfg::simplify_cfg(function),
            Pass::PromoteSlots => return slot_promotion::promote_slots(function),
            Pass::NarrowParams => return narrowing::narrow_params(function),
            Pass::RerollLoops => return rerolling::reroll_loops(function),
            Pass::Dce => dce::remove_dead_code(function),
            Pass::ResolveAddresses => addresses::resolve_addresses(function),
            Pass::IfConversion => if_conversion::convert_branches(function),
            Pass::SplitInductions => induction::split_inductions(function),
            Pass::RejoinWords => rejoining::rejoin_words(function),
            Pass::InterleaveLocals => interleaving::interleave_locals(function),
            Pass::Contraction => contraction::fuse_products(function),
            Pass::CombineMatrices => matrices::combine_matrix_operations(function),
            Pass::EntrySinking => entry_sinking::sink_entry(function),
            Pass::DropIdleSaves => idle_saves::drop_idle_saves(function),
            Pass::PairCopies => copy_pairing::pair_copies(function),
            Pass::CombineAccesses => adjacency::combine_accesses(function),
            Pass::Licm => licm::hoist_invariants(function),
            Pass::ColdSinking => cold_sinking::sink_into_cold_blocks(function),
            Pass::SplitLiveRanges => range_splitting::split_live_ranges(function),
        }
        false
    }
}

/// Whether an instruction may run where the program would not have run it.
fn is_speculatable(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Load(access) if access.space != Space::Runtime => {
            access.space.is_read_only() && function.is_literal(function[value].args[0])
        }
        Op::Routine { .. } => false,
        op => op.is_pure(),
    }
}
