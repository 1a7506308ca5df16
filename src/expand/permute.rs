//! `prmt`

use super::fields;
use crate::ir::{Builder, Type, Value};
use crate::ptx::Permute;
use std::collections::BTreeMap;

pub fn expand(b: &Builder, mode: Permute, words: [Value; 2], control: Value) -> Value {
    let selectors = selectors(b, mode, control);
    match b.as_constant(selectors) {
        Some(selectors) => fixed(b, words, selectors as u32),
        None => {
            let bytes =
                [0, 1, 2, 3].map(|index| chosen_byte(b, words, selectors, index, mode == Permute::Generic));
            fields::pack(b, &bytes, 8)
        }
    }
}

/// The four-bit selector of each byte, as the generic form takes them.
fn selectors(b: &Builder, mode: Permute, control: Value) -> Value {
    let rows: [u64; 4] = match mode {
        Permute::Generic => return control,
        Permute::Forward4 => [0x3210, 0x4321, 0x5432, 0x6543],
        Permute::Backward4 => [0x5670, 0x6701, 0x7012, 0x0123],
        Permute::Replicate8 => [0x0000, 0x1111, 0x2222, 0x3333],
        Permute::EdgeClampLeft => [0x3210, 0x3211, 0x3222, 0x3333],
        Permute::EdgeClampRight => [0x0000, 0x1110, 0x2210, 0x3210],
        Permute::Replicate16 => [0x1010, 0x3232, 0x1010, 0x3232],
    };
    let is_set = |bit: u32| b.ne(b.and(control, bit), 0);
    let pair = |first: usize| b.select(is_set(1), b.constant(Type::B32, rows[first + 1]), rows[first]);
    b.select(is_set(2), pair(2), pair(0))
}

/// How bytes get from a word to their places. Those that go the same way share a shift and a mask.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Route {
    Up(u32),
    Down(u32),
    /// Filled with copies of this bit.
    Sign(u32),
}

fn fixed(b: &Builder, words: [Value; 2], selectors: u32) -> Value {
    let mut masks: BTreeMap<(Value, Route), u32> = BTreeMap::new();
    for index in 0..4 {
        let selector = selectors >> (4 * index);
        let (from, to) = (8 * (selector & 3), 8 * index);
        let route = match selector & 8 {
            0 if from <= to => Route::Up(to - from),
            0 => Route::Down(from - to),
            _ => Route::Sign(from + 7),
        };
        *masks.entry((words[usize::from(selector & 4 != 0)], route)).or_default() |= 0xff << to;
    }
    masks.into_iter().fold(b.constant(Type::B32, 0), |result, ((word, route), mask)| {
        let moved = match route {
            Route::Up(count) => b.shl(word, count),
            Route::Down(count) => b.shr_unsigned(word, count),
            Route::Sign(bit) => fields::extract(b, word, bit, 1, true),
        };
        b.or(result, b.and(moved, mask))
    })
}

/// Narrows by selections, which cost less in vectors than a shift by a count for each lane.
fn chosen_byte(b: &Builder, words: [Value; 2], selectors: Value, index: u32, may_spread_sign: bool) -> Value {
    let is_set = |bit: u32| b.is_negative(b.shl(selectors, 31 - (4 * index + bit)));
    let word = b.select(is_set(2), words[1], words[0]);
    let half = b.select(is_set(1), b.shr_unsigned(word, 16), word);
    let byte = b.select(is_set(0), b.shr_unsigned(half, 8), half);
    if may_spread_sign { b.select(is_set(3), fields::extract(b, byte, 7, 1, true), byte) } else { byte }
}
