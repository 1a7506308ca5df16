//! Reduces a Rust static library to one object that has only its C interface, and what that needs.
//!
//! It is then a tenth of the size, and cannot clash with a program's own Rust. A link takes all of it or none, so the
//! copies in a program and its shared libraries never mix.

use crate::tools::{in_scratch, run, tool};
use std::path::Path;

/// `exports` are patterns of the names that stay global, of which the first has no wildcard.
pub fn prelink(library: &Path, exports: &[&str]) -> Result<Vec<u8>, String> {
    in_scratch(library, "used.a", |scratch| prelink_in(scratch, library, exports))
}

fn prelink_in(scratch: &Path, library: &Path, exports: &[&str]) -> Result<(), String> {
    let tool = |variable, default| tool(variable, default, scratch);
    let partial_link = ["-r", "--strip-debug", "--force-group-allocation"];
    run(tool("LD", "ld").args(partial_link).args(["-o", "all.o", "--whole-archive"]).arg(library))?;
    run(tool("OBJCOPY", "objcopy")
        .args(["--wildcard", "--remove-section=.llvm*", "all.o"])
        .args(exports.iter().map(|pattern| format!("--keep-global-symbol={pattern}"))))?;
    run(tool("LD", "ld").args(partial_link).args([
        "--gc-sections",
        "--gc-keep-exported",
        "-u",
        exports[0],
        "all.o",
        "-o",
        "used.o",
    ]))?;
    run(tool("OBJCOPY", "objcopy").args(["--strip-unneeded", "used.o"]))?;
    run(tool("AR", "ar").args(["rcsD", "used.a", "used.o"]))
}
