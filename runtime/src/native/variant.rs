//! Chooses among the compilations of a kernel.

use crate::abi::{Variant, cpu, needs, warp_width};
use crate::{Dim3, Error, ErrorCode};

/// The first variant that suits the block and a CPU with these [`cpu`] features.
pub fn select(variants: &[Variant], block: Dim3, features: u64) -> Result<&Variant, Error> {
    let mut fitting = variants.iter().filter(|variant| suits(variant, block));
    if let Some(variant) = fitting.clone().find(|variant| variant.cpu_features & !features == 0) {
        return Ok(variant);
    }
    Err(match fitting.next_back() {
        Some(plainest) => unsupported_cpu(plainest.cpu_features & !features, features),
        None => Error::new(
            ErrorCode::InvalidConfiguration,
            format!("the object has no code for the block {block}"),
        ),
    })
}

fn suits(variant: &Variant, block: Dim3) -> bool {
    let fits_rows = (block.y, block.z) == (1, 1) || block.x.is_multiple_of(variant.row_multiple.max(1));
    let width = warp_width(block.into()).unwrap_or(0);
    let widths = variant.needs >> needs::WARP_WIDTHS_SHIFT;
    fits_rows && (widths == 0 || widths & width != 0)
}

fn unsupported_cpu(missing: u64, features: u64) -> Error {
    let highest =
        |features: u64| cpu::LEVELS.iter().rfind(|(bit, _)| features & bit != 0).map(|&(_, name)| name);
    let needed = highest(missing).map_or("features".into(), |level| format!("{level} features"));
    let advice = match highest(features) {
        None if highest(missing).is_some() => ", and ptxaot has no lower level".into(),
        level => format!(": compile it again with `--cpu {}`", level.unwrap_or("native")),
    };
    let message = format!("it needs {needed} that this CPU lacks{advice}");
    Error::new(ErrorCode::UnsupportedCpu, message)
}

/// The [`cpu`] features of this machine.
#[cfg(target_arch = "x86_64")]
pub fn host_features() -> u64 {
    macro_rules! has {
        ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    let v2 = has!("sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "cmpxchg16b");
    let v3 = v2 && has!("avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "lzcnt", "movbe");
    let v4 = v3 && has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
    cpu::LEVELS.iter().zip([v2, v3, v4]).filter(|&(_, present)| present).map(|((bit, _), _)| bit).sum()
}

/// The [`cpu`] features of this machine.
#[cfg(not(target_arch = "x86_64"))]
pub fn host_features() -> u64 {
    0
}
