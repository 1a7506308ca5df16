//! The fatbin format, which NVIDIA does not document. `docs/inputs.md` gives the layout.

use super::packing::{Packed, Packing};
use super::{Features, Target};
use crate::limits;

pub const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
/// The magic number, version 1, and the size of the header.
const START: [u8; 8] = [MAGIC[0], MAGIC[1], MAGIC[2], MAGIC[3], 1, 0, HEADER as u8, 0];
const HEADER: usize = 16;
/// The part of an entry's header that all toolkits write.
const SHORTEST_ENTRY_HEADER: usize = 48;
/// The kind of an entry that holds others.
const GROUP: u64 = 256;
const MEMBER_HEADER: u64 = 64;
/// How far into an entry's header its options are looked for.
const OPTIONS_SEARCHED: usize = 256;

const ZLIB: u64 = 0x1000;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ARCHITECTURE_FEATURES: u64 = 0x10_0000;
const FAMILY_FEATURES: u64 = 0x20_0000;

/// What is wrong with a fatbin.
type Fault = &'static str;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Ptx,
    Cubin,
    LtoIr,
    Other,
}

pub struct Entry<'a> {
    pub kind: Kind,
    pub target: Target,
    /// Major and minor.
    pub version: (u32, u32),
    pub payload: Packed<'a>,
    /// Whether the options for its assembler say that it will be linked.
    pub is_for_linking: bool,
}

/// The entries' bytes of each fatbin in a run of them, which a linker may have padded with zeros.
pub fn split(run: &[u8]) -> impl Iterator<Item = Result<&[u8], Fault>> {
    split_whole(run).map(|fatbin| Ok(&fatbin?[HEADER..]))
}

/// The same, with their headers.
pub fn split_whole(mut rest: &[u8]) -> impl Iterator<Item = Result<&[u8], Fault>> {
    std::iter::from_fn(move || {
        let bytes = std::mem::take(&mut rest);
        let bytes = &bytes[bytes.iter().position(|&byte| byte != 0)?..];
        let fatbin = first(bytes);
        rest = fatbin.map_or(&[], |fatbin| &bytes[fatbin.len()..]);
        Some(fatbin)
    })
}

/// The fatbins that lie anywhere in `bytes`.
pub fn scan(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        loop {
            bytes = &bytes[memchr::memmem::find(bytes, &START)?..];
            let fatbin = first(bytes).ok();
            bytes = &bytes[fatbin.map_or(START.len(), <[u8]>::len)..];
            if fatbin.is_some() {
                return fatbin;
            }
        }
    })
}

/// The fatbin at the start of `bytes`, with its header.
fn first(bytes: &[u8]) -> Result<&[u8], Fault> {
    if !bytes.starts_with(&MAGIC) {
        return Err("a fatbin is followed by something else");
    }
    let size = field::<8>(bytes, 8).ok_or("a fatbin is cut short")?;
    if !bytes.starts_with(&START) {
        return Err("a fatbin's header is not that of version 1");
    }
    slice(bytes, 0, size.saturating_add(HEADER as u64)).ok_or("a fatbin is cut short")
}

/// Stops early once there are too many.
pub fn entries(mut bytes: &[u8]) -> Result<Vec<Entry<'_>>, Fault> {
    let mut entries = Vec::new();
    while !bytes.is_empty() && entries.len() <= limits::CONTAINER_PARTS {
        bytes = read_entry(bytes, &mut entries).ok_or("an entry does not fit in its fatbin")?;
    }
    Ok(entries)
}

/// Returns what follows the entry at the start of `bytes`.
fn read_entry<'a>(bytes: &'a [u8], entries: &mut Vec<Entry<'a>>) -> Option<&'a [u8]> {
    let header = slice(bytes, 0, field::<4>(bytes, 4)?).filter(|it| it.len() >= SHORTEST_ENTRY_HEADER)?;
    let padded = slice(bytes, header.len(), field::<8>(header, 8)?)?;
    let payload = payload(header, padded)?;
    if field::<2>(header, 0)? == GROUP {
        read_group(header, payload, entries)?;
    } else {
        entries.push(entry(header, payload)?);
    }
    Some(&bytes[header.len() + padded.len()..])
}

/// `nvcc --concat` compresses several entries as one, whose header lists theirs.
fn read_group<'a>(header: &[u8], payload: Packed<'a>, entries: &mut Vec<Entry<'a>>) -> Option<()> {
    let list = header.get(field::<4>(header, 20)? as usize..)?;
    let mut member = list.get(8..)?;
    for _ in 0..field::<4>(list, 0)?.min(limits::CONTAINER_PARTS as u64 + 1) {
        // In place of its header's size, a member has its offset in the payload.
        let (start, size) = (field::<4>(member, 4)? as usize, usize::try_from(field::<8>(member, 8)?).ok()?);
        entries.push(entry(member, payload.part(start, size)?)?);
        // So the header ends with the last of its strings: the file's name and the compiler's options.
        let string_end = |at| match field::<4>(member, at)? {
            0 => Some(0),
            offset => Some(offset + field::<4>(member, at + 4)? + 1),
        };
        let options_end = match field::<4>(member, 20)? {
            0 => 0,
            at => string_end(at as usize)?,
        };
        let end = string_end(32)?.max(options_end).max(MEMBER_HEADER).next_multiple_of(8);
        member = member.get(usize::try_from(end).ok()?..)?;
    }
    Some(())
}

fn entry<'a>(header: &[u8], payload: Packed<'a>) -> Option<Entry<'a>> {
    let kind = match field::<2>(header, 0)? {
        1 => Kind::Ptx,
        2 => Kind::Cubin,
        8 => Kind::LtoIr,
        _ => Kind::Other,
    };
    let version = (field::<2>(header, 26)? as u32, field::<2>(header, 24)? as u32);
    let features = match field::<8>(header, 40)? & (ARCHITECTURE_FEATURES | FAMILY_FEATURES) {
        0 => Features::Portable,
        FAMILY_FEATURES => Features::Family,
        _ => Features::Architecture,
    };
    let target = Target { architecture: field::<4>(header, 28)? as u32, features };
    let is_for_linking =
        memchr::memmem::find(&header[..header.len().min(OPTIONS_SEARCHED)], b"--compile-only").is_some();
    Some(Entry { kind, target, version, payload, is_for_linking })
}

fn payload<'a>(header: &[u8], padded: &'a [u8]) -> Option<Packed<'a>> {
    let packing = match field::<8>(header, 40)? & (ZLIB | LZ4 | ZSTD) {
        0 => return Some(Packed::plain(padded)),
        LZ4 => Packing::Lz4,
        ZSTD => Packing::Zstd,
        _ => Packing::Unknown,
    };
    let size = usize::try_from(field::<8>(header, 56)?).unwrap_or(usize::MAX);
    Some(Packed::new(packing, slice(padded, 0, field::<4>(header, 16)?)?, size))
}

/// A little-endian number.
fn field<const SIZE: usize>(bytes: &[u8], offset: usize) -> Option<u64> {
    let mut number = [0; 8];
    number[..SIZE].copy_from_slice(bytes.get(offset..)?.get(..SIZE)?);
    Some(u64::from_le_bytes(number))
}

fn slice(bytes: &[u8], offset: usize, size: u64) -> Option<&[u8]> {
    bytes.get(offset..)?.get(..usize::try_from(size).ok()?)
}
