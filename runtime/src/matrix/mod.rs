//! Performs matrix instructions on the slots of a warp's frame. [`abi::matrix`] describes the fragments.
//!
//! Each routine is written once, over an [`Isa`], and is compiled for each instruction set.

mod bytes;
mod isa;
mod memory;
mod product;
mod scalar;
mod scaled;
mod sources;
mod sparse;
#[cfg(test)]
mod tests;
mod warp;
mod widen;

use crate::abi::matrix::{Action, Format, Operation, flag};
use crate::abi::{self, Context, Cut};
use isa::Isa;
pub use isa::portable::{narrow as narrow_to_half, widen as widen_half};
use warp::Warps;

/// A line of a tile.
type Line = [u32; 4];

/// One 32-bit register of each lane.
type Tile = [u32; abi::WARP_SIZE as usize];

/// One element of each lane.
type Plane = [f32; abi::WARP_SIZE as usize];

/// Performs the operation of a matrix cut for the warps that have these frames.
///
/// # Safety
///
/// The cut is valid, all lanes of the warps are at it, and the kernel's own accesses are valid.
#[inline]
pub(crate) unsafe fn execute(cut: &Cut, frames: &[*mut u8], context: &Context) {
    // SAFETY: the caller's promise.
    let mut warps =
        unsafe { Warps::new(cut.operands.as_slice(), cut.results.as_slice(), frames, context.shared) };
    warps.shared_start = context.cluster.shared_start as usize;
    isa::best().perform(&warps);
}

/// Runs a routine for each warp, in code of its own for the instruction set.
macro_rules! enter {
    ($routine:path, $isa:expr, $op:expr, $warps:expr) => {
        $isa.enter(
            #[inline(always)]
            || {
                for warp in $warps.each() {
                    $routine($isa, $op, &warp);
                }
            },
        )
    };
}

/// Runs the routine and returns, if the operation is one of these constants. Compiled for a constant, a
/// routine has no decoding and no loops left.
macro_rules! specialize {
    ($isa:expr, $warps:expr, $($routine:path: $($op:expr),+;)+) => {
        $($(if I::TUNED && $warps.code == const { $op.encode() } {
            return enter!($routine, $isa, const { $op }, $warps);
        })+)+
    };
}

/// Only wide products gain from vectors that are wider than a tile.
fn perform<I: Isa>(isa: I, warps: &Warps<'_>) {
    use Format::*;

    const fn wmma(format: Format) -> Operation {
        Operation { flags: flag::B_BY_ROWS, ..tiles(2, format, F32) }
    }
    specialize! { isa, warps, product::wide: wmma(F16), wmma(Bf16); }

    let op = Operation::decode(warps.code);
    if !op.is_dense_product() || !op.columns.is_multiple_of(2) {
        return perform_by_tiles(isa.tiles(), warps);
    }
    match op.a {
        F16 if I::TUNED && op == common(op, F16, F32) => {
            enter!(product::wide, isa, common(op, F16, F32), warps)
        }
        F16 if I::TUNED && op == common(op, F16, F16) => {
            enter!(product::wide, isa, common(op, F16, F16), warps)
        }
        Bf16 if I::TUNED && op == common(op, Bf16, F32) => {
            enter!(product::wide, isa, common(op, Bf16, F32), warps)
        }
        Tf32 if I::TUNED && op == common(op, Tf32, F32) => {
            enter!(product::wide, isa, common(op, Tf32, F32), warps)
        }
        _ => enter!(product::wide, isa, op, warps),
    }
}

fn perform_by_tiles<I: Isa>(isa: I, warps: &Warps<'_>) {
    use Action::{LoadA, LoadB, LoadLines};
    use Format::*;
    use flag::{B_BY_ROWS, SHARED, TRANSPOSED};

    const fn load(action: Action, flags: u32) -> Operation {
        Operation { action, flags, ..tiles(2, F16, F16) }
    }
    const fn lines(flags: u32) -> Operation {
        Operation { flags, ..Operation::new(LoadLines) }
    }
    const fn by_rows(format: Format) -> Operation {
        Operation { flags: B_BY_ROWS, ..tiles(1, format, F32) }
    }
    specialize! { isa, warps,
        memory::load_multiplicand:
            load(LoadA, 0), load(LoadA, TRANSPOSED), load(LoadA, SHARED), load(LoadA, SHARED | TRANSPOSED),
            load(LoadB, B_BY_ROWS), load(LoadB, TRANSPOSED | B_BY_ROWS),
            load(LoadB, SHARED | B_BY_ROWS), load(LoadB, SHARED | TRANSPOSED | B_BY_ROWS);
        memory::move_lines:
            lines(SHARED), lines(SHARED | TRANSPOSED),
            lines(SHARED | B_BY_ROWS), lines(SHARED | TRANSPOSED | B_BY_ROWS);
        product::narrow:
            tiles(1, F16, F32), tiles(1, Bf16, F32), tiles(1, Tf32, F32), tiles(1, S8, S32),
            by_rows(F16), by_rows(Bf16);
    }

    let op = Operation::decode(warps.code);
    match op.action {
        Action::Product | Action::WarpgroupProduct => match op.a {
            F64 => enter!(scalar::doubles, isa, op, warps),
            B1 => enter!(scalar::bits, isa, op, warps),
            _ if op.has(flag::SCALED) => enter!(scaled::product, isa, op, warps),
            _ if op.has(flag::SPARSE) => enter!(sparse::product, isa, op, warps),
            _ => enter!(product::narrow, isa, op, warps),
        },
        Action::QuadPairProducts => enter!(scalar::quad_pairs, isa, op, warps),
        LoadA | LoadB => enter!(memory::load_multiplicand, isa, op, warps),
        Action::LoadC => enter!(memory::load_accumulator, isa, op, warps),
        Action::StoreD => enter!(memory::store_accumulator, isa, op, warps),
        LoadLines | Action::StoreLines => enter!(memory::move_lines, isa, op, warps),
        Action::LoadBytes => warps.each().for_each(|warp| bytes::load(op, &warp)),
        Action::StoreBytes => warps.each().for_each(|warp| bytes::store(op, &warp)),
        Action::Transpose => enter!(memory::transpose, isa, op, warps),
    }
}

/// The `mma` that has four registers of A, and the products that are wider.
const fn tiles(columns: usize, a: Format, c: Format) -> Operation {
    Operation { action: Action::Product, rows: 2, columns, depth: 2, a, b: a, c, d: c, flags: 0 }
}

/// The operation, with all made constant that is so in the usual wide products of these formats.
#[inline(always)]
fn common(op: Operation, a: Format, c: Format) -> Operation {
    let flags = op.flags & !(flag::SATURATE | flag::NEGATE | flag::SPARSE);
    Operation { action: op.action, rows: op.rows, flags, ..tiles(op.columns & !1, a, c) }
}

/// Like `array::from_fn`, but sure to be inlined, and so to be compiled for the caller's instruction set.
/// That holds for `element` only while it is small, so it should have no loop of its own.
#[inline(always)]
fn fill<T: Copy + Default, const N: usize>(element: impl Fn(usize) -> T) -> [T; N] {
    let mut array = [T::default(); N];
    for (index, place) in array.iter_mut().enumerate() {
        *place = element(index);
    }
    array
}

/// The operands that one tile of an accumulator takes.
#[inline(always)]
fn accumulator_width(format: Format) -> usize {
    if format == Format::F16 { 1 } else { 2 }
}

impl Operation {
    /// Whether D is just the `f32` sum of C and the products.
    #[inline(always)]
    fn accumulates_plainly(self) -> bool {
        self.c == Format::F32 && self.d == Format::F32 && !self.has(flag::NEGATE | flag::SATURATE)
    }

    /// K, in tiles of A.
    #[inline(always)]
    fn depth_of_a(self) -> usize {
        self.depth >> usize::from(self.has(flag::SPARSE))
    }
}
