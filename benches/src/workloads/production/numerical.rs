//! Scientific code as it is first ported from C.

use super::vector::{Vector, cross, difference, dot, length};
use crate::workload::{Near, Size, Workload, near};
use crate::workloads::{ROUNDOFF, Random, linear, sum};
use std::array;
use std::f64::consts::TAU;

pub fn ephemeris_f64(size: Size) -> Workload {
    let (n, days, observer) = (size.pick(450_001, 28_127), 1234.5, [0.6, -0.78, 0.0]);
    let mut random = Random::new();
    let columns = [2.1..5.3, 0.0..0.45, 0.0..0.6, 0.0..TAU, 0.0..TAU, 0.0..TAU, 8.0..19.0]
        .map(|range| random.vector(n, |random| range.start + random.f64() * (range.end - range.start)));

    let mut workload = Workload::new("ephemeris_f64");
    let (elements, sky) = (workload.input(&columns.concat()), workload.output::<f64>(4 * n));
    workload.launch(
        "ephemeris_f64",
        linear(n, 128),
        &[&elements, &sky, &n, &days, &observer[0], &observer[1]],
    );
    workload.expect(sky, |i| observe(array::from_fn(|column| columns[column][i % n]), days, observer)[i / n]);
    workload
}

/// An asteroid's three coordinates and its apparent magnitude.
fn observe(elements: [f64; 7], days: f64, observer: Vector) -> [Near; 4] {
    const GAUSS: f64 = 0.017_202_098_95;
    let [axis, eccentricity, inclination, node, perihelion, anomaly, absolute_magnitude] = elements;
    let mean = anomaly + GAUSS * axis.powf(-1.5) * days;
    let mut eccentric = mean;
    for _ in 0..10 {
        eccentric -=
            (eccentric - eccentricity * eccentric.sin() - mean) / (1.0 - eccentricity * eccentric.cos());
    }
    let turn =
        |x: f64, y: f64, angle: f64| (x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos());
    let minor_axis = axis * (1.0 - eccentricity * eccentricity).sqrt();
    let (x, y) = turn(axis * (eccentric.cos() - eccentricity), minor_axis * eccentric.sin(), perihelion);
    let (y, z) = turn(y, 0.0, inclination);
    let (x, y) = turn(x, y, node);

    let (place, seen) = ([x, y, z], difference([x, y, z], observer));
    let tan_half_phase = (length(cross(place, seen)).atan2(dot(place, seen)) / 2.0).tan();
    let phase =
        0.85 * (-3.33 * tan_half_phase.powf(0.63)).exp() + 0.15 * (-1.87 * tan_half_phase.powf(1.22)).exp();
    let magnitude = absolute_magnitude + 5.0 * (length(place) * length(seen)).log10() - 2.5 * phase.log10();

    // The kernel stops within 1e-12 of the anomaly, and OpenCL's 16 ulps for `pow` move that by up to 250 more.
    let drift = axis * (1e-12 + 250.0 * f64::EPSILON);
    let slope = (length(place).recip() + length(seen).recip()) * (4.0 + 2.0 * tan_half_phase.powf(-0.37));
    [near(x, drift), near(y, drift), near(z, drift), near(magnitude, drift * slope)]
}

pub fn atax(size: Size) -> Workload {
    let (rows, columns) = size.pick((2900, 3100), (725, 775));
    let mut random = Random::new();
    let [matrix, xs] = [rows * columns, columns].map(|count| random.uniform(count, -1.0..1.0));
    let element = |row: usize, column: usize| f64::from(matrix[row * columns + column]);
    let products: Vec<Near> = (0..rows)
        .map(|row| mixed_sum((0..columns).map(|column| element(row, column) * f64::from(xs[column]))))
        .collect();

    let mut workload = Workload::new("atax");
    let (a, x) = (workload.input(&matrix), workload.input(&xs));
    let (between, y) = (workload.output::<f32>(rows), workload.output::<f32>(columns));
    workload.launch("atax_rows", linear(rows, 256), &[&a, &x, &between, &rows, &columns]);
    workload.launch("atax_columns", linear(columns, 256), &[&a, &between, &y, &rows, &columns]);
    workload.expect(between, |row| products[row]);
    // The errors of the first launch are independent, so their squares add.
    let inherited = products.iter().map(|product| product.tolerance.powi(2)).sum::<f64>().sqrt();
    workload.expect(y, |column| {
        let sum = mixed_sum((0..rows).map(|row| element(row, column) * products[row].value));
        near(sum.value, sum.tolerance + inherited)
    });
    workload
}

/// Terms with random signs keep the partial sums small, so the error does not grow with their number.
fn mixed_sum(terms: impl Iterator<Item = f64>) -> Near {
    sum(terms, 8.0 * ROUNDOFF)
}
