//! The folders in the user's cache that hold what the command carries.

use super::private_temp;
use crate::failure::{Failure, Result};
use crate::files;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, Hash};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use twox_hash::XxHash64;

const CHOOSE_ANOTHER: &str = "on Linux, XDG_CACHE_HOME chooses another cache folder";

/// Makes sure that a folder holds each file, given by its relative path and contents, and returns it.
///
/// The folder's name depends on the contents, so processes that race write the same bytes, each
/// atomically, and another build of ptxaot never disturbs them.
pub fn unpack(kind: &str, contents: &[(&str, &[u8])]) -> Result<PathBuf> {
    unpack_avoiding(&[], kind, contents)
}

/// The same, in a folder whose path has none of the `unusable` characters.
pub fn unpack_avoiding(unusable: &[char], kind: &str, contents: &[(&str, &[u8])]) -> Result<PathBuf> {
    let folder = folder_avoiding(unusable, kind, contents)?;
    for (name, bytes) in contents {
        store(&folder.join(name), bytes)?;
    }
    Ok(folder)
}

/// As [`unpack`], for scripts. Their folder can be put on a list of paths, and in the commands that nvcc leaves unquoted.
#[cfg(target_os = "linux")]
pub fn unpack_programs(kind: &str, contents: &[(&str, &[u8])]) -> Result<PathBuf> {
    use std::os::unix::fs::PermissionsExt;

    let folder = folder_avoiding(&[':', ';', ' ', '$', ',', '"', '\'', '&', '(', ')'], kind, contents)?;
    for (name, bytes) in contents {
        let path = folder.join(name);
        let is_ready = holds(&path, bytes);
        if is_ready && fs::metadata(&path).is_ok_and(|found| found.permissions().mode() & 0o100 != 0) {
            continue;
        }
        // In a parallel build another process may be about to run it, so it appears whole and executable.
        let write = || -> std::io::Result<()> {
            fs::create_dir_all(&folder)?;
            let staged = tempfile::NamedTempFile::new_in(&folder)?.into_temp_path();
            fs::write(&staged, bytes)?;
            fs::set_permissions(&staged, fs::Permissions::from_mode(0o755))?;
            Ok(staged.persist(&path)?)
        };
        write().map_err(|error| Failure::writing(&path, error).note(CHOOSE_ANOTHER))?;
    }
    Ok(folder)
}

/// The folder for whatever is made from `inputs`.
pub fn folder(kind: &str, inputs: impl Hash) -> Result<PathBuf> {
    folder_avoiding(&[], kind, inputs)
}

/// Containers and service accounts often have no home to write in, so a temporary folder stands in.
fn folder_avoiding(unusable: &[char], kind: &str, inputs: impl Hash) -> Result<PathBuf> {
    let name = format!("{kind}-{}", digest(inputs));
    let is_usable = |folder: &Path| !folder.to_string_lossy().contains(unusable);
    if let Some(folder) = dirs::cache_dir().map(|cache| cache.join("ptxaot").join(&name))
        && is_usable(&folder)
        && fs::create_dir_all(&folder).is_ok()
    {
        return Ok(folder);
    }
    let no_folder = |why: String| {
        Failure::invalid(format_args!("neither the user's cache nor a temporary folder can be used: {why}"))
            .note(CHOOSE_ANOTHER)
    };
    let folder = private_temp::folder().map_err(no_folder)?.join(name);
    if !is_usable(&folder) {
        return Err(no_folder(format!("{} has one of the characters {unusable:?}", folder.display())));
    }
    Ok(folder)
}

pub fn digest(value: impl Hash) -> String {
    format!("{:016x}", BuildHasherDefault::<XxHash64>::new().hash_one(value))
}

/// Leaves a file that is already right untouched, since build systems watch its time.
pub fn store(path: &Path, bytes: &[u8]) -> Result<()> {
    if holds(path, bytes) {
        return Ok(());
    }
    let folder = path.parent().expect("a cached file is in a folder");
    fs::create_dir_all(folder)
        .map_err(|error| Failure::writing(folder, error))
        .and_then(|()| files::write(path, bytes))
        .map_err(|failure| failure.note(CHOOSE_ANOTHER))
}

/// Every `exec` asks this of tens of megabytes, which are slow to read into new memory.
fn holds(path: &Path, mut bytes: &[u8]) -> bool {
    let Ok(file) = fs::File::open(path) else { return false };
    let mut reader = BufReader::with_capacity(1 << 16, file);
    while let Ok(piece) = reader.fill_buf() {
        let size = piece.len();
        match bytes.strip_prefix(piece) {
            Some(rest) if size > 0 => bytes = rest,
            _ => return size == 0 && bytes.is_empty(),
        }
        reader.consume(size);
    }
    false
}
