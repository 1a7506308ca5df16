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

/// Writes to standard output. A reader that has gone away wants no more, which is no failure.
pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::writing(Path::new("to standard output"), error))
        }
        _ => Ok(()),
    }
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
    /// The regular file that `path` names. A device or a pipe has none, and is written in place.
    file: Option<PathBuf>,
}

/// The new contents of an [`Output`], whole but not yet in its place.
#[must_use]
pub struct Staged<'a> {
    output: &'a Output,
    replacement: Option<(NamedTempFile, &'a Path)>,
}

impl Output {
    /// Refuses a path that cannot be a file, or that is one of `inputs`.
    pub fn new(path: &Path, inputs: &[PathBuf]) -> Result<Self> {
        let file = match fs::metadata(path) {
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

    /// Writes `parts` one after another. A regular file is unchanged until [`Staged::commit`].
    pub fn stage(&self, parts: &[&[u8]]) -> Result<Staged<'_>> {
        let fill = |file: &mut File| parts.iter().try_for_each(|part| file.write_all(part));
        let write = || -> io::Result<_> {
            let Some(target) = self.file.as_deref() else {
                return fill(&mut File::create(&self.path)?).map(|()| None);
            };
            let mut temporary = temporary_beside(target)?;
            fill(temporary.as_file_mut())?;
            Ok(Some((temporary, target)))
        };
        match write() {
            Ok(replacement) => Ok(Staged { output: self, replacement }),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                Ok(Staged { output: self, replacement: None })
            }
            Err(error) => Err(Failure::writing(&self.path, error)),
        }
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.stage(&[bytes])?.commit()
    }
}

impl Staged<'_> {
    pub fn commit(self) -> Result<()> {
        let Some((temporary, target)) = self.replacement else { return Ok(()) };
        temporary.persist(target).map(drop).map_err(|error| Failure::writing(&self.output.path, error.error))
    }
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
