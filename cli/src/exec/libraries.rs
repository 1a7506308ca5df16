//! The shared libraries that the command carries, and its start-up files for Python.

use super::python;
use crate::config::cache;
use crate::failure::{Failure, Result};
use ptxaot_embed::link_shared_library;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

pub const DRIVER: &str = "libcuda.so.1";
pub const RUNTIME: &str = "libcudart.so.13";
pub const OLDER_RUNTIME: &str = "libcudart.so.12";
pub const PRELOAD: &str = "libptxaot_preload.so";
/// cuBLAS and cuBLASLt, for each of the two runtimes.
pub const CUBLAS: [&str; 2] = ["libcublas.so.13", "libcublasLt.so.13"];
pub const OLDER_CUBLAS: [&str; 2] = ["libcublas.so.12", "libcublasLt.so.12"];

static FILES: &[(&str, &[u8])] = &[
    (DRIVER, ptxaot_embed::include_shared_library!(ptxaot_driver)),
    (RUNTIME, include_bytes!(env!("CUDART_13"))),
    (OLDER_RUNTIME, include_bytes!(env!("CUDART_12"))),
    (
        CUBLAS[0],
        link_shared_library!(ptxaot_cublas, "libcublas.so.13", "CUDART_13", "cublas[!L]*", "cublasLo*"),
    ),
    (CUBLAS[1], link_shared_library!(ptxaot_cublas, "libcublasLt.so.13", "CUDART_13", "cublasLt*")),
    (
        OLDER_CUBLAS[0],
        link_shared_library!(ptxaot_cublas, "libcublas.so.12", "CUDART_12", "cublas[!L]*", "cublasLo*"),
    ),
    (OLDER_CUBLAS[1], link_shared_library!(ptxaot_cublas, "libcublasLt.so.12", "CUDART_12", "cublasLt*")),
    (PRELOAD, ptxaot_embed::include_shared_library!(ptxaot_preload)),
];

/// Other names for them: the linker's, NVML's, and the one under which tinygrad looks for `ptx_run`.
const LINKS: &[(&str, &str)] = &[
    ("libcuda.so", DRIVER),
    ("libcudart.so", RUNTIME),
    ("libcublas.so", CUBLAS[0]),
    ("libcublasLt.so", CUBLAS[1]),
    ("libnvidia-ml.so.1", DRIVER),
    ("libgpuocelot.so", DRIVER),
];

/// The dynamic linker splits its lists of paths at the first three, and expands names after `$`. It has no escapes.
/// nvcc splits at commas, and a linker script's names end at a quote.
pub const SPECIAL_TO_TOOLS: [char; 6] = [':', ';', ' ', '$', ',', '"'];

/// Makes sure that a folder in the cache holds the libraries, and returns it.
pub fn unpack() -> Result<PathBuf> {
    let folder = cache::unpack_avoiding(&SPECIAL_TO_TOOLS, "driver", &[FILES, python::FILES].concat())?;
    for (name, file) in LINKS {
        let link = folder.join(name);
        match symlink(file, &link) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                return Err(Failure::writing(&link, error));
            }
            _ => {}
        }
    }
    Ok(folder)
}
