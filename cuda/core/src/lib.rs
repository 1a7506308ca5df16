//! NVIDIA's driver interface on ptxaot's runtime: all of it but turning an image into code.
//!
//! That is left to a [`code::Loader`], which the library that links this crate must [`provide`]. So nothing here
//! needs the compiler. Each layer uses only those below it:
//!
//! | layer | job |
//! | --- | --- |
//! | `ffi` | Decodes the arguments of the exported functions. |
//! | `driver` | Holds the layers' state, and does what takes several of them, such as destroying a context. |
//! | `stream` | Turns CUDA's rules for streams into dependencies, or captures them as a graph's edges. |
//! | `texture` | Arrays, and the objects and references that kernels sample. |
//! | `graph`, `event` | Work and its order, kept to be launched later. |
//! | `scheduler` | Does each piece of work once its dependencies are done. |
//! | `work` | Launches, a library's routines, copies, fills and host functions, as checked values that own what they need. |
//! | `code` | Modules, libraries and functions. |
//! | `memory` | Allocations, pools and virtual memory. |
//! | `device` | The device's attributes, and contexts. |
//! | the rest | Handles, errors, messages, settings, and what a sanitizer is told. |

#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

pub mod code;
pub mod device;
mod driver;
pub mod environment;
pub mod error;
mod event;
mod ffi;
pub mod findings;
mod graph;
mod handles;
pub mod log;
mod memory;
mod observer;
mod scheduler;
pub mod status;
mod stream;
mod texture;
mod work;

pub use device::capability;
pub use driver::{VERSION, provide};
pub use ffi::exported_function;
pub use observer::{Observer, Transfer};
