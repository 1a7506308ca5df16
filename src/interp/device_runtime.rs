//! Calls of CUDA's device runtime.

use super::monitor::Monitor;
use super::registers::Registers;
use super::warp::Path;
use ptxaot_runtime::ErrorCode;
use ptxaot_runtime::abi::device_runtime::Request;
use ptxaot_runtime::engine::Fault;
use ptxaot_runtime::engine::device_runtime::Heap;

/// A lane at a call, whose monitor is its heap.
pub struct Caller<'a, M> {
    pub warp: &'a Registers<'a>,
    pub path: &'a Path,
    pub lane: usize,
    pub monitor: &'a mut M,
}

impl<M: Monitor> Caller<'_, M> {
    /// # Safety
    ///
    /// The request's arguments are what the function takes.
    pub unsafe fn call(mut self, request: &Request) -> Result<u64, Fault> {
        let Self { warp, lane, .. } = self;
        let runtime =
            warp.launch.options.device_runtime.as_ref().expect("a kernel that calls it is launched with it");
        let thread = (warp.block_index, warp.memory.first_thread + lane as u32);
        // SAFETY: the caller's promise.
        let result = unsafe { runtime.call(request, thread, &mut self) };
        result.map_err(|objection| warp.memory.fault(lane, ErrorCode::InvalidOperation, objection))
    }
}

impl<M: Monitor> Heap for Caller<'_, M> {
    fn allocate(&mut self, size: u64, alignment: u64) -> u64 {
        self.monitor.allocate(self.warp, self.path, self.lane, size, alignment)
    }

    unsafe fn free(&mut self, pointer: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.monitor.free(self.warp, self.path, self.lane, pointer) };
    }
}
