//! Algebraic identities, applied to each instruction as it is built.
//!
//! Every rule gives something simpler, faster or more canonical, which no rule undoes, so that rewriting ends.
//! Constants go on the right.

mod doubles;
mod fields;

use super::*;
use Binary::*;

const NARROWING_DEPTH: u32 = 5;

/// A permutation with no more routes than this is as short in shifts and masks, which other rules see through.
const MAX_BYTE_ROUTES: usize = 2;

pub(super) fn simplify(b: &Builder, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    let constants: Option<SmallVec<[u64; 4]>> = args.iter().map(|&arg| b.as_constant(arg)).collect();
    if let (Some(constants), Some(&first)) = (constants, args.first())
        && let Some(bits) = eval::evaluate(op, ty, b.ty(first), &constants)
    {
        return Some(b.constant(ty, bits));
    }
    let rules = Rules { b, ty };
    match (op, args) {
        (Op::Unary(op), &[x]) => rules.unary(op, x),
        (Op::Binary(op), &[x, y]) => match (b.as_constant(x), b.as_constant(y)) {
            (Some(_), _) if op.is_commutative() => Some(b.binary(op, y, x)),
            (_, Some(constant)) => rules.binary_with_constant(op, x, constant),
            _ => rules.binary(op, x, y),
        },
        (Op::Compare(condition), &[x, y]) => {
            let simpler = rules.compare(condition, x, y).or_else(|| rules.compare_whole(condition, x, y));
            simpler.or_else(|| rules.vector_compare(condition, x, y))
        }
        (Op::Select, &[condition, x, y]) => rules.select(condition, x, y),
        (Op::PermuteBytes, &[low, high, selectors]) => {
            let routes = ByteRoutes::new([low, high], b.as_constant(selectors)?);
            let is_simple = routes.variable_count(&b.function()) <= MAX_BYTE_ROUTES;
            is_simple.then(|| routes.follow(b))
        }
        (Op::Float(Float::Neg, _), &[x]) => match b.instruction(x) {
            Instruction { op: Op::Float(Float::Neg, _), args, .. } => Some(args[0]),
            _ => None,
        },
        (Op::Float(Float::Add, mode), &[x, y]) => [(x, y), (y, x)].into_iter().find_map(|(term, negated)| {
            matches!(rules.op(negated), Op::Float(Float::Neg, _))
                .then(|| b.float(Float::Sub, mode, &[term, rules.arg(negated, 0)]))
        }),
        (Op::Convert(Convert::UnsignedToFloat, mode), &[x]) if rules.is_non_negative(x) => {
            Some(b.convert(Convert::SignedToFloat, mode, ty, x))
        }
        (Op::Convert(Convert::SignedToFloat, _), &[x]) if ty.bits() == 64 => rounded_words::as_double(b, x),
        (Op::Splat, &[x]) => {
            matches!(rules.op(x), Op::Constant(_) | Op::Undefined).then(|| b.emit(rules.op(x), ty, &[]))
        }
        (Op::Ramp(0), _) => Some(b.constant(ty, 0)),
        (Op::Extract, &[x, _]) => match rules.op(x) {
            Op::Splat => Some(rules.arg(x, 0)),
            op @ (Op::Constant(_) | Op::Undefined) => Some(b.emit(op, ty, &[])),
            _ => None,
        },
        (Op::ToBits, &[x]) => rules.bits_of(x),
        _ => None,
    }
}

struct Rules<'a, 'f> {
    b: &'a Builder<'f>,
    ty: Type,
}

impl Rules<'_, '_> {
    fn op(&self, value: Value) -> Op {
        self.b.function()[value].op
    }

    fn arg(&self, value: Value, index: usize) -> Value {
        self.b.function()[value].args[index]
    }

    fn possible(&self, value: Value) -> u64 {
        self.b.function().possible_bits(value)
    }

    fn is_non_negative(&self, value: Value) -> bool {
        self.possible(value) & self.b.ty(value).sign_bit() == 0
    }

    fn constant(&self, bits: u64) -> Option<Value> {
        Some(self.b.constant(self.ty, bits))
    }

    /// Matches `x op constant`.
    fn with_constant(&self, value: Value, op: Binary) -> Option<(Value, u64)> {
        if self.op(value) != Op::Binary(op) {
            return None;
        }
        Some((self.arg(value, 0), self.b.as_constant(self.arg(value, 1))?))
    }

    /// Of an `or`, the one operand that can set any of the `wanted` bits.
    fn only_contributor(&self, value: Value, wanted: u64) -> Option<Value> {
        if self.op(value) != Op::Binary(Or) {
            return None;
        }
        let idle = (0..2).find(|&index| self.possible(self.arg(value, index)) & wanted == 0)?;
        Some(self.arg(value, 1 - idle))
    }

    /// Whether the low half of a 64-bit value follows from 32-bit arithmetic that undoes an extension.
    fn narrows(&self, value: Value, depth: u32) -> bool {
        let narrows = |index| depth > 0 && self.narrows(self.arg(value, index), depth - 1);
        match self.op(value) {
            Op::Unary(Unary::SignExtend | Unary::ZeroExtend) => true,
            Op::Binary(Add | Sub | Mul) => narrows(0) || narrows(1),
            Op::Binary(Shl) => {
                self.with_constant(value, Shl).is_some_and(|(_, count)| count < 32) && narrows(0)
            }
            _ => false,
        }
    }

    fn unary(&self, op: Unary, x: Value) -> Option<Value> {
        let b = self.b;
        match (op, self.op(x)) {
            (Unary::Not, Op::Unary(Unary::Not)) => Some(self.arg(x, 0)),
            (Unary::Truncate, Op::Unary(Unary::SignExtend | Unary::ZeroExtend)) => Some(self.arg(x, 0)),
            (Unary::Truncate, Op::Binary(inner)) if self.narrows(x, NARROWING_DEPTH) => {
                let [left, right] = [0, 1].map(|index| b.resize(self.arg(x, index), self.ty, false));
                Some(b.binary(inner, left, right))
            }
            (Unary::Truncate, _) => Some(b.unary(op, self.only_contributor(x, low_bits(32))?)),
            (Unary::SignExtend, _) if self.is_non_negative(x) => Some(b.unary(Unary::ZeroExtend, x)),
            (Unary::ZeroExtend, Op::Unary(Unary::Truncate)) => Some(b.and(self.arg(x, 0), low_bits(32))),
            _ => None,
        }
    }

    fn binary(&self, op: Binary, x: Value, y: Value) -> Option<Value> {
        match op {
            Sub | Xor if x == y => self.constant(0),
            And | Or | MinSigned | MinUnsigned | MaxSigned | MaxUnsigned if x == y => Some(x),
            Shl | ShrSigned | ShrUnsigned | RotateLeft if let Some(count) = self.unmasked_count(y) => {
                Some(self.b.binary(op, x, count))
            }
            And | Or
                if self.ty.is_vector()
                    && [x, y].iter().all(|&each| self.op(each) == Op::Unary(Unary::Not)) =>
            {
                let dual = if op == And { Or } else { And };
                Some(self.b.not(self.b.binary(dual, self.arg(x, 0), self.arg(y, 0))))
            }
            Or if let Some(whole) = self.rejoin(x, y) => Some(whole),
            Add | Or | Xor if let Some(rotated) = self.rotation(x, y).or_else(|| self.rotation(y, x)) => {
                Some(rotated)
            }
            Or => self.join_fields(x, y),
            _ => self.unsigned_twin(op, x, y),
        }
    }

    /// A shift takes its count modulo the width anyway.
    fn unmasked_count(&self, count: Value) -> Option<Value> {
        let (inner, mask) = self.with_constant(count, And)?;
        (!mask & u64::from(self.ty.bits() - 1) == 0).then_some(inner)
    }

    fn rotation(&self, left: Value, right: Value) -> Option<Value> {
        let ((x, up), (y, down)) = (self.with_constant(left, Shl)?, self.with_constant(right, ShrUnsigned)?);
        (x == y && up + down == self.ty.bits().into()).then(|| self.b.binary(RotateLeft, x, up))
    }

    /// The unsigned operation, where the signs are known to be clear.
    fn unsigned_twin(&self, op: Binary, x: Value, y: Value) -> Option<Value> {
        let twin = match op {
            DivSigned => DivUnsigned,
            RemSigned => RemUnsigned,
            ShrSigned => ShrUnsigned,
            MulHighSigned => MulHighUnsigned,
            _ => return None,
        };
        (self.is_non_negative(x) && (op.is_shift() || self.is_non_negative(y)))
            .then(|| self.b.binary(twin, x, y))
    }

    fn binary_with_constant(&self, op: Binary, x: Value, c: u64) -> Option<Value> {
        let (b, ty) = (self.b, self.ty);
        if op.is_shift() {
            return self.shift(op, x, c);
        }
        if let (Add | Mul | And | Or | Xor, Some((inner, first))) = (op, self.with_constant(x, op)) {
            return Some(b.binary(op, inner, b.binary(op, b.constant(ty, first), c)));
        }
        match op {
            Add | Or | Xor if c == 0 => Some(x),
            Sub => Some(b.add(x, c.wrapping_neg())),
            Mul if c == 0 => self.constant(0),
            Mul if c.is_power_of_two() => Some(b.shl(x, c.ilog2())),
            Or if c == ty.all_ones() => self.constant(c),
            Xor if c == ty.all_ones() => Some(b.not(x)),
            And => match self.possible(x) {
                possible if possible & c == 0 => self.constant(0),
                possible if possible & !c == 0 => Some(x),
                _ => Some(b.and(self.only_contributor(x, c)?, c)),
            },
            MinUnsigned if self.possible(x) <= c => Some(x),
            DivUnsigned if c.is_power_of_two() => Some(b.shr_unsigned(x, c.ilog2())),
            DivUnsigned if c != 0 => Some(division::unsigned(b, x, c)),
            RemUnsigned if c.is_power_of_two() => Some(b.and(x, c - 1)),
            RemUnsigned if c != 0 => Some(b.sub(x, b.mul(b.binary(DivUnsigned, x, c), c))),
            DivSigned | RemSigned if ty.signed(c) > 0 && self.is_non_negative(x) => {
                self.unsigned_twin(op, x, b.constant(ty, c))
            }
            DivSigned if c != 0 => Some(division::signed(b, x, ty.signed(c))),
            RemSigned if c != 0 => Some(b.sub(x, b.mul(b.binary(DivSigned, x, c), c))),
            _ => self.unsigned_twin(op, x, b.constant(ty, c)),
        }
    }

    fn shift(&self, op: Binary, x: Value, count: u64) -> Option<Value> {
        let (b, ty) = (self.b, self.ty);
        let width = u64::from(ty.bits());
        if count == 0 {
            return Some(x);
        }
        if count >= width {
            return Some(b.binary(op, x, count % width));
        }
        if let (Shl | ShrUnsigned, Some((inner, first))) = (op, self.with_constant(x, op)) {
            return if first + count < width {
                Some(b.binary(op, inner, first + count))
            } else {
                self.constant(0)
            };
        }
        if let (ShrSigned, ..=32, Some((inner, 32))) = (op, count, self.with_constant(x, Shl)) {
            // This is how LLVM scales the low half of a long counter.
            return Some(b.shl(b.resize(b.unary(Unary::Truncate, inner), ty, true), 32 - count));
        }
        let unshifted =
            self.with_constant(x, Shl).filter(|&(_, first)| first == count).map(|(inner, _)| inner);
        match (op, unshifted) {
            (ShrUnsigned, Some(inner)) => Some(b.and(inner, ty.all_ones() >> count)),
            (ShrUnsigned, _) if self.possible(x) >> count == 0 => self.constant(0),
            (ShrUnsigned, _) => Some(b.shr_unsigned(self.only_contributor(x, u64::MAX << count)?, count)),
            (ShrSigned, Some(inner)) if self.sign_copies(inner) >= count => Some(inner),
            _ => self.unsigned_twin(op, x, b.constant(Type::B32, count)),
        }
    }

    /// How many of the bits below the sign are known to equal it.
    fn sign_copies(&self, value: Value) -> u64 {
        self.with_constant(value, ShrSigned).map_or(0, |(_, count)| count)
    }

    fn compare(&self, condition: Condition, x: Value, y: Value) -> Option<Value> {
        use Condition::*;
        let b = self.b;
        if x == y {
            return self.constant(matches!(condition, Eq | LeSigned | LeUnsigned).into());
        }
        if b.as_constant(x).is_some() && matches!(condition, Eq | Ne) {
            return Some(b.compare(condition, y, x));
        }
        let c = b.as_constant(y)?;
        if self.op(x) == Op::Select && (1..3).all(|arm| b.as_constant(self.arg(x, arm)).is_some()) {
            let [if_true, if_false] = [1, 2].map(|arm| b.compare(condition, self.arg(x, arm), y));
            return Some(b.select(self.arg(x, 0), if_true, if_false));
        }
        let possible = self.possible(x);
        match condition {
            Eq | Ne if c & !possible != 0 => self.constant((condition == Ne).into()),
            LtUnsigned | LeUnsigned if possible < c => self.constant(1),
            LtSigned | LeSigned if possible < c && c < b.ty(x).sign_bit() => self.constant(1),
            LtSigned if c == 0 && self.is_non_negative(x) => self.constant(0),
            _ => None,
        }
    }

    /// Leaves only the comparisons that vector units do best. A negation is free in a select or a mask.
    fn vector_compare(&self, condition: Condition, x: Value, y: Value) -> Option<Value> {
        use Condition::*;
        let b = self.b;
        match condition {
            _ if !self.ty.is_vector() => None,
            Ne => Some(b.not(b.eq(x, y))),
            LeSigned => Some(b.not(b.compare(LtSigned, y, x))),
            LtUnsigned if self.is_non_negative(x) && self.is_non_negative(y) => {
                Some(b.compare(LtSigned, x, y))
            }
            LtUnsigned => Some(b.not(b.compare(LeUnsigned, y, x))),
            _ => None,
        }
    }

    fn select(&self, condition: Value, x: Value, y: Value) -> Option<Value> {
        let b = self.b;
        let is_logic = self.ty.bits() == 1 && b.ty(condition) == self.ty;
        match (self.op(condition), self.op(x), self.op(y)) {
            (Op::Constant(1), ..) | (_, _, Op::Undefined) => Some(x),
            (Op::Constant(_), ..) | (_, Op::Undefined, _) => Some(y),
            _ if x == y => Some(x),
            (Op::Unary(Unary::Not), ..) => Some(b.select(self.arg(condition, 0), y, x)),
            (_, Op::Constant(1), _) if is_logic => Some(b.or(condition, y)),
            (_, Op::Constant(_), _) if is_logic => Some(b.and(b.not(condition), y)),
            (_, _, Op::Constant(1)) if is_logic => Some(b.or(b.not(condition), x)),
            (_, _, Op::Constant(_)) if is_logic => Some(b.and(condition, x)),
            _ => self.select_whole(condition, x, y),
        }
    }

    /// Moves what it can of a predicate's logic to the scalar side.
    fn bits_of(&self, predicate: Value) -> Option<Value> {
        let b = self.b;
        let all = low_bits(b.function().lanes);
        let bits = |index| b.emit(Op::ToBits, Type::B32, &[self.arg(predicate, index)]);
        let is_splat = |index| self.op(self.arg(predicate, index)) == Op::Splat;
        match self.op(predicate) {
            Op::Constant(set) => self.constant(set * all),
            Op::FromBits => Some(self.arg(predicate, 0)),
            Op::Splat => Some(b.select(self.arg(predicate, 0), b.constant(Type::B32, all), 0)),
            Op::Unary(Unary::Not) => Some(b.xor(bits(0), all)),
            Op::Binary(op) if is_splat(0) || is_splat(1) => Some(b.binary(op, bits(0), bits(1))),
            _ => None,
        }
    }
}
