//! A permutation of bytes by constant selectors, as shifts and masks.

use super::*;
use std::collections::BTreeMap;

/// How bytes get from a word to their places.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Route {
    Up(u32),
    Down(u32),
    /// Filled with copies of this bit.
    Sign(u32),
}

/// The bytes of the result that take each route from each word. They share a shift and a mask.
pub struct ByteRoutes(BTreeMap<(Value, Route), u32>);

impl ByteRoutes {
    /// The arguments are those of [`Op::PermuteBytes`].
    pub fn new(words: [Value; 2], selectors: u64) -> Self {
        let mut masks = BTreeMap::new();
        for index in 0..4 {
            let selector = selectors as u32 >> (4 * index);
            let (from, to) = (8 * (selector & 3), 8 * index);
            let route = match selector & 8 {
                0 if from <= to => Route::Up(to - from),
                0 => Route::Down(from - to),
                _ => Route::Sign(from + 7),
            };
            *masks.entry((words[usize::from(selector & 4 != 0)], route)).or_default() |= 0xff << to;
        }
        Self(masks)
    }

    /// How many routes start from a word that is not a constant.
    pub(super) fn variable_count(&self, function: &Function) -> usize {
        self.0.keys().filter(|&&(word, _)| !function.is_literal(word)).count()
    }

    pub fn follow(&self, b: &Builder) -> Value {
        let moved = self.0.iter().map(|(&(word, route), &mask)| {
            let moved = match route {
                Route::Up(count) => b.shl(word, count),
                Route::Down(count) => b.shr_unsigned(word, count),
                Route::Sign(bit) => b.field(word, bit, 1, true),
            };
            b.and(moved, mask)
        });
        moved.reduce(|result, bytes| b.or(result, bytes)).expect("a word has bytes")
    }
}
