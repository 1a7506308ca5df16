//! The throughput and the latency of one instruction of the vector form.

use crate::ir::*;
use crate::target::{Costs, Machine};

/// Scalar units work beside the vector ones, so that their simple instructions cost less than a unit.
const SCALAR: f32 = 0.5;
/// Scalar floats compete with vectors, and selects and stores have few ports.
const SCALAR_FLOAT: f32 = 1.0;
const SCALAR_CONVERSION: f32 = 3.0;
const SCALAR_DIVISION: f32 = 8.0;
/// A load, an operation and a store.
const PLAIN_UPDATE: f32 = 3.0;
const LOCKED_UPDATE: f32 = 20.0;
/// With the registers that are saved around it.
const ROUTINE_CALL: f32 = 40.0;
/// Finding the next lane of a mask, and branching back.
const LANE_LOOP_TRIP: f32 = 2.0;
/// Moving one lane's element between a vector and a loop over lanes.
const LANE_LOOP_OPERAND: f32 = 1.0;
/// A gather moves a lane's fields in pieces of up to this many bytes.
const GATHERED_BYTES: u32 = 16;

pub struct Pricer<'a> {
    pub function: &'a Function,
    pub machine: &'a Machine,
}

impl Pricer<'_> {
    /// The vector registers that a value of this type takes.
    pub fn registers(&self, ty: Type) -> f32 {
        if ty.is_vector() { self.machine.registers_for(ty, self.function.lanes) as f32 } else { 0.0 }
    }

    /// How long the instruction keeps the CPU busy, in the unit of [`Costs`].
    pub fn throughput(&self, value: Value) -> f32 {
        let Instruction { op, ty, ref args, .. } = self.function[value];
        let lanes = self.function.lanes as f32;
        match op {
            Op::LoadLanes(access) | Op::StoreLanes(access) => self.access(access, args),
            // Lanes that share an address are combined in a register, and update memory once.
            Op::EachLane(op @ LaneOp::Atomic(..)) if !self.function[args[1]].ty.is_vector() => {
                lanes * (LANE_LOOP_TRIP + 2.0 * LANE_LOOP_OPERAND) + self.scalar(op.into())
            }
            Op::EachLane(op) => lanes * (LANE_LOOP_TRIP + self.scalar(op.into())),
            // Each lane's operands leave their vectors, and its result goes back.
            Op::Binary(kind) if kind.is_division() && ty == Type::B64.vector() => {
                lanes * (SCALAR_DIVISION + 3.0 * self.machine.costs.broadcast)
            }
            Op::Directed(op, _) if ty.is_vector() => {
                let Costs { mode_switch, directed_rounding, .. } = *self.machine.costs;
                let nearest = self.per_register(Op::Float(op, Subnormals::Keep.into()), ty, args);
                mode_switch + self.registers(ty) * (nearest + directed_rounding)
            }
            Op::Output(_) | Op::Ramp(_) => 0.0,
            Op::Splat | Op::Extract => self.machine.costs.broadcast,
            _ => {
                let types = args.iter().map(|&arg| self.function[arg].ty).chain([ty]);
                let registers = types.map(|ty| self.registers(ty)).fold(0.0, f32::max);
                if registers == 0.0 { self.scalar(op) } else { registers * self.per_register(op, ty, args) }
            }
        }
    }

    fn per_register(&self, op: Op, ty: Type, args: &[Value]) -> f32 {
        let costs = self.machine.costs;
        let constant = |index: usize| self.function.as_constant(args[index]);
        match op {
            Op::Binary(op)
                if op.is_shift() && constant(1).is_none() && self.function[args[1]].ty.is_vector() =>
            {
                costs.per_lane_shift
            }
            Op::Binary(Binary::RotateLeft) => costs.rotation,
            // It becomes a shift and a sum.
            Op::Binary(Binary::Mul) if constant(1).is_some_and(|factor| factor.count_ones() == 2) => 2.0,
            Op::Binary(Binary::Mul) if ty.bits() == 64 => costs.long_product,
            Op::Binary(op) if op.is_high_product() && ty.bits() == 64 => costs.long_high_product,
            Op::Binary(op) if op.is_high_product() => costs.high_product,
            Op::Binary(op) if op.is_division() => costs.integer_division,
            Op::Float(Float::Div | Float::Sqrt, _) => costs.float_division,
            Op::Unary(Unary::CountOnes) => costs.population_count,
            Op::Unary(Unary::LeadingZeros | Unary::TrailingZeros | Unary::ReverseBits) => costs.bit_count,
            Op::Convert(Convert::FloatToSigned | Convert::FloatToUnsigned | Convert::UnsignedToFloat, _) => {
                costs.checked_conversion
            }
            Op::Convert(Convert::HalfToFloat, _) => costs.half_to_float,
            Op::Convert(Convert::FloatToHalf, _) => costs.float_to_half,
            Op::PermuteBytes if constant(2).is_some() => costs.fixed_permutation,
            Op::PermuteBytes => costs.variable_permutation,
            Op::Packed(..) => costs.packed,
            Op::DotProduct(_) => costs.dot_product,
            Op::FromBits => costs.mask_from_bits,
            _ => 1.0,
        }
    }

    fn scalar(&self, op: Op) -> f32 {
        // Scalars have none of the narrow operations, which take as many instructions as in 128-bit vectors.
        let spelled_out = &Costs::CRANELIFT;
        match op {
            Op::Routine { .. } => ROUTINE_CALL,
            Op::Atomic(_, access) if access.space.has_host_addresses() => LOCKED_UPDATE,
            Op::Atomic(..) => PLAIN_UPDATE,
            Op::Convert(Convert::HalfToFloat, _) => spelled_out.half_to_float,
            Op::Convert(Convert::FloatToHalf, _) => spelled_out.float_to_half,
            Op::Convert(..) => SCALAR_CONVERSION,
            Op::Directed(..) => SCALAR_FLOAT + spelled_out.directed_rounding,
            Op::PermuteBytes => SCALAR * spelled_out.fixed_permutation,
            Op::Packed(..) => SCALAR * spelled_out.packed,
            Op::DotProduct(_) => SCALAR * spelled_out.dot_product,
            _ if op.is_slow() => SCALAR_DIVISION,
            Op::Float(..) | Op::FloatCompare(..) | Op::Select | Op::Store(_) => SCALAR_FLOAT,
            _ => SCALAR,
        }
    }

    fn access(&self, access: Lanes, args: &[Value]) -> f32 {
        let costs = self.machine.costs;
        let [has_index, has_mask] = [1, 2].map(|arg| self.function.is_present(args[arg]));
        let (lanes, fields) = (self.function.lanes as f32, f32::from(access.fields));
        let registers = fields * self.registers(Type::from(access.element).vector());
        let indexing = if has_index { costs.lane_index } else { 0.0 };
        if has_mask {
            return match self.function.as_constant(args[2]) {
                _ if self.machine.features.has_masked(access, has_index) => {
                    registers * (costs.mask_from_bits + costs.masked_access)
                }
                Some(mask) => mask.count_ones() as f32 * (fields * costs.lane_access + indexing),
                None => lanes * (LANE_LOOP_TRIP + (1.0 + fields) * LANE_LOOP_OPERAND),
            };
        }
        let transposition = if access.fields > 1 { costs.transposition * registers } else { 0.0 };
        if access.is_dense() && !has_index {
            return registers + transposition;
        }
        if let Some(teams) = access.teams {
            // Registers that have the same teams are loaded once.
            let period = (teams.count() << teams.first_bit).max(self.machine.register_lanes());
            let distinct = (period as f32 / lanes).min(1.0);
            return distinct * registers * (costs.lane_access + costs.transposition);
        }
        let pieces = access.row_bytes().div_ceil(GATHERED_BYTES) as f32;
        lanes * (costs.lane_access * pieces + indexing) + transposition
    }

    /// The cycles until the result is ready, which differ little among current CPUs.
    pub fn latency(&self, value: Value) -> f32 {
        let Instruction { op, ty, .. } = self.function[value];
        match op {
            _ if op.is_slow() => 12.0,
            Op::Float(Float::Fma | Float::MulAdd, _) | Op::Convert(..) | Op::Load(_) | Op::LoadLanes(_) => {
                4.0
            }
            Op::Directed(..)
            | Op::Float(Float::Add | Float::Sub | Float::Mul, _)
            | Op::Binary(Binary::Mul)
            | Op::ToBits => 3.0,
            Op::Output(_) => 0.0,
            // Some CPUs take one cycle for simple vector instructions, and some two.
            _ if ty.is_vector() => 1.5,
            _ => 1.0,
        }
    }

    /// Like [`Pricer::latency`], in a chain from trip to trip. There the steps of what is spelled out in several
    /// instructions wait for each other, as no other trip fills the gaps.
    pub fn recurrent_latency(&self, value: Value) -> f32 {
        let Instruction { op, ty, ref args, .. } = self.function[value];
        match op {
            Op::LoadLanes(_) if self.function.is_present(args[1]) => 24.0,
            Op::Binary(op) if ty.is_vector() && op.is_division() => 45.0,
            Op::Binary(op) if ty == Type::B64.vector() && op.is_high_product() => 20.0,
            Op::Binary(Binary::Mul) if ty == Type::B64.vector() => 10.0,
            _ => self.latency(value),
        }
    }
}
