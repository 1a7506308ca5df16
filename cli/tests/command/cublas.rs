//! How programs come by cuBLAS. `.ci/cublas` tests its functions, against NVIDIA's headers.

#![cfg(target_os = "linux")]

use crate::support::{Folder, in_project};

fn results(version: u32) -> String {
    format!("23 34 31 46\n{version} {version}\nCUBLAS_STATUS_NOT_SUPPORTED\n")
}

fn with_source() -> Folder {
    let folder = Folder::new();
    folder.write("host.c", include_str!("cublas.c"));
    folder
}

#[test]
fn each_version_comes_before_a_programs_own_rpath() {
    let folder = with_source();
    for version in [12, 13] {
        let names = ["cublas", "cublasLt", "cudart"].map(|stem| format!("lib{stem}.so.{version}"));
        let flags = format!("-l:{} -Wl,--disable-new-dtags,-rpath,$PWD", names.join(" -l:"));
        folder.shell(&format!("cc host.c -o host -L$(ptxaot config --driver-dir) {flags}")).exits(0);
        names.iter().for_each(|name| folder.write(name, "another library"));
        folder.shell("ptxaot exec -- ./host").prints(&results(version)).says("cublasXtCreate");
    }
}

#[test]
fn a_whole_program_has_it_only_if_it_calls_it() {
    let folder = with_source();
    folder.shell("ptxaot link cc host.c -lcublas nowhere/libcublasLt.so -lcudart -o host").exits(0);
    folder.shell("env -i ./host").prints(&results(13));
    folder.write("plain.c", "int cudaFree(void *); int main(void) { return cudaFree(0); }");
    folder.shell("ptxaot link cc plain.c -lcublas -o plain && ./plain").exits(0);
    folder.shell("grep -l cublasCreate_v2 host plain").prints("host\n");
}

#[test]
fn it_declares_a_routine_as_the_driver_does() {
    let [ours, theirs] = ["cuda/cublas/src/routine_abi.rs", "cuda/core/src/work/routine_abi.rs"]
        .map(|path| std::fs::read_to_string(in_project(path)).unwrap());
    assert_eq!(ours, theirs);
}
