//! A snapshot for each pass, and a proof that it is that pass's doing.

use crate::{Kernel, excerpt, options};
use libtest_mimic::{Failed, Trial};
use ptxaot_compiler::{Form, Options, Pass};

struct Case {
    pass: Pass,
    form: Form,
    lanes: u32,
    /// Shows only the instructions that contain this.
    focus: Option<&'static str>,
    kernel: Kernel,
}

const fn case(pass: Pass, form: Form, focus: Option<&'static str>, kernel: &'static str) -> Case {
    Case { pass, form, lanes: 8, focus, kernel: Kernel(kernel) }
}

const CASES: &[Case] = &[
    case(
        Pass::Gvn,
        Form::Ssa,
        None,
        "mul.lo.u32 %x, %i, %n; keep.b32 %x;
        setp.eq.u32 %p, %i, 0; @%p ret;
        mul.lo.u32 %y, %i, %n; keep.b32 %y;",
    ),
    case(Pass::Dce, Form::Ssa, None, "ld.global.u32 %x, [%data]; mul.lo.u32 %x, %x, %n; keep.b32 %i;"),
    case(Pass::SimplifyCfg, Form::Ssa, None, "bra B; A: st.global.b32 [%data], %i; ret; B: bra A;"),
    case(
        Pass::ResolveAddresses,
        Form::Ssa,
        None,
        "cvta.shared.u64 %d, words; mad.wide.u32 %d, %i, 4, %d; add.u64 %d, %d, 8; st.u32 [%d], %n;",
    ),
    case(
        Pass::PromoteSlots,
        Form::Ssa,
        None,
        ".local .b32 pair[2];
        st.local.b32 [pair], %i; st.local.b32 [pair+4], %n; ld.local.b32 %x, [pair+4]; keep.b32 %x;",
    ),
    case(
        Pass::IfConversion,
        Form::Ssa,
        None,
        "setp.lt.u32 %p, %i, %n; @%p bra JOIN;
        mul.lo.u32 %i, %i, %n;
        JOIN: st.global.b32 [%data], %i;",
    ),
    case(
        Pass::NarrowParams,
        Form::Ssa,
        None,
        "cvt.u64.u32 %d, %i;
        LOOP: cvt.u32.u64 %x, %d; keep.b32 %x; cvt.s64.s32 %d, %x; add.u64 %d, %d, %data;
        setp.lt.u32 %p, %x, %n; @%p bra LOOP;",
    ),
    case(
        Pass::SplitInductions,
        Form::Ssa,
        None,
        "mul.lo.u32 %x, %i, %i; mad.wide.u32 %d, %x, 4, %data;
        LOOP: st.global.b32 [%d], %n; add.u64 %d, %d, 4096;
        sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra LOOP;",
    ),
    case(
        Pass::RejoinWords,
        Form::Ssa,
        None,
        ".reg .b16 %g; mov.b32 {%h, %g}, %n;
        LOOP: mov.b32 %x, {%h, %g}; mul.lo.u32 %x, %x, %n; mov.b32 {%h, %g}, %x;
        setp.ne.u32 %p, %x, 0; @%p bra LOOP;",
    ),
    case(
        Pass::InterleaveLocals,
        Form::Ssa,
        None,
        ".local .b32 table[8]; mov.u32 %x, table; mad.lo.u32 %x, %n, 4, %x;
        st.local.b32 [%x], %i; ld.local.b32 %y, [%x+4]; keep.b32 %y;
        ld.local.b16 %h, [table+6]; keep.b16 %h;",
    ),
    case(
        Pass::Contraction,
        Form::Ssa,
        Some("Float"),
        "mul.f32 %x, %i, %n; add.f32 %x, %x, %n; keep.b32 %x;
        mul.rn.f32 %y, %i, %i; add.f32 %y, %y, %n; keep.b32 %y;",
    ),
    case(
        Pass::CombineMatrices,
        Form::Ssa,
        Some("Meet"),
        ".reg .b32 %c<4>;
        mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%c0, %c1}, {%i, %n}, {%i}, {%i, %i};
        mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%c2, %c3}, {%i, %n}, {%n}, {%n, %n};
        keep.v4.b32 {%c0, %c1, %c2, %c3};",
    ),
    case(
        Pass::EntrySinking,
        Form::Regions,
        None,
        "mad.wide.u32 %d, %i, 4, %data; ld.global.b32 %x, [%d];
        bar.sync 0;
        setp.eq.u32 %p, %n, 0; @%p ret; keep.b32 %x;",
    ),
    case(
        Pass::DropIdleSaves,
        Form::Regions,
        Some("Frame"),
        "mad.wide.u32 %d, %i, 4, %data; ld.global.b32 %x, [%d];
        LOOP: bar.sync 0; and.b32 %y, %n, 1; setp.eq.u32 %p, %y, 0; @%p bra NEXT;
        keep.b32 %n; setp.eq.u32 %p, %n, 5; @%p bra NEXT;
        bar.sync 0; ld.global.b32 %x, [%d];
        NEXT: sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra LOOP;
        keep.b32 %x;",
    ),
    case(
        Pass::PairCopies,
        Form::Regions,
        Some("B32+"),
        "mad.wide.u32 %d, %i, 4, %data; ld.global.b32 %x, [%d]; ld.global.b32 %y, [%d+4096];
        st.shared.b32 [%own], %x; st.shared.b32 [%own+4096], %y;",
    ),
    case(
        Pass::CombineAccesses,
        Form::Regions,
        Some("Global"),
        ".reg .b64 %e; mad.wide.u32 %d, %i, 7, %data; mad.wide.u32 %e, %n, 2, %d;
        ld.global.nc.u8 %x, [%e+1]; st.global.u8 [%d+4], %x; st.global.u8 [%d+6], %n;
        ld.global.nc.u8 %y, [%e]; st.global.u8 [%d+5], %y; st.global.u8 [%d+3], %i;",
    ),
    Case {
        lanes: 1,
        ..case(
            Pass::RerollLoops,
            Form::Vector,
            Some("Global"),
            "mad.wide.u32 %d, %i, 4, %data; ld.global.u32 %n, [%d]; mov.u32 %x, 0;
            setp.lt.s32 %p, %n, 1; @%p bra EXIT;
            and.b32 %y, %n, 3; mov.u32 %own, 0; setp.eq.u32 %p, %y, 0; @%p bra MIDDLE;
            mad.wide.s32 %d, %n, 4, %data;
            REST: ld.global.u32 %z, [%d]; mad.lo.u32 %x, %x, %x, %z;
            add.u64 %d, %d, 4; add.u32 %own, %own, 1; sub.u32 %y, %y, 1; setp.ne.u32 %p, %y, 0; @%p bra REST;
            MIDDLE: sub.u32 %y, %n, 1; setp.lt.u32 %p, %y, 3; @%p bra EXIT;
            mad.wide.s32 %d, %n, 4, %data; mad.wide.s32 %d, %own, 4, %d;
            MAIN: ld.global.u32 %z, [%d]; mad.lo.u32 %x, %x, %x, %z; ld.global.u32 %z, [%d+4]; mad.lo.u32 %x, %x, %x, %z;
            ld.global.u32 %z, [%d+8]; mad.lo.u32 %x, %x, %x, %z; ld.global.u32 %z, [%d+12]; mad.lo.u32 %x, %x, %x, %z;
            add.u64 %d, %d, 16; add.u32 %own, %own, 4; setp.ne.u32 %p, %own, %n; @%p bra MAIN;
            EXIT: st.global.b32 [%data], %x;",
        )
    },
    case(
        Pass::Licm,
        Form::Vector,
        Some("Float"),
        "mov.b32 %x, %i; mov.b32 %y, %n;
        LOOP: sqrt.rn.f32 %z, %n; add.rn.f32 %x, %x, %z;
        sub.u32 %y, %y, 1; setp.ne.u32 %p, %y, 0; @%p bra LOOP;
        keep.b32 %x;",
    ),
    case(
        Pass::ColdSinking,
        Form::Vector,
        Some("Ramp"),
        "add.u32 %x, %i, %n; mad.wide.u32 %d, %x, 4, %data; st.global.b32 [%d], 0;",
    ),
];

impl Case {
    fn text(&self, options: &Options) -> String {
        let text = self.kernel.print(self.form, options);
        match self.focus {
            Some(word) => excerpt::mentioning(word, &text),
            None => text,
        }
    }
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for case in CASES {
        trials
            .push(case.kernel.trial("pass", &format!("{:?}", case.pass), || case.text(&options(case.lanes))));
    }
    trials.push(Trial::test("pass::SplitLiveRanges", long_ranges_go_through_memory));
    for &pass in Pass::ALL.iter().filter(|&&pass| pass != Pass::SplitLiveRanges) {
        trials.push(Trial::test(format!("skipping::{pass:?}"), move || skipping_changes_its_snapshot(pass)));
    }
    trials
}

/// No kernel that is short enough for a snapshot has such ranges.
fn long_ranges_go_through_memory() -> Result<(), Failed> {
    const VALUES: usize = 300;
    let locate = |row: usize| format!("mad.lo.u32 %x, %n, {row}, %i; mad.wide.u32 %d, %x, 4, %data;");
    let loads: String =
        (0..VALUES).map(|row| format!("{} ld.global.b32 %v{row}, [%d];", locate(row))).collect();
    let stores: String =
        (0..VALUES).map(|row| format!("{} st.global.b32 [%d+4], %v{row};", locate(row))).collect();
    let kernel = Kernel(format!(".reg .b32 %v<{VALUES}>; {loads} {stores}").leak());
    let vector_stores = |options| kernel.print(Form::Vector, &options).matches("StoreLanes").count();
    let [with, without] = [options(8), options(8).skip(Pass::SplitLiveRanges)].map(vector_stores);
    if with >= without + VALUES { Ok(()) } else { Err(format!("{with} stores, against {without}").into()) }
}

fn skipping_changes_its_snapshot(pass: Pass) -> Result<(), Failed> {
    let case = CASES.iter().find(|case| case.pass == pass).ok_or("the pass has no snapshot")?;
    let [with, without] =
        [options(case.lanes), options(case.lanes).skip(pass)].map(|it| excerpt::renumbered(&case.text(&it)));
    if with == without {
        Err(format!("without the pass, the text is the same:\n{with}").into())
    } else {
        Ok(())
    }
}
