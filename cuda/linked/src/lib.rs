//! `libptxaot_cudart.a`: [`ptxaot_cudart`] on [`ptxaot_cuda_core`], with a loader that compiles nothing.
//!
//! nvcc's host code registers its fatbins as ever. The object from `ptxaot --cudart` adds the code that was compiled
//! from each, and loading a fatbin only finds that code.
//!
//! A shared library may call a program's copy of this runtime before any of the program's constructors has run, so
//! nothing waits for one.

#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

mod loader;
mod unit;
mod variables;

use ptxaot_cuda_core::status::Status;
use ptxaot_cudart as _;

/// For a program with no kernels, that calls only the driver.
#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

extern "C" fn start() {
    ptxaot_cuda_core::provide(loader::Linked::start);
}

/// The constructor of an object from `ptxaot --cudart` calls this. The name changes with the form of the records.
///
/// # Safety
///
/// The records end with one that has no module. They, and all that they point to, are never unloaded.
#[unsafe(no_mangle)]
unsafe extern "C" fn ptxaot_add_units_v1(records: *const unit::Record) {
    start();
    // SAFETY: the caller's promise.
    unsafe { unit::add_all(records) };
}

/// How [`ptxaot_cudart`] finds the driver's functions.
#[unsafe(no_mangle)]
fn find_in_linked_driver(name: &str) -> Option<usize> {
    /// The units have set the compute capability already.
    extern "C" fn expect_image(_: *const u8) -> Status {
        Status::SUCCESS
    }

    start();
    match name {
        "ptxaot_expect_image" => Some(expect_image as *const () as usize),
        _ => ptxaot_cuda_core::exported_function(name),
    }
}
