cmake_minimum_required(VERSION 3.24)
set(CMAKE_CUDA_ARCHITECTURES 80-real)
project(builds LANGUAGES CUDA)

add_library(units STATIC library.cu)
add_executable(app main.cu)
target_link_libraries(app PRIVATE units)
set_target_properties(units app PROPERTIES CUDA_SEPARABLE_COMPILATION ON)

enable_testing()
add_test(NAME app COMMAND sh -c "./app | diff '${CMAKE_SOURCE_DIR}/expected.txt' -")

if(DEFINED ptxaot_DIR)
    find_package(ptxaot REQUIRED)
    ptxaot_run_on_cpu(units)
    ptxaot_run_on_cpu(app)
endif()
