//! Keeps the text of a large module out of the process's memory. A program may free its own copy once that is loaded.

use ptxaot_compiler::Stored;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::{env, ptr, slice};

/// Less than this is not worth a mapping.
const LEAST: usize = 64 << 10;

/// A file that has no name, of which only the pages that are read take memory.
struct Spilled {
    start: usize,
    size: usize,
}

/// The cache's folder comes first, since the temporary one is often memory itself.
pub fn store(text: &[u8], cache: Option<&Path>) -> Stored {
    let temporary = env::temp_dir();
    let mut folders = cache.into_iter().chain([&*temporary]).filter(|_| text.len() >= LEAST);
    match folders.find_map(|folder| Spilled::new(text, folder).ok()) {
        Some(spilled) => Box::new(spilled),
        None => Box::new(text.to_vec()),
    }
}

impl Spilled {
    fn new(text: &[u8], folder: &Path) -> io::Result<Self> {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: there is room for the result.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        // To write past the limit would kill the process.
        if text.len() as u64 > limit.rlim_cur {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut file = tempfile::tempfile_in(folder)?;
        file.write_all(text)?;
        // SAFETY: a mapping that is not fixed replaces nothing.
        let start = unsafe {
            libc::mmap(ptr::null_mut(), text.len(), libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd(), 0)
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { start: start as usize, size: text.len() })
    }
}

impl AsRef<[u8]> for Spilled {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the mapping lasts as long as this value, and nothing else has its file.
        unsafe { slice::from_raw_parts(self.start as *const u8, self.size) }
    }
}

impl Drop for Spilled {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's.
        unsafe { libc::munmap(self.start as _, self.size) };
    }
}
