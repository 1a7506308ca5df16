//! The greatest sizes of textures and surfaces, which are those of every GPU since sm_60.

use ptxaot_runtime::texture::Layout;

const ROW: u32 = 131_072;
const ROWS: u32 = 65_536;
const VOLUME: u32 = 16_384;
/// A narrower volume may be deeper.
const DEEP_VOLUME: [u32; 3] = [8192, 8192, 32_768];
/// Of a layer, a face or a mipmap.
const SIDE: u32 = 32_768;
const LAYERS: u32 = 2048;
/// Counted in faces.
const CUBE_LAYERS: u32 = 2046;
pub const LINEAR: u32 = 1 << 28;

/// The value of a `CUdevice_attribute` that is one of them.
pub fn attribute(number: u32) -> Option<u32> {
    // Each has the number of its first attribute. The others follow that.
    const GROUPS: [(u32, &[u32]); 18] = [
        (21, &[ROW]),                     // 1D
        (22, &[ROW, ROWS]),               // 2D
        (24, &[VOLUME; 3]),               // 3D
        (27, &[SIDE, SIDE, LAYERS]),      // 2D layered
        (42, &[SIDE, LAYERS]),            // 1D layered
        (45, &[SIDE; 2]),                 // 2D gather
        (47, &DEEP_VOLUME),               // 3D alternate
        (52, &[SIDE, SIDE, CUBE_LAYERS]), // cube map, and layered cube map
        (55, &[SIDE]),                    // 1D surface
        (56, &[ROW, ROWS]),               // 2D surface
        (58, &[VOLUME; 3]),               // 3D surface
        (61, &[SIDE, LAYERS]),            // 1D layered surface
        (63, &[SIDE, SIDE, LAYERS]),      // 2D layered surface
        (66, &[SIDE, SIDE, CUBE_LAYERS]), // cube surface, and layered cube surface
        (69, &[LINEAR]),                  // linear memory
        (70, &[ROW, 65_000, 2_097_120]),  // pitched memory, and its pitch
        (73, &[SIDE; 2]),                 // 2D mipmap
        (77, &[SIDE]),                    // 1D mipmap
    ];
    GROUPS.iter().find_map(|(first, values)| values.get(number.checked_sub(*first)? as usize).copied())
}

/// Whether an array may have this size.
pub fn admit(layout: &Layout) -> bool {
    let Layout { width, height, depth, layers, is_cube, .. } = *layout;
    let within = |[x, y, z]: [u32; 3]| width <= x && height <= y && depth <= z;
    match (depth, layers, is_cube) {
        (0, 0, false) => within([ROW, ROWS, 0]),
        (0, ..) => within([SIDE, SIDE, 0]) && layout.slices() <= LAYERS.into(),
        _ => within([VOLUME; 3]) || within(DEEP_VOLUME),
    }
}
