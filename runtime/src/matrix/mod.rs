//! Performs matrix instructions on the slots of a warp's frame. [`abi::matrix`] describes the fragments.
//!
//! Each routine is written once, over an [`Isa`], and is compiled for each instruction set.

mod accumulator;
mod bytes;
mod dense;
mod doubles;
mod isa;
mod memory;
mod panels;
mod picked;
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
pub use panels::Room;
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
pub(crate) unsafe fn execute(cut: &Cut, frames: &[*mut u8], context: &Context, room: &mut Room) {
    // SAFETY: the caller's promise.
    let mut warps =
        unsafe { Warps::new(cut.operands.as_slice(), cut.results.as_slice(), frames, context.shared) };
    warps.shared_start = context.cluster.shared_start as usize;
    isa::best().perform(&warps, room);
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

/// Only the sums of products gain from vectors that are wider than a tile.
fn perform<I: Isa>(isa: I, warps: &Warps<'_>, room: &mut Room) {
    if !matches!(Operation::action_of(warps.code), Action::Product | Action::WarpgroupProduct) {
        return perform_others(isa.tiles(), warps);
    }
    let (op, tiles) = (Operation::decode(warps.code), isa.tiles());
    match op.a {
        Format::F64 if op.is_common_product() => doubles::perform(tiles, op, warps, room),
        Format::F64 => enter!(scalar::directed_doubles, tiles, op, warps),
        Format::B1 => scalar::bits(tiles, op, warps, room),
        _ => product::perform(isa, op, warps, room),
    }
}

fn perform_others<I: Isa>(isa: I, warps: &Warps<'_>) {
    use Action::{LoadA, LoadB, LoadLines};
    use Format::*;
    use flag::{B_BY_ROWS, SHARED, TRANSPOSED};

    /// Of the square shape.
    const fn load(action: Action, ty: Format, flags: u32) -> Operation {
        Operation { action, rows: 2, columns: 2, depth: 2, steps: 1, a: ty, b: ty, c: ty, d: ty, flags }
    }
    const fn lines(flags: u32) -> Operation {
        Operation { flags, ..Operation::new(LoadLines) }
    }
    specialize! { isa, warps,
        memory::move_lines:
            lines(SHARED), lines(SHARED | TRANSPOSED),
            lines(SHARED | B_BY_ROWS), lines(SHARED | TRANSPOSED | B_BY_ROWS);
        memory::load_multiplicand:
            load(LoadA, F16, 0), load(LoadA, F16, SHARED), load(LoadA, Tf32, 0), load(LoadA, Tf32, SHARED),
            load(LoadB, F16, B_BY_ROWS), load(LoadB, F16, SHARED | B_BY_ROWS),
            load(LoadB, F16, SHARED | TRANSPOSED | B_BY_ROWS), load(LoadB, Tf32, 0), load(LoadB, Tf32, SHARED);
    }

    let op = Operation::decode(warps.code);
    match op.action {
        Action::Product | Action::WarpgroupProduct => unreachable!("it is a product"),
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
