//! The fallback, which any CPU runs.

use std::array;

use super::{Isa, Line, Tile, TileOps, Vectors};

#[derive(Clone, Copy, Debug)]
pub struct Portable;

impl Isa for Portable {
    type Tiles = Self;

    const TUNED: bool = false;

    #[inline(never)]
    fn enter(self, routine: impl FnOnce()) {
        routine();
    }

    #[inline]
    fn tiles(self) -> Self {
        self
    }
}

impl Vectors for Portable {
    type Vector = [f32; 8];

    const LANES: usize = 8;
    const SUMS: usize = 4;

    #[inline]
    fn load(self, floats: &[f32], index: usize) -> [f32; 8] {
        floats.as_chunks().0[index]
    }

    #[inline]
    fn store(self, floats: &mut [f32], index: usize, vector: [f32; 8]) {
        floats.as_chunks_mut().0[index] = vector;
    }

    #[inline]
    fn splat(self, value: f32) -> [f32; 8] {
        [value; _]
    }

    #[inline]
    fn multiply_add(self, a: [f32; 8], b: [f32; 8], c: [f32; 8]) -> [f32; 8] {
        // The product is exact, and the sum of two numbers this short can be rounded twice with no harm.
        array::from_fn(|i| (f64::from(a[i]) * f64::from(b[i]) + f64::from(c[i])) as f32)
    }

    #[inline]
    fn multiply_add_pairs(self, a: [f32; 8], b: [f32; 8], c: [f32; 8]) -> [f32; 8] {
        let part = |word: f32, shift: u32| i32::from((word.to_bits() >> shift) as i16);
        array::from_fn(|i| {
            let sum = part(a[i], 0) * part(b[i], 0) + part(a[i], 16) * part(b[i], 16);
            f32::from_bits(c[i].to_bits().wrapping_add_signed(sum))
        })
    }
}

impl TileOps for Portable {
    fn widen_halves(self, line: Line) -> [f32; 8] {
        array::from_fn(|i| widen(half(line, i)))
    }

    fn narrow_halves(self, floats: [f32; 8]) -> Line {
        array::from_fn(|i| narrow(floats[2 * i]) | (narrow(floats[2 * i + 1]) << 16))
    }

    fn transpose_halves(self, lines: [Line; 8]) -> Tile {
        array::from_fn(|lane| {
            half(lines[lane % 4 * 2], lane / 4) | (half(lines[lane % 4 * 2 + 1], lane / 4) << 16)
        })
    }

    fn columns_to_rows(self, columns: [[f32; 4]; 8]) -> [[f32; 8]; 4] {
        array::from_fn(|row| array::from_fn(|i| columns[i % 4 * 2 + i / 4][row]))
    }
}

#[inline]
fn half(line: Line, index: usize) -> u32 {
    (line[index / 2] >> (index % 2 * 16)) & 0xffff
}

/// The difference between the exponent biases, as the bits of an `f32`.
const REBIAS: u32 = (127 - 15) << 23;
const HALF_INFINITY: u32 = 0x7c00;
const SMALLEST_NORMAL_HALF: u32 = 0x400;
/// 2^-24
const SMALLEST_HALF: f32 = 1.0 / (1 << 24) as f32;

#[inline]
pub fn widen(half: u32) -> f32 {
    let magnitude = match half & 0x7fff {
        subnormal @ ..SMALLEST_NORMAL_HALF => (subnormal as f32 * SMALLEST_HALF).to_bits(),
        normal @ ..HALF_INFINITY => (normal << 13) + REBIAS,
        special => (special << 13) | f32::INFINITY.to_bits(),
    };
    f32::from_bits(((half & 0x8000) << 16) | magnitude)
}

#[inline]
pub fn narrow(value: f32) -> u32 {
    let bits = value.abs().to_bits();
    let magnitude = if value.is_nan() {
        0x7fff
    } else if bits < REBIAS + (SMALLEST_NORMAL_HALF << 13) {
        (value.abs() / SMALLEST_HALF).round_ties_even() as u32
    } else {
        ((bits - REBIAS + 0xfff + ((bits >> 13) & 1)) >> 13).min(HALF_INFINITY)
    };
    ((value.to_bits() >> 16) & 0x8000) | magnitude
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_convert_both_ways() {
        for (half, value) in
            [(0x3c00, 1.0), (0x8001, -SMALLEST_HALF), (0x7bff, 65504.0), (0x7c00, f32::INFINITY)]
        {
            assert_eq!(widen(half), value);
        }
        for half in (0..=0xffff).filter(|&half| !widen(half).is_nan()) {
            assert_eq!(narrow(widen(half)), half);
        }
    }

    #[test]
    fn ties_go_to_even() {
        let cases = [
            (2049.0, 0x6800),
            (2051.0, 0x6802),
            (65520.0, 0x7c00),
            (1.5 * SMALLEST_HALF, 2),
            (-1e-9, 0x8000),
        ];
        for (value, half) in cases {
            assert_eq!(narrow(value), half, "{value}");
        }
    }
}
