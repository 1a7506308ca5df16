find_package(ptxaot REQUIRED)
add_library(library STATIC)
