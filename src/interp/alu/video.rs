//! Video instructions.

use super::Alu;
use super::compare::holds;
use crate::interp::lanes::{Extension, low_bits};
use crate::ptx::{Field, Secondary, Video, VideoForm, VideoOp};

/// Whether each of an instruction's types is signed.
#[derive(Clone, Copy)]
struct Signs {
    d: bool,
    a: bool,
    b: bool,
}

impl Alu<'_> {
    pub(super) fn video(&mut self, video: Video) {
        let [d, a, b] =
            [self.result_type(), self.source_type(0), self.source_type(1)].map(|ty| ty.is_signed());
        let signs = Signs { d, a, b };
        let limit = |number, width| {
            if video.saturate { Extension::new(width, signs.d).saturate(number) } else { number }
        };
        match video.form {
            VideoForm::Scalar { a: a_field, b: b_field, d: d_field, secondary } => self.map(|[a, b, c]| {
                let (a, b) = (extract(a, a_field, signs.a), extract(b, b_field, signs.b));
                if let VideoOp::Mad { .. } = video.op {
                    return multiply_add(video, signs, a, b, c) as u64;
                }
                let (position, width) = place(d_field);
                let result = limit(primary(video.op, a, b), width);
                let third = extract(c, Field::Word, signs.d);
                match secondary {
                    Some(Secondary::Add) => (result + third) as u64,
                    Some(Secondary::Min) => result.min(third) as u64,
                    Some(Secondary::Max) => result.max(third) as u64,
                    None => insert(c, result, position, width),
                }
            }),
            VideoForm::Simd { lanes, a: a_picks, b: b_picks, mask, accumulate } => self.map(|[a, b, c]| {
                let (elements, width) = (b << 32 | a & low_bits(32), 32 / u32::from(lanes));
                let pick = |index: u8, signed| {
                    Extension::new(width, signed).field(elements, u32::from(index) * width)
                };
                (0..usize::from(lanes)).filter(|lane| mask >> lane & 1 != 0).fold(c, |d, lane| {
                    let result =
                        primary(video.op, pick(a_picks[lane], signs.a), pick(b_picks[lane], signs.b));
                    let result = limit(result, width);
                    if accumulate {
                        d.wrapping_add(result as u64)
                    } else {
                        insert(d, result, lane as u32 * width, width)
                    }
                })
            }),
        }
    }
}

/// A field's position and width in bits.
fn place(field: Field) -> (u32, u32) {
    match field {
        Field::Byte(index) => (8 * u32::from(index), 8),
        Field::Half(index) => (16 * u32::from(index), 16),
        Field::Word => (0, 32),
    }
}

fn extract(word: u64, field: Field, signed: bool) -> i128 {
    let (position, width) = place(field);
    Extension::new(width, signed).field(word, position)
}

fn insert(word: u64, number: i128, position: u32, width: u32) -> u64 {
    let field = low_bits(width) << position;
    word & !field | (number as u64) << position & field
}

fn primary(op: VideoOp, a: i128, b: i128) -> i128 {
    let count = |clamp| if clamp { b.min(32) } else { b & 31 };
    match op {
        VideoOp::Add => a + b,
        VideoOp::Sub => a - b,
        VideoOp::AbsDiff => (a - b).abs(),
        VideoOp::Min => a.min(b),
        VideoOp::Max => a.max(b),
        VideoOp::Average => (a + b + i128::from(a + b >= 0)) >> 1,
        // A GPU keeps 34 bits of the shifted value.
        VideoOp::Shl { clamp } => Extension::new(34, true).field((a << count(clamp)) as u64, 0),
        VideoOp::Shr { clamp } => a >> count(clamp),
        VideoOp::Set(relation) => holds(relation, a.cmp(&b)).into(),
        VideoOp::Mad { .. } => a * b,
    }
}

/// `vmad` takes the signedness of its result from its sources, not from its first type.
fn multiply_add(video: Video, signs: Signs, a: i128, b: i128, c: u64) -> i128 {
    let VideoOp::Mad { negate_a, negate_b, negate_c, plus_one, shift } = video.op else { unreachable!() };
    let negate_product = negate_a != negate_b;
    let range = Extension::new(32, signs.a || signs.b || negate_product || negate_c);
    let negated = |negate, number: i128| if negate { -number } else { number };
    let product = negated(negate_product, primary(video.op, a, b));
    let result = (product + negated(negate_c, range.field(c, 0)) + i128::from(plus_one)) >> shift;
    if video.saturate { range.saturate(result) } else { result }
}
