//! The type of an array's elements, as far as it takes to size and print them.

use super::literal::Literal;
use crate::run::scalar::Scalar;
use std::fmt;

#[derive(Clone, PartialEq)]
pub enum DType {
    Number(Scalar),
    Boolean,
    /// Two of these.
    Complex(Scalar),
    /// Anything else of this many bytes, such as a string or a date.
    Opaque(u64),
    /// The fields, in order. Padding is a field with no name.
    Record(Vec<Field>),
}

#[derive(Clone, PartialEq)]
pub struct Field {
    pub is_padding: bool,
    pub layout: Layout,
}

/// The type and the arrangement of an array's elements.
#[derive(Clone, PartialEq)]
pub struct Layout {
    pub dtype: DType,
    shape: Vec<u64>,
    size: usize,
}

/// numpy's limit.
const MAX_AXES: usize = 64;

pub const TOO_LARGE: &str = "it is too large for this machine's memory";
pub const DAMAGED: &str = "its header is damaged";

impl DType {
    /// Reads the `descr` of a header or of a field.
    fn parse(descr: &Literal) -> Result<Self, String> {
        match descr {
            Literal::Text(name) => Self::named(name),
            Literal::Sequence(fields) => {
                fields.iter().map(Field::parse).collect::<Result<_, _>>().map(Self::Record)
            }
            _ => Err(DAMAGED.into()),
        }
    }

    /// Reads a name such as `<f4` or `<M8[ns]`.
    fn named(name: &str) -> Result<Self, String> {
        let unknown = || format!("its dtype `{name:.40}` is not known");
        let without_order = name.strip_prefix(['<', '>', '|', '=']).unwrap_or(name);
        let without_unit = without_order.split_once('[').map_or(without_order, |(start, _)| start);
        let (kind, size) = without_unit.split_at_checked(1).ok_or_else(unknown)?;
        if kind == "O" {
            return Err("it holds Python objects: save an array of numbers instead".into());
        }
        let size: u64 = size.parse().map_err(|_| unknown())?;
        let has_order = kind == "U" || (size > 1 && !matches!(kind, "S" | "V"));
        if name.starts_with('>') && has_order {
            return Err("it is big-endian: save a.astype(a.dtype.newbyteorder('<')) instead".into());
        }
        let scalar = |letter: &str, bytes: u64| format!("{letter}{}", bytes.checked_mul(8)?).parse().ok();
        let known = match (kind, size) {
            ("b", 1) => Some(Self::Boolean),
            ("i", _) => scalar("s", size).map(Self::Number),
            ("u" | "f", _) => scalar(kind, size).map(Self::Number),
            ("c", 8 | 16) => scalar("f", size / 2).map(Self::Complex),
            ("U", _) => Some(Self::Opaque(size.saturating_mul(4))),
            ("c" | "m" | "M" | "S" | "V", _) => None,
            _ => return Err(unknown()),
        };
        Ok(known.unwrap_or(Self::Opaque(size)))
    }

    /// `u64::MAX` if it is larger.
    fn size(&self) -> u64 {
        match self {
            Self::Number(scalar) => scalar.size() as u64,
            Self::Boolean => 1,
            Self::Complex(part) => 2 * part.size() as u64,
            Self::Opaque(size) => *size,
            Self::Record(fields) => {
                fields.iter().map(|field| field.layout.size as u64).fold(0, u64::saturating_add)
            }
        }
    }
}

impl Field {
    /// Reads `(name, descr)` or `(name, descr, shape)`.
    fn parse(field: &Literal) -> Result<Self, String> {
        let Literal::Sequence(parts) = field else { return Err(DAMAGED.into()) };
        let layout = match &parts[..] {
            [_, descr] => Layout::new(DType::parse(descr)?, Vec::new()),
            [_, descr, shape] => Layout::parse(descr, shape),
            _ => Err(DAMAGED.into()),
        };
        Ok(Self { layout: layout?, is_padding: parts[0] == Literal::Text("") })
    }
}

impl Layout {
    pub fn new(dtype: DType, shape: Vec<u64>) -> Result<Self, String> {
        if shape.len() > MAX_AXES {
            return Err(format!("it has more than {MAX_AXES} axes"));
        }
        let size = shape.iter().copied().fold(dtype.size(), u64::saturating_mul);
        Ok(Self { dtype, shape, size: usize::try_from(size).unwrap_or(usize::MAX) })
    }

    pub fn parse(mut descr: &Literal, shape: &Literal) -> Result<Self, String> {
        let mut shape = axes(shape).ok_or(DAMAGED)?;
        // An element may itself be an array: `(descr, shape)`.
        while let Literal::Sequence(parts) = descr
            && let [element, inner] = &parts[..]
            && let Some(inner) = axes(inner)
        {
            shape.extend(inner);
            descr = element;
        }
        let layout = Self::new(DType::parse(descr)?, shape)?;
        if layout.size == usize::MAX { Err(TOO_LARGE.into()) } else { Ok(layout) }
    }

    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// The bytes of all the elements, or `usize::MAX` if they are more.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether both have the same elements, in whatever shape.
    pub fn has_elements_of(&self, other: &Self) -> bool {
        self.dtype == other.dtype && self.size == other.size
    }
}

fn axes(shape: &Literal) -> Option<Vec<u64>> {
    let Literal::Sequence(axes) = shape else { return None };
    axes.iter().map(|axis| if let Literal::Integer(length) = *axis { Some(length) } else { None }).collect()
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let count = self.shape.iter().copied().fold(1, u64::saturating_mul);
        write!(f, "{count} element{} of ", if count == 1 { "" } else { "s" })?;
        match &self.dtype {
            DType::Number(scalar) => write!(f, "type {scalar}"),
            other => write!(f, "{} bytes", other.size()),
        }
    }
}
