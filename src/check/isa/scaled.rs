//! `cvt` with scale factors, and with the fixed-point `.s2f6x2`. Both go by way of `.f32`, which holds all their values.

use super::compute;
use super::convert::conversion;
use crate::check::Checked;
use crate::check::body::Body;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::operand::Fit;
use crate::check::rewrite::single;
use crate::ptx::{Compute, Conversion, FloatOp, IntegerOp, Op, Operand, Relation, Rounding, Type};

pub const FORMS: &[Form] = &[
    form("cvt.rn|rz.satfinite{.relu}{.pzo}.scaled::n1::ue8m0.NARROW2.f32        d, a, b, scale", narrow),
    form("cvt.rn|rz.satfinite{.relu}{.pzo}.scaled::n1::ue8m0.NARROW2.HALF2      d, a, scale", narrow),
    form("cvt.rn|rz{.satfinite}.scaled::n1::ue8m0.ue5m3x2.f32                   d, a, b, scale", narrow),
    form("cvt.rn|rz{.satfinite}.scaled::n1::ue8m0.ue5m3x2.HALF2                 d, a, scale", narrow),
    form("cvt.rn{.relu}{.satfinite}.scaled::n2::ue8m0.bf16x2.NARROW2            d, a, scale", widen),
    form("cvt.rn{.satfinite}.scaled::n2::ue8m0.bf16x2.ue5m3x2                   d, a, scale", widen),
    form("cvt.rn|rz.satfinite{.relu}{.scaled::n2::ue8m0}.s2f6x2.f32             d, a, b, scale?", to_fixed),
    form("cvt.rn|rz.satfinite{.relu}{.scaled::n2::ue8m0}.s2f6x2.bf16x2          d, a, scale?", to_fixed),
    form("cvt.rn{.relu}{.satfinite}{.scaled::n2::ue8m0}.bf16x2.s2f6x2           d, a, scale?", from_fixed),
];

/// The `.s8` that stands for 1 in `.s2f6`.
const FIXED_ONE: f32 = 64.0;

/// Two `.f32` values, the low one first.
type Pair = [Operand; 2];

fn narrow(site: &mut Site) -> Checked<Op> {
    let (to, from) = (site.types[0], site.types[1]);
    let mut values = sources(site, from)?;
    if from == Type::F32 {
        let flush = Conversion { ftz: true, ..Conversion::new(from, from, None) };
        values = values.map(|value| site.body.compute(Compute::Convert(flush), from, vec![value]));
    }
    let quotients = scale(site, FloatOp::Div, from, values)?;
    finish(site, to, quotients)
}

fn widen(site: &mut Site) -> Checked<Op> {
    let values = sources(site, site.types[1])?;
    let products = scale(site, FloatOp::Mul, site.types[1], values)?;
    finish(site, Type::Bf16x2, products)
}

fn to_fixed(site: &mut Site) -> Checked<Op> {
    let (from, relu) = (site.types[0], site.has("relu"));
    let values = sources(site, from)?;
    let whole = Compute::Convert(Conversion { integral: true, ..conversion(site, Type::S32, Type::F32) });
    let [low, high] = scale(site, FloatOp::Div, from, values)?.map(|value| {
        let body = &mut *site.body;
        let units = arithmetic(body, FloatOp::Mul, value, single(FIXED_ONE));
        let mut number = body.compute(whole, Type::S32, vec![units]);
        if relu {
            number = body.integer(IntegerOp::Max { relu: false }, number, Operand::literal(Type::S32, 0));
        }
        let is_number = body.compare(Relation::Always, value, value);
        body.select(is_number, number, i8::MAX as u64)
    });
    site.results.push(site.body.fitting_destination(&site.operands[0], Type::B16, Fit::Wider)?);
    site.sources = vec![high, low, Operand::literal(Type::B32, 0)];
    compute(Compute::ConvertPack { bits: 8, signed: true })
}

fn from_fixed(site: &mut Site) -> Checked<Op> {
    let pair = site.body.fitting_source(&site.operands[1], Type::B16, Fit::Wider)?;
    let values = site.body.halves(Type::S8, pair).map(|units| {
        let units = site.body.convert(Type::F32, Some(Rounding::NearestEven), units);
        arithmetic(site.body, FloatOp::Div, units, single(FIXED_ONE))
    });
    let products = scale(site, FloatOp::Mul, Type::B16, values)?;
    finish(site, Type::Bf16x2, products)
}

fn sources(site: &mut Site, ty: Type) -> Checked<Pair> {
    let a = site.body.fitting_source(&site.operands[1], ty, Fit::Wider)?;
    if ty == Type::F32 {
        return Ok([site.body.fitting_source(&site.operands[2], ty, Fit::Wider)?, a]);
    }
    Ok(singles(site.body, a))
}

fn singles(body: &mut Body, pair: Operand) -> Pair {
    let pair = if pair.ty.is_narrow_pair() { body.convert(Type::Bf16x2, None, pair) } else { pair };
    let half = pair.ty.unpacked().expect("it has 16-bit halves");
    body.halves(half, pair).map(|value| body.convert(Type::F32, None, value))
}

/// Multiplies or divides by the factors, if there are any. They follow the sources of type `from`.
fn scale(site: &mut Site, op: FloatOp, from: Type, values: Pair) -> Checked<Pair> {
    let at = if from == Type::F32 { 3 } else { 2 };
    let (has_one, has_two) = (site.has("scaled::n1::ue8m0"), site.has("scaled::n2::ue8m0"));
    site.expect_operands(at + usize::from(has_one || has_two))?;
    let Some(operand) = site.operands.get(at) else { return Ok(values) };
    let mut factors = site.body.source(operand, if has_one { Type::B8 } else { Type::B16 })?;
    if has_one {
        factors = site.body.compute(Compute::Pack, Type::B16, vec![factors; 2]);
    }
    let factors = singles(site.body, factors.as_type(Type::Ue8m0x2));
    Ok([0, 1].map(|half| arithmetic(site.body, op, values[half], factors[half])))
}

/// With a power of two, the result is exact unless it is far outside the range of each narrow format.
fn arithmetic(body: &mut Body, op: FloatOp, a: Operand, b: Operand) -> Operand {
    body.float(op, Rounding::NearestEven, a, b)
}

fn finish(site: &mut Site, to: Type, [low, high]: Pair) -> Checked<Op> {
    site.results.push(site.body.fitting_destination(&site.operands[0], to, Fit::Wider)?);
    site.sources = vec![high, low];
    compute(Compute::Convert(conversion(site, to, Type::F32)))
}
