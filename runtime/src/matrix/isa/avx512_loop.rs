//! The innermost loop of `f32` products for AVX-512. It does what [`dense`](crate::matrix::dense) does for any
//! instruction set, but has the registers to keep D by rows from the first step to the last.

use std::arch::x86_64::*;

use crate::matrix::Tile;
use crate::matrix::widen::{BlockOfA, RowOfB};

/// An [`InnerLoop`](super::InnerLoop).
///
/// # Safety
///
/// As for that, and the CPU has AVX-512.
#[inline]
#[target_feature(enable = "avx512f")]
pub unsafe fn accumulate(a: &[BlockOfA], b: &[[RowOfB; 8]], step: usize, [left, right]: [[*mut Tile; 2]; 2]) {
    // A quarter of a row is the even or the odd columns of one tile. Half a slot has that quarter of four rows.
    let slots = [left[0], left[1], right[0], right[1]];
    let mut totals = [[_mm512_setzero_ps(); 4]; 2];
    for (half, rows) in totals.iter_mut().enumerate() {
        for (quarters, slot) in rows.iter_mut().zip(slots) {
            // SAFETY: a slot is two vectors.
            *quarters = unsafe { slot.cast::<__m512>().add(half).read_unaligned() };
        }
        *rows = transpose_quarters(*rows);
    }
    let (mut sums, mut blocks_left) = ([_mm512_setzero_ps(); 8], step);
    for (a, b) in a.iter().zip(b) {
        for (k, b) in b.iter().enumerate() {
            // SAFETY: a row of two tiles is one vector.
            let b = unsafe { _mm512_loadu_ps(b.as_flattened().as_ptr()) };
            for (sum, a) in sums.iter_mut().zip(a) {
                *sum = _mm512_fmadd_ps(_mm512_set1_ps(a[k]), b, *sum);
            }
        }
        blocks_left -= 1;
        if blocks_left == 0 {
            for (total, sum) in totals.as_flattened_mut().iter_mut().zip(sums) {
                *total = _mm512_add_ps(sum, *total);
            }
            (sums, blocks_left) = ([_mm512_setzero_ps(); 8], step);
        }
    }
    for (half, rows) in totals.into_iter().enumerate() {
        for (quarters, slot) in transpose_quarters(rows).into_iter().zip(slots) {
            // SAFETY: a slot is two vectors, and nothing else refers to it.
            unsafe { slot.cast::<__m512>().add(half).write_unaligned(quarters) };
        }
    }
}

/// Transposes four by four quarters of vectors.
#[inline]
#[target_feature(enable = "avx512f")]
fn transpose_quarters([a, b, c, d]: [__m512; 4]) -> [__m512; 4] {
    let evens = |x, y| _mm512_shuffle_f32x4::<0b10_00_10_00>(x, y);
    let odds = |x, y| _mm512_shuffle_f32x4::<0b11_01_11_01>(x, y);
    let [even_ab, even_cd, odd_ab, odd_cd] = [evens(a, b), evens(c, d), odds(a, b), odds(c, d)];
    [evens(even_ab, even_cd), evens(odd_ab, odd_cd), odds(even_ab, even_cd), odds(odd_ab, odd_cd)]
}
