//! Matrix products: `C = ALPHA * A * B + BETA * C`, where `A` is `m` by `k` and `B` is `k` by `n`.

use super::{ROUNDOFF, Random, blocks};
use crate::workload::{Near, Size, Workload, near};
use half::f16;
use ptxaot_compiler::{Dim3, LaunchOptions};

const ALPHA: f32 = 1.25;
const BETA: f32 = -0.75;

pub fn sgemm_tiled(size: Size) -> Workload {
    sgemm("sgemm_tiled", size.pick([600, 620, 610], [238, 246, 242]), 16, [16, 16].into())
}

pub fn sgemm_registers(size: Size) -> Workload {
    sgemm("sgemm_registers", size.pick([500, 510, 650], [250, 254, 163]), 128, 256.into())
}

/// Each block computes a square of `tile` by `tile` elements.
fn sgemm(kernel: &'static str, [m, n, k]: [usize; 3], tile: u32, block: Dim3) -> Workload {
    let mut random = Random::new();
    let [left, right, old] = [m * k, k * n, m * n].map(|count| random.uniform(count, -1.0..1.0));

    let mut workload = Workload::new(kernel);
    let [a, b, c] = [&left, &right, &old].map(|matrix| workload.input(matrix));
    let options = LaunchOptions::new([blocks(n, tile), blocks(m, tile)], block);
    workload.launch(kernel, options, &[&m, &n, &k, &ALPHA, &a, &b, &BETA, &c]);
    workload.expect(c, |i| element(&left[i / n * k..][..k], right[i % n..].iter().step_by(n), old[i]));
    workload
}

/// `B` is stored by columns. OpenCL has no counterpart of this kernel.
pub fn wmma_gemm(size: Size) -> Workload {
    let [m, n, k] = [size.pick(1024, 400); 3];
    let mut random = Random::new();
    let [left, right] = [m * k, n * k].map(|count| halves(&mut random, count));
    let old = random.uniform(m * n, -1.0..1.0);

    let mut workload = Workload::new("wmma_gemm");
    let (a, b, c) = (workload.input(&left), workload.input(&right), workload.input(&old));
    let options = LaunchOptions::new([blocks(n, 64), blocks(m, 64)], [128, 4]);
    workload.launch("wmma_gemm", options, &[&a, &b, &c, &m, &n, &k, &ALPHA, &BETA]);
    workload.expect(c, |i| element(&left[i / n * k..][..k], &right[i % n * k..][..k], old[i]));
    workload
}

/// `C = A * B` in `f16`, with `mma.sync`, `ldmatrix` and `cp.async`.
pub fn triton_gemm(size: Size) -> Workload {
    let [m, n, k] = [size.pick(1024, 400); 3];
    let mut random = Random::new();
    let [left, right] = [m * k, k * n].map(|count| halves(&mut random, count));

    let mut workload = Workload::new("triton_gemm");
    let (a, b, c) = (workload.input(&left), workload.input(&right), workload.output::<f16>(m * n));
    let options = LaunchOptions::new([blocks(m, 64), blocks(n, 64)], 128).dynamic_shared(16384);
    // Triton appends two pointers to scratch memory, which this kernel does not use.
    workload.launch("matmul", options, &[&a, &b, &c, &m, &n, &k, &a, &a]);
    workload.expect(c, |i| {
        let (sum, error) = dot(&left[i / n * k..][..k], right[i % n..].iter().step_by(n));
        near(sum, error + sum.abs() * f64::from(f16::EPSILON))
    });
    workload
}

/// `C = A * B` in `f32`, for square matrices of order `n`. It has no kernel.
pub fn plain_product(n: usize) -> Workload {
    let mut random = Random::new();
    let [left, right] = [(); 2].map(|()| random.uniform(n * n, -1.0..1.0));

    let mut workload = Workload::new("plain_product");
    let (_, _, c) = (workload.input(&left), workload.input(&right), workload.output::<f32>(n * n));
    workload.expect(c, |i| {
        let (sum, error) = dot(&left[i / n * n..][..n], right[i % n..].iter().step_by(n));
        near(sum, error)
    });
    workload
}

fn halves(random: &mut Random, count: usize) -> Vec<f16> {
    random.uniform(count, -1.0..1.0).into_iter().map(f16::from_f32).collect()
}

fn element<'a, T: Copy + Into<f64> + 'a>(
    row: &[T],
    column: impl IntoIterator<Item = &'a T>,
    old: f32,
) -> Near {
    let (sum, error) = dot(row, column);
    near(f64::from(ALPHA) * sum + f64::from(BETA) * f64::from(old), error)
}

/// The exact sum of products, and the error that one in `f32` may have.
fn dot<'a, T: Copy + Into<f64> + 'a>(row: &[T], column: impl IntoIterator<Item = &'a T>) -> (f64, f64) {
    let products = row.iter().zip(column).map(|(&a, &b)| a.into() * b.into());
    let (sum, magnitude) =
        products.fold((0.0, 1.0), |(sum, magnitude), term: f64| (sum + term, magnitude + term.abs()));
    (sum, 32.0 * ROUNDOFF * magnitude)
}
