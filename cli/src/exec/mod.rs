//! `ptxaot exec`: runs a CUDA program with ptxaot's libraries in place of NVIDIA's.

#[cfg(target_os = "linux")]
mod builds;
#[cfg(target_os = "linux")]
pub mod child;
#[cfg(target_os = "linux")]
mod debugger;
#[cfg(target_os = "linux")]
mod findings;
#[cfg(target_os = "linux")]
mod libraries;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod python;
#[cfg(target_os = "linux")]
pub mod smi;

#[cfg(target_os = "linux")]
pub use libraries::unpack as driver_dir;

use crate::sanitize::Sanitizing;
use std::ffi::OsString;

/// Runs an unchanged CUDA program on the CPU, with ptxaot's libcuda and libcudart
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Exec {
    /// The compute capability that the device reports [default: 8.0, or what the program's PTX needs]
    #[arg(long, value_name = "MAJOR.MINOR")]
    compute_capability: Option<String>,
    /// Show kernels and their source lines to a debugger
    #[arg(short = 'g', conflicts_with = "sanitize")]
    debug_info: bool,
    #[command(flatten)]
    sanitizing: Sanitizing,
    /// Check only the kernels of this name, in which * stands for any text; may be repeated
    #[arg(long = "kernel", value_name = "NAME", requires = "sanitize")]
    kernels: Vec<String>,
    /// Make a kernel with a finding fail, which ends all work in its context
    #[arg(long, requires = "sanitize")]
    fail_fast: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

const EXAMPLES: &str = "\
Examples:
  ptxaot exec -- pytest tests/
  ptxaot exec -- make test
  ptxaot exec -g -- gdb ./app
  ptxaot exec --sanitize --suppressions known.txt --report findings.sarif -- ctest
  ptxaot exec --sanitize=races,sync --kernel 'scan*' --seed 7 -- ./app
  PTXAOT_LOG=1 ptxaot exec --compute-capability 9.0 -- python train.py

The exit status is the program's, or 4 if the sanitizer has a finding.";

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use crate::failure::{Failure, Result};

    pub fn driver_dir() -> Result<std::path::PathBuf> {
        Err(Failure::invalid("ptxaot has a libcuda only for Linux"))
    }

    impl super::Exec {
        pub fn execute(self) -> Result<()> {
            driver_dir().map(drop)
        }
    }
}
#[cfg(not(target_os = "linux"))]
pub use elsewhere::driver_dir;
