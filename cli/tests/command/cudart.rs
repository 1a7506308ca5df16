//! `libcudart.so.13`, as far as `cc` alone can test it. `tests/clients` has the programs that nvcc builds.

#![cfg(target_os = "linux")]

use crate::support::{Folder, in_project};
use std::fs;

const RESULTS: &str = "11 22\ncudaSuccess\ncudaErrorNotSupported\n";

/// A folder with the program `host`, linked with the `flags`, and fatbins for it.
fn with_host(flags: &str) -> Folder {
    let folder = Folder::new();
    folder.write("host.c", include_str!("cudart.c"));
    for name in ["saxpy.fatbin", "saxpy_no_ptx.fatbin"] {
        folder.write(name, fs::read(in_project("tests/containers/samples").join(name)).unwrap());
    }
    folder.shell(&format!("cc host.c -o host -L$(ptxaot config --driver-dir) -lcudart {flags}")).exits(0);
    folder
}

#[test]
fn finds_the_driver_beside_it() {
    let folder = with_host("-Wl,-rpath,$(ptxaot config --driver-dir)");
    assert_eq!(folder.shell("./host saxpy.fatbin").prints(RESULTS).stderr, "");
}

#[test]
fn logs_what_is_not_implemented() {
    let outcome = with_host("").shell("PTXAOT_LOG=1 ptxaot exec -- ./host saxpy.fatbin");
    outcome.prints(RESULTS).says("cudaIpcCloseMemHandle: cudaErrorNotSupported");
}

#[test]
fn explains_a_binary_with_no_ptx() {
    let outcome = with_host("").shell("ptxaot exec -- ./host saxpy_no_ptx.fatbin");
    outcome.prints("1 2\ncudaErrorNoKernelImageForDevice\ncudaErrorNotSupported\n").says("code=compute_");
}

#[test]
fn comes_before_a_programs_own_rpath() {
    let folder = with_host("-Wl,--disable-new-dtags,-rpath,$PWD");
    folder.write("libcudart.so.13", "another runtime");
    folder.shell("ptxaot exec -- ./host saxpy.fatbin").prints(RESULTS);
}
