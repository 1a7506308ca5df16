//! Unwind tables, by which crash handlers, profilers and debuggers get from a region to its caller.
//!
//! A code generator describes each function as a [`CallFrame`], from which every format's table is made.

mod cranelift;
mod eh_frame;
mod windows;

pub use cranelift::{call_frame, mark_returns};
pub use eh_frame::resolve_mach_o;

use gimli::write::CallFrameInstruction;
use object::BinaryFormat;
use object::write::{Object, SymbolId};
use std::error::Error;

/// DWARF's call-frame instructions for one function, in order, each with the offset from which it holds.
///
/// Windows's tables can say less than DWARF, so they need these instructions to follow one pattern:
///
/// 1. `CfaOffset(16)` once the frame pointer and the return address are pushed, with an `Offset` for them.
/// 2. `CfaRegister` once the frame pointer points to them.
/// 3. An `Offset` for each other register that is saved. Those lie just below, and are saved first.
/// 4. `RememberState` at each return instruction, and `RestoreState` after it.
///
/// A function that does not touch the stack has none.
pub type CallFrame = Vec<(u32, CallFrameInstruction)>;

/// A function that the object defines.
pub struct Function<'a> {
    pub symbol: SymbolId,
    pub size: u32,
    pub frame: &'a CallFrame,
}

/// A Mach-O object needs [`resolve_mach_o`] once it is written.
pub fn add(object: &mut Object, functions: &[Function]) -> Result<(), Box<dyn Error>> {
    match object.format() {
        BinaryFormat::Coff => windows::add(object, functions),
        _ => eh_frame::add(object, functions),
    }
}
