//! Which bits of an integer can be set.

use super::*;

/// How many instructions back a query looks.
const DEPTH: u32 = 6;

impl Function {
    /// A mask that has every bit that the value may have. It is also an upper bound.
    pub fn possible_bits(&self, value: Value) -> u64 {
        self.possible_bits_within(value, DEPTH)
    }

    fn possible_bits_within(&self, value: Value, depth: u32) -> u64 {
        if depth == 0 && !self[value].args.is_empty() {
            return self[value].ty.all_ones();
        }
        self.possible_bits_given(value, |arg| self.possible_bits_within(arg, depth - 1))
    }

    /// [`Function::possible_bits`], from those of the value's arguments.
    pub fn possible_bits_given(&self, value: Value, possible: impl Fn(Value) -> u64) -> u64 {
        let Instruction { op, ty, ref args, .. } = self[value];
        let arg = |index: usize| possible(args[index]);
        let bits = match op {
            Op::Constant(bits) => bits,
            Op::Input(Input::Thread(axis)) => {
                u64::from(self.block_limits[axis as usize].next_power_of_two() - 1)
            }
            Op::Input(Input::Lane | Input::Warp) => 31,
            Op::Input(Input::BlockSize(_)) => 2047,
            Op::Input(Input::BlockIndex(_) | Input::GridSize(_)) => low_bits(31),
            Op::Load(Access { element: Element::U8, .. }) => 0xff,
            Op::Load(Access { element: Element::U16, .. }) => 0xffff,
            Op::ToBits => low_bits(self.lanes),
            Op::Select => arg(1) | arg(2),
            Op::Splat | Op::Unary(Unary::ZeroExtend | Unary::Truncate) => arg(0),
            Op::Unary(Unary::SignExtend) => Type::B32.signed(arg(0)) as u64,
            Op::Unary(Unary::CountOnes | Unary::LeadingZeros | Unary::TrailingZeros) => 127,
            Op::Binary(Binary::Sub) => u64::MAX.unbounded_shl((arg(0) | arg(1)).trailing_zeros()),
            Op::Binary(op) => binary(op, ty, arg(0), arg(1), self.as_constant(args[1])),
            _ => u64::MAX,
        };
        bits & ty.all_ones()
    }
}

fn binary(op: Binary, ty: Type, a: u64, b: u64, constant: Option<u64>) -> u64 {
    let count = constant.map(|count| count as u32 % ty.bits());
    // The bits of any multiple of 2^zeros that is at most `bound`.
    let between =
        |zeros: u32, bound: u128| low_bits(128 - bound.leading_zeros()) & u64::MAX.unbounded_shl(zeros);
    match (op, count) {
        (Binary::And, _) => a & b,
        (Binary::Add, _) if a & b != 0 => between((a | b).trailing_zeros(), u128::from(a) + u128::from(b)),
        (Binary::Add | Binary::Or | Binary::Xor, _) => a | b,
        (Binary::MinUnsigned, _) => (a | b) & between(0, a.min(b).into()),
        (Binary::MaxSigned, _) if a & b & ty.sign_bit() == 0 => (a | b) & !ty.sign_bit(),
        (Binary::MinSigned | Binary::MaxSigned | Binary::MaxUnsigned, _) => a | b,
        (Binary::Mul, _) => between(a.trailing_zeros() + b.trailing_zeros(), u128::from(a) * u128::from(b)),
        (Binary::MulHighUnsigned, _) => between(0, (u128::from(a) * u128::from(b)) >> ty.bits()),
        (Binary::Shl, Some(count)) => a << count,
        (Binary::Shl, None) => between(a.trailing_zeros(), u128::MAX),
        (Binary::ShrUnsigned, Some(count)) => a >> count,
        (Binary::ShrUnsigned, None) => between(0, a.into()),
        (Binary::ShrSigned, Some(count)) => (ty.signed(a) >> count) as u64,
        _ => u64::MAX,
    }
}
