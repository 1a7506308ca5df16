//! Arithmetic on pairs with `.f32x2` or with mixed types, as scalar arithmetic and conversions.

use super::{compute, float};
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::ptx::{Compute, Conversion, FloatModifiers, FloatOp, Op, Operand, Rounding, Type};

pub const FORMS: &[Form] = &[
    form("add|sub|mul{.RND}{.ftz}.f32x2             d:b64 = a:b64, b:b64", singles),
    form("fma.RND{.ftz}.f32x2                       d:b64 = a:b64, b:b64, c:b64", singles),
    form("add|sub{.RND}.f32x2.HALF2.f32x2           d:b64 = a:2, c:b64", singles),
    form("fma.RND.f32x2.HALF2.f32x2.f32x2           d:b64 = a:2, b:b64, c:b64", singles),
    form("add|sub|mul.rz.ftz.f16x2.f32x2.f32x2      d = a:b64, c:b64", narrowed),
    form("add|sub|mul.rz.bf16x2.f32x2.f32x2         d = a:b64, c:b64", narrowed),
    form("mul.f16x2.f16x2.bf16x2                    d = a, c:bf16x2", halves),
    form("mul.bf16x2.bf16x2.f16x2                   d = a, c:f16x2", halves),
];

/// Performs the `.f32` instruction on the low halves of the sources, and on the high ones.
fn on_each_half(site: &mut Site) -> [Operand; 2] {
    let (op, modifiers) = float::operation(site);
    let mut halves: [Vec<Operand>; 2] = Default::default();
    for source in std::mem::take(&mut site.sources) {
        let [low, high] = site.body.halves(source.ty.unpacked().unwrap_or(Type::F32), source);
        halves[0].push(low);
        halves[1].push(high);
    }
    halves.map(|sources| site.body.compute(Compute::Float(op, Type::F32, modifiers), Type::F32, sources))
}

fn singles(site: &mut Site) -> Checked<Op> {
    site.sources = on_each_half(site).into();
    compute(Compute::Pack)
}

/// To round to zero twice is to do so once.
fn narrowed(site: &mut Site) -> Checked<Op> {
    let ([low, high], ty) = (on_each_half(site), site.types[0]);
    let narrow = Compute::Convert(Conversion::new(ty, Type::F32, Some(Rounding::Zero)));
    if !site.has("ftz") {
        site.sources = vec![high, low];
        return compute(narrow);
    }
    const ONES: u64 = 0x3c00_3c00;
    site.sources = vec![site.body.compute(narrow, ty, vec![high, low]), Operand::literal(ty, ONES)];
    compute(Compute::Float(FloatOp::Mul, ty, FloatModifiers { ftz: true, ..FloatModifiers::default() }))
}

/// The second factor is first rounded to the type of the first.
fn halves(site: &mut Site) -> Checked<Op> {
    let ty = site.types[0];
    site.sources[1] = site.body.convert(ty, Some(Rounding::NearestEven), site.sources[1]);
    compute(Compute::Float(FloatOp::Mul, ty, FloatModifiers::default()))
}
