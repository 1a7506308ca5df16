//! Clusters: the addresses of other blocks' shared memory, and the barrier.

use super::memory::check_pointer_size;
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::operand::Fit;
use crate::ptx::{ClusterOp, Op, Space, Type};

pub const FORMS: &[Form] = &[
    form("mapa{.shared::cluster}.u32|u64                       d, a, rank", map),
    form("getctarank{.shared::cluster}.u32|u64                 d, a", rank),
    form("barrier.cluster.arrive{.release|relaxed}{.aligned}", barrier),
    form("barrier.cluster.wait{.acquire}{.aligned}", barrier),
];

/// Makes the second operand a source, and gives its space.
fn address(site: &mut Site) -> Checked<Space> {
    site.body.uses.cluster = true;
    if site.has("shared::cluster") {
        site.sources.push(site.body.move_source(&site.operands[1], site.types[0], Fit::Exact)?);
        return Ok(Space::Shared);
    }
    check_pointer_size(site)?;
    site.sources.push(site.body.source(&site.operands[1], Type::U64)?);
    Ok(Space::Generic)
}

fn map(site: &mut Site) -> Checked<Op> {
    site.results.push(site.body.destination(&site.operands[0], site.types[0])?);
    let space = address(site)?;
    site.sources.push(site.body.source(&site.operands[2], Type::U32)?);
    Ok(Op::Cluster(ClusterOp::Map(space)))
}

fn rank(site: &mut Site) -> Checked<Op> {
    site.results.push(site.body.destination(&site.operands[0], Type::U32)?);
    Ok(Op::Cluster(ClusterOp::Rank(address(site)?)))
}

fn barrier(site: &mut Site) -> Checked<Op> {
    site.body.uses.cluster = true;
    let arrive = ClusterOp::Arrive { releases: !site.has("relaxed") };
    Ok(Op::Cluster(site.choice(&[("arrive", arrive), ("wait", ClusterOp::Wait)])))
}
