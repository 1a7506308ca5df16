//! Wraps an object in a static library, the only form that Cargo passes from a crate to its dependents.

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use std::path::Path;
use std::{fs, io};

pub fn write(path: &Path, member: &str, object: &[u8], target: &str) -> io::Result<()> {
    let kind = if target.contains("-apple-") {
        ArchiveKind::Darwin
    } else if target.ends_with("-msvc") {
        ArchiveKind::Coff
    } else {
        ArchiveKind::Gnu
    };
    let members = [NewArchiveMember::new(object, &DEFAULT_OBJECT_READER, member.into())];
    let mut archive = io::Cursor::new(Vec::new());
    write_archive_to_stream(&mut archive, &members, kind, false, None)?;
    fs::write(path, archive.into_inner())
}
