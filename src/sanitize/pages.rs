//! Shadow memory.

use rustc_hash::FxHashMap;
use std::ops::Range;

const LENGTH: u64 = 256;

/// An array with 2^64 elements, which takes memory only near those that have been changed.
#[derive(Default)]
pub struct Pages<T>(FxHashMap<u64, Box<[T]>>);

impl<T: Clone + Default> Pages<T> {
    /// `None` stands for the default.
    pub fn get(&self, index: u64) -> Option<&T> {
        self.0.get(&(index / LENGTH)).map(|page| &page[(index % LENGTH) as usize])
    }

    pub fn get_mut(&mut self, index: u64) -> Option<&mut T> {
        self.0.get_mut(&(index / LENGTH)).map(|page| &mut page[(index % LENGTH) as usize])
    }

    pub fn entry(&mut self, index: u64) -> &mut T {
        let page = self.0.entry(index / LENGTH).or_insert_with(|| vec![T::default(); LENGTH as usize].into());
        &mut page[(index % LENGTH) as usize]
    }

    pub fn reset(&mut self, range: Range<u64>) {
        for number in range.start / LENGTH..range.end.div_ceil(LENGTH) {
            let within = |index: u64| index.saturating_sub(number * LENGTH).min(LENGTH) as usize;
            let part = within(range.start)..within(range.end);
            if part.len() == LENGTH as usize {
                self.0.remove(&number);
            } else if let Some(page) = self.0.get_mut(&number) {
                page[part].fill(T::default());
            }
        }
    }
}

/// The bytes that one element of shadow memory stands for.
pub const WORD: u64 = 4;

/// The numbers of the words that `bytes` touch.
pub fn words(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / WORD..bytes.end.div_ceil(WORD)
}

/// Which bytes of a word lie in `bytes`.
pub fn part_of_word(word: u64, bytes: &Range<u64>) -> Range<u32> {
    let within = |address: u64| address.saturating_sub(word * WORD).min(WORD) as u32;
    within(bytes.start)..within(bytes.end)
}
