//! Appends instructions. An operand that an opcode cannot take is first moved to a register.

use super::*;

impl Selector<'_> {
    /// An instruction whose first operand is its result.
    pub(super) fn op<const N: usize>(&mut self, opcode: Opcode, sources: [Operand; N]) -> Operand {
        self.define(Role::Pure, opcode, sources)
    }

    pub(super) fn define<const N: usize>(
        &mut self,
        role: Role,
        opcode: Opcode,
        sources: [Operand; N],
    ) -> Operand {
        let result = self.fresh(Shape::of(opcode, 0).class().expect("the result is a register"));
        self.emit(role, opcode, std::iter::once(Operand::Def(result)).chain(sources));
        Operand::Use(result)
    }

    /// An instruction that reads its first operand and overwrites it.
    pub(super) fn update<const N: usize>(
        &mut self,
        opcode: Opcode,
        first: Operand,
        others: [Operand; N],
    ) -> Operand {
        self.update_as(Role::Pure, opcode, first, others)
    }

    pub(super) fn update_as<const N: usize>(
        &mut self,
        role: Role,
        opcode: Opcode,
        first: Operand,
        others: [Operand; N],
    ) -> Operand {
        let old = self.register(first);
        let new = self.fresh(old.class());
        self.emit(role, opcode, std::iter::once(Operand::Update { old, new }).chain(others));
        Operand::Use(new)
    }

    pub(super) fn emit(&mut self, role: Role, opcode: Opcode, operands: impl IntoIterator<Item = Operand>) {
        let mut operands: SmallVec<[Operand; 4]> = operands.into_iter().collect();
        for (position, operand) in operands.iter_mut().enumerate() {
            let needs_register = match operand {
                Operand::Memory(_) => !Shape::of(opcode, position).takes_memory,
                Operand::Immediate(_) => Shape::of(opcode, position).registers.is_some(),
                _ => false,
            };
            if needs_register {
                *operand = Operand::Use(self.register(*operand));
            }
        }
        self.body.push(Inst { opcode, operands, role, origin: self.origin });
    }

    pub(super) fn fresh(&mut self, class: RegClass) -> VReg {
        self.output.register_count += 1;
        VReg::new(self.output.register_count - 1, class)
    }

    /// An operand in memory is a whole vector. Nothing here changes the flags.
    pub(super) fn register(&mut self, operand: Operand) -> VReg {
        let loaded = match operand {
            Operand::Use(register) => return register,
            Operand::Immediate(value) if u32::try_from(value).is_ok() => self.op(Mov_r32_imm32, [operand]),
            Operand::Immediate(value) if i32::try_from(value).is_ok() => self.op(Mov_rm64_imm32, [operand]),
            Operand::Immediate(_) => self.op(Mov_r64_imm64, [operand]),
            _ if operand == self.zero() => self.op(VEX_Vpxor_xmm_xmm_xmmm128, [Operand::Same; 2]),
            _ => self.op(VEX_Vmovups_ymm_ymmm256, [operand]),
        };
        self.register(loaded)
    }

    /// One instruction for each pair of parts.
    pub(super) fn zip(&mut self, opcode: Opcode, x: &[Operand], y: &[Operand]) -> Parts {
        x.iter().zip(y).map(|(&x, &y)| self.op(opcode, [x, y])).collect()
    }

    /// One instruction for each part, with one more operand.
    pub(super) fn each(&mut self, opcode: Opcode, parts: &[Operand], other: Operand) -> Parts {
        parts.iter().map(|&part| self.op(opcode, [part, other])).collect()
    }

    /// A constant register, from the number of each of its elements.
    pub(super) fn constant(&mut self, element: Element, bits: impl Fn(u32) -> u64) -> Operand {
        let mut constant = Constant::default();
        for (index, bytes) in (0..).zip(constant.chunks_mut(element.bytes() as usize)) {
            bytes.copy_from_slice(&bits(index).to_le_bytes()[..bytes.len()]);
        }
        let index = *self.constants.entry(constant).or_insert(self.output.constants.len() as u32);
        if index as usize == self.output.constants.len() {
            self.output.constants.push(constant);
        }
        Operand::Memory(Base::Constant(index).into())
    }

    pub(super) fn repeated(&mut self, element: Element, bits: u64) -> Operand {
        self.constant(element, |_| bits)
    }

    pub(super) fn zero(&mut self) -> Operand {
        self.repeated(Element::B64, 0)
    }

    /// A constant vector, from the number of each of its lanes.
    pub(super) fn lane_constants(&mut self, ty: Type, bits: impl Fn(u32) -> u64) -> Parts {
        let per_part = VECTOR_BYTES / ty.element().bytes();
        let count = self.source.lanes.div_ceil(per_part);
        let part = |index: u32| self.constant(ty.element(), |lane| bits(index * per_part + lane));
        (0..count).map(part).collect()
    }
}

pub(super) fn immediate(value: impl std::convert::Into<i64>) -> Operand {
    Operand::Immediate(value.into())
}
