//! Reads operands and writes registers.

use super::{Activation, Lowering};
use crate::ir::{Op, SlotData, Symbol, Type, Value};
use crate::ptx::{self, Destination, Operand, Placement, RegisterId, VariableId};

impl Lowering<'_, '_> {
    pub(super) fn read(&mut self, activation: &Activation, operand: Operand) -> Value {
        let bits = operand.ty.bits();
        let register = |id| self.register(activation, id);
        let whole = match operand.value {
            ptx::Value::Register(id) if activation.function.registers[id].ty.bits() == bits => {
                return register(id);
            }
            ptx::Value::Register(id) => register(id),
            ptx::Value::RegisterPlus(id, offset) => self.b.add(self.fit(register(id), bits), offset),
            ptx::Value::Not(id) => self.b.not(register(id)),
            ptx::Value::Literal(literal) => self.b.constant(Type::holding(bits), literal),
            ptx::Value::Special(special) => self.special(special),
            ptx::Value::Address(variable, offset) => {
                let address = self.address_of(variable);
                self.b.add(self.fit(address, bits), offset)
            }
            ptx::Value::GenericAddress(variable, offset) => {
                let address = self.address_of(variable);
                self.b.add(self.to_generic(self.scope.module.variables[variable].space, address), offset)
            }
            ptx::Value::Function(function) => {
                let table = self.function_table();
                self.b.add(table, function.table_offset())
            }
        };
        self.fit(whole, bits)
    }

    /// Null where no function's address is taken.
    pub(super) fn function_table(&mut self) -> Value {
        match self.scope.module.function_table {
            Some(table) => self.address_of(table),
            None => self.b.constant(Type::B64, 0),
        }
    }

    pub(super) fn register(&self, activation: &Activation, id: RegisterId) -> Value {
        let (b, variable) = (&self.b, activation.registers[id]);
        let is_fixed = |value| activation.writers[id] == 1 && b.as_constant(value).is_some();
        match self.written[variable] {
            Some((value, block)) if block == b.block() || is_fixed(value) => value,
            _ => b.get(variable),
        }
    }

    /// Where `selector` is false, the register keeps its value.
    pub(super) fn write(
        &mut self,
        activation: &Activation,
        to: Destination,
        value: Value,
        selector: Option<Value>,
    ) {
        let Some(register) = to.register else { return };
        let (b, variable) = (&self.b, activation.registers[register]);
        let (bits, register_bits) = (to.ty.bits(), activation.function.registers[register].ty.bits());
        let mut value = self.fit(value, bits);
        if to.ty.is_signed() && register_bits > bits {
            value = b.resize(b.extend_low(value, bits, true), Type::holding(register_bits), true);
        }
        value = self.fit(value, register_bits);
        if let Some(selector) = selector {
            value = b.select(selector, value, self.register(activation, register));
        }
        b.set(variable, value);
        self.written[variable] = Some((value, b.block()));
    }

    /// The low `bits` bits of a value, zero-extended in the narrowest type that holds them.
    pub(super) fn fit(&self, value: Value, bits: u32) -> Value {
        self.b.extend_low(self.b.resize(value, Type::holding(bits), false), bits, false)
    }

    /// The variable's address in its own space.
    pub(super) fn address_of(&mut self, id: VariableId) -> Value {
        let (b, variable) = (&self.b, &self.scope.module.variables[id]);
        match variable.placement {
            Placement::Loader => b.emit(Op::Symbol(Symbol::Global(id)), Type::B64, &[]),
            Placement::Offset(offset) => b.literal(Type::B32, offset),
            Placement::Kernel => b.add(self.special(ptx::Special::SharedStart), self.scope.shared[&id]),
            Placement::Frame => {
                // Calls copy a variable in the widest words that fit, and every access must be aligned.
                let align = variable.align.max(1 << variable.size.clamp(1, 8).ilog2());
                let data = SlotData { size: variable.size.try_into().unwrap_or(u32::MAX), align };
                let slot = *self.slots.entry(id).or_insert_with(|| b.function_mut().slots.push(data));
                b.emit(Op::Slot(slot), Type::B32, &[])
            }
        }
    }
}
