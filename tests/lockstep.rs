//! The lanes of a warp see each other's accesses in program order, at no cost where they keep apart.
//!
//! From sm_70 the sanitizer reports such exchanges as races, so they cannot be file tests.

use ptxaot_compiler::{Engine, Form, Input, LaunchOptions, Loader, Options, Program};

const THREADS: usize = 32;

/// A kernel in which `%own` is the address of `a[%t]`, and `%x` is the result. Arrays start as zeros.
fn kernel(target: &str, body: &str) -> String {
    format!(
        ".version 7.8 .target {target} .address_size 64
        .shared .align 16 .u32 a[2048];
        .shared .align 16 .u32 b[2048];
        .entry k(.param .u64 out, .param .u32 n) {{
            .reg .b32 %t, %n, %x, %i, %j, %own, %other; .reg .b64 %out, %far; .reg .pred %p;
            ld.param.u64 %out, [out];
            ld.param.u32 %n, [n];
            mov.u32 %t, %tid.x;
            mad.wide.u32 %out, %t, 4, %out;
            mov.u32 %own, a;
            mad.lo.u32 %own, %t, 4, %own;
            st.shared.u32 [%own], 0;
            st.shared.u32 [%own+128], 0;
            mov.u32 %x, 0;
            bar.sync 0;
            {body}
            st.global.u32 [%out], %x;
        }}"
    )
}

fn check(ptx: String) -> Program {
    Input::new().source("k.ptx", ptx).check().unwrap()
}

/// Runs one warp on each engine. With one lane in a group, nothing but cuts keeps the warp in step.
fn assert_gives(body: &str, n: u32, expected: impl Fn(u32) -> u32) {
    let program = check(kernel("sm_80", body));
    for loader in [
        Loader::new(Engine::Interpreter, &Options::new()),
        Loader::new(Engine::Native, &Options::new()),
        Loader::new(Engine::Native, &Options::new().max_lanes(1)),
        Loader::new(Engine::Native, &Options::new().max_lanes(1)).specialize(true),
    ] {
        let mut out = [u32::MAX; THREADS];
        let arguments: [&[u8]; 2] = [&(out.as_mut_ptr() as u64).to_ne_bytes(), &n.to_ne_bytes()];
        let instance = loader.load(&program).unwrap();
        // SAFETY: each thread stores its own word of `out`.
        unsafe { instance.launch("k", &LaunchOptions::new(1, THREADS as u32), &arguments).unwrap() };
        assert_eq!(out, std::array::from_fn(|lane| expected(lane as u32)), "{loader:?}");
    }
}

fn added_cuts(target: &str, body: &str) -> usize {
    cuts_in(kernel(target, body))
}

fn cuts_in(ptx: String) -> usize {
    let options = Options::new().target("x86_64-unknown-linux-gnu").cpu("x86-64-v3");
    let remarks = check(ptx).print(Form::Remarks, &options).unwrap();
    remarks.matches("where threads wait for each other").count()
}

#[test]
fn a_load_sees_the_store_of_a_later_lane() {
    assert_gives("st.shared.u32 [%own], %t; ld.shared.u32 %x, [%own+4];", 0, |t| (t + 1) % 32);
}

#[test]
fn a_load_misses_the_later_store_of_an_earlier_lane() {
    assert_gives("ld.shared.u32 %x, [%own]; st.shared.u32 [%own+4], 7;", 0, |_| 0);
}

#[test]
fn the_later_of_two_stores_stays() {
    let body = "st.shared.u32 [%own], 1; setp.eq.u32 %p, %t, 0; @%p st.shared.u32 [a+124], 2;
        bar.sync 0; ld.shared.u32 %x, [%own];";
    assert_gives(body, 0, |t| if t == 31 { 2 } else { 1 });
}

#[test]
fn a_load_sees_every_lanes_atomic() {
    assert_gives("red.shared.add.u32 [a], 1; ld.shared.u32 %x, [a];", 0, |_| 32);
}

#[test]
fn an_atomic_sees_every_lanes_earlier_one() {
    assert_gives("red.shared.add.u32 [a], 1; atom.shared.add.u32 %x, [a], 0;", 0, |_| 32);
    let election =
        "red.shared.max.u32 [a], %t; atom.shared.cas.b32 %i, [a], %t, 99; set.eq.u32.u32 %x, %i, %t;";
    assert_gives(election, 0, |t| if t == 31 { u32::MAX } else { 0 });
}

#[test]
fn reductions_of_two_kinds_keep_their_order() {
    let body = "red.shared.add.u32 [a], 1; red.shared.and.b32 [a], 32; bar.sync 0; ld.shared.u32 %x, [a];";
    assert_gives(body, 0, |_| 32);
}

#[test]
fn tickets_are_drawn_trip_by_trip() {
    let body = "mov.u32 %i, 0;
        again: atom.shared.add.u32 %j, [a], 1; shr.u32 %j, %j, 5; mad.lo.u32 %x, %x, 10, %j;
        add.u32 %i, %i, 1; setp.lt.u32 %p, %i, %n; @%p bra again;";
    assert_gives(body, 4, |_| 123);
}

#[test]
fn a_trip_sees_the_one_before() {
    let body = "mov.u32 %i, 0;
        again: ld.shared.u32 %x, [%own]; add.u32 %x, %x, 1; st.shared.u32 [%own], %x;
        add.u32 %own, %own, 4; add.u32 %i, %i, 1; setp.lt.u32 %p, %i, %n; @%p bra again;";
    assert_gives(body, 3, |t| 3.min(32 - t));
}

#[test]
fn a_loop_with_many_exchanges_is_kept_in_step_by_whole_warps() {
    // Each step moves every number down one lane. The upper half of the warp makes one trip more.
    let step = "ld.shared.u32 %x, [%other]; st.shared.u32 [%own], %x;".repeat(3);
    let body = format!(
        "st.shared.u32 [%own], %t; mad.lo.u32 %other, %n, 4, %own; shr.u32 %i, %t, 4; add.u32 %i, %i, 1;
        AGAIN: {step} sub.u32 %i, %i, 1; setp.ne.u32 %p, %i, 0; @%p bra AGAIN;"
    );
    assert_gives(&body, 1, |lane| {
        Some(lane + if lane < 16 { 3 } else { 6 }).filter(|&it| it < 32).unwrap_or(0)
    });
    assert_eq!(added_cuts("sm_80", &body), 0);
}

#[test]
fn a_distance_that_no_branch_bounds_may_reach_another_lane() {
    let body = "st.shared.u32 [%own], %t; mad.lo.u32 %other, %n, 4, %own; ld.shared.u32 %x, [%other];";
    assert_gives(body, 9, |t| if t < 23 { t + 9 } else { 0 });
}

#[test]
fn a_variable_may_be_reached_from_another_by_their_distance() {
    let body = "mov.u32 %i, b; mov.u32 %j, a; sub.u32 %j, %own, %i; add.u32 %other, %i, %j;
        st.shared.u32 [%own], %t; ld.shared.u32 %x, [%other+4];";
    assert_gives(body, 0, |t| (t + 1) % 32);
}

#[test]
fn a_generic_address_may_be_a_shared_one() {
    let body = "mad.lo.u32 %other, %n, 4, %own; cvt.u64.u32 %far, %other; cvta.shared.u64 %far, %far;
        st.shared.u32 [%own], %t; ld.u32 %x, [%far];";
    assert_gives(body, 1, |t| (t + 1) % 32);
}

#[test]
fn lanes_that_skip_a_collective_wait_for_the_stores_before_it() {
    let body = "setp.lt.u32 %p, %t, 16; @%p bra skip;
        st.shared.u32 [%own], %t; bar.warp.sync 0xffff0000;
        skip: ld.shared.u32 %x, [%own+64];";
    assert_gives(body, 0, |t| if t < 16 { t + 16 } else { 0 });
}

#[test]
fn a_linked_function_for_an_old_target_keeps_global_memory_in_step() {
    let old = ".version 6.0 .target sm_30 .address_size 64
        .visible .func bump(.reg .b64 %at) { .reg .b32 %x; ld.u32 %x, [%at]; add.u32 %x, %x, 1; st.u32 [%at], %x; ret; }";
    let new = ".version 7.8 .target sm_80 .address_size 64
        .extern .func bump(.reg .b64 %at);
        .entry k(.param .u64 at) { .reg .b64 %at; ld.param.u64 %at, [at]; call bump, (%at); }";
    let program = Input::new().source("old.ptx", old).source("new.ptx", new).check().unwrap();
    let mut count = 0u32;
    let pointer = (&raw mut count as u64).to_ne_bytes();
    let instance = program.load(Engine::Native, &Options::new().max_lanes(1)).unwrap();
    // SAFETY: the kernel touches only `count`.
    unsafe { instance.launch("k", &LaunchOptions::new(1, 32), &[&pointer]).unwrap() };
    assert_eq!(count, 1);
}

#[test]
fn lanes_that_keep_apart_need_no_cut() {
    let update = "ld.shared.u32 %x, [%own]; add.u32 %x, %x, %n; st.shared.u32 [%own], %x;";
    let patterns = [
        ("own element", update.to_owned()),
        ("padded index", format!("shr.u32 %i, %t, 3; mad.lo.u32 %own, %i, 4, %own; {update}")),
        (
            "tile",
            "mov.u32 %i, %tid.y; mad.lo.u32 %own, %i, 128, %own;
            st.shared.u32 [%own], %t; st.shared.u32 [%own+64], %n;"
                .to_owned(),
        ),
        (
            "step of a tree",
            format!(
                "setp.ge.u32 %p, %t, %n; @%p bra skip;
                mad.lo.u32 %other, %n, 4, %own; ld.shared.u32 %n, [%other]; {update} skip:"
            ),
        ),
        (
            "block-stride loop",
            format!(
                "mov.u32 %i, %t; mov.u32 %j, %ntid.x;
                again: mov.u32 %own, a; mad.lo.u32 %own, %i, 4, %own; {update}
                add.u32 %i, %i, %j; setp.lt.u32 %p, %i, %n; @%p bra again;"
            ),
        ),
        (
            "two variables",
            "ld.global.u32 %i, [%out]; mov.u32 %other, b; add.u32 %other, %other, %i;
            ld.shared.u32 %x, [%other]; st.shared.u32 [%own], %x;"
                .to_owned(),
        ),
        ("histogram", "red.shared.add.u32 [a], 1; atom.shared.add.u32 %i, [%own], %n;".to_owned()),
        (
            "global atomics",
            format!("atom.global.add.u32 %i, [%out+4], 1; red.global.or.b32 [%out], %i; {update}"),
        ),
        (
            "elements of a vector",
            "ld.global.u32 %i, [%out]; add.u32 %own, %own, %i; st.shared.v2.u32 [%own], {%t, %n};".to_owned(),
        ),
    ];
    for (name, body) in patterns {
        assert_eq!(added_cuts("sm_80", &body), 0, "{name}");
    }
    assert_eq!(added_cuts("sm_61", "ld.global.u32 %x, [%out];"), 0);
    assert_eq!(added_cuts("sm_61", "ld.global.u32 %x, [%out+4];"), 1);
}

#[test]
fn a_block_stride_loop_needs_no_cut_in_a_known_block() {
    let body = "mov.u32 %i, %t; mov.u32 %j, %ntid.x;
        again: mov.u32 %own, a; mad.lo.u32 %own, %i, 4, %own;
        ld.shared.u32 %x, [%own]; add.u32 %x, %x, %i; st.shared.u32 [%own], %x;
        add.u32 %i, %i, %j; setp.lt.u32 %p, %i, %n; @%p bra again;";
    let cuts = |body| cuts_in(kernel("sm_80", body).replacen(") {", ") .reqntid 100 {", 1));
    assert_eq!(cuts(body), cuts(""));
}

/// In a block of 18 by 18, warps start anywhere in a row.
#[test]
fn a_tile_needs_no_cut_in_a_known_block_of_any_width() {
    let cuts = |row_bytes: u32| {
        let body = format!(
            "mov.u32 %i, %tid.y; mad.lo.u32 %own, %i, {row_bytes}, %own;
            ld.shared.u32 %x, [%own]; add.u32 %x, %x, %n; st.shared.u32 [%own], %x;"
        );
        let ptx = kernel("sm_80", &body).replacen(") {", ") .reqntid 18, 18 {", 1);
        cuts_in(ptx.replace("st.shared.u32 [%own+128], 0;", ""))
    };
    assert_eq!(cuts(18 * 4), 0);
    assert_eq!(cuts(17 * 4), 1, "the last thread of a row has the element of the next row's first");
}
