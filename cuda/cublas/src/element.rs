//! The types that elements are stored in, and the four [`Scalar`]s that they are computed in.

use crate::error::{Result, unsupported};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use matrixmultiply::CGemmOption::Standard;
use num_complex::{Complex32, Complex64, ComplexFloat};
use std::ops::{AddAssign, MulAssign, SubAssign};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    E4M3,
    E5M2,
    F16,
    BF16,
    F32,
    F64,
    C32,
    C64,
    I8,
    U8,
    I32,
    I64,
}

impl Type {
    /// From a `cudaDataType`.
    pub fn decode(code: i32) -> Result<Self> {
        Ok(match code {
            0 => Self::F32,
            1 => Self::F64,
            2 => Self::F16,
            3 => Self::I8,
            4 => Self::C32,
            5 => Self::C64,
            10 => Self::I32,
            14 => Self::BF16,
            28 => Self::E4M3,
            29 => Self::E5M2,
            _ => return Err(unsupported(format_args!("the cudaDataType {code}"))),
        })
    }

    pub fn size(self) -> usize {
        match self {
            Self::E4M3 | Self::E5M2 | Self::I8 | Self::U8 => 1,
            Self::F16 | Self::BF16 => 2,
            Self::F32 | Self::I32 => 4,
            Self::F64 | Self::C32 | Self::I64 => 8,
            Self::C64 => 16,
        }
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    pub fn is_fp8(self) -> bool {
        matches!(self, Self::E4M3 | Self::E5M2)
    }

    pub fn real(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            real => real,
        }
    }

    /// The least that holds it. Sums of integers are exact in `f64`.
    pub fn domain(self) -> Domain {
        match self {
            Self::F64 | Self::I32 | Self::I64 => Domain::F64,
            Self::C32 => Domain::C32,
            Self::C64 => Domain::C64,
            _ => Domain::F32,
        }
    }
}

/// Names a [`Scalar`].
#[derive(Clone, Copy)]
pub enum Domain {
    F32,
    F64,
    C32,
    C64,
}

/// A matrix's first element, and the elements from one row to the next and from one column to the next.
pub type Strided<T> = (*mut T, [isize; 2]);

pub trait Scalar:
    ComplexFloat + AddAssign + SubAssign + MulAssign + MulAssign<<Self as ComplexFloat>::Real> + 'static
{
    const TYPE: Type;

    /// A real type drops the imaginary part.
    fn narrow(value: Complex64) -> Self;
    fn widen(self) -> Complex64;
    /// Unlike `/`, it does not overflow on the way to a complex quotient.
    fn over(self, divisor: Self) -> Self;

    /// Adds `a * b` to `sum`, which has `m` rows and `n` columns.
    ///
    /// # Safety
    ///
    /// All three are aligned and valid for their sizes, and nothing else uses `sum`.
    unsafe fn add_product(m_n_k: [usize; 3], a: Strided<Self>, b: Strided<Self>, sum: Strided<Self>);

    /// Unlike with `*`, a real factor keeps the two parts apart, so an infinity in one makes no NaN of the other.
    fn times(mut self, factor: Self) -> Self {
        match factor.widen().im == 0.0 {
            true => self *= factor.re(),
            false => self *= factor,
        }
        self
    }

    fn from_real(value: f64) -> Self {
        Self::narrow(value.into())
    }

    fn real_part(self) -> f64 {
        self.widen().re
    }
}

macro_rules! scalar {
    ($scalar:ty, $type:ident, $gemm:ident($($option:ident),*), $one:expr, $narrow:expr, $widen:expr, $over:expr) => {
        impl Scalar for $scalar {
            const TYPE: Type = Type::$type;

            fn narrow(value: Complex64) -> Self {
                $narrow(value)
            }

            fn widen(self) -> Complex64 {
                $widen(self)
            }

            fn over(self, divisor: Self) -> Self {
                $over(self, divisor)
            }

            unsafe fn add_product([m, n, k]: [usize; 3], a: Strided<Self>, b: Strided<Self>, sum: Strided<Self>) {
                // The kernels are faster for a result that is stored by rows, so this is the product of the transposes.
                // SAFETY: the caller's promise. A complex number is an array of its parts.
                unsafe {
                    matrixmultiply::$gemm(
                        $($option,)* n, k, m,
                        $one, b.0.cast(), b.1[1], b.1[0], a.0.cast(), a.1[1], a.1[0],
                        $one, sum.0.cast(), sum.1[1], sum.1[0],
                    );
                }
            }
        }
    };
}

scalar! {
    f32, F32, sgemm(), 1.0,
    |it: Complex64| it.re as f32, |it| Complex64::new(f64::from(it), 0.0), |a, b| a / b
}
scalar! {
    f64, F64, dgemm(), 1.0,
    |it: Complex64| it.re, |it| Complex64::new(it, 0.0), |a, b| a / b
}
scalar! {
    Complex32, C32, cgemm(Standard, Standard), [1.0, 0.0],
    |it: Complex64| Self::new(it.re as f32, it.im as f32), |it: Self| Complex64::new(it.re.into(), it.im.into()),
    Self::fdiv
}
scalar! {
    Complex64, C64, zgemm(Standard, Standard), [1.0, 0.0],
    |it| it, |it| it, Self::fdiv
}

/// Elements in memory, with `stride` of them from each to the next. They need not be aligned.
#[derive(Clone, Copy)]
pub struct Run {
    pub address: usize,
    pub element: Type,
    pub stride: isize,
}

impl Run {
    /// # Safety
    ///
    /// The run has that many elements to read.
    pub unsafe fn read<T: Scalar>(self, values: &mut [T]) {
        let real = |value: f32| T::from_real(value.into());
        // SAFETY: the caller's promise, and each arm names what is stored.
        unsafe {
            match self.element {
                same if same == T::TYPE => self.read_as(values, |it: T| it),
                Type::E4M3 => self.read_as(values, |it| real(from_e4m3(it))),
                Type::E5M2 => {
                    self.read_as(values, |it| real(f16::from_bits(u16::from_be_bytes([it, 0])).into()))
                }
                Type::F16 => self.read_halves(values),
                Type::BF16 => self.read_as(values, |it: bf16| real(it.into())),
                Type::F32 => self.read_as(values, real),
                Type::F64 => self.read_as(values, T::from_real),
                Type::C32 => self.read_as(values, |it: Complex32| T::narrow(it.widen())),
                Type::C64 => self.read_as(values, T::narrow),
                Type::I8 => self.read_as(values, |it: i8| real(it.into())),
                Type::U8 => self.read_as(values, |it: u8| real(it.into())),
                Type::I32 => self.read_as(values, |it: i32| T::from_real(it.into())),
                Type::I64 => self.read_as(values, |it: i64| T::from_real(it as f64)),
            }
        }
    }

    /// # Safety
    ///
    /// The run has that many elements to write.
    pub unsafe fn write<T: Scalar>(self, values: &[T]) {
        // SAFETY: the caller's promise, and each arm makes what is stored.
        unsafe {
            match self.element {
                same if same == T::TYPE => self.write_as(values, |it| it),
                Type::E4M3 | Type::E5M2 => unreachable!("no function gives results of 8 bits"),
                Type::F16 => self.write_as(values, |it| f16::from_f32(it.real_part() as f32)),
                Type::BF16 => self.write_as(values, |it| bf16::from_f32(it.real_part() as f32)),
                Type::F32 => self.write_as(values, |it| it.real_part() as f32),
                Type::F64 => self.write_as(values, T::real_part),
                Type::C32 => self.write_as(values, |it| Complex32::narrow(it.widen())),
                Type::C64 => self.write_as(values, T::widen),
                Type::I8 => self.write_as(values, |it| it.real_part().round_ties_even() as i8),
                Type::U8 => self.write_as(values, |it| it.real_part() as u8),
                Type::I32 => self.write_as(values, |it| it.real_part() as i64 as i32),
                Type::I64 => self.write_as(values, |it| it.real_part() as i64),
            }
        }
    }

    fn at<S>(self, index: usize) -> *mut S {
        (self.address as *mut S).wrapping_offset(index as isize * self.stride)
    }

    /// The CPU converts several at a time.
    unsafe fn read_halves<T: Scalar>(self, values: &mut [T]) {
        const CHUNK: usize = 64;

        let (mut halves, mut floats) = ([f16::ZERO; CHUNK], [0.0; CHUNK]);
        for (index, values) in values.chunks_mut(CHUNK).enumerate() {
            let (halves, floats) = (&mut halves[..values.len()], &mut floats[..values.len()]);
            let rest = Self { address: self.at::<f16>(index * CHUNK) as usize, ..self };
            // SAFETY: the promise of `read`.
            unsafe { rest.read_as(halves, |it| it) };
            halves.convert_to_f32_slice(floats);
            values.iter_mut().zip(floats).for_each(|(value, float)| *value = T::from_real((*float).into()));
        }
    }

    unsafe fn read_as<S, T>(self, values: &mut [T], convert: impl Fn(S) -> T) {
        for (index, value) in values.iter_mut().enumerate() {
            // SAFETY: the promise of `read`.
            *value = convert(unsafe { self.at::<S>(index).read_unaligned() });
        }
    }

    unsafe fn write_as<S, T: Copy>(self, values: &[T], convert: impl Fn(T) -> S) {
        for (index, &value) in values.iter().enumerate() {
            // SAFETY: the promise of `write`.
            unsafe { self.at::<S>(index).write_unaligned(convert(value)) };
        }
    }
}

/// Its fields fit in those of an `f16`, whose exponent has a bias that is greater by 8. It has no infinity.
fn from_e4m3(bits: u8) -> f32 {
    let (sign, magnitude) = (u16::from(bits & 0x80), u16::from(bits & 0x7f));
    if magnitude == 0x7f { f32::NAN } else { f32::from(f16::from_bits(sign << 8 | magnitude << 7)) * 256.0 }
}
