//! Where a texture's texels lie.

use super::require;
use crate::Error;
use crate::abi::texture::{FACES, MAX_LEVELS};

/// The most texels along an axis.
const MAX_SIZE: u32 = 1 << 28;

/// The type of each of a texel's channels. The values are those of `CUarray_format`.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are PTX's types")]
pub enum Channel {
    U8 = 1,
    U16 = 2,
    U32 = 3,
    S8 = 8,
    S16 = 9,
    S32 = 10,
    F16 = 16,
    F32 = 32,
}

impl Channel {
    /// The type with this value.
    pub fn from_number(number: u32) -> Option<Self> {
        use Channel::*;
        [U8, U16, U32, S8, S16, S32, F16, F32].into_iter().find(|&channel| channel as u32 == number)
    }

    /// Its width.
    pub fn bits(self) -> u32 {
        match self {
            Self::U8 | Self::S8 => 8,
            Self::U16 | Self::S16 | Self::F16 => 16,
            Self::U32 | Self::S32 | Self::F32 => 32,
        }
    }

    pub(super) fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32)
    }

    /// Of an integer.
    pub(super) fn greatest(self) -> u32 {
        u32::MAX >> (32 - self.bits() + u32::from(self.is_signed()))
    }
}

/// The format and the shape of a texture. Zero stands for a dimension that it lacks.
///
/// In memory texels make a row, and rows a slice. A level is its slices, or its layers of one slice or of six faces.
/// The levels follow each other, the largest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The type of each channel.
    pub channel: Channel,
    /// 1, 2 or 4.
    pub channels: u32,
    /// The texels in a row.
    pub width: u32,
    /// The rows in a slice.
    pub height: u32,
    /// The slices of a volume, which has no layers.
    pub depth: u32,
    /// The layers of a layered texture.
    pub layers: u32,
    /// It, or each layer, is six square faces: +x, -x, +y, -y, +z and -z.
    pub is_cube: bool,
    /// The levels of a mipmap. Each has half the size of the one before, rounded down, but at least 1.
    pub levels: u32,
    /// The bytes from one row to the next, in every level. With zero, rows have no gaps.
    pub pitch: u32,
}

impl Layout {
    /// The most memory that a texture may take.
    pub const MAX_BYTES: u64 = 1 << 32;

    /// One row.
    pub fn new(channel: Channel, channels: u32, width: u32) -> Self {
        Self { channel, channels, width, height: 0, depth: 0, layers: 0, is_cube: false, levels: 0, pitch: 0 }
    }

    /// The memory that all levels take, up to the end of the last texel.
    pub fn bytes(&self) -> u64 {
        let last = self.level(self.level_count() - 1);
        let gap = last.row_pitch().saturating_sub(last.row_bytes());
        self.level_offset(self.level_count()).saturating_sub(gap)
    }

    /// The layout of one level by itself.
    pub fn level(&self, index: u32) -> Self {
        let halved = |size: u32| size.unbounded_shr(index).max(size.min(1));
        let [width, height, depth] = [self.width, self.height, self.depth].map(halved);
        Self { width, height, depth, levels: 0, ..*self }
    }

    /// The bytes before a level.
    pub fn level_offset(&self, index: u32) -> u64 {
        let bytes = |level: Self| level.slice_pitch().saturating_mul(level.slices());
        (0..index).map(|earlier| bytes(self.level(earlier))).fold(0, u64::saturating_add)
    }

    /// The levels down to a single texel.
    pub fn most_levels(&self) -> u32 {
        1 + self.size().into_iter().fold(1, u32::max).ilog2()
    }

    /// The size of one texel.
    pub fn texel_bytes(&self) -> u32 {
        self.channels.saturating_mul(self.channel.bits() / 8)
    }

    /// The bytes of a row's texels.
    pub fn row_bytes(&self) -> u64 {
        u64::from(self.width) * u64::from(self.texel_bytes())
    }

    /// The slices, layers and faces of the first level.
    pub fn slices(&self) -> u64 {
        self.planes().saturating_mul(self.depth.max(1).into())
    }

    pub(super) fn planes(&self) -> u64 {
        u64::from(self.layers.max(1)) * u64::from(if self.is_cube { FACES } else { 1 })
    }

    pub(super) fn size(&self) -> [u32; 3] {
        [self.width, self.height, self.depth].map(|size| size.max(1))
    }

    pub(super) fn level_count(&self) -> u32 {
        self.levels.max(1)
    }

    pub(super) fn row_pitch(&self) -> u64 {
        if self.pitch == 0 { self.row_bytes() } else { self.pitch.into() }
    }

    pub(super) fn slice_pitch(&self) -> u64 {
        self.row_pitch().saturating_mul(self.height.max(1).into())
    }

    /// Fails if no texture can have this layout.
    pub fn check(&self) -> Result<(), Error> {
        let Self { width, height, depth, layers, is_cube, levels, pitch, .. } = *self;
        require(matches!(self.channels, 1 | 2 | 4), "a texel has 1, 2 or 4 channels")?;
        require(width != 0, "its width is zero")?;
        require(depth == 0 || height != 0, "it has a depth but no height")?;
        require(depth == 0 || layers == 0 && !is_cube, "a volume cannot have layers or faces")?;
        require(!is_cube || width == height, "the faces of a cube map must be square")?;
        let fits = [width, height, depth, layers].iter().all(|&size| size <= MAX_SIZE);
        require(fits, format_args!("it has over {MAX_SIZE} texels along an axis"))?;
        let most = self.most_levels().min(MAX_LEVELS as u32);
        require(levels <= most, format_args!("it has {levels} levels, and its size allows {most}"))?;
        require(self.row_pitch() >= self.row_bytes(), "its pitch is less than a row")?;
        require(pitch.is_multiple_of(self.texel_bytes().min(4)), "its pitch leaves rows misaligned")?;
        require(self.bytes() <= Self::MAX_BYTES, "it takes more than 4 GiB")
    }
}
