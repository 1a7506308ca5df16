# Uses each form of ptxaot_add_kernels. .ci/examples builds it.
cmake_minimum_required(VERSION 3.18)
project(forms LANGUAGES C)
find_package(ptxaot REQUIRED)

# A library of another directory, with no sources of its own. The option leaves out a kernel that cannot be built.
add_subdirectory(library)
ptxaot_add_kernels(library 2x.ptx math.ptx NAME linked OPTIONS --kernel twice)

add_executable(main main.c)
target_link_libraries(main library)
add_custom_command(
    OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/2nd copy.ptx"
    COMMAND "${CMAKE_COMMAND}" -E copy "${CMAKE_CURRENT_SOURCE_DIR}/math.ptx" "2nd copy.ptx"
    DEPENDS math.ptx
    VERBATIM)
ptxaot_add_kernels(main math.ptx "${CMAKE_CURRENT_BINARY_DIR}/2nd copy.ptx")
