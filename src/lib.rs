//! The ptxaot compiler.

mod diagnostic;
mod ir;
mod ptx;
mod source;
mod span;
