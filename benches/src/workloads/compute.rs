//! Kernels whose threads each do a lot of arithmetic alone.

use super::{ROUNDOFF, Random, blocks, linear};
use crate::workload::{Near, Size, Workload, exactly, near};
use ptxaot_compiler::LaunchOptions;

pub fn black_scholes(size: Size) -> Workload {
    let (n, rate, volatility) = (size.pick(2_500_037, 156_253), 0.03f32, 0.35f32);
    let mut random = Random::new();
    let options = [20.0..80.0, 10.0..100.0, 0.25..8.0].map(|range| random.uniform(n, range));
    // `side` is 1 for a call and -1 for a put.
    let price = |i: usize, side: f64| {
        let [spot, strike, years] = options.each_ref().map(|column| f64::from(column[i]));
        let discounted = strike * (-f64::from(rate) * years).exp();
        let spread = f64::from(volatility) * years.sqrt();
        let d1 = (spot / discounted).ln() / spread + spread / 2.0;
        let normal = |x: f64| libm::erfc(-side * x / 2f64.sqrt()) / 2.0;
        near(side * (spot * normal(d1) - discounted * normal(d1 - spread)), 1e-6 * (spot + strike))
    };

    let mut workload = Workload::new("black_scholes");
    let [spot, strike, years] = options.each_ref().map(|column| workload.input(column));
    let (call, put) = (workload.output::<f32>(n), workload.output::<f32>(n));
    workload.launch(
        "black_scholes",
        linear(n, 128),
        &[&call, &put, &spot, &strike, &years, &rate, &volatility, &n],
    );
    workload.expect(call, |i| price(i, 1.0));
    workload.expect(put, |i| price(i, -1.0));
    workload
}

pub fn mandelbrot(size: Size) -> Workload {
    // With a power of two as the pitch, each pixel's coordinates are exact.
    let (width, height, pitch) = size.pick((1400, 1100, 1.0f32 / 512.0), (350, 275, 1.0 / 128.0));
    let (left, top, limit) = (-2.0625f32, -1.078125f32, 128);

    let mut workload = Workload::new("mandelbrot");
    let counts = workload.output::<i32>(width * height);
    let options = LaunchOptions::new([blocks(width, 16), blocks(height, 16)], [16, 16]);
    workload.launch("mandelbrot", options, &[&counts, &width, &height, &left, &top, &pitch, &limit]);
    workload.expect(counts, |i| {
        escape_time(
            (left + (i % width) as f32 * pitch).into(),
            (top + (i / width) as f32 * pitch).into(),
            limit,
        )
    });
    workload
}

/// Contenders may round differently. Once that could decide an escape, any later count is right.
fn escape_time(cx: f64, cy: f64, limit: usize) -> Near {
    let (mut x, mut y, mut error) = (0.0f64, 0.0, 0.0);
    for count in 0..limit {
        let radius = x.hypot(y);
        if (radius - 2.0).abs() <= error + 8.0 * ROUNDOFF {
            return near((count + limit) as f64 / 2.0, (limit - count) as f64 / 2.0);
        } else if radius > 2.0 {
            return exactly(count as u32);
        }
        error = (2.0 * radius + error) * error + 4.0 * ROUNDOFF * ((radius + error).powi(2) + cx.hypot(cy));
        (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
    }
    exactly(limit as u32)
}

pub fn hash_rng(size: Size) -> Workload {
    let (n, draws) = (size.pick(500_009, 31_253), 64);
    let seeds = Random::new().vector(n, |random| random.u64(..));

    let mut workload = Workload::new("hash_rng");
    let (keys, digests) = (workload.input(&seeds), workload.output::<u32>(n));
    workload.launch("hash_rng", linear(n, 256), &[&keys, &digests, &n, &draws]);
    workload.expect(digests, |i| exactly(digest(i as u32, seeds[i], draws)));
    workload
}

fn digest(index: u32, key: u64, draws: usize) -> u32 {
    let [mut s0, mut s1] = [1, 2].map(|step| {
        let z = key.wrapping_add(0x9e37_79b9_7f4a_7c15u64.wrapping_mul(step));
        let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    });
    (0..draws).fold(index, |digest, _| {
        let bits = s0.wrapping_mul(5).rotate_left(7).wrapping_mul(9);
        s1 ^= s0;
        (s0, s1) = (s0.rotate_left(24) ^ s1 ^ s1 << 16, s1.rotate_left(37));
        let word = (bits.wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32;
        (digest ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    })
}

/// Each thread of `kernel` runs `chains` independent chains of dependent multiply-adds.
pub fn imad(size: Size, kernel: &'static str, chains: usize) -> Workload {
    const STEPS: usize = 2048;
    let n = size.pick(200_004, 12_500);
    let mut random = Random::new();
    let [starts, addends] = [(); 2].map(|()| random.vector(n, |random| random.u32(..)));
    // An even factor would forget all but the last 32 steps.
    let factors = random.vector(n, |random| random.u32(..) | 1);

    let mut workload = Workload::new("imad");
    let [a, b, c] = [&starts, &factors, &addends].map(|column| workload.input(column));
    workload.launch(kernel, linear(n / chains, 128), &[&a, &b, &c, &n]);
    workload.expect(a, |i| {
        exactly((0..STEPS).fold(starts[i], |a, _| a.wrapping_mul(factors[i]).wrapping_add(addends[i])))
    });
    workload
}
