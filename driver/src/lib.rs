//! NVIDIA's driver interface, `libcuda.so.1`, on ptxaot.
