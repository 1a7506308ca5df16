//! The matrices and factors of a call. Only its routine reads them, once the stream has got that far.

use crate::element::{Run, Scalar, Type};
use crate::error::{Result, require};
use crate::matrix::{Half, Layout, Matrix, Structure};
use num_complex::Complex64;

/// A pointer argument. Only a caller makes one, and promises that it points to what NVIDIA's reference says.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Pointer(usize);

impl Pointer {
    pub const NULL: Self = Self(0);

    pub fn address(self) -> usize {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}

/// Where the matrices of a batch are.
#[derive(Clone, Copy)]
pub enum Place {
    /// With the elements from each to the next.
    Strided(Pointer, i64),
    /// An array of pointers.
    Listed(Pointer),
    /// A result in the host's memory, for which the call waits.
    Host(Pointer),
}

impl From<Pointer> for Place {
    fn from(only: Pointer) -> Self {
        Self::Strided(only, 0)
    }
}

/// Matrices of one layout. Their number is the routine's to know.
#[derive(Clone, Copy)]
pub struct Batch {
    pub place: Place,
    pub layout: Layout,
}

impl Batch {
    pub fn new(place: impl Into<Place>, element: Type, size: [usize; 2], strides: [isize; 2]) -> Self {
        Self { place: place.into(), layout: Layout::new(element, size, strides) }
    }

    pub fn vector(place: impl Into<Place>, element: Type, length: usize, stride: i64) -> Self {
        Self::new(place, element, [length, 1], [stride as isize, 0])
    }

    pub fn scalar(place: impl Into<Place>, element: Type) -> Self {
        Self::vector(place, element, 1, 0)
    }

    /// Column after column, with `leading` elements from each to the next.
    pub fn columns(place: impl Into<Place>, element: Type, size: [usize; 2], leading: i64) -> Result<Self> {
        let rows = size[0].max(1);
        let is_enough = usize::try_from(leading).is_ok_and(|leading| leading >= rows);
        require(is_enough, format_args!("a leading dimension is {leading}, and must be at least {rows}"))?;
        Ok(Self::new(place, element, size, [1, leading as isize]))
    }

    pub fn size(&self) -> [usize; 2] {
        self.layout.size
    }

    pub fn transposed(self) -> Self {
        Self { layout: self.layout.transposed(), ..self }
    }

    pub fn conjugated(self) -> Self {
        Self { layout: self.layout.conjugated(), ..self }
    }

    /// As it is where only this half is stored.
    pub fn half(self, half: Half, structure: Structure) -> Self {
        Self { layout: Layout { half: Some((half, structure)), ..self.layout }, ..self }
    }

    /// A vector as each of so many columns.
    pub fn repeated(mut self, columns: usize) -> Self {
        (self.layout.size[1], self.layout.strides[1]) = (columns, 0);
        self
    }

    /// Only a running routine calls this, for a matrix that it has declared.
    pub fn get(&self, index: usize) -> Matrix {
        let address = match self.place {
            Place::Host(only) => only.0,
            Place::Strided(first, stride) => {
                first.0.wrapping_add_signed((stride * (index * self.layout.element.size()) as i64) as isize)
            }
            // SAFETY: the driver has checked the array.
            Place::Listed(array) => unsafe { (array.0 as *const usize).add(index).read_unaligned() },
        };
        // SAFETY: the driver has checked the matrix, or else the promise of `Pointer` covers it.
        unsafe { Matrix::new(address, self.layout) }
    }
}

/// What a matrix is multiplied by, such as `alpha`.
#[derive(Clone, Copy)]
pub enum Factor {
    Known(Complex64),
    /// A scalar in the device's memory.
    Scalar(Batch),
    /// One for each element.
    Elementwise(Batch),
}

impl Factor {
    pub const ZERO: Self = Self::Known(Complex64::ZERO);
    pub const ONE: Self = Self::Known(Complex64::ONE);

    /// The program may change the value as soon as the call returns, so it is read now.
    pub fn from_host(pointer: Pointer, element: Type) -> Result<Self> {
        require(!pointer.is_null(), "the pointer to a scalar is null")?;
        let mut value = [Complex64::ZERO];
        // SAFETY: the promise of `Pointer`.
        unsafe { Run { address: pointer.0, element, stride: 0 }.read(&mut value) };
        Ok(Self::Known(value[0]))
    }

    pub fn conjugated(self) -> Self {
        match self {
            Self::Known(value) => Self::Known(value.conj()),
            Self::Scalar(batch) => Self::Scalar(batch.conjugated()),
            Self::Elementwise(batch) => Self::Elementwise(batch.conjugated()),
        }
    }

    /// As in BLAS, what such a factor multiplies need not exist.
    pub fn is_known_zero(&self) -> bool {
        matches!(self, Self::Known(Complex64::ZERO))
    }

    /// The same for a running routine: what it multiplies is not read, so a NaN there does no harm.
    pub fn is_zero(&self, index: usize) -> bool {
        self.value(index) == Some(Complex64::ZERO)
    }

    /// For the matrix `index` of a batch, if it is the same for all elements.
    pub fn value<T: Scalar>(&self, index: usize) -> Option<T> {
        match self {
            Self::Known(value) => Some(T::narrow(*value)),
            Self::Scalar(batch) => Some(batch.get(index).get([0, 0])),
            Self::Elementwise(_) => None,
        }
    }

    /// Multiplies `values`, which go down a column from `start`.
    pub fn apply<T: Scalar>(&self, index: usize, start: [usize; 2], values: &mut [T]) {
        if let Self::Elementwise(batch) = self {
            let mut factors = vec![T::zero(); values.len()];
            batch.get(index).read(start, &mut factors);
            values.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
        } else if let Some(factor) = self.value::<T>(index).filter(|factor| !factor.is_one()) {
            values.iter_mut().for_each(|value| *value = value.times(factor));
        }
    }
}
