// Level 3.

#include "support.h"

// A matrix that has this size after the operation.
static Matrix operand(cudaDataType type, cublasOperation_t operation, int rows, int columns) {
    return operation == N ? Matrix(type, rows, columns) : Matrix(type, columns, rows);
}

static void general(cudaDataType type, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k) {
    Matrix a = operand(type, op_a, m, k), b = operand(type, op_b, k, n), c(type, m, n);
    Scalar alpha(type, {0.5, -2}), beta(type, {-1, 0.25});
    View expected = alpha.value() * (apply(op_a, a) * apply(op_b, b)) + beta.value() * snapshot(c);
    BLAS(type, gemm, op_a, op_b, m, n, k, alpha, a, a.ld, b, b.ld, beta, c, c.ld);
    REQUIRE(c.is(expected));
}

static void mixed(cudaDataType input, cudaDataType result, cudaDataType scale, cublasComputeType_t compute, int k) {
    Matrix a(input, k, 21), b(input, k, 70), c(result, 21, 70);
    Scalar alpha(scale, 2), beta(scale, -1);
    View expected = 2.0 * (apply(T, a) * b) + -1.0 * snapshot(c);
    OK(cublasGemmEx(handle, T, N, 21, 70, k, alpha, a, input, a.ld, b, input, b.ld, beta, c, result, c.ld, compute,
                    CUBLAS_GEMM_DEFAULT));
    REQUIRE(c.is(expected));
}

static View columns(View a, int first, int count) {
    return {a.rows, count, [=](int i, int j) { return a.at(i, first + j); }};
}

static void batches(cudaDataType type) {
    Matrix a(type, 5, 8), b(type, 4, 3), other(type, 4, 3), c(type, 5, 6), first(type, 5, 3), second(type, 5, 3);
    Scalar one(type, 1), zero(type, 0);
    BLAS(type, gemmStridedBatched, N, N, 5, 3, 4, one, a, a.ld, 4 * a.ld, b, b.ld, 0, zero, c, c.ld, 3 * c.ld, 2);
    for (int i : {0, 1}) REQUIRE(agree(columns(c, 3 * i, 3), columns(a, 4 * i, 4) * b, 0));
    // A stride may lead to another allocation.
    auto apart = [size = intptr_t(size_of(type))](const Matrix &from, const Matrix &to) {
        return (intptr_t(to.data) - intptr_t(from.data)) / size;
    };
    BLAS(type, gemmStridedBatched, N, N, 5, 3, 4, one, a, a.ld, 0, other, b.ld, apart(other, b), zero, first, first.ld,
         apart(first, second), 2);
    REQUIRE(first.is(columns(a, 0, 4) * other) && second.is(columns(a, 0, 4) * b));
    Pair as(a, a), bs(b, other), cs(first, second);
    BLAS(type, gemmBatched_64, N, N, 5, 3, 4, one, as, a.ld, bs, b.ld, zero, cs, first.ld, 2);
    REQUIRE(first.is(columns(a, 0, 4) * b) && second.is(columns(a, 0, 4) * other));
}

// What a factor of zero multiplies is not read.
static void zero_factors() {
    Matrix a(CUDA_R_32F, 3, 3), c(CUDA_R_32F, 3, 3);
    float zero = 0, two = 2, infinity = INFINITY;
    c.assign(NAN * View(a));
    OK(cublasSgemm(handle, N, N, 3, 3, 3, &two, a, a.ld, a, a.ld, &zero, c, c.ld));
    OK(cublasSgemm(handle, N, N, 3, 3, 3, &zero, nullptr, 3, nullptr, 3, &two, c, c.ld));
    OK(cublasSgemm(handle, N, N, 3, 3, 0, &infinity, nullptr, 3, nullptr, 1, &two, c, c.ld));
    OK(cublasSgemm(handle, N, N, 0, 3, 3, &two, nullptr, 1, nullptr, 3, &two, nullptr, 1));
    REQUIRE(c.is(8.0 * View(a) * a));
}

static void symmetric(cudaDataType type, cublasFillMode_t fill, int n) {
    Matrix a(type, n, n), b(type, n, 5), other(type, n, 5), c(type, n, 5), wide(type, 5, n);
    Scalar alpha(type, {0.5, -2}), zero(type, 0), ratio(real(type), 0.75);
    BLAS(type, symm, LEFT, fill, n, 5, alpha, a, a.ld, b, b.ld, zero, c, c.ld);
    REQUIRE(c.is(alpha.value() * whole(a, fill, T) * b));
    Matrix result(type, 5, n);
    HERMITIAN(type, symm, hemm, RIGHT, fill, 5, n, alpha, a, a.ld, wide, wide.ld, zero, result, result.ld);
    REQUIRE(result.is(alpha.value() * View(wide) * whole(a, fill, H)));

    View old = snapshot(a), half = alpha.value() * View(b) * apply(H, other);
    BLAS(type, syrk, fill, T, n, 5, alpha, wide, wide.ld, alpha, a, a.ld);
    REQUIRE(a.is(halves(fill, alpha.value() * (apply(T, wide) * wide + old), old)));
    a.assign(old);
    HERMITIAN(type, syrk, herk, fill, N, n, 5, ratio, b, b.ld, ratio, a, a.ld);
    REQUIRE(a.is(halves(fill, 0.75 * (View(b) * apply(H, b) + whole(old, fill, H)), old)));
    a.assign(old);
    HERMITIAN(type, syr2k, her2k, fill, N, n, 5, alpha, b, b.ld, other, other.ld, ratio, a, a.ld);
    REQUIRE(a.is(halves(fill, half + apply(H, half) + 0.75 * whole(old, fill, H), old)));
}

// Multiplies in place, and then solves for what was there.
static void triangular(cudaDataType type, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t operation,
                       cublasDiagType_t diagonal, int m, int n) {
    int order = side == LEFT ? m : n;
    Matrix a(type, order, order), b(type, m, n);
    a.assign({order, order, [&](int i, int j) { return i == j ? Number(2, 1) : a.get(i, j) / 32.0; }});
    Scalar alpha(type, 4), inverse(type, 0.25);
    View old = snapshot(b), factor = apply(operation, whole(a, fill, N, diagonal == CUBLAS_DIAG_UNIT));
    BLAS(type, trmm, side, fill, operation, diagonal, m, n, alpha, a, a.ld, b, b.ld, b, b.ld);
    REQUIRE(b.is(4.0 * (side == LEFT ? factor * old : old * factor)));
    BLAS(type, trsm, side, fill, operation, diagonal, m, n, inverse, a, a.ld, b, b.ld);
    REQUIRE(b.is(old));
}

// Only the last row of the product depends on that of `b`.
static void infinite_last_row(int order) {
    Matrix a(CUDA_R_32F, order, order), b(CUDA_R_32F, order, 2), c(CUDA_R_32F, order, 2);
    View expected = whole(a, LOWER, N, true) * b;
    float one = 1;
    b.set(order - 1, 0, INFINITY);
    OK(cublasStrmm(handle, LEFT, LOWER, N, CUBLAS_DIAG_UNIT, order, 2, &one, a, a.ld, b, b.ld, c, c.ld));
    REQUIRE(agree({order - 1, 2, View(c).at}, {order - 1, 2, expected.at}, 0));
    REQUIRE(c.get(order - 1, 0).real() == INFINITY);
}

// Programs transpose any words so.
static void negative_zero() {
    Scalar a(CUDA_R_32F, -0.0), c(CUDA_R_32F, 1);
    float one = 1, zero = 0;
    OK(cublasSgeam(handle, T, N, 1, 1, &one, a, 1, &zero, nullptr, 1, c, 1));
    REQUIRE(c.is(a) && std::signbit(c.value().real()));
    OK(cublasSgeam(handle, T, N, 1, 1, &zero, a, 1, &zero, nullptr, 1, c, 1));
    REQUIRE(c.is(a) && !std::signbit(c.value().real()));
}

static void elementwise(cudaDataType type) {
    Matrix a(type, 6, 40), b(type, 40, 6), c(type, 6, 40), x(type, 1, 40, 1);
    Scalar alpha(type, {0.5, -2}), beta(type, {-1, 0.25});
    BLAS(type, geam, N, H, 6, 40, alpha, a, a.ld, beta, b, b.ld, c, c.ld);
    REQUIRE(c.is(alpha.value() * View(a) + beta.value() * apply(H, b)));
    for (auto side : SIDES) {
        BLAS(type, dgmm, side, 6, 40, a, a.ld, x, 2, c, c.ld);
        REQUIRE(c.is({6, 40, [&](int i, int j) { return a.get(i, j) * x.get(0, side == LEFT ? i : j); }}));
    }
}

void matrices() {
    for (auto type : TYPES) {
        for (auto op_a : OPERATIONS)
            for (auto op_b : OPERATIONS) {
                general(type, op_a, op_b, 19, 7, 11);
                // One column, one row and one element, each in two passes.
                general(type, op_a, op_b, 6, 1, 1047);
                general(type, op_a, op_b, 1, 6, 1047);
                general(type, op_a, op_b, 1, 1, 1047);
            }
        for (auto fill : FILLS) {
            symmetric(type, fill, 11);
            for (auto side : SIDES)
                for (auto operation : OPERATIONS)
                    for (auto diagonal : {CUBLAS_DIAG_UNIT, CUBLAS_DIAG_NON_UNIT})
                        triangular(type, side, fill, operation, diagonal, 6, 9);
        }
        batches(type);
        elementwise(type);
    }
    // With several workers, these take several tiles, blocks or passes.
    general(CUDA_R_32F, N, T, 1030, 520, 40);
    general(CUDA_C_32F, H, N, 70, 300, 1100);
    for (auto fill : FILLS) {
        symmetric(CUDA_C_64F, fill, 950);
        for (auto side : SIDES) triangular(CUDA_R_64F, side, fill, N, CUBLAS_DIAG_NON_UNIT, 150, 140);
    }
    for (auto half : {CUDA_R_16F, CUDA_R_16BF})
        for (auto result : {half, CUDA_R_32F}) mixed(half, result, CUDA_R_32F, CUBLAS_COMPUTE_32F, 100);
    mixed(CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F, 8);
    mixed(CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, CUBLAS_COMPUTE_32I, 1100);
    zero_factors();
    infinite_last_row(70);
    negative_zero();
}
