//! Debug information: DWARF that maps code to lines and inlined calls, and call-frame information.
//!
//! Each region is a function with its kernel's name. A line is that of the source that `.loc` names, or else
//! of the PTX.

mod dwarf;
mod gdb;
mod places;
mod rows;
mod sections;
mod variables;

pub use gdb::Registration;
pub use places::Places;

use super::descriptor::Functions;
use super::translate::Trail;
use super::{Code, Parts};
use crate::ir::Function;
use cranelift_codegen::CompiledCode;
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::isa::unwind::{UnwindInfo, systemv};
use cranelift_object::ObjectProduct;
use gimli::write::{Address, EhFrame, FrameTable};
use object::BinaryFormat;
use sections::Section;
use std::error::Error;

/// What debug information says of one region's code.
pub struct CodeInfo {
    rows: Vec<rows::Row>,
    /// Where the addresses of the context and of the running group are, from the frame pointer.
    context: i64,
    group: i64,
    unwind: Option<systemv::UnwindInfo>,
}

impl CodeInfo {
    pub fn new(
        function: &Function,
        places: &Places,
        trail: &Trail,
        code: &CompiledCode,
        isa: &dyn TargetIsa,
    ) -> Result<Self, String> {
        let frame = code.buffer.frame_layout().expect("Cranelift lays out every frame");
        let offset = |slot| i64::from(frame.stackslots[slot].offset) - i64::from(frame.frame_to_fp_offset);
        let marks = (code.buffer.get_srclocs_sorted().iter())
            .filter(|range| range.start < range.end && !range.loc.is_default())
            .map(|range| (range.start, trail.marks[range.loc.bits() as usize]));
        Ok(Self {
            rows: rows::rows(function, places, marks),
            context: offset(trail.context),
            group: offset(trail.group),
            unwind: match code.create_unwind_info(isa).map_err(super::describe)? {
                Some(UnwindInfo::SystemV(unwind)) => Some(unwind),
                _ => None,
            },
        })
    }
}

/// A region's code, as it lies in the object.
struct Placed<'a> {
    start: Address,
    size: u64,
    info: &'a CodeInfo,
    places: &'a Places,
}

/// `functions` has those of each of the kernels in `parts`.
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
    if placed.is_empty() {
        return Ok(());
    }
    let mut sections = dwarf::sections(&placed, isa.triple().architecture)?;
    // The other formats have tables of their own for this, and their debuggers can follow frame pointers.
    if product.object.format() == BinaryFormat::Elf {
        sections.push((gimli::SectionId::EhFrame, call_frames(&placed, isa)?));
    }
    Ok(sections::add(&mut product.object, sections, &symbols)?)
}

fn call_frames(placed: &[Placed], isa: &dyn TargetIsa) -> Result<Section, Box<dyn Error>> {
    let mut common = isa.create_systemv_cie().ok_or("the target has no call-frame information")?;
    // An absolute address would need a relocation at load time, in memory that is read-only.
    common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for code in placed {
        code.info.unwind.iter().for_each(|unwind| table.add_fde(common, unwind.to_fde(code.start)));
    }
    let mut section = EhFrame(Section::default());
    table.write_eh_frame(&mut section)?;
    Ok(section.0)
}
