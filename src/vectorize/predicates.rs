//! Predicates as masks of bits, computed on the scalar side where they can be.

use super::Vectorizer;
use crate::ir::*;
use crate::shapes::Shape;

/// How much logic is looked through.
const DEPTH: u32 = 4;

/// A comparison of rising numbers with a uniform bound.
struct Range {
    condition: Condition,
    counter: Value,
    stride: i64,
    bound: Value,
    /// The counter is on the right.
    is_mirrored: bool,
}

impl Vectorizer<'_, '_> {
    /// One bit for each lane where the predicate is true. Those of inactive lanes are arbitrary.
    pub(super) fn bits(&self, predicate: Value) -> Value {
        self.bits_within(predicate, DEPTH)
    }

    /// The active lanes whose bits are set, and those whose bits are clear.
    pub(super) fn split_mask(&self, bits: Value) -> [Value; 2] {
        let b = &self.b;
        if b.as_constant(self.mask).is_some() {
            return [bits, b.xor(bits, self.all_lanes())].map(|bits| b.and(self.mask, bits));
        }
        // The mask has no bits past the last lane, so a plain `not` will do, which a CPU folds into the `and`.
        let split = |bits| [b.and(self.mask, bits), b.and(self.mask, b.not(bits))];
        match b.instruction(bits) {
            Instruction { op: Op::Binary(Binary::Xor), args, .. }
                if b.as_constant(args[1]) == Some(self.all_lanes()) =>
            {
                let [clear, set] = split(args[0]);
                [set, clear]
            }
            _ => split(bits),
        }
    }

    fn bits_within(&self, predicate: Value, depth: u32) -> Value {
        let (b, Instruction { op, args, .. }) = (&self.b, &self.source[predicate]);
        let inner = |index: usize| self.bits_within(args[index], depth - 1);
        let by_vector = || b.emit(Op::ToBits, Type::B32, &[self.vector(predicate)]);
        match (*op, self.range(predicate)) {
            _ if self.shapes.is_uniform(predicate) || !self.has_scalar_bits(predicate, depth) => by_vector(),
            (_, Some(range)) => self.range_bits(&range, by_vector),
            (Op::Binary(op), _) => match (op, args.iter().position(|&arg| self.shapes.is_uniform(arg))) {
                (Binary::And, Some(side)) => b.select(self.form(args[side]), inner(1 - side), 0),
                (Binary::Or, Some(side)) => {
                    b.select(self.form(args[side]), b.constant(Type::B32, self.all_lanes()), inner(1 - side))
                }
                _ => b.binary(op, inner(0), inner(1)),
            },
            _ => b.xor(inner(0), self.all_lanes()),
        }
    }

    fn has_scalar_bits(&self, predicate: Value, depth: u32) -> bool {
        let Instruction { op, args, .. } = &self.source[predicate];
        let is_logic = matches!(op, Op::Binary(_) | Op::Unary(_)) && depth > 0;
        self.shapes.is_uniform(predicate)
            || self.range(predicate).is_some()
            || is_logic && args.iter().any(|&arg| self.has_scalar_bits(arg, depth - 1))
    }

    fn range(&self, predicate: Value) -> Option<Range> {
        let Instruction { op: Op::Compare(condition), ref args, .. } = self.source[predicate] else {
            return None;
        };
        let (side, stride) = (0..2).find_map(|side| match self.shapes[args[side]] {
            Shape::Strided(stride @ 1..) => Some((side, stride)),
            _ => None,
        })?;
        let range =
            Range { condition, counter: args[side], stride, bound: args[1 - side], is_mirrored: side == 1 };
        let words = self.lanes * self.source[range.counter].ty.bits() / 32;
        let is_array_bound = !matches!(condition, Condition::Eq | Condition::Ne)
            && self.shapes.indexes_array(self.source, range.counter);
        let suits = words >= self.machine.costs.lanes_for_scalar_ranges
            && self.shapes.is_uniform(range.bound)
            && (self.counts_in_words(&range) || is_array_bound);
        suits.then_some(range)
    }

    /// Whether the lanes hold consecutive 32-bit numbers.
    fn counts_in_words(&self, range: &Range) -> bool {
        range.stride == 1 && self.source[range.counter].ty == Type::B32
    }

    fn range_bits(&self, range: &Range, by_vector: impl FnOnce() -> Value) -> Value {
        use Condition::*;
        let (b, first, bound) = (&self.b, self.form(range.counter), self.form(range.bound));
        let inverted_if = |invert: bool, bits| if invert { b.xor(bits, self.all_lanes()) } else { bits };
        if let Eq | Ne = range.condition {
            let lane = b.sub(bound, first);
            let bit =
                b.select(b.compare(LtUnsigned, lane, self.lanes), b.shl(b.constant(Type::B32, 1), lane), 0);
            return inverted_if(range.condition == Ne, bit);
        }
        let signed = matches!(range.condition, LtSigned | LeSigned);
        let includes_bound = matches!(range.condition, LeSigned | LeUnsigned) != range.is_mirrored;
        let [first, bound] = [first, bound].map(|value| b.resize(value, Type::B64, signed));
        if self.counts_in_words(range) && self.shapes.never_wraps(self.source, range.counter, self.lanes) {
            let below = b.sub(b.add(bound, includes_bound), first);
            let count = b.binary(Binary::MinSigned, b.binary(Binary::MaxSigned, below, 0), self.lanes);
            let bits = b.sub(b.shl(b.constant(Type::B64, 1), b.resize(count, Type::B32, false)), 1);
            return inverted_if(range.is_mirrored, b.resize(bits, Type::B32, false));
        }
        // This is an index into a whole array, which few groups reach the end of.
        let room = range.stride * i64::from(self.lanes - 1) + i64::from(!includes_bound);
        let decide = |all_below, near_end| {
            if self.source[range.counter].ty == Type::B32 {
                return b.branch(b.compare(LeSigned, b.add(first, room), bound), all_below, near_end);
            }
            // With no wider type, a sum could wrap. The difference of two numbers that are in order cannot.
            b.leave_unless(b.compare(if signed { LeSigned } else { LeUnsigned }, first, bound), near_end);
            b.branch(b.compare(LtUnsigned, b.sub(bound, first), room), near_end, all_below);
        };
        let all_below = || vec![inverted_if(range.is_mirrored, b.constant(Type::B32, self.all_lanes()))];
        b.choose(decide, all_below, || vec![by_vector()])[0]
    }

    /// Whether a 32-bit value that starts at `first` steps through all lanes without wrapping.
    pub(super) fn stays_in_range(&self, value: Value, first: Value, step: i64, signed: bool) -> Value {
        let b = &self.b;
        if step == 0 || self.shapes.never_wraps(self.source, value, self.lanes) {
            return b.literal(Type::PRED, true);
        }
        let (condition, min, max): (_, i64, i64) = match signed {
            true => (Condition::LeSigned, i32::MIN.into(), i32::MAX.into()),
            false => (Condition::LeUnsigned, 0, u32::MAX.into()),
        };
        let reach = step * i64::from(self.lanes - 1);
        if step > 0 {
            b.compare(condition, first, max - reach)
        } else {
            b.compare(condition, b.literal(Type::B32, min - reach), first)
        }
    }
}
