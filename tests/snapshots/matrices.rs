//! The cuts that matrix instructions become, on whose number and size their speed rests.

use crate::{Kernel, excerpt, options};
use libtest_mimic::Trial;
use ptxaot_compiler::Form;

/// A name, the form, and what the instructions that are shown contain.
const CASES: &[(&str, Form, &str, Kernel)] = &[
    // One product has both steps, and loads A and B from one address each.
    (
        "steps",
        Form::Ssa,
        "Meet",
        Kernel(
            ".reg .f64 %a, %b, %c<2>; mov.b64 %c0, 0; mov.b64 %c1, 0;
            wmma.load.a.sync.aligned.row.m8n8k4.global.f64 {%a}, [%data], %n;
            wmma.load.b.sync.aligned.col.m8n8k4.shared.f64 {%b}, [words], 8;
            wmma.mma.sync.aligned.row.col.m8n8k4.f64.f64.f64.f64 {%c0, %c1}, {%a}, {%b}, {%c0, %c1};
            add.u64 %d, %data, 32;
            wmma.load.a.sync.aligned.row.m8n8k4.global.f64 {%a}, [%d], %n;
            wmma.load.b.sync.aligned.col.m8n8k4.shared.f64 {%b}, [words+32], 8;
            wmma.mma.sync.aligned.row.col.m8n8k4.f64.f64.f64.f64 {%c0, %c1}, {%a}, {%b}, {%c0, %c1};
            keep.v2.f64 {%c0, %c1};",
        ),
    ),
    (
        "zigzag",
        Form::Ssa,
        "Meet",
        Kernel(
            ".reg .b32 %c<8>;
            mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%c0, %c1}, {%i}, {%i}, {%n, %n};
            mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%c2, %c3}, {%i}, {%n}, {%n, %n};
            mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%c4, %c5}, {%n}, {%n}, {%n, %n};
            mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%c6, %c7}, {%n}, {%i}, {%n, %n};
            keep.v4.b32 {%c0, %c1, %c2, %c3}; keep.v4.b32 {%c4, %c5, %c6, %c7};",
        ),
    ),
    // The product comes before the barrier, and no load is left.
    (
        "hoisting",
        Form::Ssa,
        "Meet",
        Kernel(
            "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%x, %y}, [%own];
            bar.sync 0; setp.lt.u32 %p, %i, %n; @%p st.shared.b32 [%own], %n;
            mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%x, %y}, {%x}, {%y}, {%n, %n};
            keep.v2.b32 {%x, %y};",
        ),
    ),
    // Each trip's product loads for itself, from an address that the trip before passes on.
    (
        "sinking",
        Form::Ssa,
        "Meet",
        Kernel(
            ".reg .b32 %c<2>; mov.b32 %c0, 0; mov.b32 %c1, 0;
            ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%x, %y}, [%own];
            LOOP: bar.sync 0;
            mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%c0, %c1}, {%x}, {%y}, {%c0, %c1};
            xor.b32 %own, %own, 512;
            ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%x, %y}, [%own];
            sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra LOOP;
            keep.v2.b32 {%c0, %c1};",
        ),
    ),
    // Only barrier 1 has nothing but reads on both sides. Without it, one product has both steps.
    (
        "idle_barrier",
        Form::Ssa,
        "Meet",
        Kernel(
            "mov.b32 %x, 0; mov.b32 %y, 0; bar.sync 0;
            mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%x, %y}, {%i}, {%n}, {%x, %y};
            bar.sync 1;
            mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%x, %y}, {%i}, {%n}, {%x, %y};
            bar.sync 2; st.shared.b32 [%own], %x; bar.sync 3; ld.shared.b32 %z, [words]; bar.sync 4; keep.v2.b32 {%y, %z};",
        ),
    ),
    // The first warp is one barrier behind, so the others pass their last while it passes the one before.
    (
        "barriers_out_of_step",
        Form::Ssa,
        "Meet",
        Kernel(
            "mov.b32 %x, 0; mov.b32 %y, 0; setp.lt.u32 %p, %i, 32; @%p bar.sync 0;
            bar.sync 0; bar.sync 0;
            mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%x, %y}, {%i}, {%n}, {%x, %y};
            bar.sync 0; keep.v2.b32 {%x, %y};",
        ),
    ),
    // Barrier 1 also waits for the threads that store and exit.
    (
        "barrier_after_exits",
        Form::Ssa,
        "Meet",
        Kernel(
            "mov.b32 %x, 0; mov.b32 %y, 0; bar.sync 0;
            setp.lt.u32 %p, %i, 32; @%p bra STAY; st.shared.b32 [%own], %n; exit;
            STAY: bar.sync 1;
            mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%x, %y}, {%i}, {%n}, {%x, %y};
            bar.sync 2; keep.v2.b32 {%x, %y};",
        ),
    ),
    // The counter is a multiple of 8. So 4 more cannot wrap, and A has one address, but 8 more can, and B has two.
    (
        "offsets",
        Form::Ssa,
        "Meet",
        Kernel(
            ".reg .f64 %a, %b, %c<2>; .reg .b64 %u, %w; mov.b64 %c0, 0; mov.b64 %c1, 0; mov.b32 %x, 0;
            LOOP: mad.wide.s32 %d, %x, 8, %data;
            wmma.load.a.sync.aligned.row.m8n8k4.global.f64 {%a}, [%d], 64;
            wmma.load.b.sync.aligned.col.m8n8k4.global.f64 {%b}, [%d], 64;
            wmma.mma.sync.aligned.row.col.m8n8k4.f64.f64.f64.f64 {%c0, %c1}, {%a}, {%b}, {%c0, %c1};
            add.s32 %y, %x, 4; mad.wide.s32 %u, %y, 8, %data; add.s32 %x, %x, 8; mad.wide.s32 %w, %x, 8, %data;
            wmma.load.a.sync.aligned.row.m8n8k4.global.f64 {%a}, [%u], 64;
            wmma.load.b.sync.aligned.col.m8n8k4.global.f64 {%b}, [%w], 64;
            wmma.mma.sync.aligned.row.col.m8n8k4.f64.f64.f64.f64 {%c0, %c1}, {%a}, {%b}, {%c0, %c1};
            setp.ne.u32 %p, %x, %n; @%p bra LOOP;
            keep.v2.f64 {%c0, %c1};",
        ),
    ),
    (
        "rounding",
        Form::Ssa,
        "Meet",
        Kernel(
            ".reg .b32 %c<4>;
            ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%x, %y}, [%own];
            cvt.rna.tf32.f32 %x, %x; cvt.rna.tf32.f32 %y, %y;
            mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%c0, %c1, %c2, %c3}, {%i, %i, %i, %i}, {%x, %y}, {%n, %n, %n, %n};
            keep.v4.b32 {%c0, %c1, %c2, %c3};",
        ),
    ),
    // A trip copies neither the accumulator nor the B that it loads for the next, and both stay in their slots.
    (
        "pipeline",
        Form::Regions,
        "Frame",
        Kernel(
            "mov.b32 %x, 0; mov.b32 %y, 0; mov.b32 %z, 0;
            LOOP: mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%x, %y}, {1, 2}, {%z}, {%x, %y};
            ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%z}, [words];
            sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra LOOP;
            keep.v2.b32 {%x, %y};",
        ),
    ),
];

pub fn trials() -> Vec<Trial> {
    let trial = |&(name, form, focus, kernel): &(&str, Form, &'static str, Kernel)| {
        kernel.trial("matrix", name, move || excerpt::mentioning(focus, &kernel.print(form, &options(8))))
    };
    CASES.iter().map(trial).collect()
}
