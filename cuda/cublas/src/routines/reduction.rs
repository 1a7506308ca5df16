//! Routines that make one number of many. They add in `f64`, in one task.

use crate::batch::Batch;
use crate::element::Scalar;
use crate::launch::{Operands, Routine};
use crate::matrix::Matrix;
use num_complex::Complex64;
use std::array;

/// The elements that are converted at a time.
const CHUNK: usize = 1024;
/// The sums that are kept apart, so that no addition waits for the one before it.
const LANES: usize = 8;

/// As in BLAS, the size of a complex number is `|re| + |im|` for all but the norm.
#[derive(Clone, Copy)]
pub enum Measure {
    Dot(Batch),
    Norm,
    SumOfSizes,
    /// These two give the first such index, counted from 1.
    Largest,
    Smallest,
}

pub struct Reduction {
    pub measure: Measure,
    pub vector: Batch,
    pub result: Batch,
}

impl Routine for Reduction {
    fn declare(&self, operands: &mut Operands) {
        if let Measure::Dot(other) = &self.measure {
            operands.read(other);
        }
        operands.read(&self.vector);
        operands.write(&self.result);
    }

    fn run<T: Scalar>(&self, index: usize, _: usize) {
        let vector = self.vector.get(index);
        let values = || elements::<T>(vector).map(T::widen);
        let sizes = || values().map(|value| value.l1_norm());
        let result: Complex64 = match self.measure {
            Measure::Dot(other) if T::TYPE.is_complex() => {
                sum([vector, other.get(index)], |[x, y]: [T; 2]| x.widen() * y.widen())
            }
            Measure::Dot(other) => {
                sum([vector, other.get(index)], |[x, y]: [T; 2]| x.real_part() * y.real_part()).into()
            }
            Measure::Norm => norm(sum([vector], |[x]: [T; 1]| x.widen().norm_sqr()), values).into(),
            Measure::SumOfSizes => sum([vector], |[x]: [T; 1]| x.widen().l1_norm()).into(),
            Measure::Largest => (first_largest(sizes()).map_or(0, |at| at + 1) as f64).into(),
            Measure::Smallest => (first_largest(sizes().map(|it| -it)).map_or(0, |at| at + 1) as f64).into(),
        };
        self.result.get(index).set([0, 0], result);
    }
}

/// The sum of each row of a matrix.
pub struct RowSums {
    pub matrix: Batch,
    pub sums: Batch,
}

impl Routine for RowSums {
    fn declare(&self, operands: &mut Operands) {
        operands.read(&self.matrix);
        operands.write(&self.sums);
    }

    fn run<T: Scalar>(&self, index: usize, _: usize) {
        let ([rows, columns], matrix) = (self.matrix.size(), self.matrix.get(index));
        let (mut sums, mut values) = (vec![0.0; rows], vec![0f64; rows]);
        for column in 0..columns {
            matrix.read([0, column], &mut values);
            sums.iter_mut().zip(&values).for_each(|(sum, value)| *sum += value);
        }
        self.sums.get(index).write::<f64>([0, 0], &sums);
    }
}

/// Adds a term for each position of vectors of one length. The term of zeros must be zero.
fn sum<T: Scalar, S: Scalar, const N: usize>(vectors: [Matrix; N], term: impl Fn([T; N]) -> S) -> S {
    let length = vectors[0].layout.size[0];
    let (mut chunks, mut sums) = ([[T::zero(); CHUNK]; N], [S::zero(); LANES]);
    for start in (0..length).step_by(CHUNK) {
        let count = CHUNK.min(length - start);
        for (vector, chunk) in vectors.iter().zip(&mut chunks) {
            vector.read([start, 0], &mut chunk[..count]);
            chunk[count..].fill(T::zero());
        }
        for group in 0..count.div_ceil(LANES) {
            for (lane, sum) in sums.iter_mut().enumerate() {
                *sum += term(array::from_fn(|vector| chunks[vector][group * LANES + lane]));
            }
        }
    }
    sums.into_iter().fold(S::zero(), |total, sum| total + sum)
}

fn elements<T: Scalar>(vector: Matrix) -> impl Iterator<Item = T> {
    let length = vector.layout.size[0];
    (0..length).step_by(CHUNK).flat_map(move |start| {
        let mut values = vec![T::zero(); CHUNK.min(length - start)];
        vector.read([start, 0], &mut values);
        values
    })
}

/// The Euclidean norm, from the sum of the `squares`. If those have overflowed or vanished, it scales the values.
pub fn norm<I: Iterator<Item = Complex64>>(squares: f64, values: impl Fn() -> I) -> f64 {
    if squares.is_nan() || (f64::MIN_POSITIVE / f64::EPSILON..=f64::MAX).contains(&squares) {
        return squares.sqrt();
    }
    let scale = values().fold(0f64, |most, value| most.max(value.re.abs()).max(value.im.abs()));
    if scale == 0.0 || scale.is_infinite() {
        return scale;
    }
    scale * values().map(|value| (value / scale).norm_sqr()).sum::<f64>().sqrt()
}

pub fn first_largest(sizes: impl Iterator<Item = f64>) -> Option<usize> {
    sizes.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(at, _)| at)
}
