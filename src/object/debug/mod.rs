//! Debug information: DWARF that maps code to lines and inlined calls.
//!
//! Each region is a function with its kernel's name. A line is that of the source that `.loc` names, or else
//! of the PTX.

mod dwarf;
mod gdb;
mod parameters;
mod positions;
mod rows;
mod variables;

pub use gdb::Registration;
pub use positions::Positions;

use super::descriptor::Functions;
use super::{Parts, Version, dwarf_sections};
use crate::codegen::Trail;
use crate::ir::Function;
use crate::target::Target;
use cranelift_object::ObjectProduct;
use gimli::write::Address;
use parameters::Parameter;
use std::error::Error;

/// What debug information says of one region's code.
pub struct CodeInfo {
    rows: Vec<rows::Row>,
    /// Where the addresses of the context and of the running group are, from the frame pointer.
    context: i64,
    group: i64,
}

impl CodeInfo {
    pub fn new(function: &Function, positions: &Positions, trail: &Trail) -> Self {
        let [context, group] = trail.pointers;
        Self { rows: rows::rows(function, positions, trail.marks.iter().copied()), context, group }
    }
}

/// A region's code, as it lies in the object.
struct Placed<'a> {
    start: Address,
    size: u64,
    info: &'a CodeInfo,
    positions: &'a Positions,
    parameters: &'a [Parameter],
}

/// `functions` has those of each of the kernels in `parts`. Code that was compiled with no debug information gets none.
pub fn add(
    product: &mut ObjectProduct,
    parts: &Parts,
    functions: &[Functions],
    target: &Target,
) -> Result<(), Box<dyn Error>> {
    let (mut symbols, mut placed) = (Vec::new(), Vec::new());
    let parameters =
        Vec::from_iter(parts.kernels.iter().map(|(kernel, _)| parameters::of(parts.module, kernel)));
    for (((_, compilations), functions), parameters) in parts.kernels.iter().zip(functions).zip(&parameters) {
        for (compiled, functions) in compilations.iter().zip(functions) {
            for (Version { code, debug }, &id) in compiled.versions.iter().zip(functions) {
                let (Some(info), Some(positions)) = (debug, &compiled.positions) else { return Ok(()) };
                let start = Address::Symbol { symbol: symbols.len(), addend: 0 };
                symbols.push(product.function_symbol(id));
                placed.push(Placed { start, size: code.bytes.len() as u64, info, positions, parameters });
            }
        }
    }
    let sections = dwarf::sections(&placed, target.triple().architecture)?;
    Ok(dwarf_sections::add(&mut product.object, sections, &symbols)?)
}
