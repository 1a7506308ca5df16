//! Copies of vectors and matrices between the host and the device.

use super::Int;
use super::arguments::sizes;
use crate::batch::Pointer;
use crate::cuda::Direction::{self, ToDevice, ToHost};
use crate::cuda::{self, Stream};
use crate::error::{Result, Status, require};

functions! {
    #[export_with_64(cublasSetVector = ToDevice, cublasGetVector = ToHost)]
    fn vector(direction: Direction, n: Int, size: Int, x: Pointer, inc_x: Int, y: Pointer, inc_y: Int) -> Result {
        copy(direction, [1, n, size], (x, inc_x), (y, inc_y), None)
    }

    #[export_with_64(cublasSetVectorAsync = ToDevice, cublasGetVectorAsync = ToHost)]
    fn vector_in(
        direction: Direction, n: Int, size: Int, x: Pointer, inc_x: Int, y: Pointer, inc_y: Int, stream: Stream,
    ) -> Result {
        copy(direction, [1, n, size], (x, inc_x), (y, inc_y), Some(stream))
    }

    #[export_with_64(cublasSetMatrix = ToDevice, cublasGetMatrix = ToHost)]
    fn matrix(direction: Direction, m: Int, n: Int, size: Int, a: Pointer, lda: Int, b: Pointer, ldb: Int) -> Result {
        copy(direction, [m, n, size], (a, lda), (b, ldb), None)
    }

    #[export_with_64(cublasSetMatrixAsync = ToDevice, cublasGetMatrixAsync = ToHost)]
    fn matrix_in(
        direction: Direction, m: Int, n: Int, size: Int, a: Pointer, lda: Int, b: Pointer, ldb: Int, stream: Stream,
    ) -> Result {
        copy(direction, [m, n, size], (a, lda), (b, ldb), Some(stream))
    }
}

/// `shape` has the rows, the columns and the bytes of an element. Each side has its leading dimension.
fn copy(
    direction: Direction,
    shape: [Int; 3],
    from: (Pointer, Int),
    to: (Pointer, Int),
    stream: Option<Stream>,
) -> Result {
    let [rows, columns, size] = sizes(shape)?;
    require(size > 0 && from.1 > 0 && to.1 > 0, "the size of an element and the strides must be positive")?;
    let [mut width, mut from_pitch, mut to_pitch] =
        [rows, from.1 as usize, to.1 as usize].map(|it| it.saturating_mul(size));
    let mut height = columns;
    if from_pitch == width && to_pitch == width {
        width = width.saturating_mul(height);
        (height, from_pitch, to_pitch) = (1, width, width);
    }
    let (from, to) = (from.0.address(), to.0.address());
    // SAFETY: the promise of `Pointer`.
    let outcome = unsafe {
        match stream {
            None => cuda::cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, direction),
            Some(stream) => {
                cuda::cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, direction, stream)
            }
        }
    };
    outcome.or(Status::MAPPING_ERROR)
}
