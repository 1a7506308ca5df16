//! Modules that are large enough to be checked one kernel at a time.

use crate::cuda::*;
use std::ffi::CStr;

const INVALID_PTX: u32 = 218;

/// Loads `declarations` among enough other kernels, and frees the text. Each kernel `(step, out)` starts with both in
/// registers.
fn load_large(declarations: &str) -> Handle {
    new_context();
    let filler = |range: std::ops::Range<u32>| {
        let body = "  add.u32 %r, %r, 1; // } \"\n".repeat(100);
        String::from_iter(range.map(|n| format!(".entry filler{n}() {{\n  .reg .u32 %r;\n{body}}}\n")))
    };
    let start =
        "(.param .u32 step, .param .u64 out) { .reg .u32 %r, %step; .reg .u64 %out, %f, %g; .reg .pred %p;
                 ld.param.u32 %step, [step]; ld.param.u64 %out, [out];";
    let declarations = declarations.replace("(...) {", start);
    let text = format!(
        ".version 8.0 .target sm_80 .address_size 64\n{}{declarations}\n{}\0",
        filler(0..60),
        filler(60..120)
    );
    load(text.as_bytes()).unwrap()
}

fn run(module: Handle, kernel: &CStr, step: u32) -> u32 {
    let out = made(|address| cuMemAlloc_v2(address, 4)).unwrap();
    assert_eq!(add(function(module, kernel).unwrap(), step, out), 0);
    read(out)
}

#[test]
fn kernels_share_the_variables_and_reach_their_functions() {
    let module = load_large(
        ".global .u32 table[2] = {5, 6}; .const .u32 open[] = {7, 8, 9}; .global .u32 count;
         .func (.reg .u32 %v) inner();
         .func (.reg .u32 %v) outer() { call (%v), inner; /* { */ }
         .func (.reg .u32 %v) inner() { .reg .u32 %w; ld.global.u32 %v, [table + 4]; ld.const.u32 %w, [open + 8];
             mad.lo.u32 %v, %v, 10, %w; }
         .visible .entry put(...) { .pragma \"}\"; red.global.add.u32 [count], %step; }
         .entry get(...) { call (%r), outer; ld.global.u32 %step, [count]; add.u32 %r, %r, %step; st.u32 [%out], %r; }",
    );
    run(module, c"put", 100);
    assert_eq!(run(module, c"get", 0), 3269);
}

#[test]
fn a_function_has_one_address_in_all_kernels() {
    let module = load_large(
        ".global .u64 chosen;
         .func (.reg .u32 %v) one() { mov.u32 %v, 1; }
         .func (.reg .u32 %v) two() { mov.u32 %v, 2; }
         .entry choose(...) { mov.u64 %f, two; st.global.u64 [chosen], %f; }
         .entry other(...) { mov.u64 %f, one; ld.global.u64 %g, [chosen]; setp.eq.u64 %p, %f, %g; @%p st.u32 [%out], 1; }
         .entry use(...) { ld.global.u64 %f, [chosen]; form: .callprototype (.reg .u32 _) _ ();
             call (%r), %f, form; st.u32 [%out], %r; }",
    );
    run(module, c"choose", 0);
    assert_eq!([run(module, c"use", 0), run(module, c"other", 0)], [2, 0]);
}

#[test]
fn a_variable_in_a_function_is_shared_too() {
    let module = load_large(
        ".func (.reg .u32 %v) next(.reg .u32 %by) { .global .u32 count; red.global.add.u32 [count], %by;
             ld.global.u32 %v, [count]; }
         .entry first(...) { call (%r), next, (%step); }
         .entry second(...) { call (%r), next, (%step); st.u32 [%out], %r; }",
    );
    run(module, c"first", 1);
    assert_eq!(run(module, c"second", 0), 32);
}

#[test]
fn a_fault_in_a_kernel_surfaces_when_that_is_asked_for() {
    let module = load_large(
        ".entry wrong(...) { bra nowhere; }
         .entry textured(...) { tex.2dms.v4.s32.s32 {%r,%r,%r,%r}, [%f,{0,0,0,0}]; }
         .entry right(...) { st.u32 [%out], %step; }",
    );
    assert_eq!(function(module, c"wrong"), Err(INVALID_PTX));
    assert_eq!(function(module, c"textured"), Err(crate::NOT_SUPPORTED));
    assert_eq!(function(module, c"missing"), Err(crate::NOT_FOUND));
    assert_eq!(run(module, c"right", 4), 4);
}

#[test]
fn a_variable_may_come_after_a_kernel() {
    let module = load_large(
        ".global .u32 early = 1;
         .entry first(...) { .shared .u32 own; .local .u32 spill; red.global.add.u32 [early], %step; }
         .global .u32 late = 2;
         .entry second(...) { ld.global.u32 %r, [early]; ld.global.u32 %step, [late];
             mad.lo.u32 %r, %r, 10, %step; st.u32 [%out], %r; }
         .global .u32 last = 3;
         .entry third(...) { ld.global.u32 %r, [last]; st.u32 [%out], %r; }",
    );
    run(module, c"first", 1);
    assert_eq!([run(module, c"second", 0), run(module, c"third", 0)], [332, 3]);
}
