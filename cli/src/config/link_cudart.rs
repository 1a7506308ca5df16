//! Builds `libcudart.so.13`. Only the build script uses this file.
//!
//! Programs ask for its symbols at a named version, and `rustc` can give a `cdylib`'s symbols none. So it is built
//! as a static library, which the C compiler links.

use crate::rustc;
use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

const NAME: &str = "libcudart.so.13";

const LINKER_OPTIONS: [&str; 5] = [
    // Where it looks for the driver.
    "-rpath,$ORIGIN",
    // It holds the primary context, and each thread's last error.
    "-z,nodelete",
    "-z,defs",
    "--gc-sections",
    "--strip-debug",
];

/// Gives the library's path to the command in `CUDART_LIBRARY`.
pub fn build(target: &str, out: &Path) -> Result<(), Box<dyn Error>> {
    let package = PathBuf::from(env::var("DEP_PTXAOT_CUDART_ROOT")?);
    let (archive, library) = (out.join("libptxaot_cudart.a"), out.join(NAME));
    let exports = package.join("exports.map");
    println!("cargo::rerun-if-changed={}", package.join("src").display());
    println!("cargo::rerun-if-changed={}", exports.display());

    let system_libraries = rustc::build_static_library(&package, "ptxaot_cudart", target, &archive)?;
    let linker = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".to_owned());
    let status = Command::new(&linker)
        .args(["-shared", &format!("-Wl,-soname,{NAME}")])
        .args(LINKER_OPTIONS.map(|option| format!("-Wl,{option}")))
        .args(["-Xlinker", "--version-script", "-Xlinker"])
        .arg(exports)
        // Link-time optimization has left one member, so any of its symbols brings in them all.
        .arg("-Wl,--undefined=cudaMalloc")
        .arg(archive)
        .args(system_libraries.split_whitespace())
        .arg("-o")
        .arg(&library)
        .status()
        .map_err(|error| format!("cannot run {linker}: {error}"))?;
    if !status.success() {
        return Err(format!("{linker} could not link {NAME}: {status}").into());
    }
    println!("cargo::rustc-env=CUDART_LIBRARY={}", library.display());
    Ok(())
}
