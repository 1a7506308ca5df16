// cuBLASLt.

#include "support.h"

// More rows than one byte of a mask has, and no multiple of that.
constexpr int ROWS = 27, COLUMNS = 10, DEPTH = 16;

struct Layout {
    cublasLtMatrixLayout_t layout;

    // By rows, it stands for the transpose.
    Layout(const Matrix &matrix, cublasLtOrder_t order = CUBLASLT_ORDER_COL) {
        View view = apply(order == CUBLASLT_ORDER_ROW ? T : N, matrix);
        OK(cublasLtMatrixLayoutCreate(&layout, matrix.type, view.rows, view.columns, matrix.ld));
        set(CUBLASLT_MATRIX_LAYOUT_ORDER, order);
    }
    ~Layout() { OK(cublasLtMatrixLayoutDestroy(layout)); }
    operator cublasLtMatrixLayout_t() const { return layout; }

    template <class Value> void set(cublasLtMatrixLayoutAttribute_t attribute, Value value) {
        OK(cublasLtMatrixLayoutSetAttribute(layout, attribute, &value, sizeof value));
    }
};

// `d = 2 * transpose(a) * b - c`, with a descriptor in the program's own memory.
struct Problem {
    Matrix a, b, c, d;
    Scalar alpha{CUDA_R_32F, 2}, beta{CUDA_R_32F, -1};
    Layout c_layout{c};
    cublasLtMatmulDescOpaque_t descriptor;

    Problem(cudaDataType input = CUDA_R_32F, cudaDataType result = CUDA_R_32F, cudaDataType other = CUDA_R_32F)
        : a(input, DEPTH, ROWS), b(input == CUDA_R_8F_E4M3 ? other : input, DEPTH, COLUMNS), c(result, ROWS, COLUMNS),
          d(result, ROWS, COLUMNS, 5) {
        OK(cublasLtMatmulDescInit(&descriptor, CUBLAS_COMPUTE_32F, CUDA_R_32F));
        set(CUBLASLT_MATMUL_DESC_TRANSA, T);
    }

    template <class Value> void set(cublasLtMatmulDescAttributes_t attribute, Value value) {
        OK(cublasLtMatmulDescSetAttribute(&descriptor, attribute, &value, sizeof value));
    }

    View product() { return apply(T, a) * b; }
    View plain() { return 2.0 * product() + -1.0 * View(c); }

    cublasStatus_t run(const void *alphas = nullptr, const void *betas = nullptr) {
        return cublasLtMatmul(reinterpret_cast<cublasLtHandle_t>(handle), &descriptor, alphas ? alphas : alpha, a,
                              Layout(a), b, Layout(b), betas ? betas : beta, c, c_layout, d, Layout(d), nullptr,
                              nullptr, 0, nullptr);
    }

    void run_with(cublasLtEpilogue_t epilogue) {
        set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
        OK(run());
    }
};

static View each(View a, std::function<double(double, int, int)> function) {
    return {a.rows, a.columns, [=](int i, int j) { return function(a.at(i, j).real(), i, j); }};
}

static View row_sums(View a) { return a * View{a.columns, 1, [](int, int) { return 1; }}; }

static double gelu(double x) { return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); }

static void epilogues(cudaDataType type) {
    Problem it(type, type);
    Matrix bias(type, ROWS, 1), inputs(type, ROWS, COLUMNS, 5), mask(CUDA_R_8I, 16, COLUMNS, 0);
    View biased = snapshot(each(it.plain(), [&](double x, int i, int) { return x + bias.get(i, 0).real(); }));
    it.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data);
    it.run_with(CUBLASLT_EPILOGUE_BIAS);
    REQUIRE(it.d.is(biased));

    it.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, mask.data);
    it.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t(128));
    it.run_with(CUBLASLT_EPILOGUE_RELU_AUX_BIAS);
    REQUIRE(it.d.is(each(biased, [](double x, int, int) { return fmax(x, 0); })));
    it.run_with(CUBLASLT_EPILOGUE_DRELU);
    REQUIRE(it.d.is(each(it.plain(), [&](double x, int i, int j) { return biased.at(i, j).real() > 0 ? x : 0; })));

    it.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, inputs.data);
    it.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t(inputs.ld));
    it.run_with(CUBLASLT_EPILOGUE_GELU_AUX_BIAS);
    REQUIRE(it.d.is(each(biased, [](double x, int, int) { return gelu(x); })) && inputs.is(biased));
    it.run_with(CUBLASLT_EPILOGUE_DGELU_BGRAD);
    auto slope = [](double x) { return (gelu(x + 1e-5) - gelu(x - 1e-5)) / 2e-5; };
    REQUIRE(it.d.is(each(it.plain(), [&](double x, int i, int j) { return x * slope(inputs.get(i, j).real()); })));
    REQUIRE(bias.is(row_sums(it.d)));

    it.run_with(CUBLASLT_EPILOGUE_BGRADA);
    REQUIRE(it.d.is(it.plain()) && bias.is(row_sums(apply(T, it.a))));
    it.run_with(CUBLASLT_EPILOGUE_BGRADB);
    REQUIRE(agree({COLUMNS, 1, View(bias).at}, row_sums(apply(T, it.b)), 0));
}

static void pointer_modes() {
    Problem it;
    Matrix alphas(CUDA_R_32F, ROWS, 1), betas(CUDA_R_32F, ROWS, 1);
    auto by_row = [](View a, const Matrix &factors) {
        return each(a, [&](double x, int i, int) { return x * factors.get(i, 0).real(); });
    };
    it.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE);
    REQUIRE(!it.run() && it.d.is(it.plain()));
    it.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE_VECTOR);
    REQUIRE(!it.run(alphas, betas) && it.d.is(by_row(it.product(), alphas) + by_row(it.c, betas)));
    it.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO);
    REQUIRE(!it.run(alphas) && it.d.is(by_row(it.product(), alphas)));
    it.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST);
    REQUIRE(!it.run(alphas) && it.d.is(by_row(it.product(), alphas) + -1.0 * View(it.c)));

    // That would make `alpha` an array of pointers.
    it.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE);
    it.set(CUBLASLT_MATMUL_DESC_ALPHA_BATCH_STRIDE, int64_t(1));
    REQUIRE(it.run() == CUBLAS_STATUS_NOT_SUPPORTED);
}

static void unfit_scale() {
    Problem it(CUDA_R_16F, CUDA_R_16F);
    it.set(CUBLASLT_MATMUL_DESC_SCALE_TYPE, CUDA_R_16F);
    REQUIRE(it.run() == CUBLAS_STATUS_NOT_SUPPORTED);
}

static void repeated_addend() {
    Problem it;
    it.c_layout.set(CUBLASLT_MATRIX_LAYOUT_LD, int64_t(0));
    for (auto order : {CUBLASLT_ORDER_COL, CUBLASLT_ORDER_ROW}) {
        it.c_layout.set(CUBLASLT_MATRIX_LAYOUT_ORDER, order);
        auto less_c = [&](double x, int i, int j) { return x - it.c.get(order == CUBLASLT_ORDER_COL ? i : j, 0).real(); };
        REQUIRE(!it.run() && it.d.is(each(2.0 * it.product(), less_c)));
    }
}

static void eight_bit_floats() {
    Problem it(CUDA_R_8F_E4M3, CUDA_R_32F, CUDA_R_8F_E5M2);
    // The largest and the least.
    it.a.set(0, 0, -448), it.a.set(1, 1, 1.0 / 512);
    Scalar scale(CUDA_R_32F, 0.125);
    Matrix scales(CUDA_R_32F, COLUMNS, 1);
    it.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scale.data);
    it.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scales.data);
    it.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    View scaled = each(it.product(), [&](double x, int, int j) { return x / 4 * scales.get(j, 0).real(); });
    REQUIRE(!it.run() && it.d.is(scaled + -1.0 * View(it.c)));
    it.set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, scale.data);
    REQUIRE(it.run() == CUBLAS_STATUS_NOT_SUPPORTED);
}

// Two products, by rows, with the algorithm that the heuristic gives.
static void batch_by_rows() {
    cublasLtHandle_t light;
    cublasLtMatmulDesc_t operation;
    cublasLtMatmulPreference_t preference;
    OK(cublasLtCreate(&light));
    OK(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_64F, CUDA_R_64F));
    OK(cublasLtMatmulPreferenceCreate(&preference));
    Matrix a(CUDA_R_64F, 4, 6), b(CUDA_R_64F, 5, 4), d(CUDA_R_64F, 5, 6);
    Layout a_layout(a, CUBLASLT_ORDER_ROW), b_layout(b, CUBLASLT_ORDER_ROW), d_layout(d, CUBLASLT_ORDER_ROW);
    for (auto [layout, matrix] : {std::pair(&a_layout, &a), std::pair(&d_layout, &d)}) {
        layout->set(CUBLASLT_MATRIX_LAYOUT_ROWS, uint64_t(3));
        layout->set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t(3 * matrix->ld));
    }
    for (auto layout : {&a_layout, &b_layout, &d_layout}) layout->set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2);

    cublasLtMatmulHeuristicResult_t choices[4];
    int count;
    auto choose = [&](Layout &first) {
        return cublasLtMatmulAlgoGetHeuristic(light, operation, first, b_layout, d_layout, d_layout, preference, 4,
                                              choices, &count);
    };
    REQUIRE(choose(d_layout) == CUBLAS_STATUS_INVALID_VALUE && count == 0);
    REQUIRE(!choose(a_layout) && count == 1 && !choices[0].state && !choices[0].workspaceSize);
    double one = 1, zero = 0;
    OK(cublasLtMatmul(light, operation, &one, a, a_layout, b, b_layout, &zero, nullptr, d_layout, d, d_layout,
                      &choices[0].algo, nullptr, 0, nullptr));
    REQUIRE(d.is(View(b) * a));

    size_t size;
    uint32_t alignment;
    auto attribute = CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES;
    REQUIRE(!cublasLtMatmulPreferenceGetAttribute(preference, attribute, &alignment, 4, &size));
    REQUIRE(alignment == 256 && size == 4);
    REQUIRE(cublasLtMatmulPreferenceSetAttribute(preference, attribute, &size, 8) == CUBLAS_STATUS_INVALID_VALUE);
    OK(cublasLtMatmulPreferenceDestroy(preference));
    OK(cublasLtMatmulDescDestroy(operation));
    OK(cublasLtDestroy(light));
}

void light() {
    for (auto type : {CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF}) epilogues(type);
    pointer_modes();
    unfit_scale();
    repeated_addend();
    eight_bit_floats();
    batch_by_rows();
}
