//! Makes a build under `ptxaot exec` link ptxaot's libraries, and keep its PTX, with its author's own flags.

use super::libraries::{self, CUBLAS, DRIVER, OLDER_CUBLAS, OLDER_RUNTIME, RUNTIME};
use super::linux::list;
use crate::config::{self, cache};
use crate::failure::Result;
use crate::whole::nvcc;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// `libraries` is the folder of the shared ones. Gives the folder of the programs that must come first in its `PATH`.
pub fn prepare(command: &mut Command, libraries: &Path) -> Result<PathBuf> {
    // Each is a linker script, since a static link would pass over a shared library by that name.
    let (runtime, [cublas, cublas_lt]) =
        if has_older_nvcc() { (OLDER_RUNTIME, OLDER_CUBLAS) } else { (RUNTIME, CUBLAS) };
    let scripts = [
        ("libcudart_static.a", runtime),
        ("libcudart.so", runtime),
        ("libcublas_static.a", cublas),
        ("libcublas.so", cublas),
        ("libcublasLt_static.a", cublas_lt),
        ("libcublasLt.so", cublas_lt),
        ("libcuda.so", DRIVER),
        ("libnvidia-ml.so", DRIVER),
    ];
    let scripts = scripts.map(|(name, library)| (name, linker_script(&libraries.join(library))));
    let scripts = scripts.each_ref().map(|(name, text)| (*name, text.as_bytes()));
    let folder = cache::unpack_avoiding(&libraries::SPECIAL_TO_TOOLS, "linking", &scripts)?;

    let inherited = |name| env::var_os(name).unwrap_or_default();
    for name in ["LIBRARY_PATH", "CMAKE_LIBRARY_PATH"] {
        command.env(name, list(&folder, inherited(name)));
    }
    // With line information, even machine code alone keeps its PTX. ptxas warns if `-G` comes with that, and a build may
    // take warnings for errors.
    let mut flags = OsString::from("-lineinfo -Xptxas -w -L");
    flags.extend([folder.as_os_str(), " ".as_ref(), &inherited("NVCC_PREPEND_FLAGS")]);
    command.env("NVCC_PREPEND_FLAGS", flags);

    let smi = format!("#!/bin/sh\nexec {} nvidia-smi \"$@\"\n", config::escaped(&config::command_path()?)?);
    cache::unpack_programs("tools", &[("nvidia-smi", smi.as_bytes())])
}

/// nvlink reads a `.a` file as an archive, but skips its magic number. So the script starts with a comment in the
/// shape of a member's header, whose size covers the rest. nvlink then passes over that member.
fn linker_script(library: &Path) -> String {
    let mut member = format!("*/ INPUT(\"{}\")\n", library.display());
    if member.len() % 2 == 1 {
        member.push('\n');
    }
    format!("{:8}{:48}{:<10}`\n{member}", "/*", "script/", member.len())
}

fn has_older_nvcc() -> bool {
    let answer = nvcc::named().and_then(|nvcc| Command::new(nvcc).arg("--version").output().ok());
    answer.is_some_and(|answer| String::from_utf8_lossy(&answer.stdout).contains("release 12."))
}
