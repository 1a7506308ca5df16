//! Textures and surfaces, as plain arithmetic and loads, which vectorize like any others.
//!
//! A texture's format and modes are known only when the kernel runs, so the code branches on its descriptor. All lanes
//! usually have one handle, and those branches are then scalar. Each stage branches for itself, so that the code grows
//! as the sum of the cases and not as their product.

/// A 32-bit field of a texture's descriptor, or an element of one.
macro_rules! field {
    ($texture:expr, $name:ident $([$index:expr])?) => {
        $texture.word(std::mem::offset_of!(ptxaot_runtime::abi::texture::Descriptor, $name) $(+ 4 * $index)?)
    };
}

mod cube;
mod lookup;
mod surface;
mod texels;

use super::{failure, single};
use crate::expand::fields::{max, min};
use crate::expand::math::Math;
use crate::ir::{Access, Args, Builder, Convert, Element, Space, Subnormals, Type, Value};
use crate::ptx::{Query, Rounding, TextureOp};
use ptxaot_runtime::abi::fault;
use ptxaot_runtime::abi::texture::{self as abi, Descriptor};
use std::mem::offset_of;

/// `needed` counts the results up to the last that anything reads.
pub fn lower(b: &Builder, op: TextureOp, sources: &[Value], needed: usize) -> Args {
    let (texture, rest) = (Texture { b, handle: sources[0] }, &sources[1..]);
    b.leave_if(b.eq(texture.handle, 0), failure(b, fault::NULL_TEXTURE));
    match op {
        TextureOp::Lookup(op) => lookup::look_up(texture, op, op.operands(rest), needed.max(1)).into(),
        TextureOp::Query(query) => single(texture.answer(query, rest.first().copied())),
        TextureOp::Locate(placing) => surface::locate(texture, placing, rest).into_iter().collect(),
        TextureOp::StoreFormatted => {
            surface::store_formatted(texture, rest[0], &rest[1..]);
            Args::new()
        }
    }
}

#[derive(Clone, Copy)]
struct Texture<'a, 'f> {
    b: &'a Builder<'f>,
    handle: Value,
}

/// The fields of an [`abi::Level`].
#[derive(Clone, Copy)]
struct Level {
    size: [Value; 3],
    offset: Value,
    row_pitch: Value,
    slice_pitch: Value,
}

impl<'a, 'f> Texture<'a, 'f> {
    fn word(self, offset: usize) -> Value {
        self.b.load(Access::new(Space::Texture, Element::B32, offset as i32), self.handle)
    }

    /// Its fields lie that many elements further, for an array whose index is known only as the kernel runs.
    fn skipping<T>(self, count: Value) -> Self {
        let (b, bytes) = (self.b, self.b.mul(count, size_of::<T>() as u32));
        Self { handle: b.add(self.handle, b.resize(bytes, Type::B64, false)), ..self }
    }

    /// The linear value of an sRGB code.
    fn linear(self, code: Value) -> Value {
        field!(self.skipping::<f32>(code), srgb)
    }

    fn level(self, index: impl crate::ir::Operand) -> Level {
        let moved = self.skipping::<abi::Level>(self.b.literal(Type::B32, index));
        let word = |offset: usize| moved.word(offset_of!(Descriptor, levels) + offset);
        Level {
            size: [0, 4, 8].map(|axis| word(offset_of!(abi::Level, size) + axis)),
            offset: word(offset_of!(abi::Level, offset)),
            row_pitch: word(offset_of!(abi::Level, row_pitch)),
            slice_pitch: word(offset_of!(abi::Level, slice_pitch)),
        }
    }

    /// The host address of a byte of the texels.
    fn address(self, offset: Value) -> Value {
        let access = Access::new(Space::Texture, Element::B64, offset_of!(Descriptor, data) as i32);
        self.b.add(self.b.load(access, self.handle), self.b.resize(offset, Type::B64, false))
    }

    /// The nearest of the levels that there are.
    fn existing_level(self, level: Value) -> Value {
        let b = self.b;
        max(b, min(b, level, b.sub(field!(self, level_count), 1), true), 0, true)
    }

    fn answer(self, query: Query, level: Option<Value>) -> Value {
        match query {
            Query::Size(axis) => match level {
                Some(level) => self.level(self.existing_level(level)).size[axis as usize],
                None => self.level(0).size[axis as usize],
            },
            Query::Layers => field!(self, layers),
            Query::Levels => field!(self, level_count),
            Query::HasNormalizedCoordinates => field!(self, has_normalized_coordinates),
            Query::Filter => field!(self, blends_texels),
            Query::AddressMode(axis) => field!(self, address_modes[axis as usize]),
            Query::IsSigned => field!(self, is_signed),
        }
    }

    /// A GPU's texture unit promises nothing of subnormals.
    fn math(self) -> Math<'a, 'f> {
        Math::new(self.b, Type::B32, Subnormals::Any)
    }

    fn float_of(self, integer: Value) -> Value {
        self.b.convert(Convert::SignedToFloat, Subnormals::Any, Type::B32, integer)
    }

    /// It saturates, and NaN gives zero.
    fn integer_of(self, float: Value, rounding: Rounding) -> Value {
        self.b.convert(Convert::FloatToSigned, Subnormals::Any, Type::B32, self.math().round(rounding, float))
    }

    /// Changes values where a field of the descriptor is not zero.
    fn change_if(
        self,
        field: Value,
        values: Vec<Value>,
        change: impl FnOnce(&[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        self.b.either(self.b.ne(field, 0), || change(&values), || values.clone())
    }
}
