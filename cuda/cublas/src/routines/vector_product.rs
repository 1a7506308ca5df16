//! The product of a matrix and a vector. Each element is used once, so the matrix is read where it lies, in the order of
//! memory. An element's sum has one order, whichever rows are done with it.

use crate::element::Scalar;
use crate::matrix::{Area, Layout, Matrix};
use std::array;
use std::ops::Range;

/// The rows or columns that are read side by side, which keeps more of memory's latency hidden.
const STREAMS: usize = 4;
/// The sums that a row is spread over.
const LANES: usize = 8;

/// Adds these rows of `matrix * vector` to `sums`, for a part of the inner dimension that is not empty.
pub fn add_product<T: Scalar>(matrix: &Matrix, vector: &Matrix, [rows, inner]: Area, sums: &mut [T]) {
    let [of_vector, scratch @ ..] = &mut [const { Vec::new() }; 1 + STREAMS];
    let factors = vector.column(inner.clone(), 0, of_vector);
    let Layout { size: [height, width], strides: [_, across], .. } = matrix.layout;
    if height == 1 || (across == 1 && width > 1) {
        let (transposed, (groups, rest)) = (matrix.transposed(), sums.as_chunks_mut::<STREAMS>());
        for (first, group) in rows.clone().step_by(STREAMS).zip(groups) {
            add_dots(columns(&transposed, &inner, first, scratch), factors, group);
        }
        for (row, sum) in (rows.end - rest.len()..).zip(rest) {
            add_dots(columns(&transposed, &inner, row, scratch), factors, array::from_mut(sum));
        }
        return;
    }
    // Summed apart, the parts of a long product lose less to rounding.
    let mut part = vec![T::zero(); sums.len()];
    let (groups, rest) = factors.as_chunks::<STREAMS>();
    for (first, &group) in inner.clone().step_by(STREAMS).zip(groups) {
        add_multiples(columns(matrix, &rows, first, scratch), group, &mut part);
    }
    for (column, &factor) in (inner.end - rest.len()..).zip(rest) {
        add_multiples(columns(matrix, &rows, column, scratch), [factor], &mut part);
    }
    sums.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
}

/// These rows of each column from `first` on.
fn columns<'a, T: Scalar, const N: usize>(
    matrix: &'a Matrix,
    rows: &Range<usize>,
    first: usize,
    scratch: &'a mut [Vec<T>],
) -> [&'a [T]; N] {
    let mut scratch = scratch.iter_mut();
    array::from_fn(|index| matrix.column(rows.clone(), first + index, scratch.next().expect("each has one")))
}

fn add_multiples<T: Scalar, const N: usize>(columns: [&[T]; N], factors: [T; N], sums: &mut [T]) {
    let columns = columns.map(|column| &column[..sums.len()]);
    for (row, sum) in sums.iter_mut().enumerate() {
        let term = |index: usize| columns[index][row] * factors[index];
        *sum += (1..N).fold(term(0), |terms, index| terms + term(index));
    }
}

fn add_dots<T: Scalar, const N: usize>(rows: [&[T]; N], factors: &[T], sums: &mut [T; N]) {
    let (chunks, rest) = factors.as_chunks::<LANES>();
    let lanes = sum_by_lanes(rows.map(|row| &row.as_chunks().0[..chunks.len()]), chunks);
    for ((sum, lanes), row) in sums.iter_mut().zip(lanes).zip(rows) {
        let last = row[chunks.len() * LANES..].iter().zip(rest).map(|(&element, &factor)| element * factor);
        *sum += lanes.into_iter().chain(last).fold(T::zero(), |total, term| total + term);
    }
}

/// Inlined, it would be vectorized across the rows, to suit what is done with its result.
#[inline(never)]
fn sum_by_lanes<T: Scalar, const N: usize>(
    rows: [&[[T; LANES]]; N],
    factors: &[[T; LANES]],
) -> [[T; LANES]; N] {
    let mut sums = [[T::zero(); LANES]; N];
    for (index, factors) in factors.iter().enumerate() {
        for (sums, row) in sums.iter_mut().zip(rows) {
            *sums = array::from_fn(|lane| sums[lane] + row[index][lane] * factors[lane]);
        }
    }
    sums
}
