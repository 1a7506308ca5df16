//! Which types a product may mix.

use crate::element::Domain;
use crate::element::Type::{self, BF16, C32, C64, E4M3, E5M2, F16, F32, F64, I8, I32};
use crate::error::{Result, unsupported};

/// `cublasComputeType_t`, without what allows less precision than the type has.
#[derive(Clone, Copy, Debug)]
pub enum Compute {
    Half,
    Single,
    Double,
    Integer,
}

/// How a product of some types is computed.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    pub domain: Domain,
    /// The type of `alpha` and `beta`.
    pub scale: Type,
}

impl Arithmetic {
    /// For operands that all have this type.
    pub fn of(element: Type) -> Self {
        Self { domain: element.domain(), scale: element }
    }
}

impl Compute {
    pub fn decode(code: i32) -> Result<Self> {
        match code {
            64 | 65 => Ok(Self::Half),
            68 | 69 | 74 | 75 | 77 | 78 => Ok(Self::Single),
            70 | 71 | 79 => Ok(Self::Double),
            72 | 73 => Ok(Self::Integer),
            _ => Err(unsupported(format_args!("the cublasComputeType_t {code}"))),
        }
    }

    pub fn arithmetic(self, [a, b, result]: [Type; 3]) -> Result<Arithmetic> {
        let scale = match (self, a, b, result) {
            (Self::Half, F16, F16, F16) => F16,
            (Self::Single, F16, F16, F16 | F32) | (Self::Single, BF16, BF16, BF16 | F32) => F32,
            (Self::Single, F32, F32, F32) | (Self::Single, I8, I8, F32) => F32,
            (Self::Single, E4M3 | E5M2, E4M3 | E5M2, F16 | BF16 | F32) => F32,
            (Self::Single, C32, C32, C32) => C32,
            (Self::Double, F64, F64, F64) => F64,
            (Self::Double, C64, C64, C64) => C64,
            (Self::Integer, I8, I8, I8 | I32) => I32,
            _ => {
                return Err(unsupported(format_args!(
                    "a product of {a:?} and {b:?} into {result:?}, with the compute type {self:?}"
                )));
            }
        };
        Ok(Arithmetic::of(scale))
    }
}
