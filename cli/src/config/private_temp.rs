//! A lasting temporary folder in which no other user can plant a library.

use std::path::PathBuf;

/// The error says why there is none.
#[cfg(unix)]
pub fn folder() -> Result<PathBuf, String> {
    use std::fs::{self, DirBuilder};
    use std::io::ErrorKind;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    const STICKY: u32 = 0o1000;
    const OTHERS_WRITE: u32 = 0o022;
    const OTHERS_ACCESS: u32 = 0o077;

    let parent = std::env::temp_dir();
    let in_parent = |error| format!("{}: {error}", parent.display());
    let mode = fs::metadata(&parent).map_err(in_parent)?.mode();
    if mode & OTHERS_WRITE != 0 && mode & STICKY == 0 {
        return Err(format!("other users can replace what is in {}", parent.display()));
    }

    // SAFETY: it has no preconditions.
    let user = unsafe { libc::geteuid() };
    let folder = fs::canonicalize(&parent).map_err(in_parent)?.join(format!("ptxaot-{user}"));
    match DirBuilder::new().mode(0o700).create(&folder) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(in_parent(error)),
        _ => {}
    }
    // Its name is predictable, so someone else may have made it, or a link in its place.
    let found = fs::symlink_metadata(&folder).map_err(in_parent)?;
    if !found.is_dir() || found.uid() != user || found.mode() & OTHERS_ACCESS != 0 {
        return Err(format!("{} is not a folder of this user's alone", folder.display()));
    }
    Ok(folder)
}

/// Windows gives each user a temporary folder.
#[cfg(not(unix))]
pub fn folder() -> Result<PathBuf, String> {
    Ok(std::env::temp_dir().join("ptxaot"))
}
