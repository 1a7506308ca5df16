//! `cvt.rs`, which rounds away from zero if adding random bits to the discarded ones carries.

use super::compute;
use super::convert::conversion;
use crate::check::Checked;
use crate::check::body::Body;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::rewrite::single;
use crate::ptx::{BitOp, Compute, Conversion, FloatOp, IntegerOp, Op, Operand, Relation, Rounding, Type};

pub const FORMS: &[Form] =
    &[form("cvt.rs{.relu}{.satfinite}.HALF2.f32  d = a:f32, b:f32, rbits:b32", convert)];

const SIGN: u64 = 1 << 31;
const LEAST_NORMAL_HALF: f32 = 1.0 / 16384.0;

/// Rounds in `.f32`. The conversion that follows is then exact, unless it overflows.
fn convert(site: &mut Site) -> Checked<Op> {
    let (to, random) = (site.types[0], site.sources.pop().expect("the form has random bits"));
    let randoms = [site.body.bits(BitOp::Shr, random, 16), random];
    for (value, random) in site.sources.iter_mut().zip(randoms) {
        *value = round(site.body, to, *value, random);
    }
    let rounding = Some(Rounding::NearestEven);
    compute(Compute::Convert(Conversion { rounding, ..conversion(site, to, Type::F32) }))
}

fn round(body: &mut Body, to: Type, value: Operand, random: Operand) -> Operand {
    let bits = value.as_type(Type::B32);
    let magnitude = body.bits(BitOp::And, bits, SIGN - 1).as_type(Type::F32);
    let rounded = if to == Type::Bf16x2 {
        add_and_truncate(body, magnitude, random, 16)
    } else {
        // A subnormal half has the steps of the least normal ones, so it is rounded among those.
        let least = single(LEAST_NORMAL_HALF);
        let is_subnormal = body.compare(Relation::Lt, magnitude, least);
        let bias = body.select(is_subnormal, least, 0);
        let biased = body.float(FloatOp::Add, Rounding::Zero, magnitude, bias);
        let rounded = add_and_truncate(body, biased, random, 13);
        body.float(FloatOp::Sub, Rounding::NearestEven, rounded, bias)
    };
    let sign = body.bits(BitOp::And, bits, SIGN);
    let signed =
        body.compute(Compute::Bits(BitOp::Or, Type::B32), Type::B32, vec![rounded.as_type(Type::B32), sign]);
    let is_finite = body.compare(Relation::Lt, magnitude, single(f32::INFINITY));
    body.compute(Compute::Select, Type::B32, vec![signed, bits, is_finite]).as_type(Type::F32)
}

fn add_and_truncate(body: &mut Body, magnitude: Operand, random: Operand, discarded: u32) -> Operand {
    let mask = (1u32 << discarded) - 1;
    let random = body.bits(BitOp::And, random, mask.into()).as_type(Type::U32);
    let sum = body.integer(IntegerOp::Add { saturate: false }, magnitude.as_type(Type::U32), random);
    body.bits(BitOp::And, sum.as_type(Type::B32), (!mask).into()).as_type(Type::F32)
}
