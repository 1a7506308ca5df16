//! The functions that differ between `libcudart.so.12` and `libcudart.so.13`.

#[cfg(feature = "cuda-12")]
mod cuda_12;
#[cfg(not(feature = "cuda-12"))]
mod cuda_13;
