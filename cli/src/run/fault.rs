//! Turns a kernel's access to unmapped memory into a message and an exit status.

use super::memory::FENCE;
use std::fmt;
use std::ops::Range;

/// What the message can say about a launch.
pub struct Scene {
    pub kernel: String,
    /// The file and the addresses of each array.
    pub arrays: Vec<(String, Range<usize>)>,
}

/// The message for a fault at an address, if the system gives one. Displaying it allocates nothing.
struct Report<'a>(&'a Scene, Option<usize>);

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self(Scene { kernel, arrays }, address) = self;
        write!(f, "error: kernel `{kernel}` made a bad memory access")?;
        let Some(address) = *address else { return writeln!(f) };
        writeln!(f, " at address {address:#x}")?;
        let distance = |array: &Range<usize>| address.abs_diff(array.start).min(address.abs_diff(array.end));
        match arrays.iter().min_by_key(|(_, array)| distance(array)) {
            Some((file, array)) if distance(array) <= FENCE => {
                let offset = address.wrapping_sub(array.start).cast_signed();
                writeln!(f, "note: that is byte {offset} of {file}, whose data has {} bytes", array.len())
            }
            _ => writeln!(f, "note: that is near none of the arrays"),
        }
    }
}

/// Calls `launch`. A fault on any thread in the meantime ends the process.
#[cfg(unix)]
pub fn watch<T>(scene: Scene, launch: impl FnOnce() -> T) -> T {
    use crate::failure::Status;
    use std::ffi::{c_int, c_void};
    use std::io::Write;
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::{mem, ptr};

    const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];
    static SCENE: OnceLock<Scene> = OnceLock::new();
    static REPORTING: AtomicBool = AtomicBool::new(false);

    extern "C" fn report(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // Several workers often fault together. The first speaks for all.
        while REPORTING.swap(true, Ordering::Relaxed) {
            // SAFETY: it only waits.
            unsafe { libc::pause() };
        }
        // SAFETY: the system passes a valid record, and these signals have an address.
        let (code, address) = unsafe { ((*info).si_code, (*info).si_addr().addr()) };
        // For an address that the CPU cannot even translate, Linux gives SI_KERNEL and no address.
        let address = (code != 0x80).then_some(address);
        let mut text = std::io::Cursor::new([0u8; 1024]);
        if let Some(scene) = SCENE.get() {
            // A message that is too long is cut short.
            let _ = write!(text, "{}", Report(scene, address));
        }
        // SAFETY: both calls are allowed in a signal handler, and the cursor is within its buffer.
        unsafe {
            libc::write(libc::STDERR_FILENO, text.get_ref().as_ptr().cast(), text.position() as usize);
            libc::_exit(Status::KernelFailed as c_int);
        }
    }

    SCENE.get_or_init(|| scene);
    // SAFETY: zeros are a valid `sigaction`, and `report` has the form that SA_SIGINFO asks for.
    let previous = SIGNALS.map(|signal| unsafe {
        let [mut action, mut previous] = [mem::zeroed::<libc::sigaction>(); 2];
        action.sa_sigaction = report as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(signal, &action, &mut previous);
        previous
    });
    let outcome = launch();
    for (signal, action) in SIGNALS.into_iter().zip(&previous) {
        // SAFETY: this is the action that was there before.
        unsafe { libc::sigaction(signal, action, ptr::null_mut()) };
    }
    outcome
}

/// Calls `launch`. On this system a fault is the system's to report.
#[cfg(not(unix))]
pub fn watch<T>(_: Scene, launch: impl FnOnce() -> T) -> T {
    launch()
}
