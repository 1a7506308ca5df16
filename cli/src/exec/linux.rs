//! The program's environment, and what its end means.

use super::{Exec, child, libraries};
use crate::failure::{Failure, Result};
use crate::files;
use ptxaot_driver::environment::{self, Capability};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// What makes clients leave their PTX in the cubins that they load. The user's own values come first.
const CLIENT_SETTINGS: [(&str, &str); 2] = [("NUMBA_CUDA_DEBUGINFO", "1"), ("TRITON_DISABLE_LINE_INFO", "0")];

impl Exec {
    /// Unless there is a failure to report, this ends the process as the program ended.
    pub fn execute(self) -> Result<()> {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        if let Some(text) = &self.compute_capability {
            text.parse::<Capability>().map_err(|why| Failure::usage(format_args!("`{text}`: {why}")))?;
            command.env(environment::COMPUTE_CAPABILITY, text);
        }
        point_to_libraries(&mut command, &libraries::unpack()?)?;

        // Any process under the program may run kernels, and any of them may ignore an error.
        let findings = self.sanitize.then(tempfile::NamedTempFile::new).transpose();
        let findings = findings.map_err(|error| Failure::writing(&env::temp_dir(), error))?;
        if let Some(findings) = &findings {
            command.env(environment::SANITIZE, "1").env(environment::FINDINGS, findings.path());
            command.envs(self.seed.map(|seed| (environment::SEED, seed.to_string())));
        }

        let program = Path::new(&self.command[0]).display();
        let status = child::run(command)
            .map_err(|error| Failure::invalid(format_args!("cannot run {program}: {error}")))?;
        if let Some(findings) = findings {
            let reports = fs::read(&findings).map_err(|error| Failure::reading(findings.path(), error))?;
            if !reports.is_empty() {
                // Again, since a test runner may have hidden the program's standard error.
                let summary = format!("a kernel of {program} failed under the sanitizer");
                return Err(Failure::kernel_failed(format_args!(
                    "{summary}\n{}",
                    String::from_utf8_lossy(&reports)
                )));
            }
        } else if matches!(status.signal(), Some(libc::SIGSEGV | libc::SIGBUS)) {
            files::tell(&format!(
                "note: {program} made a bad memory access. If a kernel did, `ptxaot exec --sanitize` shows where"
            ));
        }
        child::end_like(status)
    }
}

fn point_to_libraries(command: &mut Command, folder: &Path) -> Result<()> {
    let inherited = env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
    let folders = [folder.to_owned()].into_iter().chain(inherited.iter().flat_map(env::split_paths));
    let path = env::join_paths(folders).map_err(|_| {
        Failure::invalid(format_args!("{} cannot be on a library path, as it has a colon", folder.display()))
            .note("XDG_CACHE_HOME chooses another cache folder")
    })?;
    command.env("LD_LIBRARY_PATH", path);
    // These two would otherwise look among the system's libraries.
    command.env("NUMBA_CUDA_DRIVER", folder.join(libraries::DRIVER)).env("TRITON_LIBCUDA_PATH", folder);
    command.envs(CLIENT_SETTINGS.into_iter().filter(|(name, _)| env::var_os(name).is_none()));
    Ok(())
}
