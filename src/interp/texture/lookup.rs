//! Texture fetching, by the formulas of the CUDA programming guide.

use super::{Reader, cube, existing_level, texel};
use crate::ptx::{Detail, Lookup, LookupOperands, Reading};
use ptxaot_runtime::abi::texture::{AddressMode, Descriptor, FACES, Level, WEIGHT_BITS};
use ptxaot_runtime::engine::Fault;
use std::array;

const WEIGHT_ONE: i32 = 1 << WEIGHT_BITS;

type Channels = [u32; 4];
type Offsets = Option<[i32; 3]>;

pub struct Sampling<'a> {
    pub op: Lookup,
    pub texture: &'a Descriptor,
    pub read: Reader<'a>,
}

/// The part of a texture that a lookup reads.
#[derive(Clone, Copy)]
struct Image {
    level: Level,
    /// The first plane of the layer.
    first_plane: u32,
    face: u32,
}

impl Sampling<'_> {
    pub fn run(&mut self, operands: LookupOperands<u32>) -> Result<Channels, Fault> {
        let texture = self.texture;
        let mut point = floats(operands.coordinates);
        let offsets = (!operands.offsets.is_empty()).then(|| integers(operands.offsets));
        let mut gradients = [0, 1].map(|half| floats(&operands.detail[half * operands.detail.len() / 2..]));
        let mut image = Image { level: texture.levels[0], first_plane: operands.layer.unwrap_or(0), face: 0 };
        if self.op.geometry.is_cube {
            image.first_plane = image.first_plane.min(texture.layers.max(1) - 1) * FACES;
            (image.face, point, gradients) = project(point, gradients);
        }
        let lod = match self.op.detail {
            Detail::Base => 0,
            Detail::Level if self.op.reading == Reading::Fetch => {
                existing_level(texture, operands.detail[0] as i32) as i32 * WEIGHT_ONE
            }
            Detail::Level => self.level_of_detail(f32::from_bits(operands.detail[0])),
            Detail::Gradients => self.level_of_detail(self.footprint(gradients).log2() / 2.0),
        };
        let at_level = |index: i32| Image { level: texture.levels[index as usize], ..image };
        let image = at_level(lod / WEIGHT_ONE);
        let channels = match self.op.reading {
            Reading::Fetch => {
                let (index, offsets) = (integers(operands.coordinates), offsets.unwrap_or_default());
                self.texel(image, array::from_fn(|axis| index[axis].wrapping_add(offsets[axis])), false)?
            }
            Reading::Sample => {
                let near = self.sample(image, point, offsets)?;
                blend(near, lod % WEIGHT_ONE, || self.sample(at_level(lod / WEIGHT_ONE + 1), point, offsets))?
            }
            Reading::Gather(channel) => {
                let ([x, y, _], _) = corner(self.in_texels(image, point, offsets));
                let mut gathered = [0; 4];
                for (word, [x, y]) in
                    gathered.iter_mut().zip([[x, y + 1], [x + 1, y + 1], [x + 1, y], [x, y]])
                {
                    *word = self.texel(image, [x, y, 0], true)?[channel];
                }
                return Ok(gathered.map(|word| self.finish(channel, word)));
            }
        };
        Ok(array::from_fn(|channel| self.finish(channel, channels[channel])))
    }

    /// The axes of the image.
    fn axes(&self) -> usize {
        if self.op.geometry.is_cube { 2 } else { self.op.geometry.axes }
    }

    /// The texels in one unit of a coordinate.
    fn scale(&self, level: &Level, axis: usize) -> f32 {
        if self.texture.has_normalized_coordinates != 0 { level.size[axis] as f32 } else { 1.0 }
    }

    /// The square of the longer gradient, in texels.
    fn footprint(&self, gradients: [[f32; 3]; 2]) -> f32 {
        let [first, second]: [f32; 2] = gradients.map(|gradient| {
            let part = |axis: usize| gradient[axis] * self.scale(&self.texture.levels[0], axis);
            (0..self.axes()).map(|axis| part(axis) * part(axis)).sum()
        });
        if first > second { first } else { second }
    }

    /// In weight units.
    fn level_of_detail(&self, wanted: f32) -> i32 {
        let Descriptor { level_bias, level_range: [least, most], blends_levels, .. } = *self.texture;
        let lod = (wanted + level_bias).max(least).min(most);
        if blends_levels != 0 {
            (lod * WEIGHT_ONE as f32 + 0.5) as i32
        } else {
            (lod + 0.5) as i32 * WEIGHT_ONE
        }
    }

    fn in_texels(&self, image: Image, point: [f32; 3], offsets: Offsets) -> [f32; 3] {
        array::from_fn(|axis| {
            let (mode, scale) = (self.texture.address_modes[axis], self.scale(&image.level, axis));
            match offsets {
                None => repeated(mode, point[axis], 1.0) * scale,
                Some(offsets) => repeated(mode, point[axis] * scale + offsets[axis] as f32, scale),
            }
        })
    }

    fn sample(&mut self, image: Image, point: [f32; 3], offsets: Offsets) -> Result<Channels, Fault> {
        let point = self.in_texels(image, point, offsets);
        if self.texture.blends_texels == 0 {
            return self.texel(image, point.map(|x| x.floor() as i32), false);
        }
        let (first, weights) = corner(point);
        self.filter(image, first, &weights[..self.axes()])
    }

    /// Blends along each axis that has a weight, and along the last one last.
    fn filter(&mut self, image: Image, mut index: [i32; 3], weights: &[i32]) -> Result<Channels, Fault> {
        let Some((&weight, inner)) = weights.split_last() else { return self.texel(image, index, true) };
        let first = self.filter(image, index, inner)?;
        index[inner.len()] += 1;
        blend(first, weight, || self.filter(image, index, inner))
    }

    /// Only a filter's neighbour can be past an edge that wraps, or on another face.
    fn texel(&mut self, image: Image, mut index: [i32; 3], is_neighbour: bool) -> Result<Channels, Fault> {
        let (texture, Image { level, first_plane, mut face }) = (self.texture, image);
        if is_neighbour && self.op.geometry.is_cube && texture.blends_faces != 0 {
            (face, [index[0], index[1]]) =
                cube::across_edge(face, [index[0], index[1]], level.size[0] as i32);
        }
        let mut offset = level.offset + (first_plane + face).min(texture.planes - 1) * level.slice_pitch;
        let steps = [texture.texel_bytes, level.row_pitch, level.slice_pitch];
        for axis in 0..self.axes() {
            let (index, size) = (index[axis], level.size[axis] as i32);
            let inside = match texture.address_modes[axis] {
                _ if (0..size).contains(&index) => index,
                AddressMode::Border => return Ok(texture.border),
                AddressMode::Wrap if is_neighbour && index < 0 => size - 1,
                AddressMode::Wrap if is_neighbour => 0,
                _ => index.clamp(0, size - 1),
            };
            offset += inside as u32 * steps[axis];
        }
        let mut bytes = [0; 16];
        (self.read)(texture.data + u64::from(offset), &mut bytes[..texture.texel_bytes as usize])?;
        Ok(texel::decode(texture, u128::from_le_bytes(bytes)))
    }

    fn finish(&self, channel: usize, word: u32) -> u32 {
        match self.texture.unit {
            _ if channel >= self.texture.channels as usize => 0,
            1.0 => word,
            unit => (f32::from_bits(word) / unit).to_bits(),
        }
    }
}

fn floats(words: &[u32]) -> [f32; 3] {
    array::from_fn(|axis| words.get(axis).map_or(0.0, |&word| f32::from_bits(word)))
}

fn integers(words: &[u32]) -> [i32; 3] {
    array::from_fn(|axis| words.get(axis).map_or(0, |&word| word as i32))
}

/// Brings a coordinate into the first period if it wraps or mirrors.
fn repeated(mode: AddressMode, x: f32, period: f32) -> f32 {
    let whole = (x / period).floor();
    let rest = (x - whole * period).clamp(f32::NEG_INFINITY, period * 1_f32.next_down());
    match mode {
        AddressMode::Mirror if whole % 2.0 != 0.0 => period - rest,
        AddressMode::Wrap | AddressMode::Mirror => rest,
        AddressMode::Clamp | AddressMode::Border => x,
    }
}

/// The face that a direction points at, and the point and the gradients on it.
fn project(direction: [f32; 3], gradients: [[f32; 3]; 2]) -> (u32, [f32; 3], [[f32; 3]; 2]) {
    let face = cube::face_of(direction);
    let [s, t, m] = cube::on_face(face, direction);
    let (s, t) = (s / m, t / m);
    let gradients = gradients.map(|gradient| {
        let [ds, dt, dm] = cube::on_face(face, gradient);
        [(ds - s * dm) / m * 0.5, (dt - t * dm) / m * 0.5, 0.0]
    });
    (face, [(s + 1.0) * 0.5, (t + 1.0) * 0.5, 0.0], gradients)
}

/// The first texel that a linear filter reads, and the weight of the next along each axis.
fn corner(point: [f32; 3]) -> ([i32; 3], [i32; 3]) {
    let one = WEIGHT_ONE as f32;
    let half_units = point.map(|x| (x * 2.0 * one - one).floor() as i32);
    let fixed = half_units.map(|x| x - x.div_euclid(2));
    (fixed.map(|x| x.div_euclid(WEIGHT_ONE)), fixed.map(|x| x.rem_euclid(WEIGHT_ONE)))
}

/// What has no weight is not read.
fn blend(
    first: Channels,
    weight: i32,
    second: impl FnOnce() -> Result<Channels, Fault>,
) -> Result<Channels, Fault> {
    if weight == 0 {
        return Ok(first);
    }
    let [first, second] = [first, second()?].map(|channels| channels.map(f32::from_bits));
    let weight = weight as f32 / WEIGHT_ONE as f32;
    Ok(array::from_fn(|channel| second[channel].mul_add(weight, first[channel] * (1.0 - weight)).to_bits()))
}
