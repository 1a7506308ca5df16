//! Accesses to surfaces. Each finds its address, and is then an access to global memory like any other.

use super::memory::{atomic_op, vector_length};
use super::textures::{geometry, position};
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::operand::Fit;
use crate::ptx::{Access, AtomicOp, BitOp, Boundary, Compute, Destination, Op, Operand, Ordering, Placing};
use crate::ptx::{Opaque, Query, Relation, Space, TextureOp, Type, Unit};

pub const FORMS: &[Form] = &[
    form("suld.b.SURFACE{.ca|cg|cs|cv}{.v2|v4}.b8|BITS.BOUNDARY  d, [a]", load),
    form("sust.b.SURFACE{.wb|cg|cs|wt}{.v2|v4}.b8|BITS.BOUNDARY  [a], c", store),
    form("sust.p.SURFACE{.v2|v4}.b32.BOUNDARY                    [a], c", store_formatted),
    form("sured.b.add.1d|2d|3d.INT32|u64.BOUNDARY                [a], c", reduce),
    form("sured.b.min|max.1d|2d|3d.LONG.BOUNDARY                 [a], c", reduce),
    form("sured.b|p.and|or.1d|2d|3d.b32.BOUNDARY                 [a], c", reduce),
    form("sured.p.add.1d|2d|3d.b32.BOUNDARY                      [a], c", reduce),
    form("sured.p.min|max.1d|2d|3d.b32|b64.BOUNDARY              [a], c", reduce),
];

struct Place {
    handle: Operand,
    address: Operand,
    /// That of the access, which the instruction's own guard and the boundary may each prevent.
    guard: Option<Operand>,
}

/// Emits the search for the address in operand `at`.
fn locate(site: &mut Site, at: usize, unit: Unit) -> Checked<Place> {
    let boundary =
        site.choice(&[("trap", Boundary::Trap), ("clamp", Boundary::Clamp), ("zero", Boundary::Zero)]);
    let op = Op::Texture(TextureOp::Locate(Placing { geometry: geometry(site), unit, boundary }));
    let sources = position(site, &site.operands[at], Opaque::Surface, Type::S32)?;
    let (body, handle) = (&mut *site.body, sources[0]);
    let [(found, address), (is_inside, inside)] = [Type::U64, Type::Pred].map(|ty| body.temporary(ty));
    if let Some(guard) = body.guard.take() {
        body.emit(Op::Compute(Compute::Move), vec![is_inside], vec![guard]);
        body.guard = Some(guard);
    }
    body.emit(op, vec![found, is_inside], sources);
    Ok(Place { handle, address, guard: if boundary == Boundary::Zero { Some(inside) } else { body.guard } })
}

fn unformatted(site: &Site) -> Checked<(Access, Unit)> {
    let (ty, ordering) = (site.types[0], if site.has("cv") { Ordering::Relaxed } else { Ordering::Weak });
    let bits = ty.bits() * vector_length(site) as u32;
    if bits > 128 {
        return Err(site.invalid(format!("`{}` would move {bits} bits, which is too many", site.mnemonic)));
    }
    let skips_cache = site.has("cg") || site.has("wt");
    Ok((Access { skips_cache, ..Access::new(Space::Global, ty, ordering) }, Unit::Bytes(bits / 8)))
}

fn load(site: &mut Site) -> Checked<Op> {
    let (access, unit) = unformatted(site)?;
    site.results = site.body.destinations(&site.operands[0], access.ty, vector_length(site), Fit::Wider)?;
    let Place { address, guard, .. } = locate(site, 1, unit)?;
    if site.has("zero") {
        let zeros = vec![Operand::literal(access.ty, 0); site.results.len()];
        site.body.emit(Op::Compute(Compute::Move), site.results.clone(), zeros);
    }
    (site.body.guard, site.sources) = (guard, vec![address]);
    Ok(Op::Load(access))
}

fn store(site: &mut Site) -> Checked<Op> {
    let (access, unit) = unformatted(site)?;
    let elements = site.body.sources(&site.operands[1], access.ty, vector_length(site), Fit::Wider)?;
    let Place { address, guard, .. } = locate(site, 0, unit)?;
    (site.body.guard, site.sources) = (guard, [vec![address], elements].concat());
    Ok(Op::Store(access))
}

fn store_formatted(site: &mut Site) -> Checked<Op> {
    let mut channels = site.body.sources(&site.operands[1], Type::B32, vector_length(site), Fit::Exact)?;
    channels.resize(4, Operand::literal(Type::B32, 0));
    let Place { handle, address, guard } = locate(site, 0, Unit::Texels)?;
    (site.body.guard, site.sources) = (guard, [vec![handle, address], channels].concat());
    Ok(Op::Texture(TextureOp::StoreFormatted))
}

fn reduce(site: &mut Site) -> Checked<Op> {
    let (op, ty) = (atomic_op(site), site.types[0]);
    let value = site.body.source(&site.operands[1], ty)?;
    let unit = if site.has("p") { Unit::Elements(ty.bytes()) } else { Unit::Bytes(ty.bytes()) };
    let Place { handle, address, guard } = locate(site, 0, unit)?;
    let body = &mut *site.body;
    let as_signed_as_surface = site.modifiers.contains(&"p") && matches!(op, AtomicOp::Min | AtomicOp::Max);
    let cases = if as_signed_as_surface {
        let (result, flag) = body.temporary(Type::U32);
        body.emit(Op::Texture(TextureOp::Query(Query::IsSigned)), vec![result], vec![handle]);
        body.guard = None;
        let enabled = guard.unwrap_or(Operand::literal(Type::Pred, 1));
        let types = if ty == Type::B32 { [Type::U32, Type::S32] } else { [Type::U64, Type::S64] };
        let case = |(ty, number)| {
            let applies = body.compare(Relation::Eq, flag, Operand::literal(Type::U32, number));
            (
                ty,
                Some(body.compute(Compute::Bits(BitOp::And, Type::Pred), Type::Pred, vec![enabled, applies])),
            )
        };
        types.into_iter().zip(0..).map(case).collect()
    } else {
        vec![(ty, guard)]
    };
    for (ty, guard) in cases {
        body.guard = guard;
        let update = Op::Atomic(op, Access::new(Space::Global, ty, Ordering::Relaxed));
        body.emit(update, vec![Destination { ty, register: None }], vec![address, Operand { ty, ..value }]);
    }
    Ok(Op::Nop)
}
