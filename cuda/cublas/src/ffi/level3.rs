//! The rest of level 3, and NVIDIA's two elementwise extensions.

use super::Int;
use super::arguments::{Diagonal, Fill, Kind, Operation, Side, sizes};
use super::handle::Call;
use crate::batch::{Batch, Factor, Place, Pointer};
use crate::element::Type::{self, C32, C64, F32, F64};
use crate::error::{Result, require};
use crate::matrix::Structure::{Hermitian, Symmetric};
use crate::routines::elementwise::{Assignment, Formula, Term};
use crate::routines::product::Product;
use crate::routines::triangular::{Action, Triangular};

functions! {
    #[export_with_64(
        cublasSsymm_v2 = (F32, Symmetric), cublasDsymm_v2 = (F64, Symmetric), cublasCsymm_v2 = (C32, Symmetric),
        cublasZsymm_v2 = (C64, Symmetric), cublasChemm_v2 = (C32, Hermitian), cublasZhemm_v2 = (C64, Hermitian),
    )]
    fn symm(
        call: &Call, kind: Kind, side: Side, fill: Fill, m: Int, n: Int, alpha: Pointer, a: Pointer, lda: Int,
        b: Pointer, ldb: Int, beta: Pointer, c: Pointer, ldc: Int,
    ) -> Result {
        let (size, (element, _)) = (sizes([m, n])?, kind);
        let b = side.as_left(Batch::columns(b, element, size, ldb)?)?;
        let c = side.as_left(Batch::columns(c, element, size, ldc)?)?;
        let a = side.as_left(fill.of(a, kind, b.size()[0], lda)?)?;
        let product = Product::new(call.factor(alpha, element)?, a, b, call.factor(beta, element)?, c);
        product.launch(&call.queue, element.domain(), 1)
    }

    #[export_with_64(
        cublasSsyrk_v2 = (F32, Symmetric), cublasDsyrk_v2 = (F64, Symmetric), cublasCsyrk_v2 = (C32, Symmetric),
        cublasZsyrk_v2 = (C64, Symmetric), cublasCherk_v2 = (C32, Hermitian), cublasZherk_v2 = (C64, Hermitian),
    )]
    fn syrk(
        call: &Call, kind: Kind, fill: Fill, operation: Operation, n: Int, k: Int, alpha: Pointer, a: Pointer,
        lda: Int, beta: Pointer, c: Pointer, ldc: Int,
    ) -> Result {
        let ([n, k], scale) = (sizes([n, k])?, scale_type(kind));
        let (a, c) = (update(kind, operation, a, [n, k], lda)?, fill.of(c, kind, n, ldc)?);
        let product = Product::new(call.factor(alpha, scale)?, a, mirrored(kind, a), call.factor(beta, scale)?, c);
        product.launch(&call.queue, kind.0.domain(), 1)
    }

    #[export_with_64(
        cublasSsyrkx = (F32, Symmetric), cublasDsyrkx = (F64, Symmetric), cublasCsyrkx = (C32, Symmetric),
        cublasZsyrkx = (C64, Symmetric), cublasCherkx = (C32, Hermitian), cublasZherkx = (C64, Hermitian),
    )]
    fn syrkx(
        call: &Call, kind: Kind, fill: Fill, operation: Operation, n: Int, k: Int, alpha: Pointer, a: Pointer,
        lda: Int, b: Pointer, ldb: Int, beta: Pointer, c: Pointer, ldc: Int,
    ) -> Result {
        let [n, k] = sizes([n, k])?;
        let [a, b] = [update(kind, operation, a, [n, k], lda)?, update(kind, operation, b, [n, k], ldb)?];
        let [alpha, beta] = [call.factor(alpha, kind.0)?, call.factor(beta, scale_type(kind))?];
        let product = Product::new(alpha, a, mirrored(kind, b), beta, fill.of(c, kind, n, ldc)?);
        product.launch(&call.queue, kind.0.domain(), 1)
    }

    #[export_with_64(
        cublasSsyr2k_v2 = (F32, Symmetric), cublasDsyr2k_v2 = (F64, Symmetric), cublasCsyr2k_v2 = (C32, Symmetric),
        cublasZsyr2k_v2 = (C64, Symmetric), cublasCher2k_v2 = (C32, Hermitian), cublasZher2k_v2 = (C64, Hermitian),
    )]
    fn syr2k(
        call: &Call, kind: Kind, fill: Fill, operation: Operation, n: Int, k: Int, alpha: Pointer, a: Pointer,
        lda: Int, b: Pointer, ldb: Int, beta: Pointer, c: Pointer, ldc: Int,
    ) -> Result {
        let [n, k] = sizes([n, k])?;
        let pair = [update(kind, operation, a, [n, k], lda)?, update(kind, operation, b, [n, k], ldb)?];
        let [alpha, beta] = [call.factor(alpha, kind.0)?, call.factor(beta, scale_type(kind))?];
        add_both_products(call, kind, alpha, pair, beta, fill.of(c, kind, n, ldc)?)
    }

    #[export_with_64(cublasStrmm_v2 = F32, cublasDtrmm_v2 = F64, cublasCtrmm_v2 = C32, cublasZtrmm_v2 = C64)]
    fn trmm(
        call: &Call, element: Type, side: Side, fill: Fill, operation: Operation, diagonal: Diagonal, m: Int,
        n: Int, alpha: Pointer, a: Pointer, lda: Int, b: Pointer, ldb: Int, c: Pointer, ldc: Int,
    ) -> Result {
        let size = sizes([m, n])?;
        let b = side.as_left(Batch::columns(b, element, size, ldb)?)?;
        let c = side.as_left(Batch::columns(c, element, size, ldc)?)?;
        let a = side.as_left(operation.apply(fill.of(a, diagonal.kind(element)?, b.size()[0], lda)?)?)?;
        let alpha = call.factor(alpha, element)?;
        call.launch(element, Triangular { action: Action::Multiply(b), alpha, a, result: c })
    }

    #[export_with_64(cublasStrsm_v2 = F32, cublasDtrsm_v2 = F64, cublasCtrsm_v2 = C32, cublasZtrsm_v2 = C64)]
    fn trsm(
        call: &Call, element: Type, side: Side, fill: Fill, operation: Operation, diagonal: Diagonal, m: Int,
        n: Int, alpha: Pointer, a: Pointer, lda: Int, b: Pointer, ldb: Int,
    ) -> Result {
        let form = (side, fill, operation, diagonal);
        solve(call, element, form, [m, n, 1], alpha, [(a.into(), lda), (b.into(), ldb)])
    }

    #[export_with_64(
        cublasStrsmBatched = F32, cublasDtrsmBatched = F64, cublasCtrsmBatched = C32, cublasZtrsmBatched = C64,
    )]
    fn trsm_listed(
        call: &Call, element: Type, side: Side, fill: Fill, operation: Operation, diagonal: Diagonal, m: Int,
        n: Int, alpha: Pointer, a: Pointer, lda: Int, b: Pointer, ldb: Int, count: Int,
    ) -> Result {
        let form = (side, fill, operation, diagonal);
        solve(call, element, form, [m, n, count], alpha, [(Place::Listed(a), lda), (Place::Listed(b), ldb)])
    }

    #[export_with_64(cublasSgeam = F32, cublasDgeam = F64, cublasCgeam = C32, cublasZgeam = C64)]
    fn geam(
        call: &Call, element: Type, op_a: Operation, op_b: Operation, m: Int, n: Int, alpha: Pointer, a: Pointer,
        lda: Int, beta: Pointer, b: Pointer, ldb: Int, c: Pointer, ldc: Int,
    ) -> Result {
        let size = sizes([m, n])?;
        let term = |factor, operation: Operation, matrix: Pointer, leading| {
            let is_apart = matrix.is_null() || matrix.address() != c.address();
            let is_same = operation == Operation::NONE && leading == ldc;
            require(is_apart || is_same, "the result replaces an operand that has another layout")?;
            Ok(Term::new(call.factor(factor, element)?, operation.of(matrix, element, size, leading)?))
        };
        let formula = Formula::Sum([term(alpha, op_a, a, lda)?, term(beta, op_b, b, ldb)?]);
        call.launch(element, Assignment { target: Batch::columns(c, element, size, ldc)?, formula })
    }

    #[export_with_64(cublasSdgmm = F32, cublasDdgmm = F64, cublasCdgmm = C32, cublasZdgmm = C64)]
    fn dgmm(
        call: &Call, element: Type, side: Side, m: Int, n: Int, a: Pointer, lda: Int, x: Pointer, inc_x: Int,
        c: Pointer, ldc: Int,
    ) -> Result {
        let size = sizes([m, n])?;
        let (a, target) = (Batch::columns(a, element, size, lda)?, Batch::columns(c, element, size, ldc)?);
        let [length, others] = side.as_left(a)?.size();
        let x = side.as_left(Batch::vector(x, element, length, inc_x).repeated(others))?;
        call.launch(element, Assignment { target, formula: Formula::Multiple(Term::new(Factor::Elementwise(x), a)) })
    }
}

/// The type of a factor by which a matrix of this kind stays one.
pub fn scale_type((element, structure): Kind) -> Type {
    if structure == Hermitian { element.real() } else { element }
}

/// The transpose or the adjoint, whichever leaves a matrix of this kind as it is.
pub fn mirrored((_, structure): Kind, matrix: Batch) -> Batch {
    if structure == Hermitian { matrix.transposed().conjugated() } else { matrix.transposed() }
}

/// `c = beta * c + p + mirrored(p)`, where `p = alpha * a * mirrored(b)`.
pub fn add_both_products(
    call: &Call,
    kind: Kind,
    alpha: Factor,
    [a, b]: [Batch; 2],
    beta: Factor,
    c: Batch,
) -> Result {
    Product::new(alpha, a, mirrored(kind, b), beta, c).launch(&call.queue, kind.0.domain(), 1)?;
    let alpha = if kind.1 == Hermitian { alpha.conjugated() } else { alpha };
    Product::new(alpha, b, mirrored(kind, a), Factor::ONE, c).launch(&call.queue, kind.0.domain(), 1)
}

/// An operand of an update of rank k.
fn update(
    kind: Kind,
    operation: Operation,
    matrix: Pointer,
    size: [usize; 2],
    leading: Int,
) -> Result<Batch> {
    let unfit = if kind.1 == Hermitian { Operation::TRANSPOSE } else { Operation::ADJOINT };
    require(operation != unfit || !kind.0.is_complex(), "the operation does not keep the result's symmetry")?;
    operation.of(matrix, kind.0, size, leading)
}

fn solve(
    call: &Call,
    element: Type,
    (side, fill, operation, diagonal): (Side, Fill, Operation, Diagonal),
    m_n_count: [Int; 3],
    alpha: Pointer,
    [a, b]: [(Place, Int); 2],
) -> Result {
    let [m, n, count] = sizes(m_n_count)?;
    let b = side.as_left(Batch::columns(b.0, element, [m, n], b.1)?)?;
    let a = side.as_left(operation.apply(fill.of(a.0, diagonal.kind(element)?, b.size()[0], a.1)?)?)?;
    let system = Triangular { action: Action::Solve, alpha: call.factor(alpha, element)?, a, result: b };
    call.queue.launch(element.domain(), count, system)
}
