//! Reads texels, and turns their bits into channels.

use super::Texture;
use crate::expand::fields::max;
use crate::ir::{Access, Condition, Convert, Element, Space, Subnormals, Type, Value};
use ptxaot_runtime::abi::texture::Encoding;
use std::ops::Range;

/// Reads the same channels of several texels. Each result has the first texel's channels, then the second's, and so on.
pub struct Reader<'a, 'f> {
    pub texture: Texture<'a, 'f>,
    pub channels: Range<usize>,
    pub texel_bytes: Value,
}

impl Reader<'_, '_> {
    /// The words of a texel that hold its channels if those are words too.
    pub fn words(&self) -> usize {
        self.channels.end.next_power_of_two()
    }

    /// Each channel is an integer or a float. A normalized one is yet to be [finished](Self::finish).
    pub fn read(&self, offsets: &[Value]) -> Vec<Value> {
        let (b, encoding) = (self.texture.b, field!(self.texture, encoding));
        let words = self.load(offsets, self.words());
        let texels = || words.chunks(self.words());
        b.either(
            b.eq(encoding, Encoding::Word as u32),
            || texels().flat_map(|texel| &texel[self.channels.clone()]).copied().collect(),
            || self.numbers(encoding, self.unpack(texels(), encoding)),
        )
    }

    /// Scales normalized channels, and clears those that the texture lacks.
    pub fn finish(&self, values: &[Value]) -> Vec<Value> {
        let (texture, b) = (self.texture, self.texture.b);
        let unit = field!(texture, unit);
        let divided = || values.iter().map(|&value| texture.math().div(value, unit)).collect();
        let values = b.either(b.eq(unit, 1.0), || values.to_vec(), divided);
        let count = field!(texture, channels);
        let present = |(channel, value)| match channel {
            0 => value,
            _ => b.select(
                b.compare(Condition::LeUnsigned, count, channel as u32),
                b.literal(Type::B32, 0),
                value,
            ),
        };
        self.labelled(&values).map(present).collect()
    }

    /// Each value with the number of its channel.
    fn labelled(&self, values: &[Value]) -> impl Iterator<Item = (usize, Value)> {
        self.channels.clone().cycle().zip(values.iter().copied())
    }

    /// Up to `count` words of each texel, and zeros for the rest of its [words](Self::words). Adjacent loads become one.
    fn load(&self, offsets: &[Value], count: usize) -> Vec<Value> {
        let (texture, b) = (self.texture, self.texture.b);
        let has_words =
            b.compare(Condition::LeUnsigned, b.literal(Type::B32, 4 * count as u32), self.texel_bytes);
        let load = |offset| {
            let address = texture.address(offset);
            (0..count as i32)
                .map(move |word| b.load(Access::new(Space::Texture, Element::B32, 4 * word), address))
        };
        let padded = |words: Vec<Value>| {
            let zeros = vec![b.constant(Type::B32, 0); self.words() - count];
            words.chunks(count).flat_map(|texel| [texel, &zeros].concat()).collect()
        };
        let whole_words = || padded(offsets.iter().copied().flat_map(load).collect());
        if b.as_constant(has_words) == Some(1) {
            return whole_words();
        }
        if count > 1 {
            return b.either(has_words, whole_words, || self.load(offsets, count / 2));
        }
        // One gather serves every smaller size, as each such texel lies within an aligned word.
        let words = Vec::from_iter(offsets.iter().flat_map(|&offset| load(b.and(offset, !3))));
        let shift = |(&word, &offset): (&Value, &Value)| b.shr_unsigned(word, b.shl(offset, 3));
        padded(b.either(has_words, || words.clone(), || words.iter().zip(offsets).map(shift).collect()))
    }

    /// The bits of each channel of 8 or 16, extended.
    fn unpack<'w>(&self, texels: impl Iterator<Item = &'w [Value]>, encoding: Value) -> Vec<Value> {
        let (texture, b) = (self.texture, self.texture.b);
        let bits = field!(texture, channel_bits);
        let limit = b.shl(b.literal(Type::B32, 1), bits);
        let code = |texel: &[Value], channel: usize| {
            let word = if channel < 2 { texel[0] } else { b.select(b.eq(bits, 8), texel[0], texel[1]) };
            b.and(b.shr_unsigned(word, b.mul(bits, channel as u32)), b.sub(limit, 1))
        };
        let codes = texels.flat_map(|texel| self.channels.clone().map(move |channel| code(texel, channel)));
        let codes = codes.collect();
        texture.change_if(field!(texture, is_signed), codes, |codes| {
            let sign = b.shr_unsigned(limit, 1);
            // The least code of a normalized channel stands for the same as the next.
            let least =
                b.select(b.eq(encoding, Encoding::Integer as u32), b.neg(sign), b.add(b.neg(sign), 1));
            codes.iter().map(|&code| max(b, b.sub(b.xor(code, sign), sign), least, true)).collect()
        })
    }

    fn numbers(&self, encoding: Value, codes: Vec<Value>) -> Vec<Value> {
        let (texture, b) = (self.texture, self.texture.b);
        let is = |wanted: Encoding| b.eq(encoding, wanted as u32);
        let half = |&code: &Value| b.convert(Convert::HalfToFloat, Subnormals::Any, Type::B32, code);
        let linear =
            |(channel, code)| if channel < 3 { texture.linear(code) } else { texture.float_of(code) };
        let normalized = || {
            b.usually(
                is(Encoding::Normalized),
                || codes.iter().map(|&code| texture.float_of(code)).collect(),
                || self.labelled(&codes).map(linear).collect(),
            )
        };
        let floats = || b.either(is(Encoding::Half), || codes.iter().map(half).collect(), normalized);
        b.either(is(Encoding::Integer), || codes.clone(), floats)
    }
}
