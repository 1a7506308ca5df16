//! Moves the indices of a gather or a scatter to general registers, 64 bits at a time.
//!
//! A trip through memory would take fewer instructions. But the CPU then guesses wrong which loads wait for that store,
//! and on Zen 3 a gather takes half as long again.

use super::build::immediate;
use super::*;

/// What the current access has taken out of its vector of indices so far.
#[derive(Default)]
pub(super) struct Indices {
    /// By their numbers in the whole vector.
    halves: FxHashMap<u32, Operand>,
    quadwords: FxHashMap<u32, Operand>,
    /// By lane. Each is extended, and multiplied by the part of its scale that an address cannot have.
    scaled: FxHashMap<u32, VReg>,
}

impl Selector<'_> {
    /// Adds one lane's index to an address that has none.
    pub(super) fn with_index(
        &mut self,
        address: Address,
        access: Lanes,
        vector: Value,
        lane: u32,
    ) -> Address {
        let (factor, scale) = split_scale(access.scale);
        if !self.indices.scaled.contains_key(&lane) {
            let index = self.extended_index(vector, lane, access.signed_index);
            let scaled = match factor {
                1 => index,
                2.. if factor.count_ones() == 1 => {
                    self.update(Shl_rm64_imm8, index, [immediate(factor.ilog2())])
                }
                _ => self.multiply(Type::B64, index, immediate(factor)),
            };
            let scaled = self.register(scaled);
            self.indices.scaled.insert(lane, scaled);
        }
        Address { index: Some(self.indices.scaled[&lane]), scale, ..address }
    }

    fn extended_index(&mut self, vector: Value, lane: u32, is_signed: bool) -> Operand {
        if self.ty(vector).bits() == 64 {
            return self.quadword(vector, lane);
        }
        let pair = self.quadword(vector, lane / 2);
        match lane % 2 {
            0 => self.op(if is_signed { Movsxd_r64_rm32 } else { Mov_r32_rm32 }, [pair]),
            _ => self.update(if is_signed { Sar_rm64_imm8 } else { Shr_rm64_imm8 }, pair, [immediate(32)]),
        }
    }

    fn quadword(&mut self, vector: Value, number: u32) -> Operand {
        if !self.indices.halves.contains_key(&(number / 2)) {
            let part = self.parts(vector)[number as usize / 4];
            let half = self.half(part, number / 2 % 2 == 1);
            self.indices.halves.insert(number / 2, half);
        }
        if !self.indices.quadwords.contains_key(&number) {
            let half = self.indices.halves[&(number / 2)];
            let quadword = match number % 2 {
                0 => self.op(VEX_Vmovq_rm64_xmm, [half]),
                _ => self.op(VEX_Vpextrq_rm64_xmm_imm8, [half, immediate(1)]),
            };
            self.indices.quadwords.insert(number, quadword);
        }
        self.indices.quadwords[&number]
    }
}

/// A factor and an address's scale with this product. For a record of 12 or 40 bytes, that leaves a factor for `lea`.
fn split_scale(scale: i32) -> (i32, u8) {
    let log = scale.trailing_zeros().min(3);
    (scale >> log, 1 << log)
}
