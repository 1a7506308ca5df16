//! The ptxaot compiler.

mod ptx;
mod span;
