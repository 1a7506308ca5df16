//! Integer arithmetic.

use super::Alu;
use crate::interp::lanes::{Extension, low_bits};
use crate::ptx::{CarryOp, IntegerOp, Product, Type};

impl Alu<'_> {
    pub(super) fn integer(&mut self, op: IntegerOp, ty: Type) {
        use {IntegerOp::*, Product::*};
        let range = Extension::of(ty);
        let number = |value| range.number(value);
        let high = |a, b| number(a).wrapping_mul(number(b)) >> ty.bits();
        let limit = |sum, saturate| (if saturate { range.saturate(sum) } else { sum }) as u64;
        let floor = |relu| if relu { 0 } else { i128::MIN };
        match op {
            Add { saturate: false } => self.map(|[a, b]| a.wrapping_add(b)),
            Sub { saturate: false } => self.map(|[a, b]| a.wrapping_sub(b)),
            Add { saturate } => self.map(|[a, b]| limit(number(a) + number(b), saturate)),
            Sub { saturate } => self.map(|[a, b]| limit(number(a) - number(b), saturate)),
            Mul(Low | Wide) => self.map(|[a, b]| a.wrapping_mul(b)),
            Mul(High) => self.map(|[a, b]| high(a, b) as u64),
            Mad { part: Low | Wide, .. } => self.map(|[a, b, c]| a.wrapping_mul(b).wrapping_add(c)),
            Mad { part: High, saturate } => self.map(|[a, b, c]| limit(high(a, b) + number(c), saturate)),
            Mul24(part) => self.map(|[a, b]| product24(a, b, part, ty) as u64),
            Mad24 { part, saturate } => {
                self.map(|[a, b, c]| limit(product24(a, b, part, ty) + number(c), saturate));
            }
            Sad => self.map(|[a, b, c]| c.wrapping_add(number(a).abs_diff(number(b)) as u64)),
            Div if ty.is_signed() => self.divide(|a, b| (a as i64).wrapping_div(b as i64) as u64),
            Rem if ty.is_signed() => self.divide(|a, b| (a as i64).wrapping_rem(b as i64) as u64),
            Div => self.divide(|a, b| a / b),
            Rem => self.divide(|a, b| a % b),
            Abs => self.map(|[a]| (a as i64).unsigned_abs()),
            Neg => self.map(|[a]| a.wrapping_neg()),
            Min { relu } => self.map(|[a, b]| number(a).min(number(b)).max(floor(relu)) as u64),
            Max { relu } => self.map(|[a, b]| number(a).max(number(b)).max(floor(relu)) as u64),
            Dp4a => self.dot_product(4, 0),
            Dp2a { high } => self.dot_product(2, if high { 2 } else { 0 }),
        }
    }

    fn divide(&mut self, by_nonzero: impl Fn(u64, u64) -> u64) {
        self.map(|[a, b]| if b == 0 { u64::MAX } else { by_nonzero(a, b) });
    }

    /// Multiplies the `terms` equal parts of `a` by the bytes of `b` from `first_byte` on.
    fn dot_product(&mut self, terms: u32, first_byte: u32) {
        let width = 32 / terms;
        let part = Extension::new(width, self.source_type(0).is_signed());
        let byte = Extension::new(8, self.source_type(1).is_signed());
        self.map(|[a, b, c]| {
            let products = (0..terms).map(|i| part.field(a, i * width) * byte.field(b, (first_byte + i) * 8));
            c.wrapping_add(products.sum::<i128>() as u64)
        });
    }

    pub(super) fn carry(&mut self, op: CarryOp, ty: Type) {
        let (range, bits) = (Extension::of(ty), ty.bits());
        let add = |a: u64, b: u64, carry: u64| {
            let sum = u128::from(a & low_bits(bits)) + u128::from(b & low_bits(bits)) + u128::from(carry);
            [sum as u64, (sum >> bits) as u64]
        };
        let product = |a, b| range.number(a).wrapping_mul(range.number(b));
        match op {
            CarryOp::Add => self.map_many(|[a, b, carry]| add(a, b, carry)),
            CarryOp::Sub => self.map_many(|[a, b, carry]| add(a, !b, carry)),
            CarryOp::MadLow => self.map_many(|[a, b, c, carry]| add(product(a, b) as u64, c, carry)),
            CarryOp::MadHigh => {
                self.map_many(|[a, b, c, carry]| add((product(a, b) >> bits) as u64, c, carry))
            }
        }
    }
}

fn product24(a: u64, b: u64, part: Product, ty: Type) -> i128 {
    let factor = Extension::new(24, ty.is_signed());
    let product = factor.field(a, 0) * factor.field(b, 0);
    if part == Product::High { product >> 16 } else { product }
}
