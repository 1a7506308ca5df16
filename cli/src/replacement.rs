//! The new contents of a file, which take its place in one step.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use tempfile::{Builder, TempPath};

/// Writes `parts` to a new file beside `target`, with the permissions that `target` has or would get.
/// Only the rename is left, which cannot fail for want of space.
pub fn stage(target: &Path, parts: &[&[u8]]) -> io::Result<TempPath> {
    let folder = target.parent().expect("a resolved file is in a folder");
    let (mut file, path) =
        Builder::new().prefix(".ptxaot").make_in(folder, |path| File::create_new(path))?.into_parts();
    if let Ok(metadata) = fs::metadata(target) {
        file.set_permissions(metadata.permissions())?;
    }
    for part in parts {
        file.write_all(part)?;
    }
    // A network's file system says that it is full only when flushed.
    file.sync_data()?;
    Ok(path)
}

/// Makes a write past the limit on file sizes an error, like one to a full disk, and not a fatal signal.
pub fn survive_size_limits() {
    #[cfg(unix)]
    {
        // Child processes would inherit `SIG_IGN`, but do not inherit a handler.
        extern "C" fn ignore(_: std::ffi::c_int) {}
        // SAFETY: the handler does nothing.
        unsafe { libc::signal(libc::SIGXFSZ, ignore as *const () as usize) };
    }
}
