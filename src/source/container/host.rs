//! The CPU's files: objects, libraries, programs and archives.

use super::{damaged, fatbin, plain_text, too_many_parts};
use crate::diagnostic::Diagnostic;
use crate::limits;
use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectSection, ObjectSymbol, SectionKind};
use std::borrow::Cow;
use std::ops::Range;

/// A run of fatbins.
pub struct Section<'a> {
    pub bytes: &'a [u8],
    /// Whether they were compiled with `-dc`.
    pub is_relocatable: bool,
}

/// The GPU code in a host file.
pub struct Holdings<'a> {
    pub sections: Vec<Section<'a>>,
    pub text: plain_text::Found<'a>,
}

pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(&object::archive::MAGIC) || bytes.starts_with(&object::archive::THIN_MAGIC)
}

pub type Member<'a> = (Cow<'a, str>, &'a [u8]);

pub fn members<'a>(name: &str, bytes: &'a [u8]) -> Result<Vec<Member<'a>>, Diagnostic> {
    const LISTED: usize = 10;
    const LONGEST_NAME: usize = 1024;
    let archive = ArchiveFile::parse(bytes).map_err(|fault| damaged(name, fault))?;
    let members = archive.members().take(limits::CONTAINER_PARTS + 1).map(|member| {
        let member = member?;
        let name = &member.name()[..member.name().len().min(LONGEST_NAME)];
        Ok((String::from_utf8_lossy(name), member.data(bytes)?))
    });
    let members = members.collect::<object::Result<Vec<_>>>().map_err(|fault| damaged(name, fault))?;
    if archive.is_thin() {
        let mut names: Vec<_> = members.iter().take(LISTED).map(|(name, _)| &**name).collect();
        if members.len() > LISTED {
            names.push("...");
        }
        let message = format!("{name} is a thin archive, which holds only the names of its members");
        return Err(Diagnostic::unplaced(message).with_help(format!("pass the members: {}", names.join(" "))));
    }
    if members.len() > limits::CONTAINER_PARTS { Err(too_many_parts(name)) } else { Ok(members) }
}

/// `None` if this is not an object, library or program.
pub fn holdings<'a>(name: &str, bytes: &'a [u8]) -> Result<Option<Holdings<'a>>, Diagnostic> {
    let file = match (object::File::parse(bytes), FileKind::parse(bytes)) {
        (Ok(file), _) => file,
        // COFF has no magic number to speak of, so this is likelier to be something else.
        (Err(_), Err(_) | Ok(FileKind::Coff)) => return Ok(None),
        (Err(fault), Ok(_)) => return Err(damaged(name, fault)),
    };
    let mut sections = Vec::new();
    for section in file.sections() {
        // A Windows program keeps eight characters of a name.
        let is_relocatable = match section.name_bytes() {
            Ok(b".nv_fatbin" | b".nv_fatb" | b"__nv_fatbin") => false,
            Ok(b"__nv_relfatbin" | b"__nv_rel") => true,
            _ => continue,
        };
        sections
            .push(Section { bytes: section.data().map_err(|fault| damaged(name, fault))?, is_relocatable });
    }
    // A program that uses the driver's API keeps its fatbins among its other data.
    if sections.is_empty() {
        let fatbins = fatbin::scan(bytes).take(limits::CONTAINER_PARTS + 1);
        sections.extend(fatbins.map(|bytes| Section { bytes, is_relocatable: false }));
    }
    let text = strings(&file, bytes, &sections);
    Ok(Some(Holdings { sections, text }))
}

/// Searches the file's data, but for its `fatbins`.
fn strings<'a>(file: &object::File<'a>, bytes: &'a [u8], fatbins: &[Section]) -> plain_text::Found<'a> {
    let range_of = |part: &[u8]| {
        let start = part.as_ptr().addr().wrapping_sub(bytes.as_ptr().addr());
        start..start.saturating_add(part.len())
    };
    let mut fatbins: Vec<_> = fatbins.iter().map(|fatbin| range_of(fatbin.bytes)).collect();
    fatbins.sort_by_key(|fatbin| fatbin.start);
    let data_sections = file.sections().filter(|section| {
        use SectionKind::*;
        matches!(section.kind(), Data | ReadOnlyData | ReadOnlyDataWithRel | ReadOnlyString | Unknown)
    });
    let mut data: Vec<_> = data_sections.filter_map(|section| section.data().ok()).map(range_of).collect();
    data.retain(|range| !range.is_empty());
    data.sort_by_key(|range| range.start);

    // An array from `xxd -i` has no NUL, so only its symbol shows where it ends.
    let mut bounds: Vec<usize> = file.symbols().filter_map(|symbol| end_in_file(file, &symbol)).collect();
    bounds.extend(data.iter().chain(&fatbins).flat_map(|range| [range.start, range.end]));
    bounds.sort_unstable();
    bounds.dedup();

    let mut found = plain_text::Found::default();
    for &[start, end] in bounds.array_windows() {
        if contains(&data, start) && !contains(&fatbins, start) {
            found.search(&bytes[start..end]);
        }
    }
    found
}

fn end_in_file(file: &object::File, symbol: &object::Symbol) -> Option<usize> {
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    let (start, size) = section.file_range()?;
    let end = symbol.address().checked_sub(section.address())?.checked_add(symbol.size())?;
    let is_sized_data = symbol.kind() == object::SymbolKind::Data && symbol.size() > 0;
    if is_sized_data && end <= size { usize::try_from(start.checked_add(end)?).ok() } else { None }
}

/// `ranges` are in order.
fn contains(ranges: &[Range<usize>], offset: usize) -> bool {
    let started = ranges.partition_point(|range| range.start <= offset);
    ranges[..started].last().is_some_and(|range| range.contains(&offset))
}
