//! What needs no initialized driver: versions, names of errors, and finding functions.

use super::arguments::{Out, Text};
use super::static_runtime;
use super::{SYMBOLS as ALL_SYMBOLS, Symbol};
use crate::driver::{self, VERSION};
use crate::error::{Result, check_flags, invalid, require};
use crate::status::Status;
use std::ffi::{CStr, c_char, c_void};
use std::ptr;

// `CUdriverProcAddress_flags`
const LEGACY_STREAM: u64 = 1;
const PER_THREAD_STREAM: u64 = 2;

// `CUdriverProcAddressQueryResult`
const FOUND: u32 = 0;
const NO_SUCH_SYMBOL: u32 = 1;
const VERSION_TOO_OLD: u32 = 2;

entry_points!(
    #[export(cuInit = 2000)]
    fn initialize(flags: u32) -> Result {
        check_flags(flags, 0)?;
        driver::initialize().map(drop)
    }

    #[export(cuDriverGetVersion = 2020)]
    fn version(version: Out<i32>) -> Result {
        version.set(VERSION)
    }

    #[export(cuGetErrorName = 6000)]
    fn error_name(status: Status, name: Out<*const c_char>) -> Result {
        give_text(name, status.describe().map(|(name, _)| name))
    }

    #[export(cuGetErrorString = 6000)]
    fn error_string(status: Status, meaning: Out<*const c_char>) -> Result {
        give_text(meaning, status.describe().map(|(_, meaning)| meaning))
    }

    #[export(cuGetProcAddress = 11030)]
    fn address(name: Text, function: Out<*const ()>, version: i32, flags: u64) -> Result {
        function.offer(ptr::null());
        function.set(find(&name.get()?, version, flags)?.map_err(|_| Status::NOT_FOUND)?)
    }

    #[export(cuGetProcAddress_v2 = 12000)]
    fn address_or_reason(
        name: Text,
        function: Out<*const ()>,
        version: i32,
        flags: u64,
        why: Out<u32>,
    ) -> Result {
        let found = find(&name.get()?, version, flags)?;
        why.offer(found.err().unwrap_or(FOUND));
        function.set(found.unwrap_or(ptr::null()))
    }

    #[export(cuGetExportTable = 3000)]
    fn export_table(table: Out<*const c_void>, _id: *const c_void) -> Result {
        table.set(ptr::null())?;
        static_runtime::explain_to_user();
        Err(Status::NOT_SUPPORTED.because("NVIDIA's private tables are not documented"))
    }
);

fn give_text(out: Out<*const c_char>, text: Option<&CStr>) -> Result {
    out.set(text.map_or(ptr::null(), CStr::as_ptr))?;
    require(text.is_some(), "there is no such error")
}

/// The newest form of the function that `version` of CUDA had, or why there is none.
fn find(name: &str, version: i32, flags: u64) -> Result<std::result::Result<*const (), u32>> {
    require(version <= VERSION, format_args!("version {version} is newer than the driver's, {VERSION}"))?;
    let wants_per_thread = match flags {
        0 | LEGACY_STREAM => false,
        PER_THREAD_STREAM => true,
        _ => return Err(invalid(format_args!("unknown flags {flags:#x}"))),
    };
    let symbols = ALL_SYMBOLS.iter().copied().flatten();
    let forms = Vec::from_iter(symbols.filter(|symbol| symbol.is_form_of(name)));
    let is_per_thread = wants_per_thread && forms.iter().any(|form| form.is_per_thread());
    let newest = (forms.iter())
        .filter(|form| form.version <= version && form.is_per_thread() == is_per_thread)
        .max_by_key(|form| form.version);
    Ok(newest.map(|form| form.address).ok_or(if forms.is_empty() { NO_SUCH_SYMBOL } else { VERSION_TOO_OLD }))
}

impl Symbol {
    fn is_form_of(&self, name: &str) -> bool {
        let suffix = self.name.strip_prefix(name);
        suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('_')) && !name.contains('_')
    }

    fn is_per_thread(&self) -> bool {
        self.name.ends_with("_ptds") || self.name.ends_with("_ptsz")
    }
}
