//! Floating-point arithmetic and conversions.

use super::*;
use crate::ptx::Rounding;
use cl::condcodes::FloatCC;
use cl::types::{F32X4, F64X2, I64X2};

impl Translator<'_> {
    pub(super) fn float(&mut self, op: Float, args: &[Value]) -> Parts {
        let sign = self.source[args[0]].ty.sign_bit();
        let args: Vec<Parts> = match (op, args) {
            (Float::Neg, &[x]) => return self.with_bits(x, Binary::Xor, sign),
            (Float::Abs, &[x]) => return self.with_bits(x, Binary::And, !sign),
            (Float::Fma | Float::MulAdd, &[x, y, z]) => {
                // On x86 the result overwrites the first factor, which had better not be needed again.
                let factors = if self.is_temporary(x) { [x, y] } else { [y, x] };
                factors.into_iter().chain([z]).map(|arg| self.fused_operand(arg)).collect()
            }
            _ => args.iter().map(|&arg| self.parts(arg, Class::Float)).collect(),
        };
        let part = |index: usize| self.float_part(op, &args.iter().map(|arg| arg[index]).collect::<Parts>());
        (0..args[0].len()).map(part).collect()
    }

    /// Cranelift's own negation computes its mask each time.
    fn with_bits(&mut self, value: Value, op: Binary, bits: u64) -> Parts {
        let parts = self.parts(value, Class::Float);
        let bits = self.constant(self.type_of(parts[0]), bits);
        parts.into_iter().map(|part| self.native_binary(op, part, bits)).collect()
    }

    fn is_temporary(&self, value: Value) -> bool {
        self.uses[value] == 1 && !matches!(self.source[value].op, Op::Constant(_) | Op::Splat)
    }

    /// A negation right before a fused multiply-add becomes part of it.
    fn fused_operand(&mut self, value: Value) -> Parts {
        match self.source[value] {
            Instruction { op: Op::Float(Float::Neg, _), ref args, .. } if self.target.has_fma() => {
                self.parts(args[0], Class::Float).into_iter().map(|part| self.ins().fneg(part)).collect()
            }
            _ => self.parts(value, Class::Float),
        }
    }

    fn float_part(&mut self, op: Float, x: &[cl::Value]) -> cl::Value {
        match op {
            Float::Add => self.ins().fadd(x[0], x[1]),
            Float::Sub => self.ins().fsub(x[0], x[1]),
            Float::Mul => self.ins().fmul(x[0], x[1]),
            Float::Div => self.ins().fdiv(x[0], x[1]),
            Float::MulAdd if !self.target.has_fma() => {
                let product = self.ins().fmul(x[0], x[1]);
                self.ins().fadd(product, x[2])
            }
            Float::Fma | Float::MulAdd => self.ins().fma(x[0], x[1], x[2]),
            Float::Sqrt => self.ins().sqrt(x[0]),
            Float::Neg | Float::Abs => unreachable!("these work on bits"),
            Float::Lesser => self.select_if_less(x[0], x[1], x),
            Float::Greater => self.select_if_less(x[1], x[0], x),
            Float::Round(Rounding::NearestEven) => self.ins().nearest(x[0]),
            Float::Round(Rounding::Zero) => self.ins().trunc(x[0]),
            Float::Round(Rounding::Down) => self.ins().floor(x[0]),
            Float::Round(Rounding::Up) => self.ins().ceil(x[0]),
            Float::Round(Rounding::NearestAway) => unreachable!("the IR has no rounding away from zero"),
        }
    }

    /// In the form that Cranelift turns into one instruction on x86.
    fn select_if_less(&mut self, a: cl::Value, b: cl::Value, choices: &[cl::Value]) -> cl::Value {
        let (ty, is_less) = (self.type_of(a), self.ins().fcmp(FloatCC::LessThan, a, b));
        if !ty.is_vector() {
            return self.ins().select(is_less, choices[0], choices[1]);
        }
        let mask = self.cast(is_less, ty);
        self.ins().bitselect(mask, choices[0], choices[1])
    }

    pub(super) fn float_compare(
        &mut self,
        value: Value,
        condition: FloatCondition,
        a: Value,
        b: Value,
    ) -> Parts {
        let (a, b) = (self.parts(a, Class::Float), self.parts(b, Class::Float));
        let results = self.zip(a, b, |t, a, b| match condition {
            FloatCondition::Eq => t.ins().fcmp(FloatCC::Equal, a, b),
            FloatCondition::Ne => t.ins().fcmp(FloatCC::NotEqual, a, b),
            FloatCondition::Lt => t.ins().fcmp(FloatCC::LessThan, a, b),
            FloatCondition::Le => t.ins().fcmp(FloatCC::LessThanOrEqual, a, b),
            FloatCondition::Unordered if t.target.is_x86() => t.ins().fcmp(FloatCC::Unordered, a, b),
            FloatCondition::Unordered => {
                let [a, b] = [a, b].map(|each| t.ins().fcmp(FloatCC::NotEqual, each, each));
                t.ins().bor(a, b)
            }
        });
        self.comparison(value, results)
    }

    pub(super) fn convert(&mut self, op: Convert, to: Type, a: Value) -> Parts {
        use Convert::*;
        let from_class =
            if matches!(op, SignedToFloat | UnsignedToFloat) { Class::Integer } else { Class::Float };
        let to_class =
            if matches!(op, FloatToSigned | FloatToUnsigned) { Class::Integer } else { Class::Float };
        let (parts, result) = (self.parts(a, from_class), part_type(to, to_class));
        match (op, self.source[a].ty.bits(), to.bits()) {
            _ if !to.is_vector() => smallvec![self.convert_part(op, result, parts[0])],
            (_, 32, 32) => parts.into_iter().map(|part| self.convert_part(op, result, part)).collect(),
            (FloatToFloat, 32, _) => {
                let halves = |part| {
                    [part, self.shuffle(part, part, &[2, 3, 2, 3])].map(|half| self.ins().fvpromote_low(half))
                };
                parts.into_iter().flat_map(halves).collect()
            }
            (FloatToFloat, _, 32) => {
                let narrowed = |pair: &[cl::Value]| {
                    let [low, high] = [0, 1].map(|half| self.ins().fvdemote(pair[half]));
                    debug_assert_eq!(self.type_of(low), F32X4);
                    self.shuffle(low, high, &[0, 2])
                };
                parts.chunks(2).map(narrowed).collect()
            }
            (SignedToFloat | UnsignedToFloat, 32, _) => {
                parts.into_iter().flat_map(|part| self.words_to_doubles(part, op == SignedToFloat)).collect()
            }
            (FloatToSigned, 64, 32) => {
                let narrowed = |pair: &[cl::Value]| {
                    // The form that Cranelift turns into a packed conversion on x86.
                    let [low, high] = [0, 1].map(|half| {
                        let (wide, zero) =
                            (self.ins().fcvt_to_sint_sat(I64X2, pair[half]), self.constant(I64X2, 0));
                        self.ins().snarrow(wide, zero)
                    });
                    self.shuffle(low, high, &[0, 2])
                };
                parts.chunks(2).map(narrowed).collect()
            }
            _ => unreachable!("legalization converts these lane by lane"),
        }
    }

    fn convert_part(&mut self, op: Convert, to: cl::Type, a: cl::Value) -> cl::Value {
        match op {
            Convert::FloatToFloat if to == self.type_of(a) => a,
            Convert::FloatToFloat if to == F64 => self.ins().fpromote(to, a),
            Convert::FloatToFloat => self.ins().fdemote(to, a),
            Convert::SignedToFloat => self.ins().fcvt_from_sint(to, a),
            Convert::UnsignedToFloat => self.ins().fcvt_from_uint(to, a),
            Convert::FloatToSigned => self.ins().fcvt_to_sint_sat(to, a),
            Convert::FloatToUnsigned => self.ins().fcvt_to_uint_sat(to, a),
            Convert::HalfToFloat | Convert::FloatToHalf => unreachable!("legalization spells these out"),
        }
    }

    fn words_to_doubles(&mut self, part: cl::Value, signed: bool) -> [cl::Value; 2] {
        [part, self.shuffle(part, part, &[2, 3, 2, 3])].map(|half| {
            let wide = self.widen(half, signed)[0];
            self.convert_part(
                if signed { Convert::SignedToFloat } else { Convert::UnsignedToFloat },
                F64X2,
                wide,
            )
        })
    }
}
