//! Builds `libcudart.so.12` and `.13`. Only the build script uses this file.
//!
//! Programs ask for its symbols at a named version, and `rustc` can give a `cdylib`'s symbols none. So it is built
//! as a static library, which the C compiler links.

use crate::rustc::{self, Build};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const LINKER_OPTIONS: [&str; 5] = [
    // Where it looks for the driver.
    "-rpath,$ORIGIN",
    // It holds the primary context, and each thread's last error.
    "-z,nodelete",
    "-z,defs",
    "--gc-sections",
    "--strip-debug",
];

/// Gives their paths to the command in `CUDART_12` and `CUDART_13`.
pub fn build(build: Build, out: &Path) -> Result<(), Box<dyn Error>> {
    let package = PathBuf::from(env::var("DEP_PTXAOT_CUDART_ROOT")?);
    println!("cargo::rerun-if-changed={}", package.join("src").display());
    build_version(&package, 12, &["cuda-12"], build, out)?;
    build_version(&package, 13, &[], build, out)
}

fn build_version(
    package: &Path,
    version: u32,
    features: &[&str],
    build: Build,
    out: &Path,
) -> Result<(), Box<dyn Error>> {
    let name = format!("libcudart.so.{version}");
    let [library, archive, exports] = ["", ".a", ".map"].map(|suffix| out.join(format!("{name}{suffix}")));
    fs::write(&exports, format!("{name} {{ global: cuda*; __cuda*; local: *; }};\n"))?;

    let system_libraries = rustc::build_static_library(package, "ptxaot_cudart", features, build, &archive)?;
    let linker = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".to_owned());
    let status = Command::new(&linker)
        .args(["-shared", &format!("-Wl,-soname,{name}")])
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
        return Err(format!("{linker} could not link {name}: {status}").into());
    }
    println!("cargo::rustc-env=CUDART_{version}={}", library.display());
    Ok(())
}
