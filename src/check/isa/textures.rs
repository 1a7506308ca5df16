//! Texture lookups, and queries of textures and surfaces.

use super::compute;
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form, unsupported};
use crate::check::operand::Fit;
use crate::diagnostic::Diagnostic;
use crate::ptx::{Axis, Compute, Conversion, Destination, Detail, Geometry, Lookup, Op, Operand, Query};
use crate::ptx::{Opaque, Reading, Rounding, TextureOp, Type};
use crate::syntax::{self, Expression};

pub const FORMS: &[Form] = &[
    form("tex{.base}.GEOMETRY.v4.INT32|f16|f32.s32|f32     d, [a], e?, f?", lookup),
    form("tex{.base}.GEOMETRY.v2.f16x2.s32|f32             d, [a], e?, f?", lookup),
    form("tex.level.GEOMETRY.v4.INT32|f16|f32.s32|f32      d, [a], lod, e?, f?", lookup),
    form("tex.level.GEOMETRY.v2.f16x2.s32|f32              d, [a], lod, e?, f?", lookup),
    form("tex.grad.GEOMETRY.v4.INT32|f16|f32.s32|f32       d, [a], dPdx, dPdy, e?, f?", lookup),
    form("tex.grad.GEOMETRY.v2.f16x2.s32|f32               d, [a], dPdx, dPdy, e?, f?", lookup),
    form("tld4.r|g|b|a.2d|a2d|cube|acube.v4.INT32|f32.f32  d, [a], e?, f?", lookup),
    form("txq|suq.width|height|depth|array_size.b32        d = #[a]", query),
    form("txq.level.width|height|depth.b32                 d = #[a], lod:s32", query),
    form("txq.normalized_coords|num_mipmap_levels.b32      d = #[a]", query),
    form("txq.filter_mode|addr_mode_0|addr_mode_1|addr_mode_2.b32  d = #[a]", query),
    form("txq.num_samples.b32                              d = #[a]", query_of_zero),
    form("suq.memory_layout.b32                            d = #[a]", query_of_zero),
    // No function of CUDA's makes any of these.
    unsupported("tex.2dms|a2dms... ...", "multisample textures"),
    unsupported(
        "txq|suq.channel_data_type|channel_order|force_unnormalized_coords... ...",
        "OpenCL's image queries",
    ),
    unsupported("istypep... ...", "tests of a handle's type"),
];

pub fn geometry(site: &Site) -> Geometry {
    let shapes = [("1d", 1), ("a1d", 1), ("2d", 2), ("a2d", 2)];
    Geometry {
        axes: site.pick(&shapes).unwrap_or(3),
        is_layered: ["a1d", "a2d", "acube"].iter().any(|word| site.has(word)),
        is_cube: site.has("cube") || site.has("acube"),
    }
}

/// Checks `[a, c]`, and gives the handle, any layer, and the coordinates.
pub fn position(site: &mut Site, operand: &syntax::Operand, kind: Opaque, ty: Type) -> Checked<Vec<Operand>> {
    let (handle, coordinates) = match &operand.expression {
        Expression::Address(parts) if parts.len() == 2 => (&parts[0], &parts[1]),
        Expression::Address(parts) if parts.len() == 3 && kind == Opaque::Texture => {
            return Err(Diagnostic::unsupported(
                parts[1].span,
                "samplers apart from textures are not supported",
            ));
        }
        _ => {
            let message = "expected a handle and coordinates in brackets, such as `[%rd1, {%r1, %r2}]`";
            return Err(Diagnostic::invalid(operand.span, message));
        }
    };
    let geometry = geometry(site);
    let mut sources = vec![site.body.handle(handle, kind)?];
    sources.extend(padded(site, coordinates, geometry.axes + usize::from(geometry.is_layered), ty)?);
    Ok(sources)
}

/// The first `count` elements of a vector that may have up to four. Registers of any 32-bit type are taken as bits.
fn padded(site: &mut Site, operand: &syntax::Operand, count: usize, ty: Type) -> Checked<Vec<Operand>> {
    let mut elements = match &operand.expression {
        Expression::Vector(elements) if (count..=4).contains(&elements.len()) => {
            let element = |element: &syntax::Operand| {
                site.body.source(element, Type::B32).or_else(|_| site.body.source(element, ty))
            };
            elements.iter().map(element).collect::<Checked<_>>()?
        }
        _ => {
            let length = site.body.length(operand).clamp(count.next_power_of_two(), 4);
            site.body.sources(operand, ty, length, Fit::Exact)?
        }
    };
    elements.truncate(count);
    Ok(elements)
}

fn lookup(site: &mut Site) -> Checked<Op> {
    let (geometry, ty, operands) = (geometry(site), site.types[1], site.operands);
    let reading = match site.pick(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)]) {
        Some(channel) => Reading::Gather(channel),
        None if ty == Type::F32 => Reading::Sample,
        None if geometry.is_cube => return Err(site.invalid("a cube map needs `.f32` coordinates")),
        None => Reading::Fetch,
    };
    let detail = site.pick(&[("level", Detail::Level), ("grad", Detail::Gradients)]).unwrap_or(Detail::Base);
    site.sources = position(site, &operands[1], Opaque::Texture, ty)?;
    let rest = match detail {
        Detail::Base => &operands[2..],
        Detail::Level => {
            site.sources.push(site.body.source(&operands[2], ty)?);
            &operands[3..]
        }
        Detail::Gradients => {
            for gradient in &operands[2..4] {
                let partials = padded(site, gradient, geometry.axes, Type::F32)?;
                site.sources.extend(partials);
            }
            &operands[4..]
        }
    };
    let is_vector = |operand: &syntax::Operand| {
        matches!(operand.expression, Expression::Vector(_)) || site.body.length(operand) > 1
    };
    match rest {
        [] => {}
        [offsets] if is_vector(offsets) && geometry.is_cube => {
            return Err(Diagnostic::invalid(offsets.span, "a cube map takes no offsets"));
        }
        [offsets] if is_vector(offsets) => {
            let offsets = padded(site, offsets, geometry.axes, Type::S32)?;
            site.sources.extend(offsets);
        }
        [.., depth] => {
            return Err(Diagnostic::unsupported(depth.span, "depth comparisons are not supported"));
        }
    }
    lookup_results(site)?;
    Ok(Op::Texture(TextureOp::Lookup(Lookup { geometry, reading, detail })))
}

/// `d|p`. The texture's format decides what the words hold, and only halves are converted.
fn lookup_results(site: &mut Site) -> Checked<()> {
    let ty = site.types[0];
    let (channels, is_resident) = match &site.operands[0].expression {
        Expression::Pair(pair) => (&pair[0], Some(&pair[1])),
        _ => (&site.operands[0], None),
    };
    let results = site.body.destinations(channels, ty, if ty == Type::F16x2 { 2 } else { 4 }, Fit::Exact)?;
    if matches!(ty, Type::F16 | Type::F16x2) {
        let (words, floats): (Vec<Destination>, Vec<_>) =
            (0..4).map(|_| site.body.temporary(Type::F32)).unzip();
        let narrow =
            Op::Compute(Compute::Convert(Conversion::new(ty, Type::F32, Some(Rounding::NearestEven))));
        for (&result, floats) in results.iter().zip(floats.chunks(4 / results.len())) {
            // `cvt` takes the upper half first.
            site.body.afterwards.push((narrow.clone(), vec![result], floats.iter().rev().copied().collect()));
        }
        site.results = words;
    } else {
        site.results = results;
    }
    if let Some(is_resident) = is_resident {
        let result = site.body.destination_or_sink(is_resident, Type::Pred, Fit::Exact)?;
        let always = Operand::literal(Type::Pred, 1);
        site.body.afterwards.push((Op::Compute(Compute::Move), vec![result], vec![always]));
    }
    Ok(())
}

fn queried_handle(site: &mut Site) -> Checked<Operand> {
    let kind = if site.opcode == "txq" { Opaque::Texture } else { Opaque::Surface };
    match &site.operands[1].expression {
        Expression::Address(parts) if parts.len() == 1 => site.body.handle(&parts[0], kind),
        _ => {
            Err(Diagnostic::invalid(site.operands[1].span, "expected a handle in brackets, such as `[%rd1]`"))
        }
    }
}

fn query(site: &mut Site) -> Checked<Op> {
    let handle = queried_handle(site)?;
    site.sources.insert(0, handle);
    Ok(Op::Texture(TextureOp::Query(site.choice(&[
        ("width", Query::Size(Axis::X)),
        ("height", Query::Size(Axis::Y)),
        ("depth", Query::Size(Axis::Z)),
        ("array_size", Query::Layers),
        ("num_mipmap_levels", Query::Levels),
        ("normalized_coords", Query::HasNormalizedCoordinates),
        ("filter_mode", Query::Filter),
        ("addr_mode_0", Query::AddressMode(Axis::X)),
        ("addr_mode_1", Query::AddressMode(Axis::Y)),
        ("addr_mode_2", Query::AddressMode(Axis::Z)),
    ]))))
}

/// No texture has several samples, and CUDA's surfaces are all arrays, which do not count as linear.
fn query_of_zero(site: &mut Site) -> Checked<Op> {
    queried_handle(site)?;
    site.sources.push(Operand::literal(Type::B32, 0));
    compute(Compute::Move)
}
