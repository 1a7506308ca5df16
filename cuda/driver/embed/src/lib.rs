//! Includes a dependency's shared library in a program.
//!
//! `cargo install` keeps only binaries, and Cargo has no stable way to depend on a `cdylib`. But a crate that is
//! both an `rlib` and a `cdylib` is built before its dependents, into two files with one stem, and `rustc` is
//! told the path of the first. A procedural macro runs inside `rustc`, so it can read that.

use proc_macro::TokenStream;
use std::path::Path;
use std::{env, fs};

/// `include_shared_library!(name)` is the bytes of the `.so` of the dependency `name`.
#[proc_macro]
pub fn include_shared_library(name: TokenStream) -> TokenStream {
    let name = name.to_string();
    let code = expansion(&name).unwrap_or_else(|why| {
        format!("compile_error!({:?})", format!("cannot include the shared library of `{name}`: {why}"))
    });
    code.parse().expect("both expansions are expressions")
}

fn expansion(name: &str) -> Result<String, String> {
    let files = crate_files(name);
    match files.iter().map(Path::new).find(|file| file.extension().is_some_and(|kind| kind == "rlib")) {
        Some(rlib) => match rlib.with_extension("so").canonicalize() {
            Ok(library) => Ok(format!("include_bytes!({:?})", library.to_string_lossy())),
            Err(error) => Err(format!("it is not beside {}: {error}", rlib.display())),
        },
        // With only metadata, as under `cargo check`, no program can be linked.
        None if !files.is_empty() => Ok("&[]".to_owned()),
        None => Err("the compiler was given no such `--extern`".to_owned()),
    }
}

/// Each `FILE` of `--extern NAME=FILE` among the compiler's arguments.
fn crate_files(name: &str) -> Vec<String> {
    let mut arguments = Vec::new();
    for argument in env::args() {
        match argument.strip_prefix('@').and_then(|file| fs::read_to_string(file).ok()) {
            Some(list) => arguments.extend(list.lines().map(str::to_owned)),
            None => arguments.push(argument),
        }
    }
    let externs = arguments.windows(2).filter(|pair| pair[0] == "--extern");
    externs.filter_map(|pair| Some(pair[1].strip_prefix(name)?.strip_prefix('=')?.to_owned())).collect()
}
