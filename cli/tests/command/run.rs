//! `ptxaot run`: arguments and launches, on both engines.

use crate::arrays::{floats, npy, with_arrays};
use crate::support::{ENGINES, Folder, module};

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
    for (words, status, message) in [
        ("--block 4 s32:4 f32:2 inout:y.npy", 1, "takes 4 arguments, not 3"),
        ("--block 4 s32:4 f64:2 in:x.npy inout:y.npy", 1, "argument 2 must have 4 bytes, not 8"),
        ("--block 2048 s32:4 f32:2 in:x.npy inout:y.npy", 1, "2048"),
        ("--block 4 s32:4 f32:2 in:absent.npy inout:y.npy", 1, "cannot read absent.npy"),
        ("--block 4 s32:4 f32:2 out:z.npy:f64:9999999999999999 inout:y.npy", 1, "too large"),
        ("--block 4 s32:4 f32:2 out:absent/z.npy:f32:4 inout:y.npy", 1, "cannot write"),
        ("--block 4 s32:4 f32:2 out:saxpy.ptx:f32:4 inout:y.npy", 2, "also an input"),
        ("--block 4 s32:4.5 f32:2 in:x.npy inout:y.npy", 2, "not an integer"),
        ("--block 4 4 f32:2 in:x.npy inout:y.npy", 2, "expected KIND:VALUE"),
        ("--block 4x4 s32:4 f32:2 in:x.npy inout:y.npy", 2, "with commas"),
        ("--block 4 s32:4 f32:2 in+17:x.npy inout:y.npy", 1, "offset 17 is past the 16 bytes of x.npy"),
        ("--block 4 s32:4 f32:2 in+-4:x.npy inout:y.npy", 2, "not a count of bytes"),
        ("--block 4 s32:4 f32+4:2 in:x.npy inout:y.npy", 2, "take an offset"),
        ("--block 4 s32:4 f32:2 out:y.npy:u32:4 inout:y.npy", 1, "4 elements of type u32"),
        ("--block 4 s32:4 f32:2 out:z.npy:bf16:8 inout:y.npy", 2, "no bf16 type"),
        ("--block 4 s32:4 f32:2 in:x.npy inout:y.npy --print z.npy", 2, "no ARG names that file"),
        ("--block 4 s32:4 f32:2 in:x.npy inout:y.npy --seed 1", 2, "--sanitize"),
        ("--block 4 s32:4 f32:2 in:x.npy inout:y.npy --repeat 0", 2, "--repeat"),
        ("--block 4 s32:4 f32:2 in:x.npy inout:y.npy --timeout 0", 2, "above zero"),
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
fn a_chosen_kernel_may_launch_another() {
    let folder = Folder::new();
    folder.write("k.ptx", include_str!("../../../tests/ptx/polling/children.ptx"));
    for engine in ENGINES {
        let run = format!("ptxaot run k.ptx --engine {engine} --kernel family --grid 1 --block 1");
        folder.shell(&format!("{run} out:-:u32:1")).prints("argument 1 = [90]\n");
    }
}

#[test]
fn a_kernel_may_be_chosen_by_its_demangled_name() {
    let folder = Folder::new();
    let kernels =
        ".entry _ZN2ns4fillIfEEvv() { trap; } .entry _ZN2ns4fillIdEEvv() { ret; } .entry _Z4idlev() { ret; }";
    folder.write("k.ptx", module(kernels));
    let run = |name: &str| folder.shell(&format!("ptxaot run k.ptx --grid 1 --block 1 --kernel '{name}'"));
    for name in ["idle", "idle()", "fill<double>", "ns::fill<double>()", "_ZN2ns4fillIdEEvv"] {
        run(name).prints("");
    }
    run("fill<float>").exits(4);
    run("fill").exits(1).says("several kernels").says("ns::fill<float>()").says("ns::fill<double>()");
    run("fil").exits(1).says("no kernel named `fil`").says("idle()");
}

#[test]
fn wrong_arguments_show_the_signature() {
    let folder = Folder::new();
    let outcome =
        folder.shell("ptxaot run saxpy.ptx --grid 1 --block 1 out:-:u8:1 f32:1 u64:0 u64:0").exits(1);
    let expected = "\
error: argument 1 must have 4 bytes, not 8: an array is passed as a pointer
note: the parameters of `saxpy` are:
  1.  u32      4 bytes  saxpy_param_0
  2.  f32      4 bytes  saxpy_param_1
  3.  pointer  8 bytes  saxpy_param_2
  4.  pointer  8 bytes  saxpy_param_3
";
    assert_eq!(outcome.stderr, expected);
}

#[test]
fn a_likely_slip_gets_a_warning() {
    let folder = with_arrays();
    folder.write("d.npy", npy("<f8", "(1,)", &[0; 8]));
    let kernel = "
        .extern .shared .b8 rest[];
        .entry _Z1kfiPf(.param .f32 a, .param .u32 n, .param .u64 x) { st.shared.u8 [rest], 0; }";
    folder.write("k.ptx", module(kernel));
    let run = |words| folder.shell(&format!("ptxaot run k.ptx --grid 1 --block 1 {words}"));
    for words in ["--shared 1 f32:1 s32:1 in:x.npy", "--shared 1 b32:1 bytes:00000000 out:z.npy:u8:4"] {
        assert_eq!(run(words).prints("").stderr, "");
    }
    run("--shared 1 s32:1 f32:1 in:d.npy")
        .prints("")
        .says("argument 1 is s32, but the kernel takes f32")
        .says("argument 2 is f32, but the kernel takes u32")
        .says("argument 3 is an array of f64, but the kernel takes an array of f32");
    run("f32:1 s32:1 in:x.npy").says("give its size with --shared");
    run("f32:1 i32:1 in:x.npy").exits(2).says("spelled `s32`");
}

#[test]
fn a_pointer_may_start_inside_its_array() {
    for engine in ENGINES {
        let folder = with_arrays();
        let saxpy = |words| {
            folder.shell(&format!("ptxaot run saxpy.ptx --engine {engine} --grid 1 --block 2 {words}"))
        };
        saxpy("s32:2 f32:10 in:x.npy inout+8:x.npy").prints("");
        assert_eq!(folder.read("x.npy"), floats("(4,)", [1.0, 2.0, 13.0, 24.0]));
        saxpy("s32:2 f32:1 in+8:x.npy out+4:z.npy:f32:2,2").prints("");
        assert_eq!(folder.read("z.npy"), floats("(2, 2)", [0.0, 13.0, 24.0, 0.0]));
    }
}

#[test]
fn all_that_follows_the_kind_is_a_name() {
    let folder = with_arrays();
    folder
        .shell("cp x.npy 'x.npy+4' && cp saxpy.ptx in+4:k.ptx && echo '.version 7.0 .target sm_80' > a")
        .exits(0);
    let run = "ptxaot run a in+4:k.ptx --grid 1 --block 1 s32:1 f32:1 in:x.npy+4";
    folder.shell(&format!("{run} 'out:a:b=c@1 $.npy:f32:4'")).prints("");
    assert_eq!(folder.read("a:b=c@1 $.npy"), floats("(4,)", [1.0, 0.0, 0.0, 0.0]));
}

#[test]
fn arrays_are_printed_only_on_request() {
    let folder = with_arrays();
    let saxpy = |words| {
        folder.shell(&format!("ptxaot run saxpy.ptx --grid 1 --block 4 s32:4 f32:2 in:x.npy {words}"))
    };
    saxpy("out:-:f32:5").prints("argument 4 = [2.0, 4.0, 6.0, 8.0, 0.0]\n");
    saxpy("in:y.npy --print ./y.npy").prints("y.npy = [[2.5, 4.5],\n         [6.5, 8.5]]\n");
    assert_eq!(folder.read("y.npy"), floats("(2, 2)", [0.5; 4]));
    assert_eq!(folder.names(), ["saxpy.ptx", "x.npy", "y.npy"]);
}

#[test]
fn each_repeat_starts_as_the_first_did() {
    let kernel = "
        .global .u32 launches = 10;
        .entry k(.param .u64 a, .param .u64 b) {
            .reg .u64 %a, %b;
            ld.param.u64 %a, [a];
            ld.param.u64 %b, [b];
            red.global.add.f32 [%a], 1.0;
            red.global.add.u32 [%b+99996], 1;
            red.global.add.u32 [launches], 1;
        }";
    for engine in ENGINES {
        let folder = with_arrays();
        folder.write("k.ptx", module(kernel));
        let words = "inout:x.npy out:z.npy:u32:25000 --global launches=out:-:u32:1 --repeat 3";
        let outcome = folder.shell(&format!("ptxaot run k.ptx --engine {engine} --grid 1 --block 1 {words}"));
        outcome.prints("launches = [11]\n").says("3 runs: median ");
        assert_eq!(folder.read("x.npy"), floats("(4,)", [2.0, 2.0, 3.0, 4.0]));
        assert!(folder.read("z.npy").ends_with(&[0, 0, 1, 0, 0, 0]));
    }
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
