//! Reading inputs, and writing outputs so that a failure loses nothing.

use crate::failure::{Failure, Result};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Whether the path is `-`, which stands for standard input or output.
pub fn is_standard(path: &Path) -> bool {
    path == "-"
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let outcome = if is_standard(path) {
        io::stdin().read_to_end(&mut bytes)
    } else {
        File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    outcome.map_err(|error| Failure::reading(path, error))?;
    Ok(bytes)
}

/// Writes lines to standard error, if there are any.
pub fn tell(text: &str) {
    if !text.is_empty() {
        // There is nowhere left to report a failure to report.
        let _ = writeln!(io::stderr(), "{}", text.trim_end());
    }
}

/// The one spelling of a path, with links followed. The file need not exist, but its folder must.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let missing = match fs::canonicalize(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => error,
        found => return found,
    };
    let path = std::path::absolute(path)?;
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return Err(missing) };
    match fs::read_link(&path) {
        Ok(target) => resolve(&folder.join(target)),
        Err(_) => Ok(fs::canonicalize(folder)?.join(name)),
    }
}

/// A file to be written.
pub struct Output {
    path: PathBuf,
    /// The regular file that `path` names. Standard output, a device or a pipe has none, and is written
    /// in place.
    file: Option<PathBuf>,
}

impl Output {
    /// Refuses a path that cannot be a file, or that is one of `inputs`.
    pub fn new(path: &Path, inputs: &[PathBuf]) -> Result<Self> {
        let file = match fs::metadata(path) {
            _ if is_standard(path) => None,
            Ok(metadata) if metadata.is_dir() => return Err(Failure::writing(path, "it is a folder")),
            Ok(metadata) if !metadata.is_file() => None,
            _ => Some(resolve(path).map_err(|error| Failure::writing(path, error))?),
        };
        let mut inputs = inputs.iter().map(|input| match is_standard(input) {
            true => Path::new("/dev/stdin"),
            false => input,
        });
        if file.is_some() && inputs.any(|input| fs::canonicalize(input).ok() == file) {
            return Err(Failure::usage(format_args!("the output {} is also an input", path.display())));
        }
        Ok(Self { path: path.to_owned(), file })
    }

    /// Whether writing one would lose or garble the other.
    pub fn is_same_file(&self, other: &Self) -> bool {
        match self.file {
            Some(_) => self.file == other.file,
            None => is_standard(&self.path) && is_standard(&other.path),
        }
    }

    /// Writes `parts` one after another. For a regular file, returns its replacement and its path.
    fn stage(&self, parts: &[&[u8]]) -> io::Result<Option<(NamedTempFile, &Path)>> {
        let fill = |file: &mut dyn Write| {
            parts.iter().try_for_each(|part| file.write_all(part)).and_then(|()| file.flush())
        };
        let outcome = match self.file.as_deref() {
            Some(target) => {
                let mut replacement = temporary_beside(target)?;
                return fill(replacement.as_file_mut()).map(|()| Some((replacement, target)));
            }
            None if is_standard(&self.path) => fill(&mut io::stdout().lock()),
            None => fill(&mut File::create(&self.path)?),
        };
        match outcome {
            // A reader that has gone away wants no more, which is no failure.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(None),
        }
    }
}

/// Writes each output's parts. No file is replaced until all have been written in full.
pub fn write_all<'a, const PARTS: usize>(
    outputs: impl IntoIterator<Item = (&'a Output, [&'a [u8]; PARTS])>,
) -> Result<()> {
    let mut staged = Vec::new();
    for (output, parts) in outputs {
        staged.extend(output.stage(&parts).map_err(|error| Failure::writing(&output.path, error))?);
    }
    staged.into_iter().try_for_each(|(replacement, target)| {
        replacement.persist(target).map(drop).map_err(|error| Failure::writing(target, error.error))
    })
}

/// Writes one file, or standard output.
pub fn write(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    write_all([(&Output::new(path.as_ref(), &[])?, [bytes])])
}

/// An empty file in the folder of `target`, with the permissions that `target` has or would get.
fn temporary_beside(target: &Path) -> io::Result<NamedTempFile> {
    let folder = target.parent().expect("a resolved file is in a folder");
    let temporary =
        tempfile::Builder::new().prefix(".ptxaot").make_in(folder, |path| File::create_new(path))?;
    if let Ok(metadata) = fs::metadata(target) {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    Ok(temporary)
}
