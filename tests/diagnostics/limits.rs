//! Extreme input gets a result or a message: no panic, and no overflow of the stack.

use crate::{check, headline};
use ptxaot_compiler::{ErrorKind, Form, Input, Options};

const MANY: usize = 20_000;

fn moving(operand: &str) -> String {
    format!(".entry k() {{ .reg .b64 r; mov.b64 r, {operand}; }}")
}

#[test]
fn deep_nesting_is_refused() {
    for opening in ["(", "{", "[", "r[", "1 ? 2 : "] {
        assert_eq!(
            headline(&[&moving(&opening.repeat(MANY))]),
            "error: brackets are nested more than 16 deep"
        );
    }
    let blocks = format!(".entry k() {}", "{".repeat(100_000));
    assert_eq!(headline(&[&blocks]), "error: blocks are nested more than 1000 deep");
}

#[test]
fn long_chains_need_no_recursion() {
    for (operand, value) in [("1 + ".repeat(MANY) + "0", MANY), ("- ".repeat(MANY) + "7", 7)] {
        let listing = check(&[&moving(&operand)]).unwrap().print(Form::Checked, &Options::new()).unwrap();
        assert!(listing.contains(&format!("Move {value:#x}:b64")), "{listing}");
    }
    let calls: String = (0..MANY).map(|n| format!(".func f{}() {{ call f{n}; }}\n", n + 1)).collect();
    let program = check(&[&format!(".func f0() {{ ret; }} {calls} .entry k() {{ call f{MANY}; }}")]).unwrap();
    assert_eq!(program.kernels().len(), 1);
}

#[test]
fn a_huge_range_of_registers_costs_nothing() {
    let text = ".entry k() { .reg .b32 r<4000000000>; mov.b32 r3999999999, 1; }";
    assert_eq!(check(&[text]).unwrap().kernels().len(), 1);
}

#[test]
fn huge_variables_are_refused() {
    assert_eq!(headline(&[".global .u64 x[0x100000000][0x100000000];"]), "error: `x` is too large");
    assert_eq!(
        headline(&[".global .b8 x[2][0x80000000] = {{1}, {2}};"]),
        "error: initializers above 256 MiB in all are not supported"
    );
}

#[test]
fn zeros_in_an_initializer_count_only_before_other_values() {
    assert!(check(&[".global .b8 x[2][0x80000000] = {{1}, {0, 0}};"]).is_ok());
}

#[test]
fn a_parameter_is_no_larger_than_a_stack() {
    let function = |size| format!(".func f(.param .b8 p[{size}]) {{ ret; }}");
    assert!(check(&[&function(524_288)]).is_ok());
    assert_eq!(
        headline(&[&function(524_289)]),
        "error: `p` takes 524289 bytes, and `.param` memory has room for 524288"
    );
}

#[test]
fn ranges_of_variables_share_a_limit() {
    let long = format!(".global .b8 {}<4096>;", "x".repeat(5000));
    assert_eq!(headline(&[&long]), "error: the ranges in the input stand for too many names");
}

#[test]
fn too_much_input_is_refused_unread() {
    // Zeroed memory is not touched until it is read.
    let error = Input::new().source("big", vec![0; (500 << 20) + 1]).check().unwrap_err();
    assert_eq!(error.to_string(), "error: big: the input is larger than 500 MiB");
}

#[test]
fn an_enormous_line_is_not_quoted() {
    let text = format!("/*{}*/ .entry k() {{ bra nowhere; }}", "é".repeat(100_000));
    assert_eq!(
        check(&[&text]).unwrap_err().to_string(),
        "error: `nowhere` is not declared\n--> a.ptx:4:100023"
    );
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let text = format!(".entry k() {{\n{} }}", "bra nowhere;\n".repeat(1000));
    assert!(check(&[&text]).unwrap_err().to_string().ends_with("... and 900 more errors"));
}

#[test]
fn a_file_cut_off_anywhere_is_reported_at_a_place() {
    let text = include_str!("../ptx/language/syntax.ptx");
    let body = text.rfind(".entry").unwrap() + 1..text.rfind('}').unwrap();
    for end in body.step_by(3) {
        let error = Input::new().source("cut.ptx", &text[..end]).check().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.to_string().contains("--> cut.ptx:"), "{error}");
    }
}

#[test]
fn loops_nest_only_so_deep() {
    let heads: String = (0..2001).map(|depth| format!("loop{depth}: add.u32 x, x, 1;")).collect();
    let tails: String =
        (0..2001).rev().map(|depth| format!("setp.eq.u32 p, x, 1; @p bra loop{depth};")).collect();
    let program = check(&[&format!(".entry k() {{ .reg .pred p; .reg .u32 x; {heads} {tails} }}")]).unwrap();
    let report = program.object("k", &Options::new()).unwrap_err().to_string();
    assert!(report.starts_with("error: loops nested more than 2000 deep are not supported"), "{report}");
}

/// A kernel with `count` calls, each of which may reach any of `count` functions.
fn indirect_calls(count: usize) -> String {
    let functions: String = (0..count).map(|index| format!(".func f{index}() {{}}\n")).collect();
    let table = Vec::from_iter((0..count).map(|index| format!("f{index}"))).join(", ");
    let calls = "ld.global.u64 f, [table]; call f, any;\n".repeat(count);
    format!(
        "{functions} .global .u64 table[] = {{{table}}};
         .entry k() {{ .reg .b64 f; any: .callprototype _ (); {calls} }}"
    )
}

#[test]
fn indirect_calls_have_only_so_many_targets() {
    let report =
        check(&[&indirect_calls(224)]).unwrap().object("k", &Options::new()).unwrap_err().to_string();
    assert!(report.starts_with("error: a kernel's indirect calls have more than 50000 possible"), "{report}");
    assert_eq!(
        headline(&[&indirect_calls(2049)]),
        "error: the module's indirect calls have more than 4194304 possible targets in all"
    );
}
