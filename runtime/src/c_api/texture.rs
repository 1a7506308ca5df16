//! Textures and surfaces.

use std::ffi::c_int;

use super::{UNKNOWN_OPTION, read_sized, status};
use crate::Error;
use crate::abi::texture::Descriptor;
use crate::texture::{AddressMode, Channel, Filter, Layout, Sampler, refusal};

const CUBE: u64 = 1;
const NORMALIZED_COORDINATES: u64 = 2;
const NORMALIZED_VALUES: u64 = 4;
const SRGB: u64 = 8;
const LINEAR: u64 = 16;
const LINEAR_LEVELS: u64 = 32;
const SEAMLESS: u64 = 64;
const KNOWN_FLAGS: u64 = 127;

/// By their numbers in the header.
const ADDRESS_MODES: [AddressMode; 4] =
    [AddressMode::Clamp, AddressMode::Wrap, AddressMode::Mirror, AddressMode::Border];

/// `ptxaot_texture_options`
#[repr(C)]
#[derive(Clone, Copy)]
struct Options {
    size: usize,
    texels: *mut u8,
    flags: u64,
    channel: u32,
    channels: u32,
    extent: [u32; 3],
    layers: u32,
    levels: u32,
    pitch: u32,
    address_modes: [u32; 3],
    border: [f32; 4],
    level_bias: f32,
}

impl Options {
    fn descriptor(self) -> Result<Descriptor, Error> {
        let Self { channels, extent: [width, height, depth], layers, levels, pitch, .. } = self;
        let has = |flag| self.flags & flag != 0;
        if has(!KNOWN_FLAGS) {
            return Err(refusal(UNKNOWN_OPTION));
        }
        let channel = Channel::from_number(self.channel)
            .ok_or_else(|| refusal(format_args!("there is no type of channel {}", self.channel)))?;
        let [x, y, z] = self.address_modes.map(|number| {
            let mode = ADDRESS_MODES.get(number as usize).copied();
            mode.ok_or_else(|| refusal(format_args!("there is no address mode {number}")))
        });
        let filter = |flag| if has(flag) { Filter::Linear } else { Filter::Nearest };
        let layout =
            Layout { channel, channels, width, height, depth, layers, is_cube: has(CUBE), levels, pitch };
        let sampler = Sampler {
            address_modes: [x?, y?, z?],
            filter: filter(LINEAR),
            has_normalized_coordinates: has(NORMALIZED_COORDINATES),
            has_normalized_values: has(NORMALIZED_VALUES),
            is_srgb: has(SRGB),
            is_seamless: has(SEAMLESS),
            border: self.border,
            level_filter: filter(LINEAR_LEVELS),
            level_bias: self.level_bias,
            ..Sampler::default()
        };
        Descriptor::new(self.texels as u64, &layout, &sampler)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ptxaot_texture_create(options: *const Options, texture: Option<&mut u64>) -> c_int {
    let Some(texture) = texture else { return status(Err(refusal("the place for its handle is null"))) };
    *texture = 0;
    // SAFETY: the caller's promise, and any bytes are valid options.
    let options = unsafe { read_sized(options, size_of::<Options>(), "ptxaot_texture_options") };
    let descriptor = options.map_err(refusal).and_then(Options::descriptor);
    status(descriptor.map(|descriptor| *texture = Box::into_raw(Box::new(descriptor)) as u64))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ptxaot_texture_destroy(texture: u64) {
    if texture != 0 {
        // SAFETY: the header has the caller promise that it is a live handle.
        drop(unsafe { Box::from_raw(texture as *mut Descriptor) });
    }
}
