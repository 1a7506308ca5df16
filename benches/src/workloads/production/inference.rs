//! Layers of a neural network.

use crate::workload::{Size, Workload, near};
use crate::workloads::{ROUNDOFF, Random, blocks};
use half::bf16;
use ptxaot_compiler::LaunchOptions;
use std::f32::consts::LOG2_E;
use std::f64::consts::SQRT_2;

pub fn geglu_bf16(size: Size) -> Workload {
    let (n, grid) = size.pick((16_000_013, 864), (1_000_005, 54));
    let mut random = Random::new();
    let [gates, ups]: [Vec<bf16>; 2] =
        [(); 2].map(|()| random.bell(n, 0.0, 1.5).into_iter().map(bf16::from_f32).collect());

    let mut workload = Workload::new("geglu_bf16");
    let (gate, up, result) = (workload.input(&gates), workload.input(&ups), workload.output::<bf16>(n));
    workload.launch("geglu_bf16", LaunchOptions::new(grid, 256), &[&result, &gate, &up, &(n as u64)]);
    workload.expect(result, |i| {
        let (x, y) = (gates[i].to_f64(), ups[i].to_f64());
        let product = 0.5 * x * libm::erfc(-x / SQRT_2) * y;
        let half_ulp = libm::ldexp(0.5, libm::frexp(product).1 - bf16::MANTISSA_DIGITS as i32);
        // OpenCL allows `erf` 16 ulps, which are absolute once 1 is added to it.
        near(product, half_ulp + 12.0 * ROUNDOFF * (x * y).abs())
    });
    workload
}

/// Attention's keys, cut from a fused projection and permuted, plus a bias for each head and feature.
pub fn broadcast_add(size: Size) -> Workload {
    const MAX_RANK: usize = 6;
    let ([batch, heads, length, depth], alpha) = (size.pick([4, 12, 601, 80], [2, 6, 151, 80]), 0.75f32);
    let (n, token) = (batch * heads * length * depth, 3 * heads * depth);
    let mut random = Random::new();
    let [projections, biases] = [3 * n, heads * depth].map(|count| random.uniform(count, -1.0..1.0));

    // The kernel's `Layout`: the rank, each dimension's size, and each dimension's stride in the three operands.
    let sizes: [usize; MAX_RANK] = [depth, length, heads, batch, 1, 1];
    let strides: [[usize; 3]; MAX_RANK] = [
        [1, 1, 1],
        [depth, token, 0],
        [length * depth, depth, depth],
        [heads * length * depth, length * token, 0],
        [0; 3],
        [0; 3],
    ];
    let layout: Vec<u32> =
        [&[4], &sizes[..], strides.as_flattened()].concat().into_iter().map(|field| field as u32).collect();

    let mut workload = Workload::new("broadcast_add");
    let (a, b, result) = (workload.input(&projections), workload.input(&biases), workload.output::<f32>(n));
    let options = LaunchOptions::new(blocks(n, 512), 128);
    workload.launch("broadcast_add", options, &[&result, &a, &b, &alpha, &n, &layout]);
    workload.expect(result, |i| {
        let (feature, position, plane) = (i % depth, i / depth % length, i / depth / length);
        let column = plane % heads * depth + feature;
        let key = projections[(plane / heads * length + position) * token + column];
        near(f64::from(key) + f64::from(alpha) * f64::from(biases[column]), 2.0 * ROUNDOFF)
    });
    workload
}

pub fn flash_attention(size: Size) -> Workload {
    const DEPTH: usize = 64;
    let ((heads, length), scale_log2) = (size.pick((14, 500), (2, 331)), LOG2_E / 8.0);
    let n = heads * length * DEPTH;
    let mut random = Random::new();
    let [queries, keys, values] = [(); 3].map(|()| random.bell(n, 0.0, 1.0));
    let weight = |query: usize, key: usize| {
        let pairs = queries[query * DEPTH..][..DEPTH].iter().zip(&keys[key * DEPTH..]);
        let score: f64 = pairs.map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
        (score * f64::from(scale_log2)).exp2()
    };
    // Each query sees the keys of its head, up to its own.
    let seen = |query: usize| query / length * length..=query;
    let weights: Vec<Vec<f64>> =
        (0..heads * length).map(|query| seen(query).map(|key| weight(query, key)).collect()).collect();

    let mut workload = Workload::new("flash_attention");
    let [q, k, v] = [&queries, &keys, &values].map(|tensor| workload.input(tensor));
    let result = workload.output::<f32>(n);
    let options = LaunchOptions::new([blocks(length, 32), heads as u32], 128);
    workload.launch("flash_attention", options, &[&q, &k, &v, &result, &length, &scale_log2]);
    workload.expect(result, |i| {
        let (query, feature) = (i / DEPTH, i % DEPTH);
        let total: f64 = weights[query].iter().sum();
        let terms = seen(query)
            .zip(&weights[query])
            .map(|(key, weight)| weight / total * f64::from(values[key * DEPTH + feature]));
        // A score sums 64 products, so a weight may be off by some tens of roundoffs.
        near(terms.clone().sum(), 64.0 * ROUNDOFF * terms.map(f64::abs).sum::<f64>())
    });
    workload
}

pub fn gemv_int8(size: Size) -> Workload {
    let (rows, columns, x_scale) = (size.pick(28_669, 1795), 4096, 0.02f32);
    let mut random = Random::new();
    let [matrix, activations] =
        [rows * columns, columns].map(|count| random.vector(count, |random| random.i8(..)));
    let (row_scales, biases) = (random.uniform(rows, 0.001..0.004), random.uniform(rows, -1.0..1.0));

    let mut workload = Workload::new("gemv_int8");
    let (weights, x) = (workload.input(&matrix), workload.input(&activations));
    let (scales, bias, y) =
        (workload.input(&row_scales), workload.input(&biases), workload.output::<f32>(rows));
    let options = LaunchOptions::new(blocks(rows, 16), 256).dynamic_shared(columns);
    workload.launch("gemv_int8", options, &[&weights, &x, &scales, &bias, &y, &x_scale, &rows, &columns]);
    workload.expect(y, |row| {
        let pairs = matrix[row * columns..].iter().zip(&activations);
        let sum: i32 = pairs.map(|(&a, &b)| i32::from(a) * i32::from(b)).sum();
        let product = f64::from(sum) * f64::from(row_scales[row]) * f64::from(x_scale);
        near(product + f64::from(biases[row]), 4.0 * ROUNDOFF * (product.abs() + 1.0))
    });
    workload
}
