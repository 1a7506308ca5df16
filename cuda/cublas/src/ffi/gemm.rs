//! The general product of matrices, in all its forms.

use super::Int;
use super::arguments::{DataType, Operation, sizes};
use super::compute::{Arithmetic, Compute};
use super::handle::Call;
use crate::batch::{Batch, Place, Pointer};
use crate::element::Type::{self, C32, C64, F16, F32, F64, I8};
use crate::error::{Result, unsupported};
use crate::routines::product::Product;

functions! {
    #[export_with_64(
        cublasHgemm = F16, cublasSgemm_v2 = F32, cublasDgemm_v2 = F64, cublasCgemm_v2 = C32, cublasZgemm_v2 = C64,
        cublasCgemm3m = C32, cublasZgemm3m = C64,
    )]
    fn single(
        call: &Call, element: Type, op_a: Operation, op_b: Operation, m: Int, n: Int, k: Int, alpha: Pointer,
        a: Pointer, lda: Int, b: Pointer, ldb: Int, beta: Pointer, c: Pointer, ldc: Int,
    ) -> Result {
        strided(call, element, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1)
    }

    #[export_with_64(
        cublasHgemmStridedBatched = F16, cublasSgemmStridedBatched = F32, cublasDgemmStridedBatched = F64,
        cublasCgemmStridedBatched = C32, cublasZgemmStridedBatched = C64, cublasCgemm3mStridedBatched = C32,
    )]
    fn strided(
        call: &Call, element: Type, op_a: Operation, op_b: Operation, m: Int, n: Int, k: Int, alpha: Pointer,
        a: Pointer, lda: Int, stride_a: i64, b: Pointer, ldb: Int, stride_b: i64, beta: Pointer, c: Pointer,
        ldc: Int, stride_c: i64, count: Int,
    ) -> Result {
        let [a, b, c] = [Place::Strided(a, stride_a), Place::Strided(b, stride_b), Place::Strided(c, stride_c)];
        let matrices = [(a, lda), (b, ldb), (c, ldc)];
        multiply(call, Types::all(element), [op_a, op_b], [m, n, k, count], [alpha, beta], matrices)
    }

    #[export_with_64(
        cublasHgemmBatched = F16, cublasSgemmBatched = F32, cublasDgemmBatched = F64, cublasCgemmBatched = C32,
        cublasZgemmBatched = C64, cublasCgemm3mBatched = C32,
    )]
    fn listed(
        call: &Call, element: Type, op_a: Operation, op_b: Operation, m: Int, n: Int, k: Int, alpha: Pointer,
        a: Pointer, lda: Int, b: Pointer, ldb: Int, beta: Pointer, c: Pointer, ldc: Int, count: Int,
    ) -> Result {
        let matrices = [(Place::Listed(a), lda), (Place::Listed(b), ldb), (Place::Listed(c), ldc)];
        multiply(call, Types::all(element), [op_a, op_b], [m, n, k, count], [alpha, beta], matrices)
    }

    // The type is that of `alpha` and `beta`.
    #[export_with_64(cublasSgemmEx = F32, cublasCgemmEx = C32, cublasCgemm3mEx = C32)]
    fn single_precision(
        call: &Call, scale: Type, op_a: Operation, op_b: Operation, m: Int, n: Int, k: Int, alpha: Pointer,
        a: Pointer, a_type: DataType, lda: Int, b: Pointer, b_type: DataType, ldb: Int, beta: Pointer, c: Pointer,
        c_type: DataType, ldc: Int,
    ) -> Result {
        let types = Types::mixed([a_type, b_type, c_type], Compute::Single)?;
        if types.arithmetic.scale != scale {
            return Err(unsupported(format_args!("matrices of {:?}", types.elements)));
        }
        let matrices = [(a.into(), lda), (b.into(), ldb), (c.into(), ldc)];
        multiply(call, types, [op_a, op_b], [m, n, k, 1], [alpha, beta], matrices)
    }

    #[export_with_64(cublasGemmEx)]
    fn single_ex(
        call: &Call, op_a: Operation, op_b: Operation, m: Int, n: Int, k: Int, alpha: Pointer, a: Pointer,
        a_type: DataType, lda: Int, b: Pointer, b_type: DataType, ldb: Int, beta: Pointer, c: Pointer,
        c_type: DataType, ldc: Int, compute: i32, _algorithm: i32,
    ) -> Result {
        let types = Types::mixed([a_type, b_type, c_type], Compute::decode(compute)?)?;
        let matrices = [(a.into(), lda), (b.into(), ldb), (c.into(), ldc)];
        multiply(call, types, [op_a, op_b], [m, n, k, 1], [alpha, beta], matrices)
    }

    #[export_with_64(cublasGemmStridedBatchedEx)]
    fn strided_ex(
        call: &Call, op_a: Operation, op_b: Operation, m: Int, n: Int, k: Int, alpha: Pointer, a: Pointer,
        a_type: DataType, lda: Int, stride_a: i64, b: Pointer, b_type: DataType, ldb: Int, stride_b: i64,
        beta: Pointer, c: Pointer, c_type: DataType, ldc: Int, stride_c: i64, count: Int, compute: i32,
        _algorithm: i32,
    ) -> Result {
        let types = Types::mixed([a_type, b_type, c_type], Compute::decode(compute)?)?;
        let [a, b, c] = [Place::Strided(a, stride_a), Place::Strided(b, stride_b), Place::Strided(c, stride_c)];
        multiply(call, types, [op_a, op_b], [m, n, k, count], [alpha, beta], [(a, lda), (b, ldb), (c, ldc)])
    }

    #[export_with_64(cublasGemmBatchedEx)]
    fn listed_ex(
        call: &Call, op_a: Operation, op_b: Operation, m: Int, n: Int, k: Int, alpha: Pointer, a: Pointer,
        a_type: DataType, lda: Int, b: Pointer, b_type: DataType, ldb: Int, beta: Pointer, c: Pointer,
        c_type: DataType, ldc: Int, count: Int, compute: i32, _algorithm: i32,
    ) -> Result {
        let types = Types::mixed([a_type, b_type, c_type], Compute::decode(compute)?)?;
        let matrices = [(Place::Listed(a), lda), (Place::Listed(b), ldb), (Place::Listed(c), ldc)];
        multiply(call, types, [op_a, op_b], [m, n, k, count], [alpha, beta], matrices)
    }
}

struct Types {
    /// Those of `a`, `b` and `c`.
    elements: [Type; 3],
    arithmetic: Arithmetic,
}

impl Types {
    fn all(element: Type) -> Self {
        Self { elements: [element; 3], arithmetic: Arithmetic::of(element) }
    }

    fn mixed([a, b, c]: [DataType; 3], compute: Compute) -> Result<Self> {
        let elements = [a.get()?, b.get()?, c.get()?];
        if elements[0].is_fp8() || elements[2] == I8 {
            return Err(unsupported(format_args!("only cuBLASLt takes matrices of {elements:?}")));
        }
        Ok(Self { elements, arithmetic: compute.arithmetic(elements)? })
    }
}

/// Each matrix has its leading dimension.
fn multiply(
    call: &Call,
    Types { elements, arithmetic: Arithmetic { domain, scale } }: Types,
    [op_a, op_b]: [Operation; 2],
    m_n_k_count: [Int; 4],
    [alpha, beta]: [Pointer; 2],
    [a, b, c]: [(Place, Int); 3],
) -> Result {
    let [m, n, k, count] = sizes(m_n_k_count)?;
    let (a, b) = (op_a.of(a.0, elements[0], [m, k], a.1)?, op_b.of(b.0, elements[1], [k, n], b.1)?);
    let c = Batch::columns(c.0, elements[2], [m, n], c.1)?;
    Product::new(call.factor(alpha, scale)?, a, b, call.factor(beta, scale)?, c).launch(
        &call.queue,
        domain,
        count,
    )
}
