//! The functions of the CUDA runtime that this library is linked with.

use crate::error::{Result, Status};
use std::ffi::{CStr, c_char, c_void};

/// `cudaStream_t`. The driver checks it.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub struct Stream(usize);

const PER_THREAD_STREAM: Stream = Stream(2);
const MULTIPROCESSOR_COUNT: u32 = 16;

/// `cudaError_t`. The driver's errors have the same numbers.
#[repr(transparent)]
#[must_use]
pub struct Outcome(u32);

impl Outcome {
    pub fn or(self, status: Status) -> Result {
        if self.0 == 0 {
            return Ok(());
        }
        // SAFETY: it gives a C string for any number.
        let name = unsafe { CStr::from_ptr(cudaGetErrorName(self.0)) };
        Err(status.because(name.to_string_lossy()))
    }
}

/// `cudaMemcpyKind`
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Direction {
    ToDevice = 1,
    ToHost = 2,
}

unsafe extern "C" {
    safe fn cudaGetErrorName(error: u32) -> *const c_char;
    safe fn cudaDeviceGetAttribute(value: &mut i32, attribute: u32, device: i32) -> Outcome;
    safe fn cudaStreamIsCapturing(stream: Stream, status: &mut u32) -> Outcome;
    pub safe fn cudaStreamSynchronize(stream: Stream) -> Outcome;
    pub fn cudaGetDriverEntryPointByVersion(
        name: *const c_char,
        function: *mut *mut c_void,
        version: u32,
        flags: u64,
        status: *mut u32,
    ) -> Outcome;
    pub fn cudaMemcpy2D(
        to: usize,
        to_pitch: usize,
        from: usize,
        from_pitch: usize,
        width: usize,
        height: usize,
        direction: Direction,
    ) -> Outcome;
    pub fn cudaMemcpy2DAsync(
        to: usize,
        to_pitch: usize,
        from: usize,
        from_pitch: usize,
        width: usize,
        height: usize,
        direction: Direction,
        stream: Stream,
    ) -> Outcome;
}

/// Gives this thread a context, as a launch through the runtime would. This question has no other effect, even in a
/// capture.
pub fn enter_context() -> Outcome {
    cudaStreamIsCapturing(PER_THREAD_STREAM, &mut 0)
}

/// The threads that share a routine's tasks.
pub fn workers() -> Result<usize> {
    let mut count = 0;
    cudaDeviceGetAttribute(&mut count, MULTIPROCESSOR_COUNT, 0).or(Status::NOT_INITIALIZED)?;
    Ok(count as usize)
}
