//! Prepares the runtime for the command to carry: its header, its static library and its sources.
//!
//! Cargo has no stable way to depend on another package's `staticlib`, and `cargo install` keeps
//! only binaries.

#[path = "src/config/link_cudart.rs"]
mod link_cudart;
#[path = "src/config/rustc.rs"]
mod rustc;
#[path = "src/whole/workspace.rs"]
mod workspace;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    let runtime = PathBuf::from(env::var("DEP_PTXAOT_RUNTIME_ROOT")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target = env::var("TARGET")?;
    // Optimizing the libraries takes a minute, which a debug build or a check should not wait for.
    let build = rustc::Build { target: &target, is_optimized: env::var("OPT_LEVEL")? != "0" };
    let header = runtime.join("include/ptxaot.h");
    println!("cargo::rerun-if-changed={}", runtime.join("src").display());

    let library = out.join("libptxaot.a");
    let system_libraries = rustc::build_runtime(&runtime, build, &library).map_err(|error| {
        eprintln!("{error}");
        "cannot build the runtime"
    })?;

    let sources = out.join("sources.rs");
    let entries = files_under(&runtime, "src")?
        .into_iter()
        .map(|name| format!("({name:?}, include_bytes!({:?})),\n", runtime.join(&name)));
    fs::write(&sources, format!("[\n{}]\n", String::from_iter(entries)))?;

    println!("cargo::rustc-env=RUNTIME_HEADER={}", header.display());
    println!("cargo::rustc-env=RUNTIME_LIBRARY={}", library.display());
    println!("cargo::rustc-env=RUNTIME_SOURCES={}", sources.display());
    println!("cargo::rustc-env=RUNTIME_SYSTEM_LIBRARIES={system_libraries}");
    println!("cargo::rustc-env=RUNTIME_TARGET={target}");

    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        link_cudart::build(build, &out)?;
        let sources = out.join("cudart_sources.rs");
        fs::write(&sources, workspace::listing()?)?;
        println!("cargo::rustc-env=CUDART_SOURCES={}", sources.display());
    }
    Ok(())
}

/// The files in a folder of `root` and below it, in order and relative to `root`.
fn files_under(root: &Path, folder: &str) -> io::Result<Vec<String>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(root.join(folder))? {
        let name = format!("{folder}/{}", entry?.file_name().display());
        if root.join(&name).is_dir() {
            files.extend(files_under(root, &name)?);
        } else {
            files.push(name);
        }
    }
    files.sort();
    Ok(files)
}
