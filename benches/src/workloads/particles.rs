//! Forces between particles. Each particle has four numbers, of which the first three are a vector.

use super::{Random, linear, sum};
use crate::workload::{Size, Workload};

pub fn nbody(size: Size) -> Workload {
    let (n, softening) = (size.pick(10_001, 2501), 0.01f32);
    let mut random = Random::new();
    let mut bodies = random.uniform(4 * n, -1.0..1.0);
    bodies.iter_mut().skip(3).step_by(4).for_each(|mass| *mass = 1.0 + *mass / 2.0);

    let mut workload = Workload::new("nbody");
    let (data, accelerations) = (workload.input(&bodies), workload.output::<f32>(4 * n));
    workload.launch("nbody", linear(n, 128), &[&data, &accelerations, &n, &softening]);
    workload.expect(accelerations, |i| {
        let pulls = (0..n).map(|other| {
            let (apart, distance2) = separation(&bodies, other, i / 4);
            let softened = distance2 + f64::from(softening);
            apart.get(i % 4).unwrap_or(&0.0) * f64::from(bodies[4 * other + 3]) / (softened * softened.sqrt())
        });
        // A peer's `native_rsqrt` may have only 12 bits.
        sum(pulls, 3e-4)
    });
    workload
}

/// Atoms on a jittered lattice, each with a list of those that are within the cutoff or nearly so.
pub fn lennard_jones(size: Size) -> Workload {
    const MOST_NEIGHBOURS: usize = 5 * 5 * 5;
    let side: usize = size.pick(39, 16) + 1;
    let n = side * side * (side - 3);
    let (spacing, cutoff2, listed2, c12, c6) = (1.1, 2.5f64.powi(2), 2.8f64.powi(2), 5.75f64, 4.29f64);
    let site = |atom: usize| [atom % side, atom / side % side, atom / side / side, 0];
    let mut random = Random::new();
    let atoms: Vec<f64> =
        (0..n).flat_map(site).map(|place| spacing * place as f64 + 0.24 * random.0.f64()).collect();
    let near_site = |atom: usize, step: usize| {
        (atom + step % 5 + step / 5 % 5 * side + step / 25 * side * side)
            .checked_sub(2 * (1 + side + side * side))
    };
    let lists: Vec<Vec<usize>> = (0..n)
        .map(|atom| {
            let listed =
                |&other: &usize| other < n && other != atom && separation(&atoms, atom, other).1 < listed2;
            (0..MOST_NEIGHBOURS).filter_map(|step| near_site(atom, step)).filter(listed).collect()
        })
        .collect();
    let lengths: Vec<u32> = lists.iter().map(|list| list.len() as u32).collect();
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
    let columns: Vec<u32> = (0..longest * n).map(|i| *lists[i % n].get(i / n).unwrap_or(&0) as u32).collect();

    let mut workload = Workload::new("lennard_jones");
    let (positions, forces) = (workload.input(&atoms), workload.output::<f64>(4 * n));
    let (counts, neighbours) = (workload.input(&lengths), workload.input(&columns));
    workload.launch(
        "lennard_jones",
        linear(n, 128),
        &[&positions, &forces, &counts, &neighbours, &n, &cutoff2, &c12, &c6],
    );
    workload.expect(forces, |i| {
        let pairs = lists[i / 4].iter().map(|&other| separation(&atoms, i / 4, other));
        let terms = pairs.filter(|&(_, distance2)| distance2 < cutoff2).map(|(apart, distance2)| {
            let (repulsion, attraction) = (c12 / distance2.powi(6), c6 / distance2.powi(3));
            match apart.get(i % 4) {
                Some(along) => along * (12.0 * repulsion - 6.0 * attraction) / distance2,
                None => (repulsion - attraction) / 2.0,
            }
        });
        sum(terms, 1e-12)
    });
    workload
}

/// The vector to one particle from another, and the square of its length.
fn separation<T: Copy + Into<f64>>(particles: &[T], to: usize, from: usize) -> ([f64; 3], f64) {
    let apart = [0, 1, 2].map(|axis| particles[4 * to + axis].into() - particles[4 * from + axis].into());
    (apart, apart.iter().map(|along| along * along).sum())
}
