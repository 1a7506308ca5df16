//! Writers of containers, for the cases that the samples do not have.

use object::write::Object;
use object::{Architecture, BinaryFormat, Endianness, SectionKind};

pub const PTX: u16 = 1;
pub const LZ4: u64 = 0x2000;
pub const ZSTD: u64 = 0x8000;

/// An entry of a fatbin.
#[derive(Clone, Default)]
pub struct Entry {
    pub kind: u16,
    pub version: (u16, u16),
    pub architecture: u32,
    pub flags: u64,
    pub payload: Vec<u8>,
    pub unpacked_size: u64,
}

impl Entry {
    pub fn ptx(version: (u16, u16), architecture: u32, body: &str) -> Self {
        let (major, minor) = version;
        let text = format!(".version {major}.{minor}\n.target sm_{architecture}\n.address_size 64\n{body}\0");
        Self { kind: PTX, version, architecture, payload: text.into(), ..Self::default() }
    }

    fn bytes(&self) -> Vec<u8> {
        let padded = self.payload.len().next_multiple_of(8);
        let mut bytes = vec![0; 64];
        let mut put = |offset: usize, field: &[u8]| bytes[offset..][..field.len()].copy_from_slice(field);
        put(0, &self.kind.to_le_bytes());
        put(4, &64u32.to_le_bytes());
        put(8, &(padded as u64).to_le_bytes());
        put(16, &(self.payload.len() as u32).to_le_bytes());
        put(24, &self.version.1.to_le_bytes());
        put(26, &self.version.0.to_le_bytes());
        put(28, &self.architecture.to_le_bytes());
        put(40, &self.flags.to_le_bytes());
        put(56, &self.unpacked_size.to_le_bytes());
        bytes.extend(&self.payload);
        bytes.resize(64 + padded, 0);
        bytes
    }
}

pub fn fatbin(entries: &[Entry]) -> Vec<u8> {
    let entries: Vec<u8> = entries.iter().flat_map(Entry::bytes).collect();
    [&[0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0], &(entries.len() as u64).to_le_bytes(), &entries[..]].concat()
}

/// An object with fatbins in these sections, padded as a linker might.
pub fn object(format: BinaryFormat, sections: &[(&str, &[&[u8]])]) -> Vec<u8> {
    let mut object = Object::new(format, Architecture::X86_64, Endianness::Little);
    for &(name, fatbins) in sections {
        let section = object.add_section(Vec::new(), name.into(), SectionKind::ReadOnlyData);
        for fatbin in fatbins {
            object.append_section_data(section, fatbin, 256);
        }
    }
    object.write().unwrap()
}

pub fn elf(fatbins: &[&[u8]]) -> Vec<u8> {
    object(BinaryFormat::Elf, &[(".nv_fatbin", fatbins)])
}

pub fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = b"!<arch>\n".to_vec();
    for (name, bytes) in members {
        archive.extend(member_header(name, bytes.len()).bytes().chain(bytes.iter().copied()));
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    archive
}

pub fn member_header(name: &str, size: usize) -> String {
    format!("{:48}{size:<10}`\n", format!("{name}/"))
}
