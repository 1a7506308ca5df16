//! What the runtime keeps for the whole process, and what becomes of that at a `fork` and at `dlclose`.
//!
//! Every lock of the runtime is here, so that a forked child can start with all of them free. Elsewhere there
//! are only atomics. No thread-local variable has a destructor, which would keep a shared library loaded.

use std::cell::UnsafeCell;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::output::Output;
use super::pool::Pool;

pub struct Process {
    pub pool: Pool,
    pub output: Output,
    /// When the clock was first read, and how long after 1970 that was.
    pub epoch: OnceLock<(Instant, Duration)>,
}

impl Process {
    const fn new() -> Self {
        Self { pool: Pool::new(), output: Output::new(), epoch: OnceLock::new() }
    }
}

struct Replaceable(UnsafeCell<Process>);

// SAFETY: a `Process` can be shared, and is replaced only while there is one thread.
unsafe impl Sync for Replaceable where Process: Sync {}

static PROCESS: Replaceable = Replaceable(UnsafeCell::new(Process::new()));

#[inline]
pub fn get() -> &'static Process {
    #[cfg(unix)]
    hooks::install();
    // SAFETY: it is replaced only in a new child, whose one thread is in `fork` and so not in the runtime.
    unsafe { &*PROCESS.0.get() }
}

#[cfg(unix)]
mod hooks {
    use std::ffi::c_int;
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::{OnceLock, PROCESS, Process, get};

    type Hook = Option<extern "C" fn()>;

    // In a shared library, `dlclose` runs the hook of `atexit` and forgets both.
    unsafe extern "C" {
        safe fn pthread_atfork(prepare: Hook, parent: Hook, child: Hook) -> c_int;
        safe fn atexit(hook: Hook) -> c_int;
    }

    /// Threads that race here each install the hooks, which may run twice.
    #[inline]
    pub fn install() {
        static INSTALLED: AtomicBool = AtomicBool::new(false);
        if !INSTALLED.load(Ordering::Acquire) {
            pthread_atfork(None, None, Some(start_child));
            atexit(Some(unload));
            INSTALLED.store(true, Ordering::Release);
        }
    }

    extern "C" fn start_child() {
        // SAFETY: the child has only this thread, which holds no other reference. The old value is not dropped,
        // as the parent's threads may have been changing it.
        let child = unsafe {
            let epoch = (*PROCESS.0.get()).epoch.get().copied().map_or_else(OnceLock::new, OnceLock::from);
            PROCESS.0.get().write(Process { epoch, ..Process::new() });
            &*PROCESS.0.get()
        };
        child.output.ignore_rust_stream();
    }

    /// At `exit` other threads may still be launching, so this takes only what none of them holds.
    extern "C" fn unload() {
        get().pool.close();
        crate::native::free_kept_workspaces();
    }
}
