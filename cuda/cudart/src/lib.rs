//! NVIDIA's runtime interface, `libcudart.so.12` and `.13`, which the `ptxaot` command builds and carries.
//!
//! It is a layer over the public interface of `libcuda.so.1`, so a program can mix the two. It adds three
//! things: a context that is made when first needed, a registry of the program's kernels and variables, and
//! each thread's last error. `ffi` holds the exported functions.
//!
//! Programs call it from their exit handlers, so no state here has a destructor.

#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

mod array;
mod binary;
mod context;
mod copy;
mod driver;
mod error;
mod ffi;
mod graph;
mod launch;
#[cfg_attr(feature = "linked-driver", path = "lookup/linked.rs")]
#[cfg_attr(not(feature = "linked-driver"), path = "lookup/shared.rs")]
mod lookup;
mod properties;
mod registry;
mod texture;
mod types;

use std::sync::{Mutex, MutexGuard};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic aborts, so nothing is left to use the lock")
}
