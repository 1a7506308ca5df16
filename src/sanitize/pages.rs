//! Shadow memory.

use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// The elements in a page.
pub const LENGTH: u64 = 256;

type Page<T> = [T; LENGTH as usize];

/// An array with 2^64 elements, which takes memory only near those that have been changed.
#[derive(Default)]
pub struct Pages<T> {
    pages: Vec<Box<Page<T>>>,
    /// Where each page is, by its number.
    slots: FxHashMap<u64, usize>,
    /// The slots of pages that were reset.
    spare: Vec<usize>,
    /// The number and the slot of the page that was changed last.
    last: Option<(u64, usize)>,
    /// The numbers of the pages that have had an [`entry`](Self::entry) since the last [`take_changed`](Self::take_changed), if
    /// there was one.
    changed: Option<FxHashSet<u64>>,
}

impl<T: Clone + Default> Pages<T> {
    #[inline]
    fn slot(&self, number: u64) -> Option<usize> {
        match self.last {
            Some((last, slot)) if last == number => Some(slot),
            _ => self.slots.get(&number).copied(),
        }
    }

    /// `None` stands for the default.
    #[inline]
    pub fn get(&self, index: u64) -> Option<&T> {
        self.slot(index / LENGTH).map(|slot| &self.pages[slot][(index % LENGTH) as usize])
    }

    pub fn get_mut(&mut self, index: u64) -> Option<&mut T> {
        self.slot(index / LENGTH).map(|slot| &mut self.pages[slot][(index % LENGTH) as usize])
    }

    #[inline]
    pub fn entry(&mut self, index: u64) -> &mut T {
        let number = index / LENGTH;
        let slot = match self.last {
            Some((last, slot)) if last == number => slot,
            _ => self.turn_to(number),
        };
        &mut self.pages[slot][(index % LENGTH) as usize]
    }

    #[inline]
    fn turn_to(&mut self, number: u64) -> usize {
        let slot = self.slots.get(&number).copied().unwrap_or_else(|| self.add(number));
        self.last = Some((number, slot));
        if let Some(changed) = &mut self.changed {
            changed.insert(number);
        }
        slot
    }

    #[cold]
    fn add(&mut self, number: u64) -> usize {
        let slot = self.spare.pop().unwrap_or_else(|| {
            self.pages.push(Box::new(std::array::from_fn(|_| T::default())));
            self.pages.len() - 1
        });
        self.slots.insert(number, slot);
        slot
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Each page, with the index of its first element.
    pub fn all(&self) -> Vec<(u64, &[T])> {
        self.slots.iter().map(|(&number, &slot)| (number * LENGTH, &self.pages[slot][..])).collect()
    }

    /// The same for those that may have changed since the last call.
    pub fn take_changed(&mut self) -> Vec<(u64, &[T])> {
        self.last = None;
        let Some(changed) = self.changed.replace(FxHashSet::default()) else { return self.all() };
        let page = |number| Some((number * LENGTH, &self.pages[self.slot(number)?][..]));
        changed.into_iter().filter_map(page).collect()
    }

    pub fn reset(&mut self, range: Range<u64>) {
        self.last = None;
        for number in range.start / LENGTH..range.end.div_ceil(LENGTH) {
            let within = |index: u64| index.saturating_sub(number * LENGTH).min(LENGTH) as usize;
            let (part, Some(slot)) = (within(range.start)..within(range.end), self.slot(number)) else {
                continue;
            };
            if part.len() == LENGTH as usize {
                self.slots.remove(&number);
                self.spare.push(slot);
            }
            self.pages[slot][part].fill(T::default());
        }
    }
}

/// The bytes that one element of shadow memory stands for.
pub const WORD: u64 = 4;

/// The numbers of the words that `bytes` touch.
#[inline]
pub fn words(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / WORD..bytes.end.div_ceil(WORD)
}

/// Which bytes of a word lie in `bytes`.
#[inline]
pub fn part_of_word(word: u64, bytes: &Range<u64>) -> Range<u32> {
    let within = |address: u64| address.saturating_sub(word * WORD).min(WORD) as u32;
    within(bytes.start)..within(bytes.end)
}

#[cfg(test)]
mod tests {
    use super::{LENGTH, Pages};

    #[test]
    fn a_page_is_given_again_only_after_a_change() {
        let mut pages = Pages::<u8>::default();
        let mut changed_after = |numbers: &[u64]| {
            numbers.iter().for_each(|number| *pages.entry(number * LENGTH) += 1);
            let mut changed = Vec::from_iter(pages.take_changed().iter().map(|(first, _)| first / LENGTH));
            changed.sort_unstable();
            changed
        };
        for numbers in [&[1, 5][..], &[], &[5], &[5, 9]] {
            assert_eq!(changed_after(numbers), numbers);
        }
    }
}
