//! The one error type.

use crate::diagnostic::Diagnostics;
use crate::source::Sources;
use ptxaot_runtime::ErrorCode;
use std::fmt;

/// Why a call failed. It displays as a whole report for the user, with source lines.
///
/// ```
/// use ptxaot_compiler::{ErrorKind, Input};
///
/// let ptx = ".version 7.0\n.target sm_80\n.address_size 64\n.entry k() { bra nowhere; }";
/// let error = Input::new().source("k.ptx", ptx).check().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Invalid);
/// assert!(error.to_string().contains("k.ptx:4:18"));
/// ```
#[derive(Clone, thiserror::Error)]
#[error("{report}")]
pub struct Error {
    kind: ErrorKind,
    code: Option<ErrorCode>,
    report: String,
}

/// Where the fault lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is not valid PTX, or has no kernel or variable of the name that was asked for.
    Invalid,
    /// The input is valid PTX that ptxaot does not support.
    Unsupported,
    /// An option has a value that means nothing, such as an unknown CPU.
    Options,
    /// The launch could not start, and no thread ran.
    LaunchRefused,
    /// The kernel failed while it ran.
    KernelFailed,
    /// ptxaot failed on input that it had accepted, which is a fault of its own.
    Internal,
}

impl Error {
    /// Where the fault lies.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The runtime's own code, for an error of an [`Instance`](crate::Instance).
    pub fn code(&self) -> Option<ErrorCode> {
        self.code
    }

    pub(super) fn options(message: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::Options, code: None, report: format!("error: {message}") }
    }

    pub(super) fn diagnosed(diagnostics: &Diagnostics, sources: &Sources) -> Self {
        let kind = if diagnostics.has_internal() {
            ErrorKind::Internal
        } else if diagnostics.is_unsupported() {
            ErrorKind::Unsupported
        } else {
            ErrorKind::Invalid
        };
        Self { kind, code: None, report: sources.render(diagnostics) }
    }
}

impl From<ptxaot_runtime::Error> for Error {
    fn from(error: ptxaot_runtime::Error) -> Self {
        let kind = match error.code() {
            ErrorCode::NotFound => ErrorKind::Invalid,
            code if code.is_kernel_failure() => ErrorKind::KernelFailed,
            _ => ErrorKind::LaunchRefused,
        };
        Self { kind, code: Some(error.code()), report: format!("error: {error}") }
    }
}

/// Shows the report unescaped, since this is what `unwrap` and `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}\n{}", self.kind, self.report)
    }
}
