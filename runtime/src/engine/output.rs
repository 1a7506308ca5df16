//! Standard output, which kernels share with each other and with the host's buffered streams.

use std::ffi::{c_int, c_void};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

unsafe extern "C" {
    fn fflush(stream: *mut c_void) -> c_int;
    #[cfg(not(windows))]
    #[cfg_attr(any(target_vendor = "apple", target_os = "freebsd"), link_name = "__stdoutp")]
    static mut stdout: *mut c_void;
    #[cfg(windows)]
    fn __acrt_iob_func(descriptor: u32) -> *mut c_void;
}

pub struct Output {
    writing: Mutex<()>,
    flushes_rust_stream: AtomicBool,
}

impl Output {
    pub const fn new() -> Self {
        Self { writing: Mutex::new(()), flushes_rust_stream: AtomicBool::new(true) }
    }

    /// Leaves [`io::stdout`] alone from now on. In a forked child its lock may be held for ever, and in a C
    /// host it holds nothing, but would allocate a buffer that `dlclose` cannot free.
    pub fn ignore_rust_stream(&self) {
        if self.flushes_rust_stream.load(Ordering::Relaxed) {
            self.flushes_rust_stream.store(false, Ordering::Relaxed);
        }
    }

    /// Writes `text` in one piece, after what the host has printed. It passes through no buffer, from which a
    /// forked child would print it again.
    pub fn write(&self, text: &[u8]) -> io::Result<()> {
        // SAFETY: the stream is C's own standard output.
        unsafe {
            #[cfg(windows)]
            let stdout = __acrt_iob_func(1);
            fflush(stdout);
        }
        let mut rust_stream = self.flushes_rust_stream.load(Ordering::Relaxed).then(|| io::stdout().lock());
        rust_stream.as_mut().map(Write::flush).transpose()?;
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        write_directly(text)
    }
}

#[cfg(unix)]
fn write_directly(text: &[u8]) -> io::Result<()> {
    use std::os::fd::FromRawFd;
    // SAFETY: standard output belongs to the whole process, and the file is never dropped, which would close it.
    std::mem::ManuallyDrop::new(unsafe { std::fs::File::from_raw_fd(1) }).write_all(text)
}

#[cfg(not(unix))]
fn write_directly(text: &[u8]) -> io::Result<()> {
    let mut stream = io::stdout().lock();
    stream.write_all(text).and_then(|()| stream.flush())
}
