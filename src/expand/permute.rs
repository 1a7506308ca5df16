//! `prmt`

use crate::ir::{Builder, Op, Type, Value};
use crate::ptx::Permute;

pub fn expand(b: &Builder, mode: Permute, [low, high]: [Value; 2], control: Value) -> Value {
    b.emit(Op::PermuteBytes, Type::B32, &[low, high, selectors(b, mode, control)])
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
