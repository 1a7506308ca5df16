//! Asynchronous copies, and the groups in which they are awaited.

use super::memory::{atomic_op, scope, space, vector_length};
use crate::check::Checked;
use crate::check::address::Address;
use crate::check::decode::Site;
use crate::check::form::{Form, form, unsupported};
use crate::check::operand::Fit;
use crate::diagnostic::Diagnostic;
use crate::ptx::{
    Access, AsyncCopy, AtomicOp, BulkCopy, Destination, GroupOp, Op, Operand, Ordering, Queue, Space, Type,
    Value,
};
use crate::syntax::Expression;

/// The syntax of a bulk copy whose chunks move at once.
macro_rules! relaxed {
    ($rest:literal) => {
        concat!("cp.async.bulk.relaxed.", $rest, ".b128 ...")
    };
}

/// The syntax of a bulk reduction with these operations and types.
macro_rules! within_cluster {
    ($rest:literal) => {
        concat!("cp.reduce.async.bulk{.relaxed}{.cta|cluster}.shared::cluster.shared::cta.TX.", $rest, " ...")
    };
}

/// Likewise.
macro_rules! to_global {
    ($rest:literal) => {
        concat!("cp.reduce.async.bulk{.relaxed}{.SCOPE}.global.shared::cta.bulk_group{.HINT}.", $rest, " ...")
    };
}

pub const FORMS: &[Form] = &[
    form("cp.async.ca|cg.CTA.global{.L2::cache_hint}{.PREFETCH}  [to], [from], size, used?, policy?", copy),
    form("cp.async{.bulk}.commit_group", |site| Ok(Op::Group(GroupOp::Commit, queue(site)))),
    form("cp.async.wait_all", |_| Ok(Op::Group(GroupOp::WaitAll, Queue::Copies))),
    form("cp.async.wait_group                                    n", wait),
    // Bulk copies
    unsupported("cp.mbarrier::report::validity*... ...", "copies that inspect their data"),
    form("cp.async.bulk.wait_group{.read|sync_restrict::proxy::async}       n", wait),
    form("cp.async.bulk.prefetch.L2.global{.L2::cache_hint|L2::evict_last}  [a], size, policy?", hint),
    form("applypriority.async.bulk{.global}.bulk_group.L2::evict_normal     [a], size", hint),
    form("cp.async.bulk{.weak}.shared::cta.global.TX{.UNREPORTED}{.HINT}{.ignore_oob} ...", bulk),
    form("cp.async.bulk{.weak}.shared::cluster.global.TX{.UNREPORTED}{.MULTICAST}{.HINT} ...", bulk),
    form("cp.async.bulk{.weak}.shared::cluster.shared::cta.TX ...", bulk),
    form("cp.async.bulk{.weak}.global.shared::cta.bulk_group{.HINT}{.cp_mask} ...", bulk),
    form(relaxed!("SCOPE.shared::cta.global.TX{.UNREPORTED}{.HINT}{.ignore_oob}"), bulk),
    form(relaxed!("SCOPE.shared::cluster.global.TX{.UNREPORTED}{.MULTICAST}{.HINT}"), bulk),
    form(relaxed!("cta|cluster.shared::cluster.shared::cta.TX"), bulk),
    form(relaxed!("SCOPE.global.shared::cta.bulk_group{.HINT}{.cp_mask}"), bulk),
    form(within_cluster!("BOOL.b32"), bulk),
    form(within_cluster!("add.INT32|u64"), bulk),
    form(within_cluster!("min|max.INT32"), bulk),
    form(within_cluster!("inc|dec.u32"), bulk),
    form(to_global!("BOOL.b32|b64"), bulk),
    form(to_global!("add.INT32|u64|FLOAT"), bulk),
    form(to_global!("add.noftz.f16|bf16|f32"), bulk),
    form(to_global!("min|max.LONG|f16|bf16"), bulk),
    form(to_global!("inc|dec.u32"), bulk),
    // Single values
    form("st.async{.weak|cluster}{.shared::cluster}.TX{.v2|v4}.b32|INT32|f32      [a], b, [barrier]", single),
    form("st.async{.weak|cluster}{.shared::cluster}.TX{.v2}.b64|u64|s64|f64       [a], b, [barrier]", single),
    form("st.async{.mmio}.release.gpu|sys{.global}.BITS|INT|FLOAT|b8|INT8         [a], b", single),
    form("red.async.relaxed.cluster{.shared::cluster}.TX.BOOL.b32                 [a], b, [barrier]", single),
    form("red.async.relaxed.cluster{.shared::cluster}.TX.add.LONG                 [a], b, [barrier]", single),
    form("red.async.relaxed.cluster{.shared::cluster}.TX.min|max.INT32            [a], b, [barrier]", single),
    form("red.async.relaxed.cluster{.shared::cluster}.TX.inc|dec.u32              [a], b, [barrier]", single),
    form("red.async{.mmio}.release.cluster|gpu|sys{.global}.add.LONG              [a], b", single),
];

fn queue(site: &Site) -> Queue {
    if site.has("bulk") { Queue::BulkCopies } else { Queue::Copies }
}

fn wait(site: &mut Site) -> Checked<Op> {
    wait_group(site, queue(site))
}

pub fn wait_group(site: &mut Site, queue: Queue) -> Checked<Op> {
    let pending = site.body.immediate(&site.operands[0], u32::MAX.into())? as u32;
    Ok(Op::Group(GroupOp::Wait { pending, reads_only: site.has("read") }, queue))
}

/// Checks that there are `count` operands and then, with `.L2::cache_hint`, a cache policy, and `after` more.
pub fn check_policy(site: &mut Site, count: usize, after: usize) -> Checked<()> {
    let has_policy = site.has("L2::cache_hint");
    site.expect_operands(count + usize::from(has_policy) + after)?;
    if has_policy {
        site.body.source(&site.operands[count], Type::B64)?;
    }
    Ok(())
}

fn hint(site: &mut Site) -> Checked<Op> {
    check_policy(site, 2, 0)?;
    site.body.address(&site.operands[0], Space::Global)?;
    site.body.source(&site.operands[1], Type::U32).map(|_| Op::Nop)
}

/// The destination and the source. The form does not check the order in which their spaces are named.
fn ends(site: &mut Site, destination: Space) -> Checked<(Address, Address)> {
    let names: Vec<_> =
        site.modifiers.iter().filter(|it| it.starts_with("shared") || **it == "global").collect();
    let [to, from] = [0, 1].map(|at| if *names[at] == "global" { Space::Global } else { Space::Shared });
    if to != destination || *names[1] == "shared::cluster" {
        return Err(site.invalid(format!("`{}` must name its destination's space first", site.mnemonic)));
    }
    Ok((site.body.address(&site.operands[0], to)?, site.body.address(&site.operands[1], from)?))
}

fn copy(site: &mut Site) -> Checked<Op> {
    let is_partial = site.operands.len() > 3 + usize::from(site.has("L2::cache_hint"));
    check_policy(site, 3 + usize::from(is_partial), 0)?;
    let (to, from) = ends(site, Space::Shared)?;
    let size = match site.body.immediate(&site.operands[2], 16) {
        Ok(size @ (4 | 8 | 16)) if size == 16 || site.has("ca") => size as u32,
        _ => {
            let sizes = if site.has("ca") { "4, 8 or 16" } else { "16" };
            return Err(Diagnostic::invalid(site.operands[2].span, format!("the size must be {sizes}")));
        }
    };
    site.sources = vec![to.operand(), from.operand()];
    if is_partial {
        let limit = source_limit(site, size)?;
        site.sources.push(limit);
    }
    Ok(Op::AsyncCopy(AsyncCopy::Small { size }))
}

/// The bytes that `cp.async` reads, or the predicate that makes it read none.
fn source_limit(site: &mut Site, size: u32) -> Checked<Operand> {
    let operand = &site.operands[3];
    match operand.expression {
        Expression::Constant(_) => {
            Ok(Operand::literal(Type::U32, site.body.immediate(operand, size.into())?))
        }
        _ => site.body.source(operand, Type::Pred).or_else(|_| site.body.source(operand, Type::U32)),
    }
}

/// The type of the mask of blocks, in a multicast.
pub fn multicast_mask(site: &Site) -> Option<Type> {
    site.pick(&[
        ("multicast::cluster", Type::U16),
        ("multicast::cluster::16b", Type::U16),
        ("multicast::cluster::32b", Type::U32),
    ])
}

/// `[to], [from], size, left, right, [barrier], blocks, policy, bytes`, where the modifiers say which of the last six
/// exist.
fn bulk(site: &mut Site) -> Checked<Op> {
    let (signals, multicast, masks) = (!site.has("bulk_group"), multicast_mask(site), site.has("cp_mask"));
    let ignores_ends = site.has("ignore_oob");
    let mbarrier = if ignores_ends { 5 } else { 3 };
    check_policy(site, mbarrier + usize::from(signals) + usize::from(multicast.is_some()), masks.into())?;
    let (to, from) = ends(site, if signals { Space::Shared } else { Space::Global })?;
    let size = site.body.source(&site.operands[2], Type::U32)?;
    if let Value::Literal(size) = size.value
        && !size.is_multiple_of(BulkCopy::CHUNK.into())
    {
        return Err(Diagnostic::invalid(
            site.operands[2].span,
            format!("the size must be a multiple of {}", BulkCopy::CHUNK),
        ));
    }
    site.sources = vec![to.operand(), from.operand(), size];
    if signals {
        site.sources.push(site.body.address(&site.operands[mbarrier], Space::Shared)?.operand());
    }
    for ignored in &site.operands[3..mbarrier] {
        site.sources.push(site.body.source(ignored, Type::U32)?);
    }
    if let Some(ty) = multicast {
        site.body.uses.cluster = true;
        site.sources.push(site.body.source(&site.operands[4], ty)?);
    }
    if masks {
        site.sources.push(site.body.source(&site.operands[site.operands.len() - 1], Type::U16)?);
    }
    let reduction = site.has("reduce").then(|| match site.types[0] {
        // Unlike `red`, it keeps subnormals. NVIDIA's assembler emits the same code with `.noftz` as without.
        Type::F32 => (AtomicOp::AddUnflushed, Type::F32),
        ty => (atomic_op(site), ty),
    });
    let scope = site.has("b128").then(|| scope(site));
    let (to, from) = (to.space, from.space);
    Ok(Op::AsyncCopy(AsyncCopy::Bulk(BulkCopy { to, from, reduction, scope, ignores_ends })))
}

/// `st.async` and `red.async`. With no `mbarrier` they promise less than `st.release` and `red.release`.
fn single(site: &mut Site) -> Checked<Op> {
    let (ty, count, space) = (site.types[0], vector_length(site), space(site));
    let to = site.body.address(&site.operands[0], space)?;
    let fit = if site.opcode == "st" { Fit::Wider } else { Fit::Exact };
    site.sources.push(to.base);
    site.sources.extend(site.body.sources(&site.operands[1], ty, count, fit)?);
    let access =
        Access { offset: to.offset, scope: scope(site), ..Access::new(to.space, ty, Ordering::Release) };
    let reduction = (site.opcode == "red").then(|| atomic_op(site));
    if let Some(mbarrier) = site.operands.get(2) {
        site.sources.push(site.body.address(mbarrier, space)?.operand());
        return Ok(Op::AsyncCopy(AsyncCopy::Elements { access, reduction }));
    }
    let Some(op) = reduction else { return Ok(Op::Store(access)) };
    site.results.push(Destination { ty, register: None });
    Ok(Op::Atomic(op, access))
}
