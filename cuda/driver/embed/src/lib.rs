//! Includes a dependency's shared or static library in a program.
//!
//! `cargo install` keeps only binaries, and Cargo has no stable way to depend on such a library. But a crate that is
//! also an `rlib` is built before its dependents, into two files with one stem, and `rustc` is
//! told the path of the first. A procedural macro runs inside `rustc`, so it can read that.

mod prelink;
mod shared;
mod tools;

use proc_macro::{Literal, TokenStream};
use std::path::Path;
use std::{env, fs};

/// `include_shared_library!(name)` is the bytes of the `.so` of the dependency `name`.
#[proc_macro]
pub fn include_shared_library(name: TokenStream) -> TokenStream {
    expand(&name.to_string(), "so", |library| Ok(format!("include_bytes!({:?})", library.to_string_lossy())))
}

/// `include_static_library!(name, "first", "other*")` is the bytes of the `.a` of the dependency `name`, reduced to
/// one object that exports only those symbols.
#[proc_macro]
pub fn include_static_library(arguments: TokenStream) -> TokenStream {
    let arguments = arguments.to_string();
    let words = words(&arguments);
    expand(words[0], "a", |library| {
        Ok(Literal::byte_string(&prelink::prelink(library, &words[1..])?).to_string())
    })
}

/// `link_shared_library!(name, "libname.so.1", "NEEDED", "first", "other*")` is the bytes of a shared library that is
/// linked from the same `.a`, and from the library whose path is in the variable `NEEDED`. It exports those symbols.
#[proc_macro]
pub fn link_shared_library(arguments: TokenStream) -> TokenStream {
    let arguments = arguments.to_string();
    let words = words(&arguments);
    expand(words[0], "a", |library| {
        Ok(Literal::byte_string(&shared::link(library, words[1], words[2], &words[3..])?).to_string())
    })
}

fn words(arguments: &str) -> Vec<&str> {
    arguments.split(',').map(|word| word.trim().trim_matches('"')).collect()
}

/// `include` makes an expression from the dependency's file with this extension.
fn expand(name: &str, extension: &str, include: impl FnOnce(&Path) -> Result<String, String>) -> TokenStream {
    let files = crate_files(name);
    let rlib = files.iter().map(Path::new).find(|file| file.extension().is_some_and(|kind| kind == "rlib"));
    let code = match rlib {
        Some(rlib) => match rlib.with_extension(extension).canonicalize() {
            Ok(library) => include(&library),
            Err(error) => Err(format!("it is not beside {}: {error}", rlib.display())),
        },
        // With only metadata, as under `cargo check`, no program can be linked.
        None if !files.is_empty() => Ok("&[]".to_owned()),
        None => Err("the compiler was given no such `--extern`".to_owned()),
    };
    let refuse =
        |why| format!("compile_error!({:?})", format!("cannot include the library of `{name}`: {why}"));
    code.unwrap_or_else(refuse).parse().expect("each expansion is an expression")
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
