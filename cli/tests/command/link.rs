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

/// A kernel `put` that stores `value`, after kernels of these other names.
#[cfg(target_os = "linux")]
fn put(value: u32, others: &[&str]) -> String {
    let others: String = others.iter().map(|name| format!(".entry {name}() {{ ret; }}\n")).collect();
    crate::support::module(&format!(
        "{others} .entry put(.param .u64 p) {{ .reg .b64 a; ld.param.u64 a, [p]; st.global.u32 [a], {value}; }}"
    ))
}

#[cfg(target_os = "linux")]
#[test]
fn libraries_whose_descriptors_share_a_name_each_run_their_own_kernels() {
    let folder = Folder::new();
    let library = |file: &str, ptx: String| {
        folder.write("k.ptx", ptx);
        folder.shell(&format!("ptxaot k.ptx -o k.o && cc -shared k.o -o {file}")).exits(0);
    };
    let host = r#"
        #include <dlfcn.h>
        #include <ptxaot.h>
        #include <stdio.h>
        extern const ptxaot_module k_module;
        static int put(const ptxaot_module *module) {
            ptxaot_dim3 one = {1, 1, 1};
            int value = 0, *pointer = &value;
            ptxaot_launch(ptxaot_module_kernel(module, "put"), one, one, 0, (void *[]){&pointer});
            return value;
        }
        int main(void) {
            printf("%d %d\n", put(&k_module), put(dlsym(dlopen("./plugin.so", RTLD_NOW), "k_module")));
        }"#;
    folder.write("host.c", host);
    library("linked.so", put(7, &[]));
    library("plugin.so", put(8, &[]));
    folder.shell(&format!("cc host.c ./linked.so {FLAGS} -ldl && ./a.out")).prints("7 8\n");
    // The program is not linked again.
    library("linked.so", put(9, &["a", "b", "c"]));
    assert_eq!(folder.shell("./a.out").prints("9 8\n").stderr, "");
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_crash_handler_unwinds_from_a_kernel_to_main() {
    let folder = Folder::new();
    folder.write("k.ptx", put(1, &[]));
    let host = r#"
        #include <execinfo.h>
        #include <ptxaot.h>
        #include <signal.h>
        #include <unistd.h>
        extern const ptxaot_module k_module;
        static void report(int signal) {
            void *frames[64];
            backtrace_symbols_fd(frames, backtrace(frames, 64), 1);
            _exit(0);
        }
        int main(void) {
            ptxaot_dim3 one = {1, 1, 1};
            int *null = 0;
            signal(SIGSEGV, report);
            return ptxaot_launch(ptxaot_module_kernel(&k_module, "put"), one, one, 0, (void *[]){&null});
        }"#;
    folder.write("host.c", host);
    let line = format!("ptxaot k.ptx -o k.o && cc -rdynamic host.c k.o {FLAGS} && ./a.out");
    let trace = folder.shell(&line).exits(0).stdout;
    assert!(trace.contains("(main+"), "{trace}");
}

#[test]
fn a_damaged_runtime_is_unpacked_again() {
    let folder = with_host();
    folder.shell("set -- $(ptxaot config --libs) && echo damaged > $1").exits(0);
    folder.shell(&format!("cc host.c saxpy.o {FLAGS} && ./a.out")).prints(SAXPY_OUTPUT);
}

/// Sets a cache that cannot be made, and a temporary folder.
#[cfg(target_os = "linux")]
const NO_CACHE: &str = "mkdir -p -m 1777 tmp && export XDG_CACHE_HOME=$PWD/saxpy.ptx TMPDIR=$PWD/tmp";

#[cfg(target_os = "linux")]
#[test]
fn a_private_temporary_folder_stands_in_for_the_cache() {
    let folder = with_host();
    folder.shell(&format!("{NO_CACHE} && cc host.c saxpy.o {FLAGS} && ./a.out")).prints(SAXPY_OUTPUT);
    folder.shell("stat -c %a tmp/ptxaot-$(id -u)").prints("700\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_temporary_folder_that_others_could_change_is_refused() {
    for (setup, reason) in [
        ("mkdir -m 777 tmp/ptxaot-$(id -u)", "this user's alone"),
        ("mkdir -m 700 other && ln -s ../other tmp/ptxaot-$(id -u)", "this user's alone"),
        ("chmod 0777 tmp", "other users can replace"),
    ] {
        let line = format!("{NO_CACHE} && {setup} && ptxaot config --libs");
        Folder::new().shell(&line).exits(1).says(reason).says("XDG_CACHE_HOME");
    }
}

/// Each folder of stored objects, and the first ABI version that it has.
const STORED: [(&str, u32); 2] = [("tests/objects", 1), ("tests/objects/loops", 2)];

/// Runs the host in `objects` with an object that `make` puts in `kernels.o`.
fn check_kernels(objects: &str, make: &str) {
    let (folder, objects) = (Folder::new(), in_project(objects));
    std::os::unix::fs::symlink(&objects, folder.path("objects")).unwrap();
    let expected = fs::read_to_string(objects.join("expected.txt")).unwrap();
    folder.shell(&format!("{make} && cc objects/host.c kernels.o {FLAGS} && ./a.out")).prints(&expected);
}

#[test]
fn a_new_object_uses_all_of_the_runtime() {
    for (objects, _) in STORED {
        check_kernels(objects, "ptxaot objects/kernels.ptx -o kernels.o");
    }
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[test]
fn the_stored_object_of_each_abi_version_still_runs() {
    for (objects, first) in STORED {
        for version in first..=ptxaot_runtime::abi::VERSION {
            check_kernels(objects, &format!("cp objects/x86_64-linux-abi{version}.o kernels.o"));
        }
    }
}

/// The far end of the array lies beyond what the runtime's own code could reach past.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn a_huge_global_with_a_few_values_takes_no_room() {
    let folder = Folder::new();
    let ptx = "
        .global .u32 small = 7;
        .global .align 8 .b8 mixed[100000] = {1, 0xff(small), 2};
        .global .u32 huge[2][300000000] = {{1, 0, 0, 4}, {0}};
        .entry k() { .reg .u32 r; ld.global.u32 r, [huge + 12]; st.global.u32 [huge + 2399999996], r; }";
    folder.write("k.ptx", crate::support::module(ptx));
    let host = r#"
        #include <ptxaot.h>
        #include <stdio.h>
        extern const ptxaot_module k_module;
        int main(void) {
            ptxaot_dim3 one = {1, 1, 1};
            int status = ptxaot_launch(ptxaot_module_kernel(&k_module, "k"), one, one, 0, NULL);
            unsigned *huge = ptxaot_module_global(&k_module, "huge", NULL);
            unsigned char *mixed = ptxaot_module_global(&k_module, "mixed", NULL);
            unsigned char low = (unsigned char)(size_t)ptxaot_module_global(&k_module, "small", NULL);
            printf("%u %u %u %d %d %d\n", huge[0], huge[1], huge[599999999], mixed[0], mixed[1] == low, mixed[2]);
            return status;
        }"#;
    folder.write("host.c", host);
    folder.shell(&format!("ptxaot k.ptx -o k.o && cc host.c k.o {FLAGS} && ./a.out")).prints("1 0 4 1 1 2\n");
    assert!(folder.read("k.o").len() < 10_000);
}
