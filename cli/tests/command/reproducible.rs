//! The same input gives the same bytes.

use crate::support::{Folder, in_project};
use std::fs;

#[test]
fn output_does_not_depend_on_the_folder_or_the_threads() {
    let outputs = |threads: u32| {
        let folder = Folder::new();
        for (name, path) in
            [("a.ptx", "tests/objects/kernels.ptx"), ("b.ptx", "tests/debugger/optimized.ptx")]
        {
            folder.write(name, fs::read(in_project(path)).unwrap());
        }
        let compile = |options: &str| {
            let outputs = "-o k.o --header k.h --rust k.rs";
            folder
                .shell(&format!("RAYON_NUM_THREADS={threads} ptxaot a.ptx b.ptx {outputs} {options}"))
                .exits(0);
            ["k.o", "k.h", "k.rs"].map(|name| folder.read(name))
        };
        let levels = if threads == 1 { "x86-64-v2,x86-64-v3" } else { "x86-64-v3,x86-64-v2,x86-64-v3" };
        [
            compile(&format!("--target x86_64-unknown-linux-gnu --cpu {levels} -g")),
            compile("--target aarch64-apple-darwin -g"),
            compile("--target x86_64-pc-windows-msvc"),
        ]
    };
    assert!(outputs(1) == outputs(5));
}
