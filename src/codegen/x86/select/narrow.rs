//! Operations on the bytes and halves of each lane.

use super::build::immediate;
use super::*;

/// For `vpshufb`, the source of a byte that is zero.
pub(super) const NO_BYTE: u64 = 0x80;

impl Selector<'_> {
    pub(super) fn packed(&mut self, op: Binary, element: Element, a: Value, b: Value) -> Parts {
        let [on_bytes, on_halves] = match op {
            Binary::Add => [VEX_Vpaddb_ymm_ymm_ymmm256, VEX_Vpaddw_ymm_ymm_ymmm256],
            Binary::Sub => [VEX_Vpsubb_ymm_ymm_ymmm256, VEX_Vpsubw_ymm_ymm_ymmm256],
            Binary::MinSigned => [VEX_Vpminsb_ymm_ymm_ymmm256, VEX_Vpminsw_ymm_ymm_ymmm256],
            Binary::MinUnsigned => [VEX_Vpminub_ymm_ymm_ymmm256, VEX_Vpminuw_ymm_ymm_ymmm256],
            Binary::MaxSigned => [VEX_Vpmaxsb_ymm_ymm_ymmm256, VEX_Vpmaxsw_ymm_ymm_ymmm256],
            Binary::MaxUnsigned => [VEX_Vpmaxub_ymm_ymm_ymmm256, VEX_Vpmaxuw_ymm_ymm_ymmm256],
            _ => unreachable!("the IR has no packed {op:?}"),
        };
        let (x, y) = (self.parts(a), self.parts(b));
        self.zip(if element == Element::U8 { on_bytes } else { on_halves }, &x, &y)
    }

    /// `vpmaddwd` sums the products of signed halves, exactly.
    pub(super) fn dot_product(
        &mut self,
        DotProduct { element, first_byte, signed }: DotProduct,
        a: Value,
        b: Value,
    ) -> Parts {
        let (xs, ys) = (self.parts(a), self.parts(b));
        let part = |(x, y): (Operand, Operand)| {
            if element == Element::U8 {
                let [even, odd] = [false, true].map(|is_odd| {
                    let factors = [(x, signed[0]), (y, signed[1])]
                        .map(|(word, signed)| self.extend_bytes(word, is_odd, signed));
                    self.op(VEX_Vpmaddwd_ymm_ymm_ymmm256, factors)
                });
                return self.op(VEX_Vpaddd_ymm_ymm_ymmm256, [even, odd]);
            }
            let sources = self
                .constant(Element::U8, |byte| (byte / 4 * 4 + u32::from(first_byte) + byte % 4 / 2).into());
            let spread = self.op(VEX_Vpshufb_ymm_ymm_ymmm256, [y, sources]);
            let y = self.extend_bytes(spread, true, signed[1]);
            if signed[0] {
                return self.op(VEX_Vpmaddwd_ymm_ymm_ymmm256, [y, x]);
            }
            // Flipping a half's top bit adds -2^15 to it, and that product is taken away again.
            let bias = self.repeated(Element::U16, 0x8000);
            let biased = self.op(VEX_Vpxor_ymm_ymm_ymmm256, [x, bias]);
            let products = [biased, bias].map(|factor| self.op(VEX_Vpmaddwd_ymm_ymm_ymmm256, [y, factor]));
            self.op(VEX_Vpsubd_ymm_ymm_ymmm256, products)
        };
        xs.into_iter().zip(ys).map(part).collect()
    }

    /// Looks up the count of each four bits, and sums those of a lane.
    pub(super) fn count_ones(&mut self, x: Operand, ty: Type) -> Operand {
        let table = self.constant(Element::U8, |byte| (byte % 16).count_ones().into());
        let (table, low_four) = (Operand::Use(self.register(table)), self.repeated(Element::U8, 0xf));
        let upper = self.op(VEX_Vpsrlw_ymm_ymm_imm8, [x, immediate(4)]);
        let counts = [x, upper].map(|bytes| {
            let nibbles = self.op(VEX_Vpand_ymm_ymm_ymmm256, [bytes, low_four]);
            self.op(VEX_Vpshufb_ymm_ymm_ymmm256, [table, nibbles])
        });
        let in_bytes = self.op(VEX_Vpaddb_ymm_ymm_ymmm256, counts);
        if ty.bits() == 64 {
            let zero = self.zero();
            return self.op(VEX_Vpsadbw_ymm_ymm_ymmm256, [in_bytes, zero]);
        }
        let [byte_ones, half_ones] = [Element::U8, Element::U16].map(|element| self.repeated(element, 1));
        let in_halves = self.op(VEX_Vpmaddubsw_ymm_ymm_ymmm256, [in_bytes, byte_ones]);
        self.op(VEX_Vpmaddwd_ymm_ymm_ymmm256, [in_halves, half_ones])
    }

    /// Extends one byte of each half to fill it.
    fn extend_bytes(&mut self, x: Operand, is_odd: bool, signed: bool) -> Operand {
        if !is_odd && !signed {
            let low_bytes = self.repeated(Element::U16, 0xff);
            return self.op(VEX_Vpand_ymm_ymm_ymmm256, [x, low_bytes]);
        }
        let high = if is_odd { x } else { self.op(VEX_Vpsllw_ymm_ymm_imm8, [x, immediate(8)]) };
        self.op(if signed { VEX_Vpsraw_ymm_ymm_imm8 } else { VEX_Vpsrlw_ymm_ymm_imm8 }, [high, immediate(8)])
    }

    pub(super) fn permute_bytes(&mut self, low: Value, high: Value, selectors: Value) -> Parts {
        let known = self.source.as_constant(selectors);
        let [x, y, selectors] = [low, high, selectors].map(|value| self.parts(value));
        let part = |index: usize| match known {
            Some(selectors) => self.permute_by_constant([x[index], y[index]], selectors),
            None => self.permute_by_lanes([x[index], y[index]], selectors[index]),
        };
        (0..x.len()).map(part).collect()
    }

    /// One shuffle for each word that gives bytes, and one for each that gives signs.
    fn permute_by_constant(&mut self, words: [Operand; 2], selectors: u64) -> Operand {
        let selector = |byte: u32| selectors >> (byte % 4 * 4) & 0xf;
        let origin = |byte: u32| (words[usize::from(selector(byte) & 4 != 0)], selector(byte) & 8 != 0);
        let mut result = None;
        for first in (0..4).filter(|&byte| (0..byte).all(|earlier| origin(earlier) != origin(byte))) {
            let source = |byte: u32| u64::from(byte / 4 * 4) + (selector(byte) & 3);
            let sources = self.constant(Element::U8, |byte| {
                if origin(byte) == origin(first) { source(byte) } else { NO_BYTE }
            });
            let (word, gives_signs) = origin(first);
            let mut bytes = self.op(VEX_Vpshufb_ymm_ymm_ymmm256, [word, sources]);
            if gives_signs {
                bytes = self.byte_signs(bytes);
            }
            result = Some(match result {
                Some(earlier) => self.op(VEX_Vpor_ymm_ymm_ymmm256, [earlier, bytes]),
                None => bytes,
            });
        }
        result.expect("a word has bytes")
    }

    fn permute_by_lanes(&mut self, words: [Operand; 2], selectors: Operand) -> Operand {
        // Each byte gets its selector in its low four bits.
        let sources = self.constant(Element::U8, |byte| (byte / 4 * 4 + byte % 4 / 2).into());
        let pairs = self.op(VEX_Vpshufb_ymm_ymm_ymmm256, [selectors, sources]);
        let upper = self.op(VEX_Vpsrlw_ymm_ymm_imm8, [pairs, immediate(4)]);
        let odd_bytes = self.repeated(Element::U16, 0xff00);
        let selectors = self.op(VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, [pairs, upper, odd_bytes]);

        let (within_word, word_starts) =
            (self.repeated(Element::U8, 3), self.constant(Element::U8, |byte| (byte / 4 * 4).into()));
        let within = self.op(VEX_Vpand_ymm_ymm_ymmm256, [selectors, within_word]);
        let sources = self.op(VEX_Vpor_ymm_ymm_ymmm256, [within, word_starts]);
        let [low, high] = words.map(|word| self.op(VEX_Vpshufb_ymm_ymm_ymmm256, [word, sources]));
        let [is_high, is_sign] =
            [2, 3].map(|bit| self.op(VEX_Vpsllw_ymm_ymm_imm8, [selectors, immediate(7 - bit)]));
        let bytes = self.op(VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, [low, high, is_high]);
        let signs = self.byte_signs(bytes);
        self.op(VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, [bytes, signs, is_sign])
    }

    fn byte_signs(&mut self, bytes: Operand) -> Operand {
        let zero = self.zero();
        self.op(VEX_Vpcmpgtb_ymm_ymm_ymmm256, [zero, bytes])
    }
}
