//! Vectors of predicates: selects, and conversions to and from masks of bits.

use super::*;
use cl::condcodes::IntCC;
use cl::types::{I32X4, I64X2};

impl Translator<'_> {
    /// The predicate that a comparison's raw results stand for.
    pub(super) fn comparison(&mut self, value: Value, results: Parts) -> Parts {
        if self.type_of(results[0]) != I64X2 {
            return results;
        }
        let narrow = self.low_halves(&results);
        self.wide_masks.insert(value, results);
        narrow
    }

    pub(super) fn select(
        &mut self,
        value: Value,
        condition: Value,
        if_true: Value,
        if_false: Value,
    ) -> Parts {
        let ty = self.source[value].ty;
        let class = if ty.is_vector() { self.class(value) } else { Class::Integer };
        let (if_true, if_false) = (self.parts(if_true, class), self.parts(if_false, class));
        if !ty.is_vector() {
            let condition = self.integer(condition);
            return smallvec![self.ins().select(condition, if_true[0], if_false[0])];
        }
        let masks = match classes::sign_tested(self.source, condition) {
            Some(signs) if self.target.is_x86() && ty.bits() == 32 && self.source[signs].ty == ty => {
                self.parts(signs, Class::Integer)
            }
            _ => self.masks_for(condition, ty),
        };
        (0..masks.len()).map(|part| self.blend(masks[part], if_true[part], if_false[part])).collect()
    }

    /// A mask for each part of a vector of this type.
    fn masks_for(&mut self, condition: Value, ty: Type) -> Parts {
        if !self.source[condition].ty.is_vector() {
            return smallvec![self.splat(condition); self.part_count(ty)];
        }
        match self.wide_masks.get(&condition) {
            _ if ty.bits() < 64 => self.parts(condition, Class::Integer),
            Some(wide) => wide.clone(),
            None => {
                let masks = self.parts(condition, Class::Integer);
                masks
                    .into_iter()
                    .flat_map(|mask| {
                        [[0, 0, 1, 1], [2, 2, 3, 3]].map(|picks| self.shuffle(mask, mask, &picks))
                    })
                    .collect()
            }
        }
    }

    /// On x86, only the sign of each 32-bit lane of the mask counts.
    fn blend(&mut self, mask: cl::Value, if_true: cl::Value, if_false: cl::Value) -> cl::Value {
        let ty = self.type_of(if_true);
        let [mask, if_true, if_false] = [mask, if_true, if_false].map(|each| self.cast(each, I32X4));
        let blended = match self.target.is_x86() {
            true => self.ins().blendv(mask, if_true, if_false),
            false => self.ins().bitselect(mask, if_true, if_false),
        };
        self.cast(blended, ty)
    }

    pub(super) fn mask_to_bits(&mut self, predicate: Value) -> cl::Value {
        let mut parts = self.parts(predicate, Class::Integer);
        while parts.len() > 1 && self.type_of(parts[0]) != I8X16 {
            parts = parts.chunks(2).map(|pair| self.ins().snarrow(pair[0], pair[1])).collect();
        }
        let low = self.ins().vhigh_bits(I32, parts[0]);
        let Some(&upper) = parts.get(1) else { return low };
        let high = self.ins().vhigh_bits(I32, upper);
        let high = self.ins().ishl_imm_u(high, 16);
        self.ins().bor(low, high)
    }

    pub(super) fn mask_from_bits(&mut self, bits: Value) -> Parts {
        let bits = self.integer(bits);
        let everywhere = self.broadcast(bits);
        let first_lanes = (0..self.source.lanes).step_by(I32X4.lane_count() as usize);
        let part = |first_lane: u32| {
            let own_bits = self.vector_constant(I32X4, |lane| 1 << (u64::from(first_lane) + lane));
            let kept = self.ins().band(everywhere, own_bits);
            self.ins().icmp(IntCC::Equal, kept, own_bits)
        };
        first_lanes.map(part).collect()
    }
}
