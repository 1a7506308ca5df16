//! What the handle of a texture or a surface points to. Code reads it as it runs, so one kernel serves every format.

/// A width of 131,072 has this many.
pub const MAX_LEVELS: usize = 18;

/// A filter's weights are whole multiples of one part in two to this power.
pub const WEIGHT_BITS: u32 = 8;

/// The planes of one cube map.
pub const FACES: u32 = 6;

/// The first word of each descriptor, by which an engine can tell a handle from another pointer.
pub const SIGNATURE: u64 = u64::from_le_bytes(*b"\xfftexture");

/// It does not change during a launch. A field that holds a truth value is 1 or 0.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Descriptor {
    pub signature: u64,
    /// A multiple of 4. Code may read the whole aligned word that holds a smaller texel.
    pub data: u64,
    /// 1, 2, 4, 8 or 16.
    pub texel_bytes: u32,
    pub channels: u32,
    pub channel_bits: u32,
    pub encoding: Encoding,
    pub is_signed: u32,
    /// What is read as 1.0: the greatest value of a normalized channel. It is 1 for any other.
    pub unit: f32,
    /// Zero unless it is layered. Each layer of a cube map is a whole cube.
    pub layers: u32,
    /// The layers and faces of each level: at least 1. Each is a slice, so with several the depth is 1.
    pub planes: u32,
    /// Zero unless it is a mipmap.
    pub level_count: u32,
    pub has_normalized_coordinates: u32,
    /// Only normalized coordinates wrap or mirror.
    pub address_modes: [AddressMode; 3],
    /// Whether any of those wraps or mirrors, and whether any has a border.
    pub repeats: u32,
    pub has_border: u32,
    /// The bits of an integer, or of a float that is yet to be divided by the unit.
    pub border: [u32; 4],
    /// Whether neighbouring texels are blended, those of neighbouring faces too, and whether levels are.
    pub blends_texels: u32,
    pub blends_faces: u32,
    pub blends_levels: u32,
    pub level_bias: f32,
    /// The least and the greatest level of detail, in order, and within the levels that there are.
    pub level_range: [f32; 2],
    pub levels: [Level; MAX_LEVELS],
    /// The linear value of each sRGB code, which is yet to be divided by the unit.
    pub srgb: [f32; 256],
}

/// Texel `(x, y, z)` is at `data + offset + x * texel_bytes + y * row_pitch + z * slice_pitch`. Without `data`, that
/// fits in 32 bits.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Level {
    /// At least 1 along each axis.
    pub size: [u32; 3],
    pub offset: u32,
    pub row_pitch: u32,
    pub slice_pitch: u32,
}

/// What a channel's bits stand for.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// A float or an integer of 32 bits, which is read as it is.
    Word = 0,
    /// A narrower integer, which is extended.
    Integer = 1,
    /// The same, read as a fraction of the unit, and no less than -1.
    Normalized = 2,
    /// The same, and all but a fourth channel are then made linear.
    Srgb = 3,
    Half = 4,
}

/// What a texture has outside its edges.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressMode {
    // The values are those of `txq`.
    /// Copies of itself.
    Wrap = 0,
    /// Copies of itself, of which every other one is reflected.
    Mirror = 1,
    /// The nearest texel.
    Clamp = 3,
    /// The border's colour.
    Border = 4,
}
