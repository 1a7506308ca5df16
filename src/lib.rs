//! The ptxaot compiler.

mod diagnostic;
mod ptx;
mod source;
mod span;
