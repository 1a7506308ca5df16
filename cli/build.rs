//! Builds the runtime as a static library, for the command to carry.
//!
//! Cargo has no stable way to depend on another package's `staticlib`, and `cargo install` keeps
//! only binaries. The runtime has no dependencies, so plain `rustc` can build it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Users link this library into their own programs, so it is the same in every profile.
const CODEGEN: [&str; 6] =
    ["opt-level=3", "lto=fat", "codegen-units=1", "panic=abort", "relocation-model=pic", "debuginfo=0"];

/// The C compiler adds these itself, in the form that suits a static or a dynamic link.
const IMPLIED_LIBRARIES: [&str; 2] = ["-lc", "-lgcc_s"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runtime = PathBuf::from(env::var("DEP_PTXAOT_RUNTIME_ROOT")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let header = runtime.join("include/ptxaot.h");
    let library = out.join("libptxaot.a");
    let system_libraries = out.join("system-libraries");
    println!("cargo::rerun-if-changed={}", runtime.join("src").display());
    println!("cargo::rerun-if-changed={}", header.display());

    let status = Command::new(env::var("RUSTC")?)
        .current_dir(&runtime)
        .args(["src/lib.rs", "--crate-name=ptxaot_runtime", "--crate-type=staticlib"])
        .args(["--edition=2024", "--cap-lints=allow", "--target", &env::var("TARGET")?])
        .args(CODEGEN.map(|option| format!("-C{option}")))
        .arg(format!("--print=native-static-libs={}", system_libraries.display()))
        .arg("-o")
        .arg(&library)
        .status()?;
    if !status.success() {
        return Err(format!("rustc could not build the runtime: {status}").into());
    }

    let mut hasher = DefaultHasher::new();
    (fs::read(&header)?, fs::read(&library)?).hash(&mut hasher);
    let system_libraries = fs::read_to_string(system_libraries)?;
    let system_libraries: Vec<_> =
        system_libraries.split_whitespace().filter(|flag| !IMPLIED_LIBRARIES.contains(flag)).collect();

    println!("cargo::rustc-env=RUNTIME_HEADER={}", header.display());
    println!("cargo::rustc-env=RUNTIME_LIBRARY={}", library.display());
    println!("cargo::rustc-env=RUNTIME_HASH={:016x}", hasher.finish());
    println!("cargo::rustc-env=RUNTIME_SYSTEM_LIBRARIES={}", system_libraries.join(" "));
    Ok(())
}
