//! `sin` and `cos` of angles in whole turns.

use super::compute;
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::rewrite::single;
use crate::ptx::{Compute, Conversion, FloatModifiers, FloatOp, Op, Precision, Rounding, Type};
use std::f32::consts::TAU;

pub const FORMS: &[Form] = &[form("sin|cos.2pi.approx.ftz.f32  d = a", in_turns)];

/// Dropping the whole turns is exact, so a large angle loses nothing.
fn in_turns(site: &mut Site) -> Checked<Op> {
    let (body, turns, nearest) = (&mut *site.body, site.sources[0], Rounding::NearestEven);
    let to_whole = Conversion { integral: true, ..Conversion::new(Type::F32, Type::F32, Some(nearest)) };
    let whole = body.compute(Compute::Convert(to_whole), Type::F32, vec![turns]);
    let fraction = body.float(FloatOp::Sub, nearest, turns, whole);
    site.sources[0] = body.float(FloatOp::Mul, nearest, fraction, single(TAU));
    let op = if site.opcode == "sin" { FloatOp::Sin } else { FloatOp::Cos };
    let modifiers = FloatModifiers { precision: Precision::Approx, ftz: true, ..Default::default() };
    compute(Compute::Float(op, Type::F32, modifiers))
}
