//! Lists of literal values, and their comparison with memory.

use half::{bf16, f16};
use std::str::FromStr;

/// The most differences that a failure lists.
const SHOWN: usize = 12;

#[derive(Clone, Copy)]
pub struct Element {
    kind: Kind,
    bits: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Unsigned,
    Signed,
    Float,
    BrainFloat,
}

#[derive(Clone, Copy)]
pub enum Value {
    Bits(u64),
    Nan,
    Near { center: f64, distance: f64 },
    Any,
}

impl FromStr for Element {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let (kind, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        match (kind, bits.parse()) {
            ("u", Ok(bits @ (8 | 16 | 32 | 64))) => Ok(Self { kind: Kind::Unsigned, bits }),
            ("s", Ok(bits @ (8 | 16 | 32 | 64))) => Ok(Self { kind: Kind::Signed, bits }),
            ("f", Ok(bits @ (16 | 32 | 64))) => Ok(Self { kind: Kind::Float, bits }),
            ("bf", Ok(16)) => Ok(Self { kind: Kind::BrainFloat, bits: 16 }),
            _ => Err(format!("`{name}` is not a type")),
        }
    }
}

impl Element {
    fn size(self) -> usize {
        self.bits as usize / 8
    }

    fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::BrainFloat)
    }

    pub fn parse(self, text: &str) -> Result<Vec<Value>, String> {
        // The list so far, and where each open group starts in it.
        let (mut values, mut groups) = (Vec::new(), Vec::new());
        for word in text.replace('(', " ( ").replace(')', " )").split_whitespace() {
            let (item, count) = word.split_once('*').unwrap_or((word, "1"));
            let mut start = values.len();
            match item {
                "(" => groups.push(start),
                ")" => start = groups.pop().ok_or("`)` closes nothing")?,
                _ => values.extend(self.item(item).ok_or(format!("`{item}` is not a value of this type"))?),
            }
            let repeated =
                values.split_off(start).repeat(count.parse().map_err(|_| format!("bad count in `{word}`"))?);
            values.extend(repeated);
        }
        if groups.is_empty() { Ok(values) } else { Err("`(` is not closed".into()) }
    }

    fn item(self, text: &str) -> Option<Vec<Value>> {
        let Some((first, rest)) = text.split_once("..") else { return Some(vec![self.value(text)?]) };
        let (end, step) = rest.split_once(':').unwrap_or((rest, "1"));
        let (first, end, step): (i128, i128, i128) =
            (first.parse().ok()?, end.parse().ok()?, step.parse().ok()?);
        let numbers = (0..).map(|index| first + index * step).take_while(|number| (end - number) * step > 0);
        numbers.map(|number| self.value(&number.to_string())).collect()
    }

    fn value(self, text: &str) -> Option<Value> {
        let mask = u64::MAX >> (64 - self.bits);
        if let Some((center, distance)) = text.split_once('~') {
            return Some(Value::Near { center: center.parse().ok()?, distance: distance.parse().ok()? });
        }
        if let Some(digits) = text.strip_prefix("0x") {
            return u64::from_str_radix(digits, 16).ok().filter(|&bits| bits <= mask).map(Value::Bits);
        }
        Some(match text {
            "_" => Value::Any,
            "nan" if self.is_float() => Value::Nan,
            _ if self.is_float() => Value::Bits(match (self.kind, self.bits) {
                (Kind::BrainFloat, _) => bf16::from_f64(text.parse().ok()?).to_bits().into(),
                (_, 16) => f16::from_f64(text.parse().ok()?).to_bits().into(),
                (_, 32) => text.parse::<f32>().ok()?.to_bits().into(),
                _ => text.parse::<f64>().ok()?.to_bits(),
            }),
            _ => {
                let fits = |number: &i128| (-1 << (self.bits - 1)..=mask.into()).contains(number);
                Value::Bits(text.parse().ok().filter(fits)? as u64 & mask)
            }
        })
    }

    pub fn encode(self, text: &str) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        for value in self.parse(text)? {
            let bits = match value {
                Value::Bits(bits) => bits,
                Value::Nan => u64::MAX >> (65 - self.bits),
                Value::Near { .. } | Value::Any => return Err("an input must be exact".into()),
            };
            bytes.extend(&bits.to_le_bytes()[..self.size()]);
        }
        Ok(bytes)
    }

    fn signed(self, bits: u64) -> i64 {
        (bits << (64 - self.bits)).cast_signed() >> (64 - self.bits)
    }

    fn number(self, bits: u64) -> f64 {
        match (self.kind, self.bits) {
            (Kind::Unsigned, _) => bits as f64,
            (Kind::Signed, _) => self.signed(bits) as f64,
            (Kind::BrainFloat, _) => bf16::from_bits(bits as u16).into(),
            (Kind::Float, 16) => f16::from_bits(bits as u16).into(),
            (Kind::Float, 32) => f32::from_bits(bits as u32).into(),
            (Kind::Float, _) => f64::from_bits(bits),
        }
    }

    fn show(self, value: Value) -> String {
        match (value, self.kind) {
            (Value::Bits(bits), Kind::Unsigned) => format!("{bits} ({bits:#x})"),
            (Value::Bits(bits), Kind::Signed) => format!("{} ({bits:#x})", self.signed(bits)),
            (Value::Bits(bits), _) => format!("{:?} ({bits:#x})", self.number(bits)),
            (Value::Near { center, distance }, _) => format!("{center}~{distance}"),
            (Value::Nan, _) => "nan".into(),
            (Value::Any, _) => "_".into(),
        }
    }

    fn matches(self, bits: u64, expected: Value) -> bool {
        match expected {
            Value::Bits(expected) => bits == expected,
            Value::Nan => self.number(bits).is_nan(),
            Value::Near { center, distance } => (self.number(bits) - center).abs() <= distance,
            Value::Any => true,
        }
    }

    pub fn compare(self, name: &str, memory: &[u8], expected: &[Value]) -> Result<(), String> {
        if memory.len() != expected.len() * self.size() {
            return Err(format!(
                "`{name}` has {} elements, not {}",
                memory.len() / self.size(),
                expected.len()
            ));
        }
        let actual = memory
            .chunks(self.size())
            .map(|bytes| bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte)));
        let differences: Vec<_> = (actual.zip(expected).enumerate())
            .filter(|&(_, (bits, &value))| !self.matches(bits, value))
            .map(|(index, (bits, &value))| {
                format!("\n  {name}[{index}] is {}, not {}", self.show(Value::Bits(bits)), self.show(value))
            })
            .collect();
        match differences.len() {
            0 => Ok(()),
            count => Err(format!("{count} wrong element(s):{}", differences[..count.min(SHOWN)].concat())),
        }
    }
}
