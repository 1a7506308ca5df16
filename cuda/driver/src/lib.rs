//! `libcuda.so.1`: the functions of [`ptxaot_cuda_core`], with a loader that compiles PTX.
//!
//! The `ptxaot` command carries the shared library that this crate builds.

#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

mod build_id;
mod cache;
mod embedded_ptx;
mod expect;
mod loader;
#[doc(hidden)]
pub mod management;
mod nvml;
mod residence;
mod sanitizer;
mod spill;
mod unpacked;

#[doc(hidden)]
pub use ptxaot_cuda_core::environment;

/// The system calls this when it loads the library.
#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = {
    extern "C" fn start() {
        ptxaot_cuda_core::provide(loader::Compiler::start);
    }
    start
};

// A program may link a ptxaot runtime of its own, so this library must not export that one's functions.
std::arch::global_asm!(
    ".hidden ptxaot_error_name, ptxaot_kernel_describe, ptxaot_last_error, ptxaot_launch, ptxaot_launch_with",
    ".hidden ptxaot_module_describe, ptxaot_module_global, ptxaot_module_global_name",
    ".hidden ptxaot_module_kernel, ptxaot_module_kernel_at, ptxaot_texture_create, ptxaot_texture_destroy",
);
