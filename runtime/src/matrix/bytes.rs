//! `ldmatrix` and `stmatrix` of elements that have a byte each in registers.

use std::mem::MaybeUninit;

use super::warp::{Spare, Warp};
use super::{Operation, fill, flag};

/// The address that each lane gives.
fn lines(op: Operation, warp: &Warp<'_>) -> [*mut u8; 32] {
    let bases = if op.has(flag::SHARED) {
        warp.read::<u32>(0, &mut MaybeUninit::uninit()).map(u64::from)
    } else {
        *warp.read::<u64>(0, &mut MaybeUninit::uninit())
    };
    bases.map(warp.locator(op))
}

/// Spreads 16 packed elements of this many bits over as many bytes.
#[inline(always)]
fn unpack<const BITS: usize>(packed: [u8; 16]) -> [u8; 16] {
    let packed = u128::from_le_bytes(packed);
    fill(|index| (packed >> (index * BITS)) as u8 & u8::MAX >> (8 - BITS))
}

pub fn load(op: Operation, warp: &Warp<'_>) {
    let (addresses, mut rows) = (lines(op, warp), [[0; 16]; 32]);
    for (row, address) in rows.iter_mut().zip(addresses).take(8 * warp.result_count()) {
        // SAFETY: the kernel's accesses are valid, and padding makes each line this long.
        let packed = unsafe { address.cast::<[u8; 16]>().read() };
        *row = match op.a.bits() {
            4 => unpack::<4>(packed),
            6 => unpack::<6>(packed),
            _ => packed,
        };
    }
    for tile in 0..warp.result_count() {
        let word = |lane: usize| {
            let (line, first) = (lane / 4, lane % 4 * 4);
            u32::from_le_bytes(if op.has(flag::TRANSPOSED) {
                fill(|byte| rows[tile / 2 * 16 + first + byte][tile % 2 * 8 + line])
            } else {
                fill(|byte| rows[8 * tile + line][first + byte])
            })
        };
        warp.write(tile, fill(word));
    }
}

pub fn store(op: Operation, warp: &Warp<'_>) {
    const FIRST: usize = 2;
    for (index, addresses) in (FIRST..warp.operand_count()).zip(lines(op, warp).chunks(8)) {
        let words: [u32; 32] = *warp.read(index, &mut Spare::uninit());
        for (column, address) in addresses.iter().enumerate() {
            let element =
                |row: usize| words[row % 8 * 4 + column / 2].to_le_bytes()[row / 8 * 2 + column % 2];
            // SAFETY: the kernel's accesses are valid.
            unsafe { address.cast::<[u8; 16]>().write(fill(element)) };
        }
    }
}
