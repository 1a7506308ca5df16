//! The compression of a fatbin's entries.

use super::damaged;
use crate::diagnostic::Diagnostic;
use crate::limits;
use ruzstd::decoding::StreamingDecoder;
use std::borrow::Cow;
use std::io::Read;

#[derive(Clone, Copy)]
pub enum Packing {
    Plain,
    /// A raw block.
    Lz4,
    Zstd,
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Packed<'a> {
    packing: Packing,
    bytes: &'a [u8],
    /// What the container says that the bytes unpack to. No more than this is ever made.
    pub size: usize,
    /// The start and end of what is wanted of that.
    wanted: (usize, usize),
}

impl<'a> Packed<'a> {
    pub fn new(packing: Packing, bytes: &'a [u8], size: usize) -> Self {
        Self { packing, bytes, size, wanted: (0, size) }
    }

    pub fn plain(bytes: &'a [u8]) -> Self {
        Self::new(Packing::Plain, bytes, bytes.len())
    }

    /// `None` if it lies outside.
    pub fn part(self, start: usize, size: usize) -> Option<Self> {
        let end = start.checked_add(size).filter(|&end| end <= self.size)?;
        Some(Self { wanted: (start, end), ..self })
    }

    pub fn wanted_size(&self) -> usize {
        self.wanted.1 - self.wanted.0
    }

    pub fn unpack(&self, name: &str) -> Result<Cow<'a, [u8]>, Diagnostic> {
        if self.size > limits::TEXT_BYTES {
            let limit = limits::TEXT_BYTES >> 20;
            return Err(Diagnostic::unplaced(format!("{name} is larger than {limit} MiB once unpacked")));
        }
        let (start, end) = self.wanted;
        let unpacked = match self.packing {
            Packing::Plain => return Ok(self.bytes[start..end].into()),
            Packing::Lz4 => lz4_flex::block::decompress(self.bytes, self.size).ok(),
            Packing::Zstd => self.zstd(),
            Packing::Unknown => {
                let error = Diagnostic::unplaced(format!("{name} is compressed with neither zstd nor LZ4"));
                return Err(error.into_unsupported().with_help("compile with `nvcc --no-compress`"));
            }
        };
        let unpacked = unpacked.filter(|bytes| bytes.len() == self.size);
        let mut unpacked = unpacked.ok_or_else(|| damaged(name, "its compressed data does not unpack"))?;
        unpacked.truncate(end);
        unpacked.drain(..start);
        Ok(unpacked.into())
    }

    /// The decoder itself holds one window, which it limits to 128 MiB.
    fn zstd(&self) -> Option<Vec<u8>> {
        let mut unpacked = Vec::new();
        StreamingDecoder::new(self.bytes).ok()?.take(self.size as u64 + 1).read_to_end(&mut unpacked).ok()?;
        Some(unpacked)
    }
}
