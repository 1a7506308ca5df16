//! Asynchronous copies. Each is complete once it is issued, so it becomes plain loads and stores, and there
//! is nothing to wait for.

use super::clusters::in_block;
use super::mbarrier::complete_transactions;
use super::memory::{atomic_op, space, vector_length};
use crate::check::Checked;
use crate::check::address::Address;
use crate::check::body::Body;
use crate::check::decode::Site;
use crate::check::form::{Form, form, unsupported};
use crate::check::operand::Fit;
use crate::check::steps::{special, word};
use crate::diagnostic::Diagnostic;
use crate::ptx::{
    AtomicOp, BitOp, ClusterRegister, Destination, Op, Operand, Ordering, Relation, Space, Special, Type,
    Value,
};
use crate::syntax::Expression;

pub const FORMS: &[Form] = &[
    form(
        "cp.async.ca|cg.CTA.global{.L2::cache_hint}{.PREFETCH}       [to], [from], size, used?, policy?",
        copy,
    ),
    form("cp.async{.bulk}.commit_group", |_| Ok(Op::Nop)),
    form("cp.async.wait_all", |_| Ok(Op::Nop)),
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

/// The bytes that bulk copies move at a time, and at least.
const CHUNK: u32 = 16;

fn wait(site: &mut Site) -> Checked<Op> {
    site.body.immediate(&site.operands[0], u32::MAX.into()).map(|_| Op::Nop)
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

/// The address that lies `bytes` further.
fn advanced(body: &mut Body, address: Address, bytes: Operand) -> Address {
    let bytes = body.resize(bytes, address.base.ty);
    Address { base: body.add(address.base, bytes), ..address }
}

fn load(body: &mut Body, from: Address, ty: Type, places: &[Destination]) {
    body.emit(Op::Load(from.access(ty, Ordering::Weak)), places.into(), vec![from.base]);
}

/// Stores the values, or combines them with what is there.
fn put(body: &mut Body, to: Address, reduction: Option<AtomicOp>, ordering: Ordering, values: &[Operand]) {
    let (ty, sources) = (values[0].ty, [&[to.base], values].concat());
    match reduction {
        None => body.emit(Op::Store(to.access(ty, ordering)), Vec::new(), sources),
        Some(op) => {
            let sinks = vec![Destination { ty, register: None }; values.len()];
            body.emit(Op::Atomic(op, to.access(ty, ordering)), sinks, sources);
        }
    }
}

/// What one trip of a copying loop moves.
#[derive(Clone, Copy)]
struct Piece {
    ty: Type,
    elements: u32,
    reduction: Option<AtomicOp>,
}

impl Piece {
    const BYTE: Self = Self { ty: Type::U8, elements: 1, reduction: None };
    const CHUNK: Self = Self { ty: Type::B32, elements: CHUNK / 4, reduction: None };

    fn copy(self, body: &mut Body, to: Address, from: Address, at: Operand) {
        let (places, values): (Vec<_>, Vec<_>) = (0..self.elements).map(|_| body.temporary(self.ty)).unzip();
        let (to, from) = (advanced(body, to, at), advanced(body, from, at));
        load(body, from, self.ty, &places);
        let ordering = if self.reduction.is_some() { Ordering::Relaxed } else { Ordering::Weak };
        put(body, to, self.reduction, ordering, &values);
    }

    fn copy_all(self, body: &mut Body, to: Address, from: Address, size: Operand) {
        body.count(size, self.elements * self.ty.bytes(), |body, at| self.copy(body, to, from, at));
    }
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
    let limit = is_partial.then(|| source_limit(site, size)).transpose()?;
    Ok(site.body.expand(|body| {
        let whole = Piece { elements: size / 4, ..Piece::CHUNK };
        let Some(limit) = limit else { return whole.copy(body, to, from, word(0)) };
        let is_short =
            if limit.ty == Type::Pred { limit } else { body.compare(Relation::Lt, limit, word(size)) };
        let is_whole = body.bits(BitOp::Not, &[is_short]);
        body.when(is_whole, |body| whole.copy(body, to, from, word(0)));
        body.when(is_short, |body| {
            put(body, to, None, Ordering::Weak, &vec![Operand::literal(Type::B32, 0); size as usize / 4]);
            // Most sizes are either whole or zero, and a compiler can often tell.
            if limit.ty != Type::Pred {
                let part = body.mask(limit, (size - 1).into());
                Piece::BYTE.copy_all(body, to, from, part);
            }
        });
    }))
}

/// The bytes that `cp.async` reads, or the predicate that makes it read none.
fn source_limit(site: &mut Site, size: u32) -> Checked<Operand> {
    let operand = &site.operands[3];
    match operand.expression {
        Expression::Constant(_) => Ok(word(site.body.immediate(operand, size.into())? as u32)),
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
        && !size.is_multiple_of(CHUNK.into())
    {
        return Err(Diagnostic::invalid(
            site.operands[2].span,
            format!("the size must be a multiple of {CHUNK}"),
        ));
    }
    let barrier = signals.then(|| site.body.address(&site.operands[3], Space::Shared)).transpose()?;
    let blocks = multicasts.then(|| site.body.source(&site.operands[4], Type::U16)).transpose()?;
    let bytes =
        masks.then(|| site.body.source(&site.operands[site.operands.len() - 1], Type::U16)).transpose()?;
    let piece = match site.types {
        &[ty] => Piece { ty, elements: CHUNK / ty.bytes(), reduction: Some(atomic_op(site)) },
        _ => Piece::CHUNK,
    };
    let deliver = |body: &mut Body, to: Address, barrier: Option<Address>| {
        match bytes {
            None => piece.copy_all(body, to, from, size),
            Some(bytes) => body.count(size, 1, |body, at| {
                let place = body.mask(at, (CHUNK - 1).into());
                when_bit_is_set(body, bytes, place, |body| Piece::BYTE.copy(body, to, from, at));
            }),
        }
        if let Some(barrier) = barrier {
            complete_transactions(body, barrier, size);
        }
    };
    Ok(site.body.expand(|body| match blocks {
        None => deliver(body, to, barrier),
        Some(blocks) => body.count(special(Special::Cluster(ClusterRegister::Blocks)), 1, |body, rank| {
            when_bit_is_set(body, blocks, rank, |body| {
                let mut map = |address| in_block(body, address, rank);
                let (to, barrier) = (map(to), barrier.map(map));
                deliver(body, to, barrier);
            });
        }),
    }))
}

fn when_bit_is_set(body: &mut Body, bits: Operand, bit: Operand, steps: impl FnOnce(&mut Body)) {
    let shifted = body.bits(BitOp::Shr, &[bits, bit]);
    let lowest = body.mask(shifted, 1);
    let is_set = body.compare(Relation::Ne, lowest, Operand::literal(bits.ty, 0));
    body.when(is_set, steps);
}

/// `st.async` and `red.async`.
fn single(site: &mut Site) -> Checked<Op> {
    let (ty, count, space) = (site.types[0], vector_length(site), space(site));
    let to = site.body.address(&site.operands[0], space)?;
    let fit = if site.opcode == "st" { Fit::Wider } else { Fit::Exact };
    let values = site.body.sources(&site.operands[1], ty, count, fit)?;
    let barrier = site.operands.get(2).map(|barrier| site.body.address(barrier, space)).transpose()?;
    let reduction = (site.opcode == "red").then(|| atomic_op(site));
    Ok(site.body.expand(|body| {
        put(body, to, reduction, Ordering::Release, &values);
        if let Some(barrier) = barrier {
            complete_transactions(body, barrier, word(ty.bytes() * count as u32));
        }
    }))
}
