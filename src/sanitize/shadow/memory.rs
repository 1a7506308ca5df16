//! The shadows of the values in shared, local or heap memory.

use super::{Shadow, Undefined};
use crate::interp::lanes::low_bits;
use crate::sanitize::pages::{Pages, WORD, part_of_word, words};
use std::ops::Range;

/// All is undefined until it is written.
#[derive(Default)]
pub struct ShadowMemory {
    defined: Pages<u32>,
    /// For each word, the pointer that starts there, or where its undefined bits were first read.
    shadows: Pages<Shadow>,
}

impl ShadowMemory {
    /// The undefined bits of up to eight bytes.
    pub fn undefined_bits(&self, bytes: &Range<u64>) -> u64 {
        let join = |high: u128, word| high << 32 | u128::from(!self.defined.get(word).copied().unwrap_or(0));
        let bits = words(bytes).rev().fold(0, join) >> (bytes.start % WORD * 8);
        bits as u64 & low_bits((bytes.end - bytes.start) as u32 * 8)
    }

    /// Whether any number of bytes are defined, and hold no pointer.
    #[inline]
    pub fn is_plain(&self, bytes: &Range<u64>) -> bool {
        let is_pointer = |word| matches!(self.shadows.get(word), Some(Shadow::Pointer(_) | Shadow::Mixed));
        words(bytes).all(|word| {
            let mask = mask_of(word, bytes);
            self.defined.get(word).is_some_and(|bits| bits & mask == mask)
                && (self.shadows.is_empty() || !is_pointer(word))
        })
    }

    /// Stores plain values in any number of bytes.
    #[inline]
    pub fn define(&mut self, bytes: &Range<u64>) {
        for word in words(bytes) {
            *self.defined.entry(word) |= mask_of(word, bytes);
            if !self.shadows.is_empty() {
                self.forget_pointer(word);
            }
        }
    }

    fn forget_pointer(&mut self, word: u64) {
        if let Some(old @ (Shadow::Pointer(_) | Shadow::Mixed)) = self.shadows.get_mut(word) {
            *old = Shadow::Plain;
        }
    }

    /// `first_read` describes bits that have never been written. If it does not, they count as defined.
    pub fn load(&self, bytes: &Range<u64>, first_read: impl FnOnce() -> Option<Undefined>) -> Shadow {
        let shadow_at = |address: u64| self.shadows.get(address / WORD).copied().unwrap_or_default();
        match self.undefined_bits(bytes) {
            0 => match shadow_at(bytes.start) {
                Shadow::Undefined(_) => Shadow::Plain,
                _ if bytes.end - bytes.start < WORD => Shadow::Plain,
                shadow => shadow,
            },
            bits => {
                let copied = shadow_at(bytes.start + u64::from(bits.trailing_zeros() / 8)).undefined();
                copied.or_else(first_read).map_or(Shadow::Plain, |undefined| undefined.with_bits(bits))
            }
        }
    }

    /// Up to eight bytes.
    pub fn store(&mut self, bytes: &Range<u64>, shadow: Shadow) {
        let mut defined = u128::from(!shadow.undefined_bits()) << (bytes.start % WORD * 8);
        for word in words(bytes) {
            let mask = mask_of(word, bytes);
            let old = self.defined.entry(word);
            *old = *old & !mask | defined as u32 & mask;
            let is_noted = match shadow {
                Shadow::Plain => false,
                Shadow::Undefined(_) => !defined as u32 & mask != 0,
                Shadow::Pointer(_) | Shadow::Mixed => word * WORD == bytes.start && mask == u32::MAX,
            };
            if is_noted {
                *self.shadows.entry(word) = shadow;
            } else {
                self.forget_pointer(word);
            }
            defined >>= 32;
        }
    }

    /// Whole words become undefined.
    pub fn forget(&mut self, bytes: &Range<u64>) {
        self.defined.reset(words(bytes));
        self.shadows.reset(words(bytes));
    }

    /// Keeps which bits are defined, and nothing that speaks of one launch.
    pub fn end_launch(&mut self) {
        self.shadows = Pages::default();
    }
}

/// The bits of a word that lie in `bytes`.
#[inline]
fn mask_of(word: u64, bytes: &Range<u64>) -> u32 {
    let part = part_of_word(word, bytes);
    ((1u64 << (8 * part.end)) - (1 << (8 * part.start))) as u32
}
