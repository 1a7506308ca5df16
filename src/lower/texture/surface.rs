//! Where an access to a surface goes, and stores in the surface's own format.

use super::Texture;
use crate::expand::fields::{max, min};
use crate::ir::{Access, Condition, Convert, Element, Space, Subnormals, Type, Value};
use crate::lower::failure;
use crate::ptx::{Boundary, Placing, Rounding, Unit};
use ptxaot_runtime::abi::fault;
use ptxaot_runtime::abi::texture::Encoding;

struct Axis {
    index: Value,
    /// The indices that an access covers.
    span: u32,
    /// A multiple of the span.
    end: Value,
    /// In bytes.
    step: Value,
}

/// The address, and whether the access is inside. `sources` are those after the handle.
pub fn locate(surface: Texture, placing: Placing, sources: &[Value]) -> [Value; 2] {
    let (b, level, texel_bytes) = (surface.b, surface.level(0), field!(surface, texel_bytes));
    let (layer, coordinates, _) = placing.geometry.split(sources);
    let (x, row_bytes) = (coordinates[0], b.mul(level.size[0], texel_bytes));
    let (span, end, step) = match placing.unit {
        Unit::Bytes(size) => {
            b.leave_if(b.ne(b.and(x, size - 1), 0), failure(b, fault::MISALIGNED_IN_SURFACE));
            (size, b.and(row_bytes, !(size - 1)), b.literal(Type::B32, 1))
        }
        Unit::Elements(size) => (1, b.shr_unsigned(row_bytes, size.ilog2()), b.literal(Type::B32, size)),
        Unit::Texels => (1, level.size[0], texel_bytes),
    };
    let mut axes = vec![Axis { index: x, span, end, step }];
    for ((&index, &end), step) in
        coordinates.iter().zip(&level.size).skip(1).zip([level.row_pitch, level.slice_pitch])
    {
        axes.push(Axis { index, span: 1, end, step });
    }
    let planes = field!(surface, planes);
    // A layer is unsigned, so it must not be clamped as a negative number.
    let layer = layer.map(|layer| min(b, layer, planes, false));
    axes.extend(layer.map(|index| Axis { index, span: 1, end: planes, step: level.slice_pitch }));

    let (mut offset, mut is_inside) = (level.offset, b.literal(Type::PRED, true));
    for Axis { mut index, span, end, step } in axes.into_iter().rev() {
        let fits = if placing.boundary == Boundary::Clamp {
            index = min(b, max(b, index, 0, true), b.sub(end, span), true);
            b.ne(end, 0)
        } else {
            b.compare(Condition::LtUnsigned, index, end)
        };
        (offset, is_inside) = (b.add(offset, b.mul(index, step)), b.and(is_inside, fits));
    }
    if placing.boundary != Boundary::Zero {
        b.leave_unless(is_inside, failure(b, fault::OUTSIDE_SURFACE));
    }
    [surface.address(offset), is_inside]
}

pub fn store_formatted(surface: Texture, address: Value, channels: &[Value]) {
    let b = surface.b;
    let bits = field!(surface, channel_bits);
    let packed = || {
        let codes = Vec::from_iter(channels.iter().map(|&channel| encode(surface, channel, bits)));
        let (bytes, low, high) = (b.pack(&codes, 8), b.pack(&codes[..2], 16), b.pack(&codes[2..], 16));
        vec![b.select(b.eq(bits, 8), bytes, low), high]
    };
    let first = b.either(b.eq(bits, 32), || channels[..2].to_vec(), packed);
    let words = [first[0], first[1], channels[2], channels[3]];

    let (done, sizes) = (b.add_block(), [1, 2, 4, 8, 16].map(|bytes| (bytes, b.add_block())));
    b.switch(field!(surface, texel_bytes), &sizes, done);
    for (bytes, block) in sizes {
        b.switch_to(block);
        let element = [Element::U8, Element::U16, Element::B32][bytes.ilog2().min(2) as usize];
        for (offset, word) in (0..bytes as i32).step_by(4).zip(words) {
            b.store(Access::new(Space::Global, element, offset), address, word);
        }
        b.jump(done, &[]);
    }
    b.switch_to(done);
}

/// The nearest code of a channel of 8 or 16 bits. Colours are not turned into sRGB.
fn encode(surface: Texture, value: Value, bits: Value) -> Value {
    let b = surface.b;
    let (encoding, sign_bits) = (field!(surface, encoding), field!(surface, is_signed));
    let is_signed = b.ne(sign_bits, 0);
    let greatest = b.sub(b.shl(b.literal(Type::B32, 1), b.sub(bits, sign_bits)), 1);
    let clamp = |number, least| min(b, max(b, number, least, true), greatest, true);
    let integer = b.select(is_signed, clamp(value, b.not(greatest)), min(b, value, greatest, false));
    let scaled = surface.integer_of(surface.math().mul(value, field!(surface, unit)), Rounding::NearestEven);
    let normalized = clamp(scaled, b.select(is_signed, b.neg(greatest), 0));
    let half = b.convert(Convert::FloatToHalf, Subnormals::Any, Type::B32, value);
    let is = |wanted: Encoding| b.eq(encoding, wanted as u32);
    b.select(is(Encoding::Half), half, b.select(is(Encoding::Integer), integer, normalized))
}
