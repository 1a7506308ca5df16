//! Atomic operations as plain accesses, or as loops of compare-and-swap.

use super::lane_loops::{Scratch, Stashed, fold_lanes};
use crate::ir::*;
use crate::ptx::Ordering;
use crate::target::Features;

/// Whether the machine has it. The locked instructions of x86-64 for logic give no old value.
pub fn is_legal(op: Atomic, access: Access, is_used: bool, features: Features) -> bool {
    access.space.has_host_addresses()
        && match op {
            Atomic::Add | Atomic::Exchange | Atomic::CompareAndSwap => true,
            Atomic::And | Atomic::Or | Atomic::Xor => features.any_atomic || !is_used,
            Atomic::MinSigned | Atomic::MinUnsigned | Atomic::MaxSigned | Atomic::MaxUnsigned => {
                features.any_atomic
            }
            Atomic::Increment | Atomic::Decrement | Atomic::AddFloat(_) => false,
        }
}

/// The arguments are those of [`Op::Atomic`].
pub fn expand(b: &Builder, op: Atomic, access: Access, args: &[Value]) -> Value {
    let (address, operands) = (args[0], &args[1..]);
    if access.space.has_host_addresses() {
        return update(b, access, address, |old| combine(b, op, old, operands));
    }
    // A block has one worker, so nothing can come between the load and the store.
    let old = b.load(plain(access), address);
    b.store(plain(access), address, combine(b, op, old, operands));
    old
}

/// The operations of all the lanes on one host address, which take effect in order, but at once. The arguments
/// are those of [`Op::EachLane`].
pub fn on_one_address(b: &Builder, op: Atomic, access: Access, args: &[Value]) -> Value {
    let (mask, address) = (args[0], args[1]);
    let mut scratch = Scratch::new(b);
    let operands: Vec<Stashed> = args[2..].iter().map(|&arg| scratch.stash(arg)).collect();
    let results = scratch.reserve(access.element.into());
    update(b, access, address, |old| {
        let [new] = fold_lanes(b, mask, [old], |lane, [current]| {
            scratch.put(results, lane, current);
            let operands: Args = operands.iter().map(|&operand| scratch.fetch(operand, lane)).collect();
            [combine(b, op, current, &operands)]
        });
        new
    });
    scratch.unstash(results)
}

fn plain(access: Access) -> Access {
    Access { ordering: Ordering::Weak, ..access }
}

/// Replaces a value with a function of it, by compare-and-swap, and gives the old one.
fn update(b: &Builder, access: Access, address: Value, new: impl FnOnce(Value) -> Value) -> Value {
    let (retry, done, ty) = (b.add_block_alike(), b.add_block_alike(), access.element.into());
    let expected = b.add_param(retry, ty);
    b.jump(retry, &[b.load(plain(access), address)]);
    b.switch_to(retry);
    let found = b.emit(Op::Atomic(Atomic::CompareAndSwap, access), ty, &[address, expected, new(expected)]);
    b.branch(b.eq(found, expected), done, Edge { target: retry, args: vec![found] });
    b.switch_to(done);
    found
}

/// The value that an atomic operation leaves in memory.
fn combine(b: &Builder, op: Atomic, old: Value, operands: &[Value]) -> Value {
    let operand = operands[0];
    let arithmetic = |op| b.binary(op, old, operand);
    match op {
        Atomic::Add => arithmetic(Binary::Add),
        Atomic::And => arithmetic(Binary::And),
        Atomic::Or => arithmetic(Binary::Or),
        Atomic::Xor => arithmetic(Binary::Xor),
        Atomic::MinSigned => arithmetic(Binary::MinSigned),
        Atomic::MinUnsigned => arithmetic(Binary::MinUnsigned),
        Atomic::MaxSigned => arithmetic(Binary::MaxSigned),
        Atomic::MaxUnsigned => arithmetic(Binary::MaxUnsigned),
        Atomic::Exchange => operand,
        Atomic::CompareAndSwap => b.select(b.eq(old, operand), operands[1], old),
        Atomic::Increment => b.select(b.compare(Condition::LtUnsigned, old, operand), b.add(old, 1), 0),
        Atomic::Decrement => b.binary(Binary::MinUnsigned, b.sub(old, 1), operand),
        Atomic::AddFloat(Subnormals::Flush) => flushed_sum(b, old, operand),
        Atomic::AddFloat(_) => b.float(Float::Add, Subnormals::Keep, &[old, operand]),
    }
}

/// Flushing would lengthen the wait of each atomic for the last, so it is done only where it can matter.
fn flushed_sum(b: &Builder, x: Value, y: Value) -> Value {
    /// The exponent of 2^-100. A subnormal term is under half an ulp of any sum from there up.
    const SAFE_EXPONENT: u32 = 27 << 23;
    let add = |x, y| b.float(Float::Add, Subnormals::Any, &[x, y]);
    let sum = add(x, y);
    let is_tiny = b.compare(Condition::LtUnsigned, b.and(sum, 0x7f80_0000), SAFE_EXPONENT);
    let flushed = || vec![b.flush_subnormal(add(b.flush_subnormal(x), b.flush_subnormal(y)))];
    b.usually(b.not(is_tiny), || vec![sum], flushed)[0]
}
