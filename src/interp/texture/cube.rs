//! The faces of a cube map, as the programming guide's table has them.

/// The face that a direction points at. Of equal coordinates, the last counts as the greatest.
pub fn face_of([x, y, z]: [f32; 3]) -> u32 {
    let (axis, major) = match [x, y, z].map(f32::abs) {
        [a, b, c] if a > b && a > c => (0, x),
        [_, b, c] if b > c => (1, y),
        _ => (2, z),
    };
    2 * axis + u32::from(major < 0.0)
}

/// A vector's parts along a face's rows, along its columns, and outward.
pub fn on_face(face: u32, [x, y, z]: [f32; 3]) -> [f32; 3] {
    match face {
        0 => [-z, -y, x],
        1 => [z, -y, -x],
        2 => [x, z, y],
        3 => [x, -z, -y],
        4 => [x, -y, z],
        _ => [-x, -y, -z],
    }
}

/// The inverse of [`on_face`].
fn in_space(face: u32, [s, t, m]: [f32; 3]) -> [f32; 3] {
    match face {
        0 => [m, -t, -s],
        1 => [-m, -t, s],
        2 => [s, m, t],
        3 => [s, -m, -t],
        4 => [s, -t, m],
        _ => [-s, -t, -m],
    }
}

/// The face and the texel that stand for one that may be just past an edge.
pub fn across_edge(face: u32, texel: [i32; 2], size: i32) -> (u32, [i32; 2]) {
    // In half texels from the cube's centre.
    let [s, t] = texel.map(|index| (2 * index + 1 - size) as f32);
    let centre = in_space(face, [s, t, size as f32]);
    let face = face_of(centre);
    let [s, t, _] = on_face(face, centre);
    (face, [s, t].map(|part| ((part as i32 + size) >> 1).clamp(0, size - 1)))
}
