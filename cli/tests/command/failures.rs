//! Kernels that fail under `ptxaot run`.

use crate::arrays::with_arrays;
use crate::support::{ENGINES, Folder, module};

#[test]
fn a_trap_has_status_4_and_saves_nothing() {
    let folder = Folder::new();
    folder.write("k.ptx", module(".entry k(.param .u64 out) { trap; }"));
    for engine in ENGINES {
        let line = format!("ptxaot run k.ptx --engine {engine} --grid 3 --block 40 out:z.npy:u8:1");
        folder.shell(&line).exits(4).says("trap");
        assert!(!folder.path("z.npy").exists());
    }
}

#[test]
fn a_bad_access_has_status_4_and_saves_nothing() {
    let folder = with_arrays();
    let before = folder.read("y.npy");
    for engine in ENGINES {
        let saxpy =
            |words| folder.shell(&format!("ptxaot run saxpy.ptx --engine {engine} {words} inout:y.npy"));
        let fails =
            |words| saxpy(words).exits(4).says("kernel `saxpy` made a bad memory access").says("--sanitize");
        fails("--grid 1 --block 65 s32:65 f32:2 out:z.npy:f32:65")
            .says("byte 256 of y.npy, whose data has 16 bytes");
        saxpy("--grid 1 --block 1 s32:1 f32:2 u64:0").exits(4).says("address 0x0");
        fails("--grid 5000 --block 256 s32:1000000 f32:2 u64:0xdead000000000000");
    }
    assert_eq!(folder.read("y.npy"), before);
}

#[test]
fn a_bad_access_is_reported_from_any_worker() {
    let folder = Folder::new();
    // The launching thread never leaves its first block, and every other worker faults.
    let kernel = "
        .entry k() {
            .reg .u32 %r; .reg .pred %p;
            mov.u32 %r, %smid;
            setp.ne.u32 %p, %r, 0;
            @%p st.global.u32 [0x10000], 1;
        wait:
            bra wait;
        }";
    folder.write("k.ptx", module(kernel));
    for engine in ENGINES {
        let line =
            format!("PTXAOT_THREADS=4 ptxaot run k.ptx --engine {engine} --grid 1000 --block 1 --timeout 60");
        folder.shell(&line).exits(4).says("at address 0x10000").says("--sanitize");
    }
}

#[test]
fn a_timeout_ends_an_endless_kernel_and_saves_nothing() {
    let folder = with_arrays();
    let before = folder.read("y.npy");
    let kernel = "
        .entry k(.param .u64 y, .param .u64 z) {
            .reg .u64 %y;
            ld.param.u64 %y, [y];
        again:
            st.global.u32 [%y], 7;
            bra again;
        }";
    folder.write("k.ptx", module(kernel));
    for mode in ["--engine native", "--engine interp", "--sanitize"] {
        let line =
            format!("ptxaot run k.ptx {mode} --grid 1 --block 1 inout:y.npy out:z.npy:u8:1 --timeout 0.1");
        folder.shell(&line).exits(4).says("kernel `k` timed out after 0.1 s").says("0 of 1 block");
    }
    assert_eq!(folder.read("y.npy"), before);
    assert!(!folder.path("z.npy").exists());
    folder.shell("ptxaot run saxpy.ptx --grid 1 --block 1 s32:0 f32:0 u64:0 u64:0 --timeout 1e9").prints("");
}

#[test]
fn the_sanitizer_knows_each_array_by_its_name_and_exact_size() {
    let folder = with_arrays();
    let before = folder.read("y.npy");
    let saxpy = |words| folder.shell(&format!("ptxaot run saxpy.ptx --sanitize --grid 1 --block 8 {words}"));
    saxpy("s32:5 f32:2 out:z.npy:f32:5 inout:y.npy").exits(4).says("out-of-bounds").says("`y.npy`");
    saxpy("s32:4 f32:2 in+4:x.npy inout:y.npy --engine interp").exits(4).says("`x.npy`");
    assert_eq!(folder.read("y.npy"), before);
    assert!(!folder.path("z.npy").exists());
    saxpy("s32:4 f32:2 in:x.npy out:-:f32:4 --repeat 2").prints("argument 4 = [2.0, 4.0, 6.0, 8.0]\n");
}

#[test]
fn a_seed_chooses_a_schedule_and_repeats_try_the_next() {
    let folder = Folder::new();
    // It traps unless the blocks run in order.
    let kernel = "
        .global .u32 turn;
        .entry k() {
            .reg .u32 %turn, %block; .reg .pred %p;
            atom.global.add.u32 %turn, [turn], 1;
            mov.u32 %block, %ctaid.x;
            setp.ne.u32 %p, %turn, %block;
            @%p trap;
        }";
    folder.write("k.ptx", module(kernel));
    let run = |words: &str| folder.shell(&format!("ptxaot run k.ptx --sanitize --grid 64 --block 1 {words}"));
    run("").prints("");
    let found = run("--repeat 20").exits(4).stderr;
    let (report, seed) = found.split_once("note: that was run").unwrap();
    let (_, seed) = seed.trim_end().split_once("with ").unwrap();
    let seed = seed.lines().next().unwrap();
    assert!(run(seed).exits(4).stderr.starts_with(report));
}
