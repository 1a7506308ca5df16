//! The code generator for x86-64-v3, whose 256-bit vectors Cranelift cannot emit. It takes scalar regions too.
//!
//! It has no table of instructions. Each is an opcode of `iced-x86` and a list of operands, and that crate's
//! description of the opcode tells the size of each register, and which operand may be in memory.
//!
//! It uses no hardware estimate, so its results are those of any other generator and CPU.

mod emit;
mod encoding;
mod frame;
mod inst;
mod listing;
mod one_lane;
mod peephole;
mod regalloc;
mod select;

use super::{Code, Destination, Request};
use crate::target::Target;

pub struct Avx2 {
    /// Symbols are reached through the global offset table, and not by their absolute addresses.
    has_offset_table: bool,
}

impl Avx2 {
    pub fn new(target: &Target, destination: Destination) -> Self {
        Self { has_offset_table: destination.has_offset_table(target) }
    }

    pub(super) fn compile(&self, request: Request) -> Result<Code, String> {
        self.listing(request)?.encode(request.function.lanes).map_err(|error| error.to_string())
    }

    pub(super) fn assembly(&self, request: Request) -> Result<String, String> {
        Ok(self.listing(request)?.to_string())
    }

    fn listing(&self, request: Request) -> Result<listing::Listing, String> {
        let mut function = select::select(request, self.has_offset_table);
        peephole::remove_dead_code(&mut function);
        if function.has_one_lane {
            one_lane::narrow_instructions(&mut function);
        }
        peephole::fold_loads(&mut function);
        let allocation = regalloc::allocate(&function)?;
        let frame = frame::Frame::new(&function, &allocation);
        emit::emit(function, &allocation, &frame).map_err(|error| error.to_string())
    }
}
