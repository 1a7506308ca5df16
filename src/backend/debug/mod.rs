//! Debug information: DWARF that maps code to lines and inlined calls.
//!
//! Each region is a function with its kernel's name. A line is that of the source that `.loc` names, or else
//! of the PTX.

mod dwarf;
mod gdb;
mod places;
mod rows;
mod variables;

pub use gdb::Registration;
pub use places::Places;

use super::descriptor::Functions;
use super::translate::Trail;
use super::{Code, Parts, dwarf_sections};
use crate::ir::Function;
use cranelift_codegen::CompiledCode;
use cranelift_codegen::isa::TargetIsa;
use cranelift_object::ObjectProduct;
use gimli::write::Address;
use std::error::Error;

/// What debug information says of one region's code.
pub struct CodeInfo {
    rows: Vec<rows::Row>,
    /// Where the addresses of the context and of the running group are, from the frame pointer.
    context: i64,
    group: i64,
}

impl CodeInfo {
    pub fn new(function: &Function, places: &Places, trail: &Trail, code: &CompiledCode) -> Self {
        let frame = code.buffer.frame_layout().expect("Cranelift lays out every frame");
        let offset = |slot| i64::from(frame.stackslots[slot].offset) - i64::from(frame.frame_to_fp_offset);
        let marks = (code.buffer.get_srclocs_sorted().iter())
            .filter(|range| range.start < range.end && !range.loc.is_default())
            .map(|range| (range.start, trail.marks[range.loc.bits() as usize]));
        Self {
            rows: rows::rows(function, places, marks),
            context: offset(trail.context),
            group: offset(trail.group),
        }
    }

    /// The first row covers the prologue, and the others move.
    pub fn lengthen_prologue(&mut self, bytes: u32) {
        for row in &mut self.rows[1..] {
            row.offset += bytes;
        }
    }
}

/// A region's code, as it lies in the object.
struct Placed<'a> {
    start: Address,
    size: u64,
    info: &'a CodeInfo,
    places: &'a Places,
}

/// `functions` has those of each of the kernels in `parts`, of which there is at least one.
pub fn add(
    product: &mut ObjectProduct,
    parts: &Parts,
    functions: &[Functions],
    isa: &dyn TargetIsa,
) -> Result<(), Box<dyn Error>> {
    let (mut symbols, mut placed) = (Vec::new(), Vec::new());
    for ((_, compilations), functions) in parts.kernels.iter().zip(functions) {
        for (compiled, functions) in compilations.iter().zip(functions) {
            for (Code { bytes, debug, .. }, &id) in compiled.code.iter().zip(functions) {
                let (info, places) = debug.as_ref().zip(compiled.places.as_ref()).expect("it was asked for");
                let start = Address::Symbol { symbol: symbols.len(), addend: 0 };
                symbols.push(product.function_symbol(id));
                placed.push(Placed { start, size: bytes.len() as u64, info, places });
            }
        }
    }
    let sections = dwarf::sections(&placed, isa.triple().architecture)?;
    Ok(dwarf_sections::add(&mut product.object, sections, &symbols)?)
}
