//! The folders in the user's cache that hold what the command carries.

use crate::failure::{Failure, Result};
use crate::files;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};

/// Makes sure that a folder holds each file, given by its relative path and contents, and returns it.
///
/// The folder's name depends on the contents, so processes that race write the same bytes, each
/// atomically, and another build of ptxaot never disturbs them.
pub fn unpack(kind: &str, contents: &[(&str, &[u8])]) -> Result<PathBuf> {
    let folder = folder(kind, contents)?;
    contents.iter().try_for_each(|(name, bytes)| store(&folder.join(name), bytes))?;
    Ok(folder)
}

/// The folder for whatever is made from `inputs`. It need not exist.
pub fn folder(kind: &str, inputs: impl Hash) -> Result<PathBuf> {
    let cache = dirs::cache_dir().ok_or_else(|| Failure::invalid("there is no cache folder: set HOME"))?;
    Ok(cache.join("ptxaot").join(format!("{kind}-{}", digest(inputs))))
}

pub fn digest(value: impl Hash) -> String {
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(value))
}

/// Leaves a file that is already right untouched, since build systems watch its time.
pub fn store(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|found| found == bytes) {
        return Ok(());
    }
    let folder = path.parent().expect("a cached file is in a folder");
    fs::create_dir_all(folder)
        .map_err(|error| Failure::writing(folder, error))
        .and_then(|()| files::write(path, bytes))
        .map_err(|failure| failure.note("on Linux, XDG_CACHE_HOME chooses another cache folder"))
}
