//! The static CUDA runtime, for this system or another, and the static cuBLAS.

use crate::config::{self, cache};
use crate::failure::{Failure, Result};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const NAME: &str = "libptxaot_cudart.a";
const LIBRARY: &[u8] = ptxaot_embed::include_static_library!(
    ptxaot_cuda_linked,
    "cuInit",
    "cu[A-Z]*",
    "cuda*",
    "__cuda*",
    "ptxaot_*"
);
/// It is an archive of its own, so only a program that calls it takes it.
const CUBLAS_NAME: &str = "libptxaot_cublas.a";
const CUBLAS: &[u8] = ptxaot_embed::include_static_library!(ptxaot_cublas, "cublasCreate_v2", "cublas*");
/// A workspace that builds the runtime.
const SOURCES: &[(&str, &[u8])] = &include!(env!("CUDART_SOURCES"));

/// NVIDIA's libraries whose functions those two have, and the one that its static cuBLAS needs.
const REPLACED: [&str; 8] = [
    "libcuda",
    "libcudart",
    "libcudart_static",
    "libcublas",
    "libcublas_static",
    "libcublasLt",
    "libcublasLt_static",
    "libculibos",
];

/// Its threads and signal handlers outlive `dlclose`.
pub const LINKER_FLAGS: [&str; 5] = ["-Wl,-z,nodelete", "-lpthread", "-ldl", "-lrt", "-lm"];

/// What `ptxaot config --libs --cudart` prints.
pub fn flags(target: Option<&str>) -> Result<String> {
    let libraries = cublas(target)?.into_iter().chain([library(target)?]);
    let libraries = libraries.map(|path| config::escaped(&path)).collect::<Result<Vec<_>>>()?;
    Ok(format!("{} {}", libraries.join(" "), LINKER_FLAGS.join(" ")))
}

/// There is none for another system.
pub fn cublas(target: Option<&str>) -> Result<Option<PathBuf>> {
    let is_native = matches!(target, None | Some(env!("RUNTIME_TARGET")));
    is_native.then(|| Ok(cache::unpack("cublas", &[(CUBLAS_NAME, CUBLAS)])?.join(CUBLAS_NAME))).transpose()
}

pub fn library(target: Option<&str>) -> Result<PathBuf> {
    match target {
        None | Some(env!("RUNTIME_TARGET")) => Ok(cache::unpack("cudart", &[(NAME, LIBRARY)])?.join(NAME)),
        Some(target) => built(target),
    }
}

/// A folder in which `-lcudart` and its like find empty libraries.
pub fn stand_ins() -> Result<PathBuf> {
    let names = REPLACED.map(|stem| format!("{stem}.a"));
    cache::unpack("stand-ins", &names.each_ref().map(|name| (&**name, &object::archive::MAGIC[..])))
}

/// The same for the device runtime, which nvcc always names, and pip has only for this CPU. It is searched last.
pub fn last_resort() -> Result<PathBuf> {
    cache::unpack("stand-ins", &[("libcudadevrt.a", &object::archive::MAGIC)])
}

/// Whether this is the path of one of those libraries.
pub fn replaces(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_prefix("-l:").unwrap_or(&name);
    name.split_once('.')
        .is_some_and(|(stem, kind)| REPLACED.contains(&stem) && (kind == "a" || kind.starts_with("so")))
}

/// Unlike the plain runtime it has dependencies, so this takes Cargo. Link-time optimization leaves one object.
fn built(target: &str) -> Result<PathBuf> {
    let path = cache::folder("cudart", (target, SOURCES))?.join(NAME);
    if path.exists() {
        return Ok(path);
    }
    let failure = |why: String| {
        Failure::invalid(format_args!("cannot build the CUDA runtime for `{target}`: {why}"))
            .note("this needs Cargo, Rust 1.95 or later, and the standard library that `rustup target add` installs")
    };
    let workspace = cache::unpack("source", SOURCES)?;
    let scratch = tempfile::tempdir_in(&workspace).map_err(|error| Failure::writing(&workspace, error))?;
    let output = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .args(["build", "--quiet", "--release", "--target", target, "--manifest-path"])
        .arg(workspace.join("linked/Cargo.toml"))
        .arg("--target-dir")
        .arg(scratch.path())
        .output()
        .map_err(|error| failure(format!("cannot run cargo: {error}")))?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        return Err(failure(errors.split("\n\n").next().unwrap_or_default().to_owned()));
    }
    let library = scratch.path().join(target).join("release/libptxaot_cuda_linked.a");
    cache::store(&path, &fs::read(&library).map_err(|error| Failure::reading(&library, error))?)?;
    Ok(path)
}
