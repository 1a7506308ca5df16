//! The arithmetic. No result depends on the number of workers.

pub mod elementwise;
pub mod epilogue;
pub mod factorization;
pub mod product;
pub mod reduction;
mod tiling;
pub mod triangular;
mod vector_product;
