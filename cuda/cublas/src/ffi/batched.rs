//! Factorizations of batches of matrices, and what is solved with them.

use super::Int;
use super::arguments::{Operation, Out, sizes};
use super::handle::Call;
use crate::batch::{Batch, Place, Pointer};
use crate::element::Type::{self, C32, C64, F32, F64, I32};
use crate::error::{Result, require, unsupported};
use crate::routines::factorization::{Inverse, LeastSquares, Lu, LuSolve, Qr};

functions! {
    #[export(
        cublasSgetrfBatched = F32, cublasDgetrfBatched = F64, cublasCgetrfBatched = C32, cublasZgetrfBatched = C64,
    )]
    fn getrf(
        call: &Call, element: Type, n: Int, a: Pointer, lda: Int, pivots: Pointer, info: Pointer, count: Int,
    ) -> Result {
        let [n, count] = sizes([n, count])?;
        let lu = Lu { a: listed(a, element, [n, n], lda)?, pivots: integers(pivots, n), info: integers(info, 1) };
        call.queue.launch(element.domain(), if n == 0 { 0 } else { count }, lu)
    }

    #[export(
        cublasSgetrsBatched = F32, cublasDgetrsBatched = F64, cublasCgetrsBatched = C32, cublasZgetrsBatched = C64,
    )]
    fn getrs(
        call: &Call, element: Type, operation: Operation, n: Int, columns: Int, a: Pointer, lda: Int,
        pivots: Pointer, b: Pointer, ldb: Int, fault: Out<i32>, count: Int,
    ) -> Result {
        check(fault, &[(2, n, 0), (3, columns, 0), (5, lda, n.max(1)), (8, ldb, n.max(1)), (10, count, 0)])?;
        let [n, columns, count] = sizes([n, columns, count])?;
        let system = LuSolve {
            factors: operation.apply(listed(a, element, [n, n], lda)?)?,
            is_transposed: operation != Operation::NONE,
            pivots: integers(pivots, n),
            b: listed(b, element, [n, columns], ldb)?,
        };
        call.queue.launch(element.domain(), if n == 0 || columns == 0 { 0 } else { count }, system)
    }

    #[export(
        cublasSgetriBatched = F32, cublasDgetriBatched = F64, cublasCgetriBatched = C32, cublasZgetriBatched = C64,
    )]
    fn getri(
        call: &Call, element: Type, n: Int, a: Pointer, lda: Int, pivots: Pointer, c: Pointer, ldc: Int,
        info: Pointer, count: Int,
    ) -> Result {
        let [n, count] = sizes([n, count])?;
        let (factors, b) = (listed(a, element, [n, n], lda)?, listed(c, element, [n, n], ldc)?);
        let system = LuSolve { factors, is_transposed: false, pivots: integers(pivots, n), b };
        let inverse = Inverse { system, info: Batch::scalar(Place::Strided(info, 1), I32) };
        call.queue.launch(element.domain(), if n == 0 { 0 } else { count }, inverse)
    }

    #[export(
        cublasSgeqrfBatched = F32, cublasDgeqrfBatched = F64, cublasCgeqrfBatched = C32, cublasZgeqrfBatched = C64,
    )]
    fn geqrf(
        call: &Call, element: Type, m: Int, n: Int, a: Pointer, lda: Int, taus: Pointer, fault: Out<i32>, count: Int,
    ) -> Result {
        check(fault, &[(1, m, 0), (2, n, 0), (4, lda, m.max(1)), (7, count, 0)])?;
        let [m, n, count] = sizes([m, n, count])?;
        let taus = Batch::vector(Place::Listed(taus), element, m.min(n), 1);
        let qr = Qr { a: listed(a, element, [m, n], lda)?, taus };
        call.queue.launch(element.domain(), if m == 0 || n == 0 { 0 } else { count }, qr)
    }

    #[export(cublasSgelsBatched = F32, cublasDgelsBatched = F64, cublasCgelsBatched = C32, cublasZgelsBatched = C64)]
    fn gels(
        call: &Call, element: Type, operation: Operation, m: Int, n: Int, columns: Int, a: Pointer, lda: Int,
        b: Pointer, ldb: Int, fault: Out<i32>, info: Pointer, count: Int,
    ) -> Result {
        let rows = m.max(1);
        check(fault, &[(2, m, 0), (3, n, 0), (4, columns, 0), (6, lda, rows), (8, ldb, rows), (11, count, 0)])?;
        let [m, n, columns, count] = sizes([m, n, columns, count])?;
        if operation != Operation::NONE || m < n {
            return Err(unsupported("as in NVIDIA's library, a matrix that is transposed, or wider than it is high"));
        }
        let (a, b) = (listed(a, element, [m, n], lda)?, listed(b, element, [m, columns], ldb)?);
        let problem = LeastSquares { a, b, info: integers(info, 1) };
        call.queue.launch(element.domain(), if n == 0 || columns == 0 { 0 } else { count }, problem)
    }
}

fn listed(array: Pointer, element: Type, size: [usize; 2], leading: Int) -> Result<Batch> {
    Batch::columns(Place::Listed(array), element, size, leading)
}

/// So many for each matrix, unless the pointer is null.
fn integers(pointer: Pointer, length: usize) -> Option<Batch> {
    (!pointer.is_null()).then(|| Batch::vector(Place::Strided(pointer, length as i64), I32, length, 1))
}

/// Each argument has its position after the handle, its value and its least value. As in LAPACK, `fault` gets zero,
/// or minus the position of the first that is too small.
fn check(fault: Out<i32>, arguments: &[(i32, Int, Int)]) -> Result {
    let position = arguments.iter().find(|(_, value, least)| value < least).map_or(0, |argument| argument.0);
    fault.set(-position)?;
    require(position == 0, format_args!("argument {position} is too small"))
}
