//! The file in which the processes under `ptxaot exec --sanitize` leave what they have found.

use crate::environment;
use crate::log::{self, Level};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The text of the record which says that a process has checked some kernel.
pub const CHECKED: &str = "checked";

pub struct Record<'a> {
    pub text: &'a str,
    /// Whether its process has the reader's standard error. A test runner may have hidden that.
    pub is_in_sight: bool,
}

/// `text` has no NUL.
pub fn record(text: &str) {
    let Some(path) = std::env::var_os(environment::FINDINGS) else { return };
    let file = File::options().append(true).create(true).open(&path);
    // In one piece, so that processes do not interleave.
    let record = format!("{} {text}\0", standard_error().unwrap_or_default());
    if let Err(why) = file.and_then(|mut file| file.write_all(record.as_bytes())) {
        log::write(Level::Always, format_args!("cannot write {}: {why}", Path::new(&path).display()));
    }
}

pub fn records(file: &str) -> impl Iterator<Item = Record<'_>> {
    let own = standard_error();
    let records = file.split('\0').filter_map(|record| record.split_once(' '));
    records.map(move |(stream, text)| Record { text, is_in_sight: own.as_deref() == Some(stream) })
}

/// Tells it from any other file or pipe.
fn standard_error() -> Option<String> {
    fs::metadata("/proc/self/fd/2").ok().map(|file| format!("{}:{}", file.dev(), file.ino()))
}
