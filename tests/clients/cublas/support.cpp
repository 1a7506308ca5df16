#include "support.h"

#include <cuda_fp8.h>

#include <cstring>
#include <memory>
#include <vector>

constexpr unsigned char UNTOUCHED = 0xff;

View operator*(View a, View b) {
    a = snapshot(a), b = snapshot(b);
    return {a.rows, b.columns, [=](int i, int j) {
                Number sum;
                for (int k = 0; k < a.columns; k++) sum += a.at(i, k) * b.at(k, j);
                return sum;
            }};
}

View operator*(Number factor, View a) {
    return {a.rows, a.columns, [=](int i, int j) { return factor * a.at(i, j); }};
}

View operator+(View a, View b) {
    return {a.rows, a.columns, [=](int i, int j) { return a.at(i, j) + b.at(i, j); }};
}

View apply(cublasOperation_t operation, View a) {
    if (operation == N) return a;
    return {a.columns, a.rows, [=](int i, int j) { return operation == T ? a.at(j, i) : conj(a.at(j, i)); }};
}

View halves(cublasFillMode_t fill, View inside, View outside) {
    return {inside.rows, inside.columns,
            [=](int i, int j) { return (i == j || (i > j) == (fill == LOWER) ? inside : outside).at(i, j); }};
}

View whole(View stored, cublasFillMode_t fill, cublasOperation_t mirror, bool has_unit_diagonal) {
    View both = halves(fill, stored, mirror == N ? 0.0 * stored : apply(mirror, stored));
    return {both.rows, both.columns, [=](int i, int j) -> Number {
                if (i != j) return both.at(i, j);
                return has_unit_diagonal ? 1 : mirror == H ? both.at(i, j).real() : both.at(i, j);
            }};
}

View snapshot(View a) {
    OK(cudaDeviceSynchronize());
    auto values = std::make_shared<std::vector<Number>>();
    for (int j = 0; j < a.columns; j++)
        for (int i = 0; i < a.rows; i++) values->push_back(a.at(i, j));
    return {a.rows, a.columns, [values, rows = a.rows](int i, int j) { return (*values)[j * rows + i]; }};
}

bool agree(View found, View expected, double tolerance) {
    OK(cudaDeviceSynchronize());
    REQUIRE(found.rows == expected.rows && found.columns == expected.columns);
    // A large matrix is sampled, at a stride that reaches all rows and columns.
    for (int at = 0, count = found.rows * found.columns; at < count; at += count > 20000 ? 101 : 1) {
        int i = at % found.rows, j = at / found.rows;
        Number is = found.at(i, j), ought = expected.at(i, j);
        if (abs(is - ought) <= tolerance * (1 + abs(ought))) continue;
        fprintf(stderr, "[%d, %d] is %g%+gi, not %g%+gi\n", i, j, is.real(), is.imag(), ought.real(), ought.imag());
        return false;
    }
    return true;
}

cudaDataType real(cudaDataType type) {
    return type == CUDA_C_32F ? CUDA_R_32F : type == CUDA_C_64F ? CUDA_R_64F : type;
}

// Calls `action` with the elements as what they are.
template <class Action> static auto typed(cudaDataType type, void *data, Action action) {
    switch (type) {
    case CUDA_R_8F_E4M3: return action(static_cast<__nv_fp8_e4m3 *>(data));
    case CUDA_R_8F_E5M2: return action(static_cast<__nv_fp8_e5m2 *>(data));
    case CUDA_R_16F: return action(static_cast<__half *>(data));
    case CUDA_R_16BF: return action(static_cast<__nv_bfloat16 *>(data));
    case CUDA_R_32F: return action(static_cast<float *>(data));
    case CUDA_R_64F: return action(static_cast<double *>(data));
    case CUDA_C_32F: return action(static_cast<std::complex<float> *>(data));
    case CUDA_C_64F: return action(static_cast<Number *>(data));
    case CUDA_R_8I: return action(static_cast<signed char *>(data));
    default: return action(static_cast<int *>(data));
    }
}

template <class Element> static Number load(Element value) { return float(value); }
static Number load(double value) { return value; }
static Number load(int value) { return value; }
template <class Part> static Number load(std::complex<Part> value) { return value; }
template <class Element> static void store(Element &place, Number value) { place = Element(value.real()); }
template <class Part> static void store(std::complex<Part> &place, Number value) { place = value; }

size_t size_of(cudaDataType type) {
    return typed(type, nullptr, [](auto *elements) { return sizeof *elements; });
}

Matrix::Matrix(cudaDataType type, int rows, int columns, int gap)
    : type(type), rows(rows), columns(columns), ld(rows + gap) {
    size_t size = size_of(type) * ld * columns + 1;
    OK(cudaMallocManaged(&data, size));
    memset(data, UNTOUCHED, size);
    double unit = type == CUDA_R_8I || type == CUDA_R_32I ? 25 : 0.25;
    assign({rows, columns, [=](int, int) { return unit * Number(rand() % 9 - 4, rand() % 9 - 4); }});
}

Matrix::~Matrix() {
    OK(cudaDeviceSynchronize());
    size_t size = size_of(type);
    for (int j = 0; j < columns; j++)
        for (size_t at = size * rows; at < size * ld; at++)
            REQUIRE(static_cast<unsigned char *>(data)[size * ld * j + at] == UNTOUCHED);
    OK(cudaFree(data));
}

Number Matrix::get(int row, int column) const {
    return typed(type, data, [&](auto *elements) { return load(elements[column * ld + row]); });
}

void Matrix::set(int row, int column, Number value) {
    typed(type, data, [&](auto *elements) { store(elements[column * ld + row], value); });
}

void Matrix::assign(View values) {
    OK(cudaDeviceSynchronize());
    for (int j = 0; j < columns; j++)
        for (int i = 0; i < rows; i++) set(i, j, values.at(i, j));
}

Matrix::operator View() const {
    return {rows, columns, [this](int i, int j) { return get(i, j); }};
}

bool Matrix::is(View expected) const {
    double tolerance = type == CUDA_R_16BF ? 4e-3 : type == CUDA_R_16F ? 5e-4 : real(type) == CUDA_R_32F ? 1e-5 : 1e-13;
    return agree(*this, expected, tolerance);
}

Pair::Pair(const Matrix &first, const Matrix &second) {
    OK(cudaMallocManaged(&data, 2 * sizeof *data));
    data[0] = first.data, data[1] = second.data;
}

Pair::~Pair() { OK(cudaFree(data)); }
