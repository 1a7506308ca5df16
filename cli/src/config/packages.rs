//! The files by which CMake and pkg-config find ptxaot.

use super::cache;
use crate::failure::Result;
use std::path::PathBuf;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The package names only the command, and asks that for the rest. So a build folder follows an upgrade.
pub fn cmake() -> Result<PathBuf> {
    let command = super::command_path()?;
    let package = include_str!("ptxaot-config.cmake").replace("@COMMAND@", super::text(&command)?);
    let version = include_str!("ptxaot-config-version.cmake").replace("@VERSION@", VERSION);
    cache::unpack(
        "cmake",
        &[("ptxaot-config.cmake", package.as_bytes()), ("ptxaot-config-version.cmake", version.as_bytes())],
    )
}

pub fn pkg_config(cflags: &str, libs: &str) -> Result<PathBuf> {
    let file = format!(
        "\
Name: ptxaot
Description: Launches the kernels of object files made by ptxaot
Version: {VERSION}
Cflags: {cflags}
Libs: {libs}
"
    );
    cache::unpack("pkgconfig", &[("ptxaot.pc", file.as_bytes())])
}
