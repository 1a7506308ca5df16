//! Rewrites the vector form with only the operations that one [`Machine`] has.
//!
//! The IR keeps an operation whole for as long as some machine might have it. This pass spells out the rest,
//! so that no code generator needs its own copy of a subtle expansion. In the *legal form* that it leaves:
//!
//! - No operation is done for [each lane](Op::EachLane). An access has a mask only if the machine can take one.
//! - An atomic operation is on a host address, and is one that the machine has.
//! - Division is [guarded](Op::GuardedDivision), and on scalars.
//! - A lane is [extracted](Op::Extract) only by a constant number.
//! - Bits are counted only in scalars, and a rotation is by a constant or of a scalar.
//! - Whatever else needs one of the machine's [`Features`] is there only if the machine has it.

mod atomics;
mod bits;
mod conversions;
mod division;
mod half;
mod known_masks;
mod lane_loops;
mod narrow;
mod products;
mod shifts;

use crate::expand::spell_out_directed;
use crate::ir::*;
use crate::target::{Features, Machine};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// Returns whether anything had to be spelled out.
pub fn legalize(function: &mut Function, machine: &Machine) -> bool {
    // An expansion may use any operation, so what one round builds can be illegal in turn. Each is simpler
    // than what it replaces, and so the rounds end.
    let mut changed = false;
    while legalize_once(function, machine.features) {
        changed = true;
    }
    changed
}

fn legalize_once(function: &mut Function, features: Features) -> bool {
    let cfg = Cfg::new(function);
    let uses = function.use_counts(&cfg);
    let mut legalizer = Legalizer { b: Builder::new(function), features, uses, fields: FxHashMap::default() };
    let mut replacements = Replacements::default();
    let mut changed = false;
    for &block in cfg.order() {
        changed |= legalizer.block(block, &mut replacements);
    }
    changed
}

struct Legalizer<'f> {
    b: Builder<'f>,
    features: Features,
    uses: SecondaryMap<Value, u32>,
    /// The results of each [`Op::LoadLanes`] that was spelled out.
    fields: FxHashMap<Value, Vec<Value>>,
}

impl Legalizer<'_> {
    /// An expansion may add blocks, and then the rest of this one goes on in the last of them.
    fn block(&mut self, block: Block, replacements: &mut Replacements) -> bool {
        self.b.switch_to(block);
        let body = std::mem::take(&mut self.b.function_mut()[block].body);
        let mut terminator = std::mem::take(&mut self.b.function_mut()[block].terminator);
        let mut changed = false;
        for value in body {
            for arg in &mut self.b.function_mut()[value].args {
                *arg = replacements.of(*arg);
            }
            if let Some(expansion) = self.expand(value) {
                replacements.insert(value, expansion);
                changed = true;
            } else {
                self.b.function_mut()[self.b.block()].body.push(value);
            }
        }
        terminator.map_uses(|value| replacements.of(value));
        self.b.terminate(terminator);
        changed
    }

    /// Builds what stands for an instruction, unless it is legal.
    fn expand(&mut self, value: Value) -> Option<Value> {
        let (b, features) = (&self.b, self.features);
        let Instruction { op, ty, args, site } = b.instruction(value);
        b.set_site(site);
        let (is_vector, is_wide) = (ty.is_vector(), ty.bits() == 64);
        let is_masked = || b.function().is_present(args[2]);
        Some(match op {
            Op::Unary(Unary::CountOnes) if is_vector && !features.narrow_lanes => {
                bits::count_ones(b, args[0])
            }
            Op::Unary(Unary::LeadingZeros) if is_vector => bits::leading_zeros(b, args[0]),
            Op::Unary(Unary::TrailingZeros) if is_vector => bits::trailing_zeros(b, args[0]),
            Op::Unary(Unary::ReverseBits) if is_vector || !features.bit_reversal => bits::reverse(b, args[0]),

            Op::Binary(op) if op.is_division() && !is_vector => division::guarded(b, op, args[0], args[1]),
            Op::Binary(op) if op.is_division() && !is_wide => division::in_binary64(b, op, args[0], args[1]),
            Op::Binary(kind) if kind.is_high_product() && is_vector && is_wide && features.word_products => {
                products::high_half(b, kind.is_signed(), args[0], args[1])
            }
            Op::Binary(kind) if (kind.is_division() || kind.is_high_product()) && is_vector && is_wide => {
                scalarize(b, op, ty, &args)
            }
            Op::Binary(kind) if kind.is_shift() && is_vector && b.as_constant(args[1]).is_none() => {
                match kind {
                    Binary::RotateLeft => shifts::rotate_left(b, args[0], args[1]),
                    _ if features.per_lane_shifts || !b.ty(args[1]).is_vector() => return None,
                    _ if is_wide => scalarize(b, op, ty, &args),
                    _ => shifts::in_stages(b, kind, args[0], args[1]),
                }
            }

            Op::Directed(op, rounding) if !features.float_modes => spell_out_directed(b, op, rounding, &args),

            Op::Convert(Convert::HalfToFloat, _) if !features.half_conversion => half::widen(b, args[0]),
            Op::Convert(Convert::FloatToHalf, _) if !features.half_conversion => half::narrow(b, args[0]),
            Op::Convert(kind, _) if !conversions::is_basic(kind, b.ty(args[0]), ty) => {
                if !features.any_conversion {
                    conversions::expand(b, kind, ty, args[0])
                } else if is_vector && conversions::is_scalar_only(kind, b.ty(args[0]), ty) {
                    scalarize(b, op, ty, &args)
                } else {
                    return None;
                }
            }

            Op::PermuteBytes if !(is_vector && features.narrow_lanes) => narrow::permute_bytes(b, &args),
            Op::Packed(op, element) if !(is_vector && features.narrow_lanes) => {
                narrow::packed(b, op, element, &args)
            }
            Op::DotProduct(product) if !(is_vector && features.narrow_lanes) => {
                narrow::dot_product(b, product, &args)
            }

            Op::Extract if b.as_constant(args[1]).is_none() => lane_loops::extract(b, args[0], args[1]),
            Op::LoadLanes(lanes)
                if is_masked() && !features.has_masked(lanes, b.function().is_present(args[1])) =>
            {
                let fields = match b.as_constant(args[2]) {
                    Some(mask) => known_masks::load(b, lanes, &args, mask),
                    None => lane_loops::masked_load(b, lanes, &args),
                };
                self.fields.insert(value, fields);
                value
            }
            Op::Output(field) => self.fields.get(&args[0])?[usize::from(field)],
            Op::StoreLanes(lanes)
                if is_masked() && !features.has_masked(lanes, b.function().is_present(args[1])) =>
            {
                match b.as_constant(args[2]) {
                    Some(mask) => known_masks::store(b, lanes, &args, mask),
                    None => lane_loops::masked_store(b, lanes, &args),
                }
                b.nothing()
            }
            Op::EachLane(LaneOp::Atomic(op, access))
                if access.space.has_host_addresses() && !b.ty(args[1]).is_vector() =>
            {
                atomics::on_one_address(b, op, access, &args)
            }
            Op::EachLane(op) => lane_loops::each_lane(b, op.into(), ty, &args, self.uses[value] > 0),
            Op::Atomic(op, access) if !atomics::is_legal(op, access, self.uses[value] > 0, features) => {
                atomics::expand(b, op, access, &args)
            }
            _ => return None,
        })
    }
}

/// Performs a vector operation on each lane in turn, with no loop.
fn scalarize(b: &Builder, op: Op, ty: Type, args: &[Value]) -> Value {
    let in_lane = |lane: u32| {
        let scalars: Args = args.iter().map(|&arg| b.extract(arg, lane)).collect();
        b.emit(op, ty.scalar(), &scalars)
    };
    let lanes = b.function().lanes;
    b.emit(Op::Build, ty, &(0..lanes).map(in_lane).collect::<Args>())
}

/// A float operation where subnormals cannot arise, or cannot matter.
fn float(b: &Builder, op: Float, a: Value, others: &[impl Operand]) -> Value {
    let others = others.iter().map(|&other| b.literal(b.ty(a), other));
    b.float(op, Subnormals::Any, &std::iter::once(a).chain(others).collect::<Args>())
}

fn truncate(b: &Builder, a: Value) -> Value {
    b.float(Float::Round(crate::ptx::Rounding::Zero), Subnormals::Any, &[a])
}
