//! From coordinates to texels, and from texels to a result, by the formulas of the CUDA programming guide.

use super::cube::Face;
use super::texels::Reader;
use super::{Level, Texture};
use crate::expand::approx::log2;
use crate::expand::fields::{max, min};
use crate::ir::{Condition, Type, Value};
use crate::ptx::{Detail, Lookup, LookupOperands, Reading, Rounding};
use ptxaot_runtime::abi::texture::{AddressMode, FACES, WEIGHT_BITS};

const WEIGHT_ONE: u32 = 1 << WEIGHT_BITS;

/// The order in which `tld4` gives the corners of a square.
const GATHERED: [usize; 4] = [2, 3, 1, 0];

struct Sampling<'a, 'f> {
    texture: Texture<'a, 'f>,
    reader: Reader<'a, 'f>,
    /// The coordinates within a plane or a volume.
    point: Vec<Value>,
    offsets: &'a [Value],
    /// The first plane of the layer.
    first_plane: Value,
    face: Option<Face<'a, 'f>>,
}

/// A texel that is to be read, which may lie outside the texture.
struct Tap {
    index: Vec<Value>,
    face: Value,
}

/// Gives the first `needed` results, and zeros for the others.
pub fn look_up(texture: Texture, op: Lookup, operands: LookupOperands<Value>, needed: usize) -> Vec<Value> {
    let (b, zero) = (texture.b, texture.b.constant(Type::B32, 0));
    let channels = match op.reading {
        Reading::Gather(channel) => channel..channel + 1,
        Reading::Fetch | Reading::Sample => 0..needed,
    };
    let mut sampling = Sampling {
        texture,
        reader: Reader { texture, channels, texel_bytes: field!(texture, texel_bytes) },
        point: operands.coordinates.to_vec(),
        offsets: operands.offsets,
        first_plane: operands.layer.unwrap_or(zero),
        face: None,
    };
    let mut detail = operands.detail.to_vec();
    if op.geometry.is_cube {
        let direction = std::array::from_fn(|axis| operands.coordinates[axis]);
        let (face, gradients) = (Face::toward(texture, direction), op.detail == Detail::Gradients);
        let slopes;
        (sampling.point, slopes) = face.project(direction, if gradients { &detail } else { &[] });
        detail = if gradients { slopes } else { detail };
        let last_layer = b.sub(max(b, field!(texture, layers), 1, false), 1);
        sampling.first_plane = b.mul(min(b, sampling.first_plane, last_layer, false), FACES);
        sampling.face = Some(face);
    }
    let lod = match op.detail {
        Detail::Base => zero,
        Detail::Level if op.reading == Reading::Fetch => {
            b.shl(texture.existing_level(detail[0]), WEIGHT_BITS)
        }
        Detail::Level => sampling.level_of_detail(detail[0]),
        Detail::Gradients => sampling.level_of_detail(sampling.level_for(&detail)),
    };
    let level = b.shr_unsigned(lod, WEIGHT_BITS);
    let values = match op.reading {
        Reading::Fetch => sampling.fetch(texture.level(level)),
        Reading::Sample if op.detail == Detail::Base => sampling.sample(texture.level(level)),
        Reading::Sample => {
            let weight = b.and(lod, WEIGHT_ONE - 1);
            texture.change_if(weight, sampling.sample(texture.level(level)), |near| {
                sampling.blend(near, &sampling.sample(texture.level(b.add(level, 1))), weight)
            })
        }
        Reading::Gather(_) => {
            let level = texture.level(level);
            let (corners, _) = sampling.corners(level, &sampling.in_texels(level));
            GATHERED.map(|corner| corners[corner]).into()
        }
    };
    let mut results = sampling.reader.finish(&values);
    results.resize(4, zero);
    results
}

impl Sampling<'_, '_> {
    /// The texels in one unit of a coordinate.
    fn scale(&self, level: Level, axis: usize) -> Value {
        let (texture, b) = (self.texture, self.texture.b);
        let is_normalized = b.ne(field!(texture, has_normalized_coordinates), 0);
        texture.float_of(b.select(is_normalized, level.size[axis], 1))
    }

    fn has_mode(&self, axis: usize, mode: AddressMode) -> Value {
        self.texture.b.eq(field!(self.texture, address_modes[axis]), mode as u32)
    }

    /// The level in which the longer gradient spans one texel.
    fn level_for(&self, gradients: &[Value]) -> Value {
        let (math, base) = (self.texture.math(), self.texture.level(0));
        let squared_length = |gradient: &[Value]| {
            let parts =
                gradient.iter().enumerate().map(|(axis, &part)| math.mul(part, self.scale(base, axis)));
            parts.fold(math.literal(0.0), |sum, part| math.add(sum, math.mul(part, part)))
        };
        let (first, second) = gradients.split_at(self.point.len());
        let longer = math.greater(squared_length(first), squared_length(second));
        math.mul(log2(math, longer), 0.5)
    }

    /// In weight units.
    fn level_of_detail(&self, wanted: Value) -> Value {
        let (texture, b, math) = (self.texture, self.texture.b, self.texture.math());
        let biased = math.add(wanted, field!(texture, level_bias));
        let lod = math
            .lesser(math.greater(biased, field!(texture, level_range[0])), field!(texture, level_range[1]));
        let rounded = |x| texture.integer_of(math.add(x, 0.5), Rounding::Down);
        let fine = rounded(math.mul(lod, f64::from(WEIGHT_ONE)));
        b.select(b.ne(field!(texture, blends_levels), 0), fine, b.shl(rounded(lod), WEIGHT_BITS))
    }

    /// The point in texels. It lies inside the texture along each axis that wraps or mirrors.
    fn in_texels(&self, level: Level) -> Vec<Value> {
        let (texture, math) = (self.texture, self.texture.math());
        let scaled = |(axis, &x): (usize, &Value)| math.mul(x, self.scale(level, axis));
        let change_if_repeated = |point, change: &dyn Fn(usize, Value) -> Value| {
            texture.change_if(field!(texture, repeats), point, |point| {
                point.iter().enumerate().map(|(axis, &x)| change(axis, x)).collect()
            })
        };
        if self.offsets.is_empty() {
            let repeated = |axis, x| self.repeated(axis, x, math.literal(1.0), x);
            return change_if_repeated(self.point.clone(), &repeated)
                .iter()
                .enumerate()
                .map(scaled)
                .collect();
        }
        // As a fraction of the size, an offset would be rounded, and could miss its texel.
        let point = self.point.iter().enumerate().map(scaled);
        let moved = point.zip(self.offsets).map(|(x, &offset)| math.add(x, texture.float_of(offset)));
        change_if_repeated(moved.collect(), &|axis, x| {
            let size = self.scale(level, axis);
            self.repeated(axis, x, size, math.div(x, size))
        })
    }

    /// Brings `x`, which is `periods` times the `period`, inside the texture if its axis wraps or mirrors.
    fn repeated(&self, axis: usize, x: Value, period: Value, periods: Value) -> Value {
        let (b, math) = (self.texture.b, self.texture.math());
        let whole = math.round(Rounding::Down, periods);
        let greatest = math.mul(period, f64::from(1_f32.next_down()));
        let rest = math.lesser(greatest, math.sub(x, math.mul(whole, period)));
        let half = math.mul(whole, 0.5);
        let is_odd = math.lt(math.round(Rounding::Down, half), half);
        let mirrored = b.select(is_odd, math.sub(period, rest), rest);
        let unmirrored = b.select(self.has_mode(axis, AddressMode::Wrap), rest, x);
        b.select(self.has_mode(axis, AddressMode::Mirror), mirrored, unmirrored)
    }

    fn fetch(&self, level: Level) -> Vec<Value> {
        let b = self.texture.b;
        let moved =
            |(axis, &index): (usize, &Value)| self.offsets.get(axis).map_or(index, |&by| b.add(index, by));
        let taps = [self.tap(self.point.iter().enumerate().map(moved).collect())];
        // With a constant size, neighbouring threads are seen to read neighbouring texels. Most textures have just the
        // channels that are read.
        let texel_bytes = b.literal(Type::B32, 4 * self.reader.words() as u32);
        let usual = Reader { texel_bytes, channels: self.reader.channels.clone(), ..self.reader };
        let read = |reader| self.read(reader, level, &taps, false);
        b.either(b.eq(self.reader.texel_bytes, texel_bytes), || read(&usual), || read(&self.reader))
    }

    fn sample(&self, level: Level) -> Vec<Value> {
        let (texture, b, point) = (self.texture, self.texture.b, self.in_texels(level));
        let linear = || {
            let (mut values, weights) = self.corners(level, &point);
            for weight in weights {
                let pairs =
                    values.chunks(2 * self.reader.channels.len()).map(|pair| pair.split_at(pair.len() / 2));
                values = pairs.flat_map(|(first, second)| self.blend(first, second, weight)).collect();
            }
            values
        };
        let nearest = || {
            let index = point.iter().map(|&x| texture.integer_of(x, Rounding::Down)).collect();
            self.read(&self.reader, level, &[self.tap(index)], false)
        };
        b.either(b.ne(field!(texture, blends_texels), 0), linear, nearest)
    }

    /// The texels around a point, and the weight of the further ones along each axis. Bit `n` of a texel's number
    /// says whether it is further along axis `n`.
    fn corners(&self, level: Level, point: &[Value]) -> (Vec<Value>, Vec<Value>) {
        let (texture, b, math) = (self.texture, self.texture.b, self.texture.math());
        // Half a texel back to its centre. Rounding is left to integers, as a large float has no bit for the half.
        let one = f64::from(WEIGHT_ONE);
        let fixed = |&x: &Value| {
            let half_units = texture.integer_of(math.mul_add(x, 2.0 * one, -one), Rounding::Down);
            b.sub(half_units, b.shr_signed(half_units, 1))
        };
        let fixed = Vec::from_iter(point.iter().map(fixed));
        let corner = |number: u32| {
            let index = |(axis, &x): (usize, &Value)| b.add(b.shr_signed(x, WEIGHT_BITS), number >> axis & 1);
            self.tap(fixed.iter().enumerate().map(index).collect())
        };
        let mut taps = Vec::from_iter((0..1 << point.len()).map(corner));
        if let Some(face) = self.face {
            let own = taps.iter().flat_map(|tap| [tap.index[0], tap.index[1], tap.face]).collect();
            let crossed = texture.change_if(field!(texture, blends_faces), own, |own| {
                own.chunks(3).flat_map(|tap| face.across_edge([tap[0], tap[1]], level.size[0])).collect()
            });
            taps = crossed.chunks(3).map(|tap| Tap { index: tap[..2].to_vec(), face: tap[2] }).collect();
        }
        let values = self.read(&self.reader, level, &taps, true);
        (values, fixed.into_iter().map(|x| b.and(x, WEIGHT_ONE - 1)).collect())
    }

    /// Equal values blend to the same one, and what has no weight has no effect, even if it is NaN.
    fn blend(&self, first: &[Value], second: &[Value], weight: Value) -> Vec<Value> {
        let (b, math) = (self.texture.b, self.texture.math());
        let share = math.mul(self.texture.float_of(weight), 1.0 / f64::from(WEIGHT_ONE));
        let blend = |(&first, &second): (&Value, &Value)| {
            b.select(
                b.eq(weight, 0),
                first,
                math.mul_add(second, share, math.mul(first, math.sub(1.0, share))),
            )
        };
        first.iter().zip(second).map(blend).collect()
    }

    fn tap(&self, index: Vec<Value>) -> Tap {
        Tap { index, face: self.face.map_or_else(|| self.texture.b.constant(Type::B32, 0), Face::number) }
    }

    /// Only the `neighbours` that a filter reads can be past an edge that wraps, and then by one texel.
    fn read(&self, reader: &Reader, level: Level, taps: &[Tap], neighbours: bool) -> Vec<Value> {
        let (texture, b) = (self.texture, self.texture.b);
        let axes = 0..self.point.len();
        let wraps = Vec::from_iter(axes.clone().map(|axis| self.has_mode(axis, AddressMode::Wrap)));
        let inside = |axis: usize, index| {
            let (zero, last) = (b.constant(Type::B32, 0), b.sub(level.size[axis], 1));
            if !neighbours {
                return min(b, max(b, index, zero, true), last, true);
            }
            let (before, after) = (b.select(wraps[axis], last, zero), b.select(wraps[axis], zero, last));
            let is_past = b.compare(Condition::LtSigned, last, index);
            b.select(b.is_negative(index), before, b.select(is_past, after, index))
        };
        let last_plane = b.sub(field!(texture, planes), 1);
        let steps = [reader.texel_bytes, level.row_pitch, level.slice_pitch];
        let offset = |tap: &Tap| {
            let plane = min(b, b.add(self.first_plane, tap.face), last_plane, false);
            let start = b.add(level.offset, b.mul(plane, level.slice_pitch));
            // Taps share the sums of their outer axes.
            axes.clone()
                .rfold(start, |sum, axis| b.add(sum, b.mul(inside(axis, tap.index[axis]), steps[axis])))
        };
        let values = reader.read(&Vec::from_iter(taps.iter().map(offset)));
        texture.change_if(field!(texture, has_border), values, |values| self.with_border(level, taps, values))
    }

    fn with_border(&self, level: Level, taps: &[Tap], values: &[Value]) -> Vec<Value> {
        let (texture, b) = (self.texture, self.texture.b);
        // An axis with no border has no end.
        let last = |axis: usize| {
            b.select(self.has_mode(axis, AddressMode::Border), b.sub(level.size[axis], 1), u32::MAX)
        };
        let lasts = Vec::from_iter((0..self.point.len()).map(last));
        let colors =
            Vec::from_iter(self.reader.channels.clone().map(|channel| field!(texture, border[channel])));
        let replace = |(tap, channels): (&Tap, &[Value])| {
            let past = lasts
                .iter()
                .zip(&tap.index)
                .map(|(&last, &index)| b.compare(Condition::LtUnsigned, last, index));
            let is_outside = past.fold(b.literal(Type::PRED, false), |any, is_past| b.or(any, is_past));
            Vec::from_iter(
                colors.iter().zip(channels).map(|(&color, &value)| b.select(is_outside, color, value)),
            )
        };
        taps.iter().zip(values.chunks(colors.len())).flat_map(replace).collect()
    }
}
