//! The ARG words of `ptxaot run`.

use super::npy::Layout;
use super::scalar::Scalar;
use std::path::PathBuf;
use std::str::FromStr;

pub enum Argument {
    /// The parameter's own bytes.
    Value(Vec<u8>),
    /// A pointer to the elements of a `.npy` file.
    Array(PathBuf, Access),
}

pub enum Access {
    In,
    InOut,
    Out(Layout),
}

impl Argument {
    /// Whether `word` is meant as an ARG rather than as PTX: it starts with `KIND:`, or is a number or an
    /// array that lacks only that.
    pub fn is_meant(word: &str) -> bool {
        word.split_once(':').is_some_and(|(kind, _)| kind.bytes().all(|byte| byte.is_ascii_alphanumeric()))
            || word.parse::<f64>().is_ok()
            || word.ends_with(".npy")
    }

    /// The size of the parameter that it fills.
    pub fn size(&self) -> usize {
        match self {
            Self::Value(bytes) => bytes.len(),
            Self::Array(..) => size_of::<u64>(),
        }
    }
}

impl FromStr for Argument {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let (kind, rest) = word.split_once(':').ok_or("expected KIND:VALUE, such as u32:5 or in:x.npy")?;
        let (path, access) = match kind {
            "in" => (rest, Access::In),
            "inout" => (rest, Access::InOut),
            "out" => output(rest)?,
            "bytes" => return hexadecimal(rest).map(Self::Value),
            ty => return ty.parse::<Scalar>()?.encode(rest).map(Self::Value),
        };
        match path {
            "" => Err("the file's name is missing".into()),
            "-" => Err("an array needs a file, not standard input or output".into()),
            _ => Ok(Self::Array(path.into(), access)),
        }
    }
}

/// Reads `FILE:TYPE:COUNT` from the right, as a file's name may hold a colon.
fn output(text: &str) -> Result<(&str, Access), String> {
    let [count, ty, path] = text.rsplitn(3, ':').collect::<Vec<_>>()[..] else {
        return Err("expected out:FILE:TYPE:COUNT, such as out:z.npy:f32:1024".into());
    };
    let count = count.parse().map_err(|_| format!("`{count}` is not a count of elements"))?;
    let dtype = ty.parse::<Scalar>()?.dtype()?;
    Ok((path, Access::Out(Layout::vector(&dtype, count))))
}

fn hexadecimal(text: &str) -> Result<Vec<u8>, String> {
    let digit = |character: u8| char::from(character).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(pair[0])? << 4 | digit(*pair.get(1)?)?) as u8);
    let bytes: Option<_> = text.as_bytes().chunks(2).map(byte).collect();
    bytes.ok_or_else(|| "expected two hexadecimal digits for each byte".into())
}
