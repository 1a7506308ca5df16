//! One DWARF unit for all of an object's code.

use super::Placed;
use super::positions::{Position, ScopeId};
use super::variables::Variables;
use crate::demangle::plain_name;
use crate::object::dwarf_sections::Section;
use gimli::write::{
    Address, AttributeValue, DwarfUnit, Expression, FileId, LineProgram, LineString, Range, RangeList,
    Sections, UnitEntryId,
};
use gimli::{AArch64, Encoding, Format, Register, SectionId, X86_64};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::sync::Arc;
use target_lexicon::Architecture;

/// Version 4 is the last that every platform's tools read.
const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };

/// Paths stay as the input gave them, so that the output does not depend on where it was made.
const DIRECTORY: &str = ".";

pub fn sections(
    placed: &[Placed],
    architecture: Architecture,
) -> gimli::write::Result<Vec<(SectionId, Section)>> {
    let frame_pointer = if architecture == Architecture::X86_64 { X86_64::RBP } else { AArch64::X29 };
    let mut writer = DwarfWriter::new(placed, frame_pointer);
    for code in placed {
        writer.lines(code);
        writer.function(code);
    }
    let mut sections = Sections::new(Section::default());
    writer.dwarf.write(&mut sections)?;
    let mut all = Vec::new();
    sections.for_each_mut(|id, section| {
        all.push((id, std::mem::take(section)));
        gimli::write::Result::Ok(())
    })?;
    Ok(all)
}

struct DwarfWriter {
    dwarf: DwarfUnit,
    frame_pointer: Register,
    variables: Variables,
    /// What the copies of each function refer to.
    declarations: FxHashMap<Arc<str>, UnitEntryId>,
}

impl DwarfWriter {
    fn new(placed: &[Placed], frame_pointer: Register) -> Self {
        let mut dwarf = DwarfUnit::new(ENCODING);
        let (unit, name) = (&mut dwarf.unit, text(&placed[0].positions.start().file));
        let (directory, file) = (LineString::String(DIRECTORY.into()), LineString::String(name.clone()));
        unit.line_program = LineProgram::new(ENCODING, Default::default(), directory, None, file, None);
        let ranges = placed.iter().map(|code| Range::StartLength { begin: code.start, length: code.size });
        let ranges = unit.ranges.add(RangeList(ranges.collect()));
        let root = unit.get_mut(unit.root());
        root.set(
            gimli::DW_AT_producer,
            AttributeValue::String(concat!("ptxaot ", env!("CARGO_PKG_VERSION")).into()),
        );
        root.set(gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_C_plus_plus));
        root.set(gimli::DW_AT_name, AttributeValue::String(name));
        root.set(gimli::DW_AT_comp_dir, AttributeValue::String(DIRECTORY.into()));
        root.set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        root.set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
        Self { variables: Variables::declare(unit), dwarf, frame_pointer, declarations: FxHashMap::default() }
    }

    fn lines(&mut self, code: &Placed) {
        self.dwarf.unit.line_program.begin_sequence(Some(code.start));
        for row in &code.info.rows {
            let begins = !row.begins.is_empty();
            for position in if begins { &row.begins[..] } else { std::slice::from_ref(&row.position) } {
                let file = self.file(position);
                let program = &mut self.dwarf.unit.line_program;
                let line = program.row();
                (line.address_offset, line.file, line.line) = (row.offset.into(), file, position.line.into());
                line.is_statement = begins;
                program.generate_row();
            }
        }
        self.dwarf.unit.line_program.end_sequence(code.size);
    }

    fn function(&mut self, code: &Placed) {
        let rows = &code.info.rows;
        let ends = rows.iter().skip(1).map(|row| row.offset.into()).chain([code.size]);
        let extents: Vec<(u64, u64)> = rows.iter().map(|row| row.offset.into()).zip(ends).collect();
        let mut covered = BTreeMap::<ScopeId, Vec<(u64, u64)>>::new();
        for (row, &(start, end)) in rows.iter().zip(&extents) {
            for frame in code.positions.frames(&row.position) {
                let ranges = covered.entry(frame.scope).or_default();
                let joined = ranges.pop_if(|last| last.1 == start);
                ranges.push((joined.map_or(start, |last| last.0), end));
            }
        }

        // A scope comes after the one that calls it.
        let mut entries = FxHashMap::default();
        for (id, ranges) in covered {
            let scope = &code.positions.scopes[id];
            let entry = match &scope.call {
                None => self.region(),
                Some(call) => self.inlined_call(entries[&call.scope], call),
            };
            let declaration = self.declaration(&scope.function);
            self.set(entry, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(declaration));
            self.cover(entry, code, &ranges);
            if scope.call.is_none() {
                self.variables.add_parameters(&mut self.dwarf.unit, entry, code.info, code.parameters);
            }
            self.variables.add_built_ins(&mut self.dwarf.unit, entry, code.info);
            entries.insert(id, entry);
        }

        // gdb sets only one breakpoint for a line in each block, and ignores a block that declares nothing.
        let mut begun = FxHashSet::default();
        for (row, &extent) in rows.iter().zip(&extents) {
            let mut begins_again = false;
            for position in &row.begins {
                begins_again |= !begun.insert(position);
            }
            if begins_again {
                let block = self.dwarf.unit.add(entries[&row.position.scope], gimli::DW_TAG_lexical_block);
                self.cover(block, code, &[extent]);
                let label = self.dwarf.unit.add(block, gimli::DW_TAG_label);
                self.set(label, gimli::DW_AT_name, AttributeValue::String("again".into()));
                self.set(label, gimli::DW_AT_low_pc, address(code, extent.0));
            }
        }
    }

    fn region(&mut self) -> UnitEntryId {
        let entry = self.dwarf.unit.add(self.dwarf.unit.root(), gimli::DW_TAG_subprogram);
        let mut base = Expression::new();
        base.op_reg(self.frame_pointer);
        self.set(entry, gimli::DW_AT_frame_base, AttributeValue::Exprloc(base));
        entry
    }

    fn inlined_call(&mut self, caller: UnitEntryId, call: &Position) -> UnitEntryId {
        let (entry, file) = (self.dwarf.unit.add(caller, gimli::DW_TAG_inlined_subroutine), self.file(call));
        self.set(entry, gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
        self.set(entry, gimli::DW_AT_call_line, AttributeValue::Udata(call.line.into()));
        entry
    }

    fn declaration(&mut self, function: &Arc<str>) -> UnitEntryId {
        let unit = &mut self.dwarf.unit;
        *self.declarations.entry(function.clone()).or_insert_with(|| {
            let id = unit.add(unit.root(), gimli::DW_TAG_subprogram);
            let entry = unit.get_mut(id);
            entry.set(gimli::DW_AT_name, AttributeValue::String(text(&plain_name(function))));
            entry.set(gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
            id
        })
    }

    /// Says that the entry stands for these ranges of offsets in the code.
    fn cover(&mut self, entry: UnitEntryId, code: &Placed, ranges: &[(u64, u64)]) {
        if let [(start, end)] = *ranges {
            self.set(entry, gimli::DW_AT_low_pc, address(code, start));
            self.set(entry, gimli::DW_AT_high_pc, AttributeValue::Udata(end - start));
        } else {
            let pairs = ranges.iter().map(|&(begin, end)| Range::OffsetPair { begin, end });
            let list = std::iter::once(Range::BaseAddress { address: code.start }).chain(pairs);
            let list = self.dwarf.unit.ranges.add(RangeList(list.collect()));
            self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
        }
    }

    fn file(&mut self, position: &Position) -> FileId {
        let program = &mut self.dwarf.unit.line_program;
        program.add_file(LineString::String(text(&position.file)), program.default_directory(), None)
    }

    fn set(&mut self, entry: UnitEntryId, name: gimli::DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }
}

fn address(code: &Placed, offset: u64) -> AttributeValue {
    AttributeValue::Address(match code.start {
        Address::Symbol { symbol, addend } => Address::Symbol { symbol, addend: addend + offset as i64 },
        Address::Constant(start) => Address::Constant(start + offset),
    })
}

/// A name from the input. In DWARF, a NUL would end it and an empty one would end its table.
fn text(name: &str) -> Vec<u8> {
    if name.is_empty() { "?".into() } else { name.replace('\0', "?").into() }
}
