//! Asynchronous copies, and the groups in which they are awaited.

use super::memory::{atomic_op, scope, space, vector_length};
use crate::check::Checked;
use crate::check::address::Address;
use crate::check::decode::Site;
use crate::check::form::{Form, form, unsupported};
use crate::check::operand::Fit;
use crate::diagnostic::Diagnostic;
use crate::ptx::{
    Access, AsyncCopy, BulkCopy, Destination, GroupOp, Op, Operand, Ordering, Queue, Space, Type, Value,
};
use crate::syntax::Expression;

pub const FORMS: &[Form] = &[
    form(
        "cp.async.ca|cg.CTA.global{.L2::cache_hint}{.PREFETCH}       [to], [from], size, used?, policy?",
        copy,
    ),
    form("cp.async{.bulk}.commit_group", |site| Ok(Op::Group(GroupOp::Commit, queue(site)))),
    form("cp.async.wait_all", |_| Ok(Op::Group(GroupOp::WaitAll, Queue::Copies))),
    form("cp.async.wait_group                                         n", wait),
    // Bulk copies
    unsupported("cp{.reduce}.async.bulk.tensor... ...", "tensor maps"),
    form("cp.async.bulk.wait_group{.read}                             n", wait),
    form("cp.async.bulk.prefetch.L2.global{.L2::cache_hint}           [from], size, policy?", prefetch),
    form("cp.async.bulk.shared::cta.global.TX{.L2::cache_hint}                              ...", bulk),
    form("cp.async.bulk.shared::cluster.global.TX{.multicast::cluster}{.L2::cache_hint}     ...", bulk),
    form("cp.async.bulk.shared::cluster.shared::cta.TX                                      ...", bulk),
    form("cp.async.bulk.global.shared::cta.bulk_group{.L2::cache_hint}{.cp_mask}            ...", bulk),
    form("cp.reduce.async.bulk.shared::cluster.shared::cta.TX.BOOL.b32                      ...", bulk),
    form("cp.reduce.async.bulk.shared::cluster.shared::cta.TX.add.INT32|u64                 ...", bulk),
    form("cp.reduce.async.bulk.shared::cluster.shared::cta.TX.min|max.INT32                 ...", bulk),
    form("cp.reduce.async.bulk.shared::cluster.shared::cta.TX.inc|dec.u32                   ...", bulk),
    form(
        "cp.reduce.async.bulk.global.shared::cta.bulk_group{.L2::cache_hint}.BOOL.b32|b64            ...",
        bulk,
    ),
    form(
        "cp.reduce.async.bulk.global.shared::cta.bulk_group{.L2::cache_hint}.add.INT32|u64|FLOAT     ...",
        bulk,
    ),
    form(
        "cp.reduce.async.bulk.global.shared::cta.bulk_group{.L2::cache_hint}.add.noftz.f16|bf16      ...",
        bulk,
    ),
    form(
        "cp.reduce.async.bulk.global.shared::cta.bulk_group{.L2::cache_hint}.min|max.LONG|f16|bf16   ...",
        bulk,
    ),
    form(
        "cp.reduce.async.bulk.global.shared::cta.bulk_group{.L2::cache_hint}.inc|dec.u32             ...",
        bulk,
    ),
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
fn check_policy(site: &mut Site, count: usize, after: usize) -> Checked<()> {
    let has_policy = site.has("L2::cache_hint");
    site.expect_operands(count + usize::from(has_policy) + after)?;
    if has_policy {
        site.body.source(&site.operands[count], Type::B64)?;
    }
    Ok(())
}

fn prefetch(site: &mut Site) -> Checked<Op> {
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

/// `[to], [from], size, [barrier], blocks, policy, bytes`, where the modifiers say which of the last four exist.
fn bulk(site: &mut Site) -> Checked<Op> {
    let (signals, multicasts, masks) =
        (!site.has("bulk_group"), site.has("multicast::cluster"), site.has("cp_mask"));
    check_policy(site, 3 + usize::from(signals) + usize::from(multicasts), masks.into())?;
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
        site.sources.push(site.body.address(&site.operands[3], Space::Shared)?.operand());
    }
    if multicasts {
        site.body.uses.cluster = true;
        site.sources.push(site.body.source(&site.operands[4], Type::U16)?);
    }
    if masks {
        site.sources.push(site.body.source(&site.operands[site.operands.len() - 1], Type::U16)?);
    }
    let reduction = site.types.first().map(|&ty| (atomic_op(site), ty));
    Ok(Op::AsyncCopy(AsyncCopy::Bulk(BulkCopy { to: to.space, from: from.space, reduction })))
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
