//! The functions of `ptxaot.h`.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::{ptr, thread};

use ptxaot_runtime::abi::{Global, fault};
use ptxaot_runtime::{Dim3, ErrorCode};

use crate::kernel::Next::Fail;
use crate::kernel::{Program, descriptor, kernel, leak};

/// `ptxaot_launch_options`, with a field from the future.
#[repr(C)]
#[derive(Clone, Copy)]
struct Options {
    size: usize,
    grid: Dim3,
    block: Dim3,
    dynamic_shared: usize,
    flags: u64,
    cluster: [u32; 3],
    reserved: u32,
    stack_size: usize,
    future: u64,
}

type Args = *const *const c_void;

unsafe extern "C" {
    fn ptxaot_module_kernel(module: *const c_void, name: *const c_char) -> *const c_void;
    fn ptxaot_module_global(module: *const c_void, name: *const c_char, size: *mut usize) -> *mut u8;
    fn ptxaot_launch(
        kernel: *const c_void,
        grid: Dim3,
        block: Dim3,
        dynamic_shared: usize,
        args: Args,
    ) -> c_int;
    fn ptxaot_launch_with(kernel: *const c_void, options: *const Options, args: Args) -> c_int;
    safe fn ptxaot_error_name(code: c_int) -> *const c_char;
    safe fn ptxaot_last_error() -> *const c_char;
}

fn last_error() -> String {
    // SAFETY: it is always a C string.
    unsafe { CStr::from_ptr(ptxaot_last_error()) }.to_str().unwrap().into()
}

#[test]
fn look_ups_return_null_with_a_message() {
    let mut variable = [0; 24];
    let descriptor = descriptor(Vec::new());
    descriptor.globals = leak(vec![Global { name: c"g".as_ptr(), address: variable.as_mut_ptr(), size: 24 }]);
    let (module, mut size) = (ptr::from_ref(descriptor).cast(), 1);
    // SAFETY: every pointer is null or valid.
    unsafe {
        assert_eq!(ptxaot_module_kernel(module, c"k".as_ptr()), descriptor.kernels.data.cast());
        assert_eq!(ptxaot_module_global(module, c"g".as_ptr(), ptr::null_mut()), variable.as_mut_ptr());
        assert_eq!(
            (ptxaot_module_global(module, c"g".as_ptr(), &raw mut size), size),
            (variable.as_mut_ptr(), 24)
        );
        assert_eq!((ptxaot_module_global(module, c"k".as_ptr(), &raw mut size), size), (ptr::null_mut(), 0));
        assert_eq!(last_error(), "the module has no global `k`");
        assert!(ptxaot_module_kernel(module, ptr::null()).is_null());
        assert_eq!(last_error(), "the name is null");
        assert!(ptxaot_module_kernel(ptr::null(), c"k".as_ptr()).is_null());
        assert_eq!(last_error(), "the module is null");
    }
    assert_eq!(thread::spawn(last_error).join().unwrap(), "");
}

#[test]
fn a_long_message_keeps_both_ends() {
    let name = CString::new("é".repeat(5000) + "z").unwrap();
    // SAFETY: both pointers are valid.
    unsafe { ptxaot_module_kernel(ptr::from_ref(descriptor(Vec::new())).cast(), name.as_ptr()) };
    let message = last_error();
    assert!(message.starts_with("the module has no kernel `éé") && message.ends_with("ééz`"), "{message}");
    assert!(message.contains("é...é") && (4090..4096).contains(&message.len()), "{message}");
}

#[test]
fn a_launch_returns_its_status() {
    let program =
        Program::new(|t| if t.index == 2 { Fail(fault::TRAP) } else { t.finish(t.context.dynamic_shared) });
    let kernel = ptr::from_ref(kernel(vec![program.variant()])).cast();
    // SAFETY: every pointer is null or valid.
    let launch =
        |kernel, block: u32, args| unsafe { ptxaot_launch(kernel, 1.into(), block.into(), 40, args) };
    assert_eq!(program.with_args(2, |args| launch(kernel, 2, args.as_ptr())), (0, vec![40, 40]));
    assert_eq!(program.with_args(3, |args| launch(kernel, 3, args.as_ptr())).0, 100);
    assert!(last_error().ends_with("trap"));
    assert_eq!(launch(ptr::null(), 1, ptr::null()), 1);
    assert_eq!(last_error(), "cannot launch: the kernel is null");
    assert_eq!(launch(kernel, 1, ptr::null()), 1);
    assert_eq!(last_error(), "cannot launch kernel `k`: it takes 1 argument(s), not 0");
    assert_eq!(launch(kernel, 1, [ptr::null()].as_ptr()), 1);
    assert_eq!(last_error(), "cannot launch kernel `k`: the pointer to argument 0 is null");
}

#[test]
fn options_may_be_longer_but_not_unknown() {
    let program = Program::new(|t| t.finish(t.context.dynamic_shared + u32::from(t.context.env != [0; 32])));
    let kernel = ptr::from_ref(kernel(vec![program.variant()])).cast();
    // SAFETY: every pointer is null or valid.
    let launch =
        |options| program.with_args(1, |args| unsafe { ptxaot_launch_with(kernel, options, args.as_ptr()) });
    let plain = Options {
        size: 64,
        grid: 1.into(),
        block: 1.into(),
        dynamic_shared: 10,
        flags: 0,
        cluster: [0; 3],
        reserved: 0,
        stack_size: 1 << 20,
        future: 5,
    };
    for (options, status, output) in [
        (plain, 0, 10),
        (Options { flags: 1, ..plain }, 0, 11),
        (Options { size: 72, stack_size: 512 << 10, ..plain }, 0, 10),
        (Options { size: 72, ..plain }, 2, 0),
        (Options { size: 80, stack_size: 0, future: 0, ..plain }, 0, 10),
        (Options { size: 80, stack_size: 0, ..plain }, 1, 0),
        (Options { size: 0, ..plain }, 1, 0),
        (Options { cluster: [1, 1, 1], ..plain }, 0, 10),
        (Options { cluster: [2, 1, 1], ..plain }, 2, 0),
        (Options { reserved: 1, ..plain }, 1, 0),
        (Options { flags: 2, ..plain }, 1, 0),
    ] {
        assert_eq!(launch(&raw const options), (status, vec![output]));
    }
    assert_eq!(launch(ptr::null()).0, 1);
}

#[test]
fn the_header_has_the_names_and_values_of_the_error_codes() {
    use ErrorCode::*;
    let codes = [
        InvalidArgument,
        InvalidConfiguration,
        OutOfMemory,
        UnsupportedCpu,
        IncompatibleObject,
        NotFound,
        Trap,
        Assert,
        StackOverflow,
        BadTarget,
        Deadlock,
        BadAccess,
        InvalidOperation,
        Internal,
    ];
    let in_header: Vec<_> = include_str!("../../include/ptxaot.h")
        .lines()
        .filter_map(|line| {
            line.trim().split_once(" = ").filter(|(name, _)| name.starts_with("PTXAOT_ERROR_"))
        })
        .map(|(name, rest)| (name, rest.split([',', ' ']).next().unwrap().parse::<c_int>().unwrap()))
        .collect();
    // SAFETY: it is always a C string.
    let name_of = |code| unsafe { CStr::from_ptr(ptxaot_error_name(code)) }.to_str().unwrap();
    assert_eq!(in_header, codes.map(|code| (name_of(code as c_int), code as c_int)));
    for code in codes {
        assert_eq!(name_of(code as c_int).replace('_', ""), format!("PTXAOTERROR{code:?}").to_uppercase());
    }
    assert_eq!([name_of(0), name_of(-1), name_of(7)], ["PTXAOT_SUCCESS", "unknown", "unknown"]);
}
