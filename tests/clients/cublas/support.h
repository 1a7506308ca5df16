// Matrices in managed memory, and a reference that computes in complex doubles, one element at a time.

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <complex>
#include <cstdio>
#include <cstdlib>
#include <functional>

#define REQUIRE(...) ((__VA_ARGS__) ? (void)0 : fail(__FILE__, __LINE__, #__VA_ARGS__))
#define OK(...) REQUIRE((__VA_ARGS__) == 0)

[[noreturn]] inline void fail(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: %s\n", file, line, what);
    exit(1);
}

using Number = std::complex<double>;
inline cublasHandle_t handle;

constexpr cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T, H = CUBLAS_OP_C, OPERATIONS[] = {N, T, H};
constexpr cublasFillMode_t LOWER = CUBLAS_FILL_MODE_LOWER, UPPER = CUBLAS_FILL_MODE_UPPER, FILLS[] = {LOWER, UPPER};
constexpr cublasSideMode_t LEFT = CUBLAS_SIDE_LEFT, RIGHT = CUBLAS_SIDE_RIGHT, SIDES[] = {LEFT, RIGHT};

// A matrix that is computed when it is looked at.
struct View {
    int rows, columns;
    std::function<Number(int, int)> at;
};

View operator*(View a, View b);
View operator*(Number factor, View a);
View operator+(View a, View b);
View apply(cublasOperation_t operation, View a);
// The whole of a matrix of which one half is stored. `mirror` is T if it is symmetric, H if Hermitian, N if triangular.
View whole(View stored, cublasFillMode_t fill, cublasOperation_t mirror, bool has_unit_diagonal = false);
// One half from each.
View halves(cublasFillMode_t fill, View inside, View outside);
// The values as they are now.
View snapshot(View a);
// Waits for the device first.
bool agree(View found, View expected, double tolerance);

// It is stored by columns, with a gap after each that nothing may touch. Its values are random multiples of 1/4.
struct Matrix {
    cudaDataType type;
    int rows, columns, ld;
    void *data;

    Matrix(cudaDataType type, int rows, int columns, int gap = 3);
    Matrix(const Matrix &) = delete;
    ~Matrix();
    Number get(int row, int column) const;
    void set(int row, int column, Number value);
    void assign(View values);
    operator View() const;
    // As cuBLAS takes it.
    template <class Element> operator Element *() const { return static_cast<Element *>(data); }
    // Whether it is within its type's precision of what is expected.
    bool is(View expected) const;
};

// One of the same size as a scalar, also for the host's pointer mode.
struct Scalar : Matrix {
    Scalar(cudaDataType type, Number value) : Matrix(type, 1, 1, 0) { set(0, 0, value); }
    Number value() const { return get(0, 0); }
};

// Calls the function for `type` among cuBLAS's four. It takes `Matrix` for any pointer to elements.
#define FOUR(type, s, d, c, z, ...)                          \
    OK(type == CUDA_R_32F   ? cublas##s(handle, __VA_ARGS__) \
       : type == CUDA_R_64F ? cublas##d(handle, __VA_ARGS__) \
       : type == CUDA_C_32F ? cublas##c(handle, __VA_ARGS__) \
                            : cublas##z(handle, __VA_ARGS__))
#define BLAS(type, name, ...) FOUR(type, S##name, D##name, C##name, Z##name, __VA_ARGS__)
// For a real type, the Hermitian function is the symmetric one.
#define HERMITIAN(type, real, complex, ...) FOUR(type, S##real, D##real, C##complex, Z##complex, __VA_ARGS__)

constexpr cudaDataType TYPES[] = {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};
cudaDataType real(cudaDataType type);
size_t size_of(cudaDataType type);

// An array of two pointers, as the batched functions take.
struct Pair {
    void **data;

    Pair(const Matrix &first, const Matrix &second);
    ~Pair();
    template <class Element> operator Element *const *() const { return reinterpret_cast<Element *const *>(data); }
};
