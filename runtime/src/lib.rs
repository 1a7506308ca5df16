//! The ptxaot runtime.

#[doc(hidden)]
pub mod abi;
