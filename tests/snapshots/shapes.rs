//! The shapes in a group of eight lanes. Each line of a kernel tries one rule, or the case next to it that the rule
//! must not take.

use crate::{Kernel, options};
use libtest_mimic::Trial;
use ptxaot_compiler::Form;

const PROOFS: &[(&str, &str)] = &[
    (
        "inputs",
        ".local .b32 own[4]; keep.b32 %i;
        mov.u32 %x, %laneid; keep.b32 %x;
        mov.u32 %x, %tid.y; keep.b32 %x;
        cvta.local.u64 %d, own; keep.b64 %d;",
    ),
    (
        "equal_arguments",
        "ld.global.u32 %x, [%data]; div.u32 %x, %x, %n; keep.b32 %x;
        atom.global.add.u32 %x, [%data], 1; keep.b32 %x;
        mov.u32 %x, %clock; keep.b32 %x;",
    ),
    (
        "linear",
        "mul.lo.u32 %y, %i, 3; keep.b32 %y;
        add.u32 %x, %y, %n; keep.b32 %x;
        sub.u32 %x, %n, %y; keep.b32 %x;
        shl.b32 %x, %i, 4; keep.b32 %x;
        not.b32 %x, %i; keep.b32 %x;
        mul.lo.u32 %x, %i, %n; keep.b32 %x;
        shl.b32 %x, %i, 23; keep.b32 %x;",
    ),
    (
        "widths",
        "cvt.u64.u32 %d, %i; keep.b64 %d;
        add.u64 %d, %d, %data; shl.b64 %d, %d, 1; cvt.u32.u64 %x, %d; keep.b32 %x;
        mad.lo.u32 %x, %n, 8, %i; cvt.s64.s32 %d, %x; keep.b64 %d;",
    ),
    (
        "bitwise",
        "and.b32 %x, %i, 0x38; keep.b32 %x;
        and.b32 %x, %i, 15; keep.b32 %x;
        and.b32 %x, %i, 3; keep.b32 %x;
        shl.b32 %y, %n, 3; xor.b32 %x, %i, %y; keep.b32 %x;
        xor.b32 %x, %i, 4; keep.b32 %x;",
    ),
    (
        "right_shifts",
        "shr.u32 %x, %i, 3; keep.b32 %x;
        shr.u32 %x, %i, 2; keep.b32 %x;
        shl.b32 %x, %i, 4; xor.b32 %x, %x, 128; shr.u32 %x, %x, 2; keep.b32 %x;",
    ),
    (
        "comparisons",
        "setp.lt.u32 %p, %i, 16; selp.b32 %x, 3, 5, %p; keep.b32 %x;
        setp.lt.u32 %p, %i, 17; selp.b32 %x, 3, 5, %p; keep.b32 %x;
        setp.gt.u32 %p, %i, 23; selp.b32 %x, 3, 5, %p; keep.b32 %x;
        setp.gt.u32 %p, %i, 24; selp.b32 %x, 3, 5, %p; keep.b32 %x;
        setp.eq.u32 %p, %i, 32; selp.b32 %x, 3, 5, %p; keep.b32 %x;",
    ),
    (
        "teams",
        "shr.u32 %y, %i, 2; mad.lo.u32 %x, %y, 272, %n; keep.b32 %x;
        and.b32 %x, %i, 6; shr.u32 %x, %x, 1; cvt.u64.u32 %d, %x; keep.b64 %d;
        and.b32 %x, %i, 5; keep.b32 %x;
        and.b32 %x, %i, 3; add.u32 %x, %x, %y; keep.b32 %x;
        add.u32 %x, %i, %n; and.b32 %x, %x, 3; keep.b32 %x;",
    ),
    ("selects", "add.u32 %y, %i, %n; setp.lt.u32 %p, %n, 9; selp.b32 %x, %i, %y, %p; keep.b32 %x;"),
    (
        "counter_past_a_divergent_arm",
        "mov.u32 %x, 1; setp.eq.u32 %p, %n, 0; @%p bra JOIN;
        mov.u32 %x, 3; setp.eq.u32 %p, %i, %n; @%p bra JOIN; keep.b32 %i;
        JOIN: st.global.b32 [%data], %x;",
    ),
    (
        "loops",
        "mov.u32 %x, %i;
        LOOP: add.u32 %x, %x, 32; st.global.b32 [%data], %x; setp.lt.u32 %p, %x, %n; @%p bra LOOP;
        keep.b32 %x;",
    ),
];

const GUESSES: &[(&str, &str)] = &[
    (
        "wrapping",
        "add.u32 %x, %i, %n; cvt.s64.s32 %d, %x; keep.b64 %d;
        add.u64 %d, %d, %data; not.b64 %d, %d; keep.b64 %d;
        shl.b64 %d, %d, 2; cvt.u32.u64 %x, %d; keep.b32 %x;",
    ),
    (
        "clamps",
        "min.u32 %x, %i, %n; keep.b32 %x;
        setp.eq.u32 %p, %i, 5; selp.b32 %x, %n, %i, %p; keep.b32 %x;
        mul.lo.u32 %y, %i, 3; add.u32 %y, %y, %n; max.s32 %x, %i, %y; keep.b32 %x;",
    ),
    (
        "bitwise",
        "add.u32 %y, %i, %n; and.b32 %x, %y, 255; keep.b32 %x;
        shr.u32 %x, %y, 8; keep.b32 %x;
        or.b32 %x, %x, %i; keep.b32 %x;",
    ),
    (
        "boundaries",
        "add.u32 %y, %i, %n; setp.eq.u32 %p, %y, 0; selp.b32 %x, 0, -1, %p; keep.b32 %x;
        setp.eq.u32 %p, %i, 0; selp.b32 %x, 0, -1, %p; keep.b32 %x;
        setp.eq.u32 %p, %i, 255; selp.b32 %x, 0, -1, %p; keep.b32 %x;",
    ),
    (
        "rows_and_columns",
        "div.u32 %x, %i, %n; keep.b32 %x;
        rem.s32 %x, %i, %n; keep.b32 %x;
        and.b32 %x, %i, %n; keep.b32 %x;
        xor.b32 %x, %i, %n; keep.b32 %x;",
    ),
    (
        "constant_rows",
        "add.u32 %i, %i, %n; rem.u32 %x, %i, 1000; keep.b32 %x;
        mul.hi.s32 %x, %i, 0x2aaaaaab; shr.s32 %y, %x, 7; shr.u32 %x, %x, 31; add.u32 %x, %x, %y; keep.b32 %x;
        mul.wide.u32 %d, %i, 0xaaaaaaab; shr.u64 %d, %d, 41; keep.b64 %d;
        rem.u32 %x, %i, 11; div.u32 %x, %x, 3; keep.b32 %x;
        div.u32 %x, %i, 9; mad.lo.s32 %x, %x, -9, %i; div.u32 %x, %x, 3; keep.b32 %x;",
    ),
    (
        "likely_uniform",
        "div.u32 %x, %i, %n; mad.wide.u32 %d, %x, 4, %data; ld.global.b32 %x, [%d]; keep.b32 %x;",
    ),
    (
        "across_cuts",
        "shfl.sync.idx.b32 %x, %i, 0, 31, -1; add.u32 %x, %x, %i;
        shfl.sync.bfly.b32 %y, %i, 1, 31, -1;
        setp.lt.u32 %p, %y, %n; vote.sync.ballot.b32 %z, %p, -1;
        keep.v4.b32 {%x, %y, %z, %z};",
    ),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for (group, cases) in [("proof", PROOFS), ("guess", GUESSES)] {
        for &(name, source) in cases {
            let kernel = Kernel(source);
            trials.push(kernel.trial(group, name, move || {
                let text = kernel.print(Form::Shapes, &options(8));
                text.lines().filter(|line| !line.contains("Store.Global")).collect::<Vec<_>>().join("\n")
            }));
        }
    }
    trials
}
