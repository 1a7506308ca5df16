//! Where an access to a surface goes.

use crate::ptx::{Boundary, Placing, Unit};
use ptxaot_runtime::abi::texture::Descriptor;

/// The address, or `None` for an access that is to be dropped. `sources` are those after the handle.
pub fn locate(placing: Placing, surface: &Descriptor, sources: &[u32]) -> Result<Option<u64>, &'static str> {
    let (layer, coordinates, _) = placing.geometry.split(sources);
    let [x, y, z] = std::array::from_fn(|axis| coordinates.get(axis).map_or(0, |&it| i64::from(it as i32)));
    let (column, size) = match placing.unit {
        Unit::Bytes(size) if x % i64::from(size) != 0 => return Err("an access to a surface is misaligned"),
        Unit::Bytes(size) => (x / i64::from(size), size),
        Unit::Elements(size) => (x, size),
        Unit::Texels => (x, surface.texel_bytes),
    };
    let level = &surface.levels[0];
    let [width, height, depth] = level.size.map(i64::from);
    let axes = [
        (column, width * i64::from(surface.texel_bytes) / i64::from(size), size),
        (y, height, level.row_pitch),
        (z, depth, level.slice_pitch),
        (layer.unwrap_or(0).into(), surface.planes.into(), level.slice_pitch),
    ];
    let mut address = surface.data + u64::from(level.offset);
    for (index, count, step) in axes {
        let index = match placing.boundary {
            _ if (0..count).contains(&index) => index,
            Boundary::Clamp if count > 0 => index.clamp(0, count - 1),
            Boundary::Zero => return Ok(None),
            _ => return Err("an access is outside its surface"),
        };
        address += index as u64 * u64::from(step);
    }
    Ok(Some(address))
}
