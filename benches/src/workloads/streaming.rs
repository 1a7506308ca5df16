//! Kernels that do little but move memory.

use super::{ROUNDOFF, Random, blocks, linear};
use crate::workload::{Size, Workload, exactly, near};
use ptxaot_compiler::LaunchOptions;

pub fn saxpy(size: Size) -> Workload {
    let (n, a) = (size.pick(24_000_017, 1_500_007), 1.7f32);
    let mut random = Random::new();
    let [xs, ys] = [(); 2].map(|()| random.uniform(n, -1.0..1.0));

    let mut workload = Workload::new("saxpy");
    let (x, y) = (workload.input(&xs), workload.input(&ys));
    workload.launch("saxpy", linear(n, 256), &[&n, &a, &x, &y]);
    workload.expect(y, |i| near(a.mul_add(xs[i], ys[i]).into(), 8.0 * ROUNDOFF));
    workload
}

pub fn transpose(size: Size) -> Workload {
    let (width, height) = size.pick((3000, 2500), (750, 625));
    let elements = Random::new().uniform(width * height, -1.0..1.0);

    let mut workload = Workload::new("transpose");
    let (source, result) = (workload.input(&elements), workload.output::<f32>(elements.len()));
    let options = LaunchOptions::new([blocks(width, 32), blocks(height, 32)], [32, 8]);
    workload.launch("transpose", options, &[&result, &source, &width, &height]);
    workload.expect(result, |i| exactly(elements[i % height * width + i / height]));
    workload
}

pub fn stencil2d(size: Size) -> Workload {
    let (width, height) = size.pick((2000, 1500), (500, 375));
    let (cx, cy) = (0.21f32, 0.13f32);
    let initial = Random::new().uniform(width * height, 0.0..1.0);
    let step = |heat: &dyn Fn(usize, usize) -> f64, x: usize, y: usize| {
        let across = heat(x.saturating_sub(1), y) + heat((x + 1).min(width - 1), y) - 2.0 * heat(x, y);
        let down = heat(x, y.saturating_sub(1)) + heat(x, (y + 1).min(height - 1)) - 2.0 * heat(x, y);
        heat(x, y) + f64::from(cx) * across + f64::from(cy) * down
    };
    let after_one_step = |x, y| step(&|x, y| initial[y * width + x].into(), x, y);

    let mut workload = Workload::new("stencil2d");
    let (heat, spare) = (workload.input(&initial), workload.output::<f32>(initial.len()));
    for (from, to) in [(heat, spare), (spare, heat)] {
        let options = LaunchOptions::new([blocks(width, 16), blocks(height, 16)], [16, 16]);
        workload.launch("stencil2d", options, &[&from, &to, &width, &height, &cx, &cy]);
    }
    workload.expect(heat, |i| near(step(&after_one_step, i % width, i / width), 8.0 * ROUNDOFF));
    workload
}

/// A banded matrix whose rows have 12 elements on average: some are empty, and a few are long.
pub fn spmv_csr(size: Size) -> Workload {
    const BAND: usize = 5000;
    let n = size.pick(1_400_017, 87_503);
    let mut random = Random::new();
    let (mut starts, mut columns) = (vec![0u32], Vec::new());
    for row in 0..n {
        let length = (0..100).take_while(|_| random.0.u32(..13) != 0).count();
        let mut chosen =
            random.vector(length, |random| ((row + n - BAND + random.usize(..2 * BAND)) % n) as u32);
        chosen.sort_unstable();
        columns.extend(chosen);
        starts.push(columns.len() as u32);
    }
    let (values, xs) = (random.uniform(columns.len(), -1.0..1.0), random.uniform(n, -1.0..1.0));

    let mut workload = Workload::new("spmv_csr");
    let matrix = (workload.input(&starts), workload.input(&columns), workload.input(&values));
    let (x, y) = (workload.input(&xs), workload.output::<f32>(n));
    workload.launch("spmv_csr", linear(n, 128), &[&n, &matrix.0, &matrix.1, &matrix.2, &x, &y]);
    workload.expect(y, |row| {
        let elements = starts[row] as usize..starts[row + 1] as usize;
        let terms = elements.clone().map(|j| f64::from(values[j]) * f64::from(xs[columns[j] as usize]));
        near(terms.clone().sum(), (elements.len() + 1) as f64 * ROUNDOFF * terms.map(f64::abs).sum::<f64>())
    });
    workload
}
