//! Operations on the bytes and halves of words, spelled out with shifts and masks.

use crate::ir::*;

pub fn packed(b: &Builder, op: Binary, element: Element, args: &[Value]) -> Value {
    let bits = element.bits();
    let result = |index| {
        let [x, y] = [0, 1].map(|arg| b.field(args[arg], index, bits, op.is_signed()));
        b.binary(op, x, y)
    };
    b.pack(&(0..32 / bits).map(result).collect::<Args>(), bits)
}

pub fn dot_product(
    b: &Builder,
    DotProduct { element, first_byte, signed }: DotProduct,
    args: &[Value],
) -> Value {
    let mut sum = b.literal(b.ty(args[0]), 0);
    for index in 0..32 / element.bits() {
        let x = b.field(args[0], index, element.bits(), signed[0]);
        let y = b.field(args[1], u32::from(first_byte) + index, 8, signed[1]);
        sum = b.add(sum, b.mul(x, y));
    }
    sum
}

pub fn permute_bytes(b: &Builder, args: &[Value]) -> Value {
    let words = [args[0], args[1]];
    match b.as_constant(args[2]) {
        Some(selectors) => ByteRoutes::new(words, selectors).follow(b),
        None => b.pack(&[0, 1, 2, 3].map(|index| chosen_byte(b, words, args[2], index)), 8),
    }
}

/// Narrows by selections, which cost less than a shift by a count for each lane where that is spelled out too.
fn chosen_byte(b: &Builder, words: [Value; 2], selectors: Value, index: u32) -> Value {
    let is_set = |bit: u32| b.is_negative(b.shl(selectors, 31 - (4 * index + bit)));
    let word = b.select(is_set(2), words[1], words[0]);
    let half = b.select(is_set(1), b.shr_unsigned(word, 16), word);
    let byte = b.select(is_set(0), b.shr_unsigned(half, 8), half);
    b.select(is_set(3), b.field(byte, 7, 1, true), byte)
}
