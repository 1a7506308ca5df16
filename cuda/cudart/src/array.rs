//! Arrays and the formats of their texels, in the driver's terms.

use crate::copy::Extent;
use crate::driver;
use crate::error::{Error, Result};
use crate::types::{Array, fetch};

/// `cudaChannelFormatDesc`
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ChannelFormat {
    pub bits: [i32; 4],
    pub kind: u32,
}

/// A `CUarray_format`, and a number of channels.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Format {
    pub number: u32,
    pub channels: u32,
}

// `cudaChannelFormatKind`
const SIGNED: u32 = 0;
const UNSIGNED: u32 = 1;
const FLOAT: u32 = 2;
const NONE: u32 = 3;
const FIRST_NORMALIZED_KIND: u32 = 5;

/// The driver's format for each kind and width of channel.
const PLAIN: [(u32, i32, u32); 8] = [
    (UNSIGNED, 8, 1),
    (UNSIGNED, 16, 2),
    (UNSIGNED, 32, 3),
    (SIGNED, 8, 8),
    (SIGNED, 16, 9),
    (SIGNED, 32, 10),
    (FLOAT, 16, 16),
    (FLOAT, 32, 32),
];

/// The normalized formats come in the same order as their kinds. Each width has 1, 2 and 4 channels.
const FIRST_NORMALIZED: u32 = 0xc0;
const NORMALIZED_BITS: [i32; 4] = [8, 16, 8, 16];

/// The kind and the width of the channels of each of the driver's formats, and that format.
fn formats() -> impl Iterator<Item = (u32, i32, u32)> {
    let widths = (0..).zip(NORMALIZED_BITS.into_iter().flat_map(|bits| [bits; 3]));
    PLAIN
        .into_iter()
        .chain(widths.map(|(index, bits)| (FIRST_NORMALIZED_KIND + index, bits, FIRST_NORMALIZED + index)))
}

impl ChannelFormat {
    pub fn for_driver(self) -> Result<Format> {
        if self.kind != NONE && !formats().any(|(kind, ..)| kind == self.kind) {
            return Err(Error::NotSupported);
        }
        let channels = match self.bits {
            [_, 0, 0, 0] => 1,
            [x, y, 0, 0] if x == y => 2,
            [x, ..] if self.bits == [x; 4] => 4,
            _ => return Err(Error::InvalidChannelDescriptor),
        };
        // A normalized kind says how many channels it has.
        let named = self.kind.checked_sub(FIRST_NORMALIZED_KIND).map(|index| 1 << (index % 3));
        if named.is_some_and(|named| named != channels) {
            return Err(Error::InvalidChannelDescriptor);
        }
        let found = formats().find(|&(kind, bits, _)| (kind, bits) == (self.kind, self.bits[0]));
        found.map(|(.., number)| Format { number, channels }).ok_or(Error::InvalidChannelDescriptor)
    }

    pub fn texel_bytes(self) -> usize {
        self.bits.iter().sum::<i32>() as usize / 8
    }

    /// Only channels of 8 and 16 bits can be read as fractions.
    pub fn is_read_as_integer(self, asks_for_fractions: bool) -> bool {
        matches!(self.kind, SIGNED | UNSIGNED) && !(asks_for_fractions && self.bits[0] < 32)
    }
}

impl Format {
    pub fn for_program(self) -> ChannelFormat {
        let (kind, bits, _) = formats().find(|&(.., number)| number == self.number).unwrap_or((NONE, 0, 0));
        ChannelFormat {
            bits: [0, 1, 2, 3].map(|channel| if channel < self.channels { bits } else { 0 }),
            kind,
        }
    }
}

/// `CUDA_ARRAY3D_DESCRIPTOR`, whose flags are also the runtime's.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub extent: Extent,
    pub format: Format,
    pub flags: u32,
}

impl Array {
    pub fn shape(self) -> Result<Shape> {
        fetch(|shape| driver::cuArray3DGetDescriptor_v2(shape, self))
    }

    pub fn texel_bytes(self) -> Result<usize> {
        Ok(self.shape()?.format.for_program().texel_bytes())
    }
}
