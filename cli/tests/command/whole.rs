//! Whole programs, as far as `cc` alone can test them. `.ci/builds` has those that nvcc builds.

#![cfg(target_os = "linux")]

use crate::support::{Folder, in_project};
use std::fs;

const RESULTS: &str = "11 22\ncudaSuccess\ncudaErrorNotSupported\n";

/// A folder with `host.c`, and two fatbins that are each also in an object, as nvcc would put them.
fn with_objects() -> Folder {
    let folder = Folder::new();
    folder.write("host.c", include_str!("cudart.c"));
    for name in ["saxpy", "saxpy_no_ptx"] {
        let fatbin = format!("{name}.fatbin");
        folder.write(&fatbin, fs::read(in_project("tests/containers/samples").join(&fatbin)).unwrap());
        let sections =
            format!(".section .note.GNU-stack,\"\"\n.section .nv_fatbin,\"a\"\n.incbin \"{fatbin}\"\n");
        folder.write(&format!("{name}.s"), sections);
        folder.shell(&format!("cc -c {name}.s")).exits(0);
    }
    folder
}

#[test]
fn a_program_runs_only_what_was_compiled_for_it() {
    let folder = with_objects();
    folder.shell("ar rc libk.a saxpy.o && ptxaot --cudart libk.a -g -o cpu.o").exits(0);
    folder.shell("cc host.c cpu.o $(ptxaot config --libs --cudart) -o host && rm -r .cache").exits(0);
    assert_eq!(folder.shell("env -i ./host saxpy.fatbin").prints(RESULTS).stderr, "");
    let other = folder.shell("./host saxpy_no_ptx.fatbin").says("were not compiled ahead of time");
    other.prints("1 2\ncudaErrorNoKernelImageForDevice\ncudaErrorNotSupported\n");
    folder.shell("ptxaot exec --sanitize ./host saxpy.fatbin").exits(4).says("compiled ahead of time");
}

#[test]
fn a_link_gets_the_runtime_and_the_kernels() {
    let folder = with_objects();
    folder
        .shell("ptxaot link cc -c host.c && ptxaot link cc host.o saxpy.o -lcudart -lcuda -o host")
        .exits(0);
    folder.shell("./host saxpy.fatbin").prints(RESULTS);
    // A failure leaves the program as it was.
    folder.shell("ptxaot link cc host.o saxpy_no_ptx.o -o host").exits(1).says("host has no PTX");
    folder.shell("ptxaot link cc host.o -lmissing -o host").exits(1).says("-lmissing");
    folder.shell("./host saxpy.fatbin").prints(RESULTS);
}

#[test]
fn a_link_is_known_however_it_is_written() {
    let folder = with_objects();
    folder.write("compile", "-c");
    folder.shell("ptxaot link cc @compile host.c -o host.o && ar rc libhost.a host.o").exits(0);
    folder.write("inner", "'nowhere/libcudart.so.13'\r\n-o \"my \"own\\ host\r\n");
    folder.write("outer", "host.o @inner saxpy.o");
    for (arguments, program) in [
        ("saxpy.o libhost.a", "a.out"),
        ("host.o saxpy.o -Xlinker -E -o exporting", "exporting"),
        ("@outer", "my own host"),
    ] {
        folder.shell(&format!("ptxaot link cc {arguments} && './{program}' saxpy.fatbin")).prints(RESULTS);
    }
}

#[test]
fn a_script_that_stands_for_nvcc_does_not_run_itself_forever() {
    let folder = Folder::new();
    folder.write("wrapper", "#!/bin/sh\nexec ptxaot nvcc \"$@\"\n");
    folder.shell("chmod +x wrapper && NVCC=./wrapper ./wrapper a.cu").exits(1).says("./wrapper runs");
}

#[test]
fn what_cannot_be_compiled_is_refused() {
    let folder = with_objects();
    folder.shell("ptxaot --cudart saxpy_no_ptx.o -o cpu.o").exits(1).says("code=compute_80");
    folder.shell("ptxaot --cudart saxpy.ptx -o cpu.o").exits(1).says("`nvcc -c`");
    folder
        .shell("ptxaot --cudart saxpy.o -o cpu.o --target x86_64-apple-darwin")
        .exits(2)
        .says("only for Linux");
    folder.shell("ptxaot --cudart saxpy.o -o cpu.o --header cpu.h").exits(2);
    folder.shell("NVCC=./missing ptxaot nvcc a.cu").exits(1).says("cannot run ./missing");
    assert!(!folder.path("cpu.o").exists());
}

#[test]
fn nvcc_gets_its_own_arguments() {
    let line = "NVCC=echo ptxaot nvcc --version -ccbin=clang++-18 -arch=native -o app --help";
    let arguments = Folder::new().shell(line).exits(0).stdout;
    let rest = "/clang++-18 --version -o app --help -gencode=arch=compute_80,code=sm_80 -gencode=";
    assert!(arguments.starts_with("-ccbin /") && arguments.contains(rest), "{arguments}");
}

#[test]
fn nvidia_smi_describes_the_device() {
    let smi = |arguments| {
        Folder::new().shell(&format!("ptxaot exec --compute-capability 8.9 nvidia-smi {arguments}"))
    };
    smi("--query-gpu=name,compute_cap --format=csv,noheader").prints("ptxaot CPU, 8.9\n");
    smi("-i 0 --query-gpu=count,fan.speed --format=csv").prints("count, fan.speed\n1, [N/A]\n");
    smi("--query-gpu=nonsense --format=csv").exits(2).says("no field `nonsense`");
}
