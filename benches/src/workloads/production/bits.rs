//! Kernels that work on the bits of integers: a sort, a hash and a random generator.

use crate::workload::{Size, Workload, exactly, near};
use crate::workloads::{ROUNDOFF, Random, blocks, linear};
use ptxaot_compiler::LaunchOptions;
use sha2::{Digest, Sha256};
use std::f64::consts::PI;

pub fn radix_scatter(size: Size) -> Workload {
    const TILE: usize = 2048;
    let (n, shift) = (size.pick(2_500_009, 156_253), 8usize);
    let mut random = Random::new();
    let [keys, values] = [(); 2].map(|()| random.vector(n, |random| random.u32(..)));
    let digit = |i: usize| usize::from((keys[i] >> shift) as u8);
    let mut order: Vec<usize> = (0..n).collect();
    order.sort_by_key(|&i| digit(i));

    // Where each tile's keys with each digit start in the result.
    let tiles = blocks(n, TILE as u32) as usize;
    let mut starts = vec![0u32; 256 * tiles + 1];
    for i in 0..n {
        starts[digit(i) * tiles + i / TILE + 1] += 1;
    }
    for run in 1..starts.len() {
        starts[run] += starts[run - 1];
    }

    let mut workload = Workload::new("radix_scatter");
    // The twin's scan and sub-groups are not in OpenCL C 1.2.
    workload.opencl_options = c"-cl-std=CL3.0";
    let [keys_in, values_in, offsets] = [&keys, &values, &starts].map(|column| workload.input(column));
    let [keys_out, values_out] = [(); 2].map(|()| workload.output::<u32>(n));
    workload.launch(
        "radix_scatter",
        LaunchOptions::new(tiles as u32, 256),
        &[&keys_in, &values_in, &keys_out, &values_out, &offsets, &n, &shift],
    );
    workload.expect(keys_out, |i| exactly(keys[order[i]]));
    workload.expect(values_out, |i| exactly(values[order[i]]));
    workload
}

pub fn sha256(size: Size) -> Workload {
    const BLOCK: usize = 64;
    const DIGEST: usize = 32;
    let (count, blocks_per_leaf) = (size.pick(70_001, 4375), 4);
    let leaf = blocks_per_leaf * BLOCK;
    let bytes = Random::new().vector(count * leaf, |random| random.u8(..));

    let mut workload = Workload::new("sha256");
    let (leaves, digests) = (workload.input(&bytes), workload.output::<u8>(count * DIGEST));
    workload.launch("sha256", linear(count, 128), &[&leaves, &digests, &count, &blocks_per_leaf]);
    workload.expect(digests, |i| exactly(Sha256::digest(&bytes[i / DIGEST * leaf..][..leaf])[i % DIGEST]));
    workload
}

pub fn philox_normal(size: Size) -> Workload {
    let (n, grid) = size.pick((10_000_019, 864), (625_007, 54));
    // The counter carries into its second word on a thread's third trip.
    let (seed, offset) = (0x0123_4567_89ab_cdefu64, u64::from(u32::MAX) - 1);
    let (mean, deviation) = (0.25f32, 1.5f32);
    // A peer's `native_sin` may have only 11 bits. No peer runs the reduced size, which holds PTX to its 20.
    let accuracy = size.pick(5e-4, 2e-6);
    let threads = grid as usize * 256;

    let mut workload = Workload::new("philox_normal");
    let normals = workload.output::<f32>(n);
    let options = LaunchOptions::new(grid, 256);
    workload.launch("philox_normal", options, &[&normals, &(n as u64), &seed, &offset, &mean, &deviation]);
    workload.expect(normals, |i| {
        let (draw, thread) = (i / threads, i % threads);
        let [a, b] = philox([offset + draw as u64 / 4, thread as u64], seed)[draw / 2 % 2];
        let uniform = f64::from((a >> 8) + 1) / 2f64.powi(24);
        let radius = f64::from(deviation) * (-2.0 * uniform.ln()).sqrt();
        let angle = f64::from(b.cast_signed()) * PI / 2f64.powi(31);
        let along = if draw % 2 == 0 { angle.sin() } else { angle.cos() };
        near(f64::from(mean) + radius * along, accuracy * radius + ROUNDOFF * f64::from(mean))
    });
    workload
}

/// Philox4x32-10, whose four words are given as two pairs.
fn philox(counter: [u64; 2], key: u64) -> [[u32; 2]; 2] {
    let words = |wide: u64| [wide as u32, (wide >> 32) as u32];
    let ([[mut a, mut b], [mut c, mut d]], [mut k0, mut k1]) = (counter.map(words), words(key));
    for _ in 0..10 {
        let [low_a, high_a] = words(u64::from(a) * 0xd251_1f53);
        let [low_c, high_c] = words(u64::from(c) * 0xcd9e_8d57);
        (a, b, c, d) = (high_c ^ b ^ k0, low_c, high_a ^ d ^ k1, low_a);
        (k0, k1) = (k0.wrapping_add(0x9e37_79b9), k1.wrapping_add(0xbb67_ae85));
    }
    [[a, b], [c, d]]
}
