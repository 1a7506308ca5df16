//! The scalar types that an ARG may name, and their values.

use half::{bf16, f16};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    class: Class,
    bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Unsigned,
    Signed,
    Float,
    Brain,
}

impl FromStr for Scalar {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let (class, bytes) = match name {
            "u8" | "b8" => (Class::Unsigned, 1),
            "u16" | "b16" => (Class::Unsigned, 2),
            "u32" | "b32" => (Class::Unsigned, 4),
            "u64" | "b64" => (Class::Unsigned, 8),
            "s8" => (Class::Signed, 1),
            "s16" => (Class::Signed, 2),
            "s32" => (Class::Signed, 4),
            "s64" => (Class::Signed, 8),
            "f16" => (Class::Float, 2),
            "f32" => (Class::Float, 4),
            "f64" => (Class::Float, 8),
            "bf16" => (Class::Brain, 2),
            "i8" | "i16" | "i32" | "i64" => {
                return Err(format!("`{name}` is spelled `s{}`, as in PTX", &name[1..]));
            }
            _ => {
                return Err(format!(
                    "`{name}` is none of the types u8 to u64, s8 to s64, b8 to b64, f16, bf16, f32 and f64"
                ));
            }
        };
        Ok(Self { class, bytes })
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let class = match self.class {
            Class::Unsigned => "u",
            Class::Signed => "s",
            Class::Float => "f",
            Class::Brain => "bf",
        };
        write!(f, "{class}{}", 8 * self.bytes)
    }
}

impl Scalar {
    /// The type of that name, unless it is one of bits, such as `b32`, which may hold anything.
    pub fn of_number(name: &str) -> Option<Self> {
        name.parse().ok().filter(|scalar: &Self| scalar.to_string() == name)
    }

    pub fn size(self) -> usize {
        self.bytes
    }

    /// Whether the same bits mean the same number in both, if only it is small and positive.
    pub fn is_like(self, other: Self) -> bool {
        let is_integer = |class| matches!(class, Class::Unsigned | Class::Signed);
        self == other || (self.bytes == other.bytes && is_integer(self.class) && is_integer(other.class))
    }

    /// The bytes of the value that `text` spells, in memory order.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, String> {
        let bits = match self.class {
            Class::Unsigned | Class::Signed => self.integer(text)?,
            Class::Float | Class::Brain => self.float(text)?,
        };
        Ok(bits.to_le_bytes()[..self.bytes].to_vec())
    }

    /// A text that [`encode`](Self::encode) turns into these bytes again, unless they are a NaN.
    pub fn decode(self, bytes: &[u8]) -> String {
        let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * self.bytes;
        match (self.class, self.bytes) {
            (Class::Unsigned, _) => bits.to_string(),
            (Class::Signed, _) => ((bits << unused).cast_signed() >> unused).to_string(),
            (Class::Brain, _) => format!("{:?}", bf16::from_bits(bits as u16).to_f32()),
            (Class::Float, 2) => format!("{:?}", f16::from_bits(bits as u16).to_f32()),
            (Class::Float, 4) => format!("{:?}", f32::from_bits(bits as u32)),
            (Class::Float, _) => format!("{:?}", f64::from_bits(bits)),
        }
    }

    /// numpy's name for the type, if it has one.
    pub fn dtype(self) -> Option<String> {
        let letter = match self.class {
            Class::Unsigned => 'u',
            Class::Signed => 'i',
            Class::Float => 'f',
            Class::Brain => return None,
        };
        let order = if self.bytes == 1 { '|' } else { '<' };
        Some(format!("{order}{letter}{}", self.bytes))
    }

    fn integer(self, text: &str) -> Result<u64, String> {
        let values = 1i128 << (8 * self.bytes);
        let least = if self.class == Class::Signed { -values / 2 } else { 0 };
        let greatest = least + values - 1;
        let (sign, magnitude) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let (radix, digits) = magnitude.strip_prefix("0x").map_or((10, magnitude), |rest| (16, rest));
        match u64::from_str_radix(digits, radix).map(|magnitude| sign * i128::from(magnitude)) {
            Ok(value) if (least..=greatest).contains(&value) => Ok(value as u64),
            _ => Err(format!("`{text}` is not an integer from {least} to {greatest}")),
        }
    }

    fn float(self, text: &str) -> Result<u64, String> {
        let not_a_number = |_| format!("`{text}` is not a number");
        let double: f64 = text.parse().map_err(not_a_number)?;
        let single: f32 = text.parse().map_err(not_a_number)?;
        let (half, brain) = (f16::from_f64(double), bf16::from_f64(double));
        let (bits, infinite) = match (self.class, self.bytes) {
            (Class::Brain, _) => (brain.to_bits().into(), brain.is_infinite()),
            (_, 2) => (half.to_bits().into(), half.is_infinite()),
            (_, 4) => (single.to_bits().into(), single.is_infinite()),
            _ => (double.to_bits(), double.is_infinite()),
        };
        if infinite && text.contains(|character: char| character.is_ascii_digit()) {
            return Err(format!("`{text}` is too large for the type; infinity is spelled `inf`"));
        }
        Ok(bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(ty: &str, text: &str) -> Result<Vec<u8>, String> {
        ty.parse::<Scalar>()?.encode(text)
    }

    #[test]
    fn values_are_encoded_in_memory_order() {
        let cases: [(&str, &str, &[u8]); 9] = [
            ("u8", "255", &[0xff]),
            ("s8", "-128", &[0x80]),
            ("b16", "0x1234", &[0x34, 0x12]),
            ("s32", "-0x2", &[0xfe, 0xff, 0xff, 0xff]),
            ("u64", "18446744073709551615", &[0xff; 8]),
            ("f16", "1.5", &[0x00, 0x3e]),
            ("bf16", "-2", &[0x00, 0xc0]),
            ("f32", "-inf", &[0, 0, 0x80, 0xff]),
            ("f64", "-0", &[0, 0, 0, 0, 0, 0, 0, 0x80]),
        ];
        for (ty, text, bytes) in cases {
            assert_eq!(encode(ty, text).as_deref(), Ok(bytes), "{ty}:{text}");
            let decoded = ty.parse::<Scalar>().unwrap().decode(bytes);
            assert_eq!(encode(ty, &decoded).as_deref(), Ok(bytes), "{ty}:{decoded}");
        }
    }

    #[test]
    fn a_value_that_does_not_fit_is_refused() {
        for (ty, text) in
            [("u8", "256"), ("u32", "-1"), ("s8", "128"), ("s32", "1.5"), ("f16", "7e4"), ("f32", "1e39")]
        {
            assert!(encode(ty, text).is_err(), "{ty}:{text}");
        }
    }
}
