//! Puts this library's folder back on `PYTHONPATH` as Python starts, for its `sitecustomize.py`. Scripts and Makefiles
//! often replace the variable, as in `PYTHONPATH=src pytest`.

use crate::lookup;
use std::env;
use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const VARIABLE: &str = "PYTHONPATH";

#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = restore;

extern "C" fn restore() {
    let Some(folder) = own_folder() else { return };
    let given = env::var_os(VARIABLE).unwrap_or_default();
    if env::split_paths(&given).any(|entry| entry == folder) || !is_python() {
        return;
    }
    let mut list = folder.as_os_str().to_owned();
    // An empty entry would mean the current folder.
    if !given.is_empty() {
        list.extend([":".as_ref(), given.as_os_str()]);
    }
    // SAFETY: the program has not started.
    unsafe { env::set_var(VARIABLE, list) };
}

/// It does not call `dlsym`, which may be that of a tool that has not started yet.
fn is_python() -> bool {
    // SAFETY: the name is a C string. The program must not find the error of this search.
    unsafe {
        let found = lookup::next_lookup()(libc::RTLD_DEFAULT, c"Py_Initialize".as_ptr());
        libc::dlerror();
        !found.is_null()
    }
}

fn own_folder() -> Option<&'static Path> {
    let mut library = MaybeUninit::uninit();
    // SAFETY: `dladdr` fills the structure if it succeeds, and a preloaded library keeps its name for good.
    let path = unsafe {
        (libc::dladdr(restore as _, library.as_mut_ptr()) != 0)
            .then(|| CStr::from_ptr(library.assume_init().dli_fname))
    }?;
    Path::new(OsStr::from_bytes(path.to_bytes())).parent()
}
