//! Which bits of a host's buffer are undefined.

use ptxaot_runtime::engine::Buffer;
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// Offsets count from the start of the buffer.
pub enum Definedness {
    /// The host may write the buffer at any time, so all of it counts as defined.
    Untracked,
    Whole,
    Partial(Bits),
}

/// A bit for each bit of a buffer, which is set if that is defined. Workers share it.
pub struct Bits(Buffer);

impl Definedness {
    /// With no memory to track them in, the bytes count as defined.
    pub fn none(size: u64) -> Self {
        Buffer::new(size as usize).map_or(Self::Untracked, |bits| Self::Partial(Bits(bits)))
    }

    pub fn partial(&self) -> Option<&Bits> {
        if let Self::Partial(bits) = self { Some(bits) } else { None }
    }

    pub fn define(&mut self, offsets: Range<u64>) {
        match self {
            Self::Partial(bits) if offsets == (0..bits.0.size() as u64) => *self = Self::Whole,
            Self::Partial(bits) => bits.part_mut(offsets).fill(u8::MAX),
            Self::Untracked | Self::Whole => {}
        }
    }

    /// The bits of these bytes, or `None` if all are set.
    pub fn masks(&mut self, offsets: Range<u64>) -> Option<&[u8]> {
        let Self::Partial(bits) = self else { return None };
        Some(&*bits.part_mut(offsets)).filter(|masks| masks.iter().any(|&mask| mask != u8::MAX))
    }

    /// The buffer has `size` bytes.
    pub fn set_masks(&mut self, start: u64, masks: &[u8], size: u64) {
        if let Self::Whole = self {
            *self = Self::none(size);
            if let Self::Partial(bits) = self {
                bits.part_mut(0..size).fill(u8::MAX);
            }
        }
        if let Self::Partial(bits) = self {
            bits.part_mut(start..start + masks.len() as u64).copy_from_slice(masks);
        }
    }
}

impl Bits {
    fn part(&self, offset: u64, size: u64) -> &[AtomicU8] {
        // SAFETY: the buffer owns these bytes, and only `part_mut`, which borrows it alone, gives them as others.
        let all = unsafe { slice::from_raw_parts(self.0.as_ptr().cast(), self.0.size()) };
        &all[offset as usize..][..size as usize]
    }

    fn part_mut(&mut self, offsets: Range<u64>) -> &mut [u8] {
        // SAFETY: the buffer owns these bytes, and is borrowed alone.
        let all = unsafe { slice::from_raw_parts_mut(self.0.as_ptr(), self.0.size()) };
        &mut all[offsets.start as usize..offsets.end as usize]
    }

    pub fn are_defined(&self, offset: u64, size: u64) -> bool {
        self.part(offset, size).iter().all(|mask| mask.load(Relaxed) == u8::MAX)
    }

    pub fn define(&self, offset: u64, size: u64) {
        self.part(offset, size).iter().for_each(|mask| mask.store(u8::MAX, Relaxed));
    }

    /// Of up to eight bytes.
    pub fn undefined(&self, offset: u64, size: u64) -> u64 {
        self.part(offset, size).iter().rfold(0, |high, mask| high << 8 | u64::from(!mask.load(Relaxed)))
    }

    /// Of up to eight bytes.
    pub fn set_undefined(&self, offset: u64, size: u64, undefined: u64) {
        for (mask, bits) in self.part(offset, size).iter().zip(undefined.to_le_bytes()) {
            mask.store(!bits, Relaxed);
        }
    }
}
