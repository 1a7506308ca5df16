//! Literals, and the arithmetic of constant expressions.

use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Signed(i64),
    Unsigned(u64),
    /// The exact bits of a `0f` literal.
    Single(u32),
    Double(f64),
}

use Constant::*;

type Evaluated = Result<Constant, &'static str>;

const NEEDS_INTEGER: &str = "this operator needs integers";

impl Constant {
    pub(super) fn parse(text: &str) -> Evaluated {
        const MALFORMED: &str = "this is not a valid number";
        let bits =
            |digits: &str, count| u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == count);
        let (digits, radix) = match text.as_bytes() {
            [b'0', b'f' | b'F', ..] => {
                return bits(&text[2..], 8)
                    .map(|bits| Single(bits as u32))
                    .ok_or("`0f` needs 8 hexadecimal digits");
            }
            [b'0', b'd' | b'D', ..] => {
                let value = bits(&text[2..], 16).map(f64::from_bits);
                return value.map(Double).ok_or("`0d` needs 16 hexadecimal digits");
            }
            [b'0', b'x' | b'X', ..] => (&text[2..], 16),
            [b'0', b'b' | b'B', ..] => (&text[2..], 2),
            _ if text.contains(['.', 'e', 'E']) => return text.parse().map(Double).map_err(|_| MALFORMED),
            [b'0', b'0'..=b'9', ..] => (&text[1..], 8),
            _ => (text, 10),
        };
        let unsigned = digits.strip_suffix('U');
        let value =
            u64::from_str_radix(unsigned.unwrap_or(digits), radix).map_err(|error| match error.kind() {
                std::num::IntErrorKind::PosOverflow => "this number does not fit in 64 bits",
                _ => MALFORMED,
            })?;
        Ok(i64::try_from(value).ok().filter(|_| unsigned.is_none()).map_or(Unsigned(value), Signed))
    }

    /// The bits of an integer.
    pub fn integer(self) -> Option<u64> {
        match self {
            Signed(value) => Some(value as u64),
            Unsigned(value) => Some(value),
            Single(_) | Double(_) => None,
        }
    }

    pub fn float(self) -> Option<f64> {
        match self {
            Single(bits) => Some(f32::from_bits(bits).into()),
            Double(value) => Some(value),
            Signed(_) | Unsigned(_) => None,
        }
    }

    pub(super) fn unary(self, operator: &str) -> Evaluated {
        let integer = self.integer().ok_or(NEEDS_INTEGER);
        Ok(match (operator, self) {
            ("+", _) => self,
            ("-", Signed(value)) => Signed(value.wrapping_neg()),
            ("-", Unsigned(value)) => Unsigned(value.wrapping_neg()),
            ("-", Single(bits)) => Single(bits ^ (1 << 31)),
            ("-", Double(value)) => Double(-value),
            ("!", _) => truth(integer? == 0),
            ("~", _) => Unsigned(!integer?),
            (cast, _) if cast.contains(".s64") => Signed(integer? as i64),
            _ => Unsigned(integer?),
        })
    }

    pub(super) fn binary(self, operator: &str, other: Self) -> Evaluated {
        if let (Some(a), Some(b)) = (self.float(), other.float()) {
            return match operator {
                "+" => Ok(Double(a + b)),
                "-" => Ok(Double(a - b)),
                "*" => Ok(Double(a * b)),
                "/" => Ok(Double(a / b)),
                _ => compare(operator, a.partial_cmp(&b)),
            };
        }
        let (Some(a), Some(b)) = (self.integer(), other.integer()) else {
            return Err("an expression cannot mix integers and floating-point numbers");
        };
        let signed = matches!((self, other), (Signed(_), Signed(_)));
        let converted = |bits| if signed { Signed(bits as i64) } else { Unsigned(bits) };
        // NVIDIA's assembler takes a shift count modulo 64.
        let count = b % 64;
        Ok(match (operator, self) {
            ("/" | "%", _) if b == 0 => return Err("division by zero"),
            ("+", _) => converted(a.wrapping_add(b)),
            ("-", _) => converted(a.wrapping_sub(b)),
            ("*", _) => converted(a.wrapping_mul(b)),
            ("/", _) if signed => Signed((a as i64).wrapping_div(b as i64)),
            ("/", _) => Unsigned(a / b),
            ("%", _) => Unsigned(a % b),
            ("<<", Signed(a)) => Signed(a << count),
            (">>", Signed(a)) => Signed(a >> count),
            ("<<", _) => Unsigned(a << count),
            (">>", _) => Unsigned(a >> count),
            ("&", _) => converted(a & b),
            ("|", _) => converted(a | b),
            ("^", _) => converted(a ^ b),
            ("&&", _) => truth(a != 0 && b != 0),
            ("||", _) => truth(a != 0 || b != 0),
            _ if signed => compare(operator, Some((a as i64).cmp(&(b as i64))))?,
            _ => compare(operator, Some(a.cmp(&b)))?,
        })
    }

    /// `self ? yes : no`
    pub(super) fn choose(self, yes: Self, no: Self) -> Evaluated {
        let chosen = if self.integer().ok_or("a condition must be an integer")? != 0 { yes } else { no };
        // A sum has the type that both choices convert to.
        match (yes.binary("+", no)?, chosen) {
            (Unsigned(_), Signed(value)) => Ok(Unsigned(value as u64)),
            _ => Ok(chosen),
        }
    }
}

fn truth(holds: bool) -> Constant {
    Signed(holds.into())
}

fn compare(operator: &str, order: Option<Ordering>) -> Evaluated {
    Ok(truth(match operator {
        "==" => order.is_some_and(Ordering::is_eq),
        "!=" => !order.is_some_and(Ordering::is_eq),
        "<" => order.is_some_and(Ordering::is_lt),
        "<=" => order.is_some_and(Ordering::is_le),
        ">" => order.is_some_and(Ordering::is_gt),
        ">=" => order.is_some_and(Ordering::is_ge),
        _ => return Err(NEEDS_INTEGER),
    }))
}
