//! Integer arithmetic and logic.

use super::*;
use cl::condcodes::IntCC;
use cl::types::I32X4;

impl Translator<'_> {
    pub(super) fn unary(&mut self, op: Unary, a: Value) -> Parts {
        let (ty, parts) = (self.source[a].ty, self.parts(a, Class::Integer));
        if !ty.is_vector() {
            return smallvec![self.scalar_unary(op, parts[0])];
        }
        match op {
            Unary::Not => parts.into_iter().map(|part| self.ins().bnot(part)).collect(),
            Unary::SignExtend | Unary::ZeroExtend => {
                parts.into_iter().flat_map(|part| self.widen(part, op == Unary::SignExtend)).collect()
            }
            Unary::Truncate => self.low_halves(&parts),
            _ => unreachable!("legalization counts the bits of vectors"),
        }
    }

    fn scalar_unary(&mut self, op: Unary, a: cl::Value) -> cl::Value {
        match op {
            Unary::Not if self.type_of(a) == I8 => self.ins().bxor_imm_u(a, 1),
            Unary::Not => self.ins().bnot(a),
            Unary::CountOnes => self.ins().popcnt(a),
            Unary::LeadingZeros => self.ins().clz(a),
            Unary::TrailingZeros => self.ins().ctz(a),
            Unary::ReverseBits => self.ins().bitrev(a),
            Unary::SignExtend => self.ins().sextend(I64, a),
            Unary::ZeroExtend => self.ins().uextend(I64, a),
            Unary::Truncate => self.ins().ireduce(I32, a),
        }
    }

    pub(super) fn widen(&mut self, part: cl::Value, signed: bool) -> [cl::Value; 2] {
        match signed {
            true => [self.ins().swiden_low(part), self.ins().swiden_high(part)],
            false => [self.ins().uwiden_low(part), self.ins().uwiden_high(part)],
        }
    }

    /// The low 32 bits of each 64-bit lane.
    pub(super) fn low_halves(&mut self, parts: &[cl::Value]) -> Parts {
        let narrowed = |pair: &[cl::Value]| {
            let halves = self.shuffle(pair[0], pair[1], &[0, 2, 4, 6]);
            self.cast(halves, I32X4)
        };
        parts.chunks(2).map(narrowed).collect()
    }

    pub(super) fn binary(&mut self, op: Binary, a: Value, b: Value) -> Parts {
        let ty = self.source[a].ty;
        let (x, y) = (self.parts(a, Class::Integer), self.parts(b, Class::Integer));
        match (op, self.source.as_constant(b)) {
            // A shifted sum is one instruction on scalars, and beats the three products of 64-bit lanes.
            (Binary::Mul, Some(factor @ (3 | 5 | 9))) if !ty.is_vector() => self.shifted_sum(x, factor),
            (Binary::Mul, Some(factor)) if ty.is_vector() && factor.count_ones() == 2 => {
                self.shifted_sum(x, factor)
            }
            _ if !ty.is_vector() => self.zip(x, y, |t, x, y| t.native_binary(op, x, y)),
            (Binary::RotateLeft, Some(count)) if count % 8 == 0 => {
                let (size, by) = (ty.element().bytes() as u8, (count / 8) as u8);
                let picks: Vec<u8> =
                    (0..16).map(|byte| byte / size * size + (byte + size - by) % size).collect();
                x.into_iter().map(|part| self.shuffle(part, part, &picks)).collect()
            }
            (_, Some(count)) if op.is_shift() => {
                x.into_iter().map(|part| self.shift_by(op, part, count)).collect()
            }
            _ if op.is_shift() => x.into_iter().map(|part| self.native_binary(op, part, y[0])).collect(),
            _ if op.is_high_product() => self.zip(x, y, |t, x, y| t.high_products(x, y, op.is_signed())),
            _ => self.zip(x, y, |t, x, y| t.native_binary(op, x, y)),
        }
    }

    /// Multiplies by a factor that has two bits set.
    fn shifted_sum(&mut self, parts: Parts, factor: u64) -> Parts {
        let product = |part| {
            let counts = [factor.trailing_zeros(), factor.ilog2()];
            let [low, high] = counts.map(|count| self.shift_by(Binary::Shl, part, count.into()));
            self.ins().iadd(low, high)
        };
        parts.into_iter().map(product).collect()
    }

    /// Any operation on scalars, or one that Cranelift has for vectors.
    pub(super) fn native_binary(&mut self, op: Binary, a: cl::Value, b: cl::Value) -> cl::Value {
        match op {
            Binary::Add => self.ins().iadd(a, b),
            Binary::Sub => self.ins().isub(a, b),
            Binary::Mul => self.ins().imul(a, b),
            Binary::MulHighSigned => self.ins().smulhi(a, b),
            Binary::MulHighUnsigned => self.ins().umulhi(a, b),
            Binary::DivSigned => self.ins().sdiv(a, b),
            Binary::DivUnsigned => self.ins().udiv(a, b),
            Binary::RemSigned => self.ins().srem(a, b),
            Binary::RemUnsigned => self.ins().urem(a, b),
            Binary::MinSigned => self.ins().smin(a, b),
            Binary::MinUnsigned => self.ins().umin(a, b),
            Binary::MaxSigned => self.ins().smax(a, b),
            Binary::MaxUnsigned => self.ins().umax(a, b),
            Binary::And => self.ins().band(a, b),
            Binary::Or => self.ins().bor(a, b),
            Binary::Xor => self.ins().bxor(a, b),
            Binary::Shl => self.ins().ishl(a, b),
            Binary::ShrSigned => self.ins().sshr(a, b),
            Binary::ShrUnsigned => self.ins().ushr(a, b),
            Binary::RotateLeft => self.ins().rotl(a, b),
        }
    }

    fn high_products(&mut self, a: cl::Value, b: cl::Value, signed: bool) -> cl::Value {
        let (a, b) = (self.widen(a, signed), self.widen(b, signed));
        let [low, high] = [0, 1].map(|half| self.ins().imul(a[half], b[half]));
        let halves = self.shuffle(low, high, &[1, 3, 5, 7]);
        self.cast(halves, I32X4)
    }

    fn shift_by(&mut self, op: Binary, part: cl::Value, count: u64) -> cl::Value {
        let forward = self.constant(I32, count);
        match op {
            _ if count == 0 => part,
            Binary::RotateLeft => {
                let back = self.constant(I32, u64::from(self.type_of(part).lane_bits()) - count);
                let (high, low) = (self.ins().ishl(part, forward), self.ins().ushr(part, back));
                self.ins().bor(high, low)
            }
            _ => self.native_binary(op, part, forward),
        }
    }

    pub(super) fn compare(&mut self, value: Value, condition: Condition, a: Value, b: Value) -> Parts {
        let condition = match condition {
            Condition::Eq => IntCC::Equal,
            Condition::Ne => IntCC::NotEqual,
            Condition::LtSigned => IntCC::SignedLessThan,
            Condition::LeSigned => IntCC::SignedLessThanOrEqual,
            Condition::LtUnsigned => IntCC::UnsignedLessThan,
            Condition::LeUnsigned => IntCC::UnsignedLessThanOrEqual,
        };
        let (a, b) = (self.parts(a, Class::Integer), self.parts(b, Class::Integer));
        let results = self.zip(a, b, |t, a, b| t.ins().icmp(condition, a, b));
        self.comparison(value, results)
    }
}
