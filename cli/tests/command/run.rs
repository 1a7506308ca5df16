//! `ptxaot run`: arguments, `.npy` files and failures, on both engines.

use crate::support::{ENGINES, Folder, module};

/// A `.npy` file as numpy writes it.
fn npy(dtype: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
}

fn floats(shape: &str, values: [f32; 4]) -> Vec<u8> {
    npy("<f4", shape, values.map(f32::to_le_bytes).as_flattened())
}

/// A folder with `x.npy` and `y.npy`.
fn with_arrays() -> Folder {
    let folder = Folder::new();
    folder.write("x.npy", floats("(4,)", [1.0, 2.0, 3.0, 4.0]));
    folder.write("y.npy", floats("(2, 2)", [0.5; 4]));
    folder
}

#[test]
fn arrays_are_read_and_written() {
    for engine in ENGINES {
        let folder = with_arrays();
        let saxpy = |arguments| {
            folder
                .shell(&format!("ptxaot run saxpy.ptx --engine {engine} --grid 2 --block 3 {arguments}"))
                .prints("");
        };
        saxpy("s32:4 f32:-2 in:x.npy inout:y.npy");
        assert_eq!(folder.read("y.npy"), floats("(2, 2)", [-1.5, -3.5, -5.5, -7.5]));
        saxpy("bytes:03000000 f32:10 in:x.npy out:z.npy:f32:4");
        assert_eq!(folder.read("z.npy"), floats("(4,)", [10.0, 20.0, 30.0, 0.0]));
        saxpy("s32:4 f32:1 in:y.npy in:x.npy");
        assert_eq!(folder.read("x.npy"), floats("(4,)", [1.0, 2.0, 3.0, 4.0]));
    }
}

#[test]
fn a_file_named_twice_is_one_aligned_buffer() {
    let folder = with_arrays();
    let kernel = "
        .entry k(.param .u64 a, .param .u64 b) {
            .reg .u64 %a, %b, %low;
            ld.param.u64 %a, [a];
            ld.param.u64 %b, [b];
            and.b64 %low, %a, 255;
            sub.u64 %a, %a, %b;
            st.global.v2.u64 [%b], {%a, %low};
        }";
    folder.write("k.ptx", module(kernel));
    folder.shell("ptxaot run k.ptx --grid 1 --block 1 in:x.npy inout:./x.npy").prints("");
    assert_eq!(folder.read("x.npy"), floats("(4,)", [0.0; 4]));
}

#[test]
fn a_launch_that_is_wrong_changes_no_file() {
    let folder = with_arrays();
    let before = folder.read("y.npy");
    folder.write("swapped.npy", npy(">f4", "(1,)", &[0; 4]));
    folder.write("short.npy", npy("<f4", "(4,)", &[0; 4]));
    for (words, status, message) in [
        ("--block 4 s32:4 f32:2 inout:y.npy", 1, "saxpy_param_3: 8 bytes"),
        ("--block 4 s32:4 f64:2 in:x.npy inout:y.npy", 1, "must have 4 bytes, not 8"),
        ("--block 2048 s32:4 f32:2 in:x.npy inout:y.npy", 1, "2048"),
        ("--block 4 s32:4 f32:2 in:absent.npy inout:y.npy", 1, "cannot read absent.npy"),
        ("--block 4 s32:4 f32:2 in:saxpy.ptx inout:y.npy", 1, "not a .npy file"),
        ("--block 4 s32:4 f32:2 in:swapped.npy inout:y.npy", 1, "big-endian"),
        ("--block 4 s32:4 f32:2 in:short.npy inout:y.npy", 1, "4 bytes of data"),
        ("--block 4 s32:4 f32:2 out:z.npy:f64:9999999999999999 inout:y.npy", 1, "too large"),
        ("--block 4 s32:4 f32:2 out:absent/z.npy:f32:4 inout:y.npy", 1, "cannot write"),
        ("--block 4 s32:4 f32:2 out:saxpy.ptx:f32:4 inout:y.npy", 2, "also an input"),
        ("--block 4 s32:4.5 f32:2 in:x.npy inout:y.npy", 2, "not an integer"),
        ("--block 4 4 f32:2 in:x.npy inout:y.npy", 2, "expected KIND:VALUE"),
        ("--block 4x4 s32:4 f32:2 in:x.npy inout:y.npy", 2, "with commas"),
        ("--block 4 --sanitize s32:4 f32:2 in:x.npy inout:y.npy", 2, "--sanitize"),
    ] {
        folder.shell(&format!("ptxaot run saxpy.ptx --grid 1 {words}")).exits(status).says(message);
    }
    assert_eq!(folder.read("y.npy"), before);
    assert!(!folder.path("z.npy").exists());
}

#[test]
fn one_of_several_kernels_must_be_chosen() {
    let folder = Folder::new();
    folder.write("k.ptx", module(".entry first() { trap; } .entry second() { ret; }"));
    folder.shell("ptxaot run k.ptx --grid 1 --block 1").exits(2).says("first").says("second");
    folder.shell("ptxaot run k.ptx --grid 1 --block 1 --kernel second").prints("");
}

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
        let fails = |words| saxpy(words).exits(4).says("kernel `saxpy` made a bad memory access");
        fails("--grid 1 --block 65 s32:65 f32:2 out:z.npy:f32:65")
            .says("byte 256 of y.npy, whose data has 16 bytes");
        saxpy("--grid 1 --block 1 s32:1 f32:2 u64:0").exits(4).says("address 0x0");
        fails("--grid 5000 --block 256 s32:1000000 f32:2 u64:0xdead000000000000");
    }
    assert_eq!(folder.read("y.npy"), before);
}

#[test]
fn a_launch_may_give_the_shape_of_its_clusters() {
    let folder = Folder::new();
    let kernel = "
        .entry k(.param .u64 sum) {
            .reg .u64 %sum; .reg .u32 %rank;
            ld.param.u64 %sum, [sum];
            mov.u32 %rank, %cluster_ctarank;
            red.global.add.u32 [%sum], %rank;
        }";
    folder.write("k.ptx", module(kernel));
    for engine in ENGINES {
        let launch = format!("--engine {engine} --grid 4,2 --cluster 2,2 --block 1 out:n.npy:u32:1");
        folder.shell(&format!("ptxaot run k.ptx {launch}")).prints("");
        assert_eq!(folder.read("n.npy"), npy("<u4", "(1,)", &[12, 0, 0, 0]));
    }
}

#[test]
fn a_cooperative_launch_lets_blocks_wait_for_each_other() {
    let folder = Folder::new();
    let kernel = "
        .entry k(.param .u64 arrived) {
            .reg .u64 %arrived; .reg .u32 %count; .reg .pred %waiting;
            ld.param.u64 %arrived, [arrived];
            red.global.add.u32 [%arrived], 1;
        wait:
            ld.volatile.global.u32 %count, [%arrived];
            setp.lt.u32 %waiting, %count, 9;
            @%waiting bra wait;
        }";
    folder.write("k.ptx", module(kernel));
    for engine in ENGINES {
        let launch = format!("--engine {engine} --cooperative --grid 9 --block 1 out:n.npy:u32:1");
        folder.shell(&format!("PTXAOT_THREADS=1 ptxaot run k.ptx {launch}")).prints("");
        assert_eq!(folder.read("n.npy"), npy("<u4", "(1,)", &[9, 0, 0, 0]));
    }
}
