//! Reduces a Rust static library to one object that has only its C interface, and what that needs.
//!
//! It is then a tenth of the size, and cannot clash with a program's own Rust. A link takes all of it or none, so the
//! copies in a program and its shared libraries never mix.

use std::path::Path;
use std::process::{self, Command};
use std::{env, fs};

/// `exports` are patterns of the names that stay global, of which the first has no wildcard.
pub fn prelink(library: &Path, exports: &[&str]) -> Result<Vec<u8>, String> {
    let scratch = library.with_extension(format!("prelink-{}", process::id()));
    fs::create_dir_all(&scratch).map_err(|error| error.to_string())?;
    let outcome = prelink_in(&scratch, library, exports);
    fs::remove_dir_all(&scratch).map_err(|error| error.to_string())?;
    outcome
}

fn prelink_in(scratch: &Path, library: &Path, exports: &[&str]) -> Result<Vec<u8>, String> {
    let tool = |variable, default: &str| {
        let mut command = Command::new(env::var_os(variable).unwrap_or_else(|| default.into()));
        command.current_dir(scratch);
        command
    };
    let partial_link = ["-r", "--strip-debug", "--force-group-allocation"];
    run(tool("LD", "ld").args(partial_link).args(["-o", "all.o", "--whole-archive"]).arg(library))?;
    run(tool("OBJCOPY", "objcopy")
        .args(["--wildcard", "--remove-section=.llvm*", "all.o"])
        .args(exports.iter().map(|pattern| format!("--keep-global-symbol={pattern}"))))?;
    run(tool("LD", "ld").args(partial_link).args([
        "--gc-sections",
        "--gc-keep-exported",
        "-u",
        exports[0],
        "all.o",
        "-o",
        "used.o",
    ]))?;
    run(tool("OBJCOPY", "objcopy").args(["--strip-unneeded", "used.o"]))?;
    run(tool("AR", "ar").args(["rcsD", "used.a", "used.o"]))?;
    fs::read(scratch.join("used.a")).map_err(|error| error.to_string())
}

fn run(command: &mut Command) -> Result<(), String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if output.status.success() {
        return Ok(());
    }
    Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)))
}
