//! The `ptxaot-build` crate, in a library that a program depends on.

use crate::support::{Folder, Outcome, in_project, module};
use std::fs;

const LIBRARY: &str = r#"
    include!(concat!(env!("OUT_DIR"), "/k.rs"));
    pub fn answer() -> i32 {
        let mut out = 0;
        unsafe { launch_answer(&ptxaot_runtime::LaunchOptions::new(1, 1), &mut out) }.unwrap();
        out
    }"#;

const BUILD_SCRIPT: &str = r#"
    fn main() -> Result<(), ptxaot_build::Error> {
        ptxaot_build::Build::new("k").file("../-my kernel.ptx").args(["--skip-unsupported"]).compile()
    }"#;

/// `answer` runs `instruction` on line 7, and another kernel is not supported.
fn write_kernels(folder: &Folder, instruction: &str) {
    let kernels = format!(
        ".entry _Z6answerPi(.param .u64 out) {{
            .reg .u64 %a;
            ld.param.u64 %a, [out];
            {instruction};
        }}
        .entry textured() {{ .reg .b32 %r; .reg .b64 %t; txq.channel_order.b32 %r, [%t]; }}"
    );
    folder.write("-my kernel.ptx", module(&kernels));
}

fn write_library(folder: &Folder, name: &str) {
    let manifest = format!(
        "package = {{ name = '{name}', edition = '2024' }}
        lib.path = '../lib.rs'
        dependencies.ptxaot-runtime.path = {:?}
        build-dependencies.ptxaot-build.path = {:?}",
        in_project("runtime"),
        in_project("build-helper")
    );
    fs::create_dir(folder.path(name)).unwrap();
    folder.write(&format!("{name}/Cargo.toml"), manifest);
    folder.write(&format!("{name}/build.rs"), BUILD_SCRIPT);
    folder.write("lib.rs", LIBRARY);
}

fn write_program(folder: &Folder, libraries: &[&str]) {
    let dependencies = libraries.iter().map(|name| format!("dependencies.{name}.path = '{name}'\n"));
    let manifest =
        "package = { name = 'app', edition = '2024' }\nbin = [{ name = 'app', path = 'main.rs' }]\n";
    folder.write("Cargo.toml", format!("{manifest}{}[workspace]", String::from_iter(dependencies)));
    let calls = libraries.iter().map(|name| format!("println!(\"{{}}\", {name}::answer());"));
    folder.write("main.rs", format!("fn main() {{ {} }}", String::from_iter(calls)));
}

/// It is all one test, so that the dependencies are built once.
#[test]
fn kernels_follow_their_ptx_into_a_dependent_program() {
    let folder = Folder::new();
    write_library(&folder, "first");
    write_program(&folder, &["first"]);
    // These versions have been downloaded.
    fs::copy(in_project("Cargo.lock"), folder.path("Cargo.lock")).unwrap();
    let run = |command: &str| {
        let mut cargo = folder.command(env!("CARGO"));
        Outcome::of(cargo.args(["run", "--offline", "--target-dir=target"]).env("PTXAOT", command))
    };

    write_kernels(&folder, "st.u32 [%a], 42");
    run("").prints("42\n").says("textured");
    assert!(!run("").prints("42\n").stderr.contains("Compiling"));
    write_kernels(&folder, "st.u32 [%a], 43");
    run("").prints("43\n");

    write_library(&folder, "second");
    write_program(&folder, &["first", "second"]);
    run("").exits(101).says("k_module");

    run("absent").exits(101).says("`absent` is not on the path");
    write_kernels(&folder, "bra nowhere");
    run("").exits(101).says("-my kernel.ptx:7:17");
}
