//! Builds the runtime as a static library. The build script uses this file too.
//!
//! The runtime has no dependencies, so plain `rustc` can build it.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

/// Users link this library into their own programs, so no profile changes these.
const CODEGEN: [&str; 5] =
    ["lto=fat", "codegen-units=1", "panic=abort", "relocation-model=pic", "debuginfo=0"];

/// The C compiler adds these itself, in the form that suits a static or a dynamic link.
const IMPLIED_LIBRARIES: [&str; 2] = ["-lc", "-lgcc_s"];

/// What a library is built for.
#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub target: &'a str,
    pub is_optimized: bool,
}

/// Builds the runtime's `package` into the absolute path `library`, and returns the flags of the system
/// libraries that it needs.
pub fn build_runtime(package: &Path, build: Build, library: &Path) -> io::Result<String> {
    build_static_library(package, "ptxaot_runtime", &[], build, library)
}

/// The same for any package that has no dependencies.
pub fn build_static_library(
    package: &Path,
    name: &str,
    features: &[&str],
    Build { target, is_optimized }: Build,
    library: &Path,
) -> io::Result<String> {
    let mut rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    if Path::new(&rustc).components().count() > 1 {
        rustc = std::path::absolute(rustc)?.into();
    }
    let list = library.with_extension("libraries");
    let output = Command::new(&rustc)
        // With relative paths, the library does not depend on where its sources were.
        .current_dir(package)
        .args(["src/lib.rs", &format!("--crate-name={name}"), "--crate-type=staticlib"])
        .args(["--edition=2024", "--cap-lints=allow", &format!("--target={target}")])
        .args(features.iter().map(|feature| format!("--cfg=feature=\"{feature}\"")))
        .args(CODEGEN.map(|option| format!("-C{option}")))
        .args(is_optimized.then_some("-Copt-level=3"))
        .arg(format!("--print=native-static-libs={}", list.display()))
        .arg("-o")
        .arg(library)
        .output()
        .map_err(|error| io::Error::other(format!("cannot run {}: {error}", rustc.display())))?;
    if !output.status.success() {
        // Without the target's standard library, a thousand errors follow from the first.
        let errors = String::from_utf8_lossy(&output.stderr);
        let first = errors.split("\n\n").next().unwrap_or_default().trim_end();
        return Err(io::Error::other(format!("{} failed ({})\n{first}", rustc.display(), output.status)));
    }
    let list = fs::read_to_string(list)?;
    Ok(Vec::from_iter(list.split_whitespace().filter(|flag| !IMPLIED_LIBRARIES.contains(flag))).join(" "))
}
