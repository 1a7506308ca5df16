//! A line on standard error that says how long work is going, if that is a terminal.
//!
//! Whoever else writes to the terminal calls [`aside`] or [`erase`] first.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// Work that is done sooner shows nothing.
const DELAY: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(100);

const CLEAR_LINE: &str = "\r\x1b[K";
/// A line that wrapped could not be cleared.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

/// Whether the terminal's last line is free for progress. The lock is held while anyone writes there.
static LINE_IS_FREE: Mutex<bool> = Mutex::new(true);
static DRAWN: AtomicBool = AtomicBool::new(false);

/// Does `work`, and shows what `describe` says of it in the meantime.
pub fn during<T>(describe: impl Fn() -> String + Send, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|name| name == "dumb") {
        return work();
    }
    let started = Instant::now();
    thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        // Without this thread the work only goes unreported.
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            let mut pause = DELAY;
            while done.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                draw(&format!("{} ({} s)", describe(), started.elapsed().as_secs()));
                pause = INTERVAL;
            }
            aside(|_| ());
        });
        work()
    })
}

/// Clears the progress, and keeps it away while `write` runs. That may say whether it can come back.
pub fn aside<T>(write: impl FnOnce(&mut bool) -> T) -> T {
    let mut line_is_free = lock();
    // Nothing can be done about a terminal that is gone.
    let _ = io::stderr().write_all(erase().as_bytes());
    write(&mut line_is_free)
}

/// What to write before a last message, where no lock may be taken.
pub fn erase() -> &'static str {
    if DRAWN.swap(false, Ordering::Relaxed) { CLEAR_LINE } else { "" }
}

fn draw(text: &str) {
    let line_is_free = lock();
    if *line_is_free && is_in_foreground() {
        DRAWN.store(true, Ordering::Relaxed);
        let _ = io::stderr().write_all(format!("{CLEAR_LINE}{WRAP_OFF}{text}{WRAP_ON}").as_bytes());
    }
}

fn lock() -> MutexGuard<'static, bool> {
    LINE_IS_FREE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A job in the background must leave the shell's line alone.
fn is_in_foreground() -> bool {
    #[cfg(unix)]
    {
        // SAFETY: both calls only return a number.
        let (owner, own) = unsafe { (libc::tcgetpgrp(libc::STDERR_FILENO), libc::getpgrp()) };
        owner < 0 || owner == own
    }
    #[cfg(not(unix))]
    true
}
