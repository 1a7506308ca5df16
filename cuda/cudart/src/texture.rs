//! The descriptions of texture and surface objects, in the driver's terms.

use crate::array::{ChannelFormat, Format};
use crate::driver;
use crate::error::{Error, Result};
use crate::types::{Address, Array, fetch};

// `cudaResourceType`, which is also `CUresourcetype`
const ARRAY: u32 = 0;
const MIPMAPPED: u32 = 1;
const LINEAR: u32 = 2;
const PITCHED: u32 = 3;

/// The union of a description of a resource, as its greatest member. Each other is a start of this one, but that
/// linear memory has its size in bytes for a width, and an array its handle for an address.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Texels<F> {
    address: Address,
    format: F,
    width: usize,
    height: usize,
    pitch: usize,
}

/// `cudaResourceDesc`, as far as CUDA 12 has it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Resource {
    kind: u32,
    texels: Texels<ChannelFormat>,
}

/// `CUDA_RESOURCE_DESC`
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct DriverResource {
    kind: u32,
    texels: Texels<Format>,
    reserved: [u64; 11],
    flags: u32,
}

impl<F> Texels<F> {
    fn with_format<G>(self, format: G) -> Texels<G> {
        Texels { address: self.address, format, width: self.width, height: self.height, pitch: self.pitch }
    }
}

impl Resource {
    pub fn for_driver(&self) -> Result<DriverResource> {
        let format = match self.kind {
            LINEAR | PITCHED => self.texels.format.for_driver()?,
            _ => Format::default(),
        };
        Ok(DriverResource {
            kind: self.kind,
            texels: self.texels.with_format(format),
            ..DriverResource::default()
        })
    }

    /// The format of texels that a filter would blend. Linear memory has no filter.
    fn filtered_format(&self) -> Result<Option<ChannelFormat>> {
        let array = Array(self.texels.address);
        let array = match self.kind {
            ARRAY => array,
            MIPMAPPED => fetch(|level| driver::cuMipmappedArrayGetLevel(level, array, 0))?,
            PITCHED => return Ok(Some(self.texels.format)),
            _ => return Ok(None),
        };
        Ok(Some(array.shape()?.format.for_program()))
    }
}

impl DriverResource {
    pub fn for_program(self) -> Resource {
        let is_array = matches!(self.kind, ARRAY | MIPMAPPED);
        let format = if is_array { ChannelFormat::default() } else { self.texels.format.for_program() };
        Resource { kind: self.kind, texels: self.texels.with_format(format) }
    }
}

/// `cudaResourceViewDesc`, as far as CUDA 12 has it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct View {
    format: u32,
    size: [usize; 3],
    levels: [u32; 2],
    layers: [u32; 2],
}

/// `CUDA_RESOURCE_VIEW_DESC`
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct DriverView {
    pub view: View,
    reserved: [u32; 16],
}

impl View {
    pub fn for_driver(&self) -> DriverView {
        DriverView { view: *self, ..DriverView::default() }
    }
}

/// The fields that both descriptions of sampling have in the same order.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Detail {
    max_anisotropy: u32,
    filter: u32,
    bias: f32,
    range: [f32; 2],
}

/// `cudaTextureDesc`
#[repr(C)]
pub struct Sampling {
    address_modes: [u32; 3],
    filter: u32,
    reads_fractions: u32,
    is_srgb: u32,
    border: [f32; 4],
    has_normalized_coordinates: u32,
    detail: Detail,
    blends_levels_in_full: u32,
    is_seamless: u32,
}

/// `CUDA_TEXTURE_DESC`
#[repr(C)]
#[derive(Default)]
pub struct DriverSampling {
    address_modes: [u32; 3],
    filter: u32,
    flags: u32,
    detail: Detail,
    border: [f32; 4],
    reserved: [u32; 12],
}

// `CU_TRSF_*`
const READ_AS_INTEGER: u32 = 1;
const NORMALIZED_COORDINATES: u32 = 2;
const SRGB: u32 = 0x10;
const NO_TRILINEAR_OPTIMIZATION: u32 = 0x20;
const SEAMLESS: u32 = 0x40;

impl Sampling {
    /// A view may give the texels another format, which the driver then judges.
    pub fn check_filter(&self, resource: &Resource, view: Option<&View>) -> Result {
        let is_integer = |format: ChannelFormat| format.is_read_as_integer(self.reads_fractions != 0);
        if self.filter != 0 && view.is_none() && resource.filtered_format()?.is_some_and(is_integer) {
            return Err(Error::InvalidFilterSetting);
        }
        Ok(())
    }

    pub fn for_driver(&self) -> DriverSampling {
        let Self { address_modes, filter, border, detail, .. } = *self;
        let flag = |field: u32, flag| if field != 0 { flag } else { 0 };
        let flags = (READ_AS_INTEGER ^ flag(self.reads_fractions, READ_AS_INTEGER))
            | flag(self.has_normalized_coordinates, NORMALIZED_COORDINATES)
            | flag(self.is_srgb, SRGB)
            | flag(self.blends_levels_in_full, NO_TRILINEAR_OPTIMIZATION)
            | flag(self.is_seamless, SEAMLESS);
        DriverSampling { address_modes, filter, flags, detail, border, reserved: [0; _] }
    }
}

impl DriverSampling {
    pub fn for_program(self) -> Sampling {
        let Self { address_modes, filter, flags, detail, border, .. } = self;
        let has = |flag: u32| u32::from(flags & flag != 0);
        Sampling {
            address_modes,
            filter,
            reads_fractions: 1 - has(READ_AS_INTEGER),
            is_srgb: has(SRGB),
            border,
            has_normalized_coordinates: has(NORMALIZED_COORDINATES),
            detail,
            blends_levels_in_full: has(NO_TRILINEAR_OPTIMIZATION),
            is_seamless: has(SEAMLESS),
        }
    }
}
