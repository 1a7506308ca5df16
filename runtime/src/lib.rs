//! Launches the kernels of object files made by ptxaot.
//!
//! An object exports a [`Module`]. Look up a [`Kernel`] in it, and [`launch`](Kernel::launch) that with
//! [`LaunchOptions`]. Any host pointer is a valid global pointer, and any thread may launch at any time.
//! `PTXAOT_THREADS` sets the number of workers.

#[doc(hidden)]
pub mod abi;
mod c_api;
#[doc(hidden)]
pub mod engine;
mod error;
mod matrix;
mod module;
mod native;
mod options;
mod softfloat;
pub mod texture;

pub use abi::Param;
pub use error::{Error, ErrorCode};
pub use module::{Global, Kernel, Module};
pub use options::{Dim3, LaunchOptions};
