//! How a texture is read.

use super::{AddressMode, Channel, Layout, require};
use crate::Error;
use crate::abi::texture::Encoding;

/// What is read between two texels, or two levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// The nearer one.
    Nearest,
    /// A blend of both, with weights in 256ths.
    Linear,
}

/// The fields of `cudaTextureDesc`. By default a texture clamps, reads the nearest texel, and may use every level.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampler {
    /// For each axis. Unless coordinates are normalized, to wrap or mirror is to clamp.
    pub address_modes: [AddressMode; 3],
    /// Between texels. Only what is read as a float can be blended.
    pub filter: Filter,
    /// Coordinates go from 0 to 1 along each axis.
    pub has_normalized_coordinates: bool,
    /// Integers of 8 and 16 bits are read as floats from 0 to 1, or from -1 to 1 if they are signed.
    pub has_normalized_values: bool,
    /// The colours of normalized [`Channel::U8`] texels are sRGB, and are read as linear ones.
    pub is_srgb: bool,
    /// A cube map's filter crosses from face to face.
    pub is_seamless: bool,
    /// Where integers are read, these floats hold their bits.
    pub border: [f32; 4],
    /// Between levels.
    pub level_filter: Filter,
    /// Is added to each level of detail.
    pub level_bias: f32,
    /// The least and the greatest level of detail, after that.
    pub level_range: [f32; 2],
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            address_modes: [AddressMode::Clamp; 3],
            filter: Filter::Nearest,
            has_normalized_coordinates: false,
            has_normalized_values: false,
            is_srgb: false,
            is_seamless: false,
            border: [0.0; 4],
            level_filter: Filter::Nearest,
            level_bias: 0.0,
            level_range: [0.0, f32::INFINITY],
        }
    }
}

impl Sampler {
    /// Whether a channel of this type is read as a float.
    pub fn reads_floats(&self, channel: Channel) -> bool {
        matches!(channel, Channel::F16 | Channel::F32) || self.has_normalized_values && channel.bits() < 32
    }

    pub(super) fn encoding(&self, channel: Channel) -> Result<Encoding, Error> {
        require(self.filter == Filter::Nearest || self.reads_floats(channel), "integers cannot be filtered")?;
        Ok(match channel {
            _ if channel.bits() == 32 => Encoding::Word,
            Channel::F16 => Encoding::Half,
            _ if !self.has_normalized_values => Encoding::Integer,
            Channel::U8 if self.is_srgb => Encoding::Srgb,
            _ => Encoding::Normalized,
        })
    }

    pub(super) fn blends_levels(&self, channel: Channel) -> bool {
        self.level_filter == Filter::Linear && self.reads_floats(channel)
    }

    pub(super) fn effective_modes(&self, layout: &Layout) -> [AddressMode; 3] {
        let has_axis = [layout.width, layout.height, layout.depth].map(|size| size != 0);
        let is_normalized = self.has_normalized_coordinates || layout.is_cube;
        std::array::from_fn(|axis| match self.address_modes[axis] {
            _ if self.is_seamless || !has_axis[axis] => AddressMode::Clamp,
            AddressMode::Wrap | AddressMode::Mirror if !is_normalized => AddressMode::Clamp,
            mode => mode,
        })
    }
}
