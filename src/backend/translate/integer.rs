//! Integer arithmetic and logic.

use super::*;
use cl::condcodes::IntCC;
use cl::types::{F64X2, I32X4, I64X2};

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
            _ => self.by_lanes(&[parts], |t, lane| t.scalar_unary(op, lane[0])),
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
        let (ty, is_per_lane) = (self.source[a].ty, self.source[b].ty.is_vector());
        let (x, y) = (self.parts(a, Class::Integer), self.parts(b, Class::Integer));
        let is_high_product = matches!(op, Binary::MulHighSigned | Binary::MulHighUnsigned);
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
            (Binary::RotateLeft, _) if !is_per_lane => {
                let back = self.ins().ineg(y[0]);
                x.into_iter().map(|part| self.rotate(part, y[0], back)).collect()
            }
            _ if op.is_shift() && !is_per_lane => {
                x.into_iter().map(|part| self.native_binary(op, part, y[0])).collect()
            }
            _ if ty.bits() == 64 && (op.is_shift() || op.is_division() || is_high_product) => {
                self.by_lanes(&[x, y], |t, lane| t.native_binary(op, lane[0], lane[1]))
            }
            _ if op.is_shift() => {
                let count_bits = self.source.possible_bits(b);
                self.zip(x, y, |t, x, counts| t.shift_lanes(op, x, counts, count_bits))
            }
            _ if op.is_division() => self.zip(x, y, |t, x, y| t.divide_lanes(op, x, y)),
            _ if is_high_product => {
                self.zip(x, y, |t, x, y| t.high_products(x, y, op == Binary::MulHighSigned))
            }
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
            Binary::DivSigned | Binary::DivUnsigned | Binary::RemSigned | Binary::RemUnsigned => {
                self.divide(op, a, b)
            }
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

    /// Cranelift's division traps, so the divisors that could make it do so are replaced with one.
    fn divide(&mut self, op: Binary, a: cl::Value, b: cl::Value) -> cl::Value {
        let ty = self.type_of(a);
        let (one, all_ones) = (self.constant(ty, 1), self.constant(ty, u64::MAX));
        let result = if matches!(op, Binary::DivSigned | Binary::RemSigned) {
            let successor = self.ins().iadd(b, one);
            let is_safe = self.ins().icmp(IntCC::UnsignedGreaterThan, successor, one);
            let divisor = self.ins().select(is_safe, b, one);
            if op == Binary::RemSigned {
                self.ins().srem(a, divisor)
            } else {
                let (quotient, negated) = (self.ins().sdiv(a, divisor), self.ins().ineg(a));
                self.ins().select(is_safe, quotient, negated)
            }
        } else {
            let divisor = self.ins().umax(b, one);
            if op == Binary::RemUnsigned { self.ins().urem(a, divisor) } else { self.ins().udiv(a, divisor) }
        };
        self.ins().select(b, result, all_ones)
    }

    /// Binary64 holds any quotient of 32-bit integers closely enough to truncate it.
    fn divide_lanes(&mut self, op: Binary, a: cl::Value, b: cl::Value) -> cl::Value {
        let signed = matches!(op, Binary::DivSigned | Binary::RemSigned);
        let (dividends, divisors) = (self.words_to_doubles(a, signed), self.words_to_doubles(b, signed));
        let quotients = self.zip(dividends[..].into(), divisors[..].into(), |t, dividend, divisor| {
            let exact = t.ins().fdiv(dividend, divisor);
            let whole = t.ins().trunc(exact);
            // This sum has the integer in its low bits.
            let bias = t.constant(F64X2, (1.5 * 2f64.powi(52)).to_bits());
            let biased = t.ins().fadd(whole, bias);
            t.cast(biased, I64X2)
        });
        let mut result = self.low_halves(&quotients)[0];
        if matches!(op, Binary::RemSigned | Binary::RemUnsigned) {
            let product = self.ins().imul(result, b);
            result = self.ins().isub(a, product);
        }
        let zero = self.constant(I32X4, 0);
        let by_zero = self.ins().icmp(IntCC::Equal, b, zero);
        self.ins().bor(result, by_zero)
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
                self.rotate(part, forward, back)
            }
            _ => self.native_binary(op, part, forward),
        }
    }

    fn rotate(&mut self, part: cl::Value, forward: cl::Value, back: cl::Value) -> cl::Value {
        let (high, low) = (self.ins().ishl(part, forward), self.ins().ushr(part, back));
        self.ins().bor(high, low)
    }

    /// A barrel shifter, with one stage for each bit that the counts may have.
    fn shift_lanes(
        &mut self,
        op: Binary,
        mut part: cl::Value,
        counts: cl::Value,
        count_bits: u64,
    ) -> cl::Value {
        for bit in (0..5).filter(|bit| count_bits >> bit & 1 == 1) {
            let signs = self.shift_by(Binary::Shl, counts, 31 - bit);
            let mask = if self.target.is_x86() { signs } else { self.shift_by(Binary::ShrSigned, signs, 31) };
            let shifted = self.shift_by(op, part, 1 << bit);
            part = self.blend(mask, shifted, part);
        }
        part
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
