//! Compiles NVIDIA PTX to vectorized CPU code.
//!
//! An [`Input`] of PTX sources is checked into a [`Program`]. That becomes an object file, or is loaded
//! into this process as an [`Instance`] whose kernels can be launched. The library writes no files, and
//! reads only those that a [sanitizer](Policy::detailed) is asked to quote.
//!
//! ```
//! use ptxaot_compiler::{Engine, Input, LaunchOptions, Options};
//!
//! let ptx = "
//!     .version 7.0
//!     .target sm_80
//!     .address_size 64
//!     .entry squares(.param .u64 out) {
//!         .reg .u32 %i;
//!         .reg .u64 %address;
//!         ld.param.u64 %address, [out];
//!         mov.u32 %i, %tid.x;
//!         mad.wide.u32 %address, %i, 4, %address;
//!         mul.lo.u32 %i, %i, %i;
//!         st.global.u32 [%address], %i;
//!     }";
//! let program = Input::new().source("squares.ptx", ptx).check()?;
//!
//! // The contents of `squares.o`, which exports `squares_module`.
//! let object: Vec<u8> = program.object("squares", &Options::new())?;
//!
//! let instance = program.load(Engine::Native, &Options::new())?;
//! let mut out = [0u32; 4];
//! let pointer = (out.as_mut_ptr() as u64).to_ne_bytes();
//! // SAFETY: each of the four threads writes its own element of `out`.
//! unsafe { instance.launch("squares", &LaunchOptions::new(1, 4), &[&pointer])? };
//! assert_eq!(out, [0, 1, 4, 9]);
//! # Ok::<(), ptxaot_compiler::Error>(())
//! ```

#![warn(missing_docs)]

mod api;
mod check;
mod codegen;
mod demangle;
mod diagnostic;
mod expand;
mod front;
mod graph;
mod interp;
mod ir;
mod legalize;
mod limits;
mod lower;
mod naming;
mod object;
mod opt;
mod pipeline;
mod ptx;
mod regions;
mod sanitize;
mod shapes;
mod source;
mod span;
mod syntax;
mod target;
mod vectorize;

pub use api::{Check, Checks, Finding, Place, Policy, Suppressions, Transfer};
pub use api::{CodeCache, Loader, Location, Parameter, Sanitizer, Skipped, Surveyed, Tally, Unsupported};
pub use api::{Codegen, Engine, Error, ErrorKind, Form, Global, Input, Instance, Kernel, Options, Program};
pub use api::{Outline, Stored, TranslationUnit};
#[doc(hidden)]
pub use opt::Pass;
pub use ptxaot_runtime::{Dim3, ErrorCode, LaunchOptions, Param, texture};
