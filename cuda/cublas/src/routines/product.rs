//! `d = alpha * a * b + beta * c`, which most of levels 2 and 3 comes down to.

use super::elementwise::Term;
use super::epilogue::Epilogue;
use super::tiling::Tiling;
use super::vector_product;
use crate::batch::{Batch, Factor};
use crate::cuda;
use crate::dense::Dense;
use crate::element::{Domain, Scalar, Strided};
use crate::error::Result;
use crate::launch::{Operands, Queue, Routine};
use crate::matrix::{Area, Matrix};
use std::ops::Range;

/// A tile's sums stay in the cache, and copying its operands costs little beside multiplying them.
const LARGEST_TILE: [usize; 2] = [1024, 1024];
/// How much of the inner dimension is converted at a time.
const DEPTH: usize = 1024;

#[derive(Clone)]
pub struct Product {
    /// `alpha`, and any others.
    pub factors: Vec<Factor>,
    pub a: Batch,
    pub b: Batch,
    pub addend: Term,
    /// If it has only one half, only that is computed.
    pub d: Batch,
    pub epilogue: Epilogue,
}

impl Product {
    /// With the result in place of `c`.
    pub fn new(alpha: Factor, a: Batch, b: Batch, beta: Factor, c: Batch) -> Self {
        Self { factors: vec![alpha], a, b, addend: Term::new(beta, c), d: c, epilogue: Epilogue::default() }
    }

    pub fn launch(self, queue: &Queue, domain: Domain, count: usize) -> Result {
        // More tiles than workers even out their loads.
        let wanted = match cuda::workers()? {
            1 => 1,
            workers => (2 * workers).div_ceil(count.max(1)),
        };
        let tiling = Tiling::new(self.d.size(), LARGEST_TILE).spread(wanted, self.a.size()[1]);
        queue.launch(domain, count, Tiled { product: self, tiling })
    }
}

struct Tiled {
    product: Product,
    tiling: Tiling,
}

impl Routine for Tiled {
    fn tasks(&self) -> usize {
        self.tiling.count()
    }

    fn declare(&self, operands: &mut Operands) {
        let Product { factors, a, b, addend, d, epilogue } = &self.product;
        if !factors.iter().any(Factor::is_known_zero) {
            operands.read(a);
            operands.read(b);
        }
        factors.iter().for_each(|factor| operands.factor(factor));
        addend.declare(operands);
        epilogue.declare(operands);
        operands.write(d);
    }

    fn run<T: Scalar>(&self, index: usize, task: usize) {
        let Product { factors, a, b, addend, d, epilogue } = &self.product;
        let ref area @ [ref rows, ref columns] = self.tiling.area(task);
        let stored_rows = |column| d.layout.stored_rows(rows, column);
        if stored_rows(columns.start).is_empty() && stored_rows(columns.end - 1).is_empty() {
            return;
        }
        let depth = a.size()[1];
        let (mut sums, factors) = match depth == 0 || factors.iter().any(|factor| factor.is_zero(index)) {
            true => (Dense::zeros([rows.len(), columns.len()]), &[][..]),
            false => (multiply::<T>(&a.get(index), &b.get(index), area, 0..depth), &factors[..]),
        };
        let (d, mut scratch) = (d.get(index), Vec::new());
        for column in columns.clone() {
            let stored = stored_rows(column);
            let start = [stored.start, column];
            let values =
                &mut sums.column_mut(column - columns.start)[stored.start - rows.start..][..stored.len()];
            factors.iter().for_each(|factor| factor.apply(index, start, values));
            addend.add_to(index, start, values, &mut scratch);
            epilogue.apply(index, start, values, &mut scratch);
            d.write(start, values);
        }
    }
}

/// An area of `a * b`, summed over this part of the inner dimension.
pub fn multiply<T: Scalar>(a: &Matrix, b: &Matrix, [rows, columns]: &Area, inner: Range<usize>) -> Dense<T> {
    let mut sums = Dense::zeros([rows.len(), columns.len()]);
    for start in inner.clone().step_by(DEPTH) {
        let inner = start..inner.end.min(start + DEPTH);
        // The whole matrices decide, so that the tiling changes no sum.
        if b.layout.size[1] == 1 {
            vector_product::add_product(a, b, [rows.clone(), inner], sums.column_mut(0));
        } else if a.layout.size[0] == 1 {
            let (matrix, vector) = (b.transposed(), a.transposed());
            vector_product::add_product(&matrix, &vector, [columns.clone(), inner], sums.only_row_mut());
        } else {
            let (mut a_copy, mut b_copy) = (None, None);
            let a = as_scalars(a, [rows.clone(), inner.clone()], &mut a_copy);
            let b = as_scalars(b, [inner.clone(), columns.clone()], &mut b_copy);
            // SAFETY: each is an area of that size, in a matrix or in a copy that still exists.
            unsafe { T::add_product([rows.len(), columns.len(), inner.len()], a, b, sums.strided()) };
        }
    }
    sums
}

/// The area itself, or else a `copy`, which is made in the order of memory.
fn as_scalars<T: Scalar>(matrix: &Matrix, area: Area, copy: &mut Option<Dense<T>>) -> Strided<T> {
    if let Some(strided) = matrix.in_place(&area) {
        return strided;
    }
    if matrix.layout.strides[1] != 1 {
        return copy.insert(matrix.load(&area)).strided();
    }
    let [rows, columns] = area;
    let (first, [across, down]) = copy.insert(matrix.transposed().load(&[columns, rows])).strided();
    (first, [down, across])
}
