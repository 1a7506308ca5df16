//! LU and QR for batches of small matrices, with one task for each. The factors have LAPACK's form.
//!
//! Callers rely on that form also for singular and complex matrices, where neither `faer` nor `nalgebra` always gives it.

use super::reduction::{first_largest, norm};
use super::triangular::solve;
use crate::batch::Batch;
use crate::dense::{Dense, subtract_multiple};
use crate::element::Scalar;
use crate::launch::{Operands, Routine};
use crate::matrix::{Half, Matrix, Structure};

/// Replaces `a` with its factors. Without `pivots` no rows are swapped.
pub struct Lu {
    pub a: Batch,
    pub pivots: Option<Batch>,
    pub info: Option<Batch>,
}

impl Routine for Lu {
    fn declare(&self, operands: &mut Operands) {
        [Some(self.a), self.pivots, self.info].iter().flatten().for_each(|batch| operands.write(batch));
    }

    fn run<T: Scalar>(&self, index: usize, _: usize) {
        let matrix = self.a.get(index);
        let mut a = matrix.load::<T>(&matrix.layout.area());
        for step in 0..a.size[0] {
            if let Some(pivots) = self.pivots {
                let sizes = a.column(step)[step..].iter().map(|value| value.widen().l1_norm());
                let row = step + first_largest(sizes).expect("the diagonal is among them");
                a.swap_rows(step, row);
                pivots.get(index).set([step, 0], (row + 1) as f64);
            }
            let (column, rest) = a.split(step);
            let (pivot, below) = (column[step], &mut column[step + 1..]);
            if !pivot.is_zero() {
                below.iter_mut().for_each(|value| *value = value.over(pivot));
            }
            for other in rest {
                let factor = other[step];
                subtract_multiple(&mut other[step + 1..], factor, below);
            }
        }
        matrix.store([0, 0], &a);
        report_singularity::<T>(&matrix, self.info, index);
    }
}

/// Replaces `b` with the `x` of `a * x = b`, given the factors of `a`.
pub struct LuSolve {
    /// These are transposed, and perhaps conjugated, as `a` is.
    pub factors: Batch,
    pub is_transposed: bool,
    pub pivots: Option<Batch>,
    pub b: Batch,
}

impl Routine for LuSolve {
    fn declare(&self, operands: &mut Operands) {
        [Some(self.factors), self.pivots].iter().flatten().for_each(|batch| operands.read(batch));
        operands.write(&self.b);
    }

    fn run<T: Scalar>(&self, index: usize, _: usize) {
        let (factors, b) = (self.factors.get(index), self.b.get(index));
        let mut diagonals = [Structure::UnitTriangular, Structure::Triangular];
        if self.is_transposed {
            diagonals.reverse();
        } else {
            self.swap_rows::<T>(index, 0..b.layout.size[0]);
        }
        for (half, structure) in [Half::Lower, Half::Upper].into_iter().zip(diagonals) {
            solve(&factors.half(half, structure), T::one(), &b, 0..b.layout.size[1]);
        }
        if self.is_transposed {
            self.swap_rows::<T>(index, (0..b.layout.size[0]).rev());
        }
    }
}

impl LuSolve {
    fn swap_rows<T: Scalar>(&self, index: usize, steps: impl Iterator<Item = usize>) {
        let (Some(pivots), b) = (self.pivots, self.b.get(index)) else { return };
        let mut values = b.load::<T>(&b.layout.area());
        for step in steps {
            // A pivot that names no row leaves the solution meaningless, as on a GPU, but must harm nothing else.
            let row = pivots.get(index).get::<f64>([step, 0]) as usize;
            values.swap_rows(step, row.clamp(1, values.size[0]) - 1);
        }
        b.store([0, 0], &values);
    }
}

/// Solves for the identity matrix, whatever `b` held.
pub struct Inverse {
    pub system: LuSolve,
    pub info: Batch,
}

impl Routine for Inverse {
    fn declare(&self, operands: &mut Operands) {
        self.system.declare(operands);
        operands.write(&self.info);
    }

    fn run<T: Scalar>(&self, index: usize, task: usize) {
        let mut identity = Dense::zeros(self.system.b.size());
        (0..identity.size[0]).for_each(|at| identity[[at, at]] = T::one());
        self.system.b.get(index).store([0, 0], &identity);
        self.system.run::<T>(index, task);
        report_singularity::<T>(&self.system.factors.get(index), Some(self.info), index);
    }
}

/// Replaces `a` with R and Householder's vectors.
pub struct Qr {
    pub a: Batch,
    /// The factor of each reflection.
    pub taus: Batch,
}

impl Routine for Qr {
    fn declare(&self, operands: &mut Operands) {
        operands.write(&self.a);
        operands.write(&self.taus);
    }

    fn run<T: Scalar>(&self, index: usize, _: usize) {
        let (_, taus) = factor_qr::<T>(&self.a.get(index));
        self.taus.get(index).write([0, 0], &taus);
    }
}

/// Factors `a` as [`Qr`] does, and puts the `x` that brings `a * x` nearest to `b` in the first rows of `b`.
pub struct LeastSquares {
    pub a: Batch,
    pub b: Batch,
    pub info: Option<Batch>,
}

impl Routine for LeastSquares {
    fn declare(&self, operands: &mut Operands) {
        [Some(self.a), Some(self.b), self.info].iter().flatten().for_each(|batch| operands.write(batch));
    }

    fn run<T: Scalar>(&self, index: usize, _: usize) {
        let (a, b) = (self.a.get(index), self.b.get(index));
        let ((factors, taus), mut values) = (factor_qr::<T>(&a), b.load::<T>(&b.layout.area()));
        let columns = 0..values.size[1];
        for column in columns.clone() {
            for (step, &tau) in taus.iter().enumerate() {
                reflect(&mut values.column_mut(column)[step..], tau, &factors.column(step)[step + 1..]);
            }
        }
        b.store([0, 0], &values);
        solve(&a.half(Half::Upper, Structure::Triangular), T::one(), &b, columns);
        report_singularity::<T>(&a, self.info, index);
    }
}

/// Also gives a copy of what it has stored, and the factors of the reflections.
fn factor_qr<T: Scalar>(matrix: &Matrix) -> (Dense<T>, Vec<T>) {
    let mut a = matrix.load::<T>(&matrix.layout.area());
    let mut taus = vec![T::zero(); a.size[0].min(a.size[1])];
    for (step, tau) in taus.iter_mut().enumerate() {
        let (column, rest) = a.split(step);
        let (head, tail) = column[step..].split_first_mut().expect("the diagonal is among them");
        let values = || tail.iter().map(|value| value.widen());
        let (first, tail_norm) = (head.widen(), norm(values().map(|value| value.norm_sqr()).sum(), values));
        if tail_norm == 0.0 && first.im == 0.0 {
            continue;
        }
        let reflected = -first.norm().hypot(tail_norm).copysign(first.re);
        tail.iter_mut().for_each(|value| *value = value.over(T::narrow(first - reflected)));
        (*head, *tau) = (T::from_real(reflected), T::narrow((reflected - first) / reflected));
        rest.for_each(|other| reflect(&mut other[step..], *tau, tail));
    }
    matrix.store([0, 0], &a);
    (a, taus)
}

/// Multiplies by the adjoint of `I - tau * v * adjoint(v)`, where `v` is a one and then `tail`.
fn reflect<T: Scalar>(values: &mut [T], tau: T, tail: &[T]) {
    let along = tail.iter().zip(&values[1..]).fold(values[0], |sum, (v, &value)| sum + v.conj() * value);
    values[0] -= tau.conj() * along;
    subtract_multiple(&mut values[1..], tau.conj() * along, tail);
}

/// `info` gets the place of the first zero on the diagonal, counted from 1, or else 0.
fn report_singularity<T: Scalar>(factors: &Matrix, info: Option<Batch>, index: usize) {
    let zero = (0..factors.layout.size[1]).find(|&at| factors.get::<T>([at, at]).is_zero());
    info.iter().for_each(|info| info.get(index).set([0, 0], zero.map_or(0, |at| at + 1) as f64));
}
