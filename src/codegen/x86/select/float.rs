//! Floating-point arithmetic and conversions. Each pair of opcodes is for binary32 and for binary64.

use super::build::immediate;
use super::float_mode::rounding_field;
use super::vector::picks;
use super::*;

/// The predicates of `vcmpps`.
const EQUAL: u8 = 0;
const LESS: u8 = 1;
const LESS_OR_EQUAL: u8 = 2;
const UNORDERED: u8 = 3;
const NOT_EQUAL: u8 = 4;
const ORDERED: u8 = 7;
const GREATER_OR_EQUAL: u8 = 13;
const GREATER: u8 = 14;

/// By whether the product is negated, whether the addend is, the order of the operands, and the size.
#[rustfmt::skip]
const FUSED: [[[[Opcode; 2]; 3]; 2]; 2] = [
    [
        [
            [VEX_Vfmadd132ps_ymm_ymm_ymmm256, VEX_Vfmadd132pd_ymm_ymm_ymmm256],
            [VEX_Vfmadd213ps_ymm_ymm_ymmm256, VEX_Vfmadd213pd_ymm_ymm_ymmm256],
            [VEX_Vfmadd231ps_ymm_ymm_ymmm256, VEX_Vfmadd231pd_ymm_ymm_ymmm256],
        ],
        [
            [VEX_Vfmsub132ps_ymm_ymm_ymmm256, VEX_Vfmsub132pd_ymm_ymm_ymmm256],
            [VEX_Vfmsub213ps_ymm_ymm_ymmm256, VEX_Vfmsub213pd_ymm_ymm_ymmm256],
            [VEX_Vfmsub231ps_ymm_ymm_ymmm256, VEX_Vfmsub231pd_ymm_ymm_ymmm256],
        ],
    ],
    [
        [
            [VEX_Vfnmadd132ps_ymm_ymm_ymmm256, VEX_Vfnmadd132pd_ymm_ymm_ymmm256],
            [VEX_Vfnmadd213ps_ymm_ymm_ymmm256, VEX_Vfnmadd213pd_ymm_ymm_ymmm256],
            [VEX_Vfnmadd231ps_ymm_ymm_ymmm256, VEX_Vfnmadd231pd_ymm_ymm_ymmm256],
        ],
        [
            [VEX_Vfnmsub132ps_ymm_ymm_ymmm256, VEX_Vfnmsub132pd_ymm_ymm_ymmm256],
            [VEX_Vfnmsub213ps_ymm_ymm_ymmm256, VEX_Vfnmsub213pd_ymm_ymm_ymmm256],
            [VEX_Vfnmsub231ps_ymm_ymm_ymmm256, VEX_Vfnmsub231pd_ymm_ymm_ymmm256],
        ],
    ],
];

impl Selector<'_> {
    pub(super) fn float(&mut self, op: Float, args: &[Value]) -> Parts {
        let ty = self.ty(args[0]);
        let opcodes = match op {
            Float::Fma | Float::MulAdd => return self.fused(args[0], args[1], args[2]),
            Float::Add => [VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vaddpd_ymm_ymm_ymmm256],
            Float::Sub => [VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vsubpd_ymm_ymm_ymmm256],
            Float::Mul => [VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vmulpd_ymm_ymm_ymmm256],
            Float::Div => [VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256],
            Float::Lesser => [VEX_Vminps_ymm_ymm_ymmm256, VEX_Vminpd_ymm_ymm_ymmm256],
            Float::Greater => [VEX_Vmaxps_ymm_ymm_ymmm256, VEX_Vmaxpd_ymm_ymm_ymmm256],
            Float::Neg => [VEX_Vxorps_ymm_ymm_ymmm256; 2],
            Float::Abs => [VEX_Vandps_ymm_ymm_ymmm256; 2],
            Float::Sqrt => [VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256],
            Float::Round(_) => [VEX_Vroundps_ymm_ymmm256_imm8, VEX_Vroundpd_ymm_ymmm256_imm8],
        };
        let opcode = self.sized(args[0], opcodes);
        if let [a, b] = *args {
            let (a, b) = if matches!(op, Float::Add | Float::Mul) { self.commuted(a, b) } else { (a, b) };
            let (x, y) = (self.parts(a), self.parts(b));
            return self.zip(opcode, &x, &y);
        }
        let x = self.parts(args[0]);
        let second = match op {
            Float::Neg => self.repeated(ty.element(), ty.sign_bit()),
            Float::Abs => self.repeated(ty.element(), !ty.sign_bit()),
            Float::Round(rounding) => rounding_control(rounding),
            _ => return x.into_iter().map(|part| self.op(opcode, [part])).collect(),
        };
        self.each(opcode, &x, second)
    }

    /// The result overwrites the first operand, which had better not be needed again. The last can be in memory.
    fn fused(&mut self, a: Value, b: Value, c: Value) -> Parts {
        let [(a, negates_a), (b, negates_b), (c, negates_c)] =
            [a, b, c].map(|value| match self.source[value].op {
                Op::Float(Float::Neg, _) if self.is_local(value) => (self.source[value].args[0], true),
                _ => (value, false),
            });
        let (a, b) = self.commuted(a, b);
        let is_spare = |value: Value| self.is_temporary(value) && self.memory_rank(value) == 0;
        let (order, operands) = if is_spare(c) || (!is_spare(a) && self.memory_rank(c) < self.memory_rank(b))
        {
            (2, [c, a, b])
        } else if self.memory_rank(c) >= self.memory_rank(b) {
            (1, [a, b, c])
        } else {
            (0, [a, c, b])
        };
        let opcode = self.sized(a, FUSED[usize::from(negates_a != negates_b)][usize::from(negates_c)][order]);
        let [first, second, third] = operands.map(|value| self.parts(value));
        (0..first.len())
            .map(|index| self.update(opcode, first[index], [second[index], third[index]]))
            .collect()
    }

    pub(super) fn float_compare(
        &mut self,
        value: Value,
        condition: FloatCondition,
        a: Value,
        b: Value,
    ) -> Parts {
        let (predicate, mirrored) = match condition {
            FloatCondition::Eq => (EQUAL, EQUAL),
            FloatCondition::Ne => (NOT_EQUAL, NOT_EQUAL),
            FloatCondition::Lt => (LESS, GREATER),
            FloatCondition::Le => (LESS_OR_EQUAL, GREATER_OR_EQUAL),
            FloatCondition::Unordered => (UNORDERED, UNORDERED),
        };
        let (first, second) = self.commuted(a, b);
        let predicate = immediate(if first == a { predicate } else { mirrored });
        let opcode = self.sized(a, [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8]);
        let (x, y) = (self.parts(first), self.parts(second));
        let masks = x.into_iter().zip(y).map(|(x, y)| self.op(opcode, [x, y, predicate])).collect();
        self.predicate(value, self.ty(a), masks)
    }

    pub(super) fn convert(&mut self, op: Convert, to: Type, a: Value) -> Parts {
        let x = self.parts(a);
        let convert_part = match (op, self.ty(a).bits(), to.bits()) {
            (Convert::FloatToFloat, 32, _) => return self.widen(VEX_Vcvtps2pd_ymm_xmmm128, &x, to),
            (Convert::SignedToFloat, 32, 64) => return self.widen(VEX_Vcvtdq2pd_ymm_xmmm128, &x, to),
            (Convert::FloatToFloat, ..) => return self.narrow(VEX_Vcvtpd2ps_xmm_ymmm256, &x, to),
            (Convert::FloatToSigned, 64, 32) => {
                let clamped: Parts = x.into_iter().map(|part| self.clamp_double(part)).collect();
                return self.narrow(VEX_Vcvttpd2dq_xmm_ymmm256, &clamped, to);
            }
            (Convert::SignedToFloat, 32, 32) => Self::word_to_single,
            (Convert::FloatToSigned, 32, 32) => return self.singles_to_words(a),
            (Convert::HalfToFloat, ..) => Self::half_to_single,
            (Convert::FloatToHalf, ..) => Self::single_to_half,
            _ => unreachable!("legalization spells out {op:?}"),
        };
        x.into_iter().map(|part| convert_part(self, part)).collect()
    }

    /// Applies an opcode that halves the size of each element, and joins the results.
    fn narrow(&mut self, opcode: Opcode, parts: &[Operand], to: Type) -> Parts {
        let joined = |pair: &[Operand]| {
            let halves: Parts = pair.iter().map(|&part| self.op(opcode, [part])).collect();
            match halves[..] {
                [only] if to.is_vector() || self.output.has_one_lane => only,
                _ => self.op(
                    VEX_Vinsertf128_ymm_ymm_xmmm128_imm8,
                    [halves[0], halves[halves.len() - 1], immediate(1)],
                ),
            }
        };
        parts.chunks(2).map(joined).collect()
    }

    fn word_to_single(&mut self, x: Operand) -> Operand {
        self.op(VEX_Vcvtdq2ps_ymm_ymmm256, [x])
    }

    /// The conversion can round to nearest by itself, which spares the wait for an instruction that does.
    fn singles_to_words(&mut self, value: Value) -> Parts {
        let (opcode, source) = match self.source[value].op {
            Op::Float(Float::Round(Rounding::NearestEven), _) if self.is_local(value) => {
                (VEX_Vcvtps2dq_ymm_ymmm256, self.source[value].args[0])
            }
            _ => (VEX_Vcvttps2dq_ymm_ymmm256, value),
        };
        self.parts(source).into_iter().map(|part| self.single_to_word(opcode, part)).collect()
    }

    /// The CPU gives the least integer for all that it cannot convert, which is right only for what is too low.
    fn single_to_word(&mut self, opcode: Opcode, x: Operand) -> Operand {
        let limit = self.repeated(Element::B32, 2f32.powi(31).to_bits().into());
        let is_too_high = self.op(VEX_Vcmpps_ymm_ymm_ymmm256_imm8, [x, limit, immediate(GREATER_OR_EQUAL)]);
        let is_number = self.op(VEX_Vcmpps_ymm_ymm_ymmm256_imm8, [x, x, immediate(ORDERED)]);
        let converted = self.op(opcode, [x]);
        let saturated = self.op(VEX_Vpxor_ymm_ymm_ymmm256, [converted, is_too_high]);
        self.op(VEX_Vpand_ymm_ymm_ymmm256, [saturated, is_number])
    }

    /// Leaves no NaN, and nothing above the greatest 32-bit integer.
    fn clamp_double(&mut self, x: Operand) -> Operand {
        let is_number = self.op(VEX_Vcmppd_ymm_ymm_ymmm256_imm8, [x, x, immediate(ORDERED)]);
        let number = self.op(VEX_Vandps_ymm_ymm_ymmm256, [x, is_number]);
        let limit = self.repeated(Element::B64, f64::from(i32::MAX).to_bits());
        self.op(VEX_Vminpd_ymm_ymm_ymmm256, [number, limit])
    }

    fn half_to_single(&mut self, x: Operand) -> Operand {
        let halves = self.low_halves(x);
        self.op(VEX_Vcvtph2ps_ymm_xmmm128, [halves])
    }

    /// The low 16 bits of each word, in the low half of a register.
    pub(super) fn low_halves(&mut self, x: Operand) -> Operand {
        let sources = self.constant(Element::U8, |byte| (byte % 8 / 2 * 4 + byte % 2).into());
        let packed = self.op(VEX_Vpshufb_ymm_ymm_ymmm256, [x, sources]);
        self.op(VEX_Vpermq_ymm_ymmm256_imm8, [packed, picks([0, 2, 0, 2])])
    }

    fn single_to_half(&mut self, x: Operand) -> Operand {
        let is_nan = self.op(VEX_Vcmpps_ymm_ymm_ymmm256_imm8, [x, x, immediate(UNORDERED)]);
        let canonical_nan = self.repeated(Element::B32, i32::MAX as u64);
        let canonical = self.blend(&[is_nan], &[canonical_nan], &[x])[0];
        let halves = self.op(VEX_Vcvtps2ph_xmmm128_ymm_imm8, [canonical, immediate(0)]);
        self.op(VEX_Vpmovzxwd_ymm_xmmm128, [halves])
    }
}

fn rounding_control(rounding: Rounding) -> Operand {
    const NO_INEXACT_EXCEPTION: u8 = 8;
    immediate(NO_INEXACT_EXCEPTION | rounding_field(rounding))
}
