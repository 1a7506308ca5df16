//! The benchmarks: seeded inputs, launch shapes and reference results for the kernels in `kernels/`.
//!
//! Where the kernel allows it, sizes are not multiples of the block, so that partial blocks are checked too.

mod compute;
mod cooperative;
mod matrix;
mod particles;
mod production;
mod streaming;

use crate::workload::{Near, Size, Workload, near};
use ptxaot_compiler::LaunchOptions;
use std::ops::Range;

pub use matrix::plain_product;

pub type Maker = fn(Size) -> Workload;

pub type Benchmark = (&'static str, Maker);

/// Benchmarks that share a geometric mean.
pub struct Suite {
    pub name: &'static str,
    pub benchmarks: &'static [Benchmark],
}

pub const KERNELS: &[Suite] = &[EVERYDAY, production::SUITE, CHAINS, TENSOR_PRODUCTS];

const EVERYDAY: Suite = Suite {
    name: "everyday kernels",
    benchmarks: &[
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
    ],
};

/// These have no kernels.
pub const LIBRARY_PRODUCTS: Suite = Suite {
    name: "cuBLAS",
    benchmarks: &[
        ("cublas_sgemm_1024", |_| plain_product(1024)),
        ("cublas_sgemm_3000", |_| plain_product(3000)),
    ],
};

const CHAINS: Suite = Suite {
    name: "multiply-add chains",
    benchmarks: &[
        ("imad_1_chain", |size| compute::imad(size, "kernel0", 1)),
        ("imad_2_chains", |size| compute::imad(size, "kernel1", 2)),
        ("imad_4_chains", |size| compute::imad(size, "kernel2", 4)),
    ],
};

pub const TENSOR_PRODUCTS: Suite = Suite {
    name: "tensor-core products",
    benchmarks: &[("wmma_gemm", matrix::wmma_gemm), ("triton_gemm", matrix::triton_gemm)],
};

pub const LAUNCHES: Suite = Suite {
    name: "launches",
    benchmarks: &[("launch_2x32", |_| empty(2, 32)), ("launch_64x256", |_| empty(64, 256))],
};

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

/// The sum of terms that each have a relative error of at most `accuracy`.
fn sum(terms: impl Iterator<Item = f64>, accuracy: f64) -> Near {
    terms.fold(near(0.0, 0.0), |sum, term| near(sum.value + term, sum.tolerance + accuracy * term.abs()))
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
