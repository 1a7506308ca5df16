//! Optimizations of the IR. Cranelift runs with its own turned off, as they reorder code and cause spills.

mod addresses;
mod dead;
mod defer;
mod flatten;
mod flow;
mod fuse;
mod hoist;
mod induction;
mod locals;
mod matrices;
mod number;
mod order;
mod sink;

pub use dead::remove_dead_code;
pub use order::order_relaxed_accesses;
pub use sink::sink_entry;

use crate::ir::{Function, Op, Space, Value};

/// Each round exposes less than the one before.
const MAX_ROUNDS: usize = 4;

/// Folds, shares and removes what it can, in any form.
pub fn simplify(function: &mut Function) {
    simplify_within(function, MAX_ROUNDS);
}

fn simplify_within(function: &mut Function, rounds: usize) {
    for _ in 0..rounds {
        let merged_values = number::number_values(function);
        dead::remove_dead_code(function);
        let changed_flow = flow::straighten(function);
        if !merged_values && !changed_flow {
            break;
        }
    }
    function.verify("simplification");
}

/// Moves what it can of a function's local memory to SSA values.
pub fn promote_locals(function: &mut Function) {
    // A promoted slot may have held the address of another.
    loop {
        simplify(function);
        addresses::resolve_addresses(function);
        dead::remove_dead_code(function);
        if !locals::promote_slots(function) {
            break;
        }
    }
}

/// Prepares a linked kernel to be cut into regions.
pub fn optimize_kernel(function: &mut Function) {
    simplify(function);
    flatten::flatten_branches(function);
    induction::separate_inductions(function);
    simplify(function);
    addresses::resolve_addresses(function);
    fuse::fuse_products(function);
    matrices::combine_matrix_operations(function);
    simplify(function);
}

/// Prepares the vector form for the back end.
pub fn optimize_vector_form(function: &mut Function) {
    // This runs for every width that is tried, and later rounds find next to nothing.
    simplify_within(function, 1);
    hoist::hoist_invariants(function);
    simplify_within(function, 1);
    defer::defer_to_cold_blocks(function);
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
