//! Puts gimli's sections into an object, with the names and relocations that its format wants.

use gimli::write::{EndianVec, RelocateWriter, Relocation, RelocationTarget};
use gimli::{LittleEndian, SectionId};
use object::write::{Object, StandardSection, StandardSegment, SymbolId};
use object::{BinaryFormat, RelocationEncoding, RelocationFlags, RelocationKind, SectionKind};

#[derive(Clone)]
pub struct Section {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl Default for Section {
    fn default() -> Self {
        Self { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }
}

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

/// The sections refer to functions by their positions in `symbols`.
pub fn add(
    object: &mut Object,
    mut sections: Vec<(SectionId, Section)>,
    symbols: &[SymbolId],
) -> object::write::Result<()> {
    sections.retain(|(_, section)| !section.bytes.slice().is_empty());
    let ids: Vec<_> = sections.iter().map(|&(id, _)| (id, declare(object, id))).collect();
    for ((_, Section { bytes, relocations }), &(name, id)) in sections.into_iter().zip(&ids) {
        // A linker joins the DWARF of many objects, and padding between them would be read as part of it.
        let alignment = if name == SectionId::EhFrame { 8 } else { 1 };
        object.append_section_data(id, bytes.slice(), alignment);
        for Relocation { offset, size, target, mut addend, eh_pe } in relocations {
            let (kind, symbol) = match (target, object.format()) {
                (RelocationTarget::Symbol(index), _) if eh_pe.is_some() => {
                    (RelocationKind::Relative, symbols[index])
                }
                // Mach-O's debuggers read this object itself, and take its addresses as they stand.
                (RelocationTarget::Symbol(index), BinaryFormat::MachO) => {
                    let (section, start) =
                        object.symbol_section_and_offset(symbols[index]).expect("it is defined");
                    addend += start as i64;
                    (RelocationKind::Absolute, section)
                }
                (RelocationTarget::Symbol(index), _) => (RelocationKind::Absolute, symbols[index]),
                (RelocationTarget::Section(_), BinaryFormat::MachO) => {
                    let place = &mut object.section_mut(id).data_mut()[offset..][..size.into()];
                    place.copy_from_slice(&addend.to_le_bytes()[..size.into()]);
                    continue;
                }
                (RelocationTarget::Section(target), format) => {
                    let target = ids.iter().find(|(name, _)| *name == target).expect("it is not empty").1;
                    let is_coff = format == BinaryFormat::Coff;
                    let kind = if is_coff { RelocationKind::SectionOffset } else { RelocationKind::Absolute };
                    (kind, object.section_symbol(target))
                }
            };
            let flags =
                RelocationFlags::Generic { kind, encoding: RelocationEncoding::Generic, size: size * 8 };
            object.add_relocation(
                id,
                object::write::Relocation { offset: offset as u64, symbol, addend, flags },
            )?;
        }
    }
    Ok(())
}

fn declare(object: &mut Object, id: SectionId) -> object::write::SectionId {
    let name = match (id, object.format()) {
        (SectionId::EhFrame, _) => return object.section_id(StandardSection::EhFrame),
        (_, BinaryFormat::MachO) => id.name().replace('.', "__"),
        _ => id.name().to_owned(),
    };
    object.add_section(object.segment_name(StandardSegment::Debug).to_vec(), name.into(), SectionKind::Debug)
}
