//! Instructions on textures and surfaces. A handle is the address of a
//! [`Descriptor`](ptxaot_runtime::abi::texture::Descriptor), and a reference is a variable that holds a handle.

use super::Axis;

/// The type of a reference, which is kept as a variable that holds a handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opaque {
    Texture,
    Sampler,
    Surface,
}

impl Opaque {
    pub const ALL: [Self; 3] = [Self::Texture, Self::Sampler, Self::Surface];

    pub fn name(self) -> &'static str {
        match self {
            Self::Texture => ".texref",
            Self::Sampler => ".samplerref",
            Self::Surface => ".surfref",
        }
    }
}

/// Each variant's comment gives its operands as `results = sources`. A null handle is a failure of the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextureOp {
    /// `tex` and `tld4`: four words, from the sources that [`Lookup::operands`] takes apart.
    Lookup(Lookup),
    /// `txq` and `suq`: `d = handle, [level]`
    Query(Query),
    /// The first half of an access to a surface, whose second is one to global memory:
    /// `address, is inside = handle, [layer], coordinate...`
    Locate(Placing),
    /// The second half of `sust.p`: `= handle, address, r, g, b, a`
    StoreFormatted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// How many coordinates there are besides the layer.
    pub axes: usize,
    pub is_layered: bool,
    /// The three coordinates are a direction.
    pub is_cube: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lookup {
    pub geometry: Geometry,
    pub reading: Reading,
    pub detail: Detail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// The channels of one texel. The coordinates and any level are integers.
    Fetch,
    /// The channels at a point, as the texture's filter gives them.
    Sample,
    /// This channel of the four texels that a linear filter would blend.
    Gather(usize),
}

/// What chooses the level of a mipmap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Base,
    Level,
    Gradients,
}

pub struct LookupOperands<'a, T> {
    pub layer: Option<T>,
    pub coordinates: &'a [T],
    /// Nothing, the level, or one gradient after the other.
    pub detail: &'a [T],
    /// None, or one for each coordinate.
    pub offsets: &'a [T],
}

impl Geometry {
    /// The layer and the coordinates that `sources` start with, and the rest.
    pub fn split<T: Copy>(self, sources: &[T]) -> (Option<T>, &[T], &[T]) {
        let (layer, rest) = sources.split_at(self.is_layered.into());
        let (coordinates, rest) = rest.split_at(self.axes);
        (layer.first().copied(), coordinates, rest)
    }
}

impl Lookup {
    /// `sources` are those after the handle.
    pub fn operands<T: Copy>(self, sources: &[T]) -> LookupOperands<'_, T> {
        let (layer, coordinates, rest) = self.geometry.split(sources);
        let (detail, offsets) = rest.split_at(match self.detail {
            Detail::Base => 0,
            Detail::Level => 1,
            Detail::Gradients => 2 * coordinates.len(),
        });
        LookupOperands { layer, coordinates, detail, offsets }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    /// Of the first level, or of the one that is given.
    Size(Axis),
    Layers,
    Levels,
    HasNormalizedCoordinates,
    Filter,
    AddressMode(Axis),
    /// Whether the channels are signed integers, on which `sured.p` depends.
    IsSigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placing {
    pub geometry: Geometry,
    pub unit: Unit,
    pub boundary: Boundary,
}

/// What a surface's first coordinate counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Bytes, for an access of this size. One that is misaligned is a failure of the kernel.
    Bytes(u32),
    /// Elements of this size.
    Elements(u32),
    Texels,
}

/// What becomes of an access that is not wholly inside its surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    Trap,
    /// It moves to the nearest place where it fits, and traps if there is none.
    Clamp,
    /// It is reported as outside, and its address is of no use.
    Zero,
}
