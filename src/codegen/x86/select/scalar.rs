//! Integer arithmetic in general registers. Each pair of opcodes is for 32 bits and for 64.

use super::build::immediate;
use super::*;
use iced_x86::ConditionCode as Flags;
use iced_x86::Register::{RAX, RCX, RDX};

/// The opcodes of an operation by its second operand: a register, a small immediate, or one of 32 bits.
type Forms = [[Opcode; 2]; 3];

const ADD: Forms =
    [[Add_r32_rm32, Add_r64_rm64], [Add_rm32_imm8, Add_rm64_imm8], [Add_rm32_imm32, Add_rm64_imm32]];
const SUB: Forms =
    [[Sub_r32_rm32, Sub_r64_rm64], [Sub_rm32_imm8, Sub_rm64_imm8], [Sub_rm32_imm32, Sub_rm64_imm32]];
const AND: Forms =
    [[And_r32_rm32, And_r64_rm64], [And_rm32_imm8, And_rm64_imm8], [And_rm32_imm32, And_rm64_imm32]];
const OR: Forms = [[Or_r32_rm32, Or_r64_rm64], [Or_rm32_imm8, Or_rm64_imm8], [Or_rm32_imm32, Or_rm64_imm32]];
const XOR: Forms =
    [[Xor_r32_rm32, Xor_r64_rm64], [Xor_rm32_imm8, Xor_rm64_imm8], [Xor_rm32_imm32, Xor_rm64_imm32]];
const CMP: Forms =
    [[Cmp_r32_rm32, Cmp_r64_rm64], [Cmp_rm32_imm8, Cmp_rm64_imm8], [Cmp_rm32_imm32, Cmp_rm64_imm32]];
const TEST: Forms =
    [[Test_rm32_r32, Test_rm64_r64], [Test_rm32_imm32, Test_rm64_imm32], [Test_rm32_imm32, Test_rm64_imm32]];

impl Selector<'_> {
    pub(super) fn scalar_unary(&mut self, op: Unary, a: Value) -> Operand {
        let x = self.general(a);
        let opcodes = match op {
            Unary::Not if self.ty(a) == Type::PRED => return self.update(Xor_rm32_imm8, x, [immediate(1)]),
            Unary::Not => return self.update(self.sized(a, [Not_rm32, Not_rm64]), x, []),
            Unary::Truncate => return Operand::Use(self.register(x)),
            Unary::ZeroExtend if self.has_clear_upper_half(a) => return x,
            Unary::ZeroExtend => [Mov_r32_rm32; 2],
            Unary::SignExtend => [Movsxd_r64_rm32; 2],
            Unary::CountOnes => [Popcnt_r32_rm32, Popcnt_r64_rm64],
            Unary::LeadingZeros => [Lzcnt_r32_rm32, Lzcnt_r64_rm64],
            Unary::TrailingZeros => [Tzcnt_r32_rm32, Tzcnt_r64_rm64],
            Unary::ReverseBits => unreachable!("legalization reverses bits"),
        };
        self.op(self.sized(a, opcodes), [x])
    }

    /// Any instruction that writes 32 bits clears the rest.
    fn has_clear_upper_half(&self, word: Value) -> bool {
        matches!(self.source[word].op, Op::Load(_) | Op::Binary(_) | Op::Unary(Unary::TrailingZeros))
    }

    pub(super) fn scalar_binary(&mut self, value: Value, op: Binary, mut a: Value, mut b: Value) -> Operand {
        if op == Binary::Add
            && let Some(address) = self.sum_as_address(value)
        {
            return self.op(self.sized(a, [Lea_r32_m, Lea_r64_m]), [Operand::Memory(address)]);
        }
        if op == Binary::And
            && self.matched(b, Op::Binary(Binary::Add)).is_some_and(|sum| {
                sum[0] == a && self.source.as_constant(sum[1]) == Some(self.ty(a).all_ones())
            })
        {
            let x = self.general(a);
            return self.op(self.sized(a, [VEX_Blsr_r32_rm32, VEX_Blsr_r64_rm64]), [x]);
        }
        if op == Binary::And
            && let Some((negated, other)) = self.negated_operand(a, b).or_else(|| self.negated_operand(b, a))
        {
            let (x, y) = (self.general(negated), self.general(other));
            return self.op(self.sized(a, [VEX_Andn_r32_r32_rm32, VEX_Andn_r64_r64_rm64]), [x, y]);
        }
        if op.is_commutative() {
            (a, b) = self.commuted(a, b);
        }
        let (x, y) = (self.general(a), self.general(b));
        let forms = match op {
            Binary::Add => ADD,
            Binary::Sub => SUB,
            Binary::And => AND,
            Binary::Or => OR,
            Binary::Xor => XOR,
            Binary::Mul => return self.multiply(self.ty(a), x, y),
            Binary::MulHighSigned | Binary::MulHighUnsigned => {
                return self.high_product(op.is_signed(), a, x, y);
            }
            Binary::MinSigned => return self.replace_if(Flags::g, a, x, y),
            Binary::MinUnsigned => return self.replace_if(Flags::a, a, x, y),
            Binary::MaxSigned => return self.replace_if(Flags::l, a, x, y),
            Binary::MaxUnsigned => return self.replace_if(Flags::b, a, x, y),
            _ => return self.shift(op, a, x, y),
        };
        self.update(self.form(forms, a, y), x, [y])
    }

    /// Matches an integer that is negated for this use alone.
    fn negated_operand(&self, operand: Value, other: Value) -> Option<(Value, Value)> {
        let suits =
            self.ty(operand) != Type::PRED && self.is_temporary(operand) && !self.source.is_literal(other);
        Some((self.matched(operand, Op::Unary(Unary::Not)).filter(|_| suits)?[0], other))
    }

    /// `typed` is any value of the operation's type, here and below.
    fn form(&self, forms: Forms, typed: Value, second: Operand) -> Opcode {
        let form = match second {
            Operand::Immediate(value) if i8::try_from(value).is_ok() => 1,
            Operand::Immediate(value) if i32::try_from(value).is_ok() => 2,
            _ => 0,
        };
        self.sized(typed, forms[form])
    }

    pub(super) fn multiply(&mut self, ty: Type, x: Operand, y: Operand) -> Operand {
        let sized = |opcodes: [Opcode; 2]| opcodes[usize::from(ty.bits() == 64)];
        match y {
            Operand::Immediate(factor @ (3 | 5 | 9)) => {
                let x = self.register(x);
                let sum = Address { index: Some(x), scale: factor as u8 - 1, ..Base::Register(x).into() };
                self.op(sized([Lea_r32_m, Lea_r64_m]), [Operand::Memory(sum)])
            }
            Operand::Immediate(factor) if i32::try_from(factor).is_ok() => {
                self.op(sized([Imul_r32_rm32_imm32, Imul_r64_rm64_imm32]), [x, y])
            }
            _ => self.update(sized([Imul_r32_rm32, Imul_r64_rm64]), x, [y]),
        }
    }

    fn high_product(&mut self, signed: bool, typed: Value, x: Operand, y: Operand) -> Operand {
        let opcode = self.sized(typed, if signed { [Imul_rm32, Imul_rm64] } else { [Mul_rm32, Mul_rm64] });
        let (x, low, high) = (self.register(x), self.fresh(GENERAL), self.fresh(GENERAL));
        self.emit(
            Role::Pure,
            opcode,
            [y, Operand::FixedUse(x, RAX), Operand::FixedDef(low, RAX), Operand::FixedDef(high, RDX)],
        );
        Operand::Use(high)
    }

    pub(super) fn divide(&mut self, op: Binary, a: Value, b: Value) -> Operand {
        let (low, divisor) = (self.general(a), self.general(b));
        let (high, opcodes) = match op.is_signed() {
            true => (
                self.shift(Binary::ShrSigned, a, low, immediate(self.ty(a).bits() - 1)),
                [Idiv_rm32, Idiv_rm64],
            ),
            false => (immediate(0), [Div_rm32, Div_rm64]),
        };
        let dividend =
            [Operand::FixedUse(self.register(low), RAX), Operand::FixedUse(self.register(high), RDX)];
        let (quotient, remainder) = (self.fresh(GENERAL), self.fresh(GENERAL));
        let results = [Operand::FixedDef(quotient, RAX), Operand::FixedDef(remainder, RDX)];
        self.emit(Role::Pure, self.sized(a, opcodes), [divisor].into_iter().chain(dividend).chain(results));
        Operand::Use(if op.is_remainder() { remainder } else { quotient })
    }

    /// `y` where a comparison of `x` with it meets the condition, else `x`.
    fn replace_if(&mut self, condition: Flags, typed: Value, x: Operand, y: Operand) -> Operand {
        self.emit(Role::SetsFlags, self.form(CMP, typed, y), [x, y]);
        self.update_as(Role::ReadsFlags, self.sized(typed, Conditional::of(condition).moves), x, [y])
    }

    fn shift(&mut self, op: Binary, typed: Value, x: Operand, count: Operand) -> Operand {
        let (by_constant, by_register) = match op {
            Binary::Shl => ([Shl_rm32_imm8, Shl_rm64_imm8], [VEX_Shlx_r32_rm32_r32, VEX_Shlx_r64_rm64_r64]),
            Binary::ShrSigned => {
                ([Sar_rm32_imm8, Sar_rm64_imm8], [VEX_Sarx_r32_rm32_r32, VEX_Sarx_r64_rm64_r64])
            }
            Binary::ShrUnsigned => {
                ([Shr_rm32_imm8, Shr_rm64_imm8], [VEX_Shrx_r32_rm32_r32, VEX_Shrx_r64_rm64_r64])
            }
            Binary::RotateLeft => ([Rol_rm32_imm8, Rol_rm64_imm8], [Rol_rm32_CL, Rol_rm64_CL]),
            _ => unreachable!("legalization guards {op:?}"),
        };
        match count {
            Operand::Use(count) if op == Binary::RotateLeft => {
                self.update(self.sized(typed, by_register), x, [Operand::FixedUse(count, RCX)])
            }
            Operand::Use(_) => self.op(self.sized(typed, by_register), [x, count]),
            Operand::Immediate(left) if op == Binary::RotateLeft => {
                let right = immediate(-left & i64::from(self.ty(typed).bits() - 1));
                self.op(self.sized(typed, [VEX_Rorx_r32_rm32_imm8, VEX_Rorx_r64_rm64_imm8]), [x, right])
            }
            _ => self.update(self.sized(typed, by_constant), x, [count]),
        }
    }

    pub(super) fn scalar_compare(&mut self, value: Value) -> Operand {
        let condition = self.compare(value);
        let byte = self.define(Role::ReadsFlags, Conditional::of(condition).set, []);
        self.op(Movzx_r32_rm8, [byte])
    }

    pub(super) fn scalar_select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Operand {
        let (x, y) = (self.general(if_true), self.general(if_false));
        let opcodes = Conditional::of(self.flags(condition)).moves;
        self.update_as(Role::ReadsFlags, self.sized(if_true, opcodes), y, [x])
    }

    /// Sets the flags, and gives the condition under which the predicate is true.
    pub(super) fn flags(&mut self, predicate: Value) -> Flags {
        let Instruction { op, ref args, .. } = self.source[predicate];
        match op {
            Op::Unary(Unary::Not) => Conditional::of(self.flags(args[0])).opposite,
            // One from outside the loop would keep two values live in it, for one.
            Op::Compare(_) if self.is_local(predicate) || self.source.is_literal(args[1]) => {
                self.compare(predicate)
            }
            // `vtestps` reads four lanes, and with one lane the others hold anything.
            _ if self.is_in_vector(predicate) && !self.output.has_one_lane => {
                self.emit(Role::SetsFlags, VEX_Vtestps_xmm_xmmm128, [self.values[predicate][0]; 2]);
                Flags::ne
            }
            _ => {
                let bit = self.general(predicate);
                self.emit(Role::SetsFlags, Cmp_rm32_imm8, [bit, immediate(0)]);
                Flags::ne
            }
        }
    }

    fn compare(&mut self, comparison: Value) -> Flags {
        let Instruction { op: Op::Compare(condition), ref args, .. } = self.source[comparison] else {
            unreachable!("{comparison} is no comparison")
        };
        let (flags, mirrored) = match condition {
            Condition::Eq => (Flags::e, Flags::e),
            Condition::Ne => (Flags::ne, Flags::ne),
            Condition::LtSigned => (Flags::l, Flags::g),
            Condition::LeSigned => (Flags::le, Flags::ge),
            Condition::LtUnsigned => (Flags::b, Flags::a),
            Condition::LeUnsigned => (Flags::be, Flags::ae),
        };
        let (forms, [a, b], flags) = match self.matched(args[0], Op::Binary(Binary::And)) {
            Some(both)
                if flags == mirrored
                    && self.source.as_constant(args[1]) == Some(0)
                    && self.is_temporary(args[0]) =>
            {
                (TEST, [both[0], both[1]], flags)
            }
            _ if self.source.is_literal(args[0]) => (CMP, [args[1], args[0]], mirrored),
            _ => (CMP, [args[0], args[1]], flags),
        };
        let (x, y) = (self.general(a), self.general(b));
        self.emit(Role::SetsFlags, self.form(forms, a, y), [x, y]);
        flags
    }
}
