//! Addresses, and one thread's loads, stores, atomics and calls. x86-64 keeps plain accesses in order.

use super::flow::ARGUMENT_REGISTERS;
use super::*;
use iced_x86::Register::RAX;
use ptxaot_runtime::abi::{Context, RoutineId};
use std::mem::offset_of;

/// Leaves room in a displacement for an access's own offset, and that of its last lane.
const MAX_FOLDED_CONSTANT: i64 = 1 << 24;

impl Selector<'_> {
    /// The addressing mode for a pointer, which may absorb the sum that makes it.
    pub(super) fn address(&mut self, pointer: Value) -> Address {
        let is_sum = self.source[pointer].op == Op::Binary(Binary::Add);
        if is_sum && self.is_worth_absorbing(pointer) { self.sum(pointer) } else { self.base(pointer) }
    }

    fn is_worth_absorbing(&self, sum: Value) -> bool {
        // Scalar code mostly waits for its loads, and a `lea` that scales would hold them up.
        let delays_scalar_code = self.output.has_one_lane
            && self.is_local(sum)
            && self.source[sum].args.iter().any(|&arg| self.scaled(arg).is_some());
        self.is_temporary(sum) || self.has_small_addend(sum).is_some() || delays_scalar_code
    }

    pub(super) fn base(&mut self, pointer: Value) -> Address {
        if self.source[pointer].op == Op::Scratch {
            return Base::Scratch.into();
        }
        let pointer = self.general(pointer);
        Base::Register(self.register(pointer)).into()
    }

    /// A sum as `lea` takes it, where that saves a copy or a shift.
    pub(super) fn sum_as_address(&mut self, sum: Value) -> Option<Address> {
        let args = &self.source[sum].args;
        let is_better = args.iter().any(|&arg| self.scaled(arg).is_some())
            || !args.iter().any(|&arg| self.is_temporary(arg));
        is_better.then(|| self.sum(sum))
    }

    fn sum(&mut self, sum: Value) -> Address {
        let [a, b] = [0, 1].map(|index| self.source[sum].args[index]);
        if let Some(constant) = self.has_small_addend(sum) {
            return self.base(a).offset(constant);
        }
        let (base, index) =
            if self.scaled(a).is_some() || self.source[b].op == Op::Scratch { (b, a) } else { (a, b) };
        let (index, scale) = self.scaled(index).unwrap_or((index, 1));
        let index = self.general(index);
        Address { index: Some(self.register(index)), scale, ..self.base(base) }
    }

    fn has_small_addend(&self, sum: Value) -> Option<i32> {
        let constant = self.ty(sum).signed(self.source.as_constant(self.source[sum].args[1])?);
        (-MAX_FOLDED_CONSTANT..MAX_FOLDED_CONSTANT).contains(&constant).then_some(constant as i32)
    }

    /// Matches an index times a scale that an address can have.
    fn scaled(&self, value: Value) -> Option<(Value, u8)> {
        let args = self.matched(value, Op::Binary(Binary::Shl)).filter(|_| self.is_local(value))?;
        let count = self.source.as_constant(args[1]).filter(|&count| count <= 3)?;
        Some((args[0], 1 << count))
    }

    fn memory(&mut self, access: Access, pointer: Value) -> Operand {
        Operand::Memory(self.address(pointer).offset(access.offset))
    }

    pub(super) fn load(&mut self, value: Value, access: Access, pointer: Value) -> Operand {
        let into_vector = match self.output.has_one_lane {
            true => [VEX_Vmovss_xmm_m32, VEX_Vmovsd_xmm_m64],
            false => [VEX_Vbroadcastss_ymm_m32, VEX_Vbroadcastsd_ymm_m64],
        };
        let opcode = match access.element {
            Element::B32 | Element::B64 if self.in_vectors.contains(value) => self.sized(value, into_vector),
            element => zero_extension(element),
        };
        let role = if self.source[value].op.has_effect() { Role::Effect } else { Role::Pure };
        let memory = self.memory(access, pointer);
        self.define(role, opcode, [memory])
    }

    pub(super) fn store(&mut self, access: Access, pointer: Value, value: Value) {
        let (opcode, value) = match access.element {
            Element::B32 if self.is_in_vector(value) => (VEX_Vmovss_m32_xmm, self.values[value][0]),
            Element::B64 if self.is_in_vector(value) => (VEX_Vmovsd_m64_xmm, self.values[value][0]),
            element => (
                [Mov_rm8_r8, Mov_rm16_r16, Mov_rm32_r32, Mov_rm64_r64][element as usize],
                self.general(value),
            ),
        };
        let memory = self.memory(access, pointer);
        self.emit(Role::Effect, opcode, [memory, value]);
    }

    /// Gives the old value, unless the operation is one of logic.
    pub(super) fn atomic(&mut self, op: Atomic, access: Access, args: &[Value]) -> Option<Operand> {
        let opcodes = match op {
            Atomic::Add => [Xadd_rm8_r8, Xadd_rm16_r16, Xadd_rm32_r32, Xadd_rm64_r64],
            Atomic::Exchange => [Xchg_rm8_r8, Xchg_rm16_r16, Xchg_rm32_r32, Xchg_rm64_r64],
            Atomic::CompareAndSwap => [Cmpxchg_rm8_r8, Cmpxchg_rm16_r16, Cmpxchg_rm32_r32, Cmpxchg_rm64_r64],
            Atomic::And => [And_rm8_r8, And_rm16_r16, And_rm32_r32, And_rm64_r64],
            Atomic::Or => [Or_rm8_r8, Or_rm16_r16, Or_rm32_r32, Or_rm64_r64],
            Atomic::Xor => [Xor_rm8_r8, Xor_rm16_r16, Xor_rm32_r32, Xor_rm64_r64],
            _ => unreachable!("legalization makes a loop of {op:?}"),
        };
        let (opcode, memory) = (opcodes[access.element as usize], self.memory(access, args[0]));
        let (operand, found) = (self.general(args[1]), self.fresh(GENERAL));
        let operand = self.register(operand);
        match op {
            Atomic::Add | Atomic::Exchange => {
                self.emit(Role::Locked, opcode, [memory, Operand::Update { old: operand, new: found }])
            }
            Atomic::CompareAndSwap => {
                let new = self.general(args[2]);
                self.emit(
                    Role::Locked,
                    opcode,
                    [memory, new, Operand::FixedUse(operand, RAX), Operand::FixedDef(found, RAX)],
                );
            }
            _ => {
                self.emit(Role::Locked, opcode, [memory, Operand::Use(operand)]);
                return None;
            }
        }
        let found = Operand::Use(found);
        Some(if access.element.bytes() < 4 {
            self.op(zero_extension(access.element), [found])
        } else {
            found
        })
    }

    /// A routine takes the context, and then words that are zero-extended.
    pub(super) fn call(&mut self, id: RoutineId, args: &[Value]) -> Operand {
        let context = self.source[self.source.entry].params[0];
        let mut operands = Parts::new();
        for (&arg, register) in [context].iter().chain(args).zip(ARGUMENT_REGISTERS) {
            let word = if self.ty(arg) == Type::B32 {
                self.scalar_unary(Unary::ZeroExtend, arg)
            } else {
                self.general(arg)
            };
            operands.push(Operand::FixedUse(self.register(word), register));
        }
        let table = self.base(context).offset(offset_of!(Context, routines) as i32);
        let table = self.op(Mov_r64_rm64, [Operand::Memory(table)]);
        let routine = Address::from(Base::Register(self.register(table))).offset(8 * id as i32);
        let result = self.fresh(GENERAL);
        operands.insert(0, Operand::Memory(routine));
        operands.push(Operand::FixedDef(result, RAX));
        self.emit(Role::Call, Call_rm64, operands);
        Operand::Use(result)
    }
}

/// The move that fills a register with an element.
fn zero_extension(element: Element) -> Opcode {
    [Movzx_r32_rm8, Movzx_r32_rm16, Mov_r32_rm32, Mov_r64_rm64][element as usize]
}
