//! `--header` and `--rust`.

use crate::support::{Folder, Outcome, in_project, module};

/// `copy` stores its other parameters at `out`. The names of the last two kernels differ only by a `$`.
const KERNELS: &str = "
.entry copy(.param .u64 out, .param .s8 small, .param .f64 real, .param .u64 count, .param .b32 bits,
            .param .align 4 .b8 pair[8], .param .u64 .ptr .global .align 8 unused) {
    .reg .u64 %out, %x<5>;
    ld.param.u64 %out, [out];
    ld.param.s8 %x0, [small];
    ld.param.b64 %x1, [real];
    ld.param.u64 %x2, [count];
    ld.param.u32 %x3, [bits];
    ld.param.u32 %x4, [pair + 4];
    st.u64 [%out], %x0;
    st.u64 [%out + 8], %x1;
    st.u64 [%out + 16], %x2;
    st.u64 [%out + 24], %x3;
    st.u64 [%out + 32], %x4;
}
.entry a_b() { ret; }
.entry a$b() { trap; }";

const OUTPUT: &str = "fffffffffffffffd 4004000000000000 10000000000 3f800000 7 0 100\n";

fn with_bindings(ptx: &str) -> Folder {
    let folder = Folder::new();
    folder.write("k.ptx", ptx);
    folder.shell("ptxaot k.ptx -o k.o --header k.h --rust k.rs").prints("");
    folder
}

fn run_c(folder: &Folder, host: &str) -> Outcome {
    folder.write("host.c", host);
    let cc = "cc -O2 -std=c99 -Wall -Wextra -pedantic -Werror host.c k.o $(ptxaot config --cflags --libs)";
    folder.shell(&format!("{cc} && ./a.out"))
}

fn run_rust(folder: &Folder, host: &str) -> Outcome {
    folder.write("host.rs", host);
    std::os::unix::fs::symlink(in_project("runtime/src"), folder.path("runtime")).unwrap();
    let runtime = "rustc --edition 2024 --crate-type rlib --crate-name ptxaot_runtime runtime/lib.rs";
    let host = "rustc --edition 2021 -D warnings host.rs -L . --extern ptxaot_runtime -C link-arg=k.o";
    folder.shell(&format!("{runtime} && {host} && ./host"))
}

#[test]
fn a_c_host_passes_each_kind_of_parameter() {
    let host = r#"
        #include "k.h"
        #include "k.h"
        #include <stdio.h>
        int main(void) {
            ptxaot_dim3 one = {1, 1, 1};
            unsigned long long out[5];
            float bits = 1.0f;
            int pair[2] = {6, 7};
            if (k_launch_copy(one, one, 0, out, -3, 2.5, 1ull << 40, &bits, pair, out)) return 1;
            for (int i = 0; i < 5; i++) printf("%llx ", out[i]);
            printf("%d %d\n", k_launch_a_b(one, one, 0), k_launch_a_b_(one, one, 0));
        }"#;
    run_c(&with_bindings(&module(KERNELS)), host).prints(OUTPUT);
}

#[test]
fn a_rust_host_passes_each_kind_of_parameter() {
    let host = r#"
        mod k;
        fn main() {
            let one = ptxaot_runtime::LaunchOptions::new(1, 1);
            let mut out = [0u64; 5];
            let (bits, pair, null) = (1f32.to_ne_bytes(), [6, 0, 0, 0, 7, 0, 0, 0], std::ptr::null());
            unsafe { k::launch_copy(&one, out.as_mut_ptr().cast(), -3, 2.5, 1 << 40, bits, pair, null) }.unwrap();
            out.iter().for_each(|word| print!("{word:x} "));
            let codes = unsafe { [k::launch_a_b(&one), k::launch_a_b_(&one)] }
                .map(|outcome| outcome.map_or_else(|error| error.code() as i32, |()| 0));
            println!("{} {}", codes[0], codes[1]);
        }"#;
    run_rust(&with_bindings(&module(KERNELS)), host).prints(OUTPUT);
}

const NAMES: &str = include_str!("../bindings/names.ptx");
const NAMES_OUTPUT: &str = "1 2 3 4 5 6 7 8 9 10 -5\n";

#[test]
fn a_c_host_finds_each_name_with_its_types() {
    run_c(&with_bindings(NAMES), include_str!("../bindings/names.c")).prints(NAMES_OUTPUT);
}

#[test]
fn a_rust_host_finds_each_name_with_its_types() {
    run_rust(&with_bindings(NAMES), include_str!("../bindings/names.rs")).prints(NAMES_OUTPUT);
}

#[test]
fn a_launcher_tells_a_newer_object_from_another_one() {
    let host = r#"
        #include "k.h"
        #include <stdio.h>
        int main(void) {
            ptxaot_dim3 one = {1, 1, 1};
            int status = k_launch_a_b(one, one, 0);
            printf("%d %.26s\n", status, ptxaot_last_error());
        }"#;
    let folder = with_bindings(&module(KERNELS));
    folder.write("newer.c", "const unsigned long long k_module[64] = {999};");
    folder.shell("cc -c newer.c -o k.o").exits(0);
    run_c(&folder, host).prints("5 the object has ABI version\n");
    folder.shell("ptxaot saxpy.ptx -o k.o").exits(0);
    run_c(&folder, host).prints("6 the module has no kernel `\n");
}

#[test]
fn a_header_cannot_take_the_names_of_the_runtime() {
    Folder::new().shell("ptxaot saxpy.ptx -o ptxaot.o --header k.h").exits(2).says("<ptxaot.h>");
}
