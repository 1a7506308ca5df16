//! The matrix operations of warps.

use crate::abi::{Context, Cut};

/// Performs a [`CutKind::Matrix`](crate::abi::CutKind::Matrix) for one warp.
///
/// # Safety
///
/// All 32 lanes of the warp are at `cut`, and `frame` is the warp's frame.
pub(crate) unsafe fn execute(_cut: &Cut, _frame: *mut u8, _context: &Context) {
    unimplemented!("matrix operations")
}
