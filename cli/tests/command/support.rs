//! A scratch folder to run commands in, and assertions on what they did.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub const PTXAOT: &str = env!("CARGO_BIN_EXE_ptxaot");
pub const SAXPY: &str = include_str!("../../../examples/saxpy.ptx");
pub const ENGINES: [&str; 2] = ["native", "interp"];

/// A whole PTX file, in which `body` starts on line 4.
pub fn module(body: &str) -> String {
    format!(".version 7.8\n.target sm_80\n.address_size 64\n{}\n", body.trim())
}

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub struct Folder(TempDir);

impl Folder {
    /// Starts with `saxpy.ptx` in it.
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("saxpy.ptx", SAXPY);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// A command that runs here, has `ptxaot` on its path, and leaves the user's own cache alone.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folders =
            Path::new(PTXAOT).parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&path));
        let mut command = Command::new(program);
        command.current_dir(&self.0).env("PATH", std::env::join_paths(folders).unwrap());
        command.env("XDG_CACHE_HOME", self.path(".cache")).env("PTXAOT", PTXAOT);
        command
    }

    /// Runs a line of the shell.
    pub fn shell(&self, line: &str) -> Outcome {
        Outcome::of(self.command("sh").args(["-c", line]))
    }
}

pub struct Outcome {
    command: String,
    status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into());
        Self { command: format!("{:?}", command.get_args()), status: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}{}", self.command, self.stdout, self.stderr);
        self
    }

    /// Standard error holds `words`.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "{} should say `{words}`:\n{}", self.command, self.stderr);
        self
    }

    /// It succeeded, with exactly this on standard output.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        let outcome = self.exits(0);
        assert_eq!(outcome.stdout, text, "{}", outcome.command);
        outcome
    }
}
