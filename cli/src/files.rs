//! Reading inputs, and writing outputs so that a failure loses nothing.

use crate::failure::{Failure, Result};
use crate::progress;
use crate::replacement;
use crate::terminal::{harmless, shown};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

/// Whether the path is `-`, which stands for standard input or output.
pub fn is_standard(path: &Path) -> bool {
    path == "-"
}

/// Whether it is a regular file that cannot be executed.
pub fn is_data(path: &Path) -> bool {
    let Ok(metadata) = fs::metadata(path) else { return false };
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o111 != 0 {
        return false;
    }
    metadata.is_file()
}

/// Stops once it has more than `room` bytes, since a pipe or a device may have no end.
pub fn read(path: &Path, room: usize) -> Result<Vec<u8>> {
    let (mut bytes, limit) = (Vec::new(), room as u64 + 1);
    let outcome = if is_standard(path) {
        io::stdin().take(limit).read_to_end(&mut bytes)
    } else {
        File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes))
    };
    outcome.map_err(|error| Failure::reading(path, error))?;
    Ok(bytes)
}

/// Writes lines to standard error, if there are any.
pub fn tell(text: &str) {
    if !text.is_empty() {
        // There is nowhere left to report a failure to report.
        let _ = progress::aside(|_| writeln!(io::stderr(), "{}", harmless(text.trim_end())));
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
            return Err(Failure::usage(format_args!("the output {} is also an input", shown(path))));
        }
        Ok(Self { path: path.to_owned(), file })
    }

    /// Refuses outputs of which one would lose or garble another.
    pub fn check_distinct<'a>(outputs: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let mut earlier: Vec<&Self> = Vec::new();
        for output in outputs {
            if earlier.iter().any(|other| other.is_same_file(output)) {
                return Err(Failure::usage(format_args!("two outputs are both {}", shown(&output.path))));
            }
            earlier.push(output);
        }
        Ok(())
    }

    fn is_same_file(&self, other: &Self) -> bool {
        match self.file {
            Some(_) => self.file == other.file,
            None => is_standard(&self.path) && is_standard(&other.path),
        }
    }

    /// Writes `parts` one after another, to what is not a regular file.
    fn write_in_place(&self, parts: &[&[u8]]) -> io::Result<()> {
        let fill = |file: &mut dyn Write| {
            parts.iter().try_for_each(|part| file.write_all(part)).and_then(|()| file.flush())
        };
        let outcome = if is_standard(&self.path) {
            fill(&mut io::stdout().lock())
        } else {
            fill(&mut File::create(&self.path)?)
        };
        match outcome {
            // A reader that has gone away wants no more, which is no failure.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    }
}

/// Writes each output's parts. No file is replaced until all have been written in full.
pub fn write_all<'a, const PARTS: usize>(
    outputs: impl IntoIterator<Item = (&'a Output, [&'a [u8]; PARTS])>,
) -> Result<()> {
    // A pipe may keep us waiting, and a kill at that time should find no temporary file.
    let mut outputs = Vec::from_iter(outputs);
    outputs.sort_by_key(|(output, _)| output.file.is_some());
    let mut staged = Vec::new();
    for (output, parts) in outputs {
        let failure = |error| Failure::writing(&output.path, error);
        match &output.file {
            Some(target) => staged.push((replacement::stage(target, &parts).map_err(failure)?, target)),
            None => output.write_in_place(&parts).map_err(failure)?,
        }
    }
    for (replacement, target) in staged {
        replacement.persist(target).map_err(|error| Failure::writing(target, error.error))?;
    }
    Ok(())
}

/// Writes one file, or standard output.
pub fn write(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    write_all([(&Output::new(path.as_ref(), &[])?, [bytes])])
}
