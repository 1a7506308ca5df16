//! The benchmarks: seeded inputs, launch shapes and reference results for the kernels in `kernels/`.
//!
//! No size is a multiple of its block where the kernel allows that, so that partial blocks are checked too.

mod compute;
mod cooperative;
mod matrix;
mod particles;
mod streaming;

use crate::workload::{Size, Workload};
use ptxaot_compiler::LaunchOptions;
use std::ops::Range;

pub use matrix::plain_product;

pub type Maker = fn(Size) -> Workload;

pub const KERNELS: &[(&str, Maker)] = &[
    ("saxpy", streaming::saxpy),
    ("transpose", streaming::transpose),
    ("stencil2d", streaming::stencil2d),
    ("spmv_csr", streaming::spmv_csr),
    ("reduce_tree", cooperative::reduce_tree),
    ("reduce_shuffle", cooperative::reduce_shuffle),
    ("histogram", cooperative::histogram),
    ("scan", cooperative::scan),
    ("softmax_f16", cooperative::softmax_f16),
    ("black_scholes", compute::black_scholes),
    ("mandelbrot", compute::mandelbrot),
    ("hash_rng", compute::hash_rng),
    ("nbody", particles::nbody),
    ("lennard_jones", particles::lennard_jones),
    ("sgemm_tiled", matrix::sgemm_tiled),
    ("sgemm_registers", matrix::sgemm_registers),
    ("wmma_gemm", matrix::wmma_gemm),
    ("triton_gemm", matrix::triton_gemm),
    ("imad_1_chain", |size| compute::imad(size, "kernel0", 1)),
    ("imad_2_chains", |size| compute::imad(size, "kernel1", 2)),
    ("imad_4_chains", |size| compute::imad(size, "kernel2", 4)),
];

pub const TENSOR_PRODUCTS: &[(&str, Maker)] =
    &[("wmma_gemm", matrix::wmma_gemm), ("triton_gemm", matrix::triton_gemm)];

pub const LAUNCHES: &[(&str, Maker)] =
    &[("launch_2x32", |_| empty(2, 32)), ("launch_64x256", |_| empty(64, 256))];

fn empty(blocks: u32, threads: u32) -> Workload {
    let mut workload = Workload::new("empty");
    workload.launch("empty", LaunchOptions::new(blocks, threads), &[]);
    workload
}

/// The greatest relative error of one rounding to `f32`.
const ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;

/// The blocks that cover `count` items.
fn blocks(count: usize, per_block: u32) -> u32 {
    (count as u32).div_ceil(per_block)
}

/// A thread for each of `count` items.
fn linear(count: usize, block: u32) -> LaunchOptions {
    LaunchOptions::new(blocks(count, block), block)
}

struct Random(fastrand::Rng);

impl Random {
    fn new() -> Self {
        Self(fastrand::Rng::with_seed(1))
    }

    fn vector<T>(&mut self, count: usize, mut element: impl FnMut(&mut fastrand::Rng) -> T) -> Vec<T> {
        (0..count).map(|_| element(&mut self.0)).collect()
    }

    fn uniform(&mut self, count: usize, range: Range<f32>) -> Vec<f32> {
        self.vector(count, |random| range.start + random.f32() * (range.end - range.start))
    }

    /// Close to a normal distribution: a sum of three uniform numbers.
    fn bell(&mut self, count: usize, mean: f32, deviation: f32) -> Vec<f32> {
        self.vector(count, |random| {
            mean + deviation * 2.0 * (random.f32() + random.f32() + random.f32() - 1.5)
        })
    }
}
