//! `atom` and `red`.

use super::alu::{Format, add_floats, extreme_float};
use super::copies::little_endian;
use super::lanes::{Extension, Lanes, Row};
use super::memory::{Intent, Memory};
use crate::ptx::{Access, AtomicOp, Space, Type};
use ptxaot_runtime::engine::{Fault, wide};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

pub fn execute(
    op: AtomicOp,
    access: Access,
    memory: &Memory,
    active: Lanes,
    sources: &[Row],
    old: &mut [Row],
) -> Result<(), Fault> {
    let Access { space, ty, offset, .. } = access;
    let (bases, operands) = (&sources[0], &sources[1..]);
    // Only a compare-and-swap has both. For the others, these are the same rows.
    let (first, last) = (&operands[..old.len()], &operands[operands.len() - old.len()..]);
    let size = ty.bytes() as usize;
    for lane in active {
        let address = bases[lane].wrapping_add_signed(offset);
        if ty == Type::B128 {
            let host = memory.locate(lane, space, address, size, Intent::Update)?;
            let join = |halves: &[Row]| u128::from(halves[1][lane]) << 64 | u128::from(halves[0][lane]);
            let expected = (op == AtomicOp::CompareAndSwap).then(|| join(first));
            // SAFETY: located memory is valid.
            let value = unsafe { wide::compare_and_swap(host.cast(), expected, join(last)) };
            (old[0][lane], old[1][lane]) = (value as u64, (value >> 64) as u64);
            continue;
        }
        for (index, old) in old.iter_mut().enumerate() {
            let element = address.wrapping_add((index * size) as u64);
            old[lane] = apply(op, ty, memory, lane, space, element, [first[index][lane], last[index][lane]])?;
        }
    }
    Ok(())
}

/// Combines each element that `bytes` hold with the one in memory.
pub fn reduce_bytes(
    op: AtomicOp,
    ty: Type,
    memory: &Memory,
    lane: usize,
    space: Space,
    address: u64,
    bytes: &[u8],
) -> Result<(), Fault> {
    let size = ty.bytes() as usize;
    for (index, element) in bytes.chunks(size).enumerate() {
        let operand = Extension::of(ty).apply(little_endian(element));
        apply(op, ty, memory, lane, space, address.wrapping_add((index * size) as u64), [operand; 2])?;
    }
    Ok(())
}

/// The operation on one element of up to 64 bits, whose old value it gives.
fn apply(
    op: AtomicOp,
    ty: Type,
    memory: &Memory,
    lane: usize,
    space: Space,
    address: u64,
    [b, c]: [u64; 2],
) -> Result<u64, Fault> {
    let size = ty.bytes() as usize;
    let host = memory.locate(lane, space, address, size, Intent::Update)?;
    let ftz = (op, ty) == (AtomicOp::Add, Type::F32) && !memory.contains(lane, Space::Shared, host as u64);
    // SAFETY: located memory is valid, and aligned for an update.
    Ok(unsafe { update(host, size, |old| combine(op, ty, ftz, old, b, c)) })
}

/// What replaces `old`.
fn combine(op: AtomicOp, ty: Type, ftz: bool, old: u64, b: u64, c: u64) -> u64 {
    if let Some(element) = ty.unpacked() {
        let half = |shift: u32| combine(op, element, ftz, old >> shift & 0xffff, b >> shift & 0xffff, 0);
        return half(0) | half(16) << 16;
    }
    let range = Extension::of(ty);
    let old = range.apply(old);
    match op {
        AtomicOp::Add | AtomicOp::AddUnflushed if ty.is_float() => add_floats(Format::of(ty), ftz, old, b),
        AtomicOp::Min | AtomicOp::Max if ty.is_float() => {
            extreme_float(Format::of(ty), op == AtomicOp::Max, old, b)
        }
        AtomicOp::Add | AtomicOp::AddUnflushed => old.wrapping_add(b),
        AtomicOp::Min => range.number(old).min(range.number(b)) as u64,
        AtomicOp::Max => range.number(old).max(range.number(b)) as u64,
        AtomicOp::Inc if old >= b => 0,
        AtomicOp::Inc => old + 1,
        AtomicOp::Dec if old == 0 || old > b => b,
        AtomicOp::Dec => old - 1,
        AtomicOp::And => old & b,
        AtomicOp::Or => old | b,
        AtomicOp::Xor => old ^ b,
        AtomicOp::Exchange => b,
        AtomicOp::CompareAndSwap if old == b => c,
        AtomicOp::CompareAndSwap => old,
    }
}

/// Returns the old value.
///
/// # Safety
///
/// `host` is valid for `size` bytes and aligned to them, and `size` is 2, 4 or 8.
pub unsafe fn update(host: *mut u8, size: usize, new: impl Fn(u64) -> u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            2 => AtomicU16::from_ptr(host.cast()).update(SeqCst, SeqCst, |old| new(old.into()) as u16).into(),
            4 => AtomicU32::from_ptr(host.cast()).update(SeqCst, SeqCst, |old| new(old.into()) as u32).into(),
            _ => AtomicU64::from_ptr(host.cast()).update(SeqCst, SeqCst, new),
        }
    }
}
