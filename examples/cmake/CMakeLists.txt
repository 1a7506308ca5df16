# cmake -B build -Dptxaot_DIR="$(ptxaot config --cmake-dir)" && cmake --build build && build/dot
cmake_minimum_required(VERSION 3.18)
project(dot LANGUAGES CXX)

find_package(ptxaot 0.1 REQUIRED)

add_executable(dot main.cpp)
ptxaot_add_kernels(dot dot.ptx)
