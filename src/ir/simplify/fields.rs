//! Puts together again the fields of a word that were taken apart, as where a program reads a number byte by byte.

use super::*;

/// How many shifts, masks and extensions are looked through.
const DEPTH: u32 = 5;

/// The bits of `mask` in `source`, once that is zero-extended and shifted left. A negative shift is to the right.
#[derive(Clone, Copy)]
struct Field {
    source: Value,
    shift: i32,
    mask: u64,
}

impl Rules<'_, '_> {
    /// `x | y`, where `y` is a field that adjoins `x` or the last term of `x`.
    pub(super) fn join_fields(&self, x: Value, y: Value) -> Option<Value> {
        self.union(x, y).or_else(|| {
            let (others, last) = (self.op(x) == Op::Binary(Or)).then(|| (self.arg(x, 0), self.arg(x, 1)))?;
            Some(self.b.or(others, self.union(last, y)?))
        })
    }

    fn union(&self, x: Value, y: Value) -> Option<Value> {
        let (b, [x, y]) = (self.b, [x, y].map(|value| self.field(value, DEPTH)));
        ((x.source, x.shift) == (y.source, y.shift) && x.shift.unsigned_abs() < self.ty.bits()).then(|| {
            let (source, count) = (b.resize(x.source, self.ty, false), x.shift.unsigned_abs());
            b.and(if x.shift < 0 { b.shr_unsigned(source, count) } else { b.shl(source, count) }, x.mask | y.mask)
        })
    }

    fn field(&self, value: Value, depth: u32) -> Field {
        let all = self.b.ty(value).all_ones();
        let whole = Field { source: value, shift: 0, mask: all };
        let inner = || self.field(self.arg(value, 0), depth - 1);
        let constant = || self.b.as_constant(self.arg(value, 1));
        let shifted = |by: i32, mask: &dyn Fn(u64) -> u64| {
            let inner = inner();
            Field { shift: inner.shift + by, mask: mask(inner.mask) & all, ..inner }
        };
        match self.op(value) {
            _ if depth == 0 => whole,
            Op::Unary(Unary::ZeroExtend) => inner(),
            Op::Binary(And) if let Some(kept) = constant() => shifted(0, &|mask| mask & kept),
            Op::Binary(Shl) if let Some(count @ ..64) = constant() => shifted(count as i32, &|mask| mask << count),
            Op::Binary(ShrUnsigned) if let Some(count @ ..64) = constant() => {
                shifted(-(count as i32), &|mask| mask >> count)
            }
            _ => whole,
        }
    }
}
