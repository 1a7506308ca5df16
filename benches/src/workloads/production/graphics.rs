//! Kernels with a thread for each pixel.

use super::scene::{self, Triangle};
use crate::workload::{Size, Workload, exactly, near, sample};
use crate::workloads::{ROUNDOFF, Random, blocks};
use ptxaot_compiler::LaunchOptions;

/// A canopy of leaves: most rays pass several before they hit one, and some get through.
pub fn bvh_trace(size: Size) -> Workload {
    // With a power of two as the pitch, each ray is exact.
    let (width, height, pitch) = size.pick((300, 220, 1.0f32 / 256.0), (75, 55, 1.0 / 64.0));
    let mut leaves = Random::new().vector(12_001, |random| {
        let mut within = |reach: f32| reach * (2.0 * random.f32() - 1.0);
        let centre = [within(4.0), within(3.0), 7.0 + within(2.0)];
        Triangle::new([(); 3].map(|()| centre.map(|along| along + within(0.15))))
    });
    let hierarchy = scene::build_hierarchy(&mut leaves);
    let records: Vec<_> = leaves.iter().map(Triangle::record).collect();

    let mut workload = Workload::new("bvh_trace");
    let (nodes, triangles) = (workload.input(&hierarchy), workload.input(&records));
    // Each pixel gets a distance and a triangle's index.
    let hits = workload.output::<f32>(2 * width * height);
    let options = LaunchOptions::new([blocks(width, 16), blocks(height, 8)], [16, 8]);
    workload.launch("bvh_trace", options, &[&nodes, &triangles, &hits, &width, &height, &pitch]);

    let targets: Vec<_> = leaves.iter().map(Triangle::target).collect();
    let slope = |at: usize, extent: usize| (at as f64 - (extent / 2) as f64 + 0.5) * f64::from(pitch);
    let pixels = sample(width * height);
    let (mut distances, mut indices) = (Vec::new(), Vec::new());
    for &pixel in &pixels {
        let ray = [slope(pixel % width, width), slope(pixel / width, height), 1.0];
        if let Some(hit) = scene::certain_hit(&targets, ray) {
            distances.push((2 * pixel, hit.distance));
            indices.push((2 * pixel + 1, exactly(hit.triangle)));
        }
    }
    assert!(distances.len() > pixels.len() * 9 / 10, "the reference decides too few rays");
    workload.expect_at(hits, distances);
    workload.expect_at(hits.cast::<i32>(), indices);
    workload
}

pub fn resize_rgb(size: Size) -> Workload {
    let ([from_width, from_height], [width, height]) =
        size.pick(([3264, 1836], [2560, 1440]), ([817, 459], [641, 357]));
    let [from_pitch, pitch] = [from_width, width].map(|pixels: usize| (3 * pixels).next_multiple_of(512));
    let (scale_x, scale_y) = (from_width as f32 / width as f32, from_height as f32 / height as f32);
    let image = Random::new().vector(from_height * from_pitch, |random| random.u8(..));
    // The two lines of the source that a line of the target lies between, and their weights.
    let taps = |line: usize, scale: f32, lines: usize| {
        let centre = ((line as f64 + 0.5) * f64::from(scale) - 0.5).max(0.0);
        [(centre as usize, 1.0 - centre.fract()), (centre as usize + 1, centre.fract())]
            .map(|(tap, weight)| (tap.min(lines - 1), weight))
    };

    let mut workload = Workload::new("resize_rgb");
    let (source, target) = (workload.input(&image), workload.output::<u8>(height * pitch));
    workload.launch(
        "resize_rgb",
        LaunchOptions::new([blocks(width, 32), blocks(height, 8)], [32, 8]),
        &[
            &source,
            &from_pitch,
            &from_width,
            &from_height,
            &target,
            &pitch,
            &width,
            &height,
            &scale_x,
            &scale_y,
        ],
    );
    workload.expect(target, |i| {
        let (y, x, channel) = (i / pitch, i % pitch / 3, i % pitch % 3);
        if x >= width {
            // The padding stays as it was.
            return exactly(u8::MAX);
        }
        let mut level = 0.0;
        for (row, down) in taps(y, scale_y, from_height) {
            for (column, across) in taps(x, scale_x, from_width) {
                level += down * across * f64::from(image[row * from_pitch + 3 * column + channel]);
            }
        }
        // Half a level for rounding, and what two roundings of each coordinate can do on the steepest slope.
        near(level, 0.5 + 255.0 * 2.0 * ROUNDOFF * (from_width + from_height + 4) as f64)
    });
    workload
}
