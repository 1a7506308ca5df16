//! The innermost loop of `f32` products for AVX2. It does what [`dense`](crate::matrix::dense) does for any instruction
//! set. It keeps the multipliers so nearly full that a compiler's choice of order and shuffles shows.

use std::arch::asm;

use crate::matrix::Tile;
use crate::matrix::widen::{BlockOfA, RowOfB};

/// Adds two rows of sums to the lanes that hold them, in the slots of a tile's even and odd columns. A shuffle across
/// halves takes a turn from the multipliers, and a blend need not.
#[rustfmt::skip]
macro_rules! add_rows {
    ($upper:literal, $lower:literal, $even:literal, $odd:literal) => {
        concat!(
            "vperm2f128 ymm4, ", $upper, ", ", $lower, ", 0x21\n",
            "vblendps ymm5, ", $upper, ", ymm4, 0xf0\n",
            "vblendps ymm6, ymm4, ", $lower, ", 0xf0\n",
            "vaddps ymm5, ymm5, ", $even, "\n",
            "vmovups ", $even, ", ymm5\n",
            "vaddps ymm6, ymm6, ", $odd, "\n",
            "vmovups ", $odd, ", ymm6",
        )
    };
}

/// An [`InnerLoop`](super::InnerLoop).
///
/// # Safety
///
/// As for that, and the CPU has AVX2 and FMA.
#[inline(always)]
pub unsafe fn accumulate(a: &[BlockOfA], b: &[[RowOfB; 8]], step: usize, [left, right]: [[*mut Tile; 2]; 2]) {
    debug_assert!(a.len() == b.len() && !a.is_empty() && a.len().is_multiple_of(step));
    for half in 0..2 {
        let lanes = |slot: *mut Tile| slot.cast::<[u32; 16]>().wrapping_add(half);
        // SAFETY: it reads whole steps of both panels, and updates a half of each slot.
        unsafe {
            // Four rows of sums are in ymm0 to ymm3 for the left tile, and in ymm10 to ymm13 for the right one.
            asm!(
                "2:",
                r".irp row, 0, 1, 2, 3",
                r"  vxorps xmm\row, xmm\row, xmm\row",
                r"  vxorps xmm1\row, xmm1\row, xmm1\row",
                r".endr",
                "mov {blocks}, {step}",
                "3:",
                r".irp k, 0, 1, 2, 3, 4, 5, 6, 7",
                r"  vmovups ymm4, [{b} + 64 * \k]",
                r"  vmovups ymm5, [{b} + 64 * \k + 32]",
                r"  .irp row, 0, 1, 2, 3",
                r"    vbroadcastss ymm6, dword ptr [{a} + 32 * \row + 4 * \k]",
                r"    vfmadd231ps ymm\row, ymm6, ymm4",
                r"    vfmadd231ps ymm1\row, ymm6, ymm5",
                r"  .endr",
                r".endr",
                "add {a}, {block_of_a}",
                "add {b}, {block_of_b}",
                "dec {blocks}",
                "jnz 3b",
                add_rows!("ymm0", "ymm1", "[{left_even}]", "[{left_odd}]"),
                add_rows!("ymm10", "ymm11", "[{right_even}]", "[{right_odd}]"),
                add_rows!("ymm2", "ymm3", "[{left_even} + 32]", "[{left_odd} + 32]"),
                add_rows!("ymm12", "ymm13", "[{right_even} + 32]", "[{right_odd} + 32]"),
                "cmp {b}, {end}",
                "jb 2b",
                a = inout(reg) a.as_ptr().cast::<[f32; 8]>().add(4 * half) => _,
                b = inout(reg) b.as_ptr() => _,
                end = in(reg) b.as_ptr_range().end,
                step = in(reg) step,
                blocks = out(reg) _,
                left_even = in(reg) lanes(left[0]),
                left_odd = in(reg) lanes(left[1]),
                right_even = in(reg) lanes(right[0]),
                right_odd = in(reg) lanes(right[1]),
                block_of_a = const size_of::<BlockOfA>(),
                block_of_b = const size_of::<[RowOfB; 8]>(),
                out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
                out("xmm4") _, out("xmm5") _, out("xmm6") _,
                out("xmm10") _, out("xmm11") _, out("xmm12") _, out("xmm13") _,
                options(nostack),
            );
        }
    }
}
