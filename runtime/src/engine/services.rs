//! What a kernel's threads can ask of the host, other than printing.

use std::ffi::{CStr, c_char};
use std::time::{Duration, Instant, SystemTime};

use super::process;

/// What CUDA aligns every allocation to.
const LEAST_ALIGN: u64 = 16;

#[cfg(not(windows))]
mod c {
    use std::ffi::{c_int, c_void};

    unsafe extern "C" {
        safe fn posix_memalign(pointer: &mut *mut c_void, alignment: usize, size: usize) -> c_int;
        pub fn free(pointer: *mut c_void);
    }

    pub fn allocate(size: usize, alignment: usize) -> *mut c_void {
        let mut pointer = std::ptr::null_mut();
        if posix_memalign(&mut pointer, alignment, size) == 0 { pointer } else { std::ptr::null_mut() }
    }
}

#[cfg(windows)]
mod c {
    use std::ffi::c_void;

    unsafe extern "C" {
        #[link_name = "_aligned_malloc"]
        pub safe fn allocate(size: usize, alignment: usize) -> *mut c_void;
        #[link_name = "_aligned_free"]
        pub fn free(pointer: *mut c_void);
    }
}

/// Allocates bytes that stay until a kernel frees them. Returns null if there is no memory, or if `alignment`
/// is no power of two.
pub fn malloc(size: u64, alignment: u64) -> *mut u8 {
    if !alignment.is_power_of_two() {
        return std::ptr::null_mut();
    }
    c::allocate(size.max(LEAST_ALIGN) as usize, alignment.max(LEAST_ALIGN) as usize).cast()
}

/// # Safety
///
/// `pointer` is null, or came from [`malloc`] and is not used again.
pub unsafe fn free(pointer: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { c::free(pointer.cast()) }
}

/// The nanoseconds since 1970. As a GPU's timer is, it is set from the system's clock once, and never decreases.
pub fn clock() -> u64 {
    let set = || (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or(Duration::ZERO));
    let (first_reading, time_then) = *process::get().epoch.get_or_init(set);
    (time_then + first_reading.elapsed()).as_nanos() as u64
}

/// The message for a call of `__assertfail`.
///
/// # Safety
///
/// Each pointer is null or a C string.
pub unsafe fn assert_message(
    condition: *const c_char,
    file: *const c_char,
    line: u32,
    function: *const c_char,
) -> String {
    let [condition, file, function] = [condition, file, function].map(|text| {
        // SAFETY: the caller's promise.
        if text.is_null() { "?".into() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy() }
    });
    format!("{file}:{line}: {function}: assertion `{condition}` failed")
}
