//! What the driver writes to standard error.

use crate::environment;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::sync::{LazyLock, Mutex, PoisonError};

/// How much `PTXAOT_LOG` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// What the user must know, since the program may show no more than an error's number.
    Always,
    /// Each call that fails, and the cache's doings.
    Events,
    Calls,
}

static LEVEL: LazyLock<Level> = LazyLock::new(|| match std::env::var(environment::LOG).as_deref() {
    Ok("calls") => Level::Calls,
    _ if environment::is_on(environment::LOG) => Level::Events,
    _ => Level::Always,
});

pub fn write(level: Level, message: impl Display) {
    if level <= *LEVEL {
        // In one piece, so that processes do not interleave. A failure has nowhere to be reported.
        let _ = io::stderr().write_all(format!("ptxaot: {}\n", message.to_string().trim_end()).as_bytes());
    }
}

/// Whether this is the first time that the user would be told `report`.
pub fn is_news(report: &str) -> bool {
    static TOLD: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
    let mut hasher = DefaultHasher::new();
    report.hash(&mut hasher);
    TOLD.lock().unwrap_or_else(PoisonError::into_inner).insert(hasher.finish())
}
