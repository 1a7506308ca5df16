//! Puts together again the fields of a number that was taken apart, as where a program reads a word byte by byte, or rotates
//! a long one by halves.

use super::*;

/// How many instructions are looked through.
const DEPTH: u32 = 7;

/// More fields than this make nothing simple.
const MAX_FIELDS: usize = 4;

/// The bits of `mask` in `source`, once that is zero-extended and shifted left. A negative shift is to the right.
#[derive(Clone, Copy)]
struct Field {
    source: Value,
    shift: i32,
    mask: u64,
}

/// Their union. No two have the same source and shift.
type Fields = SmallVec<[Field; MAX_FIELDS]>;

impl Rules<'_, '_> {
    /// `x | y`, where `y` and `x`, or the last term of `x`, are one field or a rotation.
    pub(super) fn join_fields(&self, x: Value, y: Value) -> Option<Value> {
        self.joined(x, y).or_else(|| {
            let (others, last) = (self.op(x) == Op::Binary(Or)).then(|| (self.arg(x, 0), self.arg(x, 1)))?;
            Some(self.b.or(others, self.joined(last, y)?))
        })
    }

    fn joined(&self, x: Value, y: Value) -> Option<Value> {
        let (b, ty) = (self.b, self.ty);
        match self.union(x, y, DEPTH).filter(|_| ty.bits() > 1)?[..] {
            [Field { source, shift, mask }] => {
                let wide = if b.ty(source).bits() > ty.bits() { b.ty(source) } else { ty };
                let source = b.resize(source, wide, false);
                let shifted =
                    b.binary(if shift < 0 { ShrUnsigned } else { Shl }, source, shift.unsigned_abs());
                Some(b.and(b.resize(shifted, ty, false), mask))
            }
            [one, other] => {
                let is_whole = one.source == other.source
                    && b.ty(one.source) == ty
                    && one.mask | other.mask == ty.all_ones();
                let is_rotation = is_whole && one.shift.abs_diff(other.shift) == ty.bits();
                is_rotation.then(|| b.binary(RotateLeft, one.source, one.shift.max(other.shift)))
            }
            _ => None,
        }
    }

    fn union(&self, x: Value, y: Value, depth: u32) -> Option<Fields> {
        let mut fields = self.fields(x, depth);
        for new in self.fields(y, depth) {
            match fields.iter_mut().find(|old| (old.source, old.shift) == (new.source, new.shift)) {
                Some(old) => old.mask |= new.mask,
                None => fields.push(new),
            }
        }
        Some(fields).filter(|fields| fields.len() <= MAX_FIELDS)
    }

    fn fields(&self, value: Value, depth: u32) -> Fields {
        let all = self.b.ty(value).all_ones();
        let whole = || Fields::from_slice(&[Field { source: value, shift: 0, mask: all }]);
        let constant = || self.b.as_constant(self.arg(value, 1));
        let count = || constant().map(|count| (count % u64::from(all.count_ones())) as i32);
        let (by, kept) = match self.op(value) {
            _ if depth == 0 => return whole(),
            Op::Binary(Or) => {
                return self.union(self.arg(value, 0), self.arg(value, 1), depth - 1).unwrap_or_else(whole);
            }
            Op::Unary(Unary::ZeroExtend | Unary::Truncate) => (0, all),
            Op::Binary(And) if let Some(kept) = constant() => (0, kept),
            Op::Binary(Shl) if let Some(count) = count() => (count, all),
            Op::Binary(ShrUnsigned) if let Some(count) = count() => (-count, all),
            _ => return whole(),
        };
        let mut fields = self.fields(self.arg(value, 0), depth - 1);
        for Field { shift, mask, .. } in &mut fields {
            (*shift, *mask) = (*shift + by, if by < 0 { *mask >> -by } else { *mask << by } & kept);
        }
        fields.retain(|field| field.mask != 0);
        fields
    }
}
