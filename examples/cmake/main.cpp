// Launches both instances of the kernel template in dot.cu.
#include "dot.ptx.h"

#include <iostream>
#include <numeric>
#include <stdexcept>
#include <vector>

// The sum of the squares from 1 to n.
template <class T, class Launch> T sum_of_squares(int n, Launch launch)
{
    std::vector<T> x(n);
    std::iota(x.begin(), x.end(), T(1));

    const ptxaot_dim3 block{128, 1, 1}, grid{(n + block.x - 1) / block.x, 1, 1};
    T result = 0;
    if (launch(grid, block, 0, n, x.data(), x.data(), &result) != PTXAOT_SUCCESS)
        throw std::runtime_error(ptxaot_last_error());
    return result;
}

int main()
{
    std::cout.precision(15);
    std::cout << "float: " << sum_of_squares<float>(300, dot_launch_blas_dot_float) << '\n';
    std::cout << "double: " << sum_of_squares<double>(100000, dot_launch_blas_dot_double) << '\n';
}
