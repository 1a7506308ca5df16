//! Clusters: the addresses of other blocks' shared memory, the barrier, and requests to cancel a launch.

use super::memory::{check_pointer_size, space, vector_length};
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::operand::Fit;
use crate::ptx::{
    Access, AsyncCopy, ClusterOp, Compute, Op, Operand, Ordering, Relation, Scope, Space, Type,
};

pub const FORMS: &[Form] = &[
    form("mapa{.shared::cluster}.u32|u64                       d, a, rank", map),
    form("getctarank{.shared::cluster}.u32|u64                 d, a", rank),
    form("barrier.cluster.arrive{.release|relaxed}{.aligned}", barrier),
    form("barrier.cluster.wait{.acquire}{.aligned}", barrier),
    form(
        "clusterlaunchcontrol.try_cancel.async{.shared::cta}.TX{.multicast::cluster::all}.b128  [a], [b]",
        cancel,
    ),
    form("clusterlaunchcontrol.query_cancel.is_canceled.pred.b128                               p, a", query),
    form("clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128                         d, a", query),
    form(
        "clusterlaunchcontrol.query_cancel.get_first_ctaid::x|get_first_ctaid::y|get_first_ctaid::z\
         .b32.b128  d, a",
        query,
    ),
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

/// A request may always fail, and each does here: a worker starts another block for less than a kernel's loop costs.
fn cancel(site: &mut Site) -> Checked<Op> {
    let space = space(site);
    let [response, mbarrier] = [0, 1].map(|at| site.body.address(&site.operands[at], space));
    let addresses = [response?.operand(), mbarrier?.operand()];
    let access = Access { scope: Scope::Cluster, ..Access::new(space, Type::B64, Ordering::Release) };
    let op = Op::AsyncCopy(AsyncCopy::Elements { access, reduction: None });
    let zero = Operand::literal(Type::B64, 0);
    let sources = |[response, mbarrier]: [Operand; 2]| vec![response, zero, zero, mbarrier];
    if !site.has("multicast::cluster::all") {
        site.sources = sources(addresses);
        return Ok(op);
    }
    let all = Operand::literal(Type::B32, u32::MAX.into());
    site.body
        .multicast(all, space, addresses, |body, addresses| body.emit(op, Vec::new(), sources(addresses)));
    Ok(Op::Nop)
}

/// The response to a request that failed is all zeros, and so is each answer. Reading it lets the sanitizer find a
/// response that never came.
fn query(site: &mut Site) -> Checked<Op> {
    let (ty, count) = (site.types[0], vector_length(site));
    site.results = site.body.destinations(&site.operands[0], ty, count, Fit::Exact)?;
    let response = site.body.sources(&site.operands[1], Type::B128, 1, Fit::Exact)?;
    let (word, zero) = (response[0].as_type(Type::B32), Operand::literal(Type::B32, 0));
    let answer = if ty == Type::Pred { site.body.compare(Relation::Ne, word, zero) } else { word };
    site.sources = vec![answer; count];
    Ok(Op::Compute(Compute::Move))
}
