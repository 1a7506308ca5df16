//! Atomic operations.

use super::lane_loop::{Scratch, Stashed};
use super::memory::integer_type;
use super::*;
use cl::AtomicRmwOp;
use cl::condcodes::IntCC;

impl Translator<'_> {
    pub(super) fn atomic(&mut self, op: Atomic, access: Access, args: &[cl::Value]) -> cl::Value {
        let ty = integer_type(access.element);
        let address = self.exact_address(access, args[0]);
        let operands: Parts = args[1..].iter().map(|&arg| self.resize(arg, ty)).collect();
        let old = match (op, integer_atomic(op)) {
            // A block has one worker, so nothing can come between the load and the store.
            _ if !access.space.has_host_addresses() => {
                let old = self.ins().load(ty, unchecked(), address, 0);
                let new = self.combine(op, old, &operands);
                self.ins().store(unchecked(), new, address, 0);
                old
            }
            (Atomic::CompareAndSwap, _) => self.compare_and_swap(address, operands[0], operands[1]),
            (Atomic::Exchange, _) => {
                self.ins().atomic_rmw(ty, unchecked(), AtomicRmwOp::Xchg, address, operands[0])
            }
            (_, Some((_, native))) => self.ins().atomic_rmw(ty, unchecked(), native, address, operands[0]),
            _ => self.update(ty, address, |t, old| t.combine(op, old, &operands)),
        };
        self.resize(old, part_type(access.element.into(), Class::Integer))
    }

    /// The operations of all the lanes on one address, which take effect in order, but at once.
    pub(super) fn shared_address_atomic(&mut self, op: Atomic, access: Access, args: &[Value]) -> Parts {
        let (scratch, ty) = (&mut Scratch::default(), integer_type(access.element));
        let operands: Vec<Stashed> = args[2..].iter().map(|&arg| self.stash(scratch, arg)).collect();
        let results = self.reserve(scratch, Type::from(access.element).element());
        let base = self.integer(args[1]);
        let address = self.exact_address(access, base);
        self.update(ty, address, |t, old| {
            t.fold_lanes(args[0], &[old], |t, lane, current| {
                let seen = t.resize(current[0], part_type(access.element.into(), Class::Integer));
                t.put(results, lane, seen);
                let fetch = |&operand| {
                    let operand = t.fetch(operand, lane, Class::Integer);
                    t.resize(operand, ty)
                };
                let operands: Parts = operands.iter().map(fetch).collect();
                smallvec![t.combine(op, current[0], &operands)]
            })[0]
        });
        self.unstash(results, Class::Integer)
    }

    pub(super) fn exact_address(&mut self, access: Access, base: cl::Value) -> cl::Value {
        let base = self.cast(base, I64);
        self.ins().iadd_imm_s(base, i64::from(access.offset))
    }

    fn compare_and_swap(&mut self, address: cl::Value, mut expected: cl::Value, new: cl::Value) -> cl::Value {
        // On AArch64 Cranelift compares whole registers here, though truncation leaves their upper halves set.
        if !self.target.is_x86() && self.type_of(expected) == I32 {
            let cleared = self.resize(expected, I64);
            expected = self.resize(cleared, I32);
        }
        self.ins().atomic_cas(unchecked(), address, expected, new)
    }

    /// Replaces a value with a function of it, by compare-and-swap, and gives the old one.
    fn update(
        &mut self,
        ty: cl::Type,
        address: cl::Value,
        new: impl FnOnce(&mut Self, cl::Value) -> cl::Value,
    ) -> cl::Value {
        let (retry, done) = (self.inner_block(), self.inner_block());
        let first_guess = self.ins().load(ty, unchecked(), address, 0);
        let expected = self.b.append_block_param(retry, ty);
        self.ins().jump(retry, &[first_guess.into()]);
        self.b.switch_to_block(retry);
        let new = new(self, expected);
        let found = self.compare_and_swap(address, expected, new);
        let swapped = self.ins().icmp(IntCC::Equal, found, expected);
        self.ins().brif(swapped, done, &[], retry, &[found.into()]);
        self.b.switch_to_block(done);
        found
    }

    /// The value that an atomic operation leaves in memory.
    fn combine(&mut self, op: Atomic, old: cl::Value, operands: &[cl::Value]) -> cl::Value {
        let (ty, operand) = (self.type_of(old), operands[0]);
        match op {
            Atomic::Exchange => operand,
            Atomic::CompareAndSwap => {
                let matches = self.ins().icmp(IntCC::Equal, old, operand);
                self.ins().select(matches, operands[1], old)
            }
            Atomic::Increment => {
                let (next, zero) = (self.ins().iadd_imm_s(old, 1), self.constant(ty, 0));
                let is_below = self.ins().icmp(IntCC::UnsignedLessThan, old, operand);
                self.ins().select(is_below, next, zero)
            }
            Atomic::Decrement => {
                let previous = self.ins().iadd_imm_s(old, -1);
                self.ins().umin(previous, operand)
            }
            Atomic::AddFloat(mode) => {
                let [a, b] = [old, operand].map(|bits| {
                    let bits = self.flushed(mode, bits);
                    self.cast(bits, if ty == I64 { F64 } else { F32 })
                });
                let sum = self.ins().fadd(a, b);
                let sum = self.cast(sum, ty);
                self.flushed(mode, sum)
            }
            _ => self.native_binary(integer_atomic(op).expect("the others are handled").0, old, operand),
        }
    }

    fn flushed(&mut self, mode: Subnormals, bits: cl::Value) -> cl::Value {
        if mode != Subnormals::Flush {
            return bits;
        }
        let (exponent, sign) =
            (self.ins().band_imm_u(bits, 0x7f80_0000), self.ins().band_imm_u(bits, 0x8000_0000));
        self.ins().select(exponent, bits, sign)
    }
}

/// The arithmetic of an atomic operation that Cranelift has, and its name there.
fn integer_atomic(op: Atomic) -> Option<(Binary, AtomicRmwOp)> {
    Some(match op {
        Atomic::Add => (Binary::Add, AtomicRmwOp::Add),
        Atomic::And => (Binary::And, AtomicRmwOp::And),
        Atomic::Or => (Binary::Or, AtomicRmwOp::Or),
        Atomic::Xor => (Binary::Xor, AtomicRmwOp::Xor),
        Atomic::MinSigned => (Binary::MinSigned, AtomicRmwOp::Smin),
        Atomic::MinUnsigned => (Binary::MinUnsigned, AtomicRmwOp::Umin),
        Atomic::MaxSigned => (Binary::MaxSigned, AtomicRmwOp::Smax),
        Atomic::MaxUnsigned => (Binary::MaxUnsigned, AtomicRmwOp::Umax),
        _ => return None,
    })
}
