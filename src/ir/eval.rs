//! Evaluates operations on constants.

use super::*;
use crate::ptx::Rounding;
use half::f16;

/// The bits that `op` gives, if it is arithmetic. `from` is the type of its first argument.
pub fn evaluate(op: Op, ty: Type, from: Type, args: &[u64]) -> Option<u64> {
    let flushed = |mode: Subnormals, ty: Type, bits: u64| {
        let tiny = mode == Subnormals::Flush && ty.bits() == 32 && bits & 0x7f80_0000 == 0;
        if tiny { bits & ty.sign_bit() } else { bits }
    };
    let flushes = |mode| mode == Subnormals::Flush && ty.bits() == 32;
    let bits = match (op, args) {
        (Op::Unary(op), &[a]) => unary(op, from, a),
        (Op::Binary(op), &[a, b]) => binary(op, ty, a, b),
        (Op::Select, &[condition, a, b]) => {
            if condition != 0 {
                a
            } else {
                b
            }
        }
        (Op::PermuteBytes, &[low, high, selectors]) => permute_bytes(high << 32 | low, selectors),
        (Op::Packed(op, element), &[a, b]) => packed(op, element, a, b),
        (Op::DotProduct(product), &[a, b]) => dot_product(product, a, b),
        (Op::Compare(condition), &[a, b]) => compare(condition, from, a, b).into(),
        (Op::Float(Float::Neg, _), &[a]) => a ^ ty.sign_bit(),
        (Op::Float(Float::Abs, _), &[a]) => a & !ty.sign_bit(),
        (Op::Float(op, FloatMode { subnormals, .. }), _) => {
            let args = [0, 1, 2].map(|i| args.get(i).map_or(0, |&bits| flushed(subnormals, ty, bits)));
            let result = if ty.bits() == 32 { single(op, args) } else { double(op, args) };
            let rounds = matches!(op, Float::Mul | Float::Div | Float::Fma | Float::MulAdd);
            let [a, b, c] = args;
            let twice = |bits| single(Float::Add, [bits; 3]);
            let is_tiny =
                flushes(subnormals) && rounds && is_tiny_if_halved(single(op, [twice(a), b, twice(c)]));
            if is_tiny { result & ty.sign_bit() } else { flushed(subnormals, ty, result) }
        }
        (Op::Extremum(kind, mode), &[a, b]) => {
            let numbers = [a, b]
                .map(|bits| flushed(mode, ty, bits))
                .into_iter()
                .filter(|&bits| !widen(ty, bits).is_nan());
            let order = |&a: &u64, &b: &u64| widen(ty, a).total_cmp(&widen(ty, b));
            if kind == Extremum::Min { numbers.min_by(order) } else { numbers.max_by(order) }.unwrap_or(a)
        }
        (Op::RoundToTf32, &[a]) => (if widen(ty, a).is_nan() { 0x7fff_ffff } else { a + 0x1000 }) & !0x1fff,
        (Op::FloatCompare(condition, mode), &[a, b]) => {
            let [a, b] = [a, b].map(|bits| widen(from, flushed(mode, from, bits)));
            float_compare(condition, a, b).into()
        }
        (Op::Convert(op @ (Convert::SignedToFloat | Convert::UnsignedToFloat), _), &[a]) => {
            convert(op, ty, from, a)
        }
        (Op::Convert(Convert::FloatToFloat, mode), &[a]) => {
            let result = convert(Convert::FloatToFloat, ty, from, flushed(mode, from, a));
            let twice = (2.0 * widen(from, a)) as f32;
            if flushes(mode) && is_tiny_if_halved(twice.to_bits().into()) {
                result & ty.sign_bit()
            } else {
                result
            }
        }
        (Op::Convert(op, _), &[a]) => convert(op, ty, from, a),
        _ => return None,
    };
    Some(bits & ty.all_ones())
}

/// Just below the least normal number, only twice a binary32 result is rounded to full precision.
fn is_tiny_if_halved(twice: u64) -> bool {
    f32::from_bits(twice as u32).abs() < 2.0 * f32::MIN_POSITIVE
}

fn unary(op: Unary, ty: Type, a: u64) -> u64 {
    let spare = 64 - ty.bits();
    match op {
        Unary::Not => !a,
        Unary::CountOnes => a.count_ones().into(),
        Unary::LeadingZeros => (a.leading_zeros() - spare).into(),
        Unary::TrailingZeros => a.trailing_zeros().min(ty.bits()).into(),
        Unary::ReverseBits => a.reverse_bits() >> spare,
        Unary::SignExtend => ty.signed(a) as u64,
        Unary::ZeroExtend | Unary::Truncate => a,
    }
}

fn binary(op: Binary, ty: Type, a: u64, b: u64) -> u64 {
    let (signed_a, signed_b) = (ty.signed(a), ty.signed(b));
    let count = b as u32 % ty.bits();
    match op {
        _ if op.is_division() && b == 0 => u64::MAX,
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::MulHighSigned => ((i128::from(signed_a) * i128::from(signed_b)) >> ty.bits()) as u64,
        Binary::MulHighUnsigned => ((u128::from(a) * u128::from(b)) >> ty.bits()) as u64,
        Binary::DivSigned => signed_a.wrapping_div(signed_b) as u64,
        Binary::DivUnsigned => a / b,
        Binary::RemSigned => signed_a.wrapping_rem(signed_b) as u64,
        Binary::RemUnsigned => a % b,
        Binary::MinSigned => signed_a.min(signed_b) as u64,
        Binary::MinUnsigned => a.min(b),
        Binary::MaxSigned => signed_a.max(signed_b) as u64,
        Binary::MaxUnsigned => a.max(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count,
        Binary::ShrSigned => (signed_a >> count) as u64,
        Binary::ShrUnsigned => a >> count,
        Binary::RotateLeft => a << count | a >> ((ty.bits() - count) % ty.bits()),
    }
}

/// One of the fields of a word, counted from the lowest, and extended to 32 bits.
fn field(word: u64, index: u32, element: Element, signed: bool) -> u64 {
    let (bits, sign) =
        (word >> (index * element.bits()) & low_bits(element.bits()), 1 << (element.bits() - 1));
    if signed { (bits ^ sign).wrapping_sub(sign) & low_bits(32) } else { bits }
}

fn permute_bytes(bytes: u64, selectors: u64) -> u64 {
    let chosen = |index: u32| {
        let selector = (selectors >> (4 * index)) as u32;
        let extended = field(bytes, selector & 7, Element::U8, true);
        let byte = if selector & 8 == 0 { extended } else { extended >> 8 };
        (byte & 0xff) << (8 * index)
    };
    (0..4).map(chosen).sum()
}

fn packed(op: Binary, element: Element, a: u64, b: u64) -> u64 {
    let result = |index: u32| {
        let [a, b] = [a, b].map(|word| field(word, index, element, op.is_signed()));
        (binary(op, Type::B32, a, b) & low_bits(element.bits())) << (index * element.bits())
    };
    (0..32 / element.bits()).map(result).sum()
}

fn dot_product(DotProduct { element, first_byte, signed }: DotProduct, a: u64, b: u64) -> u64 {
    let product = |index: u32| {
        field(a, index, element, signed[0]) * field(b, u32::from(first_byte) + index, Element::U8, signed[1])
    };
    (0..32 / element.bits()).map(product).fold(0, u64::wrapping_add)
}

fn compare(condition: Condition, ty: Type, a: u64, b: u64) -> bool {
    match condition {
        Condition::Eq => a == b,
        Condition::Ne => a != b,
        Condition::LtSigned => ty.signed(a) < ty.signed(b),
        Condition::LeSigned => ty.signed(a) <= ty.signed(b),
        Condition::LtUnsigned => a < b,
        Condition::LeUnsigned => a <= b,
    }
}

macro_rules! float_arithmetic {
    ($name:ident, $float:ty) => {
        fn $name(op: Float, args: [u64; 3]) -> u64 {
            let [a, b, c] = args.map(|bits| <$float>::from_bits(bits as _));
            let result = match op {
                Float::Add => a + b,
                Float::Sub => a - b,
                Float::Mul => a * b,
                Float::Div => a / b,
                Float::Fma | Float::MulAdd => a.mul_add(b, c),
                Float::Sqrt => a.sqrt(),
                Float::Neg => -a,
                Float::Abs => a.abs(),
                Float::Lesser if a < b => a,
                Float::Greater if a > b => a,
                Float::Lesser | Float::Greater => b,
                Float::Round(Rounding::NearestEven) => a.round_ties_even(),
                Float::Round(Rounding::NearestAway) => a.round(),
                Float::Round(Rounding::Zero) => a.trunc(),
                Float::Round(Rounding::Down) => a.floor(),
                Float::Round(Rounding::Up) => a.ceil(),
            };
            result.to_bits() as _
        }
    };
}
float_arithmetic!(single, f32);
float_arithmetic!(double, f64);

fn widen(ty: Type, bits: u64) -> f64 {
    if ty.bits() == 32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

fn float_compare(condition: FloatCondition, a: f64, b: f64) -> bool {
    match condition {
        FloatCondition::Eq => a == b,
        FloatCondition::Ne => a != b,
        FloatCondition::Lt => a < b,
        FloatCondition::Le => a <= b,
        FloatCondition::Unordered => a.is_nan() || b.is_nan(),
    }
}

fn convert(op: Convert, to: Type, from: Type, a: u64) -> u64 {
    match (op, to.bits()) {
        (Convert::FloatToFloat, 32) => (widen(from, a) as f32).to_bits().into(),
        (Convert::FloatToFloat, _) => widen(from, a).to_bits(),
        (Convert::SignedToFloat, 32) => (from.signed(a) as f32).to_bits().into(),
        (Convert::SignedToFloat, _) => (from.signed(a) as f64).to_bits(),
        (Convert::UnsignedToFloat, 32) => (a as f32).to_bits().into(),
        (Convert::UnsignedToFloat, _) => (a as f64).to_bits(),
        (Convert::FloatToSigned, 32) => widen(from, a) as i32 as u64,
        (Convert::FloatToSigned, _) => widen(from, a) as i64 as u64,
        (Convert::FloatToUnsigned, 32) => (widen(from, a) as u32).into(),
        (Convert::FloatToUnsigned, _) => widen(from, a) as u64,
        (Convert::HalfToFloat, _) => f16::from_bits(a as u16).to_f32().to_bits().into(),
        (Convert::FloatToHalf, _) if widen(from, a).is_nan() => 0x7fff,
        (Convert::FloatToHalf, _) => f16::from_f32(f32::from_bits(a as u32)).to_bits().into(),
    }
}
