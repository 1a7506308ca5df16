//! What a host can ask about a module, a kernel and an error code.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;

use super::{invalid, last_error, non_null, status};
use crate::{Dim3, Error, ErrorCode, Kernel, Module, Param};

/// `ptxaot_module_info`
#[repr(C)]
struct ModuleInfo {
    kernel_count: usize,
    global_count: usize,
}

/// `ptxaot_kernel_info`
#[repr(C)]
struct KernelInfo {
    name: *const c_char,
    params: *const Param,
    param_count: usize,
    static_shared: usize,
    required_block: Dim3,
    max_threads: u32,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ptxaot_module_describe(
    module: Option<&Module>,
    info: *mut ModuleInfo,
    size: usize,
) -> c_int {
    let counts = non_null(module).and_then(|module| {
        Ok(ModuleInfo { kernel_count: module.kernels()?.len(), global_count: module.globals()?.len() })
    });
    // SAFETY: the header has the caller promise that `info` is null or has `size` bytes.
    status(unsafe { fill(info, size, counts) })
}

#[unsafe(no_mangle)]
extern "C" fn ptxaot_module_kernel_at(module: Option<&Module>, index: usize) -> Option<&Kernel> {
    let kernel = non_null(module).and_then(|module| element("kernel", module.kernels()?, index));
    kernel.inspect_err(last_error::remember_look_up).ok()
}

#[unsafe(no_mangle)]
extern "C" fn ptxaot_module_global_name(module: Option<&Module>, index: usize) -> *const c_char {
    let global = non_null(module).and_then(|module| element("global", module.globals()?, index));
    global.inspect_err(last_error::remember).map_or(ptr::null(), |global| global.c_name())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ptxaot_kernel_describe(
    kernel: Option<&Kernel>,
    info: *mut KernelInfo,
    size: usize,
) -> c_int {
    let facts = kernel.ok_or_else(|| last_error::null_kernel("describe")).map(|kernel| KernelInfo {
        name: kernel.c_name(),
        params: if kernel.params().is_empty() { ptr::null() } else { kernel.params().as_ptr() },
        param_count: kernel.params().len(),
        static_shared: kernel.static_shared(),
        required_block: kernel.required_block().unwrap_or(Dim3::new(0, 0, 0)),
        max_threads: kernel.max_threads().unwrap_or(0),
    });
    // SAFETY: the header has the caller promise that `info` is null or has `size` bytes.
    status(unsafe { fill(info, size, facts) })
}

#[unsafe(no_mangle)]
extern "C" fn ptxaot_error_name(code: c_int) -> *const c_char {
    use ErrorCode::*;
    const NAMES: [(c_int, &CStr); 15] = [
        (0, c"PTXAOT_SUCCESS"),
        (InvalidArgument as c_int, c"PTXAOT_ERROR_INVALID_ARGUMENT"),
        (InvalidConfiguration as c_int, c"PTXAOT_ERROR_INVALID_CONFIGURATION"),
        (OutOfMemory as c_int, c"PTXAOT_ERROR_OUT_OF_MEMORY"),
        (UnsupportedCpu as c_int, c"PTXAOT_ERROR_UNSUPPORTED_CPU"),
        (IncompatibleObject as c_int, c"PTXAOT_ERROR_INCOMPATIBLE_OBJECT"),
        (NotFound as c_int, c"PTXAOT_ERROR_NOT_FOUND"),
        (Trap as c_int, c"PTXAOT_ERROR_TRAP"),
        (Assert as c_int, c"PTXAOT_ERROR_ASSERT"),
        (StackOverflow as c_int, c"PTXAOT_ERROR_STACK_OVERFLOW"),
        (BadTarget as c_int, c"PTXAOT_ERROR_BAD_TARGET"),
        (Deadlock as c_int, c"PTXAOT_ERROR_DEADLOCK"),
        (BadAccess as c_int, c"PTXAOT_ERROR_BAD_ACCESS"),
        (InvalidOperation as c_int, c"PTXAOT_ERROR_INVALID_OPERATION"),
        (Internal as c_int, c"PTXAOT_ERROR_INTERNAL"),
    ];
    NAMES.iter().find(|&&(value, _)| value == code).map_or(c"unknown", |&(_, name)| name).as_ptr()
}

fn element<'a, T>(what: &str, all: &'a [T], index: usize) -> Result<&'a T, Error> {
    all.get(index).ok_or_else(|| {
        let message = format!("the module has {} {what}(s), and none at index {index}", all.len());
        Error::new(ErrorCode::NotFound, message)
    })
}

/// Fills in a structure that may come from a newer header. What is not known stays zero.
///
/// # Safety
///
/// `info` is null, or is aligned and has `size` writable bytes.
unsafe fn fill<T>(info: *mut T, size: usize, known: Result<T, Error>) -> Result<(), Error> {
    if info.is_null() || size < size_of::<T>() {
        return Err(invalid("cannot describe: the structure is null, or its size is too small"));
    }
    // SAFETY: the caller's promise, and a `T` fits.
    unsafe {
        info.cast::<u8>().write_bytes(0, size);
        info.write(known?);
    }
    Ok(())
}
