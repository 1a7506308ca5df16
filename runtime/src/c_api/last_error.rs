//! Each thread's last failure.
//!
//! The message has a fixed place, as a string would need a thread-local destructor.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};

use crate::{Error, ErrorCode};

/// With the final NUL. A longer message loses its middle, which is then part of a kernel's name.
const CAPACITY: usize = 4096;
const ELLIPSIS: &str = "...";

struct Failure {
    message: [u8; CAPACITY],
    /// The code, if it was the look-up of a kernel that failed.
    look_up: Option<ErrorCode>,
}

thread_local! {
    static LAST: RefCell<Failure> = const { RefCell::new(Failure { message: [0; _], look_up: None }) };
}

pub fn message() -> *const c_char {
    LAST.with_borrow(|last| last.message.as_ptr().cast())
}

pub fn remember(error: &Error) {
    let message = shortened(error.to_string());
    LAST.with_borrow_mut(|last| {
        last.message[..message.len()].copy_from_slice(message.as_bytes());
        last.message[message.len()] = 0;
        last.look_up = None;
    });
}

pub fn remember_look_up(error: &Error) {
    remember(error);
    LAST.with_borrow_mut(|last| last.look_up = Some(error.code()));
}

/// Hosts pass on what a look-up returned without testing it, so this keeps the reason why that was null.
pub fn null_kernel(action: &str) -> Error {
    LAST.with_borrow(|last| {
        let message = CStr::from_bytes_until_nul(&last.message).unwrap_or_default().to_string_lossy();
        let reason = last.look_up.map(|_| format!(", and the last look-up failed: {message}"));
        let code = last.look_up.filter(|&code| code == ErrorCode::IncompatibleObject);
        Error::new(
            code.unwrap_or(ErrorCode::InvalidArgument),
            format!("cannot {action}: the kernel is null{}", reason.unwrap_or_default()),
        )
    })
}

fn shortened(mut message: String) -> String {
    if message.len() >= CAPACITY {
        let kept = (CAPACITY - 1 - ELLIPSIS.len()) / 2;
        let middle = message.floor_char_boundary(kept)..message.ceil_char_boundary(message.len() - kept);
        message.replace_range(middle, ELLIPSIS);
    }
    message
}
