//! `ptxaot config`: unpacks the runtime that the command carries, and says how to link it.

use crate::failure::{Failure, Result};
use crate::files;
use std::fs;
use std::path::{Path, PathBuf};

const HEADER: &[u8] = include_bytes!(env!("RUNTIME_HEADER"));
const LIBRARY: &[u8] = include_bytes!(env!("RUNTIME_LIBRARY"));

/// Prints the C compiler's flags for a program that links ptxaot's objects
#[derive(clap::Args)]
#[group(required = true)]
#[command(after_help = "Example:\n  cc host.c kernel.o $(ptxaot config --cflags) $(ptxaot config --libs)")]
pub struct Config {
    /// The flags that find <ptxaot.h>
    #[arg(long)]
    cflags: bool,
    /// The runtime's static library, and the system libraries that it needs
    #[arg(long)]
    libs: bool,
}

impl Config {
    pub fn execute(self) -> Result<()> {
        let mut flags = Vec::new();
        if self.cflags {
            flags.push(format!("-I{}", escaped(&unpack("include", "ptxaot.h", HEADER)?)?));
        }
        if self.libs {
            flags.push(escaped(&unpack("lib", "libptxaot.a", LIBRARY)?.join("libptxaot.a"))?);
            flags.push(env!("RUNTIME_SYSTEM_LIBRARIES").to_owned());
        }
        files::write("-", format!("{}\n", flags.join(" ")).as_bytes())
    }
}

/// Makes sure that the user's cache holds the file, and returns its folder.
///
/// The path depends on the contents, so processes that race write the same bytes, each atomically,
/// and another build of ptxaot never disturbs them.
fn unpack(subfolder: &str, name: &str, contents: &[u8]) -> Result<PathBuf> {
    let cache = dirs::cache_dir().ok_or_else(|| Failure::invalid("there is no cache folder: set HOME"))?;
    let folder = cache.join("ptxaot").join(concat!("runtime-", env!("RUNTIME_HASH"))).join(subfolder);
    let path = folder.join(name);
    if !fs::read(&path).is_ok_and(|found| found == contents) {
        fs::create_dir_all(&folder)
            .map_err(|error| Failure::writing(&folder, error))
            .and_then(|()| files::write(&path, contents))
            .map_err(|failure| failure.note("on Linux, XDG_CACHE_HOME chooses another cache folder"))?;
    }
    Ok(folder)
}

/// The path as one word for `make` or `eval`, escaped as `pkg-config` does it.
fn escaped(path: &Path) -> Result<String> {
    let text = path
        .to_str()
        .ok_or_else(|| Failure::invalid(format_args!("the path {} is not UTF-8", path.display())))?;
    let mut word = String::new();
    for character in text.chars() {
        if " \t\\'\"`$&;|<>()[]{}*?#".contains(character) {
            word.push('\\');
        }
        word.push(character);
    }
    Ok(word)
}
