//! Integer arithmetic on vectors, and moves between lanes. Each pair of opcodes is for 32 bits and for 64.

use super::build::immediate;
use super::*;

/// Chooses one of four elements for each place, lowest first.
pub(super) fn picks([a, b, c, d]: [u8; 4]) -> Operand {
    immediate(a | b << 2 | c << 4 | d << 6)
}

impl Selector<'_> {
    pub(super) fn vector_unary(&mut self, value: Value, op: Unary, a: Value) -> Parts {
        let parts = self.parts(a);
        match op {
            Unary::Not => {
                if let Some(wide) = self.wide_masks.get(&a).cloned() {
                    let wide = self.not(&wide);
                    self.wide_masks.insert(value, wide);
                }
                self.not(&parts)
            }
            Unary::SignExtend => self.widen(VEX_Vpmovsxdq_ymm_xmmm128, &parts, self.ty(value)),
            Unary::ZeroExtend => self.widen(VEX_Vpmovzxdq_ymm_xmmm128, &parts, self.ty(value)),
            Unary::Truncate => match self.matched(a, Op::Binary(Binary::ShrUnsigned)) {
                Some(args) if self.source.as_constant(args[1]) == Some(32) && self.is_local(a) => {
                    let longs = self.parts(args[0]);
                    self.words(&longs, 1)
                }
                _ => self.low_words(&parts),
            },
            Unary::CountOnes => parts.into_iter().map(|part| self.count_ones(part, self.ty(a))).collect(),
            _ => unreachable!("legalization spells out {op:?}"),
        }
    }

    pub(super) fn not(&mut self, parts: &[Operand]) -> Parts {
        let ones = self.repeated(Element::B64, u64::MAX);
        self.each(VEX_Vpxor_ymm_ymm_ymmm256, parts, ones)
    }

    /// Applies an opcode that doubles the size of each element to each half that the result needs.
    pub(super) fn widen(&mut self, opcode: Opcode, parts: &[Operand], to: Type) -> Parts {
        let mut wide = Parts::new();
        for index in 0..self.part_count(to) {
            let half = self.half(parts[index / 2], index % 2 == 1);
            wide.push(self.op(opcode, [half]));
        }
        wide
    }

    /// An operand that starts with one half of a part.
    pub(super) fn half(&mut self, part: Operand, is_upper: bool) -> Operand {
        if is_upper { self.op(VEX_Vextracti128_xmmm128_ymm_imm8, [part, immediate(1)]) } else { part }
    }

    /// The low 32 bits of each 64-bit lane.
    pub(super) fn low_words(&mut self, parts: &[Operand]) -> Parts {
        self.words(parts, 0)
    }

    /// The word of each 64-bit lane that has this index.
    fn words(&mut self, parts: &[Operand], index: u8) -> Parts {
        let sources = picks([0, 2, 0, 2].map(|low| low + index));
        let narrowed = |pair: &[Operand]| {
            let mixed = self.op(VEX_Vshufps_ymm_ymm_ymmm256_imm8, [pair[0], pair[pair.len() - 1], sources]);
            self.op(VEX_Vpermq_ymm_ymmm256_imm8, [mixed, picks([0, 2, 1, 3])])
        };
        parts.chunks(2).map(narrowed).collect()
    }

    pub(super) fn vector_binary(&mut self, value: Value, op: Binary, mut a: Value, mut b: Value) -> Parts {
        if op.is_shift() {
            return self.vector_shift(op, a, b);
        }
        if op.is_commutative() {
            (a, b) = self.commuted(a, b);
        }
        let opcodes = match op {
            Binary::Add => [VEX_Vpaddd_ymm_ymm_ymmm256, VEX_Vpaddq_ymm_ymm_ymmm256],
            Binary::Sub => [VEX_Vpsubd_ymm_ymm_ymmm256, VEX_Vpsubq_ymm_ymm_ymmm256],
            Binary::And => {
                match [(a, b), (b, a)].into_iter().find(|&(x, _)| self.source[x].op == Op::Unary(Unary::Not))
                {
                    Some((inverted, other)) => {
                        (a, b) = (self.source[inverted].args[0], other);
                        [VEX_Vpandn_ymm_ymm_ymmm256; 2]
                    }
                    None => [VEX_Vpand_ymm_ymm_ymmm256; 2],
                }
            }
            Binary::Or => [VEX_Vpor_ymm_ymm_ymmm256; 2],
            Binary::Xor => [VEX_Vpxor_ymm_ymm_ymmm256; 2],
            Binary::Mul => return self.vector_product(a, b),
            Binary::MulHighSigned => return self.high_products(VEX_Vpmuldq_ymm_ymm_ymmm256, a, b),
            Binary::MulHighUnsigned => return self.high_products(VEX_Vpmuludq_ymm_ymm_ymmm256, a, b),
            _ if self.ty(a).bits() == 64 => return self.long_extreme(op, a, b),
            Binary::MinSigned => [VEX_Vpminsd_ymm_ymm_ymmm256; 2],
            Binary::MinUnsigned => [VEX_Vpminud_ymm_ymm_ymmm256; 2],
            Binary::MaxSigned => [VEX_Vpmaxsd_ymm_ymm_ymmm256; 2],
            Binary::MaxUnsigned => [VEX_Vpmaxud_ymm_ymm_ymmm256; 2],
            _ => unreachable!("legalization spells out {op:?}"),
        };
        let opcode = self.sized(a, opcodes);
        if let (Some(x), Some(y)) = (self.wide_masks.get(&a).cloned(), self.wide_masks.get(&b).cloned()) {
            let wide = self.zip(opcode, &x, &y);
            self.wide_masks.insert(value, wide);
        }
        let (x, y) = (self.parts(a), self.parts(b));
        self.zip(opcode, &x, &y)
    }

    fn vector_product(&mut self, a: Value, b: Value) -> Parts {
        let (ty, x, y) = (self.ty(a), self.parts(a), self.parts(b));
        let is_extended = |value: Value| match self.source[value].op {
            Op::Constant(bits) => i32::try_from(bits as i64).is_ok(),
            op => op == Op::Unary(Unary::SignExtend) || self.source.possible_bits(value) >> 31 == 0,
        };
        if ty.bits() == 64 && is_extended(a) && is_extended(b) {
            return self.zip(VEX_Vpmuldq_ymm_ymm_ymmm256, &x, &y);
        }
        if let Some(factor) = self.source.as_constant(b).filter(|factor| factor.count_ones() == 2) {
            let [low, high] = [factor.trailing_zeros(), factor.ilog2()]
                .map(|count| self.shift_by(Binary::Shl, ty, &x, count));
            return self.zip(
                self.sized(a, [VEX_Vpaddd_ymm_ymm_ymmm256, VEX_Vpaddq_ymm_ymm_ymmm256]),
                &low,
                &high,
            );
        }
        if ty.bits() == 32 {
            return self.zip(VEX_Vpmulld_ymm_ymm_ymmm256, &x, &y);
        }
        // The product of the low words, and above it each high word that may be set times the other low word.
        let (x, y) = (self.with_low_words_of(a), self.with_low_words_of(b));
        let low = self.zip(VEX_Vpmuludq_ymm_ymm_ymmm256, &x, &y);
        let mut crossed: Option<Parts> = None;
        for (long, other) in [(a, &y), (b, &x)] {
            if self.source.possible_bits(long) >> 32 != 0 {
                let high = self.high_words(long);
                let (first, second) =
                    if self.source.is_literal(long) { (other, &high) } else { (&high, other) };
                let term = self.zip(VEX_Vpmuludq_ymm_ymm_ymmm256, first, second);
                crossed = Some(match crossed {
                    Some(sum) => self.zip(VEX_Vpaddq_ymm_ymm_ymmm256, &sum, &term),
                    None => term,
                });
            }
        }
        let Some(crossed) = crossed else { return low };
        let above = self.shift_by(Binary::Shl, ty, &crossed, 32);
        self.zip(VEX_Vpaddq_ymm_ymm_ymmm256, &low, &above)
    }

    /// Lanes whose low words are those of the value. Their high words need not be cleared.
    fn with_low_words_of(&mut self, value: Value) -> Parts {
        match self.matched(value, Op::Binary(Binary::And)).filter(|_| self.is_local(value)) {
            Some(args) if self.source.as_constant(args[1]) == Some(low_bits(32)) => self.parts(args[0]),
            _ => self.parts(value),
        }
    }

    /// Each odd 32-bit word in the place of the even one below it.
    fn high_words(&mut self, value: Value) -> Parts {
        let (ty, parts) = (self.ty(value), self.parts(value));
        match self.source[value].op {
            Op::Constant(bits) if ty.bits() == 64 => self.lane_constants(ty, |_| bits >> 32),
            Op::Constant(_) | Op::Splat if ty.bits() == 32 => parts,
            _ => self.each(VEX_Vpshufd_ymm_ymmm256_imm8, &parts, picks([1, 1, 3, 3])),
        }
    }

    /// `opcode` multiplies the even lanes into 64 bits.
    fn high_products(&mut self, opcode: Opcode, a: Value, b: Value) -> Parts {
        let (x, y, odd_x, odd_y) = (self.parts(a), self.parts(b), self.high_words(a), self.high_words(b));
        let part = |index: usize| {
            let (even, odd) =
                (self.op(opcode, [x[index], y[index]]), self.op(opcode, [odd_x[index], odd_y[index]]));
            let even = self.op(VEX_Vpshufd_ymm_ymmm256_imm8, [even, picks([1, 1, 3, 3])]);
            self.op(VEX_Vpblendd_ymm_ymm_ymmm256_imm8, [even, odd, immediate(0b1010_1010)])
        };
        (0..x.len()).map(part).collect()
    }

    /// A minimum or a maximum of 64-bit lanes.
    fn long_extreme(&mut self, op: Binary, a: Value, b: Value) -> Parts {
        let is_greater = self.greater(op.is_signed(), a, b);
        let (x, y) = (self.parts(a), self.parts(b));
        match op {
            Binary::MaxSigned | Binary::MaxUnsigned => self.blend(&is_greater, &x, &y),
            _ => self.blend(&is_greater, &y, &x),
        }
    }

    fn vector_shift(&mut self, op: Binary, a: Value, count: Value) -> Parts {
        let (ty, x) = (self.ty(a), self.parts(a));
        if let Some(count) = self.source.as_constant(count) {
            return self.shift_by(op, ty, &x, count as u32 % ty.bits());
        }
        let mut counts = self.parts(count);
        if self.source.possible_bits(count) >= ty.bits().into() {
            let limit = self.repeated(Element::B32, (ty.bits() - 1).into());
            counts = self.each(VEX_Vpand_ymm_ymm_ymmm256, &counts, limit);
        }
        if ty.bits() == 64 {
            counts = self.widen(VEX_Vpmovzxdq_ymm_xmmm128, &counts, Type::B64.like(self.ty(count)));
        }
        counts.resize(x.len(), counts[0]);
        match (op, ty.bits()) {
            (Binary::Shl, _) => self.zip(
                self.sized(a, [VEX_Vpsllvd_ymm_ymm_ymmm256, VEX_Vpsllvq_ymm_ymm_ymmm256]),
                &x,
                &counts,
            ),
            (Binary::ShrUnsigned, _) => self.zip(
                self.sized(a, [VEX_Vpsrlvd_ymm_ymm_ymmm256, VEX_Vpsrlvq_ymm_ymm_ymmm256]),
                &x,
                &counts,
            ),
            (Binary::ShrSigned, 32) => self.zip(VEX_Vpsravd_ymm_ymm_ymmm256, &x, &counts),
            (Binary::ShrSigned, _) => {
                let signs = self.lane_constants(ty, |_| ty.sign_bit());
                let [shifted, signs] =
                    [x, signs].map(|parts| self.zip(VEX_Vpsrlvq_ymm_ymm_ymmm256, &parts, &counts));
                self.extend_signs(&shifted, &signs)
            }
            _ => unreachable!("legalization leaves only rotations by constants"),
        }
    }

    fn shift_by(&mut self, op: Binary, ty: Type, x: &[Operand], count: u32) -> Parts {
        let opcode = match (op, ty.bits()) {
            _ if count == 0 => return x.into(),
            (Binary::Shl, 32) => VEX_Vpslld_ymm_ymm_imm8,
            (Binary::Shl, _) => VEX_Vpsllq_ymm_ymm_imm8,
            (Binary::ShrUnsigned, 32) => VEX_Vpsrld_ymm_ymm_imm8,
            (Binary::ShrUnsigned, _) => VEX_Vpsrlq_ymm_ymm_imm8,
            (Binary::ShrSigned, 32) => VEX_Vpsrad_ymm_ymm_imm8,
            (Binary::ShrSigned, _) => {
                let signs = self.lane_constants(ty, |_| ty.sign_bit() >> count);
                let shifted = self.shift_by(Binary::ShrUnsigned, ty, x, count);
                return self.extend_signs(&shifted, &signs);
            }
            _ if count.is_multiple_of(8) => {
                let (size, by) = (ty.element().bytes(), count / 8);
                let sources = self
                    .constant(Element::U8, |byte| (byte / size * size + (byte + size - by) % size).into());
                return self.each(VEX_Vpshufb_ymm_ymm_ymmm256, x, sources);
            }
            _ => {
                let rotate = |part: &[Operand]| {
                    let high = self.shift_by(Binary::Shl, ty, part, count);
                    let low = self.shift_by(Binary::ShrUnsigned, ty, part, ty.bits() - count);
                    self.op(VEX_Vpor_ymm_ymm_ymmm256, [high[0], low[0]])
                };
                return x.chunks(1).map(rotate).collect();
            }
        };
        self.each(opcode, x, immediate(count))
    }

    /// Copies one bit of each 64-bit lane into the zeros above it.
    fn extend_signs(&mut self, x: &[Operand], signs: &[Operand]) -> Parts {
        let flipped = self.zip(VEX_Vpxor_ymm_ymm_ymmm256, x, signs);
        self.zip(VEX_Vpsubq_ymm_ymm_ymmm256, &flipped, signs)
    }

    pub(super) fn extract(&mut self, value: Value, vector: Value, lane: Value) -> Operand {
        let lane = self.source.as_constant(lane).expect("legalization leaves only constant lanes") as u32;
        let per_part = VECTOR_BYTES / self.ty(value).element().bytes();
        let (part, lane) = (self.parts(vector)[(lane / per_part) as usize], lane % per_part);
        if self.in_vectors.contains(value) {
            let words = self.ty(value).bits() / 32;
            let sources = self.constant(Element::B32, |word| (lane * words + word % words).into());
            return self.op(VEX_Vpermps_ymm_ymm_ymmm256, [sources, part]);
        }
        let half = self.half(part, lane >= per_part / 2);
        match lane % (per_part / 2) {
            0 => self.op(self.sized(value, [VEX_Vmovd_rm32_xmm, VEX_Vmovq_rm64_xmm]), [half]),
            within => self.op(
                self.sized(value, [VEX_Vpextrd_rm32_xmm_imm8, VEX_Vpextrq_rm64_xmm_imm8]),
                [half, immediate(within)],
            ),
        }
    }

    pub(super) fn build(&mut self, ty: Type, scalars: &[Value]) -> Parts {
        let size = ty.element().bytes();
        let part = |scalars: &[Value]| {
            let mut part = None;
            for (lane, &scalar) in (0..).zip(scalars).filter(|&(_, &it)| self.source[it].op != Op::Undefined)
            {
                let everywhere = self.parts(scalar)[0];
                part = Some(part.map_or(everywhere, |part| self.insert(part, everywhere, lane * size, size)));
            }
            part.unwrap_or_else(|| self.zero())
        };
        scalars.chunks((VECTOR_BYTES / size) as usize).map(part).collect()
    }

    /// Takes these bytes from `new`. They are whole words.
    pub(super) fn insert(&mut self, old: Operand, new: Operand, offset: u32, size: u32) -> Operand {
        let words = (low_bits(size / 4) << (offset / 4)) as u8;
        self.op(VEX_Vpblendd_ymm_ymm_ymmm256_imm8, [old, new, immediate(words)])
    }
}
