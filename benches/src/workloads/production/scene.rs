//! Triangles for `bvh_trace`: their hierarchy in the kernel's layout, and a reference that does without it.

use super::vector::{Vector, cross, dot, length};
use crate::workload::{Near, exactly, near};
use crate::workloads::ROUNDOFF;
use std::array;

/// The distance that the kernel gives a ray that hits nothing.
const FAR: f32 = 1e30;

pub struct Triangle {
    corner: [f32; 3],
    edges: [[f32; 3]; 2],
}

/// A triangle as a ray from the origin meets it.
pub struct Target {
    /// A ray's products with these are in the ratio of the barycentric coordinates `u` and `v` to 1.
    axes: [Vector; 3],
    /// The corner's product with the last axis, which is the normal.
    height: f64,
    /// How far rounding can move the products with the first axes, and with the normal.
    edge_error: f64,
    normal_error: f64,
}

pub struct Hit {
    pub distance: Near,
    /// -1 for none.
    pub triangle: i32,
}

/// The kernel's `Node`, as words.
type Node = [u32; 16];

impl Triangle {
    pub fn new([corner, second, third]: [[f32; 3]; 3]) -> Self {
        Self { corner, edges: [second, third].map(|end| array::from_fn(|axis| end[axis] - corner[axis])) }
    }

    /// The kernel's `Triangle`.
    pub fn record(&self) -> [[f32; 4]; 3] {
        [self.corner, self.edges[0], self.edges[1]].map(|[x, y, z]| [x, y, z, 0.0])
    }

    pub fn target(&self) -> Target {
        let [corner, edge1, edge2] = [self.corner, self.edges[0], self.edges[1]].map(|v| v.map(f64::from));
        let normal = cross(edge2, edge1);
        Target {
            axes: [cross(corner, edge2), cross(edge1, corner), normal],
            height: dot(corner, normal),
            edge_error: 16.0 * ROUNDOFF * length(corner) * (length(edge1) + length(edge2)),
            normal_error: 16.0 * ROUNDOFF * length(edge1) * length(edge2),
        }
    }

    fn vertices(&self, axis: usize) -> [f32; 3] {
        [0.0, self.edges[0][axis], self.edges[1][axis]].map(|edge| self.corner[axis] + edge)
    }

    fn centre(&self, axis: usize) -> f32 {
        self.vertices(axis).iter().sum::<f32>() / 3.0
    }
}

/// Splits at medians down to leaves of at most four triangles, which it reorders. The root is the first node.
pub fn build_hierarchy(triangles: &mut [Triangle]) -> Vec<Node> {
    let mut nodes = Vec::new();
    split(&mut nodes, triangles, 0);
    nodes
}

/// Returns the word by which a parent names these triangles, which start at index `first`.
fn split(nodes: &mut Vec<Node>, triangles: &mut [Triangle], first: usize) -> u32 {
    // So that rounding never keeps a ray out of the box of a triangle that it hits.
    const MARGIN: f32 = 1e-4;
    if triangles.len() <= 4 {
        return !((first << 3 | triangles.len()) as u32);
    }
    let spreads: [f32; 3] = array::from_fn(|axis| {
        let [low, high] = extremes(triangles.iter().map(|triangle| triangle.centre(axis)));
        high - low
    });
    let widest = (0..3).max_by(|&a, &b| spreads[a].total_cmp(&spreads[b])).expect("there are axes");
    triangles.sort_by(|a, b| a.centre(widest).total_cmp(&b.centre(widest)));

    let (index, middle) = (nodes.len(), triangles.len() / 2);
    nodes.push(Node::default());
    let (left, right) = triangles.split_at_mut(middle);
    for (child, (members, first)) in [(left, first), (right, first + middle)].into_iter().enumerate() {
        for (axis, word) in [4 * child, 4 * child + 2, 8 + 2 * child].into_iter().enumerate() {
            let [low, high] = extremes(members.iter().flat_map(|triangle| triangle.vertices(axis)));
            nodes[index][word] = (low - MARGIN).to_bits();
            nodes[index][word + 1] = (high + MARGIN).to_bits();
        }
        nodes[index][12 + child] = split(nodes, members, first);
    }
    index as u32
}

fn extremes(values: impl Iterator<Item = f32>) -> [f32; 2] {
    values.fold([f32::INFINITY, f32::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)])
}

/// What a ray from the origin hits first, by trying every triangle. `None` if rounding could decide that.
pub fn certain_hit(targets: &[Target], ray: Vector) -> Option<Hit> {
    let mut candidates = Vec::new();
    for (triangle, target) in (0..).zip(targets) {
        let [u, v, whole] = target.axes.map(|axis| dot(ray, axis));
        let insets = [u, v, whole - u - v].map(|inset| inset * whole.signum());
        if insets.iter().all(|&inset| inset > -target.edge_error) {
            let distance = target.height / whole;
            let distance = near(distance, (distance * target.normal_error / whole).abs());
            let clear_of_edges = insets.iter().all(|&inset| inset > target.edge_error);
            candidates.push((Hit { distance, triangle }, clear_of_edges));
        }
    }
    candidates.sort_by(|(a, _), (b, _)| a.distance.value.total_cmp(&b.distance.value));
    let mut candidates = candidates.into_iter();
    let Some((nearest, clear_of_edges)) = candidates.next() else {
        return Some(Hit { distance: exactly(FAR), triangle: -1 });
    };
    let farthest = nearest.distance.value + nearest.distance.tolerance;
    let unrivalled = candidates.all(|(other, _)| other.distance.value - other.distance.tolerance > farthest);
    (clear_of_edges && unrivalled).then_some(nearest)
}
