//! The ARG words of `ptxaot run`.

use super::npy::{DType, Layout};
use super::scalar::Scalar;
use crate::files;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub enum Argument {
    /// The parameter's own bytes, and their type unless they were given as bits.
    Value(Vec<u8>, Option<Scalar>),
    /// A pointer into an array.
    Array(ArrayUse),
}

pub struct ArrayUse {
    /// A `.npy` file, or `-` for an output that is printed.
    pub path: PathBuf,
    pub access: Access,
    /// In bytes.
    pub offset: usize,
}

pub enum Access {
    In,
    InOut,
    Out(Layout),
}

impl Argument {
    /// Whether `word` is meant as an ARG rather than as PTX: it starts with `KIND:`, or is a number or an
    /// array that lacks only that.
    pub fn is_meant(word: &OsStr) -> bool {
        let text = word.to_string_lossy();
        let has_kind = text.split_once(':').is_some_and(|(kind, _)| match kind.split_once('+') {
            Some((kind, _)) => matches!(kind, "in" | "inout" | "out") && !Path::new(word).exists(),
            None => kind.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        });
        has_kind || text.parse::<f64>().is_ok() || text.ends_with(".npy")
    }

    /// All that follows `in:` is the file's name, whatever it holds. That is why an offset comes before it.
    pub fn parse(word: &OsStr) -> Result<Self, String> {
        let (kind, rest) = split_first(word, b':').ok_or("expected KIND:VALUE, such as u32:5 or in:x.npy")?;
        let kind = kind.to_string_lossy();
        let (kind, offset) =
            kind.split_once('+').map_or((&*kind, None), |(kind, offset)| (kind, Some(offset)));
        let (path, access) = match kind {
            "in" => (rest, Access::In),
            "inout" => (rest, Access::InOut),
            "out" => output(rest)?,
            _ if offset.is_some() => return Err("only in, inout and out take an offset".into()),
            "bytes" => return hexadecimal(rest.as_encoded_bytes()).map(|bytes| Self::Value(bytes, None)),
            ty => {
                let bytes = ty.parse::<Scalar>()?.encode(&rest.to_string_lossy())?;
                return Ok(Self::Value(bytes, Scalar::of_number(ty)));
            }
        };
        let offset = offset
            .map_or(Ok(0), |text| text.parse().map_err(|_| format!("`{text}` is not a count of bytes")))?;
        match (path.as_encoded_bytes(), &access) {
            (b"", _) => Err("the file's name is missing".into()),
            (b"-", Access::In | Access::InOut) => Err("an array needs a file, not standard input".into()),
            _ => Ok(Self::Array(ArrayUse { path: path.into(), access, offset })),
        }
    }

    /// The size of the parameter that it fills.
    pub fn size(&self) -> usize {
        match self {
            Self::Value(bytes, _) => bytes.len(),
            Self::Array(..) => size_of::<u64>(),
        }
    }
}

/// Reads `FILE:TYPE:COUNT` from the right, as a file's name may hold a colon.
fn output(text: &OsStr) -> Result<(&OsStr, Access), String> {
    const FORM: &str = "expected out:FILE:TYPE:COUNT, such as out:z.npy:f32:1024";
    let (rest, count) = split_last(text, b':').ok_or(FORM)?;
    let (path, ty) = split_last(rest, b':').ok_or(FORM)?;
    let count = count.to_string_lossy();
    let shape: Result<_, _> = count.split(',').map(str::parse).collect();
    let shape =
        shape.map_err(|_| format!("`{count}` is neither a count of elements nor a shape such as 4,8"))?;
    let scalar: Scalar = ty.to_string_lossy().parse()?;
    if scalar.dtype().is_none() && !files::is_standard(path.as_ref()) {
        return Err(format!("a .npy file has no {scalar} type: save the bits as u{}", 8 * scalar.size()));
    }
    Ok((path, Access::Out(Layout::new(DType::Number(scalar), shape)?)))
}

fn hexadecimal(text: &[u8]) -> Result<Vec<u8>, String> {
    let digit = |character: u8| char::from(character).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(pair[0])? << 4 | digit(*pair.get(1)?)?) as u8);
    let bytes: Option<_> = text.chunks(2).map(byte).collect();
    bytes.ok_or_else(|| "expected two hexadecimal digits for each byte".into())
}

pub fn split_first(word: &OsStr, separator: u8) -> Option<(&OsStr, &OsStr)> {
    Some(split_around(word, word.as_encoded_bytes().iter().position(|&byte| byte == separator)?))
}

fn split_last(word: &OsStr, separator: u8) -> Option<(&OsStr, &OsStr)> {
    Some(split_around(word, word.as_encoded_bytes().iter().rposition(|&byte| byte == separator)?))
}

fn split_around(word: &OsStr, index: usize) -> (&OsStr, &OsStr) {
    let bytes = word.as_encoded_bytes();
    assert!(bytes[index].is_ascii());
    // SAFETY: such a string may be cut on either side of an ASCII character.
    let part = |bytes| unsafe { OsStr::from_encoded_bytes_unchecked(bytes) };
    (part(&bytes[..index]), part(&bytes[index + 1..]))
}
