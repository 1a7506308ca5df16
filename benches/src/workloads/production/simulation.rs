//! Steps of simulations on a mesh, whose `x` varies fastest.

use super::vector::{Vector, difference, dot, length};
use crate::workload::{Size, Workload, exactly, near};
use crate::workloads::{ROUNDOFF, Random, blocks, linear, sum};
use ptxaot_compiler::LaunchOptions;
use std::array;

/// The size of a periodic mesh along each axis.
#[derive(Clone, Copy)]
struct Mesh([usize; 3]);

impl Mesh {
    fn cells(self) -> usize {
        self.0.iter().product()
    }

    fn place(self, cell: usize) -> [i32; 3] {
        let [nx, ny, _] = self.0;
        [cell % nx, cell / nx % ny, cell / nx / ny].map(|along| along as i32)
    }

    fn cell(self, place: [i32; 3]) -> usize {
        let [x, y, z] = array::from_fn(|axis| place[axis].rem_euclid(self.0[axis] as i32) as usize);
        (z * self.0[1] + y) * self.0[0] + x
    }
}

/// The directions of D3Q19 in the kernel's order. After the first, each is beside its opposite.
#[rustfmt::skip]
const DIRECTIONS: [[i32; 3]; 19] = [
    [0, 0, 0],
    [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1],
    [1, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1, 0], [1, 0, 1], [-1, 0, -1],
    [1, 0, -1], [-1, 0, 1], [0, 1, 1], [0, -1, -1], [0, 1, -1], [0, -1, 1],
];

/// A channel between two walls, with some spheres in it.
pub fn lbm_d3q19(size: Size) -> Workload {
    const UNTOUCHED: f32 = -1.0;
    let mesh @ Mesh([nx, ny, nz]) = Mesh(size.pick([120, 70, 72], [120, 21, 15]));
    let (cells, omega, force) = (mesh.cells(), 1.6f32, 1e-3f32);
    let steps = DIRECTIONS.map(|step| step.map(f64::from));
    let weights = steps.map(|step| [1.0 / 3.0, 1.0 / 18.0, 1.0 / 36.0][dot(step, step) as usize]);
    let opposite = |q: usize| if q == 0 { 0 } else { ((q - 1) ^ 1) + 1 };

    let mut random = Random::new();
    let populations = weights.map(|weight| random.uniform(cells, 0.8 * weight as f32..1.2 * weight as f32));
    let spheres: Vec<Vector> = random.vector(8, |random| mesh.0.map(|size| random.f64() * size as f64));
    let is_solid = |place: Vector| {
        place[1] == 0.0 || spheres.iter().any(|&centre| length(difference(place, centre)) < ny as f64 / 6.0)
    };
    let solids: Vec<bool> = (0..cells).map(|cell| is_solid(mesh.place(cell).map(f64::from))).collect();
    let arriving = |cell: usize, q: usize| {
        let from = mesh.cell(array::from_fn(|axis| mesh.place(cell)[axis] - DIRECTIONS[q][axis]));
        f64::from(if solids[from] { populations[opposite(q)][cell] } else { populations[q][from] })
    };

    let mut workload = Workload::new("lbm_d3q19");
    let (source, solid) = (workload.input(&populations.concat()), workload.input(&solids));
    let target = workload.input(&vec![UNTOUCHED; DIRECTIONS.len() * cells]);
    let options = LaunchOptions::new([blocks(nx, 64), ny as u32, nz as u32], 64);
    workload.launch("lbm_d3q19", options, &[&source, &target, &solid, &nx, &ny, &nz, &omega, &force]);
    workload.expect(target, |i| {
        let (q, cell) = (i / cells, i % cells);
        if solids[cell] {
            return exactly(UNTOUCHED);
        }
        let (mut density, mut momentum) = (0.0, [force.into(), 0.0, 0.0]);
        for (direction, step) in steps.iter().enumerate() {
            let population = arriving(cell, direction);
            density += population;
            momentum = array::from_fn(|axis| momentum[axis] + population * step[axis]);
        }
        let velocity = momentum.map(|along| along / density);
        let along = dot(steps[q], velocity);
        let equilibrium =
            weights[q] * density * (1.0 + 3.0 * along + 4.5 * along * along - 1.5 * dot(velocity, velocity));
        let before = arriving(cell, q);
        // The density is a sum of 19 terms, and `omega` magnifies its error.
        near(before + f64::from(omega) * (equilibrium - before), 40.0 * ROUNDOFF * weights[q])
    });
    workload
}

/// The particles were sorted by cell some steps ago, and have drifted since.
pub fn pic_deposit(size: Size) -> Workload {
    let (n, mesh) = size.pick((1_100_009, Mesh([60, 50, 44])), (68_757, Mesh([24, 19, 18])));
    // With a power of two as the spacing, positions in cells are exact.
    let inverse_spacing = 4.0f32;
    let mut random = Random::new();
    let mut homes = random.vector(n, |random| random.usize(..mesh.cells()));
    homes.sort_unstable();
    let positions: [Vec<f32>; 3] = array::from_fn(|axis| {
        let drifts = homes.iter().zip(random.uniform(n, -0.75..1.75));
        drifts.map(|(&home, drift)| (mesh.place(home)[axis] as f32 + drift) / inverse_spacing).collect()
    });
    let charges = random.vector(n, |random| (0.5 + random.f32()) * if random.bool() { 1.0 } else { -1.0 });

    let mut deposits = vec![Vec::new(); mesh.cells()];
    for (particle, &charge) in charges.iter().enumerate() {
        let position = positions.each_ref().map(|column| f64::from(column[particle] * inverse_spacing));
        for corner in 0..8 {
            let node: [i32; 3] = array::from_fn(|axis| position[axis].floor() as i32 + (corner >> axis & 1));
            let shares = difference(position, node.map(f64::from)).map(|apart| 1.0 - apart.abs());
            deposits[mesh.cell(node)].push(f64::from(charge) * shares.iter().product::<f64>());
        }
    }

    let mut workload = Workload::new("pic_deposit");
    let [x, y, z] = positions.each_ref().map(|column| workload.input(column));
    let (charge, density) = (workload.input(&charges), workload.input(&vec![0.0f32; mesh.cells()]));
    let [nx, ny, nz] = mesh.0.map(|size| size as u32);
    let geometry = vec![nx, ny, nz, inverse_spacing.to_bits()];
    workload.launch("pic_deposit", linear(n, 256), &[&x, &y, &z, &charge, &density, &n, &geometry]);
    // The bound for a sum in any order, and for the six roundings in each term.
    workload.expect(density, |node| {
        sum(deposits[node].iter().copied(), (deposits[node].len() + 6) as f64 * ROUNDOFF)
    });
    workload
}

/// A launch for each step, so small that launching costs as much as the arithmetic.
pub fn wave_steps(size: Size) -> Workload {
    let (width, height, steps) = (62, 46, size.pick(2000, 125));
    let cells = width * height;
    let (source, receiver) = (height / 3 * width + width / 3, height / 2 * width + width / 2);
    let inside =
        |at: usize| (1..width - 1).contains(&(at % width)) && (1..height - 1).contains(&(at / width));
    let mut random = Random::new();
    let [courants, dampings] = [0.1..0.4, 0.97..0.99].map(|range| random.uniform(cells, range));
    let initial: [Vec<f32>; 2] = [(); 2]
        .map(|()| (0..cells).map(|at| if inside(at) { 2.0 * random.0.f32() - 1.0 } else { 0.0 }).collect());
    let amplitude = |step: usize| (0.3 * step as f64 + 1.0).sin() as f32;

    let mut waves: [Vec<f64>; 2] =
        initial.each_ref().map(|wave| wave.iter().copied().map(f64::from).collect());
    let (mut received, mut peak) = (Vec::new(), 0.0f64);
    for step in 0..steps {
        let [now, next] = waves.get_disjoint_mut([step % 2, 1 - step % 2]).expect("the indices differ");
        for at in (0..cells).filter(|&at| inside(at)) {
            let laplacian = now[at - 1] + now[at + 1] + now[at - width] + now[at + width] - 4.0 * now[at];
            let inertia = f64::from(dampings[at]) * (now[at] - next[at]);
            next[at] = now[at] + inertia + f64::from(courants[at]) * laplacian;
        }
        next[source] += f64::from(amplitude(step));
        received.push(next[receiver]);
        peak = next.iter().fold(peak, |peak, value| peak.max(value.abs()));
    }

    let mut workload = Workload::new("wave_steps");
    let fields = initial.each_ref().map(|wave| workload.input(wave));
    let (courant2, damping) = (workload.input(&courants), workload.input(&dampings));
    let trace = workload.output::<f32>(steps);
    for step in 0..steps {
        let (field, other, push) = (fields[step % 2], fields[1 - step % 2], amplitude(step));
        workload.launch(
            "wave_step",
            LaunchOptions::new([blocks(width, 32), blocks(height, 8)], [32, 8]),
            &[&field, &other, &courant2, &damping, &trace, &width, &height, &source, &receiver, &step, &push],
        );
    }
    // The scheme forgets an error in about 100 steps, over which a few roundoffs a step add at random.
    let tolerance = 32.0 * ROUNDOFF * peak;
    for (field, wave) in fields.into_iter().zip(&waves) {
        workload.expect(field, |at| near(wave[at], tolerance));
    }
    workload.expect(trace, |step| near(received[step], tolerance));
    workload
}
