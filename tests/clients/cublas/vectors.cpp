// Levels 1 and 2. A vector with a stride is a matrix of one row.

#include "support.h"

static View column(const Matrix &vector) { return snapshot(apply(T, vector)); }

static View reversed(View a) {
    return {a.rows, a.columns, [=](int i, int j) { return a.at(i, a.columns - 1 - j); }};
}

static void level_1(cudaDataType type, int n) {
    Matrix x(type, 1, n, 1), y(type, 1, n, 0);
    Scalar alpha(type, {0.5, -2}), ratio(real(type), 0.75), result(type, 0), size(real(type), 0);
    View old_x = snapshot(x), old_y = snapshot(y);

    HERMITIAN(type, dot, dotc, n, x, 2, y, 1, result);
    REQUIRE(result.is(apply(T, apply(H, x)) * column(y)));
    HERMITIAN(type, dot, dotu, n, x, -2, y, 1, result);
    REQUIRE(result.is(reversed(x) * column(y)));
    FOUR(type, Snrm2, Dnrm2, Scnrm2, Dznrm2, n, x, 2, size);
    REQUIRE(size.is({1, 1, [&](int, int) { return sqrt((old_x * apply(H, x)).at(0, 0)); }}));

    double sum = 0, least = 9, most = -1;
    int first_least = 0, first_most = 0, index;
    for (int i = 0; i < n; i++) {
        double each = fabs(x.get(0, i).real()) + fabs(x.get(0, i).imag());
        sum += each;
        if (each < least) least = each, first_least = i + 1;
        if (each > most) most = each, first_most = i + 1;
    }
    FOUR(type, Sasum, Dasum, Scasum, Dzasum, n, x, 2, size);
    REQUIRE(size.value() == sum);
    FOUR(type, Isamin, Idamin, Icamin, Izamin, n, x, 2, &index);
    REQUIRE(index == first_least);
    int64_t wide_index = -1;
    FOUR(type, Isamax_64, Idamax_64, Icamax_64, Izamax_64, n, x, 2, &wide_index);
    REQUIRE(wide_index == first_most);

    BLAS(type, axpy, n, alpha, x, 2, y, -1);
    REQUIRE(y.is(alpha.value() * reversed(x) + old_y));
    BLAS(type, copy, n, x, 2, y, 1);
    BLAS(type, scal, n, alpha, y, 1);
    FOUR(type, Sscal, Dscal, Csscal, Zdscal, n, ratio, y, 1);
    REQUIRE(y.is(0.75 * alpha.value() * old_x));
    y.assign(old_y);
    BLAS(type, swap, n, x, 2, y, 1);
    REQUIRE(x.is(old_y) && y.is(old_x));
    BLAS(type, rot, n, y, 1, x, 2, ratio, alpha);
    REQUIRE(y.is(0.75 * old_x + alpha.value() * old_y) && x.is(0.75 * old_y + -conj(alpha.value()) * old_x));
}

static void extremes() {
    Matrix x(CUDA_R_64F, 1, 2, 0);
    double norm;
    for (double scale : {1e300, 1e-300}) {
        x.set(0, 0, 3 * scale), x.set(0, 1, 4 * scale);
        OK(cublasDnrm2(handle, 2, x, 1, &norm));
        REQUIRE(fabs(norm / scale - 5) < 1e-14);
    }
    OK(cublasDnrm2(handle, 0, nullptr, 1, &norm));
    REQUIRE(norm == 0);

    Scalar z(CUDA_C_32F, {INFINITY, 1});
    float two = 2;
    OK(cublasCsscal(handle, 1, &two, z, 1));
    REQUIRE(!cudaDeviceSynchronize() && z.value() == Number(INFINITY, 2));
}

static void half_vectors(cudaDataType type) {
    Matrix x(type, 1, 200, 0), y(type, 1, 200, 1);
    Scalar result(type, 0), alpha(CUDA_R_32F, 1.5);
    OK(cublasDotEx(handle, 200, x, type, 1, y, type, 2, result, type, CUDA_R_32F));
    REQUIRE(result.is(View(x) * column(y)));
    View expected = snapshot(1.5 * (1.5 * View(x) + y));
    OK(cublasAxpyEx(handle, 200, alpha, CUDA_R_32F, x, type, 1, y, type, 2, CUDA_R_32F));
    OK(cublasScalEx(handle, 200, alpha, CUDA_R_32F, y, type, 2, CUDA_R_32F));
    REQUIRE(y.is(expected));
}

static void level_2(cudaDataType type, int n) {
    Matrix a(type, n, n), x(type, 1, n, 1), y(type, 1, n, 0);
    Scalar alpha(type, {0.5, -2}), beta(type, {-1, 0.25}), ratio(real(type), 0.75);
    auto check_y = [&, old = column(y)](View matrix) {
        REQUIRE(y.is(apply(T, alpha.value() * matrix * column(x) + beta.value() * old)));
        y.assign(apply(T, old));
    };
    View old_a = snapshot(a), outer = column(x) * apply(H, column(y));
    auto check_a = [&](View expected) {
        REQUIRE(a.is(expected));
        a.assign(old_a);
    };
    for (auto operation : OPERATIONS) {
        BLAS(type, gemv, operation, n, n, alpha, a, a.ld, x, 2, beta, y, 1);
        check_y(apply(operation, a));
        BLAS(type, gemvStridedBatched, operation, n, n, alpha, a, a.ld, 0, x, 2, 0, beta, y, 1, 0, 1);
        check_y(apply(operation, a));
    }
    View old_y = snapshot(y), backwards = alpha.value() * View(a) * apply(T, reversed(x));
    BLAS(type, gemv, N, n, n, alpha, a, a.ld, x, -2, beta, y, -1);
    REQUIRE(y.is(reversed(apply(T, backwards)) + beta.value() * old_y));
    y.assign(old_y);
    HERMITIAN(type, ger, gerc, n, n, alpha, x, 2, y, 1, a, a.ld);
    check_a(old_a + alpha.value() * outer);
    for (auto fill : FILLS) {
        BLAS(type, symv, fill, n, alpha, a, a.ld, x, 2, beta, y, 1);
        check_y(whole(a, fill, T));
        HERMITIAN(type, symv, hemv, fill, n, alpha, a, a.ld, x, 2, beta, y, 1);
        check_y(whole(a, fill, H));
        HERMITIAN(type, syr, her, fill, n, ratio, x, 2, a, a.ld);
        check_a(halves(fill, whole(old_a, fill, H) + 0.75 * column(x) * apply(H, column(x)), old_a));
        HERMITIAN(type, syr2, her2, fill, n, alpha, x, 2, y, 1, a, a.ld);
        check_a(halves(fill, whole(old_a, fill, H) + alpha.value() * outer + apply(H, alpha.value() * outer), old_a));

        View old_x = snapshot(x), product = whole(apply(H, a), fill == LOWER ? UPPER : LOWER, N, true) * column(x);
        BLAS(type, trmv, fill, H, CUBLAS_DIAG_UNIT, n, a, a.ld, x, 2);
        REQUIRE(x.is(apply(T, product)));
        BLAS(type, trsv, fill, H, CUBLAS_DIAG_UNIT, n, a, a.ld, x, 2);
        REQUIRE(x.is(old_x));
    }
}

void vectors() {
    for (auto type : TYPES) {
        level_1(type, 7);
        level_1(type, 5000);
        level_2(type, 9);
    }
    extremes();
    half_vectors(CUDA_R_16F);
    half_vectors(CUDA_R_16BF);
}
