//! What the interpreter tells the sanitizer, and what it lets the sanitizer decide.

use super::code::{Call, Routine};
use super::lanes::Lanes;
use super::registers::Registers;
use super::warp::{Arrival, Path, Paths};
use crate::ptx::{Matrix, WarpOp};
use ptxaot_runtime::engine::{Fault, services};

/// Follows one block. Each event comes before its effect unless it says otherwise, and a fault ends the launch.
///
/// The interpreter is compiled once for each monitor, so that `()`, which does nothing, costs nothing.
#[expect(unused_variables)]
pub trait Monitor {
    /// A warp has been put at the kernel's entry. A block's first warp comes first.
    fn started(&mut self, warp: &Registers, lanes: Lanes) {}

    /// The lanes of `path` are at a step, whose guard lets `active` through. Gives those that take it. The others
    /// pass over it with zeros for its results, which they may only where it is [plain](super::code::Action::Plain) or a
    /// system call.
    fn step(&mut self, warp: &Registers, path: &Path, active: Lanes) -> Result<Lanes, Fault> {
        Ok(active)
    }

    /// `lanes` of `path`, which is at `call`, have got their activation of `callee`.
    fn entered(&mut self, warp: &Registers, path: &Path, lanes: Lanes, call: &Call, callee: &Routine) {}

    /// `path`, which is back at `call`, takes the results of `callee`.
    fn leave(&mut self, warp: &Registers, path: &Path, call: &Call, callee: &Routine) {}

    fn allocate(&mut self, warp: &Registers, path: &Path, lane: usize, size: u64, alignment: u64) -> u64 {
        services::malloc(size, alignment) as u64
    }

    /// # Safety
    ///
    /// As for [`services::free`].
    unsafe fn free(&mut self, warp: &Registers, path: &Path, lane: usize, pointer: u64) {
        // SAFETY: the caller's promise.
        unsafe { services::free(pointer as _) };
    }

    /// Whether the warp performs it, rather than get zeros.
    fn matrix(&mut self, warp: &Registers, path: &Path, op: &Matrix) -> bool {
        true
    }

    /// The lanes of `group` perform a collective whose mask names `members`.
    fn exchange(&mut self, warp: &Registers, paths: &Paths, op: WarpOp, members: Lanes, group: Lanes) {}

    /// All of a warp's `paths` are at a barrier.
    fn arrive(&mut self, warp: &Registers, paths: &Paths, arrival: &Arrival) {}

    fn release(&mut self, barrier: u8) {}

    /// Adds to the fault of a block whose `warps` all wait.
    fn explain_deadlock<'p>(&self, fault: Fault, warps: impl Iterator<Item = &'p Paths>) -> Fault {
        fault
    }

    /// The warp that has the first turn of a round.
    fn first_warp(&mut self, warps: usize) -> usize {
        0
    }

    /// Whether the lanes that are furthest ahead run next, and not those furthest behind.
    fn overtakes(&mut self) -> bool {
        false
    }

    /// Whether a path yields at the branch that it is taking.
    fn interrupts(&mut self) -> bool {
        false
    }
}

impl Monitor for () {}
