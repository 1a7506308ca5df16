//! What native code and the interpreter share: everything about a launch but running a block's threads.
//!
//! An engine checks and packs a launch with [`Launch::new`], then calls [`Launch::run_blocks`] with a way to
//! make [`BlockRunner`]s. Its threads call the [`services`] and [`printf`].

mod buffer;
mod claims;
mod cluster;
mod courtesy;
pub mod device_runtime;
mod dispatch;
mod float_mode;
mod helper;
mod launch;
mod observer;
pub mod occupancy;
mod output;
mod pool;
pub mod printf;
pub(crate) mod process;
pub mod services;
mod supervision;
pub mod tensor;
pub mod wide;

pub use crate::native::host_features;
pub use buffer::Buffer;
pub use claims::Order;
pub use cluster::{Member, shape as cluster_shape};
pub use float_mode::FloatEnvironment;
pub use helper::on_large_stack;
pub use launch::{
    Arguments, Launch, MAX_COOPERATIVE_BLOCKS, MAX_SHARED, MAX_STACK, Signature, check_options,
};
pub use observer::{OBSERVER, Observer};
pub use supervision::{GUARD, Interrupt};

use crate::{Dim3, Error, ErrorCode};

/// The number of threads that run a launch's blocks.
pub fn workers() -> Result<u32, Error> {
    process::get().pool.workers()
}

/// Calls `work` on this thread, and on idle workers that come in the meantime: on at most `most` threads in all.
pub fn share(most: usize, work: &(dyn Fn() + Sync)) {
    let count = most.clamp(1, workers().unwrap_or(1) as usize);
    process::get().pool.run(count as u32, &|_| work());
}

/// The state of one resident block. It stays on the worker that made it, and serves one block after another.
pub trait BlockRunner {
    /// Puts every thread of the block at `index` at the kernel's entry.
    fn start(&mut self, index: Dim3);

    /// Runs the block until it is done, until it pauses, or until every thread that can run is polling.
    ///
    /// The CPU is in the IEEE default mode unless a runner changes it through `mode`.
    fn resume(&mut self, mode: &mut FloatEnvironment) -> Result<Progress, Fault>;

    /// The block to name after a fault, in a runner that was started at `index` and may hold several.
    fn failed_block(&self, index: Dim3) -> Dim3 {
        index
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// The block may be waiting for another one, and must be resumed.
    Yielded,
    /// The block has more to do, and would do it faster in turns with its neighbours.
    Paused,
}

/// Why a block failed. The launch adds the names of the kernel and the block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub code: ErrorCode,
    /// The thread's index in its block, counted along `x` first.
    pub thread: u32,
    /// The PTX line, or 0 if it is not known.
    pub line: u32,
    /// What happened, such as "trap".
    pub message: String,
}

impl Fault {
    pub fn new(code: ErrorCode, thread: u32, line: u32, message: impl Into<String>) -> Self {
        Self { code, thread, line, message: message.into() }
    }
}
