//! Joins the compiler's objects into one that exports nothing, and whose constructor hands them to the static runtime.
//!
//! The constructor passes a table of three words for each: its module, its manifest and the manifest's size. Zeros end it.

use crate::failure::{Failure, Result};
use object::write::{Object, Relocation, SectionId, StandardSection, Symbol, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Object as _, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};
use std::collections::HashMap;

pub const ADD_UNITS: &str = "ptxaot_add_units_v1";
const WORD: u64 = 8;
const WELL_FORMED: &str = "the compiler writes well-formed objects";

/// Code that jumps to [`ADD_UNITS`] with the table's address. A place in it is an offset, a relocation and an addend.
struct Constructor {
    code: &'static [u8],
    table: &'static [(u64, u32, i64)],
    jump: (u64, u32, i64),
    /// The relocation for a pointer.
    pointer: u32,
}

/// `endbr64; lea rdi, [rip + table]; jmp`
const X86_64: Constructor = Constructor {
    code: b"\xf3\x0f\x1e\xfa\x48\x8d\x3d\0\0\0\0\xe9\0\0\0\0",
    table: &[(7, elf::R_X86_64_PC32, -4)],
    jump: (12, elf::R_X86_64_PLT32, -4),
    pointer: elf::R_X86_64_64,
};

/// `bti c; adrp x0, table; add x0, x0, :lo12:table; b`
const AARCH64: Constructor = Constructor {
    code: b"\x5f\x24\x03\xd5\0\0\0\x90\0\0\0\x91\0\0\0\x14",
    table: &[(4, elf::R_AARCH64_ADR_PREL_PG_HI21, 0), (8, elf::R_AARCH64_ADD_ABS_LO12_NC, 0)],
    jump: (12, elf::R_AARCH64_JUMP26, 0),
    pointer: elf::R_AARCH64_ABS64,
};

/// Where each section of one object went, and at what offset.
type Placements = HashMap<SectionIndex, (SectionId, u64)>;

pub struct Bundle {
    output: Object<'static>,
    constructor: Constructor,
    sections: HashMap<Vec<u8>, SectionId>,
    imports: HashMap<Vec<u8>, SymbolId>,
    /// Each module, with its manifest.
    units: Vec<(SymbolId, Vec<u8>)>,
}

impl Bundle {
    /// For the system that the object `model` is for, and with its notes.
    pub fn new(model: &[u8]) -> Result<Self> {
        let model = object::File::parse(model).expect(WELL_FORMED);
        let constructor = match (model.format(), model.architecture()) {
            (BinaryFormat::Elf, Architecture::X86_64) => X86_64,
            (BinaryFormat::Elf, Architecture::Aarch64) => AARCH64,
            _ => return Err(Failure::usage("the static CUDA runtime is only for Linux")),
        };
        let output = Object::new(BinaryFormat::Elf, model.architecture(), model.endianness());
        let mut bundle = Self {
            output,
            constructor,
            sections: HashMap::new(),
            imports: HashMap::new(),
            units: Vec::new(),
        };
        for note in model.sections().filter(is_note) {
            bundle.append(&note);
        }
        Ok(bundle)
    }

    /// Adds an object, whose descriptor has the name `module`.
    pub fn add(&mut self, object: &[u8], module: &str, manifest: &[u8]) {
        let input = object::File::parse(object).expect(WELL_FORMED);
        let contents = input.sections().filter(|it| it.kind() != SectionKind::Metadata && !is_note(it));
        let placements =
            Placements::from_iter(contents.map(|section| (section.index(), self.append(&section))));
        let symbols: HashMap<_, _> = input
            .symbols()
            .filter_map(|it| Some((it.index(), self.copy_symbol(&it, &placements)?)))
            .collect();
        for section in input.sections() {
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(target) = relocation.target() else {
                    unreachable!("{WELL_FORMED}")
                };
                let ((section, start), (symbol, shift)) = (placements[&section.index()], symbols[&target]);
                let (addend, flags) = (relocation.addend() + shift, relocation.flags());
                let relocation = Relocation { offset: start + offset, symbol, addend, flags };
                self.output.add_relocation(section, relocation).expect(WELL_FORMED);
            }
        }
        let module = input.symbol_by_name(module).expect(WELL_FORMED);
        self.units.push((symbols[&module.index()].0, manifest.to_vec()));
    }

    pub fn finish(mut self) -> Vec<u8> {
        let Constructor { code, table: table_places, jump, pointer } = self.constructor;
        let mut records = Vec::new();
        let mut pointers = Vec::new();
        for (module, manifest) in std::mem::take(&mut self.units) {
            let at = records.len() as u64;
            records.extend([0, 0, manifest.len() as u64].map(u64::to_le_bytes).as_flattened());
            let manifest = self.define(StandardSection::ReadOnlyData, "ptxaot_manifest", &manifest);
            pointers.extend([(at, module), (at + WORD, manifest)]);
        }
        records.extend([0; 3 * WORD as usize]);
        let table = self.define(StandardSection::ReadOnlyDataWithRel, "ptxaot_units", &records);
        for (offset, target) in pointers {
            self.relocate_in(table, (offset, pointer, 0), target);
        }

        let constructor = self.define(StandardSection::Text, "ptxaot_start", code);
        for &place in table_places {
            self.relocate_in(constructor, place, table);
        }
        let add_units = self.import(ADD_UNITS.as_bytes());
        self.relocate_in(constructor, jump, add_units);

        // Before the program's own constructors, which may launch kernels.
        let array = self.output.add_section(
            Vec::new(),
            ".init_array.00100".into(),
            SectionKind::Elf(elf::SHT_INIT_ARRAY),
        );
        self.output.section_mut(array).flags =
            object::SectionFlags::Elf { sh_flags: (elf::SHF_ALLOC | elf::SHF_WRITE).into() };
        self.output.append_section_data(array, &[0; WORD as usize], WORD);
        self.relocate(array, (0, pointer, 0), constructor);
        self.output.write().expect(WELL_FORMED)
    }

    /// Adds the section to the end of the one with its name.
    fn append(&mut self, section: &object::Section) -> (SectionId, u64) {
        let name = section.name_bytes().expect(WELL_FORMED);
        let id = *self.sections.entry(name.to_vec()).or_insert_with(|| {
            let id = self.output.add_section(Vec::new(), name.to_vec(), section.kind());
            self.output.section_mut(id).flags = section.flags();
            id
        });
        let align = section.align().max(1);
        let offset = match section.kind().is_bss() {
            true => self.output.append_section_bss(id, section.size(), align),
            false => self.output.append_section_data(id, section.data().expect(WELL_FORMED), align),
        };
        (id, offset)
    }

    /// Returns what stands for the symbol, and how far beyond that it lies. What is defined becomes private.
    fn copy_symbol(&mut self, symbol: &object::Symbol, placements: &Placements) -> Option<(SymbolId, i64)> {
        let name = symbol.name_bytes().expect(WELL_FORMED);
        if symbol.is_undefined() {
            return Some((self.import(name), 0));
        }
        let &(section, start) = placements.get(&symbol.section_index()?)?;
        if symbol.kind() == SymbolKind::Section {
            return Some((self.output.section_symbol(section), start as i64));
        }
        let copy = Symbol {
            value: start + symbol.address(),
            size: symbol.size(),
            ..private(name, symbol.kind(), section)
        };
        Some((self.output.add_symbol(copy), 0))
    }

    fn import(&mut self, name: &[u8]) -> SymbolId {
        *self.imports.entry(name.to_vec()).or_insert_with(|| {
            self.output.add_symbol(Symbol {
                name: name.to_vec(),
                value: 0,
                size: 0,
                kind: SymbolKind::Text,
                scope: SymbolScope::Dynamic,
                weak: false,
                section: SymbolSection::Undefined,
                flags: SymbolFlags::None,
            })
        })
    }

    fn define(&mut self, section: StandardSection, name: &str, bytes: &[u8]) -> SymbolId {
        let kind = if section == StandardSection::Text { SymbolKind::Text } else { SymbolKind::Data };
        let section = self.output.section_id(section);
        let symbol = self.output.add_symbol(private(name.as_bytes(), kind, section));
        self.output.add_symbol_data(symbol, section, bytes, WORD);
        symbol
    }

    fn relocate_in(&mut self, owner: SymbolId, (offset, kind, addend): (u64, u32, i64), target: SymbolId) {
        let Symbol { value, section, .. } = *self.output.symbol(owner);
        self.relocate(section.id().expect("it is defined"), (value + offset, kind, addend), target);
    }

    fn relocate(&mut self, section: SectionId, (offset, r_type, addend): (u64, u32, i64), symbol: SymbolId) {
        let relocation = Relocation { offset, symbol, addend, flags: RelocationFlags::Elf { r_type } };
        self.output.add_relocation(section, relocation).expect("ELF takes any relocation");
    }
}

fn is_note(section: &object::Section) -> bool {
    section.name().is_ok_and(|name| name.starts_with(".note"))
}

fn private(name: &[u8], kind: SymbolKind, section: SectionId) -> Symbol {
    Symbol {
        name: name.to_vec(),
        value: 0,
        size: 0,
        kind,
        scope: SymbolScope::Compilation,
        weak: false,
        section: SymbolSection::Section(section),
        flags: SymbolFlags::None,
    }
}
