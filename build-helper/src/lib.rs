//! Compiles and links PTX kernels from a Cargo build script, and generates typed launch functions.
//!
//! In `build.rs`:
//!
//! ```no_run
//! fn main() -> Result<(), ptxaot_build::Error> {
//!     ptxaot_build::Build::new("saxpy").file("kernels/saxpy.ptx").compile()
//! }
//! ```
//!
//! In the crate, which also depends on `ptxaot-runtime`:
//!
//! ```ignore
//! mod saxpy {
//!     include!(concat!(env!("OUT_DIR"), "/saxpy.rs"));
//! }
//!
//! let options = ptxaot_runtime::LaunchOptions::new(4, 256);
//! unsafe { saxpy::launch_saxpy(&options, 1000, 2.0, x.as_ptr().cast(), y.as_mut_ptr().cast())? };
//! ```
//!
//! The work is done by the `ptxaot` command on the path, or by the one that the environment variable
//! `PTXAOT` names. As a build dependency, the compiler would be built again in each project, and would
//! run unoptimized.

#![warn(missing_docs)]
#![allow(clippy::needless_doctest_main)]

mod archive;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

/// PTX files to be compiled into one object.
///
/// ```no_run
/// ptxaot_build::Build::new("solver")
///     .file("kernels/solver.ptx")
///     .file("kernels/helpers.ptx")
///     .args(["--cpu", "native", "--skip-unsupported"])
///     .compile()?;
/// # Ok::<(), ptxaot_build::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Build {
    name: String,
    files: Vec<PathBuf>,
    args: Vec<OsString>,
}

impl Build {
    /// `name` is a C identifier that no other object of the program has, in any crate.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), files: Vec::new(), args: Vec::new() }
    }

    /// Adds a file of any kind that the command reads. A relative path starts at the package's folder.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// Adds options of the command, such as `-g` or `--cpu`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Compiles for Cargo's target, links the object into the crate, and writes its launch functions to
    /// `NAME.rs` in `OUT_DIR`. Cargo does this again when a file or the command changes.
    pub fn compile(&self) -> Result<(), Error> {
        let name = &self.name;
        let (out, target) = (PathBuf::from(from_cargo("OUT_DIR")?), from_cargo("TARGET")?);
        let command = find_command()?;
        println!("cargo::rerun-if-env-changed=PTXAOT");
        for path in self.files.iter().chain([&command]) {
            println!("cargo::rerun-if-changed={}", path.display());
        }

        let output = Command::new(&command)
            .args(["--output=-", &format!("--name={name}"), "--target"])
            .arg(&target)
            .arg("--rust")
            .arg(out.join(format!("{name}.rs")))
            .args(&self.args)
            .arg("--")
            .args(&self.files)
            .output()
            .map_err(|error| Error(format!("cannot run {}: {error}", command.display())))?;
        let messages = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            return Err(Error(format!("ptxaot could not compile `{name}` ({})\n{messages}", output.status)));
        }
        for line in messages.lines() {
            println!("cargo::warning={}", line.strip_prefix("warning: ").unwrap_or(line));
        }

        let library = format!("ptxaot_{name}");
        let path = out.join(format!("lib{library}.a"));
        archive::write(&path, &format!("{name}.o"), &output.stdout, &target.to_string_lossy())
            .map_err(|error| Error(format!("cannot write {}: {error}", path.display())))?;
        println!("cargo::rustc-link-search=native={}", out.display());
        // If the linker could leave an object out, two crates that chose the same name would both get the
        // kernels of one.
        println!("cargo::rustc-link-lib=static:+whole-archive={library}");
        Ok(())
    }
}

fn from_cargo(variable: &str) -> Result<OsString, Error> {
    env::var_os(variable)
        .ok_or_else(|| Error(format!("{variable} is not set: call this from a build script")))
}

/// A path that Cargo can watch.
fn find_command() -> Result<PathBuf, Error> {
    let command =
        PathBuf::from(env::var_os("PTXAOT").filter(|name| !name.is_empty()).unwrap_or("ptxaot".into()));
    if command.parent() != Some(Path::new("")) {
        return Ok(command);
    }
    let folders = env::var_os("PATH").unwrap_or_default();
    let paths = env::split_paths(&folders).map(|folder| folder.join(&command));
    paths
        .map(|path| path.with_added_extension(env::consts::EXE_EXTENSION))
        .find(|path| path.is_file())
        .ok_or_else(|| {
            Error(format!(
                "`{}` is not on the path: install ptxaot, or set PTXAOT to its path",
                command.display()
            ))
        })
}

/// Why kernels could not be compiled. It displays as a whole report, with the PTX lines at fault.
#[derive(Clone)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.trim_end())
    }
}

/// Shows the report unescaped, since this is what `unwrap` and `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
