//! The functions of `ptxaot.h`, which documents them.
//!
//! Every pointer that they take is null or valid.

mod describe;
mod last_error;
mod texture;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{mem, ptr, slice};

use crate::engine::process;
use crate::{Dim3, Error, ErrorCode, Kernel, LaunchOptions, Module};

const COOPERATIVE: u64 = 1;

/// `ptxaot_launch_options`
#[repr(C)]
#[derive(Clone, Copy)]
struct Options {
    size: usize,
    grid: Dim3,
    block: Dim3,
    dynamic_shared: usize,
    flags: u64,
    cluster: Dim3,
    /// What would otherwise be padding, which could not be given a meaning later.
    reserved: u32,
    stack_size: usize,
}

/// The size of the options in the first release.
const MIN_OPTIONS_SIZE: usize = mem::offset_of!(Options, stack_size);
/// A greater size is taken for one that was never set.
const MAX_OPTIONS_SIZE: usize = 4096;

const UNKNOWN_OPTION: &str = "an option is set that this runtime does not know";

#[unsafe(no_mangle)]
unsafe extern "C" fn ptxaot_module_kernel(module: Option<&Module>, name: *const c_char) -> Option<&Kernel> {
    // SAFETY: the caller's promise.
    unsafe { look_up(module, name, Module::kernel) }.inspect_err(last_error::remember_look_up).ok()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ptxaot_module_global(
    module: Option<&Module>,
    name: *const c_char,
    size: *mut usize,
) -> *mut c_void {
    // SAFETY: the caller's promise.
    let global = unsafe { look_up(module, name, Module::global) }.inspect_err(last_error::remember).ok();
    if !size.is_null() {
        // SAFETY: the caller's promise.
        unsafe { size.write(global.map_or(0, |global| global.size())) };
    }
    global.map_or(ptr::null_mut(), |global| global.as_ptr().cast())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ptxaot_launch(
    kernel: Option<&Kernel>,
    grid: Dim3,
    block: Dim3,
    dynamic_shared: usize,
    args: *const *const c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { launch(kernel, &LaunchOptions::new(grid, block).dynamic_shared(dynamic_shared), args) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ptxaot_launch_with(
    kernel: Option<&Kernel>,
    options: *const Options,
    args: *const *const c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { read_options(options).and_then(|options| launch(kernel, &options, args)) })
}

#[unsafe(no_mangle)]
extern "C" fn ptxaot_last_error() -> *const c_char {
    last_error::message()
}

/// # Safety
///
/// `name` is null or a C string.
unsafe fn look_up<'a, T>(
    module: Option<&'a Module>,
    name: *const c_char,
    find: impl FnOnce(&'a Module, &str) -> Result<&'a T, Error>,
) -> Result<&'a T, Error> {
    let module = non_null(module)?;
    if name.is_null() {
        return Err(invalid("the name is null"));
    }
    // SAFETY: the caller's promise.
    find(module, &unsafe { CStr::from_ptr(name) }.to_string_lossy())
}

fn non_null(module: Option<&Module>) -> Result<&Module, Error> {
    module.ok_or_else(|| invalid("the module is null"))
}

/// # Safety
///
/// `args` is null or has a pointer for each parameter, and the rest is as for [`Kernel::launch`].
unsafe fn launch(
    kernel: Option<&Kernel>,
    options: &LaunchOptions,
    args: *const *const c_void,
) -> Result<(), Error> {
    let kernel = kernel.ok_or_else(|| last_error::null_kernel("launch"))?;
    process::get().output.ignore_rust_stream();
    // SAFETY: the caller's promise. The launch refuses too few arguments.
    unsafe {
        let args = if args.is_null() { &[] } else { slice::from_raw_parts(args, kernel.params().len()) };
        kernel.launch(options, args)
    }
}

/// Reads options that may come from an older or a newer header, where their type has this name.
///
/// # Safety
///
/// `options` is null, or has as many bytes as its first field says. Any bytes are a valid `T`.
unsafe fn read_sized<T>(options: *const T, min_size: usize, name: &str) -> Result<T, String> {
    if options.is_null() {
        return Err("the options are null".into());
    }
    // SAFETY: every version starts with its size.
    let size = unsafe { options.cast::<usize>().read() };
    if !(min_size..=MAX_OPTIONS_SIZE).contains(&size) {
        return Err(format!("the options' size is {size}, not sizeof({name})"));
    }
    // SAFETY: the options have that size.
    let given = unsafe { slice::from_raw_parts(options.cast::<u8>(), size) };
    let (shared, newer) = given.split_at(size.min(size_of::<T>()));
    if newer.iter().any(|&byte| byte != 0) {
        return Err(UNKNOWN_OPTION.into());
    }
    let mut known = mem::MaybeUninit::<T>::zeroed();
    // SAFETY: the bytes fit, and the caller's promise covers any.
    unsafe {
        known.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(shared.as_ptr(), shared.len());
        Ok(known.assume_init())
    }
}

/// # Safety
///
/// As for [`read_sized`].
unsafe fn read_options(options: *const Options) -> Result<LaunchOptions, Error> {
    let refusal = |why: &str| invalid(format!("cannot launch: {why}"));
    // SAFETY: the caller's promise, and every field is an integer.
    let known = unsafe { read_sized(options, MIN_OPTIONS_SIZE, "ptxaot_launch_options") };
    let known = known.map_err(|why| refusal(&why))?;
    if known.flags & !COOPERATIVE != 0 || known.reserved != 0 {
        return Err(refusal(UNKNOWN_OPTION));
    }
    let options = LaunchOptions::new(known.grid, known.block)
        .dynamic_shared(known.dynamic_shared)
        .cooperative(known.flags & COOPERATIVE != 0)
        .stack_size(known.stack_size);
    Ok(if known.cluster == Dim3::new(0, 0, 0) { options } else { options.cluster(known.cluster) })
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidArgument, message)
}

fn status(result: Result<(), Error>) -> c_int {
    result.inspect_err(last_error::remember).map_or_else(|error| error.code() as c_int, |()| 0)
}
