//! The program's environment, and what its end means.

use super::findings::Collector;
use super::{Exec, builds, child, debugger, libraries};
use crate::failure::{Failure, Result};
use ptxaot_driver::environment::{self, Capability};
use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

impl Exec {
    /// Unless there is a failure to report, this ends the process as the program ended.
    pub fn execute(self) -> Result<()> {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        if let Some(text) = &self.compute_capability {
            text.parse::<Capability>().map_err(|why| Failure::usage(format_args!("`{text}`: {why}")))?;
            command.env(environment::COMPUTE_CAPABILITY, text);
        }
        command.envs(self.debug_info.then_some((environment::DEBUG_INFO, "1")));
        let folder = libraries::unpack()?;
        point_to_libraries(&mut command, &folder);
        let tools = builds::prepare(&mut command, &folder)?;
        let debugger = if self.debug_info { debugger::wrapper()? } else { None };
        let path = list(tools, env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()));
        command.env("PATH", list(debugger.unwrap_or_default(), path));

        let collector = Collector::attach(&self, &mut command)?;

        let program = Path::new(&self.command[0]).display();
        let status = child::run(command)
            .map_err(|error| Failure::invalid(format_args!("cannot run {program}: {error}")))?;
        collector.map(Collector::conclude).transpose()?;
        child::end_like(status)
    }
}

fn point_to_libraries(command: &mut Command, folder: &Path) {
    let inherited = |name| env::var_os(name).unwrap_or_default();
    for name in ["LD_LIBRARY_PATH", "PYTHONPATH"] {
        command.env(name, list(folder, inherited(name)));
    }
    // Only a library that is already loaded comes before a program's RPATH.
    // Programs ask for each symbol at the version of their own runtime, so the two do not mix.
    let runtimes = [libraries::RUNTIME, libraries::OLDER_RUNTIME];
    let preloaded =
        [&runtimes[..], &libraries::CUBLAS, &libraries::OLDER_CUBLAS, &[libraries::PRELOAD]].concat();
    command.env(
        "LD_PRELOAD",
        preloaded.iter().map(|name| folder.join(name)).fold(inherited("LD_PRELOAD"), list),
    );
    // AddressSanitizer would refuse to start behind it.
    command.env("ASAN_OPTIONS", list("verify_asan_link_order=0", inherited("ASAN_OPTIONS")));
    // These two would otherwise look among the system's libraries.
    command.env("NUMBA_CUDA_DRIVER", folder.join(libraries::DRIVER)).env("TRITON_LIBCUDA_PATH", folder);
}

/// Joins two lists with a colon. An empty entry would mean the current folder.
pub fn list(first: impl Into<OsString>, second: impl Into<OsString>) -> OsString {
    let parts = [first.into(), second.into()].into_iter().filter(|part| !part.is_empty());
    Vec::from_iter(parts).join(":".as_ref())
}
