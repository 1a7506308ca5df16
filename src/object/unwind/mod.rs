//! Unwind tables, by which crash handlers, profilers and debuggers get from a region to its caller.
//!
//! A code generator describes each function as a [`CallFrame`], from which every format's table is made.

mod eh_frame;
mod windows;

pub use eh_frame::resolve_mach_o;

use crate::codegen::CallFrame;
use object::BinaryFormat;
use object::write::{Object, SymbolId};
use std::error::Error;

/// A function that the object defines.
pub struct DefinedFunction<'a> {
    pub symbol: SymbolId,
    pub size: u32,
    pub frame: &'a CallFrame,
}

/// A Mach-O object needs [`resolve_mach_o`] once it is written.
pub fn add(object: &mut Object, functions: &[DefinedFunction]) -> Result<(), Box<dyn Error>> {
    match object.format() {
        BinaryFormat::Coff => windows::add(object, functions),
        _ => eh_frame::add(object, functions),
    }
}
