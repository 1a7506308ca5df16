//! `cvt` and `cvt.pack`.

use super::{compute, float};
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::operand::Fit;
use crate::ptx::{Compute, Conversion, Op, Rounding, Type};

pub const FORMS: &[Form] = &[
    form("cvt{.sat}.INT8|INT.INT8|INT                           d, a", convert),
    form("cvt.IRND{.ftz}{.sat}.INT8|INT.f32                     d, a", convert),
    form("cvt.IRND{.sat}.INT8|INT.f16|f64                       d, a", convert),
    form("cvt.IRND.INT8|INT.bf16                                d, a", convert),
    form("cvt.RND{.ftz}{.sat}.f32.INT8|INT|f64                  d, a", convert),
    form("cvt.RND{.sat}.f16|f64.INT8|INT                        d, a", convert),
    form("cvt.RND.bf16.INT8|INT|f64                             d, a", convert),
    // Between floating-point types
    form("cvt{.IRND}{.ftz}{.sat}.f32.f32                        d, a", convert),
    form("cvt{.IRND}{.sat}.f64.f64                              d, a", convert),
    form("cvt{.IRND}{.sat}.f16.f16                              d, a", convert),
    form("cvt{.IRND}.bf16.bf16                                  d, a", convert),
    form("cvt{.ftz}{.sat}.f32.f16                               d, a", convert),
    form("cvt{.ftz}{.sat}.f64.f32                               d, a", convert),
    form("cvt{.sat}.f64.f16                                     d, a", convert),
    form("cvt{.RND}{.ftz}.f32.bf16                              d, a", convert),
    form("cvt{.RND}.f64.bf16                                    d, a", convert),
    form("cvt.RND{.ftz}{.sat}.f16.f32                           d, a", convert),
    form("cvt.RND{.sat}.f16.f64                                 d, a", convert),
    form("cvt.RND{.ftz}.bf16.f32                                d, a", convert),
    form("cvt{.RND}.bf16.f16                                    d, a", convert),
    form("cvt{.RND}.f16.bf16                                    d, a", convert),
    form("cvt.rn|rz{.relu}{.satfinite}{.pzo}.f16|bf16|tf32.f32  d, a", convert),
    form("cvt.rna{.satfinite}.tf32.f32                          d, a", convert),
    // Pairs
    form("cvt.rn|rz{.relu}{.satfinite}{.pzo}.HALF2.f32          d, a, b", convert),
    form("cvt.rn|rz.satfinite{.relu}{.pzo}.NARROW2.f32          d, a, b", convert),
    form("cvt.rn|rz.satfinite{.relu}{.pzo}.NARROW2.HALF2        d, a", convert),
    form("cvt.rn{.relu}.f16x2.NARROW2                           d, a", convert),
    form("cvt.rn{.relu}{.satfinite}.bf16x2.NARROW2              d, a", convert),
    form("cvt.rz|rp{.satfinite}.ue8m0x2.f32                     d, a, b", convert),
    form("cvt.rz|rp{.satfinite}.ue8m0x2.bf16x2                  d, a", convert),
    form("cvt.rn.bf16x2.ue8m0x2                                 d, a", convert),
    form("cvt.rn|rz|rp{.satfinite}.ue5m3x2.f32                  d, a, b", convert),
    form("cvt.rn|rz|rp{.satfinite}.ue5m3x2.HALF2                d, a", convert),
    form("cvt.rn.f16x2.ue5m3x2                                  d, a", convert),
    form("cvt.rn{.satfinite}.bf16x2.ue5m3x2                     d, a", convert),
    form("cvt.pack.sat.u16|s16.s32                              d:u32 = a:s32, b:s32", pack),
    form("cvt.pack.sat.INT8.s32.b32                             d:u32 = a:s32, b:s32, c:b32", pack),
    form("cvt.pack.sat.u4|s4|u2|s2.s32.b32                      d:u32 = a:s32, b:s32, c:b32", pack),
];

const WHOLE_ROUNDINGS: &[(&str, Rounding)] = &[
    ("rni", Rounding::NearestEven),
    ("rzi", Rounding::Zero),
    ("rmi", Rounding::Down),
    ("rpi", Rounding::Up),
];

fn convert(site: &mut Site) -> Checked<Op> {
    let (to, from) = (site.types[0], site.types[1]);
    let holds_every_value = match (to.is_signed(), from.is_signed()) {
        (false, true) => false,
        (true, false) => to.bits() > from.bits(),
        _ => to.bits() >= from.bits(),
    };
    if site.has("sat") && to.is_integer() && from.is_integer() && holds_every_value {
        return Err(site.invalid(format!("`.sat` is not allowed here: `{to}` holds every `{from}`")));
    }
    site.results.push(site.body.fitting_destination(&site.operands[0], to, Fit::Wider)?);
    for operand in &site.operands[1..] {
        site.sources.push(site.body.move_source(operand, from, Fit::Wider)?);
    }
    compute(Compute::Convert(conversion(site, to, from)))
}

/// With the instruction's modifiers.
pub fn conversion(site: &Site, to: Type, from: Type) -> Conversion {
    let whole = site.pick(WHOLE_ROUNDINGS);
    // sm_1x keeps subnormal numbers where the other side has 64 bits.
    let keeps_subnormals = !site.has("ftz") && [to, from].iter().any(|ty| ty.bits() == 64);
    // NVIDIA's assembler emits the same code for this pair with `.ftz` as without.
    let ignores_ftz = (to, from) == (Type::F16, Type::F32) && !site.body.header.flushes_f32();
    Conversion {
        to,
        from,
        rounding: whole.or(site.pick(float::ROUNDINGS)).or(site.pick(&[("rna", Rounding::NearestAway)])),
        integral: whole.is_some(),
        ftz: float::flushes(site) && !keeps_subnormals && !ignores_ftz,
        saturate: site.has("sat"),
        saturate_finite: site.has("satfinite"),
        relu: site.has("relu"),
        positive_zero: site.has("pzo"),
    }
}

fn pack(site: &mut Site) -> Checked<Op> {
    let field: Type = site.types[0];
    let narrow = site.pick(&[("u4", (4, false)), ("s4", (4, true)), ("u2", (2, false)), ("s2", (2, true))]);
    let (bits, signed) = narrow.unwrap_or((field.bits() as u8, field.is_signed()));
    compute(Compute::ConvertPack { bits, signed })
}
