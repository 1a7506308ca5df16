//! Why a call failed.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

pub type Result<T = ()> = std::result::Result<T, Error>;

/// `cublasStatus_t`
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Status(u32);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const NOT_INITIALIZED: Self = Self(1);
    pub const ALLOC_FAILED: Self = Self(3);
    pub const INVALID_VALUE: Self = Self(7);
    pub const MAPPING_ERROR: Self = Self(11);
    pub const EXECUTION_FAILED: Self = Self(13);
    pub const INTERNAL_ERROR: Self = Self(14);
    pub const NOT_SUPPORTED: Self = Self(15);

    /// Its name, and what it means.
    pub fn describe(self) -> (&'static CStr, &'static CStr) {
        match self.0 {
            0 => (c"CUBLAS_STATUS_SUCCESS", c"success"),
            1 => (c"CUBLAS_STATUS_NOT_INITIALIZED", c"there is no such handle, or no device"),
            3 => (c"CUBLAS_STATUS_ALLOC_FAILED", c"there is not enough memory"),
            7 => (c"CUBLAS_STATUS_INVALID_VALUE", c"an argument is invalid"),
            8 => (c"CUBLAS_STATUS_ARCH_MISMATCH", c"the device lacks a feature"),
            11 => (c"CUBLAS_STATUS_MAPPING_ERROR", c"a copy failed"),
            13 => (c"CUBLAS_STATUS_EXECUTION_FAILED", c"the work could not be done"),
            14 => (c"CUBLAS_STATUS_INTERNAL_ERROR", c"a fault of the library itself"),
            15 => (c"CUBLAS_STATUS_NOT_SUPPORTED", c"not supported"),
            16 => (c"CUBLAS_STATUS_LICENSE_ERROR", c"a licence is missing"),
            _ => (c"<unknown>", c"<unknown>"),
        }
    }

    pub fn because(self, reason: impl Display) -> Error {
        Error { status: self, reason: reason.to_string() }
    }
}

#[derive(Clone)]
pub struct Error {
    pub status: Status,
    reason: String,
}

impl Error {
    /// Many programs ignore the status, so the user is told, though only once of each failure.
    pub fn report(&self, function: &str) {
        static TOLD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

        let name = self.status.describe().0.to_string_lossy();
        let line = format!("ptxaot: {function}: {name}: {}\n", self.reason);
        if TOLD.lock().unwrap_or_else(PoisonError::into_inner).insert(line.clone()) {
            // A failure has nowhere to be reported.
            let _ = io::stderr().write_all(line.as_bytes());
        }
    }
}

pub fn invalid(reason: impl Display) -> Error {
    Status::INVALID_VALUE.because(reason)
}

pub fn unsupported(reason: impl Display) -> Error {
    Status::NOT_SUPPORTED.because(reason)
}

/// Fails with `INVALID_VALUE` unless the condition holds.
pub fn require(condition: bool, otherwise: impl Display) -> Result {
    if condition { Ok(()) } else { Err(invalid(otherwise)) }
}
