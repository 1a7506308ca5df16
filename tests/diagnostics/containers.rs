//! PTX as users have it: in C strings, in other encodings, or not PTX at all.

use ptxaot_compiler::Input;

const FAULTY: &str = "// k\n.version 8.0\n.target sm_80\n.entry k() {\n  bra nowhere;\n}\n";

fn report(bytes: impl Into<Vec<u8>>) -> String {
    Input::new().source("in", bytes).check().unwrap_err().to_string()
}

#[test]
fn encodings_change_no_report() {
    let plain = report(FAULTY);
    assert!(plain.contains("--> in:5:7"), "{plain}");
    assert_eq!(report(FAULTY.replace('\n', "\r\n")), plain);
    assert_eq!(report(FAULTY.replace('\n', "\r")), plain);
    assert_eq!(report(format!("\u{feff}{FAULTY}\0")), plain);
    assert_eq!(report([b"// caf\xe9 ", FAULTY.as_bytes()].concat()), plain);
}

#[test]
fn a_carriage_return_ends_a_comment() {
    assert!(report(FAULTY.replacen('\n', "\r", 1)).starts_with("error: `nowhere` is not declared"));
}

#[test]
fn an_error_in_a_c_string_points_into_the_c_file() {
    let lines: String = FAULTY.lines().map(|line| format!("    \"{line}\\n\"\n")).collect();
    let expected = r#"error: `nowhere` is not declared
 --> in:6:12
  |
6 |     "  bra nowhere;\n"
  |            ^^^^^^^"#;
    assert_eq!(report(format!("const char *ptx =\n{lines};")), expected);
}

#[test]
fn other_languages_are_named() {
    assert!(report("__global__ void k() {}").starts_with("error: this is CUDA source code, not PTX"));
    assert!(report("; ModuleID = 'k.cu'\ndefine void @k() {").starts_with("error: this is LLVM IR, not PTX"));
}
