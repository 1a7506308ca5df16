//! Clusters: the addresses of other blocks' shared memory, and the barrier. See [`cluster`] for the layout.

use super::memory::check_pointer_size;
use crate::check::Checked;
use crate::check::address::Address;
use crate::check::body::Body;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::operand::Fit;
use crate::check::steps::{special, word};
use crate::ptx::{BitOp, Op, Operand, Ordering, Relation, Space, Special, Type};
use ptxaot_runtime::abi::{WARP_SIZE, cluster};

pub const FORMS: &[Form] = &[
    form("mapa{.shared::cluster}.u32|u64                       d, a, rank", map),
    form("getctarank{.shared::cluster}.u32|u64                 d, a", rank),
    form("barrier.cluster.arrive{.release|relaxed}{.aligned}", arrive),
    form("barrier.cluster.wait{.acquire}{.aligned}", wait),
];

/// The same place in the shared memory of another block.
pub fn in_block(body: &mut Body, address: Address, rank: Operand) -> Address {
    let pointer = body.pointer(address);
    Address { base: map_shared(body, pointer, rank), offset: 0, ..address }
}

fn map_shared(body: &mut Body, address: Operand, rank: Operand) -> Operand {
    let offset = body.mask(Operand { ty: Type::U32, ..address }, (cluster::STRIDE - 1).into());
    body.multiply_add(rank, word(cluster::STRIDE), offset)
}

/// The rank of the block that a shared address belongs to.
fn owner(body: &mut Body, address: Operand) -> Operand {
    body.bits(BitOp::Shr, &[Operand { ty: Type::U32, ..address }, word(cluster::STRIDE.ilog2())])
}

/// `isspacep.shared::cta`, where there may be a cluster.
pub fn is_in_own_block(body: &mut Body, generic: Operand) -> Operand {
    let in_cluster = body.step(Op::InSpace(Space::Shared), Type::Pred, &[generic]);
    let address = body.step(Op::FromGeneric(Space::Shared), Type::U64, &[generic]);
    let start = body.mask(Operand { ty: Type::U32, ..address }, (!(cluster::STRIDE - 1)).into());
    let is_own = body.compare(Relation::Eq, start, special(Special::SharedStart));
    body.bits(BitOp::And, &[in_cluster, is_own])
}

/// Checks the second operand, and gives it with whether it is a generic address.
fn address(site: &mut Site) -> Checked<(Operand, bool)> {
    site.body.uses.cluster = true;
    if site.has("shared::cluster") {
        return Ok((site.body.move_source(&site.operands[1], site.types[0], Fit::Exact)?, false));
    }
    check_pointer_size(site)?;
    Ok((site.body.source(&site.operands[1], Type::U64)?, true))
}

fn to_shared(body: &mut Body, (address, is_generic): (Operand, bool)) -> Operand {
    if is_generic { body.step(Op::FromGeneric(Space::Shared), Type::U64, &[address]) } else { address }
}

fn map(site: &mut Site) -> Checked<Op> {
    let (result, address) = (site.body.destination(&site.operands[0], site.types[0])?, address(site)?);
    let rank = site.body.source(&site.operands[2], Type::U32)?;
    Ok(site.body.expand(|body| {
        let shared = to_shared(body, address);
        let mapped = Operand { ty: result.ty, ..map_shared(body, shared, rank) };
        let mapped =
            if address.1 { body.step(Op::ToGeneric(Space::Shared), Type::U64, &[mapped]) } else { mapped };
        body.assign(result, mapped);
    }))
}

fn rank(site: &mut Site) -> Checked<Op> {
    let (result, address) = (site.body.destination(&site.operands[0], Type::U32)?, address(site)?);
    Ok(site.body.expand(|body| {
        let shared = to_shared(body, address);
        let rank = owner(body, shared);
        body.assign(result, rank);
    }))
}

/// Where the thread keeps its mark of [`cluster::ARRIVALS`].
fn mark(body: &mut Body) -> Address {
    body.uses.cluster = true;
    let thread = body.multiply_add(special(Special::WarpId), word(WARP_SIZE), special(Special::LaneId));
    let base = body.multiply_add(thread, word(4), special(Special::SharedStart));
    Address { space: Space::Shared, base, offset: cluster::ARRIVALS.into() }
}

fn arrive(site: &mut Site) -> Checked<Op> {
    Ok(site.body.expand(|body| {
        let mark = mark(body);
        body.emit(Op::Store(mark.access(Type::U32, Ordering::Release)), Vec::new(), vec![mark.base, word(1)]);
    }))
}

fn wait(site: &mut Site) -> Checked<Op> {
    Ok(site.body.expand(|body| {
        let mark = mark(body);
        body.repeat(|body| {
            let value =
                body.step(Op::Load(mark.access(Type::U32, Ordering::Acquire)), Type::U32, &[mark.base]);
            body.compare(Relation::Ne, value, word(0))
        });
    }))
}
