//! The structures by which programs describe texels and their sampling.

use crate::error::{Result, check_flags, invalid, require};
use crate::status::Status;
use ptxaot_runtime::texture::{AddressMode, Channel, Filter, Layout, Sampler};

/// A `CUarray_format`, and a number of channels.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub number: u32,
    pub channels: u32,
}

impl Format {
    pub const FLOAT: Self = Self { number: Channel::F32 as u32, channels: 1 };

    /// From `CU_AD_FORMAT_UNORM_INT8X1` on, each of these comes with 1, 2 and 4 channels.
    const FIRST_NORMALIZED: u32 = 0xc0;
    const NORMALIZED: [Channel; 4] = [Channel::U8, Channel::U16, Channel::S8, Channel::S16];
    /// Block-compressed, packed and video formats lie among these.
    const OTHERS: [std::ops::Range<u32>; 2] = [0x50..0x5f, 0x91..0xb6];

    /// That of a `CUresourceViewFormat` other than zero.
    pub fn of_view(number: u32) -> Result<Self> {
        use Channel::*;
        match [U8, S8, U16, S16, U32, S32, F16, F32].get((number as usize - 1) / 3) {
            Some(&channel) => Ok(Self { number: channel as u32, channels: 1 << ((number - 1) % 3) }),
            None => {
                Err(Status::NOT_SUPPORTED.reporting("error: block-compressed textures are not supported"))
            }
        }
    }

    fn normalized(self) -> Option<(Channel, u32)> {
        let index = self.number.checked_sub(Self::FIRST_NORMALIZED)?;
        Some((*Self::NORMALIZED.get(index as usize / 3)?, 1 << (index % 3)))
    }

    /// Whether its integers are read as fractions, whatever a sampler says.
    pub fn is_normalized(self) -> bool {
        self.normalized().is_some()
    }

    /// A row of texels.
    pub fn row(self, width: usize) -> Result<Layout> {
        let plain = || Channel::from_number(self.number).map(|channel| (channel, self.channels));
        let Some((channel, channels)) = self.normalized().or_else(plain) else {
            if Self::OTHERS.iter().any(|others| others.contains(&self.number)) {
                let why = "error: block-compressed, packed and video formats of texels are not supported";
                return Err(Status::NOT_SUPPORTED.reporting(why));
            }
            return Err(invalid(format_args!("there is no format {:#x}", self.number)));
        };
        require(matches!(channels, 1 | 2 | 4), "a texel has 1, 2 or 4 channels")?;
        Ok(Layout::new(channel, channels, narrow(width)?))
    }
}

pub fn narrow(size: usize) -> Result<u32> {
    size.try_into().map_err(|_| invalid(format_args!("{size} is past the limit for a texture")))
}

/// `CUDA_TEXTURE_DESC`
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Sampling {
    pub address_modes: [u32; 3],
    pub filter: u32,
    pub flags: u32,
    /// Only remembered.
    pub max_anisotropy: u32,
    pub level_filter: u32,
    pub level_bias: f32,
    pub level_range: [f32; 2],
    pub border: [f32; 4],
    reserved: [u32; 12],
}

impl Sampling {
    const READ_AS_INTEGER: u32 = 1;
    const NORMALIZED_COORDINATES: u32 = 2;
    const SRGB: u32 = 0x10;
    /// Levels are always blended in full.
    const NO_TRILINEAR_OPTIMIZATION: u32 = 0x20;
    const SEAMLESS: u32 = 0x40;

    /// What a surface has.
    pub fn raw() -> Self {
        Self { flags: Self::READ_AS_INTEGER, ..Self::default() }
    }

    /// Linear memory has no modes or filter, whatever those fields hold, and zeros outside.
    pub fn for_linear_memory(self) -> Self {
        /// `CU_TR_ADDRESS_MODE_BORDER`
        const BORDER: u32 = 3;
        let flags = self.flags & !(Self::NORMALIZED_COORDINATES | Self::SEAMLESS);
        Self { address_modes: [BORDER; 3], flags, ..Self::default() }
    }

    pub fn sampler(&self) -> Result<Sampler> {
        use AddressMode::*;
        let known = Self::READ_AS_INTEGER | Self::NORMALIZED_COORDINATES | Self::SRGB | Self::SEAMLESS;
        check_flags(self.flags, known | Self::NO_TRILINEAR_OPTIMIZATION)?;
        let has = |flag| self.flags & flag != 0;
        let [x, y, z] =
            self.address_modes.map(|number| named("address mode", number, &[Wrap, Clamp, Mirror, Border]));
        let filter = |number| named("filter", number, &[Filter::Nearest, Filter::Linear]);
        Ok(Sampler {
            address_modes: [x?, y?, z?],
            filter: filter(self.filter)?,
            has_normalized_coordinates: has(Self::NORMALIZED_COORDINATES),
            has_normalized_values: !has(Self::READ_AS_INTEGER),
            is_srgb: has(Self::SRGB),
            is_seamless: has(Self::SEAMLESS),
            border: self.border,
            level_filter: filter(self.level_filter)?,
            level_bias: self.level_bias,
            level_range: self.level_range,
        })
    }
}

fn named<T: Copy>(what: &str, number: u32, all: &[T]) -> Result<T> {
    all.get(number as usize).copied().ok_or_else(|| invalid(format_args!("there is no {what} {number}")))
}

/// `CUDA_RESOURCE_VIEW_DESC`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct View {
    /// Zero for the array's own.
    pub format: u32,
    pub size: [usize; 3],
    /// The first and the last of each.
    pub levels: [u32; 2],
    pub layers: [u32; 2],
    reserved: [u32; 16],
}
