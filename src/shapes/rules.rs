//! The shape of an instruction, from those of its arguments.
//!
//! The vectorizer computes a [`Strided`] value by the same operation on the bases of its arguments, with no
//! test, so that shape needs a *proof*. A proof uses only arguments that are themselves strided, and bits
//! that are certainly clear. Where there is none, a *guess* gives [`Likely`], which is tested at run time
//! before anything relies on it: a bad guess costs only time. No proof calls a guess.

use super::{Scope, Shape, Shapes};
use crate::ir::*;
use crate::ptx::Axis;
use Binary::*;
use Shape::*;
use ptxaot_runtime::abi::CutKind;

/// Keeps a stride times a lane count, and their sums, far from overflow.
pub(super) const MAX_STRIDE: u64 = 1 << 22;

/// A number that may be larger than this is taken to count more than the threads of a block.
const MAX_TILE_INDEX: u64 = 1 << 16;

/// A row of this many threads has many groups.
const LONG_ROW: i64 = 128;

/// The longest sequence for a division by a constant has this many steps.
const SLOPE_DEPTH: u32 = 4;

pub(super) struct Rules<'a> {
    pub function: &'a Function,
    pub shapes: &'a Shapes,
    pub scope: Scope<'a>,
}

impl Rules<'_> {
    pub fn shape(&self, value: Value) -> Shape {
        let Scope::Group { lanes, .. } = self.scope else {
            return if self.is_uniform_in_block(value) { Shape::UNIFORM } else { Varying };
        };
        let is_usable = |&stride: &i64| {
            stride == 0 || (stride.unsigned_abs() <= MAX_STRIDE && self.function[value].ty != Type::PRED)
        };
        if let Some(stride) = self.prove(value, lanes).filter(is_usable) {
            Strided(stride)
        } else if let Some(shape) = self.prove_teams(value, lanes) {
            shape
        } else if let Some(stride) = self.guess(value, lanes).filter(is_usable) {
            Likely(stride)
        } else if self.is_likely_uniform(value) {
            Likely(0)
        } else {
            Varying
        }
    }

    pub fn base_bits(&self, value: Value) -> u64 {
        match (self.function[value].op, self.scope) {
            // The runtime starts each group at a multiple of its width.
            (Op::Input(Input::Thread(Axis::X)), Scope::Group { lanes, .. }) => {
                self.function.possible_bits(value) & !u64::from(lanes - 1)
            }
            // A group may start in the previous warp.
            (Op::Input(Input::Lane), _) => Type::B32.all_ones(),
            _ => self.function.possible_bits_given(value, |arg| self.shapes.base_bits(self.function, arg)),
        }
    }

    fn is_uniform_in_block(&self, value: Value) -> bool {
        let Instruction { op, args, .. } = &self.function[value];
        let is_per_thread = matches!(op, Op::Input(input) if input.is_per_thread());
        op.is_pure() && !is_per_thread && args.iter().all(|&arg| self.shapes.is_uniform(arg))
    }

    /// The operands of a binary operation, with a uniform one on the right if it may go there.
    pub(super) fn ordered(&self, op: Binary, x: Value, y: Value) -> (Value, Value) {
        if op.is_commutative() && self.shapes.is_uniform(x) { (y, x) } else { (x, y) }
    }

    /// The stride of `x op y` for a uniform `y`, if the lanes of `x` differ only in `lane_bits`, and its base
    /// leaves those clear. The operation must keep all of these bits, or drop them all.
    fn bitwise(&self, op: Binary, stride: i64, lane_bits: u64, y: Value) -> Option<i64> {
        let misses_lanes =
            self.shapes.is_uniform(y) && self.shapes.base_bits(self.function, y) & lane_bits == 0;
        match (op, self.function.as_constant(y)) {
            (And, _) if misses_lanes => Some(0),
            (And, Some(kept)) if kept & lane_bits == lane_bits => Some(stride),
            (Or | Xor, _) if misses_lanes => Some(stride),
            (ShrSigned | ShrUnsigned, Some(count @ ..32)) if u64::from(stride.trailing_zeros()) >= count => {
                Some(stride >> count)
            }
            // The simplifier has reduced the count modulo the width.
            (ShrSigned | ShrUnsigned, Some(count @ ..64)) if lane_bits >> count == 0 => Some(0),
            _ => None,
        }
    }
}

/// Proofs.
impl Rules<'_> {
    fn prove(&self, value: Value, lanes: u32) -> Option<i64> {
        let Instruction { op, ref args, .. } = self.function[value];
        let shapes = self.shapes;
        match (op, &args[..]) {
            // A group lies in one row and one warp, so every other input is uniform.
            (Op::Input(Input::Thread(Axis::X) | Input::Lane), _) => Some(1),
            (Op::Input(Input::Window(Space::Local)), _) => Some(self.function.local_size.into()),
            (Op::Ballot, _) => Some(0),
            (Op::ReadLane, &[_, lane]) => shapes.is_uniform(lane).then_some(0),
            (Op::Output(_), &[meet]) => self.is_alike_in_warp(meet).then_some(0),
            _ if differs_for_equal_arguments(op) => None,
            _ if args.iter().all(|&arg| shapes.is_uniform(arg)) => Some(0),
            (Op::Unary(Unary::Not), &[x]) => Some(-self.proved(x)?),
            (Op::Unary(Unary::Truncate), &[x]) => self.proved(x),
            (Op::Unary(Unary::SignExtend | Unary::ZeroExtend), &[x]) => {
                self.proved(x).filter(|_| shapes.never_wraps(self.function, x, lanes))
            }
            (Op::Binary(op), &[x, y]) => self.prove_binary(op, self.ordered(op, x, y), lanes),
            (Op::Compare(condition), &[x, y]) => self.compares_alike(condition, x, y, lanes).then_some(0),
            (Op::Select, &[condition, x, y]) if shapes.is_uniform(condition) && shapes[x] == shapes[y] => {
                self.proved(x)
            }
            _ => None,
        }
    }

    /// Whether a cut has the whole warp for its members, and gives them all one result.
    fn is_alike_in_warp(&self, meet: Value) -> bool {
        let Op::Meet { kind, .. } = self.function[meet].op else { return false };
        is_warp_reduction(kind) && self.function.names_whole_warp(meet)
    }

    fn proved(&self, value: Value) -> Option<i64> {
        if let Strided(stride) = self.shapes[value] { Some(stride) } else { None }
    }

    fn prove_binary(&self, op: Binary, (x, y): (Value, Value), lanes: u32) -> Option<i64> {
        let (stride, other) = (self.proved(x)?, self.proved(y)?);
        linear_stride(self.function, op, [stride, other], y).or_else(|| {
            let lane_bits = self.shapes.lane_bits(self.function, x, lanes).filter(|_| other == 0)?;
            self.bitwise(op, stride, lane_bits, y)
        })
    }

    /// Whether a strided value is compared with a bound that cannot fall inside a group. A group lies in one
    /// aligned run of numbers, so the bound must start such a run, or end one.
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

/// Guesses.
impl Rules<'_> {
    fn guess(&self, value: Value, lanes: u32) -> Option<i64> {
        let Instruction { op, ref args, .. } = self.function[value];
        let shapes = self.shapes;
        match (op, &args[..], self.scope) {
            (Op::Load(Access { space: Space::Frame, offset, .. }), _, Scope::Group { saved, .. }) => {
                saved?.get(&offset).copied()
            }
            (Op::Output(_), &[meet], _) => self.is_likely_shared(meet).then_some(0),
            (Op::Unary(Unary::Not), &[x], _) => Some(-shapes[x].stride()?),
            (Op::Unary(Unary::Truncate | Unary::SignExtend | Unary::ZeroExtend), &[x], _) => {
                shapes[x].stride()
            }
            (Op::Binary(ShrSigned | ShrUnsigned | MulHighSigned | MulHighUnsigned), ..)
                if self
                    .slope(value, SLOPE_DEPTH)
                    .is_some_and(|slope| slope.abs() * LONG_ROW as f64 <= 1.0) =>
            {
                Some(0)
            }
            (Op::Binary(op), &[x, y], _) => self.guess_binary(op, self.ordered(op, x, y), lanes),
            (Op::Select, &[condition, x, y], _) => {
                let is_steady = shapes.is_uniform(condition) || self.is_boundary_test(condition);
                shapes[x].or(shapes[y]).stride().filter(|&stride| stride != 0 || is_steady)
            }
            _ => None,
        }
    }

    /// Whether an index is compared with a bound that falls inside few groups: the index is into a whole array, or the bound
    /// is far from the start of a row.
    fn is_boundary_test(&self, condition: Value) -> bool {
        let Instruction { op: Op::Compare(_), args, .. } = &self.function[condition] else { return false };
        let is_test = |index: Value, bound: Value| {
            let is_far = self
                .function
                .as_constant(bound)
                .is_some_and(|at| self.function[bound].ty.signed(at) >= LONG_ROW);
            self.shapes[index] == Strided(1)
                && self.shapes.is_uniform(bound)
                && (is_far || self.shapes.indexes_array(self.function, index))
        };
        is_test(args[0], args[1]) || is_test(args[1], args[0])
    }

    /// How much a value grows from lane to lane, as a fraction. A division by a constant is a product and shifts by now.
    fn slope(&self, value: Value, depth: u32) -> Option<f64> {
        let Instruction { op, ty, ref args, .. } = self.function[value];
        let inner = |index: usize| match self.shapes[args[index]].stride() {
            Some(stride) => Some(stride as f64),
            None => self.slope(args[index], depth.checked_sub(1)?),
        };
        let constant = || self.function.as_constant(args[1]);
        let shifted = |slope: f64, count: u64| slope / f64::exp2(count as f64);
        Some(match op {
            Op::Unary(Unary::Truncate) => inner(0)?,
            Op::Binary(Add) => inner(0)? + inner(1)?,
            // Only the long method of division subtracts a high product. In other differences, slopes may cancel.
            Op::Binary(Sub) if self.function[args[1]].op == Op::Binary(MulHighUnsigned) => {
                inner(0)? - inner(1)?
            }
            // A multiple of a quotient is left out. In a remainder it would cancel the dividend's slope.
            Op::Binary(Mul) => self.shapes[args[0]].stride()? as f64 * ty.signed(constant()?) as f64,
            Op::Binary(MulHighSigned) => shifted(inner(0)? * ty.signed(constant()?) as f64, ty.bits().into()),
            Op::Binary(MulHighUnsigned) => shifted(inner(0)? * constant()? as f64, ty.bits().into()),
            Op::Binary(ShrSigned | ShrUnsigned) => shifted(inner(0)?, constant()?),
            _ => return None,
        })
    }

    fn guess_binary(&self, op: Binary, (x, y): (Value, Value), lanes: u32) -> Option<i64> {
        let (stride, other) = (self.shapes[x].stride()?, self.shapes[y].stride()?);
        match op {
            Add | Sub | Mul | Shl => linear_stride(self.function, op, [stride, other], y),
            // A sum of fields.
            Or if stride == 0 && self.shapes[y].is_strided() => Some(other),
            // A clamp, which few lanes reach.
            MinSigned | MinUnsigned | MaxSigned | MaxUnsigned if other == 0 || other == stride => {
                Some(stride)
            }
            _ if stride == 0 || other != 0 => None,
            _ => {
                let lane_bits = stride.unsigned_abs() * u64::from(lanes - 1);
                self.bitwise(op, stride, lane_bits, y).or_else(|| self.guess_split(op, stride, y))
            }
        }
    }

    /// A flat index that is split into a row and a column, where rows are probably long. An exclusive or finds a partner in
    /// another row, as in a sorting network.
    fn guess_split(&self, op: Binary, stride: i64, row_length: Value) -> Option<i64> {
        match op {
            _ if self.function.as_constant(row_length).is_some() => None,
            DivSigned | DivUnsigned => Some(0),
            RemSigned | RemUnsigned | And | Or | Xor => Some(stride),
            _ => None,
        }
    }

    /// Whether a cut gives one result to all its members, who are usually the whole group.
    fn is_likely_shared(&self, meet: Value) -> bool {
        use CutKind::*;
        let Instruction { op: Op::Meet { kind, .. }, args, .. } = &self.function[meet] else { return false };
        match kind {
            ShuffleIndex => self.shapes[args[2]].stride() == Some(0),
            ShuffleUp | ShuffleDown | ShuffleButterfly | MatchAny | Elect | Matrix => false,
            _ => true,
        }
    }

    /// Whether a value follows from arguments that are probably uniform.
    fn is_likely_uniform(&self, value: Value) -> bool {
        let Instruction { op, ref args, .. } = self.function[value];
        let follows = match op {
            Op::Load(access) => !access.space.is_per_thread(),
            _ => op.is_pure() && !args.is_empty(),
        };
        follows && args.iter().all(|&arg| self.shapes[arg].stride() == Some(0))
    }
}

/// The stride of a sum, or of a product with a constant `y`, if its operands have these. Both distribute
/// over `base + lane * stride` in arithmetic that wraps.
pub fn linear_stride(function: &Function, op: Binary, [stride, other]: [i64; 2], y: Value) -> Option<i64> {
    match (op, function.as_constant(y)) {
        (Add, _) => Some(stride + other),
        (Sub, _) => Some(stride - other),
        (Mul, Some(factor)) => stride.checked_mul(function[y].ty.signed(factor)),
        (Shl, Some(count @ ..31)) => Some(stride << count),
        _ => None,
    }
}

fn is_warp_reduction(kind: CutKind) -> bool {
    use CutKind::*;
    matches!(
        kind,
        VoteAll
            | VoteAny
            | VoteUniform
            | VoteBallot
            | ReduceAdd
            | ReduceAnd
            | ReduceOr
            | ReduceXor
            | ReduceMinSigned
            | ReduceMinUnsigned
            | ReduceMaxSigned
            | ReduceMaxUnsigned
    )
}

/// A load from memory that threads share is not among these: all lanes may read it at the same moment.
fn differs_for_equal_arguments(op: Op) -> bool {
    match op {
        Op::Load(access) => access.space.is_per_thread(),
        Op::Atomic(..) | Op::Routine { pure: false, .. } => true,
        _ => false,
    }
}

impl Shapes {
    /// The bits that count the lanes of a strided value, if its base leaves them all clear. Then nothing
    /// carries out of them.
    fn lane_bits(&self, function: &Function, value: Value, lanes: u32) -> Option<u64> {
        let Strided(stride @ 1..) = self[value] else { return None };
        let bits = stride as u64 * u64::from(lanes - 1);
        (stride.count_ones() == 1 && self.base_bits(function, value) & bits == 0).then_some(bits)
    }

    /// Whether a strided value is likely to be an index into a whole array, not into a tile.
    pub fn indexes_array(&self, function: &Function, value: Value) -> bool {
        self.base_bits(function, value) > MAX_TILE_INDEX
    }

    /// Whether a strided value runs through a group without passing a limit, signed or unsigned.
    pub fn never_wraps(&self, function: &Function, value: Value, lanes: u32) -> bool {
        let Strided(stride @ 0..) = self[value] else { return false };
        let highest = self.base_bits(function, value).saturating_add(stride as u64 * u64::from(lanes - 1));
        highest < function[value].ty.sign_bit() || self.lane_bits(function, value, lanes).is_some()
    }
}
