//! Finds the functions of `libcuda.so.1`.

use crate::error::{Error, Result, report};
use crate::types::Address;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::LazyLock;

const RTLD_NOW: c_int = 2;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    safe fn dlerror() -> *const c_char;
}

/// By name, so that it is the driver that the program itself uses. This library's run path is its own folder.
static LIBRARY: LazyLock<Result<usize>> = LazyLock::new(|| {
    // SAFETY: the name is a C string.
    let library = unsafe { dlopen(c"libcuda.so.1".as_ptr(), RTLD_NOW) };
    if library.is_null() {
        // SAFETY: after a failure, `dlerror` returns a C string.
        report(format_args!("error: {}", unsafe { CStr::from_ptr(dlerror()) }.to_string_lossy()));
        return Err(Error::InsufficientDriver);
    }
    Ok(library as usize)
});

pub fn find(name: &str) -> Result<Address> {
    let name = CString::new(name).map_err(|_| Error::SymbolNotFound)?;
    // SAFETY: the library is never closed, and the name is a C string.
    match unsafe { dlsym((*LIBRARY)? as *mut c_void, name.as_ptr()) } as Address {
        0 => Err(Error::CallRequiresNewerDriver),
        address => Ok(address),
    }
}
