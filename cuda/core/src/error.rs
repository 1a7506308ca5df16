//! Why a call failed.

use crate::log::{self, Level};
use crate::status::Status;
use std::fmt::{self, Display};

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    pub status: Status,
    /// Empty where the status says it all.
    pub reason: String,
    level: Level,
}

impl Status {
    /// An error whose reason `PTXAOT_LOG` shows.
    pub fn because(self, reason: impl Display) -> Error {
        Error { status: self, reason: reason.to_string(), level: Level::Events }
    }

    /// An error whose report the user always sees.
    pub fn reporting(self, report: impl Display) -> Error {
        Error { level: Level::Always, ..self.because(report) }
    }
}

impl Error {
    /// Programs try again, so a report is not repeated unless `PTXAOT_LOG` asks for each failure.
    pub fn log(&self, function: &str) {
        let level = if self.level == Level::Always && log::is_news(&self.reason) {
            Level::Always
        } else {
            Level::Events
        };
        log::write(level, format_args!("{function}: {self}"));
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        status.because("")
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, reason, level } = self;
        match level {
            _ if reason.is_empty() => write!(f, "{status}"),
            Level::Always => write!(f, "{status}\n{reason}"),
            _ => write!(f, "{status}: {reason}"),
        }
    }
}

/// An `INVALID_VALUE`.
pub fn invalid(reason: impl Display) -> Error {
    Status::INVALID_VALUE.because(reason)
}

/// Fails with `INVALID_VALUE` unless the condition holds.
pub fn require(condition: bool, otherwise: impl Display) -> Result {
    if condition { Ok(()) } else { Err(invalid(otherwise)) }
}

/// Refuses flags that are not among the `known` ones.
pub fn check_flags(flags: u32, known: u32) -> Result {
    require(flags & !known == 0, format_args!("unknown flags in {flags:#x}"))
}
