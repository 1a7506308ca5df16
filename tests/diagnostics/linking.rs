//! Several files in one module.

use crate::{check, headline};
use ptxaot_compiler::{Engine, LaunchOptions, Options};

/// A kernel that stores `%r` after running `body`.
fn kernel(body: &str) -> String {
    format!(
        ".entry k(.param .u64 out) {{
            .reg .b32 %r, %s;
            .reg .b64 %out;
            {body}
            ld.param.u64 %out, [out];
            st.global.u32 [%out], %r;
        }}"
    )
}

fn returning(linkage: &str, name: &str, value: u32) -> String {
    format!("{linkage} .func (.reg .b32 r) {name}() {{ mov.b32 r, {value}; }}\n")
}

fn run(texts: &[&str]) -> u32 {
    let instance = check(texts).unwrap().load(Engine::Interpreter, &Options::new()).unwrap();
    let mut out = 0u32;
    let pointer = (&raw mut out as u64).to_ne_bytes();
    // SAFETY: the kernel's one thread stores four bytes through the pointer.
    unsafe { instance.launch("k", &LaunchOptions::new(1, 1), &[&pointer]).unwrap() };
    out
}

#[test]
fn externs_resolve_in_either_order() {
    let user = ".extern .func (.reg .b32 r) f(); .extern .global .u32 g[];".to_owned()
        + &kernel("call (%r), f; ld.global.u32 %s, [g+4]; add.u32 %r, %r, %s;");
    let library = returning(".visible", "f", 30) + ".visible .global .u32 g[2] = {1, 2};";
    assert_eq!(run(&[&user, &library]), 32);
    assert_eq!(run(&[&library, &user]), 32);
}

#[test]
fn a_strong_definition_beats_weak_ones_and_the_first_weak_one_beats_the_rest() {
    let user = returning(".weak", "f", 1) + &kernel("call (%r), f;");
    assert_eq!(run(&[&user, &returning(".weak", "f", 2)]), 1);
    assert_eq!(run(&[&user, &returning(".weak", "f", 2), &returning(".visible", "f", 3)]), 3);
}

#[test]
fn internal_names_stay_in_their_file() {
    let user = returning("", "f", 1)
        + ".extern .func (.reg .b32 r) g();"
        + &kernel("call (%r), f; call (%s), g; mad.lo.u32 %r, %r, 10, %s;");
    let library = returning("", "f", 2) + ".visible .func (.reg .b32 r) g() { call (r), f; }";
    assert_eq!(run(&[&user, &library]), 12);
}

#[test]
fn the_largest_common_variable_wins_and_may_be_initialized() {
    let user = ".common .global .u32 c;".to_owned() + &kernel("ld.global.u32 %r, [c+8];");
    assert_eq!(run(&[&user, ".common .global .u32 c[3] = {5, 6, 7};", ".common .global .u32 c[2];"]), 7);
}

#[test]
fn an_alias_is_visible_from_another_file() {
    let user = ".extern .func (.reg .b32 r) other();".to_owned() + &kernel("call (%r), other;");
    let library = returning("", "f", 4) + ".visible .func (.reg .b32 r) other(); .alias other, f;";
    assert_eq!(run(&[&user, &library]), 4);
}

#[test]
fn shared_variables_and_initializers_cross_files() {
    let user =
        ".extern .shared .u32 s; .extern .const .u32 c; .extern .func set(); .global .u64 p = generic(c);"
            .to_owned()
            + &kernel(
                "call set; ld.shared.u32 %r, [s];
             ld.global.u64 %out, [p]; ld.u32 %s, [%out]; add.u32 %r, %r, %s;",
            );
    let library = ".const .u32 first = 1; .visible .const .u32 c = 40;
        .visible .shared .u32 s; .visible .func set() { st.shared.u32 [s], 2; }";
    assert_eq!(run(&[&user, library]), 42);
}

#[test]
fn clashes_are_errors() {
    let clashes = [
        (".visible .global .u32 x;", ".visible .global .u32 x;", "is defined twice"),
        (".entry x() { ret; }", ".entry x() { ret; }", "is defined twice"),
        (
            ".extern .func x(.reg .b32 a);",
            ".visible .func x() { ret; }",
            "is declared with two different signatures",
        ),
        (".extern .const .u32 x;", ".visible .global .u32 x;", "is declared in two different state spaces"),
        (".extern .global .u32 x[2];", ".visible .global .u32 x;", "is declared larger than it is defined"),
        (
            ".extern .global .u32 x;",
            ".visible .func x() { ret; }",
            "is declared as both a function and a variable",
        ),
        (
            ".extern .func x(); .entry k() { call x; }",
            ".func x() { ret; }",
            "is declared, but no input defines it",
        ),
    ];
    for (first, second, fault) in clashes {
        assert_eq!(headline(&[first, second]), format!("error: `x` {fault}"));
    }
}
