//! NVIDIA's cuBLAS and cuBLASLt interfaces, which the `ptxaot` command carries as shared libraries and as a static one.
//!
//! A call checks its arguments and describes its work as a *routine*, which the driver runs in the stream's order, as
//! it does a kernel. Each layer uses only those below it:
//!
//! | layer | job |
//! | --- | --- |
//! | `ffi` | Decodes the arguments of the exported functions. |
//! | `routines` | The arithmetic, cut into tasks. |
//! | `launch` | Hands a routine to the driver. |
//! | `batch` | The matrices and factors of a call, before the memory that they are in may be read. |
//! | `matrix`, `dense` | A matrix in the program's memory, and one in ours. |
//! | `element` | The types that are stored, and those that are computed in. |
//! | the rest | The CUDA runtime's functions, the driver's types, errors, and the version. |

#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

mod batch;
mod cuda;
mod dense;
mod element;
mod error;
mod ffi;
mod launch;
mod matrix;
mod routine_abi;
mod routines;
mod version;
