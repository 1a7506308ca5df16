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
    let blocks = format!(".entry k() {}", "{".repeat(MANY));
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
        "error: initializers above 1 GiB are not supported"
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
