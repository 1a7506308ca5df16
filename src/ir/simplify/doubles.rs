//! Keeps work on a binary64 value in its own 64 bits.
//!
//! A GPU's registers have 32, so its math library takes a double apart, changes the half with the sign and the exponent,
//! and puts it together again. In vectors both steps cross lanes, which is slow.

use super::*;

const LOW_HALF: u64 = 0xffff_ffff;

/// How many operations on a high half are looked through.
const DEPTH: u32 = 3;

impl Rules<'_, '_> {
    /// The 64-bit value whose high half this is.
    fn whole_of(&self, high: Value) -> Option<Value> {
        let shifted = (self.op(high) == Op::Unary(Unary::Truncate)).then(|| self.arg(high, 0))?;
        self.with_constant(shifted, ShrUnsigned).filter(|&(_, count)| count == 32).map(|(whole, _)| whole)
    }

    /// `low | high`, where the one is the low half of a value, and the other is made of its high half.
    pub(super) fn rejoin(&self, low: Value, high: Value) -> Option<Value> {
        let (whole, _) = self.with_constant(low, And).filter(|&(_, mask)| mask == LOW_HALF)?;
        let (extended, _) = self.with_constant(high, Shl).filter(|&(_, count)| count == 32)?;
        let high = (self.op(extended) == Op::Unary(Unary::ZeroExtend)).then(|| self.arg(extended, 0))?;
        self.with_high_half(whole, high, DEPTH)
    }

    fn with_high_half(&self, whole: Value, high: Value, depth: u32) -> Option<Value> {
        if self.whole_of(high) == Some(whole) {
            return Some(whole);
        }
        let (b, Op::Binary(op @ (Add | And | Or | Xor))) = (self.b, self.op(high)) else { return None };
        (0..2).find_map(|side| {
            let changed = self.with_high_half(whole, self.arg(high, side), depth.checked_sub(1)?)?;
            let operand = b.shl(b.unary(Unary::ZeroExtend, self.arg(high, 1 - side)), 32);
            Some(b.binary(op, changed, if op == And { b.or(operand, LOW_HALF) } else { operand }))
        })
    }

    /// A comparison of a high half, or of a field of it, with a constant.
    pub(super) fn compare_whole(&self, condition: Condition, x: Value, y: Value) -> Option<Value> {
        let b = self.b;
        match (condition, b.as_constant(x), b.as_constant(y)) {
            (Condition::Eq | Condition::Ne, _, Some(c)) => {
                let (high, mask) = self.with_constant(x, And)?;
                Some(b.compare(condition, b.and(self.whole_of(high)?, mask << 32), c << 32))
            }
            (Condition::LtSigned, _, Some(c)) => Some(b.compare(condition, self.whole_of(x)?, c << 32)),
            (Condition::LtSigned, Some(c), _) => {
                let whole = self.whole_of(y)?;
                Some(b.compare(condition, b.literal(b.ty(whole), c << 32 | LOW_HALF), whole))
            }
            _ => None,
        }
    }

    /// A choice between the same halves of two values.
    pub(super) fn select_whole(&self, condition: Value, x: Value, y: Value) -> Option<Value> {
        let b = self.b;
        let half = |whole| b.unary(Unary::Truncate, whole);
        match [x, y].map(|arm| self.whole_of(arm)) {
            [Some(x), Some(y)] => Some(half(b.shr_unsigned(b.select(condition, x, y), 32))),
            _ if [x, y].iter().all(|&arm| self.op(arm) == Op::Unary(Unary::Truncate)) => {
                Some(half(b.select(condition, self.arg(x, 0), self.arg(y, 0))))
            }
            _ => None,
        }
    }
}
