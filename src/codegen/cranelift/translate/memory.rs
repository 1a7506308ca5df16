//! One thread's loads, stores and calls.

use super::*;
use crate::codegen::provisional_name;
use crate::ptx::Ordering;
use ptxaot_runtime::abi::{Context, RoutineId};
use std::mem::offset_of;

/// The context and four arguments.
const ROUTINE_WORDS: usize = 5;

impl Translator<'_> {
    /// Performs a scalar operation that is not plain arithmetic.
    pub(super) fn effect(&mut self, op: Op, ty: Type, class: Class, args: &[cl::Value]) -> Option<cl::Value> {
        // Other threads of the block run on this worker, so only host addresses need ordering.
        let is_weakly_ordered = self.target.is_weakly_ordered();
        let needs = |access: Access, ordering| {
            is_weakly_ordered && access.ordering == ordering && access.space.has_host_addresses()
        };
        match op {
            Op::Load(access) if needs(access, Ordering::Acquire) => {
                let address = self.exact_address(access, args[0]);
                let loaded = self.ins().atomic_load(integer_type(access.element), unchecked(), address);
                return Some(self.resize(loaded, part_type(access.element.into(), Class::Integer)));
            }
            Op::Store(access) if needs(access, Ordering::Release) => {
                let address = self.exact_address(access, args[0]);
                let value = self.resize(args[1], integer_type(access.element));
                self.ins().atomic_store(unchecked(), value, address);
            }
            Op::Load(access) => {
                let address = self.cast(args[0], I64);
                return Some(self.load(access.element, class, address, access.offset));
            }
            Op::Store(access) => {
                let address = self.cast(args[0], I64);
                self.store(access.element, args[1], address, access.offset);
            }
            Op::Atomic(op, access) => return Some(self.atomic(op, access, args)),
            Op::Fence => _ = self.ins().fence(),
            Op::Routine { id, .. } => {
                let result = self.call(id, args);
                return (ty != Type::VOID)
                    .then(|| self.resize(result, part_type(ty.scalar(), Class::Integer)));
            }
            _ => unreachable!("{op} is arithmetic"),
        }
        None
    }

    fn atomic(&mut self, op: Atomic, access: Access, args: &[cl::Value]) -> cl::Value {
        let (ty, address) = (integer_type(access.element), self.exact_address(access, args[0]));
        let operands: Parts = args[1..].iter().map(|&arg| self.resize(arg, ty)).collect();
        let mut update = |op| self.ins().atomic_rmw(ty, unchecked(), op, address, operands[0]);
        let old = match op {
            Atomic::Add => update(cl::AtomicRmwOp::Add),
            Atomic::And => update(cl::AtomicRmwOp::And),
            Atomic::Or => update(cl::AtomicRmwOp::Or),
            Atomic::Xor => update(cl::AtomicRmwOp::Xor),
            Atomic::MinSigned => update(cl::AtomicRmwOp::Smin),
            Atomic::MinUnsigned => update(cl::AtomicRmwOp::Umin),
            Atomic::MaxSigned => update(cl::AtomicRmwOp::Smax),
            Atomic::MaxUnsigned => update(cl::AtomicRmwOp::Umax),
            Atomic::Exchange => update(cl::AtomicRmwOp::Xchg),
            Atomic::CompareAndSwap => self.compare_and_swap(address, operands[0], operands[1]),
            _ => unreachable!("legalization makes a loop of {op:?}"),
        };
        self.resize(old, part_type(access.element.into(), Class::Integer))
    }

    fn compare_and_swap(&mut self, address: cl::Value, mut expected: cl::Value, new: cl::Value) -> cl::Value {
        // On AArch64 Cranelift compares whole registers here, though truncation leaves their upper halves set.
        if !self.target.is_x86() && self.type_of(expected) == I32 {
            let cleared = self.resize(expected, I64);
            expected = self.resize(cleared, I32);
        }
        self.ins().atomic_cas(unchecked(), address, expected, new)
    }

    fn exact_address(&mut self, access: Access, base: cl::Value) -> cl::Value {
        let base = self.cast(base, I64);
        self.ins().iadd_imm_s(base, i64::from(access.offset))
    }

    pub(super) fn load(
        &mut self,
        element: Element,
        class: Class,
        address: cl::Value,
        offset: i32,
    ) -> cl::Value {
        match element {
            Element::U8 => self.ins().uload8(I32, unchecked(), address, offset),
            Element::U16 => self.ins().uload16(I32, unchecked(), address, offset),
            _ => self.ins().load(part_type(element.into(), class), unchecked(), address, offset),
        }
    }

    pub(super) fn store(&mut self, element: Element, value: cl::Value, address: cl::Value, offset: i32) {
        let value = if element.bytes() < 4 { self.resize(value, integer_type(element)) } else { value };
        self.ins().store(unchecked(), value, address, offset);
    }

    /// The bits of a scalar as an integer, truncated or zero-extended.
    pub(super) fn resize(&mut self, value: cl::Value, to: cl::Type) -> cl::Value {
        let from = self.type_of(value).as_int();
        let value = self.cast(value, from);
        match from.bits().cmp(&to.bits()) {
            std::cmp::Ordering::Less => self.ins().uextend(to, value),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.ins().ireduce(to, value),
        }
    }

    fn call(&mut self, id: RoutineId, args: &[cl::Value]) -> cl::Value {
        let context = self.values[self.source[self.source.entry].params[0]][0];
        let table = self.ins().load(I64, unchecked(), context, offset_of!(Context, routines) as i32);
        let routine = self.ins().load(I64, unchecked(), table, 8 * id as i32);
        let mut words = vec![context];
        words.extend(args.iter().map(|&arg| self.resize(arg, I64)));
        words.resize(ROUTINE_WORDS, context);
        let signature = self.b.import_signature(signature(self.isa, ROUTINE_WORDS, I64));
        let call = self.ins().call_indirect(signature, routine, &words);
        self.b.inst_results(call)[0]
    }

    pub(super) fn symbol(&mut self, symbol: Symbol) -> cl::Value {
        let name =
            cl::ExternalName::user(self.b.func.declare_imported_user_function(provisional_name(symbol)));
        let global = self.b.create_global_value(cl::GlobalValueData::Symbol {
            name,
            offset: 0.into(),
            colocated: false,
            tls: false,
        });
        self.ins().symbol_value(I64, global)
    }
}

fn integer_type(element: Element) -> cl::Type {
    cl::Type::int_with_byte_size(element.bytes() as u16).expect("an element is a whole integer")
}
