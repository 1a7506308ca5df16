//! Solves triangular systems, in blocks, so that most of the work is products.

use super::product::multiply;
use super::tiling::Tiling;
use crate::batch::{Batch, Factor};
use crate::dense::subtract_multiple;
use crate::element::Scalar;
use crate::launch::{Operands, Routine};
use crate::matrix::{Half, Matrix};
use std::ops::Range;

/// The rows that are found by substitution at a time.
const BLOCK: usize = 64;
const LARGEST_TILE: [usize; 2] = [usize::MAX, 128];

/// Replaces `b` with the `x` of `a * x = alpha * b`.
pub struct Solve {
    pub alpha: Factor,
    pub a: Batch,
    pub b: Batch,
}

impl Routine for Solve {
    fn tasks(&self) -> usize {
        Tiling::new(self.b.size(), LARGEST_TILE).count()
    }

    fn declare(&self, operands: &mut Operands) {
        operands.factor(&self.alpha);
        if !self.alpha.is_known_zero() {
            operands.read(&self.a);
        }
        operands.write(&self.b);
    }

    fn run<T: Scalar>(&self, index: usize, task: usize) {
        let ([rows, columns], b) = (Tiling::new(self.b.size(), LARGEST_TILE).area(task), self.b.get(index));
        let alpha = self.alpha.value::<T>(index).expect("it is a scalar");
        if alpha.is_zero() {
            let zeros = vec![T::zero(); rows.len()];
            return columns.for_each(|column| b.write([0, column], &zeros));
        }
        solve(&self.a.get(index), alpha, &b, columns);
    }
}

/// The same for some columns of one `b`. Only as many rows count as `a` has columns.
pub fn solve<T: Scalar>(a: &Matrix, alpha: T, b: &Matrix, columns: Range<usize>) {
    let (order, is_lower) = (a.layout.size[1], matches!(a.layout.half, Some((Half::Lower, _))));
    for done in (0..order).step_by(BLOCK) {
        let next = order.min(done + BLOCK);
        let (known, rows) =
            if is_lower { (0..done, done..next) } else { (order - done..order, order - next..order - done) };
        let area = [rows.clone(), columns.clone()];
        let (mut x, settled) = (b.load::<T>(&area), multiply::<T>(a, b, &area, known));
        let diagonal = a.load::<T>(&[rows.clone(), rows.clone()]);
        for column in 0..columns.len() {
            let x = x.column_mut(column);
            x.iter_mut().zip(settled.column(column)).for_each(|(x, &settled)| *x = alpha * *x - settled);
            for step in 0..rows.len() {
                let row = if is_lower { step } else { rows.len() - 1 - step };
                let (value, rest) =
                    (x[row].over(diagonal[[row, row]]), if is_lower { row + 1..rows.len() } else { 0..row });
                x[row] = value;
                subtract_multiple(&mut x[rest.clone()], value, &diagonal.column(row)[rest]);
            }
        }
        b.store([rows.start, columns.start], &x);
    }
}
