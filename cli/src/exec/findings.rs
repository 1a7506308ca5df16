//! Turns the sanitizer on in a program, and gathers what it finds. Any process under the program may run kernels, and any
//! of them may ignore an error.

use super::Exec;
use crate::failure::{Failure, Result};
use crate::files;
use crate::sanitize::Summary;
use ptxaot_compiler::Finding;
use ptxaot_cuda_core::{environment, findings};
use std::process::Command;
use std::{env, fs};
use tempfile::TempDir;

const FINDINGS: &str = "findings";

pub struct Collector {
    folder: TempDir,
    summary: Summary,
    has_filter: bool,
}

impl Collector {
    /// `None` if the sanitizer is not wanted.
    pub fn attach(exec: &Exec, command: &mut Command) -> Result<Option<Self>> {
        let Some(checks) = exec.sanitizing.checks else { return Ok(None) };
        let summary = exec.sanitizing.summary(exec.command[0].as_ref(), &[])?;
        let (suppressions, _) = exec.sanitizing.suppressions()?;
        let folder = TempDir::new().map_err(|error| Failure::writing(&env::temp_dir(), error))?;
        // The user's file may be a pipe, and the program may change its folder.
        for (variable, name, text) in [
            (environment::FINDINGS, FINDINGS, ""),
            (environment::SUPPRESSIONS, "suppressions", &suppressions),
        ] {
            let path = folder.path().join(name);
            fs::write(&path, text).map_err(|error| Failure::writing(&path, error))?;
            command.env(variable, path);
        }
        command
            .env(environment::SANITIZE, checks.to_string())
            .env(environment::KERNELS, exec.kernels.join("\n"))
            .envs(exec.sanitizing.seed.map(|seed| (environment::SEED, seed.to_string())))
            .env(environment::FAIL_FAST, u8::from(exec.fail_fast).to_string());
        Ok(Some(Self { folder, summary, has_filter: !exec.kernels.is_empty() }))
    }

    pub fn conclude(mut self) -> Result<()> {
        let path = self.folder.path().join(FINDINGS);
        let file = fs::read(&path).map_err(|error| Failure::reading(&path, error))?;
        let mut has_checked = false;
        for record in findings::records(&String::from_utf8_lossy(&file)) {
            match record.text {
                findings::CHECKED => has_checked = true,
                text => self.summary.add(Finding::decode(text), record.is_in_sight),
            }
        }
        self.summary.conclude()?;
        // To have checked nothing must not pass for a clean result.
        match (has_checked, self.has_filter) {
            (true, _) => {}
            (false, true) => {
                return Err(Failure::invalid("no kernel that was launched has a name that --kernel gives"));
            }
            (false, false) => files::tell("warning: no kernel was launched, so none was checked"),
        }
        Ok(())
    }
}
