//! Multiplies by triangular matrices, and solves with them, in blocks, so that most of the work is general products.
//!
//! The zeros outside the triangle take no part, since they would make a NaN of an infinity that they met.

use super::product::multiply;
use super::tiling::Tiling;
use crate::batch::{Batch, Factor};
use crate::dense::{Dense, subtract_multiple};
use crate::element::Scalar;
use crate::launch::{Operands, Routine};
use crate::matrix::{Half, Matrix};
use std::ops::Range;

/// The order of the triangles along the diagonal, which are taken a column at a time.
const BLOCK: usize = 64;
/// A task has whole columns, so a result may replace its operand.
const LARGEST_TILE: [usize; 2] = [usize::MAX, 128];

#[derive(Clone, Copy)]
pub enum Action {
    /// `result = alpha * a * b`, for this `b`.
    Multiply(Batch),
    /// Replaces `result` with the `x` of `a * x = alpha * result`.
    Solve,
}

pub struct Triangular {
    pub action: Action,
    pub alpha: Factor,
    pub a: Batch,
    pub result: Batch,
}

impl Routine for Triangular {
    fn tasks(&self) -> usize {
        Tiling::new(self.result.size(), LARGEST_TILE).count()
    }

    fn declare(&self, operands: &mut Operands) {
        operands.factor(&self.alpha);
        if !self.alpha.is_known_zero() {
            operands.read(&self.a);
            if let Action::Multiply(b) = &self.action {
                operands.read(b);
            }
        }
        operands.write(&self.result);
    }

    fn run<T: Scalar>(&self, index: usize, task: usize) {
        let [rows, columns] = Tiling::new(self.result.size(), LARGEST_TILE).area(task);
        let (alpha, result) = (self.alpha.value::<T>(index).expect("it is a scalar"), self.result.get(index));
        match self.action {
            _ if alpha.is_zero() => {
                result.store([0, columns.start], &Dense::<T>::zeros([rows.len(), columns.len()]))
            }
            Action::Multiply(b) => transform(&self.a.get(index), alpha, [&b.get(index), &result], columns),
            Action::Solve => solve(&self.a.get(index), alpha, &result, columns),
        }
    }
}

/// Some columns of one product. It writes each row of `result` after the last use of that row of `b`.
fn transform<T: Scalar>(a: &Matrix, alpha: T, [b, result]: [&Matrix; 2], columns: Range<usize>) {
    for Band { rows, beside } in bands(a).rev() {
        let area = [rows.clone(), columns.clone()];
        let (x, mut sums) = (b.load::<T>(&area), multiply::<T>(a, b, &area, beside));
        let triangle = a.load::<T>(&[rows.clone(), rows.clone()]);
        for column in 0..columns.len() {
            let sums = sums.column_mut(column);
            for (row, &value) in x.column(column).iter().enumerate() {
                let stored = a.layout.stored_rows(&(0..rows.len()), row);
                subtract_multiple(&mut sums[stored.clone()], -value, &triangle.column(row)[stored]);
            }
            sums.iter_mut().for_each(|sum| *sum = sum.times(alpha));
        }
        result.store([rows.start, columns.start], &sums);
    }
}

/// Some columns of one solution. Only as many rows of `b` count as `a` has columns.
pub fn solve<T: Scalar>(a: &Matrix, alpha: T, b: &Matrix, columns: Range<usize>) {
    let is_lower = is_lower(a);
    for Band { rows, beside } in bands(a) {
        let area = [rows.clone(), columns.clone()];
        let (mut x, settled) = (b.load::<T>(&area), multiply::<T>(a, b, &area, beside));
        let triangle = a.load::<T>(&[rows.clone(), rows.clone()]);
        for column in 0..columns.len() {
            let x = x.column_mut(column);
            x.iter_mut().zip(settled.column(column)).for_each(|(x, &settled)| *x = x.times(alpha) - settled);
            for step in 0..rows.len() {
                let row = if is_lower { step } else { rows.len() - 1 - step };
                let (value, rest) =
                    (x[row].over(triangle[[row, row]]), if is_lower { row + 1..rows.len() } else { 0..row });
                x[row] = value;
                subtract_multiple(&mut x[rest.clone()], value, &triangle.column(row)[rest]);
            }
        }
        b.store([rows.start, columns.start], &x);
    }
}

/// Some rows of a triangular matrix: a triangle on the diagonal, and a rectangle.
struct Band {
    rows: Range<usize>,
    /// The rectangle's columns.
    beside: Range<usize>,
}

/// From the narrowest to the widest.
fn bands(a: &Matrix) -> impl DoubleEndedIterator<Item = Band> {
    let (order, is_lower) = (a.layout.size[1], is_lower(a));
    (0..order).step_by(BLOCK).map(move |done| {
        let next = order.min(done + BLOCK);
        match is_lower {
            true => Band { rows: done..next, beside: 0..done },
            false => Band { rows: order - next..order - done, beside: order - done..order },
        }
    })
}

fn is_lower(a: &Matrix) -> bool {
    matches!(a.layout.half, Some((Half::Lower, _)))
}
