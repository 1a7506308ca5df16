//! The runtime's header, and its static library for this system or another.

use super::{cache, escaped, rustc};
use crate::failure::{Failure, Result};
use std::fs;
use std::path::PathBuf;

const HEADER: &[u8] = include_bytes!(env!("RUNTIME_HEADER"));
const LIBRARY: &[u8] = include_bytes!(env!("RUNTIME_LIBRARY"));
const SOURCES: &[(&str, &[u8])] = &include!(env!("RUNTIME_SOURCES"));

pub fn cflags() -> Result<String> {
    Ok(format!("-I{}", escaped(&cache::unpack("include", &[("ptxaot.h", HEADER)])?)?))
}

pub struct Library {
    path: PathBuf,
    system_libraries: String,
}

impl Library {
    pub fn for_target(target: Option<&str>) -> Result<Self> {
        match target {
            None | Some(env!("RUNTIME_TARGET")) => Self::carried(),
            Some(target) => Self::built(target),
        }
    }

    pub fn flags(&self) -> Result<String> {
        Ok(format!("{} {}", escaped(&self.path)?, self.system_libraries))
    }

    fn carried() -> Result<Self> {
        let name = file_name(env!("RUNTIME_TARGET"));
        let path = cache::unpack("lib", &[(name, LIBRARY)])?.join(name);
        Ok(Self { path, system_libraries: env!("RUNTIME_SYSTEM_LIBRARIES").into() })
    }

    /// Beside the library lies a receipt: its digest, which shows it whole, and its system libraries.
    fn built(target: &str) -> Result<Self> {
        let folder = cache::folder("lib", (target, SOURCES))?;
        let (path, receipt) = (folder.join(file_name(target)), folder.join("receipt"));
        if let (Ok(library), Ok(receipt)) = (fs::read(&path), fs::read_to_string(&receipt))
            && let Some(system_libraries) = receipt.strip_prefix(&cache::digest(library))
        {
            return Ok(Self { path, system_libraries: system_libraries.trim().into() });
        }
        let (library, system_libraries) = build(target)?;
        cache::store(&path, &library)?;
        cache::store(&receipt, format!("{} {system_libraries}\n", cache::digest(library)).as_bytes())?;
        Ok(Self { path, system_libraries })
    }
}

/// The library's bytes, and its system libraries.
fn build(target: &str) -> Result<(Vec<u8>, String)> {
    let package = cache::unpack("source", SOURCES)?;
    let outcome = tempfile::tempdir_in(&package).and_then(|scratch| {
        let library = scratch.path().join(file_name(target));
        let system_libraries =
            rustc::build_runtime(&package, rustc::Build { target, is_optimized: true }, &library)?;
        Ok((fs::read(library)?, system_libraries))
    });
    outcome.map_err(|error| {
        Failure::invalid(format_args!("cannot build the runtime for `{target}`: {error}"))
            .note("this needs Rust 1.94 or later, and the standard library that `rustup target add` installs")
            .note("RUSTC chooses another compiler")
    })
}

fn file_name(target: &str) -> &'static str {
    if target.ends_with("-msvc") { "ptxaot.lib" } else { "libptxaot.a" }
}
