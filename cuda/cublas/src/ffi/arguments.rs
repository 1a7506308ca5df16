//! The types of C's arguments.

use super::Int;
use crate::batch::{Batch, Place};
use crate::element::Type;
use crate::error::{Result, invalid, require};
use crate::matrix::{Half, Structure};

/// Where a result goes. Only a caller makes one, and promises that it is null or has room.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

impl<T> Out<T> {
    pub fn set(self, value: T) -> Result {
        self.set_with(|| Ok(value))
    }

    /// Makes nothing that the caller could not be given.
    pub fn set_with(self, make: impl FnOnce() -> Result<T>) -> Result {
        require(!self.0.is_null(), "the pointer to a result is null")?;
        // SAFETY: the caller gave room for a `T`.
        unsafe { self.0.write_unaligned(make()?) };
        Ok(())
    }
}

/// Sizes, none of which may be negative.
pub fn sizes<const N: usize>(sizes: [Int; N]) -> Result<[usize; N]> {
    match sizes.iter().find(|&&size| size < 0) {
        Some(size) => Err(invalid(format_args!("a size or a count is {size}"))),
        None => Ok(sizes.map(|size| size as usize)),
    }
}

/// `cudaDataType`
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct DataType(i32);

impl DataType {
    pub fn get(self) -> Result<Type> {
        Type::decode(self.0)
    }
}

/// `cublasOperation_t`
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Operation(pub i32);

impl Operation {
    pub const NONE: Self = Self(0);
    pub const TRANSPOSE: Self = Self(1);
    pub const ADJOINT: Self = Self(2);

    pub fn apply(self, matrix: Batch) -> Result<Batch> {
        match self {
            Self::NONE => Ok(matrix),
            Self::TRANSPOSE => Ok(matrix.transposed()),
            Self::ADJOINT => Ok(matrix.transposed().conjugated()),
            Self(other) => Err(invalid(format_args!("there is no operation {other}"))),
        }
    }

    /// The matrix that has `size` after the operation.
    pub fn of(
        self,
        place: impl Into<Place>,
        element: Type,
        mut size: [usize; 2],
        leading: Int,
    ) -> Result<Batch> {
        if self != Self::NONE {
            size.reverse();
        }
        self.apply(Batch::columns(place, element, size, leading)?)
    }
}

/// `cublasFillMode_t`
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Fill(i32);

impl Fill {
    /// A square matrix of which this half is stored.
    pub fn of(
        self,
        place: impl Into<Place>,
        (element, structure): Kind,
        order: usize,
        leading: Int,
    ) -> Result<Batch> {
        let half = match self.0 {
            0 => Half::Lower,
            1 => Half::Upper,
            other => return Err(invalid(format_args!("the fill mode {other} is neither lower nor upper"))),
        };
        Ok(Batch::columns(place, element, [order; 2], leading)?.half(half, structure))
    }
}

/// What the name of a function such as `cublasChemm` says of its square matrix.
pub type Kind = (Type, Structure);

/// `cublasDiagType_t`
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Diagonal(i32);

impl Diagonal {
    pub fn kind(self, element: Type) -> Result<Kind> {
        match self.0 {
            0 => Ok((element, Structure::Triangular)),
            1 => Ok((element, Structure::UnitTriangular)),
            other => Err(invalid(format_args!("there is no type of diagonal {other}"))),
        }
    }
}

/// `cublasSideMode_t`
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Side(i32);

impl Side {
    /// Multiplying from the right is multiplying the transposes from the left. This gives the operand for that.
    pub fn as_left(self, matrix: Batch) -> Result<Batch> {
        match self.0 {
            0 => Ok(matrix),
            1 => Ok(matrix.transposed()),
            other => Err(invalid(format_args!("there is no side {other}"))),
        }
    }
}
