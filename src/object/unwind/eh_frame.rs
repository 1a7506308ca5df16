//! The unwind table of ELF and Mach-O.

use super::DefinedFunction;
use crate::object::dwarf_sections::{self, Section};
use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry,
    FrameTable, Writer,
};
use gimli::{AArch64, Encoding, Format, LittleEndian, SectionId, X86_64};
use object::write::Object;
use object::{Architecture, BinaryFormat, Object as _, ObjectSection, ObjectSymbol, SymbolKind};
use std::error::Error;

pub fn add(object: &mut Object, functions: &[DefinedFunction]) -> Result<(), Box<dyn Error>> {
    let start = |index| match object.format() {
        BinaryFormat::MachO => Address::Constant(0),
        _ => Address::Symbol { symbol: index, addend: 0 },
    };
    let mut section = EhFrame(Section::default());
    table(object.format(), object.architecture(), functions, start).write_eh_frame(&mut section)?;
    let symbols: Vec<_> = functions.iter().map(|function| function.symbol).collect();
    Ok(dwarf_sections::add(object, vec![(SectionId::EhFrame, section.0)], &symbols)?)
}

/// Writes the table again, now that the sections have addresses. Mach-O's linkers need no relocation
/// here: they find each function by its distance from its entry.
pub fn resolve_mach_o(bytes: &mut [u8], functions: &[DefinedFunction]) -> Result<(), Box<dyn Error>> {
    let file = object::File::parse(&*bytes)?;
    let section = file.section_by_name(SectionId::EhFrame.name()).ok_or("the object has no unwind table")?;
    // Functions lie in the order in which they were defined.
    let code = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition());
    let mut addresses: Vec<u64> = code.map(|symbol| symbol.address()).collect();
    addresses.sort_unstable();
    addresses.dedup();
    let start = |index: usize| Address::Constant(addresses[index].wrapping_sub(section.address()));
    let mut resolved = EhFrame(EndianVec::new(LittleEndian));
    table(file.format(), file.architecture(), functions, start).write_eh_frame(&mut resolved)?;
    let (offset, _) = section.file_range().ok_or("the unwind table is not in the file")?;
    bytes[offset as usize..][..resolved.len()].copy_from_slice(resolved.slice());
    Ok(())
}

/// `start` gives the address of the function at each index.
fn table(
    format: BinaryFormat,
    architecture: Architecture,
    functions: &[DefinedFunction],
    start: impl Fn(usize) -> Address,
) -> FrameTable {
    let mut common = state_on_entry(architecture);
    // An absolute address would need a relocation at load time, in memory that is read-only.
    let width = if format == BinaryFormat::MachO { gimli::DW_EH_PE_absptr } else { gimli::DW_EH_PE_sdata4 };
    common.fde_address_encoding = gimli::DW_EH_PE_pcrel | width;
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for (index, function) in functions.iter().enumerate() {
        let mut entry = FrameDescriptionEntry::new(start(index), function.size);
        for (offset, instruction) in function.frame {
            if *offset < function.size {
                entry.add_instruction(*offset, instruction.clone());
            }
        }
        table.add_fde(common, entry);
    }
    table
}

fn state_on_entry(architecture: Architecture) -> CommonInformationEntry {
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
    if architecture == Architecture::X86_64 {
        let mut state = CommonInformationEntry::new(encoding, 1, -8, X86_64::RA);
        state.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, 8));
        state.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -8));
        state
    } else {
        let mut state = CommonInformationEntry::new(encoding, 4, -8, AArch64::X30);
        state.add_instruction(CallFrameInstruction::Cfa(AArch64::SP, 0));
        state
    }
}
