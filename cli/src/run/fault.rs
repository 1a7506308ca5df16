//! Turns a kernel's crash into a message and an exit status.

use super::memory::FENCE;
use std::fmt;
use std::ops::Range;

/// Addresses below this are taken for offsets from a null pointer.
const NEAR_NULL: usize = 1 << 20;

/// What the message can say about a launch.
pub struct Scene {
    pub kernel: String,
    /// The name and the addresses of each array.
    pub arrays: Vec<(String, Range<usize>)>,
    pub is_sanitized: bool,
}

#[derive(Clone, Copy)]
#[cfg_attr(not(unix), expect(dead_code))]
enum Crash {
    /// With the address, if the system gives one.
    Access(Option<usize>),
    /// The name of a signal that may follow from a wild store that did not fault itself.
    Signal(&'static str),
}

/// Displaying it allocates nothing.
struct Report<'a>(&'a Scene, Crash);

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self(scene @ Scene { kernel, .. }, crash) = *self;
        write!(f, "error: kernel `{kernel:.400}` ")?;
        match crash {
            Crash::Access(None) => writeln!(f, "made a bad memory access")?,
            Crash::Access(Some(address)) => {
                writeln!(f, "made a bad memory access at address {address:#x}")?;
                scene.locate(f, address)?;
            }
            Crash::Signal(name) => {
                writeln!(f, "crashed with {name}, and may have overwritten ptxaot's memory")?
            }
        }
        if scene.is_sanitized {
            return Ok(());
        }
        writeln!(f, "help: run it with --sanitize to find the thread and the line")
    }
}

impl Scene {
    fn locate(&self, f: &mut fmt::Formatter, address: usize) -> fmt::Result {
        let distance = |array: &Range<usize>| address.abs_diff(array.start).min(address.abs_diff(array.end));
        match self.arrays.iter().min_by_key(|(_, array)| distance(array)) {
            Some((file, array)) if distance(array) <= FENCE => {
                let offset = address.wrapping_sub(array.start).cast_signed();
                writeln!(
                    f,
                    "note: that is byte {offset} of {file:.400}, whose data has {} bytes",
                    array.len()
                )
            }
            _ if address < NEAR_NULL => writeln!(f, "note: a pointer may be null, or be given as a scalar"),
            _ => writeln!(f, "note: that is near none of the arrays"),
        }
    }
}

#[cfg(unix)]
pub use signals::{prepare_thread, watch};

/// A handler runs on its thread's second stack, so as to outlive an overflow of the first. That may have no room
/// to format a message, so the handler passes the facts down a pipe to a thread that waits for them.
#[cfg(unix)]
mod signals {
    use super::{Crash, Report, Scene};
    use crate::failure::Status;
    use std::cell::Cell;
    use std::ffi::{c_int, c_void};
    use std::io::{self, Cursor, PipeReader, Read, Write};
    use std::os::fd::AsRawFd;
    use std::sync::atomic::{AtomicI32, Ordering};
    use std::{mem, ptr, thread};

    const SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];
    /// The code that Linux gives, with no address, where the CPU could not even translate one.
    const SI_KERNEL: c_int = 0x80;

    static PIPE: AtomicI32 = AtomicI32::new(-1);

    /// Does `work`. A crash on any thread in the meantime ends the process.
    pub fn watch<T>(scene: Scene, work: impl FnOnce() -> T) -> io::Result<T> {
        let (reader, writer) = io::pipe()?;
        thread::Builder::new().spawn(move || report(reader, &scene))?;
        PIPE.store(writer.as_raw_fd(), Ordering::Relaxed);
        // SAFETY: zeros are a valid `sigaction`, and `handle` has the form that SA_SIGINFO asks for.
        let previous = SIGNALS.map(|signal| unsafe {
            let [mut action, mut previous] = [mem::zeroed::<libc::sigaction>(); 2];
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, &mut previous);
            previous
        });
        let outcome = work();
        for (signal, action) in SIGNALS.into_iter().zip(&previous) {
            // SAFETY: this is the action that was there before.
            unsafe { libc::sigaction(signal, action, ptr::null_mut()) };
        }
        Ok(outcome)
    }

    /// Gives this thread a second stack, as the runtime's helpers start with none.
    pub fn prepare_thread() {
        const SIZE: usize = 64 << 10;
        thread_local!(static IS_PREPARED: Cell<bool> = const { Cell::new(false) });
        if !IS_PREPARED.replace(true) {
            let start = Box::leak(Box::<[u8]>::new_uninit_slice(SIZE)).as_mut_ptr();
            let stack = libc::stack_t { ss_sp: start.cast(), ss_flags: 0, ss_size: SIZE };
            // SAFETY: the memory is never freed, nor used for anything else.
            unsafe { libc::sigaltstack(&stack, ptr::null_mut()) };
        }
    }

    extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the system passes a valid record, and each call is allowed in a signal handler.
        unsafe {
            let facts = [signal as usize, (*info).si_code as usize, (*info).si_addr().addr()];
            libc::write(PIPE.load(Ordering::Relaxed), facts.as_ptr().cast(), size_of_val(&facts));
            // The process ends long before this, unless the kernel has harmed the reporter too.
            libc::sleep(10);
            libc::_exit(Status::KernelFailed as c_int);
        }
    }

    /// Several workers often crash together, and the first speaks for all. It may hold any lock, such as the heap's.
    fn report(mut pipe: PipeReader, scene: &Scene) {
        let mut facts = [[0; size_of::<usize>()]; 3];
        if pipe.read_exact(facts.as_flattened_mut()).is_err() {
            return;
        }
        let [signal, code, address] = facts.map(usize::from_ne_bytes);
        let crash = match signal as c_int {
            libc::SIGILL => Crash::Signal("SIGILL"),
            libc::SIGFPE => Crash::Signal("SIGFPE"),
            libc::SIGABRT => Crash::Signal("SIGABRT"),
            _ => Crash::Access((code as c_int != SI_KERNEL).then_some(address)),
        };
        let mut text = Cursor::new([0u8; 4096]);
        // A message that is too long is cut short.
        let _ = write!(text, "{}{}", crate::progress::erase(), Report(scene, crash));
        // SAFETY: the cursor is within its buffer.
        unsafe {
            libc::write(libc::STDERR_FILENO, text.get_ref().as_ptr().cast(), text.position() as usize);
            libc::_exit(Status::KernelFailed as c_int);
        }
    }
}

/// Does `work`. On this system a crash is the system's to report.
#[cfg(not(unix))]
pub fn watch<T>(_: Scene, work: impl FnOnce() -> T) -> std::io::Result<T> {
    Ok(work())
}

#[cfg(not(unix))]
pub fn prepare_thread() {}

/// No small kernel crashes in these ways at will.
#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::isolated::isolated;
    use std::hint::black_box;
    use std::os::fd::AsRawFd;

    #[track_caller]
    fn assert_reported(crash: fn(), words: &str) {
        let scene = Scene { kernel: "k".into(), arrays: Vec::new(), is_sanitized: false };
        let (status, report) =
            isolated(|| watch(scene, || std::thread::spawn(crash).join().unwrap()).unwrap());
        assert_eq!(status, Some(4), "{report}");
        assert!(report.contains(words) && report.contains("--sanitize"), "{report}");
    }

    #[test]
    fn a_worker_may_overflow_its_stack() {
        fn descend() {
            let frame = black_box([0u8; 1024]);
            black_box(descend as fn())();
            black_box(&frame);
        }
        let as_a_helper = || {
            let none = libc::stack_t { ss_sp: std::ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
            // SAFETY: it only takes away the second stack that Rust gave this thread.
            unsafe { libc::sigaltstack(&none, std::ptr::null_mut()) };
            prepare_thread();
            descend();
        };
        assert_reported(as_a_helper, "kernel `k` made a bad memory access at address");
    }

    #[test]
    fn a_worker_may_meet_a_bus_error() {
        let read_past_a_file = || {
            let empty = tempfile::tempfile().unwrap();
            // SAFETY: the read raises SIGBUS, which ends the process.
            unsafe {
                let page = libc::mmap(
                    std::ptr::null_mut(),
                    1,
                    libc::PROT_READ,
                    libc::MAP_SHARED,
                    empty.as_raw_fd(),
                    0,
                );
                page.cast::<u8>().read_volatile();
            }
        };
        assert_reported(read_past_a_file, "kernel `k` made a bad memory access at address");
    }

    #[test]
    fn the_allocator_may_abort() {
        assert_reported(|| std::process::abort(), "kernel `k` crashed with SIGABRT");
    }
}
