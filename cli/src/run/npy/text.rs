//! An array's elements as text, in nested brackets.

use super::dtype::{DType, Layout};
use std::fmt::{self, Formatter};

/// Displays as `name = [...]`, with each row on a line of its own.
pub struct Listing<'a> {
    pub name: &'a str,
    pub layout: &'a Layout,
    pub data: &'a [u8],
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let label = format!("{} = ", self.name);
        f.write_str(&label)?;
        rows(f, &self.layout.dtype, self.layout.shape(), self.data, Some(label.chars().count()))?;
        writeln!(f)
    }
}

/// With no `column` to start rows at, they all go on one line.
fn rows(f: &mut Formatter, dtype: &DType, shape: &[u64], data: &[u8], column: Option<usize>) -> fmt::Result {
    let [length, inner @ ..] = shape else { return element(f, dtype, data) };
    if data.is_empty() {
        return f.write_str("[]");
    }
    let column = column.map(|column| column + 1);
    let separator = match column {
        Some(column) if !inner.is_empty() => format!(",\n{}", " ".repeat(column)),
        _ => ", ".into(),
    };
    for (index, row) in data.chunks(data.len() / *length as usize).enumerate() {
        f.write_str(if index == 0 { "[" } else { &separator })?;
        rows(f, dtype, inner, row, column)?;
    }
    f.write_str("]")
}

fn element(f: &mut Formatter, dtype: &DType, mut data: &[u8]) -> fmt::Result {
    match dtype {
        DType::Number(scalar) => f.write_str(&scalar.decode(data)),
        DType::Boolean => write!(f, "{}", data != [0]),
        DType::Complex(part) => {
            let (real, imaginary) = data.split_at(part.size());
            let (real, imaginary) = (part.decode(real), part.decode(imaginary));
            write!(f, "{real}{}{imaginary}j", if imaginary.starts_with('-') { "" } else { "+" })
        }
        DType::Opaque(_) => {
            f.write_str("bytes:")?;
            data.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
        }
        DType::Record(fields) => {
            let mut separator = "";
            f.write_str("(")?;
            for field in fields {
                let own = data.split_off(..field.layout.size()).expect("a record is as large as its fields");
                if !field.is_padding {
                    f.write_str(std::mem::replace(&mut separator, ", "))?;
                    rows(f, &field.layout.dtype, field.layout.shape(), own, None)?;
                }
            }
            f.write_str(")")
        }
    }
}
