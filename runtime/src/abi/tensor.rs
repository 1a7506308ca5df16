//! Tensor maps, and the copies that they describe.
//!
//! PTX leaves a map's 128 bytes opaque. The driver writes them whole, and `tensormap.replace` a field at a time.

pub const MAX_RANK: usize = 5;
/// That of a map.
pub const ALIGN: u64 = 64;

/// Axis 0 is the innermost. Each code is the one that `tensormap.replace` takes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct TensorMap {
    pub address: u64,
    /// Libraries change a bit here, to avoid a fault of some of NVIDIA's drivers.
    pub ignored: u64,
    /// In bytes, from axis 1 on.
    pub strides: [u64; MAX_RANK - 1],
    pub sizes: [u32; MAX_RANK],
    /// For `im2col`, the channels and the pixels.
    pub box_sizes: [u32; MAX_RANK],
    /// How many elements a traversal advances along each axis.
    pub steps: [u32; MAX_RANK],
    /// For `im2col`, what is added to the first and to the last coordinate of axes 1 to 3 to give the box.
    pub lower_corner: [i16; 3],
    pub upper_corner: [i16; 3],
    pub last_axis: u8,
    /// An [`Element`].
    pub element: u8,
    /// None, or rows of 32, 64, 128 or 96 bytes.
    pub swizzle: u8,
    /// What a swizzle of 128 bytes keeps together: 0 for 16 bytes, 1 for 32 and 3 for 64. 2 is as 1, and
    /// also exchanges the halves of each 16 bytes in odd lines.
    pub atomicity: u8,
    /// Nonzero if what lies outside the tensor reads as [`OUT_OF_BOUNDS_NAN`], and not as zero.
    pub fills_with_nan: u8,
    /// A [`Mode`]. Copies of four rows use a map for tiles.
    pub mode: u8,
    pub reserved: [u8; 2],
}

const _: () = assert!(size_of::<TensorMap>() == 128);

/// Each 16 bits of it, in every type.
pub const OUT_OF_BOUNDS_NAN: u16 = 0x7ff7;

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F32Flushed,
    F64,
    Bf16,
    Tf32,
    Tf32Flushed,
    B4,
    /// In shared memory, each 16 of these and of the next take 16 bytes.
    B4Padded,
    /// A load leaves the padding after the 16, and a store takes each from a byte of its own.
    B6Padded,
}

impl Element {
    pub const LAST: Self = Self::B6Padded;

    pub fn from_code(code: u8) -> Option<Self> {
        // SAFETY: the variants are bytes, numbered from zero.
        (code <= Self::LAST as u8).then(|| unsafe { std::mem::transmute::<u8, Self>(code) })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::B4 | Self::B4Padded => 4,
            Self::B6Padded => 6,
            Self::U8 => 8,
            Self::U16 | Self::F16 | Self::Bf16 => 16,
            Self::U64 | Self::S64 | Self::F64 => 64,
            _ => 32,
        }
    }

    pub fn is_float(self) -> bool {
        (Self::F16 as u8..=Self::Tf32Flushed as u8).contains(&(self as u8))
    }

    pub fn is_padded(self) -> bool {
        matches!(self, Self::B4Padded | Self::B6Padded)
    }
}

/// What a copy does to global memory. All but the first two are reductions.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Load = 0,
    Store = 1,
    Add = 2,
    Min = 3,
    Max = 4,
    Inc = 5,
    Dec = 6,
    And = 7,
    Or = 8,
    Xor = 9,
}

#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Tile = 0,
    /// `.tile::gather4` and `.tile::scatter4`, whose coordinates are a column and four rows.
    FourRows = 1,
    Im2col = 2,
    /// `.im2col::w`, which stays in one row of each image.
    Wide = 3,
}

/// What an instruction's modifiers say.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    pub action: Action,
    pub mode: Mode,
    pub rank: u32,
}

/// One execution of an instruction.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub operation: Operation,
    pub coordinates: [i32; MAX_RANK],
    /// For a load in `im2col`, what is added to the coordinates of axes 1 to 3. For a wide one, the
    /// pixels of its halo, and what is added along axis 1. Otherwise zero.
    pub offsets: [u32; 3],
}
