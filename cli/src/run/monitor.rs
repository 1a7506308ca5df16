//! Follows a launch from outside: how far it is, what it prints, and whether its time is up.

use crate::failure::{Failure, Result};
use crate::progress;
use ptxaot_compiler::Dim3;
use ptxaot_runtime::engine::{OBSERVER, Observer};
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{LazyLock, OnceLock};
use std::thread;
use std::time::Duration;

pub struct Monitor {
    /// The parts of the launch that have run, and all that it has.
    parts: [AtomicU64; 2],
    destination: Destination,
    /// Why some of the kernel's output was lost.
    loss: OnceLock<io::Error>,
}

/// Where standard output goes.
#[derive(PartialEq)]
enum Destination {
    Terminal,
    /// Another program, which may write it to the terminal at any time.
    Program,
    File,
}

impl Monitor {
    /// The monitor of all launches from now on.
    pub fn get() -> &'static Self {
        static MONITOR: LazyLock<Monitor> = LazyLock::new(|| Monitor {
            parts: Default::default(),
            destination: Destination::of_process(),
            loss: OnceLock::new(),
        });
        OBSERVER.get_or_init(|| &*MONITOR);
        &MONITOR
    }

    /// Calls `launch`, and fails if its output could not be written.
    pub fn follow<T>(&self, launch: impl FnOnce() -> Result<T>) -> Result<T> {
        self.parts[0].store(0, Relaxed);
        let outcome = launch()?;
        self.loss.get().map_or(Ok(outcome), |error| Err(Failure::writing("-".as_ref(), error)))
    }

    /// "3 of 64 blocks"
    pub fn blocks_done(&self, grid: Dim3) -> String {
        let [done, all] = self.parts.each_ref().map(|count| u128::from(count.load(Relaxed)));
        let blocks = u128::from(grid.volume());
        let done = (blocks * done).checked_div(all).unwrap_or(0);
        format!("{done} of {blocks} block{}", if blocks == 1 { "" } else { "s" })
    }
}

impl Observer for Monitor {
    fn enter(&self) {
        super::fault::prepare_thread();
    }

    fn advance(&self, parts: u64, all: u64) {
        self.parts[0].fetch_add(parts, Relaxed);
        self.parts[1].store(all, Relaxed);
    }

    fn print(&self, text: &[u8]) {
        let Some(&last) = text.last() else { return };
        let write = || {
            let mut out = io::stdout().lock();
            out.write_all(text).and_then(|()| out.flush())
        };
        let outcome = match self.destination {
            Destination::Terminal => progress::aside(|line_is_free| {
                *line_is_free = last == b'\n';
                write()
            }),
            Destination::Program => {
                // The write may wait for ever, and must not keep a timeout from being reported.
                progress::aside(|line_is_free| *line_is_free = false);
                write()
            }
            Destination::File => write(),
        };
        // A reader that has gone away wants no more, which is no failure.
        if let Some(error) = outcome.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            self.loss.get_or_init(|| error);
        }
    }
}

impl Destination {
    fn of_process() -> Self {
        if io::stdout().is_terminal() {
            return Self::Terminal;
        }
        #[cfg(unix)]
        if let Ok(kind) = std::fs::metadata("/dev/stdout").map(|metadata| metadata.file_type())
            && (kind.is_file() || std::os::unix::fs::FileTypeExt::is_char_device(&kind))
        {
            return Self::File;
        }
        Self::Program
    }
}

/// Does `work`. If that takes longer than `limit`, the process ends with the failure that `overdue` gives.
pub fn within<T>(
    limit: Option<Duration>,
    overdue: impl FnOnce(Duration) -> Failure + Send,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let Some(limit) = limit else { return work() };
    // The scope waits for the watchdog, so nothing that follows `work` is cut short.
    thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        let watchdog = move || {
            if done.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                overdue(limit).exit();
            }
        };
        thread::Builder::new().spawn_scoped(scope, watchdog).map_err(super::no_thread)?;
        work()
    })
}
