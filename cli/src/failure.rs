//! Why the command stopped: a message and an exit status.

use crate::files;
use crate::terminal::shown;
use ptxaot_compiler::ErrorKind;
use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone, Copy, Debug)]
pub enum Status {
    Invalid = 1,
    Usage = 2,
    Unsupported = 3,
    KernelFailed = 4,
    /// As for a panic.
    Internal = 101,
}

#[derive(Debug)]
pub struct Failure {
    status: Status,
    report: String,
}

impl Failure {
    /// Invalid or unreadable input, or a launch that cannot start.
    pub fn invalid(message: impl Display) -> Self {
        Self { status: Status::Invalid, report: format!("error: {message}") }
    }

    /// The command line is wrong.
    pub fn usage(message: impl Display) -> Self {
        Self { status: Status::Usage, ..Self::invalid(message) }
    }

    pub fn kernel_failed(message: impl Display) -> Self {
        Self { status: Status::KernelFailed, ..Self::invalid(message) }
    }

    pub fn reading(path: &Path, cause: impl Display) -> Self {
        let name = if files::is_standard(path) { "standard input".into() } else { shown(path) };
        Self::invalid(format_args!("cannot read {name}: {cause}"))
    }

    pub fn writing(path: &Path, cause: impl Display) -> Self {
        let name = if files::is_standard(path) { "standard output".into() } else { shown(path) };
        Self::invalid(format_args!("cannot write {name}: {cause}"))
    }

    pub fn note(mut self, note: impl Display) -> Self {
        self.report = format!("{}\nnote: {note}", self.report);
        self
    }

    pub fn report(self) -> ExitCode {
        files::tell(&self.report);
        ExitCode::from(self.status as u8)
    }

    /// Reports the failure and ends the process, whatever its other threads are doing.
    pub fn exit(self) -> ! {
        files::tell(&self.report);
        std::process::exit(self.status as i32)
    }
}

impl From<ptxaot_compiler::Error> for Failure {
    fn from(error: ptxaot_compiler::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Options => Status::Usage,
            ErrorKind::Unsupported => Status::Unsupported,
            ErrorKind::KernelFailed => Status::KernelFailed,
            ErrorKind::Internal => Status::Internal,
            _ => Status::Invalid,
        };
        Self { status, report: error.to_string() }
    }
}
