//! Barriers, fences and the collectives of a warp.

use super::memory::scope;
use crate::check::Checked;
use crate::check::body::Body;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::diagnostic::Diagnostic;
use crate::ptx::{Barrier, BitOp, Compute, Fence, Op, Operand, Reduction, Relation, Shuffle, Space};
use crate::ptx::{Type, Value, Vote, WarpOp};
use ptxaot_runtime::abi::WARP_SIZE;

const BARRIERS: u64 = ptxaot_runtime::abi::NAMED_BARRIERS as u64;

pub const FORMS: &[Form] = &[
    form("bar|barrier{.cta}.sync{.aligned}                   = a:u32, b:u32?", barrier),
    form("bar|barrier{.cta}.arrive{.aligned}                 = a:u32, b:u32", barrier),
    form("bar|barrier{.cta}.red.popc{.aligned}.u32           d = a, c:pred", barrier),
    form("bar|barrier{.cta}.red.popc{.aligned}.u32           d = a, b, c:pred", barrier),
    form("bar|barrier{.cta}.red.and|or{.aligned}.pred        p = a:u32, c", barrier),
    form("bar|barrier{.cta}.red.and|or{.aligned}.pred        p = a:u32, b:u32, c", barrier),
    // Fences
    form("membar.cta|gl|sys", fence),
    form("fence{.sc|acq_rel|acquire|release}.SCOPE", fence),
    form("fence.acquire.sync_restrict::shared::cluster.cluster", fence),
    form("fence.release.sync_restrict::shared::cta|mbarrier_init.cluster", fence),
    form("fence|membar.proxy.alias|async", fence),
    form("fence.proxy.alias.acquire|release.sys", thread_fence),
    form("fence.alias.sync_restrict::read.release.sys", thread_fence),
    form("fence.proxy.async.global|shared::cta|shared::cluster", fence),
    form("fence.proxy.async::generic.acquire.sync_restrict::shared::cluster.cluster", fence),
    form(
        "fence.proxy.async::generic.release.cluster\
         .sync_restrict::shared::cta|sync_restrict::shared::cluster::read",
        fence,
    ),
    form("fence.proxy.tensormap::generic.release.SCOPE", fence),
    form("fence.proxy.tensormap::generic.acquire.SCOPE       [a], size", fence),
    // Warps
    form("bar.warp.sync                                      = mask:b32", |site| warp(site, WarpOp::Sync)),
    form("activemask.b32                                     d =", |site| warp(site, WarpOp::ActiveMask)),
    form("shfl.sync.up|down|bfly|idx.b32                     d|p:pred = a, b, c, mask", shuffle),
    form("shfl.up|down|bfly|idx.b32                          d|p:pred = a, b, c", shuffle),
    form("vote.sync.all|any|uni.pred                         d = a, mask:b32", vote),
    form("vote.sync.ballot.b32                               d = a:pred, mask", vote),
    form("vote.all|any|uni.pred                              d = a", vote),
    form("vote.ballot.b32                                    d = a:pred", vote),
    form("match.any.sync.b32|b64                             d:b32 = a, mask:b32", |site| {
        warp(site, WarpOp::MatchAny)
    }),
    form("match.all.sync.b32|b64                             d:b32|p:pred = a, mask:b32", |site| {
        warp(site, WarpOp::MatchAll)
    }),
    form("redux.sync.add|min|max.INT32                       d = a, mask:b32", reduce),
    form("redux.sync.BOOL.b32                                d = a, mask:b32", reduce),
    form("redux.sync.min|max{.abs}{.NaN}.f32                 d = a, mask:b32", reduce_floats),
    form("elect.sync                                         d:b32|p:pred = mask:b32", |site| {
        warp(site, WarpOp::Elect)
    }),
];

fn barrier(site: &mut Site) -> Checked<Op> {
    let kind = site.choice(&[
        ("sync", Barrier::Sync),
        ("arrive", Barrier::Arrive),
        ("popc", Barrier::ReducePopc),
        ("and", Barrier::ReduceAnd),
        ("or", Barrier::ReduceOr),
    ]);
    if site.opcode == "bar" && site.has("aligned") {
        return Err(site.invalid("`bar` is always aligned: only `barrier` takes `.aligned`"));
    }
    let aligned = site.opcode == "bar" || site.has("aligned") || site.body.header.architecture < 70;
    // A reduction has one result, and one source more than the others.
    let reduces = site.results.len();
    if site.sources.len() == 1 + reduces {
        site.sources.insert(1, Operand::literal(Type::U32, 0));
    }
    let (operand, message) = match (site.sources[0].value, site.sources[1].value) {
        (Value::Literal(BARRIERS..), _) => {
            (0, format!("the barriers are numbered from 0 to {}", BARRIERS - 1))
        }
        (_, Value::Literal(threads)) if !threads.is_multiple_of(WARP_SIZE.into()) => {
            (1, format!("a barrier's thread count must be a multiple of {WARP_SIZE}"))
        }
        _ => return Ok(Op::Barrier { kind, aligned }),
    };
    Err(Diagnostic::invalid(site.operands[reduces + operand].span, message))
}

fn fence(site: &mut Site) -> Checked<Op> {
    if let [address, size] = site.operands {
        site.body.address(address, Space::Generic)?;
        site.body.immediate(size, 128)?;
    }
    if site.has("proxy") { Ok(Op::Fence(Fence::Proxy)) } else { thread_fence(site) }
}

fn thread_fence(site: &mut Site) -> Checked<Op> {
    let (acquires, releases) = (!site.has("release"), !site.has("acquire"));
    Ok(Op::Fence(Fence::Threads { acquires, releases, scope: scope(site) }))
}

fn warp(site: &Site, op: WarpOp) -> Checked<Op> {
    let (sync, header) = (site.has("sync"), site.body.header);
    if !sync && op != WarpOp::ActiveMask && header.architecture >= 70 && header.version >= (6, 4) {
        return Err(
            site.invalid(format!("`{}` needs `.sync` and a member mask on sm_70 and later", site.opcode))
        );
    }
    Ok(Op::Warp { op, sync })
}

fn shuffle(site: &mut Site) -> Checked<Op> {
    let modes =
        [("up", Shuffle::Up), ("down", Shuffle::Down), ("bfly", Shuffle::Butterfly), ("idx", Shuffle::Index)];
    warp(site, WarpOp::Shuffle(site.choice(&modes)))
}

fn vote(site: &mut Site) -> Checked<Op> {
    let modes = [("all", Vote::All), ("any", Vote::Any), ("uni", Vote::Uniform), ("ballot", Vote::Ballot)];
    warp(site, WarpOp::Vote(site.choice(&modes)))
}

fn reduce(site: &mut Site) -> Checked<Op> {
    use Reduction::*;
    let reduction =
        site.choice(&[("add", Add), ("min", Min), ("max", Max), ("and", And), ("or", Or), ("xor", Xor)]);
    warp(site, WarpOp::Reduce(reduction))
}

/// Reduces integers that are in the order of the floats. A NaN becomes one that always wins, or always loses.
fn reduce_floats(site: &mut Site) -> Checked<Op> {
    const CANONICAL_NAN: u64 = 0x7fff_ffff;
    let (op, absolute) = (reduce(site)?, site.has("abs"));
    let nan = if site.has("max") == site.has("NaN") { i32::MAX } else { i32::MIN };
    let (body, value) = (&mut *site.body, site.sources[0]);
    let bits = value.as_type(Type::S32);
    let ordered = if absolute { body.bits(BitOp::And, bits, i32::MAX as u64) } else { mirror(body, bits) };
    let is_number = body.compare(Relation::Always, value, value);
    let key = body.select(is_number, ordered, u64::from(nan as u32));
    let (result, extreme) = body.temporary(Type::S32);
    body.emit(op, vec![result], vec![key, site.sources[1]]);
    let value = mirror(body, extreme).as_type(Type::F32);
    let is_number = body.compare(Relation::Always, value, value);
    site.sources = vec![value, Operand::literal(Type::F32, CANONICAL_NAN), is_number];
    Ok(Op::Compute(Compute::Select))
}

/// Reverses the order of the negative numbers, which floats have the other way round.
fn mirror(body: &mut Body, bits: Operand) -> Operand {
    let sign = body.bits(BitOp::Shr, bits, 31);
    let flipped = body.bits(BitOp::And, sign, i32::MAX as u64);
    body.compute(Compute::Bits(BitOp::Xor, bits.ty), bits.ty, vec![bits, flipped])
}
