//! The new contents of a file, which take its place in one step.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use tempfile::{Builder, TempPath};

pub struct Replacement<'a> {
    target: &'a Path,
    pub file: File,
    /// Where the system allows it the file has no name while it is written, so that a kill leaves no litter.
    name: Option<TempPath>,
}

impl<'a> Replacement<'a> {
    /// An empty file beside `target`, with the permissions that `target` has or would get.
    pub fn new(target: &'a Path) -> io::Result<Self> {
        let (file, name) = match nameless::create(folder(target)) {
            Some(file) => (file, None),
            None => {
                with_name(target, |path| File::create_new(path)).map(|(file, name)| (file, Some(name)))?
            }
        };
        if let Ok(metadata) = fs::metadata(target) {
            file.set_permissions(metadata.permissions())?;
        }
        Ok(Self { target, file, name })
    }

    pub fn target(&self) -> &'a Path {
        self.target
    }

    /// Does all that can still fail for want of space, and returns the name to rename to the target.
    pub fn finish(self) -> io::Result<TempPath> {
        match self.name {
            // A network's file system has no nameless files, and says that it is full only when flushed.
            Some(name) => self.file.sync_data().map(|()| name),
            None => with_name(self.target, |path| nameless::link(&self.file, path)).map(|((), name)| name),
        }
    }
}

fn folder(target: &Path) -> &Path {
    target.parent().expect("a resolved file is in a folder")
}

/// Calls `create` with an unused name beside `target`.
fn with_name<T>(target: &Path, create: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, TempPath)> {
    Ok(Builder::new().prefix(".ptxaot").make_in(folder(target), create)?.into_parts())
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

#[cfg(target_os = "linux")]
mod nameless {
    use libc::{AT_FDCWD, AT_SYMLINK_FOLLOW};
    use std::ffi::CString;
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::{ffi::OsStrExt, fs::OpenOptionsExt};
    use std::path::Path;

    pub fn create(folder: &Path) -> Option<File> {
        let file = File::options().write(true).custom_flags(libc::O_TMPFILE).open(folder).ok()?;
        Path::new(&alias(&file)).exists().then_some(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        let (old, new) = (CString::new(alias(file))?, CString::new(path.as_os_str().as_bytes())?);
        // SAFETY: both paths are C strings.
        let status =
            unsafe { libc::linkat(AT_FDCWD, old.as_ptr(), AT_FDCWD, new.as_ptr(), AT_SYMLINK_FOLLOW) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    fn alias(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use std::{fs::File, io, path::Path};

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
