//! Kernels whose threads work together through shared memory, barriers, shuffles and atomics.

use super::{ROUNDOFF, Random, blocks};
use crate::workload::{Buffer, Size, Workload, exactly, near};
use half::f16;
use ptxaot_compiler::LaunchOptions;

pub fn reduce_tree(size: Size) -> Workload {
    let mut n = size.pick(6_000_011, 375_007);
    let elements = Random::new().uniform(n, 0.5..1.5);

    let mut workload = Workload::new("reduce_tree");
    let mut level = workload.input(&elements);
    let mut span = 1;
    while n > 1 {
        let grid = blocks(n, 512);
        let sums = workload.output::<f32>(grid as usize);
        let options = LaunchOptions::new(grid, 256).dynamic_shared(256 * size_of::<f32>());
        workload.launch("reduce_tree", options, &[&level, &sums, &n]);
        (level, n, span) = (sums, grid as usize, span * 512);
        workload.expect(sums, |i| {
            let sum: f64 = elements[i * span..].iter().take(span).copied().map(f64::from).sum();
            near(sum, f64::from(span.ilog2()) * ROUNDOFF * sum)
        });
    }
    workload
}

pub fn reduce_shuffle(size: Size) -> Workload {
    let (n, grid) = size.pick((24_000_061, 864), (1_500_007, 54));
    // Every partial sum of these is exact, so the order of the atomic additions does not matter.
    let elements = Random::new().vector(n, |random| f32::from(2 * random.i8(-8..8) + 1) / 8.0);

    let mut workload = Workload::new("reduce_shuffle");
    let (data, total) = (workload.input(&elements), workload.input(&[0.0f32]));
    workload.launch("reduce_shuffle", LaunchOptions::new(grid, 256), &[&data, &total, &n]);
    workload.expect(total, |_| exactly(elements.iter().sum::<f32>()));
    workload
}

pub fn histogram(size: Size) -> Workload {
    let (n, grid) = size.pick((8_000_009, 864), (500_009, 54));
    let bytes: Vec<u8> = Random::new().bell(n, 110.0, 45.0).into_iter().map(|level| level as u8).collect();
    let mut counts = [0u32; 256];

    let mut workload = Workload::new("histogram");
    let (data, bins) = (workload.input(&bytes), workload.input(&counts));
    workload.launch("histogram", LaunchOptions::new(grid, 256), &[&data, &n, &bins]);
    bytes.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    workload.expect(bins, |bin| exactly(counts[bin]));
    workload
}

pub fn scan(size: Size) -> Workload {
    let n = size.pick(2_500_009, 156_253);
    let elements = Random::new().vector(n, |random| random.i32(-50..100));
    let running = |sum: &mut i32, element| Some(std::mem::replace(sum, *sum + element));
    let sums: Vec<i32> = elements.iter().copied().scan(0, running).collect();

    let mut workload = Workload::new("scan");
    let data = workload.input(&elements);
    let result = scan_level(&mut workload, data, n);
    workload.expect(result, |i| exactly(sums[i]));
    workload
}

/// Scans each block, then the blocks' totals, and adds those back.
fn scan_level(workload: &mut Workload, data: Buffer<i32>, n: usize) -> Buffer<i32> {
    let grid = blocks(n, 512);
    let (sums, totals) = (workload.output(n), workload.output(grid as usize));
    workload.launch("scan_blocks", LaunchOptions::new(grid, 256), &[&data, &sums, &totals, &n]);
    if grid > 1 {
        let offsets = scan_level(workload, totals, grid as usize);
        workload.launch("add_offsets", LaunchOptions::new(grid, 256), &[&sums, &offsets, &n]);
    }
    sums
}

pub fn softmax_f16(size: Size) -> Workload {
    let (rows, columns) = (size.pick(2048, 128), 1000);
    let mut random = Random::new();
    // Rows this far from zero overflow unless the kernel subtracts their maximum.
    let means = random.uniform(rows, -120.0..120.0);
    let logits: Vec<_> =
        means.iter().flat_map(|&mean| random.bell(columns, mean, 2.0)).map(f16::from_f32).collect();
    let power = |logit: &f16| logit.to_f64().exp();
    let totals: Vec<f64> = logits.chunks(columns).map(|row| row.iter().map(power).sum()).collect();

    let mut workload = Workload::new("softmax_f16");
    let (data, result) = (workload.input(&logits), workload.output::<f16>(logits.len()));
    workload.launch("softmax_f16", LaunchOptions::new(rows as u32, 128), &[&data, &result, &columns]);
    workload.expect(result, |i| {
        let share = power(&logits[i]) / totals[i / columns];
        // The rounding to f16, and a peer's `native_exp`, which may have only 12 bits.
        near(share, 1.5e-3 * share + f16::MIN_POSITIVE_SUBNORMAL.to_f64())
    });
    workload
}
