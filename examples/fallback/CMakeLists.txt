# A library that uses the GPU where there is one, and the same kernel on the CPU otherwise.
#
#     cmake -B build -Dptxaot_DIR="$(ptxaot config --cmake-dir)" && cmake --build build && build/main
cmake_minimum_required(VERSION 3.24)
project(fallback LANGUAGES CXX CUDA)
find_package(ptxaot REQUIRED)

add_library(scale kernel.cu scale.cu)
ptxaot_add_kernels(scale kernel.cu NAME cpu)

add_executable(main main.cpp)
target_link_libraries(main PRIVATE scale)
