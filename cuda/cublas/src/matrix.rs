//! A matrix in the program's memory. A vector is one of a single column.

use crate::dense::Dense;
use crate::element::{Run, Scalar, Strided, Type};
use std::ops::Range;
use std::slice;

/// Some rows and some columns.
pub type Area = [Range<usize>; 2];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Half {
    Lower,
    Upper,
}

/// What the elements outside a stored half are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Structure {
    Symmetric,
    /// Its diagonal is real, whatever is stored.
    Hermitian,
    Triangular,
    /// Its diagonal is ones, whatever is stored.
    UnitTriangular,
}

/// All about a matrix but its address, which is that of its lowest byte.
#[derive(Clone, Copy)]
pub struct Layout {
    pub element: Type,
    /// Rows and columns.
    pub size: [usize; 2],
    /// The elements from one row to the next, and from one column to the next. Zero repeats a row or a column.
    pub strides: [isize; 2],
    pub is_conjugated: bool,
    /// `None` if every element is stored.
    pub half: Option<(Half, Structure)>,
}

impl Layout {
    pub fn new(element: Type, size: [usize; 2], strides: [isize; 2]) -> Self {
        Self { element, size, strides, is_conjugated: false, half: None }
    }

    pub fn transposed(mut self) -> Self {
        self.size.reverse();
        self.strides.reverse();
        if let Some((half, _)) = &mut self.half {
            *half = if *half == Half::Lower { Half::Upper } else { Half::Lower };
        }
        self
    }

    pub fn conjugated(self) -> Self {
        Self { is_conjugated: self.element.is_complex() && !self.is_conjugated, ..self }
    }

    pub fn area(&self) -> Area {
        self.size.map(|length| 0..length)
    }

    /// Those of `rows` that this column has in memory.
    pub fn stored_rows(&self, rows: &Range<usize>, column: usize) -> Range<usize> {
        match self.half {
            None => rows.clone(),
            Some((Half::Lower, _)) => column.clamp(rows.start, rows.end)..rows.end,
            Some((Half::Upper, _)) => rows.start..(column + 1).clamp(rows.start, rows.end),
        }
    }

    /// As in BLAS, a negative stride starts from the far end.
    fn offset(&self, position: [usize; 2]) -> usize {
        let along = |axis: usize| match self.strides[axis] {
            stride @ 0.. => position[axis] * stride as usize,
            stride => (self.size[axis] - 1 - position[axis]) * stride.unsigned_abs(),
        };
        (along(0) + along(1)) * self.element.size()
    }
}

#[derive(Clone, Copy)]
pub struct Matrix {
    address: usize,
    pub layout: Layout,
}

impl Matrix {
    /// # Safety
    ///
    /// While the result is used, its elements are either the user's to read and write, or inaccessible.
    pub unsafe fn new(address: usize, layout: Layout) -> Self {
        Self { address, layout }
    }

    pub fn transposed(self) -> Self {
        Self { layout: self.layout.transposed(), ..self }
    }

    /// As it is where only this half is stored.
    pub fn half(self, half: Half, structure: Structure) -> Self {
        Self { layout: Layout { half: Some((half, structure)), ..self.layout }, ..self }
    }

    pub fn get<T: Scalar>(&self, position: [usize; 2]) -> T {
        let mut value = [T::zero()];
        self.read(position, &mut value);
        value[0]
    }

    pub fn set<T: Scalar>(&self, position: [usize; 2], value: T) {
        self.write(position, &[value]);
    }

    /// Reads down a column.
    pub fn read<T: Scalar>(&self, [row, column]: [usize; 2], values: &mut [T]) {
        let Some((half, structure)) = self.layout.half else {
            return self.read_stored([row, column], values);
        };
        let rows = row..row + values.len();
        let stored = self.layout.stored_rows(&rows, column);
        let others = if half == Half::Lower { row..stored.start } else { stored.end..rows.end };
        self.read_stored([stored.start, column], &mut values[stored.start - row..stored.end - row]);

        let (start, others) = ([others.start, column], &mut values[others.start - row..others.end - row]);
        match structure {
            Structure::Symmetric => self.transposed().read_stored(start, others),
            Structure::Hermitian => {
                Self { layout: self.layout.transposed().conjugated(), ..*self }.read_stored(start, others);
            }
            Structure::Triangular | Structure::UnitTriangular => others.fill(T::zero()),
        }
        match (column.checked_sub(row).and_then(|index| values.get_mut(index)), structure) {
            (Some(diagonal), Structure::Hermitian) => *diagonal = T::from_real(diagonal.real_part()),
            (Some(diagonal), Structure::UnitTriangular) => *diagonal = T::one(),
            _ => {}
        }
    }

    /// Writes down a column, in rows that are stored.
    pub fn write<T: Scalar>(&self, start @ [row, column]: [usize; 2], values: &[T]) {
        assert!(!self.layout.is_conjugated);
        let Some(run) = self.run(start, values.len()) else { return };
        // SAFETY: the run is within the matrix.
        unsafe { run.write(values) };
        if let Some((_, Structure::Hermitian)) = self.layout.half
            && let Some(diagonal) = column.checked_sub(row).and_then(|index| values.get(index))
        {
            let plain = Self { layout: Layout { half: None, ..self.layout }, ..*self };
            plain.set([column; 2], diagonal.real_part());
        }
    }

    pub fn load<T: Scalar>(&self, [rows, columns]: &Area) -> Dense<T> {
        let mut dense = Dense::zeros([rows.len(), columns.len()]);
        for (index, column) in columns.clone().enumerate() {
            self.read([rows.start, column], dense.column_mut(index));
        }
        dense
    }

    /// Some rows of a column, which are not none: where they lie, or else in `scratch`.
    pub fn column<'a, T: Scalar>(
        &'a self,
        rows: Range<usize>,
        column: usize,
        scratch: &'a mut Vec<T>,
    ) -> &'a [T] {
        if let Some((first, [1, _])) = self.in_place(&[rows.clone(), column..column + 1]) {
            // SAFETY: they are adjacent, aligned and within the matrix.
            return unsafe { slice::from_raw_parts(first, rows.len()) };
        }
        scratch.resize(rows.len(), T::zero());
        self.read([rows.start, column], scratch);
        scratch
    }

    pub fn store<T: Scalar>(&self, [row, column]: [usize; 2], dense: &Dense<T>) {
        (0..dense.size[1]).for_each(|index| self.write([row, column + index], dense.column(index)));
    }

    /// An area that is not empty, where it lies, if its elements need no conversion.
    pub fn in_place<T: Scalar>(&self, [rows, columns]: &Area) -> Option<Strided<T>> {
        let Layout { element, size, strides, is_conjugated, half } = self.layout;
        assert!(rows.end <= size[0] && columns.end <= size[1]);
        let first = self.address.wrapping_add(self.layout.offset([rows.start, columns.start])) as *mut T;
        (element == T::TYPE && !is_conjugated && half.is_none() && first.is_aligned())
            .then_some((first, strides))
    }

    fn read_stored<T: Scalar>(&self, start: [usize; 2], values: &mut [T]) {
        let Some(run) = self.run(start, values.len()) else { return };
        // SAFETY: the run is within the matrix.
        unsafe { run.read(values) };
        if self.layout.is_conjugated {
            values.iter_mut().for_each(|value| *value = value.conj());
        }
    }

    fn run(&self, start @ [row, column]: [usize; 2], length: usize) -> Option<Run> {
        let Layout { element, size, strides: [stride, _], .. } = self.layout;
        (length > 0).then(|| {
            assert!(row + length <= size[0] && column < size[1]);
            Run { address: self.address.wrapping_add(self.layout.offset(start)), element, stride }
        })
    }
}
