//! Level 2: a matrix and vectors.

use super::Int;
use super::arguments::{Diagonal, Fill, Kind, Operation, sizes};
use super::handle::Call;
use super::level3::{add_both_products, mirrored, scale_type};
use crate::batch::{Batch, Factor, Place, Pointer};
use crate::element::Type::{self, BF16, C32, C64, F16, F32, F64};
use crate::error::{Result, require};
use crate::matrix::Structure::{Hermitian, Symmetric};
use crate::routines::product::Product;
use crate::routines::triangular::{Action, Triangular};

/// What is done with a triangular matrix and a vector.
enum Task {
    Multiply,
    Solve,
}

functions! {
    #[export_with_64(cublasSgemv_v2 = F32, cublasDgemv_v2 = F64, cublasCgemv_v2 = C32, cublasZgemv_v2 = C64)]
    fn gemv(
        call: &Call, element: Type, operation: Operation, m: Int, n: Int, alpha: Pointer, a: Pointer, lda: Int,
        x: Pointer, inc_x: Int, beta: Pointer, y: Pointer, inc_y: Int,
    ) -> Result {
        let operands = [(a.into(), lda), (x.into(), inc_x), (y.into(), inc_y)];
        general(call, [element; 2], operation, [m, n, 1], [alpha, beta], operands)
    }

    // The types are those of the inputs and of the result.
    #[export_with_64(
        cublasSgemvBatched = [F32; 2], cublasDgemvBatched = [F64; 2], cublasCgemvBatched = [C32; 2],
        cublasZgemvBatched = [C64; 2], cublasHSHgemvBatched = [F16; 2], cublasHSSgemvBatched = [F16, F32],
        cublasTSTgemvBatched = [BF16; 2], cublasTSSgemvBatched = [BF16, F32],
    )]
    fn gemv_listed(
        call: &Call, types: [Type; 2], operation: Operation, m: Int, n: Int, alpha: Pointer, a: Pointer, lda: Int,
        x: Pointer, inc_x: Int, beta: Pointer, y: Pointer, inc_y: Int, count: Int,
    ) -> Result {
        let operands = [(Place::Listed(a), lda), (Place::Listed(x), inc_x), (Place::Listed(y), inc_y)];
        general(call, types, operation, [m, n, count], [alpha, beta], operands)
    }

    #[export_with_64(
        cublasSgemvStridedBatched = [F32; 2], cublasDgemvStridedBatched = [F64; 2],
        cublasCgemvStridedBatched = [C32; 2], cublasZgemvStridedBatched = [C64; 2],
        cublasHSHgemvStridedBatched = [F16; 2], cublasHSSgemvStridedBatched = [F16, F32],
        cublasTSTgemvStridedBatched = [BF16; 2], cublasTSSgemvStridedBatched = [BF16, F32],
    )]
    fn gemv_strided(
        call: &Call, types: [Type; 2], operation: Operation, m: Int, n: Int, alpha: Pointer, a: Pointer, lda: Int,
        stride_a: i64, x: Pointer, inc_x: Int, stride_x: i64, beta: Pointer, y: Pointer, inc_y: Int,
        stride_y: i64, count: Int,
    ) -> Result {
        let [a, x, y] = [Place::Strided(a, stride_a), Place::Strided(x, stride_x), Place::Strided(y, stride_y)];
        general(call, types, operation, [m, n, count], [alpha, beta], [(a, lda), (x, inc_x), (y, inc_y)])
    }

    #[export_with_64(
        cublasSsymv_v2 = (F32, Symmetric), cublasDsymv_v2 = (F64, Symmetric), cublasCsymv_v2 = (C32, Symmetric),
        cublasZsymv_v2 = (C64, Symmetric), cublasChemv_v2 = (C32, Hermitian), cublasZhemv_v2 = (C64, Hermitian),
    )]
    fn symv(
        call: &Call, kind: Kind, fill: Fill, n: Int, alpha: Pointer, a: Pointer, lda: Int, x: Pointer, inc_x: Int,
        beta: Pointer, y: Pointer, inc_y: Int,
    ) -> Result {
        let ([n], (element, _)) = (sizes([n])?, kind);
        let (a, x, y) = (fill.of(a, kind, n, lda)?, vector(x, element, n, inc_x)?, vector(y, element, n, inc_y)?);
        let product = Product::new(call.factor(alpha, element)?, a, x, call.factor(beta, element)?, y);
        product.launch(&call.queue, element.domain(), 1)
    }

    #[export_with_64(
        cublasStrmv_v2 = (F32, Task::Multiply),
        cublasDtrmv_v2 = (F64, Task::Multiply),
        cublasCtrmv_v2 = (C32, Task::Multiply),
        cublasZtrmv_v2 = (C64, Task::Multiply),
        cublasStrsv_v2 = (F32, Task::Solve),
        cublasDtrsv_v2 = (F64, Task::Solve),
        cublasCtrsv_v2 = (C32, Task::Solve),
        cublasZtrsv_v2 = (C64, Task::Solve),
    )]
    fn triangular(
        call: &Call, (element, task): (Type, Task), fill: Fill, operation: Operation, diagonal: Diagonal, n: Int,
        a: Pointer, lda: Int, x: Pointer, inc_x: Int,
    ) -> Result {
        let [n] = sizes([n])?;
        let (a, x) = (operation.apply(fill.of(a, diagonal.kind(element)?, n, lda)?)?, vector(x, element, n, inc_x)?);
        let action = match task {
            Task::Multiply => Action::Multiply(x),
            Task::Solve => Action::Solve,
        };
        call.launch(element, Triangular { action, alpha: Factor::ONE, a, result: x })
    }

    // The operation is that on `y`.
    #[export_with_64(
        cublasSger_v2 = (F32, Operation::TRANSPOSE), cublasDger_v2 = (F64, Operation::TRANSPOSE),
        cublasCgeru_v2 = (C32, Operation::TRANSPOSE), cublasZgeru_v2 = (C64, Operation::TRANSPOSE),
        cublasCgerc_v2 = (C32, Operation::ADJOINT), cublasZgerc_v2 = (C64, Operation::ADJOINT),
    )]
    fn ger(
        call: &Call, (element, operation): (Type, Operation), m: Int, n: Int, alpha: Pointer, x: Pointer,
        inc_x: Int, y: Pointer, inc_y: Int, a: Pointer, lda: Int,
    ) -> Result {
        let [m, n] = sizes([m, n])?;
        let (x, y) = (vector(x, element, m, inc_x)?, operation.apply(vector(y, element, n, inc_y)?)?);
        let a = Batch::columns(a, element, [m, n], lda)?;
        Product::new(call.factor(alpha, element)?, x, y, Factor::ONE, a).launch(&call.queue, element.domain(), 1)
    }

    #[export_with_64(
        cublasSsyr_v2 = (F32, Symmetric), cublasDsyr_v2 = (F64, Symmetric), cublasCsyr_v2 = (C32, Symmetric),
        cublasZsyr_v2 = (C64, Symmetric), cublasCher_v2 = (C32, Hermitian), cublasZher_v2 = (C64, Hermitian),
    )]
    fn syr(
        call: &Call, kind: Kind, fill: Fill, n: Int, alpha: Pointer, x: Pointer, inc_x: Int, a: Pointer, lda: Int,
    ) -> Result {
        let ([n], alpha) = (sizes([n])?, call.factor(alpha, scale_type(kind))?);
        let (x, a) = (vector(x, kind.0, n, inc_x)?, fill.of(a, kind, n, lda)?);
        Product::new(alpha, x, mirrored(kind, x), Factor::ONE, a).launch(&call.queue, kind.0.domain(), 1)
    }

    #[export_with_64(
        cublasSsyr2_v2 = (F32, Symmetric), cublasDsyr2_v2 = (F64, Symmetric), cublasCsyr2_v2 = (C32, Symmetric),
        cublasZsyr2_v2 = (C64, Symmetric), cublasCher2_v2 = (C32, Hermitian), cublasZher2_v2 = (C64, Hermitian),
    )]
    fn syr2(
        call: &Call, kind: Kind, fill: Fill, n: Int, alpha: Pointer, x: Pointer, inc_x: Int, y: Pointer,
        inc_y: Int, a: Pointer, lda: Int,
    ) -> Result {
        let [n] = sizes([n])?;
        let vectors = [vector(x, kind.0, n, inc_x)?, vector(y, kind.0, n, inc_y)?];
        add_both_products(call, kind, call.factor(alpha, kind.0)?, vectors, Factor::ONE, fill.of(a, kind, n, lda)?)
    }
}

fn vector(place: impl Into<Place>, element: Type, length: usize, stride: Int) -> Result<Batch> {
    require(stride != 0, "the stride of a vector is zero")?;
    Ok(Batch::vector(place, element, length, stride))
}

/// Each operand has its leading dimension or its stride.
fn general(
    call: &Call,
    [input, result]: [Type; 2],
    operation: Operation,
    m_n_count: [Int; 3],
    [alpha, beta]: [Pointer; 2],
    [a, x, y]: [(Place, Int); 3],
) -> Result {
    let [m, n, count] = sizes(m_n_count)?;
    let a = operation.apply(Batch::columns(a.0, input, [m, n], a.1)?)?;
    let (x, y) = (vector(x.0, input, a.size()[1], x.1)?, vector(y.0, result, a.size()[0], y.1)?);
    let scale = if result.size() == 2 { F32 } else { result };
    let product = Product::new(call.factor(alpha, scale)?, a, x, call.factor(beta, scale)?, y);
    // Unlike in a product of matrices, an empty `a` leaves `y` unscaled.
    product.launch(&call.queue, scale.domain(), if m == 0 || n == 0 { 0 } else { count })
}
