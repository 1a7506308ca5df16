//! NVIDIA's driver interface, `libcuda.so.1`, on ptxaot.
//!
//! The `ptxaot` command carries the shared library that this crate builds. `ffi` holds the exported functions,
//! which check their arguments and call the other modules. Work is done by the thread that asks for it, before
//! the call returns, so a stream is busy only with other threads' work.

#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

mod build_id;
mod cache;
mod capability;
mod code;
mod context;
mod copy;
mod device;
mod driver;
mod embedded_ptx;
#[doc(hidden)]
pub mod environment;
mod error;
mod ffi;
mod function;
mod handles;
mod image;
mod launch;
mod linker;
mod log;
mod memory;
mod module;
mod order;
mod pool;
mod static_runtime;
mod status;
mod stream;
mod system_memory;
