//! The shape of an instruction, from those of its arguments.
//!
//! Where a pure instruction is strided, its base is the same operation on the bases of its arguments.

use super::{Scope, Shape, Shapes};
use crate::ir::*;
use crate::ptx::Axis;
use Shape::*;
use ptxaot_runtime::abi::CutKind;

/// Keeps a stride times a lane count, and their sums, far from overflow.
const MAX_STRIDE: i64 = 1 << 22;

pub(super) struct Rules<'a> {
    pub function: &'a Function,
    pub shapes: &'a Shapes,
    pub scope: Scope<'a>,
}

impl Rules<'_> {
    pub fn shape(&self, value: Value) -> Shape {
        let Instruction { op, ty, ref args, .. } = self.function[value];
        let shapes = self.shapes;
        let is_uniform = args.iter().all(|&arg| shapes.is_uniform(arg));
        let Scope::Group { lanes, saved } = self.scope else {
            let is_per_thread = matches!(op, Op::Input(input) if input.is_per_thread());
            return if is_uniform && op.is_pure() && !is_per_thread { Shape::UNIFORM } else { Varying };
        };
        let unknown =
            if args.iter().all(|&arg| shapes[arg].stride() == Some(0)) { Likely(0) } else { Varying };
        let shape = match (op, &args[..]) {
            (Op::Input(Input::Thread(Axis::X) | Input::Lane), _) => Strided(1),
            (Op::Input(Input::Window(Space::Local)), _) => Strided(self.function.local_size.into()),
            (Op::Load(Access { space: Space::Frame, offset, .. }), _) => {
                saved.and_then(|saved| saved.get(&offset)).map_or(Varying, |&stride| Likely(stride))
            }
            (
                Op::Load(Access { space: Space::Local, .. })
                | Op::Atomic(..)
                | Op::Routine { pure: false, .. },
                _,
            ) => Varying,
            (Op::Output(_), &[meet]) => self.output(meet),
            _ if is_uniform => Shape::UNIFORM,
            (Op::Unary(op), &[x]) => self.unary(op, x, lanes),
            (Op::Binary(op), &[x, y]) => self.binary(op, x, y, lanes),
            (Op::Compare(condition), &[x, y]) if self.compares_alike(condition, x, y, lanes) => {
                Shape::UNIFORM
            }
            (Op::Select, &[condition, x, y]) if shapes.is_uniform(condition) => shapes[x].or(shapes[y]),
            (Op::Select, &[_, x, y]) if shapes[x].or(shapes[y]).stride() != Some(0) => {
                shapes[x].or(shapes[y]).weakened()
            }
            _ => Varying,
        };
        match shape.stride() {
            Some(stride) if stride == 0 || (stride.abs() <= MAX_STRIDE && ty != Type::PRED) => shape,
            _ if op.is_pure() && !args.is_empty()
                || matches!(op, Op::Load(access) if !access.space.is_per_thread()) =>
            {
                unknown
            }
            _ => Varying,
        }
    }

    pub fn base_bits(&self, value: Value) -> u64 {
        match (self.function[value].op, self.scope) {
            (Op::Input(Input::Thread(Axis::X)), Scope::Group { lanes, .. }) => {
                self.function.possible_bits(value) & !u64::from(lanes - 1)
            }
            // A group may start in the previous warp.
            (Op::Input(Input::Lane), _) => Type::B32.all_ones(),
            _ => self.function.possible_bits_given(value, |arg| self.shapes.base_bits(self.function, arg)),
        }
    }

    fn output(&self, meet: Value) -> Shape {
        use CutKind::*;
        let Instruction { op: Op::Meet { kind, .. }, args, .. } = &self.function[meet] else {
            return Varying;
        };
        match kind {
            ShuffleIndex if self.shapes[args[2]].stride() == Some(0) => Likely(0),
            ShuffleIndex | ShuffleUp | ShuffleDown | ShuffleButterfly | MatchAny | Elect | Matrix => Varying,
            _ => Likely(0),
        }
    }

    fn unary(&self, op: Unary, x: Value, lanes: u32) -> Shape {
        match op {
            Unary::Not => scaled(self.shapes[x], -1),
            Unary::Truncate => self.shapes[x],
            Unary::SignExtend | Unary::ZeroExtend if self.shapes.never_wraps(self.function, x, lanes) => {
                self.shapes[x]
            }
            Unary::SignExtend | Unary::ZeroExtend => self.shapes[x].weakened(),
            _ => Varying,
        }
    }

    fn binary(&self, op: Binary, x: Value, y: Value, lanes: u32) -> Shape {
        use Binary::*;
        let (shapes, ty) = (self.shapes, self.function[x].ty);
        if op.is_commutative() && shapes.is_uniform(x) {
            return self.binary(op, y, x, lanes);
        }
        let (Some(stride), Some(other)) = (shapes[x].stride(), shapes[y].stride()) else { return Varying };
        let constant = self.function.as_constant(y);
        // The bits in which the lanes differ, if nothing carries out of them.
        let lane_bits = shapes.lane_bits(self.function, x, lanes);
        let is_exact = lane_bits.is_some() && shapes.is_uniform(y);
        let certainly = |stride| if is_exact { Strided(stride) } else { Likely(stride) };
        let lane_bits = lane_bits.unwrap_or(stride.unsigned_abs().wrapping_mul(u64::from(lanes - 1)));
        let spares_lanes = shapes.base_bits(self.function, y) & lane_bits == 0 && shapes.is_uniform(y);
        match (op, constant) {
            (Add, _) if shapes[x].is_strided() && shapes[y].is_strided() => Strided(stride + other),
            (Add, _) => Likely(stride + other),
            (Sub, _) if shapes[x].is_strided() && shapes[y].is_strided() => Strided(stride - other),
            (Sub, _) => Likely(stride - other),
            (Mul, Some(factor)) => scaled(shapes[x], ty.signed(factor)),
            (Shl, Some(count @ ..31)) => scaled(shapes[x], 1 << count),
            (Or, _) if stride == 0 && shapes[y].is_strided() => Likely(other),
            _ if other != 0 && other != stride => Varying,
            (MinSigned | MinUnsigned | MaxSigned | MaxUnsigned, _) => Likely(stride),
            _ if other != 0 || stride == 0 => Varying,
            (And, _) if spares_lanes => certainly(0),
            (And, Some(kept)) if kept & lane_bits == lane_bits => certainly(stride),
            (Or | Xor, _) if spares_lanes => certainly(stride),
            (ShrSigned | ShrUnsigned, Some(count)) if lane_bits >> count == 0 => certainly(0),
            (ShrSigned | ShrUnsigned, Some(count)) if u64::from(stride.trailing_zeros()) >= count => {
                certainly(stride >> count)
            }
            // A flat index that is split into a row and a column.
            (DivSigned | DivUnsigned, None) => Likely(0),
            (RemSigned | RemUnsigned | And | Or, None) => Likely(stride),
            _ => Varying,
        }
    }

    /// Whether a strided value is compared with a bound that cannot fall inside a group.
    fn compares_alike(&self, condition: Condition, x: Value, y: Value, lanes: u32) -> bool {
        let is_strict = match condition {
            Condition::Eq | Condition::Ne => return false,
            Condition::LtSigned | Condition::LtUnsigned => true,
            Condition::LeSigned | Condition::LeUnsigned => false,
        };
        let (strided, bound) = if self.shapes.is_uniform(y) { (x, y) } else { (y, x) };
        let Some(lane_bits) = self.shapes.lane_bits(self.function, strided, lanes) else { return false };
        let within = low_bits(lane_bits.ilog2() + 1);
        if is_strict == (strided == x) {
            self.shapes.is_uniform(bound) && self.shapes.base_bits(self.function, bound) & within == 0
        } else {
            self.function.as_constant(bound).is_some_and(|last| last & within == within)
        }
    }
}

impl Shapes {
    /// The bits that count the lanes of a strided value, if its base leaves them all clear.
    fn lane_bits(&self, function: &Function, value: Value, lanes: u32) -> Option<u64> {
        let Strided(stride @ 1..) = self[value] else { return None };
        let bits = stride as u64 * u64::from(lanes - 1);
        (stride.count_ones() == 1 && self.base_bits(function, value) & bits == 0).then_some(bits)
    }

    /// Whether a strided value runs through a group without passing a limit, signed or unsigned.
    pub fn never_wraps(&self, function: &Function, value: Value, lanes: u32) -> bool {
        let Strided(stride @ 0..) = self[value] else { return false };
        let highest = self.base_bits(function, value).saturating_add(stride as u64 * u64::from(lanes - 1));
        highest < function[value].ty.sign_bit() || self.lane_bits(function, value, lanes).is_some()
    }
}

fn scaled(shape: Shape, factor: i64) -> Shape {
    match (
        shape,
        shape.stride().and_then(|stride| stride.checked_mul(factor)).filter(|&stride| stride != i64::MIN),
    ) {
        (Strided(_), Some(stride)) => Strided(stride),
        (_, Some(stride)) => Likely(stride),
        _ => Varying,
    }
}
