//! The CPU's files: objects, libraries, programs and archives.

use super::{damaged, fatbin, too_many_parts};
use crate::diagnostic::Diagnostic;
use crate::limits;
use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectSection};
use std::borrow::Cow;

/// A run of fatbins.
pub struct Section<'a> {
    pub bytes: &'a [u8],
    /// Whether they were compiled with `-dc`.
    pub is_relocatable: bool,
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
        names.extend((members.len() > LISTED).then_some("..."));
        let message = format!("{name} is a thin archive, which holds only the names of its members");
        return Err(Diagnostic::unplaced(message).with_help(format!("pass the members: {}", names.join(" "))));
    }
    if members.len() > limits::CONTAINER_PARTS { Err(too_many_parts(name)) } else { Ok(members) }
}

/// `None` if this is not an object, library or program.
pub fn sections<'a>(name: &str, bytes: &'a [u8]) -> Result<Option<Vec<Section<'a>>>, Diagnostic> {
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
    Ok(Some(sections))
}
