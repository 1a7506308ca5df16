// The batched LU and QR. Each test checks the second matrix of two.

#include "support.h"

static View identity(int order) {
    return {order, order, [](int i, int j) { return Number(i == j); }};
}

static void lu(cudaDataType type, int n) {
    Matrix singular(type, n, n), a(type, n, n), pivots(CUDA_R_32I, n, 2, 0), info(CUDA_R_32I, 2, 1, 0);
    // The large elements are off the diagonal, so rows must be swapped.
    for (int i = 0; i < n; i++) a.set(i, (i + 2) % n, 2 * n), singular.set(i, 0, 0);
    View old = snapshot(a);
    Pair factors(singular, a);
    BLAS(type, getrfBatched, n, factors, a.ld, pivots, info, 2);
    OK(cudaDeviceSynchronize());
    REQUIRE(info.get(0, 0) == 1.0 && info.get(1, 0) == 0.0 && pivots.get(0, 1) == n - 1.0);

    for (auto operation : OPERATIONS) {
        Matrix unused(type, n, 3), b(type, n, 3);
        View x = snapshot(b);
        b.assign(apply(operation, old) * x);
        int fault = 1;
        BLAS(type, getrsBatched, operation, n, 3, factors, a.ld, pivots, Pair(unused, b), b.ld, &fault, 2);
        REQUIRE(fault == 0 && b.is(x));
    }
    Matrix unused(type, n, n), inverse(type, n, n);
    BLAS(type, getriBatched, n, factors, a.ld, pivots, Pair(unused, inverse), inverse.ld, info, 2);
    REQUIRE(agree(old * inverse, identity(n), 1e-5) && info.get(0, 0) == 1.0 && info.get(1, 0) == 0.0);
}

static void qr(cudaDataType type, int m, int n) {
    Matrix other(type, m, n), a(type, m, n), other_taus(type, n, 1), taus(type, n, 1);
    View old = snapshot(a);
    int fault = 1;
    BLAS(type, geqrfBatched, m, n, Pair(other, a), a.ld, Pair(other_taus, taus), &fault, 2);
    View product = snapshot({m, n, [&](int i, int j) { return i <= j ? a.get(i, j) : 0; }});
    for (int step = n - 1; step >= 0; step--) {
        View v = {m, 1, [&](int i, int) { return i > step ? a.get(i, step) : i == step; }};
        product = (identity(m) + -taus.get(step, 0) * v * apply(H, v)) * product;
    }
    REQUIRE(fault == 0 && agree(product, old, 1e-5));

    // The residual of the nearest solution is orthogonal to the columns.
    Matrix other_b(type, m, 2), b(type, m, 2), info(CUDA_R_32I, 2, 1, 0);
    View wanted = snapshot(b);
    a.assign(old);
    BLAS(type, gelsBatched, N, m, n, 2, Pair(other, a), a.ld, Pair(other_b, b), b.ld, &fault, info, 2);
    View x = snapshot({n, 2, View(b).at});
    REQUIRE(agree(apply(H, old) * old * x, apply(H, old) * wanted, 1e-5) && info.get(1, 0) == 0.0);
}

void factorizations() {
    for (auto type : TYPES) {
        lu(type, 6);
        qr(type, 9, 4);
    }
    lu(CUDA_R_64F, 70);
}
