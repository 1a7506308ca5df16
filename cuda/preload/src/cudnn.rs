//! cuDNN cannot run here, and fails to make a handle. XLA compiles nothing without one, even what needs no cuDNN, so a
//! client may ask for handles that can do no work.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

// `cudnnStatus_t`
const SUCCESS: c_int = 0;
const BAD_PARAM: c_int = 2000;

static ALLOWS_HANDLES: AtomicBool = AtomicBool::new(false);

#[unsafe(no_mangle)]
extern "C" fn ptxaot_allow_cudnn_handles() {
    ALLOWS_HANDLES.store(true, Ordering::Relaxed);
}

/// The handle is null, which the rest of cuDNN refuses.
extern "C" fn create(handle: Option<&mut *mut c_void>) -> c_int {
    let Some(handle) = handle else { return BAD_PARAM };
    *handle = ptr::null_mut();
    SUCCESS
}

/// A handle has no state to set or to free.
extern "C" fn change_nothing() -> c_int {
    SUCCESS
}

/// What a program gets for a function that it has looked up.
pub fn replacement(name: &[u8]) -> Option<*mut c_void> {
    match name {
        _ if !ALLOWS_HANDLES.load(Ordering::Relaxed) => None,
        b"cudnnCreate" => Some(create as _),
        b"cudnnSetStream" | b"cudnnDestroy" => Some(change_nothing as _),
        _ => None,
    }
}
