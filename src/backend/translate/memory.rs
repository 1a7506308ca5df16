//! One thread's loads, stores and calls.

use super::*;
use crate::backend::symbols::provisional_name;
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

pub(super) fn integer_type(element: Element) -> cl::Type {
    cl::Type::int_with_byte_size(element.bytes() as u16).expect("an element is a whole integer")
}
