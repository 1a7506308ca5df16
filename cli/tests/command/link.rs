//! Objects in C programs, with the flags of `ptxaot config`.

use crate::support::{Folder, in_project};
use std::fs;

const FLAGS: &str = "$(ptxaot config --cflags) $(ptxaot config --libs)";
pub const SAXPY_OUTPUT: &str = "y = 0.5, 2.5, 4.5, ..., 1998.5\n";

/// A folder with `saxpy.o` and its `host.c`.
fn with_host() -> Folder {
    let folder = Folder::new();
    fs::copy(in_project("examples/c/host.c"), folder.path("host.c")).unwrap();
    folder.shell("ptxaot saxpy.ptx -o saxpy.o").prints("");
    folder
}

#[test]
fn objects_with_the_same_kernel_link_together_without_a_warning() {
    let line = format!("cc -std=c99 -Wall -Wextra -pedantic host.c other.o saxpy.o {FLAGS} && ./a.out");
    let outcome = with_host().shell(&format!("ptxaot saxpy.ptx -o other.o && {line}")).prints(SAXPY_OUTPUT);
    assert_eq!(outcome.stderr, "");
}

#[test]
fn an_object_links_into_a_shared_library() {
    let folder = with_host();
    folder.write("main.c", "int inner(void); int main(void) { return inner(); }");
    folder.shell(&format!("cc -shared -fPIC -Dmain=inner host.c saxpy.o {FLAGS} -o libinner.so")).exits(0);
    folder.shell("cc main.c ./libinner.so && ./a.out").prints(SAXPY_OUTPUT);
}

#[test]
fn a_damaged_runtime_is_unpacked_again() {
    let folder = with_host();
    folder.shell("set -- $(ptxaot config --libs) && echo damaged > $1").exits(0);
    folder.shell(&format!("cc host.c saxpy.o {FLAGS} && ./a.out")).prints(SAXPY_OUTPUT);
}

#[cfg(target_os = "linux")]
#[test]
fn a_cache_that_cannot_be_written_is_reported() {
    let line = "XDG_CACHE_HOME=$PWD/saxpy.ptx ptxaot config --libs";
    Folder::new().shell(line).exits(1).says("cannot write").says("XDG_CACHE_HOME");
}

/// Runs the host in `tests/objects` with an object that `make` puts in `kernels.o`.
fn check_kernels(make: &str) {
    let (folder, objects) = (Folder::new(), in_project("tests/objects"));
    std::os::unix::fs::symlink(&objects, folder.path("objects")).unwrap();
    let expected = fs::read_to_string(objects.join("expected.txt")).unwrap();
    folder.shell(&format!("{make} && cc objects/host.c kernels.o {FLAGS} && ./a.out")).prints(&expected);
}

#[test]
fn a_new_object_uses_all_of_the_runtime() {
    check_kernels("ptxaot objects/kernels.ptx -o kernels.o");
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[test]
fn the_stored_object_of_each_abi_version_still_runs() {
    for version in 1..=ptxaot_runtime::abi::VERSION {
        check_kernels(&format!("cp objects/x86_64-linux-abi{version}.o kernels.o"));
    }
}
