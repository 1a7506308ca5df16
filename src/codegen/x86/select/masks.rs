//! Vectors of predicates: comparisons, selects, and conversions to and from masks of bits.

use super::build::immediate;
use super::*;

impl Selector<'_> {
    pub(super) fn vector_compare(&mut self, value: Value, condition: Condition, a: Value, b: Value) -> Parts {
        let equal = self.sized(a, [VEX_Vpcmpeqd_ymm_ymm_ymmm256, VEX_Vpcmpeqq_ymm_ymm_ymmm256]);
        let (masks, is_inverted) = match condition {
            Condition::Eq | Condition::Ne => {
                let (a, b) = self.commuted(a, b);
                let (x, y) = (self.parts(a), self.parts(b));
                (self.zip(equal, &x, &y), condition == Condition::Ne)
            }
            Condition::LeUnsigned if self.ty(a).bits() == 32 => {
                let (opcode, a, b) = match self.source.is_literal(a) {
                    true => (VEX_Vpmaxud_ymm_ymm_ymmm256, b, a),
                    false => (VEX_Vpminud_ymm_ymm_ymmm256, a, b),
                };
                let (x, y) = (self.parts(a), self.parts(b));
                let extreme = self.zip(opcode, &x, &y);
                (self.zip(equal, &extreme, &x), false)
            }
            Condition::LtSigned | Condition::LtUnsigned => {
                (self.greater(condition == Condition::LtSigned, b, a), false)
            }
            Condition::LeSigned | Condition::LeUnsigned => {
                (self.greater(condition == Condition::LeSigned, a, b), true)
            }
        };
        let masks = if is_inverted { self.not(&masks) } else { masks };
        self.predicate(value, self.ty(a), masks)
    }

    /// Masks with lanes of the operands' size.
    pub(super) fn greater(&mut self, signed: bool, a: Value, b: Value) -> Parts {
        let ty = self.ty(a);
        let [x, y] = [a, b].map(|value| match self.source.as_constant(value) {
            _ if signed => self.parts(value),
            Some(bits) => self.lane_constants(ty, |_| bits ^ ty.sign_bit()),
            None => {
                let (parts, sign) = (self.parts(value), self.repeated(ty.element(), ty.sign_bit()));
                self.each(VEX_Vpxor_ymm_ymm_ymmm256, &parts, sign)
            }
        });
        self.zip(self.sized(a, [VEX_Vpcmpgtd_ymm_ymm_ymmm256, VEX_Vpcmpgtq_ymm_ymm_ymmm256]), &x, &y)
    }

    /// The predicate that a comparison's masks stand for.
    pub(super) fn predicate(&mut self, value: Value, compared: Type, masks: Parts) -> Parts {
        if compared != Type::B64.vector() {
            return masks;
        }
        let narrow = self.low_words(&masks);
        self.wide_masks.insert(value, masks);
        narrow
    }

    pub(super) fn vector_select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Parts {
        let (ty, x, y) = (self.ty(if_true), self.parts(if_true), self.parts(if_false));
        let [when_true, when_false] = [if_true, if_false].map(|arm| self.source.as_constant(arm));
        if when_false == Some(0) {
            let masks = self.masks(condition, ty);
            return if when_true == Some(ty.all_ones()) {
                masks
            } else {
                self.zip(VEX_Vpand_ymm_ymm_ymmm256, &masks, &x)
            };
        }
        if let Some(bits) = when_true.filter(|&bits| bits == 0 || bits == ty.all_ones()) {
            let masks = self.masks(condition, ty);
            return self.zip(
                if bits == 0 { VEX_Vpandn_ymm_ymm_ymmm256 } else { VEX_Vpor_ymm_ymm_ymmm256 },
                &masks,
                &y,
            );
        }
        // A blend would need one of them in a register.
        if let (Some(when_true), Some(when_false)) = (when_true, when_false) {
            let (masks, flips) =
                (self.masks(condition, ty), self.repeated(ty.element(), when_true ^ when_false));
            let flipped = self.each(VEX_Vpand_ymm_ymm_ymmm256, &masks, flips);
            return self.zip(VEX_Vpxor_ymm_ymm_ymmm256, &flipped, &y);
        }
        if let Some(signed) = self.negate_where(condition, if_true, if_false) {
            return signed;
        }
        let masks = match classes::sign_tested(self.source, condition) {
            Some(signs) if ty == Type::B32.vector() && self.ty(signs) == ty => self.parts(signs),
            _ => self.masks(condition, ty),
        };
        self.blend(&masks, &x, &y)
    }

    /// A choice between a float and its negation flips the sign by the mask. A blend is two operations on some CPUs.
    fn negate_where(&mut self, condition: Value, if_true: Value, if_false: Value) -> Option<Parts> {
        let negates = |negation: Value, value: Value| {
            matches!(self.source[negation].op, Op::Float(Float::Neg, _))
                && self.source[negation].args[0] == value
        };
        let (opcode, value) = match (negates(if_true, if_false), negates(if_false, if_true)) {
            (true, _) => (VEX_Vpand_ymm_ymm_ymmm256, if_false),
            (_, true) => (VEX_Vpandn_ymm_ymm_ymmm256, if_true),
            _ => return None,
        };
        let ty = self.ty(value);
        let (masks, sign) = (self.masks(condition, ty), self.repeated(ty.element(), ty.sign_bit()));
        let (flips, parts) = (self.each(opcode, &masks, sign), self.parts(value));
        Some(self.zip(VEX_Vpxor_ymm_ymm_ymmm256, &flips, &parts))
    }

    /// A mask for each part of a value of this type.
    fn masks(&mut self, condition: Value, ty: Type) -> Parts {
        let masks = self.parts(condition);
        match self.wide_masks.get(&condition) {
            // The predicate may fill only the first 32 bits.
            _ if self.output.has_one_lane && ty.bits() == 64 => {
                self.widen(VEX_Vpmovsxdq_ymm_xmmm128, &masks, ty)
            }
            _ if !self.ty(condition).is_vector() => smallvec![masks[0]; self.part_count(ty)],
            _ if ty.bits() < 64 => masks,
            Some(wide) => wide.clone(),
            None if let Some(wide) = self.widened_in_block.get(&condition) => wide.clone(),
            None => {
                let wide = self.widen(VEX_Vpmovsxdq_ymm_xmmm128, &masks, ty);
                self.widened_in_block.entry(condition).or_insert(wide).clone()
            }
        }
    }

    /// Only the sign of each 32-bit word of the masks counts.
    pub(super) fn blend(&mut self, masks: &[Operand], if_true: &[Operand], if_false: &[Operand]) -> Parts {
        let part = |index: usize| {
            self.op(VEX_Vblendvps_ymm_ymm_ymmm256_ymm, [if_false[index], if_true[index], masks[index]])
        };
        (0..masks.len()).map(part).collect()
    }

    pub(super) fn mask_to_bits(&mut self, predicate: Value) -> Operand {
        let (opcode, per_part, parts) =
            match (self.wide_masks.get(&predicate).cloned(), self.parts(predicate)) {
                (Some(wide), _) if wide.len() <= 2 => (VEX_Vmovmskpd_r32_ymm, 4, wide),
                (_, parts) if self.is_half_full(Type::B32) => (VEX_Vmovmskps_r32_xmm, 4, parts),
                (_, parts) if parts.len() == 4 => return self.pack_to_bits(&parts),
                (_, parts) => (VEX_Vmovmskps_r32_ymm, 8, parts),
            };
        let mut bits = self.op(opcode, [parts[0]]);
        for (index, &part) in (0..).zip(&parts).skip(1) {
            let more = self.op(opcode, [part]);
            let more = self.update(Shl_rm32_imm8, more, [immediate(index * per_part)]);
            bits = self.update(Or_r32_rm32, bits, [more]);
        }
        bits
    }

    /// Packs four parts into bytes. That works on each half apart, so the words are then put in order.
    fn pack_to_bits(&mut self, parts: &[Operand]) -> Operand {
        let halves =
            [0, 2].map(|first| self.op(VEX_Vpackssdw_ymm_ymm_ymmm256, [parts[first], parts[first + 1]]));
        let bytes = self.op(VEX_Vpacksswb_ymm_ymm_ymmm256, halves);
        let sources = self.constant(Element::B32, |word| (word / 2 + word % 2 * 4).into());
        let ordered = self.op(VEX_Vpermd_ymm_ymm_ymmm256, [sources, bytes]);
        self.op(VEX_Vpmovmskb_r32_ymm, [ordered])
    }

    /// Makes both forms, of which one is usually dead.
    pub(super) fn mask_from_bits(&mut self, value: Value, bits: Value) -> Parts {
        let everywhere = self.parts(bits)[0];
        let wide = self.lane_masks(everywhere, Element::B64);
        self.wide_masks.insert(value, wide);
        self.lane_masks(everywhere, Element::B32)
    }

    /// `bits` has the mask in each word. Lanes past the last are false.
    pub(super) fn lane_masks(&mut self, bits: Operand, element: Element) -> Parts {
        let own_bits = self.lane_constants(Type::from(element).vector(), |lane| 1 << lane);
        let equal =
            if element == Element::B64 { VEX_Vpcmpeqq_ymm_ymm_ymmm256 } else { VEX_Vpcmpeqd_ymm_ymm_ymmm256 };
        let part = |own_bits: Operand| {
            let kept = self.op(VEX_Vpand_ymm_ymm_ymmm256, [bits, own_bits]);
            self.op(equal, [kept, own_bits])
        };
        own_bits.into_iter().map(part).collect()
    }
}
