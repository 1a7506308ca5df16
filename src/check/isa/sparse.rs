//! `spcompress` and `spdecompress`, as integer arithmetic.

use super::compute;
use crate::check::Checked;
use crate::check::body::Body;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::operand::Fit;
use crate::ptx::{BitOp, Compute, IntegerOp, Op, Operand, Relation, Type};

pub const FORMS: &[Form] = &[
    form("spcompress.b8|b16.b2|b4.sp::2:4.TIMES      indices, kept, dense, descriptor", compress),
    form("spdecompress.b8|b16.b2|b4.SPARSITY.TIMES   dense, indices, kept", decompress),
];

const SIGN: u32 = 1 << 31;

fn word(value: u32) -> Operand {
    Operand::literal(Type::U32, value.into())
}

/// Numbers of one width, which fill registers from the lowest bit on.
struct Packed {
    bits: u32,
    words: Vec<Operand>,
}

impl Packed {
    fn zeros(bits: u32, count: u32) -> Self {
        Self { bits, words: vec![word(0); (bits * count).div_ceil(32) as usize] }
    }

    /// Operand `index`, which has `count` numbers.
    fn read(site: &mut Site, index: usize, bits: u32, count: u32) -> Checked<Self> {
        let length = (bits * count).div_ceil(32) as usize;
        let words = site.body.sources(&site.operands[index], Type::B32, length, Fit::Exact)?;
        Ok(Self { bits, words: words.iter().map(|it| it.as_type(Type::U32)).collect() })
    }

    /// Makes the instruction move the words to operand `index`.
    fn write(self, site: &mut Site, index: usize) -> Checked<()> {
        site.results.extend(site.body.destinations(
            &site.operands[index],
            Type::B32,
            self.words.len(),
            Fit::Exact,
        )?);
        site.sources.extend(self.words);
        Ok(())
    }

    fn get(&self, body: &mut Body, index: u32) -> Operand {
        let start = index * self.bits;
        let sources = vec![self.words[start as usize / 32], word(start % 32), word(self.bits)];
        body.compute(Compute::Bits(BitOp::Bfe, Type::U32), Type::U32, sources)
    }

    fn set(&mut self, body: &mut Body, index: u32, value: Operand) {
        let start = index * self.bits;
        let target = &mut self.words[start as usize / 32];
        let sources = vec![value, *target, word(start % 32), word(self.bits)];
        *target = body.compute(Compute::Bits(BitOp::Bfi, Type::B32), Type::U32, sources);
    }
}

/// The bits of an element and of an index, and the number in `.x4`.
fn sizes(site: &Site) -> (u32, u32, u32) {
    let times = site.modifiers.iter().find_map(|it| it.strip_prefix('x')?.parse().ok());
    (
        site.choice(&[("b8", 8), ("b16", 16)]),
        site.choice(&[("b2", 2), ("b4", 4)]),
        times.expect("the form has one"),
    )
}

fn choose(body: &mut Body, condition: Operand, a: Operand, b: Operand) -> Operand {
    body.compute(Compute::Select, Type::U32, vec![a, b, condition])
}

fn decompress(site: &mut Site) -> Checked<Op> {
    let (element, index, groups) = sizes(site);
    let ratio = site.modifiers.iter().find_map(|it| it.strip_prefix("sp::")?.split_once(':'));
    let [few, all]: [u32; 2] =
        <[_; 2]>::from(ratio.expect("the form has one")).map(|it| it.parse().unwrap_or(0));
    if few * element > 32 || all > 1 << index || !(32..=4096).contains(&(all * element * groups)) {
        return Err(site.invalid(format!("the sizes of `{}` do not go together", site.mnemonic)));
    }
    let (indices, kept) =
        (Packed::read(site, 1, index, few * groups)?, Packed::read(site, 2, element, few * groups)?);
    let (body, mut dense) = (&mut *site.body, Packed::zeros(element, all * groups));
    for group in 0..groups {
        let pairs = Vec::from_iter(
            (few * group..).take(few as usize).map(|at| (indices.get(body, at), kept.get(body, at))),
        );
        for place in 0..all {
            let value = pairs.iter().fold(word(0), |other, &(index, value)| {
                let is_here = body.compare(Relation::Eq, index, word(place));
                choose(body, is_here, value, other)
            });
            dense.set(body, all * group + place, value);
        }
    }
    dense.write(site, 0)?;
    compute(Compute::Move)
}

/// Of elements that tie, the first are kept.
fn compress(site: &mut Site) -> Checked<Op> {
    let (element, index, times) = sizes(site);
    let groups = times * 16 / element;
    let dense = Packed::read(site, 2, element, 4 * groups)?;
    let descriptor = site.body.source(&site.operands[3], Type::B32)?.as_type(Type::U32);
    let (body, mut indices) = (&mut *site.body, Packed::zeros(index, 2 * groups));
    let (criterion, mut kept) =
        (Criterion::new(body, descriptor, element), Packed::zeros(element, 2 * groups));
    let sort = |body: &mut Body, a, b| {
        [IntegerOp::Max { relu: false }, IntegerOp::Min { relu: false }].map(|op| body.integer(op, a, b))
    };
    for group in 0..groups {
        let values = [0, 1, 2, 3].map(|at| dense.get(body, 4 * group + at));
        // A key's low bits are the complement of its index.
        let [a, b, c, d] = [0, 1, 2, 3].map(|at| {
            let merit = criterion.merit(body, values[at]);
            let key = body.bits(BitOp::Or, merit, 3);
            body.bits(BitOp::Xor, key, at as u64)
        });
        let ([high_ab, low_ab], [high_cd, low_cd]) = (sort(body, a, b), sort(body, c, d));
        let ([best, runner_up], [low, _]) = (sort(body, high_ab, high_cd), sort(body, low_ab, low_cd));
        let [second, _] = sort(body, runner_up, low);
        let [best, second] = [best, second].map(|key| body.bits(BitOp::And, key, 3));
        for (at, complement) in (2 * group..).zip(sort(body, best, second)) {
            let index = body.bits(BitOp::Xor, complement, 3);
            let value = look_up(body, index, &values);
            indices.set(body, at, index);
            kept.set(body, at, value);
        }
    }
    indices.write(site, 0)?;
    kept.write(site, 1)?;
    compute(Compute::Move)
}

/// The last entry stands for any further ones.
fn look_up(body: &mut Body, index: Operand, table: &[Operand]) -> Operand {
    let (&last, others) = table.split_last().expect("it has entries");
    (0..).zip(others).fold(last, |other, (at, &entry)| {
        let is_this = body.compare(Relation::Eq, index, word(at));
        choose(body, is_this, entry, other)
    })
}

/// What the descriptor of `spcompress` says.
struct Criterion {
    /// What brings an element's first bit to the top of a word.
    shift: Operand,
    /// A greater magnitude, so shifted, is NaN.
    greatest: Operand,
    is_unsigned: Operand,
    is_integer: Operand,
    by_magnitude: Operand,
    keeps_least: Operand,
}

impl Criterion {
    fn new(body: &mut Body, descriptor: Operand, element: u32) -> Self {
        // `u8`, `s8`, `e5m2`, `e4m3` and the 6-bit types; or `f16` and `bf16`.
        let (shifts, greatest, integers): (&[u32], &[u32], u32) = match element {
            8 => (&[24, 24, 24, 24, 26], &[!0, !0, 0x7c << 24, 0x7e << 24, !0], 2),
            _ => (&[16], &[0x7c00 << 16, 0x7f80 << 16], 0),
        };
        let ty = body.bits(BitOp::Shr, descriptor, 2);
        let [shift, greatest] =
            [shifts, greatest].map(|it| look_up(body, ty, &Vec::from_iter(it.iter().copied().map(word))));
        let [is_unsigned, is_integer] =
            [integers.min(1), integers].map(|end| body.compare(Relation::Lt, ty, word(end)));
        let [by_magnitude, keeps_least] = [1, 2].map(|bit| {
            let bit = body.bits(BitOp::And, descriptor, bit);
            body.compare(Relation::Ne, bit, word(0))
        });
        Self { shift, greatest, is_unsigned, is_integer, by_magnitude, keeps_least }
    }

    /// The elements with the most are kept. Its low two bits say nothing.
    fn merit(&self, body: &mut Body, element: Operand) -> Operand {
        let bits = body.compute(Compute::Bits(BitOp::Shl, Type::B32), Type::U32, vec![element, self.shift]);
        let is_negative = body.compare(Relation::Ge, bits, word(SIGN));
        let (flipped, inverted) =
            (body.bits(BitOp::Xor, bits, SIGN.into()), body.bits(BitOp::Xor, bits, u32::MAX.into()));
        let negated = body.integer(IntegerOp::Sub { saturate: false }, word(0), bits);
        // What a negative element's value and magnitude become, if it is an integer and if it is a float.
        let [value, magnitude] =
            [(flipped, inverted, flipped), (negated, flipped, bits)].map(|(integer, float, positive)| {
                let negative = choose(body, self.is_integer, integer, float);
                let signed = choose(body, is_negative, negative, positive);
                choose(body, self.is_unsigned, bits, signed)
            });
        let measure = choose(body, self.by_magnitude, magnitude, value);
        let reversed = body.bits(BitOp::Xor, measure, u32::MAX.into());
        let merit = choose(body, self.keeps_least, reversed, measure);
        let (merit, is_number) =
            (body.bits(BitOp::Shr, merit, 1), body.compare(Relation::Le, magnitude, self.greatest));
        body.select(is_number, merit, u32::MAX.into())
    }
}
