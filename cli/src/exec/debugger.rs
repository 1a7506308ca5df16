//! Lets gdb take a condition on `blockIdx` and its kin before any kernel is loaded.
//!
//! A line of a kernel is also one of the kernel's stub in host code that has `-g`. gdb puts the breakpoint there first, and refuses
//! a condition whose names it does not know. So under `exec -g` it starts with the symbols of an empty kernel, which has them.

use crate::config::{self, cache};
use crate::failure::Result;
use ptxaot_compiler::{Input, Options};
use std::env;
use std::path::PathBuf;

const EMPTY_KERNEL: &str = ".version 7.0 .target sm_50 .address_size 64 .entry ptxaot_placeholder() { ret; }";

/// A folder with a `gdb` that runs the user's, if there is one.
pub fn wrapper() -> Result<Option<PathBuf>> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path)
        .map(|folder| folder.join("gdb"))
        .find(|gdb| gdb.is_absolute() && gdb.is_file());
    let Some(gdb) = found else { return Ok(None) };
    let program = Input::new().source("placeholder.ptx", EMPTY_KERNEL).check()?;
    let object = program.object("placeholder", &Options::new().debug_info(true))?;
    let symbols = cache::unpack_programs("debugger", &[("placeholder.o", &object)])?;
    // A command in a file asks no questions.
    let commands = format!("add-symbol-file {}\n", symbols.join("placeholder.o").display());
    let commands = cache::unpack_programs("debugger", &[("commands", commands.as_bytes())])?.join("commands");
    let script =
        format!("#!/bin/sh\nexec {} -x {} \"$@\"\n", config::escaped(&gdb)?, config::escaped(&commands)?);
    cache::unpack_programs("debugger", &[("gdb", script.as_bytes())]).map(Some)
}
