//! `ptxaot config`, as far as it can be tested without CMake, pkg-config or another target.

use crate::support::Folder;
use std::os::unix::fs::PermissionsExt;

const TARGET: &str = "riscv64gc-unknown-linux-gnu";

/// A folder whose `./rustc` counts its runs, and makes the runtime's first source file the library.
fn with_mock_rustc() -> Folder {
    let folder = Folder::new();
    let script = format!(
        r#"#!/bin/sh
        echo run >> '{}'
        for word; do
            case $word in --print=*) echo '-lm -lc' > "${{word#*libs=}}" ;; esac
        done
        cp "$1" "$word""#,
        folder.path("runs").display()
    );
    folder.write("rustc", script);
    std::fs::set_permissions(folder.path("rustc"), PermissionsExt::from_mode(0o755)).unwrap();
    folder
}

#[test]
fn the_runtime_of_another_target_is_built_once_and_again_when_damaged() {
    let folder = with_mock_rustc();
    let libs = format!("set -- $(RUSTC=./rustc ptxaot config --libs --target {TARGET})");
    let check = format!("{libs} && grep -q 'pub mod abi' $1 && shift && echo $* $(cat runs)");
    folder.shell(&check).prints("-lm run\n");
    folder.shell(&check).prints("-lm run\n");
    folder.shell(&format!("{libs} && echo damaged > $1 && {check}")).prints("-lm run run\n");
}

#[test]
fn a_runtime_that_cannot_be_built_is_reported_with_the_remedy() {
    let folder = Folder::new();
    let line = format!("RUSTC=no-such-rustc ptxaot config --libs --target {TARGET}");
    folder.shell(&line).exits(1).says("cannot run no-such-rustc").says("rustup target add");
    folder.shell("ptxaot config --libs --target nonsense").exits(1).says("target \"nonsense\"");
}

#[test]
fn the_pkg_config_file_has_the_same_flags() {
    let line = "sed -n 's/^Cflags: //p; s/^Libs: //p' \"$(ptxaot config --pkg-config-dir)/ptxaot.pc\"";
    let folder = Folder::new();
    folder
        .shell(line)
        .prints(&folder.shell("ptxaot config --cflags && ptxaot config --libs").exits(0).stdout);
}

#[test]
fn a_folder_is_asked_for_alone() {
    let folder = Folder::new();
    for options in ["", "--target x", "--cmake-dir --libs", "--cmake-dir --pkg-config-dir"] {
        folder.shell(&format!("ptxaot config {options}")).exits(2);
    }
}
