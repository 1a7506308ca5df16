//! Conversions between binary16 and binary32, for machines that have none.

use crate::expand::format::F16;
use crate::ir::{Builder, Value};
use crate::ptx::Rounding;

pub fn widen(b: &Builder, code: Value) -> Value {
    F16.decode_by_arithmetic(b, code)
}

pub fn narrow(b: &Builder, x: Value) -> Value {
    F16.encode_by_arithmetic(b, x, Rounding::NearestEven)
}
