//! Compiles the kernel with the `ptxaot` on the path, or with the one that `PTXAOT` names.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const PTX: &str = "../saxpy.ptx";

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let (object, bindings) = (out.join("saxpy.o"), out.join("saxpy.rs"));
    let status = Command::new(env::var_os("PTXAOT").unwrap_or("ptxaot".into()))
        .arg(PTX)
        .arg("-o")
        .arg(&object)
        .arg("--rust")
        .arg(bindings)
        .status()
        .expect("ptxaot is installed");
    assert!(status.success(), "ptxaot failed");

    println!("cargo::rustc-link-arg={}", object.display());
    println!("cargo::rerun-if-changed={PTX}");
    println!("cargo::rerun-if-env-changed=PTXAOT");
}
