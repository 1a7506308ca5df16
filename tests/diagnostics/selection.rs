//! What is unsupported or undefined matters only to the kernels that reach it.

use crate::{check, input};
use ptxaot_compiler::{ErrorKind, Input, Program};

const MIXED: &str = "\
.func sample() { .reg .b64 t; .reg .f32 x; tex.2dms.v4.f32.s32 {x, x, x, x}, [t, {0, 0, 0, 0}]; }
.global .u64 table = sample;
.entry plain() { ret; }
.entry direct() { call sample; }
.entry indirect() { .reg .b64 f; any: .callprototype _ (); call f, any; }
.entry other_shape() { .reg .b64 f; one: .callprototype _ (.reg .b64 _); call f, (f), one; }";

fn names(program: &Program) -> Vec<&str> {
    program.kernels().map(|kernel| kernel.name()).collect()
}

#[test]
fn a_kernel_answers_only_for_what_it_reaches() {
    assert_eq!(check(&[MIXED]).unwrap_err().kind(), ErrorKind::Unsupported);
    for name in ["plain", "other_shape"] {
        assert_eq!(names(&input(&[MIXED]).kernel(name).check().unwrap()), [name]);
    }
    for name in ["direct", "indirect"] {
        assert_eq!(input(&[MIXED]).kernel(name).check().unwrap_err().kind(), ErrorKind::Unsupported);
    }
}

#[test]
fn skipped_kernels_are_named_with_a_reason() {
    let program = input(&[MIXED]).skip_unsupported(true).check().unwrap();
    assert_eq!(names(&program), ["plain", "other_shape"]);
    let reason = "a.ptx:4:44: multisample textures are not supported: `tex.2dms.v4.f32.s32`";
    let warnings =
        ["direct", "indirect"].map(|name| format!("warning: skipped the kernel `{name}`: {reason}"));
    assert_eq!(program.warnings(), warnings.join("\n"));
}

#[test]
fn invalid_code_is_an_error_wherever_it_is() {
    let text = ".entry good() { ret; } .func unused() { bra nowhere; }";
    let error = input(&[text]).kernel("good").skip_unsupported(true).check().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
}

#[test]
fn an_undefined_function_matters_only_if_it_is_reached() {
    let text = ".extern .func f(); .entry good() { ret; } .entry needy() { call f; }";
    assert_eq!(names(&input(&[text]).kernel("good").check().unwrap()), ["good"]);
    assert_eq!(check(&[text]).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn an_unknown_kernel_gets_the_nearest_name_or_a_list() {
    let report = |name| {
        let text = ".entry first() { ret; } .entry _Z5scalePf() { ret; }";
        input(&[text]).kernel(name).check().unwrap_err().to_string()
    };
    assert_eq!(
        report("frist"),
        "error: there is no kernel named `frist`\n |\n = help: did you mean `first`?"
    );
    let list: Vec<_> = report("cal").lines().skip(2).map(|line| line.trim().to_owned()).collect();
    assert_eq!(list, ["= help: the input has:", "scale(float*)  [_Z5scalePf]", "first"]);
}

#[test]
fn a_kernel_with_an_unsupported_header_is_not_dropped_silently() {
    let error = check(&[".entry k(.param .align 4096 .b8 p[4096]) { ret; }"]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn a_newer_version_is_tried() {
    let check = |body| {
        Input::new()
            .source("new.ptx", format!(".version 12.0 .target sm_150a .entry k() {{ {body} }}"))
            .check()
    };
    assert_eq!(names(&check("ret;").unwrap()), ["k"]);
    assert_eq!(check("teleport.b32;").unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(check("bra nowhere;").unwrap_err().kind(), ErrorKind::Invalid);
}
