//! Routines in which each element of a result needs only the same element of the operands.

use super::tiling::Tiling;
use crate::batch::{Batch, Factor};
use crate::element::Scalar;
use crate::launch::{Operands, Routine};

const LARGEST_TILE: [usize; 2] = [4096, 16];

/// `factor * matrix`
#[derive(Clone, Copy)]
pub struct Term {
    pub factor: Factor,
    pub matrix: Batch,
}

impl Term {
    pub fn new(factor: Factor, matrix: Batch) -> Self {
        Self { factor, matrix }
    }

    pub fn declare(&self, operands: &mut Operands) {
        operands.factor(&self.factor);
        if !self.factor.is_known_zero() {
            operands.read(&self.matrix);
        }
    }

    /// `values` go down a column from `start`. With a factor of zero, the matrix is not read.
    pub fn add_to<T: Scalar>(&self, index: usize, start: [usize; 2], values: &mut [T], scratch: &mut Vec<T>) {
        if !self.factor.is_zero(index) {
            scratch.resize(values.len(), T::zero());
            self.read(index, start, scratch);
            values.iter_mut().zip(scratch).for_each(|(value, term)| *value += *term);
        }
    }

    fn read<T: Scalar>(&self, index: usize, start: [usize; 2], values: &mut [T]) {
        self.matrix.get(index).read(start, values);
        self.factor.apply(index, start, values);
    }
}

pub enum Formula {
    /// Zero times a NaN is a NaN, and with a factor of one the bits are copied.
    Multiple(Term),
    Sum([Term; 2]),
}

/// `target = formula`
pub struct Assignment {
    pub target: Batch,
    pub formula: Formula,
}

impl Routine for Assignment {
    fn tasks(&self) -> usize {
        Tiling::new(self.target.size(), LARGEST_TILE).count()
    }

    fn declare(&self, operands: &mut Operands) {
        match &self.formula {
            Formula::Multiple(term) => {
                operands.factor(&term.factor);
                operands.read(&term.matrix);
            }
            Formula::Sum(terms) => terms.iter().for_each(|term| term.declare(operands)),
        }
        operands.write(&self.target);
    }

    fn run<T: Scalar>(&self, index: usize, task: usize) {
        let [rows, columns] = Tiling::new(self.target.size(), LARGEST_TILE).area(task);
        let (mut values, mut scratch) = (vec![T::zero(); rows.len()], Vec::new());
        for start in columns.map(|column| [rows.start, column]) {
            match &self.formula {
                Formula::Multiple(term) => term.read(index, start, &mut values),
                Formula::Sum(terms) => {
                    // Only the negative zero keeps the sign of a zero that is added to it.
                    let is_empty = terms.iter().all(|term| term.factor.is_zero(index));
                    values.fill(if is_empty { T::zero() } else { -T::zero() });
                    terms.iter().for_each(|term| term.add_to(index, start, &mut values, &mut scratch));
                }
            }
            self.target.get(index).write(start, &values);
        }
    }
}

/// Rotates each pair of elements of two vectors, or else swaps them.
pub struct Exchange {
    pub vectors: [Batch; 2],
    /// The cosine and the sine.
    pub rotation: Option<[Factor; 2]>,
}

impl Routine for Exchange {
    fn tasks(&self) -> usize {
        Tiling::new(self.vectors[0].size(), LARGEST_TILE).count()
    }

    fn declare(&self, operands: &mut Operands) {
        self.rotation.iter().flatten().for_each(|factor| operands.factor(factor));
        self.vectors.iter().for_each(|vector| operands.write(vector));
    }

    fn run<T: Scalar>(&self, index: usize, task: usize) {
        let area = Tiling::new(self.vectors[0].size(), LARGEST_TILE).area(task);
        let [mut x, mut y] = self.vectors.map(|vector| vector.get(index).load::<T>(&area));
        let rotation = self.rotation.map(|pair| pair.map(|it| it.value::<T>(index).expect("it is a scalar")));
        for (x, y) in x.column_mut(0).iter_mut().zip(y.column_mut(0)) {
            (*x, *y) = match rotation {
                Some([cosine, sine]) => {
                    (x.times(cosine) + y.times(sine), y.times(cosine) - x.times(sine.conj()))
                }
                None => (*y, *x),
            };
        }
        for (vector, values) in self.vectors.iter().zip([x, y]) {
            vector.get(index).store([area[0].start, 0], &values);
        }
    }
}
