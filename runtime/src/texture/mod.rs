//! Textures and surfaces in the host's own memory.
//!
//! ```
//! use ptxaot_runtime::texture::{Channel, Filter, Layout, Sampler, Texture};
//!
//! let mut pixels = vec![0.0_f32; 640 * 480];
//! let layout = Layout { height: 480, ..Layout::new(Channel::F32, 1, 640) };
//! let sampler = Sampler { filter: Filter::Linear, ..Sampler::default() };
//! let texture = Texture::new(pixels.as_mut_ptr().cast(), &layout, &sampler)?;
//! let argument: u64 = texture.handle();
//! # Ok::<(), ptxaot_runtime::Error>(())
//! ```

mod layout;
mod sampler;
mod srgb;

pub use crate::abi::texture::AddressMode;
pub use layout::{Channel, Layout};
pub use sampler::{Filter, Sampler};

use crate::abi::texture::{Descriptor, Encoding, Level, MAX_LEVELS, SIGNATURE, WEIGHT_BITS};
use crate::{Error, ErrorCode};
use std::ops::Range;

/// A filter counts its positions along an axis in 31 bits, as halves of a weight unit.
const MAX_FILTERED: u32 = 1 << (30 - WEIGHT_BITS);

/// Tells kernels where texels lie, and how to sample them. It serves as a surface too.
///
/// It does not own the texels. Like any memory that a kernel reaches, they and it must outlast each launch that uses them.
#[derive(Debug)]
pub struct Texture(Box<Descriptor>);

impl Texture {
    /// Fails with [`ErrorCode::InvalidArgument`] if the layout is impossible, or the sampler does not suit it.
    ///
    /// `texels` has [`Layout::bytes`] bytes, and is aligned to a texel's size or to 4.
    pub fn new(texels: *mut u8, layout: &Layout, sampler: &Sampler) -> Result<Self, Error> {
        Descriptor::new(texels as u64, layout, sampler).map(|descriptor| Self(Box::new(descriptor)))
    }

    /// The value of a `cudaTextureObject_t` or a `cudaSurfaceObject_t`, or of a reference's variable.
    pub fn handle(&self) -> u64 {
        &raw const *self.0 as u64
    }

    /// The addresses that kernels read besides the texels, of which a sanitizer must be told.
    pub fn extent(&self) -> Range<usize> {
        self.handle() as usize..self.handle() as usize + size_of::<Descriptor>()
    }
}

impl Descriptor {
    pub fn new(texels: u64, layout: &Layout, sampler: &Sampler) -> Result<Self, Error> {
        layout.check()?;
        let alignment = layout.texel_bytes().min(4);
        require(texels != 0, "the address of its texels is null")?;
        require(texels.is_multiple_of(alignment.into()), "the address of its texels is misaligned")?;
        let skew = texels % 4;
        require(layout.bytes() + skew <= Layout::MAX_BYTES, "it takes more than 4 GiB")?;

        let encoding = sampler.encoding(layout.channel)?;
        let blends_texels = sampler.filter == Filter::Linear;
        let is_too_long = blends_texels && layout.size().iter().any(|&size| size > MAX_FILTERED);
        require(!is_too_long, format_args!("it is filtered, and over {MAX_FILTERED} texels along an axis"))?;
        require(layout.is_cube || !sampler.is_seamless, "only a cube map can be seamless")?;
        let unit = match encoding {
            Encoding::Normalized | Encoding::Srgb => layout.channel.greatest() as f32,
            _ => 1.0,
        };
        let address_modes = sampler.effective_modes(layout);
        let has = |mode| address_modes.contains(&mode);
        let last_level = layout.level_count() as f32 - 1.0;
        let [least, most] = sampler.level_range.map(|level| level.max(0.0).min(last_level));
        let mut levels = [Level::default(); MAX_LEVELS];
        for (index, level) in (0..layout.level_count()).zip(&mut levels) {
            let (offset, own) = (layout.level_offset(index) + skew, layout.level(index));
            // A pitch that needs a 33rd bit is never stepped over.
            let (row_pitch, slice_pitch) = (own.row_pitch() as u32, own.slice_pitch() as u32);
            *level = Level { size: own.size(), offset: offset as u32, row_pitch, slice_pitch };
        }
        Ok(Self {
            signature: SIGNATURE,
            data: texels - skew,
            texel_bytes: layout.texel_bytes(),
            channels: layout.channels,
            channel_bits: layout.channel.bits(),
            encoding,
            is_signed: layout.channel.is_signed().into(),
            unit,
            layers: layout.layers,
            planes: layout.planes() as u32,
            level_count: layout.levels,
            has_normalized_coordinates: (sampler.has_normalized_coordinates || layout.is_cube).into(),
            address_modes,
            repeats: (has(AddressMode::Wrap) || has(AddressMode::Mirror)).into(),
            has_border: has(AddressMode::Border).into(),
            border: sampler.border.map(|color| if unit == 1.0 { color } else { color * unit }.to_bits()),
            blends_texels: blends_texels.into(),
            blends_faces: sampler.is_seamless.into(),
            blends_levels: sampler.blends_levels(layout.channel).into(),
            level_bias: sampler.level_bias,
            level_range: [least.min(most), most],
            levels,
            srgb: srgb::LINEAR,
        })
    }
}

fn require(condition: bool, otherwise: impl std::fmt::Display) -> Result<(), Error> {
    if condition { Ok(()) } else { Err(refusal(otherwise)) }
}

pub(crate) fn refusal(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::InvalidArgument, format!("cannot make the texture: {why}"))
}
