//! What the matrix routines need from an instruction set, and the choice of one.
//!
//! Every set gives the same results, bit for bit, but for the payloads of NaNs.

#[cfg(target_arch = "x86_64")]
mod avx2_loop;
#[cfg(target_arch = "aarch64")]
mod neon;
pub mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::mem::transmute;

use super::widen::{BlockOfA, RowOfB};
use super::{Line, Room, Tile, Warps, fill, memory, perform};

/// Tensor cores ignore the low bits.
const TF32_BITS: u32 = !0x1fff;
const TF32_HALF_STEP: u32 = 0x1000;
const TF32_NAN: u32 = 0x7fff_e000;

/// Takes eight rows of A, two columns of tiles of B, the blocks in a step, and the slots of two tiles of `f32`. Adds each
/// step's product to those.
///
/// # Safety
///
/// A and B have the same number of whole steps, which is not zero. The slots are there, and no reference points to them.
/// Two slots may be the same.
pub type InnerLoop = unsafe fn(&[BlockOfA], &[[RowOfB; 8]], usize, [[*mut Tile; 2]; 2]);

/// An instruction set. A value of the type proves that the CPU has it.
pub trait Isa: Vectors {
    /// What works on one tile: its vectors have at most eight lanes.
    type Tiles: Isa + TileOps;

    /// Whether it is worth the code to specialize routines for common operations.
    const TUNED: bool = true;

    /// Its own code for most of the work of a product, if it has any.
    const INNER_LOOP: Option<InnerLoop> = None;

    /// Runs `routine`, which must be inlined to be compiled for this set, as must all that it calls.
    fn enter(self, routine: impl FnOnce());

    fn tiles(self) -> Self::Tiles;
}

/// Arithmetic on vectors of `f32`.
pub trait Vectors: Copy {
    type Vector: Copy;

    const LANES: usize;
    /// The vectors that a product keeps in registers as sums.
    const SUMS: usize;

    /// The `index`th vector of `floats`.
    fn load(self, floats: &[f32], index: usize) -> Self::Vector;

    fn store(self, floats: &mut [f32], index: usize, vector: Self::Vector);

    fn splat(self, value: f32) -> Self::Vector;

    /// `a * b + c`, rounded once. Neither `a` nor `b` has over 12 significant bits.
    fn multiply_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;

    /// Takes the bits of a lane for two `i16` in `a` and `b`, and for an `i32` in `c`. Adds both products to that.
    fn multiply_add_pairs(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
}

/// Conversions and shuffles.
pub trait TileOps: Vectors {
    /// Takes two rows of sums, and gives their first halves and their second halves.
    #[inline(always)]
    fn split_rows(self, upper: &[f32; 8], lower: &[f32; 8]) -> [[f32; 8]; 2] {
        let half = |first: usize, i: usize| if i < 4 { upper[first + i] } else { lower[first + i - 4] };
        [fill(|i| half(0, i)), fill(|i| half(4, i))]
    }

    /// Puts the even elements of 16 bits before the odd ones.
    #[inline(always)]
    fn evens_first(self, line: Line) -> Line {
        // SAFETY: both types are plain bits.
        unsafe {
            let halves = transmute::<Line, [u16; 8]>(line);
            transmute::<[u16; 8], Line>(fill(|place| halves[memory::evens_first(place)]))
        }
    }

    #[inline(always)]
    fn interleave_bytes(self, even: [u8; 8], odd: [u8; 8]) -> Line {
        // SAFETY: both types are plain bits.
        unsafe { transmute::<[[u8; 2]; 8], Line>(fill(|i| [even[i], odd[i]])) }
    }

    /// Converts a line of `bf16`.
    #[inline(always)]
    fn widen_bfloats(self, line: Line) -> [f32; 8] {
        fill(|i| f32::from_bits(line[i / 2] >> (i % 2 * 16) << 16))
    }

    #[inline(always)]
    fn widen_tf32(self, line: Line) -> [f32; 4] {
        fill(|i| f32::from_bits(line[i] & TF32_BITS))
    }

    /// Rounds to nearest, with ties away from zero.
    #[inline(always)]
    fn round_to_tf32(self, line: Line) -> [f32; 4] {
        self.widen_tf32(fill(|i| {
            if f32::from_bits(line[i]).is_nan() { TF32_NAN } else { line[i] + TF32_HALF_STEP }
        }))
    }

    /// Extends each byte of a line to 16 bits.
    #[inline(always)]
    fn widen_to_pairs<const SIGNED: bool>(self, line: Line) -> [f32; 8] {
        // SAFETY: the types are plain bits.
        unsafe {
            let bytes = transmute::<Line, [u8; 16]>(line);
            transmute::<[i16; 16], [f32; 8]>(fill(|i| {
                if SIGNED { (bytes[i] as i8).into() } else { bytes[i].into() }
            }))
        }
    }

    #[inline(always)]
    fn transpose_doubles(self, lines: [[u64; 4]; 4]) -> [[u64; 4]; 4] {
        fill(|row| fill(|column| lines[column][row]))
    }

    /// Converts a line of `f16`.
    fn widen_halves(self, line: Line) -> [f32; 8];

    /// The inverse, rounded to nearest.
    fn narrow_halves(self, floats: [f32; 8]) -> Line;

    /// Transposes 8 by 8 elements of 16 bits.
    fn transpose_halves(self, lines: [Line; 8]) -> Tile;

    /// Transposes four elements of each column of B. Each row gets the even columns and then the odd ones,
    /// as C keeps them apart.
    fn columns_to_rows(self, columns: [[f32; 4]; 8]) -> [[f32; 8]; 4];
}

#[derive(Clone, Copy, Debug)]
pub enum Any {
    Portable(portable::Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
}

impl Any {
    #[inline]
    pub fn perform(self, warps: &Warps<'_>, room: &mut Room) {
        match self {
            Any::Portable(isa) => perform(isa, warps, room),
            #[cfg(target_arch = "x86_64")]
            Any::Avx2(isa) => perform(isa, warps, room),
            #[cfg(target_arch = "x86_64")]
            Any::Avx512(isa) => perform(isa, warps, room),
            #[cfg(target_arch = "aarch64")]
            Any::Neon(isa) => perform(isa, warps, room),
        }
    }
}

pub const PORTABLE: Any = Any::Portable(portable::Portable);

/// The sets that this CPU has beside the portable one, best last.
pub fn detected() -> impl Iterator<Item = Any> {
    let candidates: [Option<Any>; _] = [
        #[cfg(target_arch = "x86_64")]
        x86::Avx2::detect().map(Any::Avx2),
        #[cfg(target_arch = "x86_64")]
        x86::Avx512::detect().map(Any::Avx512),
        #[cfg(target_arch = "aarch64")]
        neon::Neon::detect().map(Any::Neon),
    ];
    candidates.into_iter().flatten()
}

#[inline]
pub fn best() -> Any {
    detected().last().unwrap_or(PORTABLE)
}
