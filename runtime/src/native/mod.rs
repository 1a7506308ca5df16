//! Runs compiled kernels, by the execution model of [`abi`].
//!
//! [`block`] calls a block's regions. When its threads part ways, [`scheduler`] decides which of them run
//! next. [`barriers`] and [`collectives`] perform the cuts between regions.

mod barriers;
mod block;
mod collectives;
mod frame;
mod groups;
mod routines;
mod scheduler;
mod shuffle;
mod stops;
mod tensor;
mod threads;
mod variant;
mod workspace;

pub use variant::host_features;
#[cfg(unix)]
pub(crate) use workspace::free_kept_workspaces;

use crate::engine::{Launch, Order, on_large_stack};
use crate::{Error, abi};

/// # Safety
///
/// The variants are valid, and safe to run with the launch's arguments.
pub(crate) unsafe fn run(variants: &[abi::Variant], launch: &Launch<'_>) -> Result<(), Error> {
    let variant = variant::select(variants, launch.options.block, variant::host_features())
        .map_err(|error| launch.refusal(&error))?;
    // SAFETY: the descriptor is valid.
    let has_cut = |kind| unsafe { variant.cuts.as_slice() }.iter().any(|cut| cut.kind == kind);
    let order = if has_cut(abi::CutKind::Yield) { Order::Rising } else { Order::Any };
    // SAFETY: the caller's promise, and the variant suits the CPU and the block.
    let new_block =
        |worker, shared: Option<&_>| unsafe { block::Block::new(variant, launch, worker, shared) };
    let run = || launch.run_blocks(order, new_block);
    // Unoptimized, as in a Rust host's debug build, the matrix routines have large frames too.
    let has_large_frames = variant.needs & abi::needs::LARGE_FRAME != 0
        || cfg!(debug_assertions) && has_cut(abi::CutKind::Matrix);
    if has_large_frames { on_large_stack(run) } else { run() }
}
