//! Whole programs: nvcc's objects, their kernels compiled ahead of time, and a static CUDA runtime.

mod architectures;
mod bundle;
mod link;
pub mod nvcc;
mod response;
mod runtime;
mod units;

pub use link::link;
pub use nvcc::nvcc;
pub use runtime::flags;
pub use units::compile;
