//! What a kernel's threads can ask of the host, other than printing.

use std::ffi::{CStr, c_char, c_void};
use std::time::Instant;

use super::process;

mod c {
    use super::c_void;

    unsafe extern "C" {
        pub safe fn malloc(size: usize) -> *mut c_void;
        pub fn free(pointer: *mut c_void);
    }
}

/// Allocates bytes that stay until a kernel frees them, or returns null. C aligns an allocation of 16
/// bytes or more to 16 on every 64-bit target.
pub fn malloc(size: u64) -> *mut u8 {
    c::malloc((size as usize).max(16)).cast()
}

/// # Safety
///
/// `pointer` is null, or came from [`malloc`] and is not used again.
pub unsafe fn free(pointer: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { c::free(pointer.cast()) }
}

/// The nanoseconds since the first call, which never decrease.
pub fn clock() -> u64 {
    process::get().epoch.get_or_init(Instant::now).elapsed().as_nanos() as u64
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
