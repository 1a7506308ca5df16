//! A matrix in the library's own memory.

use crate::element::{Scalar, Strided};
use std::ops::{Index, IndexMut};

/// The bytes of a cache line.
const LINE: usize = 64;

pub struct Dense<T> {
    /// Rows and columns.
    pub size: [usize; 2],
    /// The elements from one column to the next.
    pitch: usize,
    values: Vec<T>,
}

impl<T: Scalar> Dense<T> {
    pub fn zeros(size @ [rows, columns]: [usize; 2]) -> Self {
        // With a large power of two, the columns would compete for a few of the cache's sets.
        let is_round = (rows * size_of::<T>()).is_multiple_of(8 * LINE);
        let pitch = if is_round { rows + LINE / size_of::<T>() } else { rows };
        Self { size, pitch, values: vec![T::zero(); pitch * columns] }
    }

    pub fn column(&self, column: usize) -> &[T] {
        &self.values[column * self.pitch..][..self.size[0]]
    }

    pub fn column_mut(&mut self, column: usize) -> &mut [T] {
        &mut self.values[column * self.pitch..][..self.size[0]]
    }

    pub fn only_row_mut(&mut self) -> &mut [T] {
        assert_eq!(self.pitch, 1);
        &mut self.values
    }

    /// One column, and each of those after it.
    pub fn split(&mut self, column: usize) -> (&mut [T], impl Iterator<Item = &mut [T]>) {
        let rows = self.size[0];
        let mut columns = self.values.chunks_mut(self.pitch).skip(column).map(move |it| &mut it[..rows]);
        (columns.next().expect("the column exists"), columns)
    }

    pub fn swap_rows(&mut self, a: usize, b: usize) {
        self.values.chunks_mut(self.pitch).for_each(|column| column.swap(a, b));
    }

    pub fn strided(&mut self) -> Strided<T> {
        (self.values.as_mut_ptr(), [1, self.pitch as isize])
    }
}

impl<T: Scalar> Index<[usize; 2]> for Dense<T> {
    type Output = T;

    fn index(&self, [row, column]: [usize; 2]) -> &T {
        &self.column(column)[row]
    }
}

impl<T: Scalar> IndexMut<[usize; 2]> for Dense<T> {
    fn index_mut(&mut self, [row, column]: [usize; 2]) -> &mut T {
        &mut self.column_mut(column)[row]
    }
}

/// `target -= factor * source`
pub fn subtract_multiple<T: Scalar>(target: &mut [T], factor: T, source: &[T]) {
    target.iter_mut().zip(source).for_each(|(target, &source)| *target -= factor * source);
}
