//! Where the lanes of a warp lie in their block.

use crate::ir::{Input, Space, low_bits};
use crate::ptx::{Axis, Kernel};
use ptxaot_runtime::abi::{MAX_WARPS, WARP_SIZE};

/// The warps of a class of blocks.
#[derive(Clone, Copy)]
pub struct Warps {
    /// As [`abi::warp_width`](ptxaot_runtime::abi::warp_width) gives it. `None` claims nothing of their shape.
    pub width: Option<u32>,
    /// The one block of the class, if the kernel requires it.
    block: Option<[u32; 3]>,
    /// The first this many threads stand for all.
    pub threads: u32,
}

/// What is known of an [`Input`] in such blocks.
pub enum Known {
    Constant(u32),
    /// Its value in each thread. Every warp of every block matches one run of 32.
    ByThread(Vec<u32>),
    SameInWarp,
    Nothing,
}

impl Warps {
    pub fn new(kernel: &Kernel, width: Option<u32>) -> Self {
        let [x, y, z] = kernel.block_limits();
        // Rows of whole warps are all alike.
        let threads = if width == Some(WARP_SIZE) { x } else { x * y * z };
        let limit = kernel.max_threads.unwrap_or(u32::MAX).clamp(1, MAX_WARPS * WARP_SIZE);
        Self { width, block: kernel.required_block, threads: threads.min(limit) }
    }

    /// The lanes that each warp may have.
    pub fn lanes(self) -> Vec<u32> {
        let from = |first: u32| low_bits((self.threads - first).min(WARP_SIZE)) as u32;
        (0..self.threads).step_by(WARP_SIZE as usize).map(from).collect()
    }

    pub fn are_in_one_row(self) -> bool {
        self.width == Some(WARP_SIZE)
    }

    pub fn know(self, input: Input) -> Known {
        let by_thread = |value: &dyn Fn(u32) -> u32| Known::ByThread((0..self.threads).map(value).collect());
        match (input, self.width) {
            (Input::Lane, _) => by_thread(&|thread| thread % WARP_SIZE),
            (Input::Thread(Axis::X), Some(WARP_SIZE)) => by_thread(&|thread| thread),
            (Input::Thread(Axis::X), Some(width)) => by_thread(&|thread| thread % width),
            (Input::Thread(Axis::Y), Some(width @ ..WARP_SIZE)) => by_thread(&|thread| thread / width),
            (Input::BlockSize(Axis::X), Some(width @ ..WARP_SIZE)) => Known::Constant(width),
            (Input::Thread(axis), None) if let Some(block) = self.block => {
                let (size, step) = (block[axis as usize], block[..axis as usize].iter().product::<u32>());
                by_thread(&|thread| thread / step % size)
            }
            (Input::Thread(_), None) | (Input::Window(Space::Local), _) => Known::Nothing,
            _ => Known::SameInWarp,
        }
    }
}
