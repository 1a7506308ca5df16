//! Runs the system's linker and its like.

use std::path::Path;
use std::process::{self, Command};
use std::{env, fs};

/// The bytes of the file `product`, which `make` leaves in a new folder beside `library`.
pub fn in_scratch(
    library: &Path,
    product: &str,
    make: impl FnOnce(&Path) -> Result<(), String>,
) -> Result<Vec<u8>, String> {
    let scratch = library.with_extension(format!("scratch-{}", process::id()));
    fs::create_dir_all(&scratch).map_err(|error| error.to_string())?;
    let outcome =
        make(&scratch).and_then(|()| fs::read(scratch.join(product)).map_err(|error| error.to_string()));
    fs::remove_dir_all(&scratch).map_err(|error| error.to_string())?;
    outcome
}

/// As in `make`, the variable may have arguments after the program.
pub fn tool(variable: &str, default: &str, scratch: &Path) -> Command {
    let line = env::var(variable).unwrap_or_default();
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or(default));
    command.args(words).current_dir(scratch);
    command
}

pub fn run(command: &mut Command) -> Result<(), String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if output.status.success() {
        return Ok(());
    }
    Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)))
}
