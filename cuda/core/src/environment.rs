//! The environment variables that set the driver up. `ptxaot exec` speaks to it through them.

use std::path::PathBuf;
use std::str::FromStr;
use std::{env, fmt};

pub const COMPUTE_CAPABILITY: &str = "PTXAOT_COMPUTE_CAPABILITY";
/// In MiB.
pub const CACHE_SIZE: &str = "PTXAOT_CACHE_SIZE";
pub const DEBUG_INFO: &str = "PTXAOT_DEBUG_INFO";
pub const LOG: &str = "PTXAOT_LOG";
/// 1, or a list of checks.
pub const SANITIZE: &str = "PTXAOT_SANITIZE";
pub const SEED: &str = "PTXAOT_SEED";
/// The names of the kernels to check, one on each line.
pub const KERNELS: &str = "PTXAOT_KERNELS";
/// A file.
pub const SUPPRESSIONS: &str = "PTXAOT_SUPPRESSIONS";
/// On unless it is 0, since without `exec` nothing else would make the program fail.
pub const FAIL_FAST: &str = "PTXAOT_FAIL_FAST";
/// The file of [findings](crate::findings).
pub const FINDINGS: &str = "PTXAOT_FINDINGS";
/// NVIDIA's: a launch waits for its kernel, and returns its failure.
const LAUNCH_BLOCKING: &str = "CUDA_LAUNCH_BLOCKING";
/// NVIDIA's. Any device that it names stands for the one that there is.
const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

const DEFAULT_CACHE_MIB: u32 = 512;

/// A compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Capability {
    pub major: u8,
    pub minor: u8,
}

impl Capability {
    /// The least that runs PTX for a target such as 80, or else the greatest.
    pub(crate) fn of_target(target: u32) -> Self {
        let target = target.min(129) as u8;
        Self { major: target / 10, minor: target % 10 }
    }

    /// As in `sm_80`.
    pub fn target(self) -> u32 {
        u32::from(self.major) * 10 + u32::from(self.minor)
    }
}

impl FromStr for Capability {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('.').map(|(major, minor)| (major.parse(), minor.parse()));
        match numbers {
            Some((Ok(major @ 3..=12), Ok(minor @ 0..=9))) => Ok(Self { major, minor }),
            _ => Err("expected a compute capability from 3.0 to 12.9, such as 8.6"),
        }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

pub struct Settings {
    pub capability: Option<Capability>,
    pub cache_bytes: u64,
    pub debug_info: bool,
    pub sanitize: Option<SanitizerSettings>,
    pub launch_blocking: bool,
    pub hides_device: bool,
}

pub struct SanitizerSettings {
    pub checks: String,
    pub seed: u64,
    pub kernels: String,
    pub suppressions: Option<PathBuf>,
    pub fails_fast: bool,
}

impl Settings {
    pub fn read() -> Result<Self, String> {
        let sanitize = SanitizerSettings {
            checks: parsed(SANITIZE)?.unwrap_or_default(),
            seed: parsed(SEED)?.unwrap_or(0),
            kernels: parsed(KERNELS)?.unwrap_or_default(),
            suppressions: env::var_os(SUPPRESSIONS).filter(|path| !path.is_empty()).map(PathBuf::from),
            fails_fast: env::var_os(FAIL_FAST).is_none_or(|value| value != "0"),
        };
        Ok(Self {
            capability: parsed(COMPUTE_CAPABILITY)?,
            cache_bytes: u64::from(parsed(CACHE_SIZE)?.unwrap_or(DEFAULT_CACHE_MIB)) << 20,
            debug_info: is_on(DEBUG_INFO),
            sanitize: is_on(SANITIZE).then_some(sanitize),
            launch_blocking: is_on(LAUNCH_BLOCKING),
            hides_device: env::var(VISIBLE_DEVICES)
                .is_ok_and(|list| list.is_empty() || list.starts_with('-')),
        })
    }
}

pub(crate) fn is_on(name: &str) -> bool {
    env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0")
}

fn parsed<T: FromStr<Err: fmt::Display>>(name: &str) -> Result<Option<T>, String> {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let value = value.to_string_lossy();
    value.parse().map(Some).map_err(|why| format!("{name} is `{value}`: {why}"))
}
