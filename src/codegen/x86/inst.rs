//! Machine instructions on virtual registers, in SSA form with block parameters.

use crate::codegen::trail::{Origin, Pointer};
use crate::ir::Symbol;
pub use iced_x86::Code as Opcode;
use iced_x86::{ConditionCode, OpCodeOperandKind, Register};
use regalloc2::{Block, RegClass, VReg};
use smallvec::SmallVec;

/// The size of a vector register.
pub const VECTOR_BYTES: u32 = 32;

pub const GENERAL: RegClass = RegClass::Int;
pub const VECTOR: RegClass = RegClass::Float;

pub type Constant = [u8; VECTOR_BYTES as usize];

#[derive(Default)]
pub struct Function {
    /// Only back edges lead backward, a loop's blocks are adjacent, and no edge is critical.
    pub blocks: Vec<BlockData>,
    pub register_count: usize,
    pub constants: Vec<Constant>,
    /// The bytes at [`Base::Scratch`].
    pub scratch_size: u32,
    pub has_debug_info: bool,
    /// Only the first lane of each vector register counts.
    pub has_one_lane: bool,
}

pub struct BlockData {
    pub params: Vec<VReg>,
    pub body: Vec<Inst>,
    pub exit: Exit,
    pub exit_origin: Origin,
    pub is_cold: bool,
}

pub enum Exit {
    Jump(Block, Vec<VReg>),
    /// Takes the first block if the flags meet the condition.
    Branch(ConditionCode, [Block; 2]),
    Return(VReg),
}

impl Exit {
    pub fn successors(&self) -> &[Block] {
        match self {
            Exit::Jump(target, _) => std::slice::from_ref(target),
            Exit::Branch(_, targets) => targets,
            Exit::Return(_) => &[],
        }
    }

    pub fn uses(&self) -> &[VReg] {
        match self {
            Exit::Jump(_, args) => args,
            Exit::Branch(..) => &[],
            Exit::Return(outcome) => std::slice::from_ref(outcome),
        }
    }
}

pub struct Inst {
    pub opcode: Opcode,
    /// In Intel's order, and then those that the opcode implies.
    pub operands: SmallVec<[Operand; 4]>,
    pub role: Role,
    pub origin: Origin,
}

impl Inst {
    pub fn uses(&self) -> impl Iterator<Item = VReg> {
        self.operands.iter().flat_map(|operand| operand.uses()).flatten()
    }

    pub fn definitions(&self) -> impl Iterator<Item = VReg> {
        self.operands.iter().filter_map(|operand| operand.definition())
    }
}

/// What an instruction does beside defining registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Pure,
    /// Sets the flags for the next reader. Only moves may come between the two.
    SetsFlags,
    ReadsFlags,
    /// Must stay, but changes no memory.
    Hint,
    /// Writes memory, or must keep its place among other accesses.
    Effect,
    /// An effect with the `lock` prefix.
    Locked,
    /// An effect that may change any register that the System V convention lets it.
    Call,
    /// Emits nothing, and defines the function's arguments.
    Entry,
}

impl Role {
    pub fn has_effect(self) -> bool {
        !matches!(self, Role::Pure | Role::SetsFlags | Role::ReadsFlags)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Def(VReg),
    /// Where the opcode allows memory, a register that was spilled is read from its slot.
    Use(VReg),
    /// One machine register, which is read and then overwritten.
    Update {
        old: VReg,
        new: VReg,
    },
    /// The register that the first operand defines, whose contents do not matter.
    Same,
    FixedDef(VReg, Register),
    FixedUse(VReg, Register),
    Memory(Address),
    Immediate(i64),
    /// Its address, or where the opcode takes memory, its entry in the global offset table.
    Symbol(Symbol),
}

impl Operand {
    pub fn uses(self) -> [Option<VReg>; 2] {
        match self {
            Operand::Use(used) | Operand::FixedUse(used, _) | Operand::Update { old: used, .. } => {
                [Some(used), None]
            }
            Operand::Memory(Address { base: Base::Register(base), index, .. }) => [Some(base), index],
            Operand::Memory(Address { index, .. }) => [None, index],
            _ => [None, None],
        }
    }

    pub fn definition(self) -> Option<VReg> {
        match self {
            Operand::Def(defined) | Operand::FixedDef(defined, _) | Operand::Update { new: defined, .. } => {
                Some(defined)
            }
            _ => None,
        }
    }
}

/// `base + index * scale + displacement`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    pub index: Option<VReg>,
    pub scale: u8,
    pub displacement: i32,
}

impl Address {
    pub fn offset(self, bytes: i32) -> Self {
        Self { displacement: self.displacement + bytes, ..self }
    }
}

impl From<Base> for Address {
    fn from(base: Base) -> Self {
        Self { base, index: None, scale: 1, displacement: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Register(VReg),
    /// An index into [`Function::constants`].
    Constant(u32),
    Scratch,
    /// The slot that a debugger reads.
    Shown(Pointer),
}

/// What an opcode takes in one position.
#[derive(Clone, Copy)]
pub struct Shape {
    /// The first of the registers of its size.
    pub registers: Option<Register>,
    pub takes_memory: bool,
}

impl Shape {
    pub fn of(opcode: Opcode, position: usize) -> Self {
        use OpCodeOperandKind::*;
        let (registers, takes_memory) = match opcode.op_code().op_kinds().get(position) {
            Some(r8_reg | cl) => (Some(Register::AL), false),
            Some(r8_or_mem) => (Some(Register::AL), true),
            Some(r16_reg) => (Some(Register::AX), false),
            Some(r16_or_mem) => (Some(Register::AX), true),
            Some(r32_reg | r32_rm | r32_opcode | r32_vvvv) => (Some(Register::EAX), false),
            Some(r32_or_mem) => (Some(Register::EAX), true),
            Some(r64_reg | r64_rm | r64_opcode | r64_vvvv) => (Some(Register::RAX), false),
            Some(r64_or_mem) => (Some(Register::RAX), true),
            Some(xmm_reg | xmm_rm | xmm_vvvv | xmm_is4) => (Some(Register::XMM0), false),
            Some(xmm_or_mem) => (Some(Register::XMM0), true),
            Some(ymm_reg | ymm_rm | ymm_vvvv | ymm_is4) => (Some(Register::YMM0), false),
            Some(ymm_or_mem) => (Some(Register::YMM0), true),
            Some(mem) => (Option::None, true),
            _ => (Option::None, false),
        };
        Self { registers, takes_memory }
    }

    pub fn class(self) -> Option<RegClass> {
        self.registers
            .map(|first| if matches!(first, Register::XMM0 | Register::YMM0) { VECTOR } else { GENERAL })
    }

    /// The register of this size that has a number in the encoding.
    pub fn register(self, number: usize) -> Register {
        let first = self.registers.expect("the opcode takes a register here");
        // `ah` to `bh` come between `bl` and `spl`.
        let skipped = if first == Register::AL && number >= 4 { 4 } else { 0 };
        first + (number + skipped) as u32
    }
}

/// The opcodes that test one condition.
pub struct Conditional {
    pub opposite: ConditionCode,
    pub jump: Opcode,
    pub set: Opcode,
    /// For 32 and 64 bits.
    pub moves: [Opcode; 2],
}

impl Conditional {
    pub fn of(condition: ConditionCode) -> Self {
        use ConditionCode::*;
        use Opcode::*;
        let (opposite, jump, set, moves) = match condition {
            e => (ne, Je_rel8_64, Sete_rm8, [Cmove_r32_rm32, Cmove_r64_rm64]),
            ne => (e, Jne_rel8_64, Setne_rm8, [Cmovne_r32_rm32, Cmovne_r64_rm64]),
            l => (ge, Jl_rel8_64, Setl_rm8, [Cmovl_r32_rm32, Cmovl_r64_rm64]),
            ge => (l, Jge_rel8_64, Setge_rm8, [Cmovge_r32_rm32, Cmovge_r64_rm64]),
            le => (g, Jle_rel8_64, Setle_rm8, [Cmovle_r32_rm32, Cmovle_r64_rm64]),
            g => (le, Jg_rel8_64, Setg_rm8, [Cmovg_r32_rm32, Cmovg_r64_rm64]),
            b => (ae, Jb_rel8_64, Setb_rm8, [Cmovb_r32_rm32, Cmovb_r64_rm64]),
            ae => (b, Jae_rel8_64, Setae_rm8, [Cmovae_r32_rm32, Cmovae_r64_rm64]),
            be => (a, Jbe_rel8_64, Setbe_rm8, [Cmovbe_r32_rm32, Cmovbe_r64_rm64]),
            a => (be, Ja_rel8_64, Seta_rm8, [Cmova_r32_rm32, Cmova_r64_rm64]),
            _ => unreachable!("no comparison of integers gives {condition:?}"),
        };
        Self { opposite, jump, set, moves }
    }
}
