//! Why a look-up or a launch failed.

use std::fmt;

/// The kind of an [`Error`]. The values are those of `ptxaot.h`, and never change.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorCode {
    /// A null pointer, or arguments that do not match the kernel's parameters.
    InvalidArgument = 1,
    /// The grid, block or shared memory is past a limit of CUDA or of the kernel.
    InvalidConfiguration = 2,
    /// There is no memory for a block.
    OutOfMemory = 3,
    /// The object needs features that this CPU lacks.
    UnsupportedCpu = 4,
    /// The object was made for a newer runtime.
    IncompatibleObject = 5,
    /// The module has no kernel or global of that name.
    NotFound = 6,

    /// A thread executed `trap`.
    Trap = 100,
    /// An `assert` failed.
    Assert = 101,
    /// Calls or `alloca` used up a thread's stack.
    StackOverflow = 102,
    /// An indirect call or branch had no such target.
    BadTarget = 103,
    /// Every thread of a block waits for another.
    Deadlock = 104,
    /// A memory access was found to be invalid.
    BadAccess = 105,
    /// An instruction was used in a way that PTX does not define, such as on barrier 16.
    InvalidOperation = 106,
    /// A fault of ptxaot itself.
    Internal = 199,
}

impl ErrorCode {
    /// Whether the kernel failed while it ran. Otherwise the launch could not start.
    pub fn is_kernel_failure(self) -> bool {
        self as i32 >= Self::Trap as i32
    }
}

/// A failed look-up or launch. It displays as a message for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    code: ErrorCode,
    message: String,
}

impl Error {
    #[doc(hidden)]
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// `what` is "kernel" or "global".
    #[doc(hidden)]
    pub fn not_found(what: &str, name: &str) -> Self {
        Self::new(ErrorCode::NotFound, format!("the module has no {what} `{name}`"))
    }

    /// What kind of error this is.
    pub fn code(&self) -> ErrorCode {
        self.code
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
