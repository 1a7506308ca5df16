//! Predicates as masks of bits, computed on the scalar side where they can be.

use super::Vectorizer;
use crate::ir::*;
use crate::shapes::Shape;

/// How much logic is looked through.
const DEPTH: u32 = 4;

/// A comparison of consecutive numbers with a uniform bound.
struct Range {
    condition: Condition,
    counter: Value,
    bound: Value,
    /// The counter is on the right.
    is_mirrored: bool,
}

impl Vectorizer<'_, '_> {
    /// One bit for each lane where the predicate is true. Those of inactive lanes are arbitrary.
    pub(super) fn bits(&self, predicate: Value) -> Value {
        self.bits_within(predicate, DEPTH)
    }

    fn bits_within(&self, predicate: Value, depth: u32) -> Value {
        let (b, Instruction { op, args, .. }) = (&self.b, &self.source[predicate]);
        let inner = |index: usize| self.bits_within(args[index], depth - 1);
        let by_vector = || b.emit(Op::ToBits, Type::B32, &[self.vector(predicate)]);
        match (*op, self.range(predicate)) {
            _ if self.shapes.is_uniform(predicate) || !self.has_scalar_bits(predicate, depth) => by_vector(),
            (_, Some(range)) => self.range_bits(&range, by_vector),
            (Op::Binary(op), _) => b.binary(op, inner(0), inner(1)),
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
        let Instruction { op: Op::Compare(condition), args, .. } = &self.source[predicate] else {
            return None;
        };
        let side = args.iter().position(|&arg| self.shapes[arg] == Shape::Strided(1))?;
        let (counter, bound) = (args[side], args[1 - side]);
        let suits =
            self.lanes >= self.machine.costs.lanes_for_scalar_ranges && self.source[counter].ty == Type::B32;
        (suits && self.shapes.is_uniform(bound)).then_some(Range {
            condition: *condition,
            counter,
            bound,
            is_mirrored: side == 1,
        })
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
        let end = b.add(bound, includes_bound);
        if !self.shapes.never_wraps(self.source, range.counter, self.lanes) {
            // This is an index into a whole array, which few groups reach the end of.
            let all_below = || vec![inverted_if(range.is_mirrored, b.constant(Type::B32, self.all_lanes()))];
            return b.usually(b.compare(LeSigned, b.add(first, self.lanes), end), all_below, || {
                vec![by_vector()]
            })[0];
        }
        let count =
            b.binary(Binary::MinSigned, b.binary(Binary::MaxSigned, b.sub(end, first), 0), self.lanes);
        let bits = b.sub(b.shl(b.constant(Type::B64, 1), b.resize(count, Type::B32, false)), 1);
        inverted_if(range.is_mirrored, b.resize(bits, Type::B32, false))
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
