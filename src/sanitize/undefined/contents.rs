//! The shades of the values in shared, local or heap memory.

use super::{Shade, Undefined};
use crate::interp::lanes::low_bits;
use crate::sanitize::pages::{Pages, WORD, part_of_word, words};
use std::ops::Range;

/// All is undefined until it is written.
#[derive(Default)]
pub struct Contents {
    defined: Pages<u32>,
    /// For each word, the pointer that starts there, or where its undefined bits were first read.
    shades: Pages<Shade>,
}

impl Contents {
    /// The undefined bits of up to eight bytes.
    pub fn undefined_bits(&self, bytes: &Range<u64>) -> u64 {
        let join = |high: u128, word| high << 32 | u128::from(!self.defined.get(word).copied().unwrap_or(0));
        let bits = words(bytes).rev().fold(0, join) >> (bytes.start % WORD * 8);
        bits as u64 & low_bits((bytes.end - bytes.start) as u32 * 8)
    }

    /// `first_read` describes bits that have never been written. If it does not, they count as defined.
    pub fn load(&self, bytes: &Range<u64>, first_read: impl FnOnce() -> Option<Undefined>) -> Shade {
        let shade_at = |address: u64| self.shades.get(address / WORD).copied().unwrap_or_default();
        match self.undefined_bits(bytes) {
            0 => match shade_at(bytes.start) {
                Shade::Undefined(_) => Shade::Plain,
                _ if bytes.end - bytes.start < WORD => Shade::Plain,
                shade => shade,
            },
            bits => {
                let copied = shade_at(bytes.start + u64::from(bits.trailing_zeros() / 8)).undefined();
                copied.or_else(first_read).map_or(Shade::Plain, |undefined| undefined.with_bits(bits))
            }
        }
    }

    /// Up to eight bytes.
    pub fn store(&mut self, bytes: &Range<u64>, shade: Shade) {
        let mut defined = u128::from(!shade.undefined_bits()) << (bytes.start % WORD * 8);
        for word in words(bytes) {
            let part = part_of_word(word, bytes);
            let mask = (low_bits(8 * part.end) - low_bits(8 * part.start)) as u32;
            let old = self.defined.entry(word);
            *old = *old & !mask | defined as u32 & mask;
            let is_noted = match shade {
                Shade::Plain => false,
                Shade::Undefined(_) => !defined as u32 & mask != 0,
                Shade::Pointer(_) | Shade::Mixed => word * WORD == bytes.start && mask == u32::MAX,
            };
            if is_noted {
                *self.shades.entry(word) = shade;
            } else if let Some(old @ (Shade::Pointer(_) | Shade::Mixed)) = self.shades.get_mut(word) {
                *old = Shade::Plain;
            }
            defined >>= 32;
        }
    }

    /// Whole words become undefined.
    pub fn forget(&mut self, bytes: &Range<u64>) {
        self.defined.reset(words(bytes));
        self.shades.reset(words(bytes));
    }

    /// Keeps which bits are defined, and nothing that speaks of one launch.
    pub fn end_launch(&mut self) {
        self.shades = Pages::default();
    }
}
