//! The formats of texels.

use crate::interp::alu::Format;
use crate::interp::lanes::low_bits;
use crate::ptx::Rounding;
use ptxaot_runtime::abi::texture::{Descriptor, Encoding};

/// Each channel as an integer or a float. A normalized one is yet to be divided by the unit.
pub fn decode(texture: &Descriptor, texel: u128) -> [u32; 4] {
    let (bits, unit) = (texture.channel_bits, texture.unit);
    std::array::from_fn(|channel| {
        let code = (texel >> (channel as u32 * bits)) as u64 & low_bits(bits);
        let is_negative = texture.is_signed != 0 && code >> (bits - 1) != 0;
        let integer = code as i64 - (i64::from(is_negative) << bits);
        match texture.encoding {
            Encoding::Word | Encoding::Integer => integer as u32,
            Encoding::Srgb if channel < 3 => texture.srgb[code as usize].to_bits(),
            Encoding::Normalized | Encoding::Srgb => (integer as f32).max(-unit).to_bits(),
            Encoding::Half => (Format::F16.widen(code) as f32).to_bits(),
        }
    })
}

/// The texel that is nearest to these channels. Colours are not turned into sRGB.
pub fn encode(texture: &Descriptor, channels: &[u32]) -> u128 {
    let (bits, is_signed) = (texture.channel_bits, texture.is_signed != 0);
    let greatest = low_bits(bits - u32::from(is_signed)) as i64;
    let code = |word: u32| match texture.encoding {
        Encoding::Word => word.into(),
        Encoding::Integer if is_signed => i64::from(word as i32).clamp(!greatest, greatest) as u64,
        Encoding::Integer => i64::from(word).min(greatest) as u64,
        Encoding::Normalized | Encoding::Srgb => {
            let number = (f32::from_bits(word) * texture.unit).round_ties_even() as i64;
            number.clamp(if is_signed { -greatest } else { 0 }, greatest) as u64
        }
        Encoding::Half => Format::F16.round(f32::from_bits(word).into(), Rounding::NearestEven),
    };
    channels.iter().rfold(0, |higher, &word| higher << bits | u128::from(code(word) & low_bits(bits)))
}
