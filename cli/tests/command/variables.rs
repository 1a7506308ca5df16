//! `ptxaot run --global`

use crate::arrays::{floats, npy, with_arrays};
use crate::support::{ENGINES, Folder, Outcome, module};

/// Thread `i` does `sums[i] += scale * weights[i]`, and `target[i] = sums[i]` if there is a target.
const KERNEL: &str = "
    .const .f32 _ZN2ns5scaleE = 1.0;
    .const .align 4 .b8 weights[16];
    .global .f32 sums[4] = {100.0, 200.0, 300.0, 400.0};
    .global .u64 target;
    .global .u32 _ZN1a4twinE, _ZN1b4twinE;
    .entry k() {
        .reg .u32 %i; .reg .u64 %offset, %at; .reg .f32 %scale, %weight, %sum; .reg .pred %p;
        mov.u32 %i, %tid.x;
        mul.wide.u32 %offset, %i, 4;
        ld.const.f32 %scale, [_ZN2ns5scaleE];
        mov.u64 %at, weights;
        add.u64 %at, %at, %offset;
        ld.const.f32 %weight, [%at];
        mov.u64 %at, sums;
        add.u64 %at, %at, %offset;
        ld.global.f32 %sum, [%at];
        fma.rn.f32 %sum, %scale, %weight, %sum;
        st.global.f32 [%at], %sum;
        ld.global.u64 %at, [target];
        setp.ne.u64 %p, %at, 0;
        add.u64 %at, %at, %offset;
        @%p st.global.f32 [%at], %sum;
    }";

fn run(folder: &Folder, options: &str, assignments: &[&str]) -> Outcome {
    folder.write("k.ptx", module(KERNEL));
    folder.shell(&format!(
        "ptxaot run k.ptx --grid 1 --block 4 {options} --global {}",
        assignments.join(" --global ")
    ))
}

#[test]
fn variables_are_set_and_read() {
    for engine in ENGINES {
        let folder = with_arrays();
        let run = |assignments: &[&str]| run(&folder, &format!("--engine {engine}"), assignments);
        run(&["weights=in:x.npy", "sums=out:-:f32:3"]).prints("sums = [101.0, 202.0, 303.0]\n");
        run(&["scale=f32:-2", "weights=in:x.npy", "sums=inout:y.npy", "ns::scale=out:z.npy:f32:1"])
            .prints("");
        assert_eq!(folder.read("y.npy"), floats("(2, 2)", [-1.5, -3.5, -5.5, -7.5]));
        assert_eq!(folder.read("z.npy"), npy("<f4", "(1,)", &(-2f32).to_le_bytes()));
        run(&["weights=in:z.npy", "target=ptr:out+4:-:f32:5"])
            .prints("target = [0.0, 98.0, 200.0, 300.0, 400.0]\n")
            .says("fills only 4 of the 16 bytes of `weights`");
    }
}

#[test]
fn a_wrong_assignment_changes_no_file() {
    let folder = with_arrays();
    let before = folder.read("y.npy");
    for (assignment, status, message) in [
        ("absent=u32:1", 1, "no variable named `absent`"),
        ("twin=u32:1", 1, "b::twin  [_ZN1b4twinE]"),
        ("scale=f64:1", 1, "`scale` has 4 bytes, but its value has 8"),
        ("target=u32:1", 1, "`target` has 8 bytes, but its value has 4"),
        ("target=in:x.npy", 1, "`target` has 8 bytes, but the array has 16"),
        ("weights=out:y.npy:f32:4", 2, "two outputs are both y.npy"),
        ("weights=in+4:x.npy", 2, "only a pointer takes an offset"),
        ("target=ptr:u64:1", 2, "expected an array"),
        ("scale", 2, "expected NAME=ARG"),
        ("scale=2", 2, "expected KIND:VALUE"),
    ] {
        run(&folder, "", &["sums=inout:y.npy", assignment]).exits(status).says(message);
    }
    assert_eq!(folder.read("y.npy"), before);
}
