//! AArch64's vectors.

use std::arch::aarch64::*;
use std::arch::is_aarch64_feature_detected;
use std::array;
use std::mem::transmute;

use super::{Isa, Line, Tile, TileOps, Vectors};

#[derive(Clone, Copy, Debug)]
pub struct Neon(());

impl Neon {
    pub fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("neon").then_some(Self(()))
    }
}

impl Isa for Neon {
    type Tiles = Self;

    #[inline(never)]
    fn enter(self, routine: impl FnOnce()) {
        routine();
    }

    #[inline(always)]
    fn tiles(self) -> Self {
        self
    }
}

impl Vectors for Neon {
    type Vector = float32x4_t;

    const LANES: usize = 4;
    const SUMS: usize = 16;

    #[inline(always)]
    fn load(self, floats: &[f32], index: usize) -> float32x4_t {
        // SAFETY: `self` proves the features, and the chunk is a whole vector.
        unsafe { vld1q_f32(floats.as_chunks::<4>().0[index].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, floats: &mut [f32], index: usize, vector: float32x4_t) {
        // SAFETY: `self` proves the features, and the chunk is a whole vector.
        unsafe { vst1q_f32(floats.as_chunks_mut::<4>().0[index].as_mut_ptr(), vector) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> float32x4_t {
        // SAFETY: `self` proves the features.
        unsafe { vdupq_n_f32(value) }
    }

    #[inline(always)]
    fn multiply_add(self, a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t {
        // SAFETY: `self` proves the features.
        unsafe { vfmaq_f32(c, a, b) }
    }

    #[inline(always)]
    fn multiply_add_pairs(self, a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t {
        // SAFETY: `self` proves the features.
        unsafe {
            let (a, b) = (vreinterpretq_s16_f32(a), vreinterpretq_s16_f32(b));
            let sums = vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
            vreinterpretq_f32_s32(vaddq_s32(vreinterpretq_s32_f32(c), sums))
        }
    }
}

impl TileOps for Neon {
    #[inline(always)]
    fn widen_halves(self, line: Line) -> [f32; 8] {
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe {
            let [low, high] = transmute::<Line, [float16x4_t; 2]>(line);
            transmute::<[float32x4_t; 2], [f32; 8]>([vcvt_f32_f16(low), vcvt_f32_f16(high)])
        }
    }

    #[inline(always)]
    fn narrow_halves(self, floats: [f32; 8]) -> Line {
        let (low, high) = (self.load(&floats, 0), self.load(&floats, 1));
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe { transmute::<[float16x4_t; 2], Line>([vcvt_f16_f32(low), vcvt_f16_f32(high)]) }
    }

    #[inline(always)]
    fn transpose_halves(self, lines: [Line; 8]) -> Tile {
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe {
            let mut lines = transmute::<[Line; 8], [uint16x8_t; 8]>(lines);
            // Each round rotates the six bits of an element's index by one.
            for _ in 0..3 {
                lines = array::from_fn(|i| {
                    let (first, second) = (lines[i / 2], lines[i / 2 + 4]);
                    if i % 2 == 0 { vzip1q_u16(first, second) } else { vzip2q_u16(first, second) }
                });
            }
            transmute::<[uint16x8_t; 8], Tile>(lines)
        }
    }

    #[inline(always)]
    fn columns_to_rows(self, columns: [[f32; 4]; 8]) -> [[f32; 8]; 4] {
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe {
            let mut vectors = transmute::<[[f32; 4]; 8], [float32x4_t; 8]>(columns);
            for _ in 0..2 {
                vectors = array::from_fn(|i| {
                    let (first, second) = (vectors[i / 4 * 2 + i % 2], vectors[i / 4 * 2 + i % 2 + 4]);
                    if i & 2 == 0 { vzip1q_f32(first, second) } else { vzip2q_f32(first, second) }
                });
            }
            transmute::<[float32x4_t; 8], [[f32; 8]; 4]>(vectors)
        }
    }
}
