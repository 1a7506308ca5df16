//! Floating-point arithmetic: single, double, half and mixed precision.

use super::compute;
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::ptx::{
    Compute, FloatClass, FloatModifiers, FloatOp, Op, Operand, Precision, Relation, Rounding, Type,
};
use ptxaot_runtime::abi::tensor::OUT_OF_BOUNDS_NAN;

pub const FORMS: &[Form] = &[
    form("add|sub|mul{.RND}{.ftz}{.sat}.f32                     d = a, b", float),
    form("add|sub|mul{.RND}.f64                                 d = a, b", float),
    form("fma|mad.RND{.ftz}{.sat}.f32                           d = a, b, c", float),
    form("fma|mad.RND.f64                                       d = a, b, c", float),
    form("div.RND|approx|full{.ftz}.f32                         d = a, b", float),
    form("div.RND.f64                                           d = a, b", float),
    form("abs|neg{.ftz}.f32|HALF                                d = a", float),
    form("abs|neg.f64|BHALF                                     d = a", float),
    form("copysign.FLOAT                                        d = a, b", float),
    form("min|max{.ftz}{.NaN}.f32|HALF                          d = a, b", float),
    form("min|max{.ftz}{.NaN}.xorsign.abs.f32|HALF              d = a, b", float),
    form("min|max{.ftz}{.NaN}{.abs}.f32                         d = a, b, c", float),
    form("min|max{.NaN}.BHALF                                   d = a, b", float),
    form("min|max{.NaN}.xorsign.abs.BHALF                       d = a, b", float),
    form("min|max.f64                                           d = a, b", float),
    form("rcp|sqrt.RND|approx{.ftz}.f32                         d = a", float),
    form("sqrt.RND.f64                                          d = a", float),
    form("rcp.approx.ftz.f64                                    d = a", float),
    form("rcp.RND{.ftz}.f64                                     d = a", unflushed),
    form("rsqrt.approx{.ftz}.FLOAT                              d = a", float),
    form("sin|cos|lg2|ex2.approx{.ftz}.f32                      d = a", float),
    form("tanh.approx.f32|HALF|BHALF                            d = a", float),
    form("testp.finite|infinite|number|notanumber|normal|subnormal.FLOAT  p:pred = a", classify),
    // Half precision
    form("add|sub|mul{.rn}{.ftz}{.sat}.HALF                     d = a, b", float),
    form("add|sub|mul{.rn}.BHALF                                d = a, b", float),
    form("fma.rn{.ftz}{.sat|relu}.HALF                          d = a, b, c", float),
    form("fma.RND{.relu}.BHALF                                  d = a, b, c", float),
    form("fma.rn.oob{.sat|relu}.HALF                            d = a, b, c", within_bounds),
    form("fma.RND.oob{.relu}.BHALF                              d = a, b, c", within_bounds),
    form("ex2.approx.HALF                                       d = a", float),
    form("ex2.approx.ftz.BHALF                                  d = a", float),
    // Mixed precision
    form("add|sub{.RND}{.sat}.f32.f16|bf16                      d = a:2, c", float),
    form("fma.RND{.sat}.f32.f16|bf16                            d = a:2, b:2, c", float),
    // Old spellings that name no precision
    form("mad{.ftz}{.sat}.f32                                   d = a, b, c", implicit).before((3, 2)),
    form("mad.f64                                               d = a, b, c", implicit).before((1, 4)),
    form("div.FLOAT                                             d = a, b", implicit).before((1, 4)),
    form("rcp|sqrt|rsqrt.FLOAT                                  d = a", implicit).before((1, 4)),
    form("sin|cos|lg2|ex2.f32                                   d = a", implicit).before((1, 4)),
];

pub const ROUNDINGS: &[(&str, Rounding)] =
    &[("rn", Rounding::NearestEven), ("rz", Rounding::Zero), ("rm", Rounding::Down), ("rp", Rounding::Up)];

/// Whether subnormal numbers are flushed, by request or because the target has none.
pub fn flushes(site: &Site) -> bool {
    site.has("ftz") || (site.body.header.flushes_f32() && site.types.contains(&Type::F32))
}

pub fn operation(site: &Site) -> (FloatOp, FloatModifiers) {
    use FloatOp::*;
    let op = site.choice(&[
        ("add", Add),
        ("sub", Sub),
        ("mul", Mul),
        ("fma", Fma),
        ("mad", Fma),
        ("div", Div),
        ("abs", Abs),
        ("neg", Neg),
        ("copysign", CopySign),
        ("min", Min),
        ("max", Max),
        ("rcp", Rcp),
        ("sqrt", Sqrt),
        ("rsqrt", Rsqrt),
        ("sin", Sin),
        ("cos", Cos),
        ("lg2", Lg2),
        ("ex2", Ex2),
        ("tanh", Tanh),
    ]);
    let inexact = || site.pick(&[("approx", Precision::Approx), ("full", Precision::Full)]);
    let modifiers = FloatModifiers {
        precision: site.pick(ROUNDINGS).map(Precision::Rounded).or_else(inexact).unwrap_or_default(),
        ftz: flushes(site),
        saturate: site.has("sat"),
        relu: site.has("relu"),
        propagate_nan: site.has("NaN"),
        abs: site.has("abs"),
        xorsign: site.has("xorsign"),
    };
    (op, modifiers)
}

fn float(site: &mut Site) -> Checked<Op> {
    let (op, modifiers) = operation(site);
    compute(Compute::Float(op, site.types[0], modifiers))
}

/// A half is zero if one of its operands is what a tensor copy gives outside the tensor.
fn within_bounds(site: &mut Site) -> Checked<Op> {
    let ((op, modifiers), ty) = (operation(site), site.types[0]);
    let (body, is_pair) = (&mut *site.body, ty.unpacked().is_some());
    let result = body.compute(Compute::Float(op, ty, modifiers), ty, site.sources.clone());
    let mut split = |value: Operand| match is_pair {
        true => body.halves(Type::B16, value).to_vec(),
        false => vec![value.as_type(Type::B16)],
    };
    let mut results = split(result);
    for halves in Vec::from_iter(site.sources.iter().copied().map(split)) {
        for (result, half) in results.iter_mut().zip(halves) {
            let is_inside =
                body.compare(Relation::Ne, half, Operand::literal(Type::B16, OUT_OF_BOUNDS_NAN.into()));
            *result = body.select(is_inside, *result, 0);
        }
    }
    site.sources = results;
    compute(if is_pair { Compute::Pack } else { Compute::Move })
}

/// NVIDIA's assembler takes `.ftz` here, and emits the same code as without.
fn unflushed(site: &mut Site) -> Checked<Op> {
    let (op, modifiers) = operation(site);
    compute(Compute::Float(op, site.types[0], FloatModifiers { ftz: false, ..modifiers }))
}

fn implicit(site: &mut Site) -> Checked<Op> {
    let ((op, modifiers), ty) = (operation(site), site.types[0]);
    let is_exact = op == FloatOp::Fma || (ty == Type::F64 && op != FloatOp::Rsqrt);
    let precision = if is_exact { Precision::Rounded(Rounding::NearestEven) } else { Precision::Approx };
    compute(Compute::Float(op, ty, FloatModifiers { precision, ..modifiers }))
}

fn classify(site: &mut Site) -> Checked<Op> {
    compute(Compute::Classify(site.choice(&[
        ("finite", FloatClass::Finite),
        ("infinite", FloatClass::Infinite),
        ("number", FloatClass::Number),
        ("notanumber", FloatClass::NotANumber),
        ("normal", FloatClass::Normal),
        ("subnormal", FloatClass::Subnormal),
    ])))
}
