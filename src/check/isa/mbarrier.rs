//! `mbarrier` objects, as words of shared memory that are changed by atomic additions and watched by polling.
//!
//! | bits | what |
//! | --- | --- |
//! | 0 to 19 | the pending arrivals |
//! | 20 to 39 | the arrivals that the next phase expects |
//! | 40 to 61 | the pending transactions, which may be negative, plus a bias |
//! | 63 | the parity of the current phase |
//!
//! The state that an arrival returns is the word as it was before.

use super::memory::space;
use crate::check::Checked;
use crate::check::address::Address;
use crate::check::body::Body;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::operand::Fit;
use crate::check::steps::word;
use crate::diagnostic::Diagnostic;
use crate::ptx::{AtomicOp, BitOp, Op, Operand, Ordering, Protocol, Relation, Type, Value};
use std::ops::RangeInclusive;

const PENDING: u64 = 1;
const EXPECTED: u64 = 1 << 20;
const TRANSACTIONS: u64 = 1 << 40;
const PHASE: u64 = 1 << 63;
const MAX_COUNT: u64 = EXPECTED - 1;
const NO_TRANSACTIONS: u64 = 1 << 61;
/// The fields that hold a phase open.
const OUTSTANDING: u64 = MAX_COUNT | (PHASE - TRANSACTIONS);

pub const FORMS: &[Form] = &[
    form("mbarrier.init{.CTA}.b64                                                       [a], count", init),
    form("mbarrier.inval{.CTA}.b64                                                      [a]", |site| {
        object(site, 0).map(|_| Op::Nop)
    }),
    form(
        "mbarrier.expect_tx|complete_tx{.relaxed}{.cta|cluster}{.SHARED}.b64           [a], bytes",
        transact,
    ),
    form(
        "mbarrier.ARRIVE{.release|relaxed}{.cta|cluster}{.SHARED}.b64                  state, [a], count?",
        arrive,
    ),
    form(
        "mbarrier.ARRIVE.expect_tx{.release|relaxed}{.cta|cluster}{.SHARED}.b64        state, [a], bytes",
        arrive,
    ),
    form(
        "mbarrier.ARRIVE.noComplete{.release}{.cta}{.CTA}.b64                          state, [a], count",
        arrive,
    ),
    form("mbarrier.test_wait{.parity}{.acquire|relaxed}{.cta|cluster}{.CTA}.b64         p, [a], state", test),
    form(
        "mbarrier.try_wait{.parity}{.acquire|relaxed}{.cta|cluster}{.CTA}.b64          p, [a], state, time?",
        try_wait,
    ),
    form(
        "mbarrier.pending_count.b64                                                    count, state",
        pending,
    ),
    form(
        "cp.async.mbarrier.arrive{.noinc}{.CTA}.b64                                    [a]",
        arrive_after_copies,
    ),
];

fn long(value: u64) -> Operand {
    Operand::literal(Type::U64, value)
}

fn object(site: &mut Site, at: usize) -> Checked<Address> {
    if ["release", "acquire", "relaxed"].iter().any(|it| site.has(it))
        != (site.has("cta") || site.has("cluster"))
    {
        return Err(
            site.invalid(format!("`{}` needs both an ordering and a scope, or neither", site.mnemonic))
        );
    }
    site.body.address(&site.operands[at], space(site))
}

/// The `.u32` at operand `at`, which must not be a constant out of `range`.
fn number(site: &mut Site, at: usize, range: RangeInclusive<u64>) -> Checked<Operand> {
    let number = site.body.source(&site.operands[at], Type::U32)?;
    match number.value {
        Value::Literal(value) if !range.contains(&value) => Err(Diagnostic::invalid(
            site.operands[at].span,
            format!("expected a number from {} to {}", range.start(), range.end()),
        )),
        _ => Ok(number),
    }
}

/// `count * unit + rest`, in 64 bits.
fn scaled(body: &mut Body, count: Operand, unit: u64, rest: u64) -> Operand {
    let count = body.resize(count, Type::U64);
    body.multiply_add(count, long(unit), long(rest))
}

/// Adds `change` to the object, starts the next phase if that completes this one, and gives the old state.
fn update(body: &mut Body, object: Address, change: Operand) -> Operand {
    let add = |body: &mut Body, value| {
        let op = Op::Atomic(AtomicOp::Add, object.access(Type::U64, Ordering::Release));
        body.step(op, Type::U64, &[object.base, value])
    };
    let old = add(body, change);
    let new = body.add(old, change);
    let [was, is] = [(old, Relation::Ne), (new, Relation::Eq)].map(|(state, relation)| {
        let outstanding = body.mask(state, OUTSTANDING);
        body.compare(relation, outstanding, long(NO_TRANSACTIONS))
    });
    let completes = body.bits(BitOp::And, &[was, is]);
    body.when(completes, |body| {
        let expected = body.bits(BitOp::Shr, &[new, word(EXPECTED.ilog2())]);
        let expected = body.mask(expected, MAX_COUNT);
        let restart = body.add(expected, long(PHASE));
        add(body, restart);
    });
    old
}

/// Tells the object that `bytes` have been copied.
pub fn complete_transactions(body: &mut Body, object: Address, bytes: Operand) {
    let copy = std::mem::replace(&mut body.protocol, Protocol::MbarrierComplete);
    let change = scaled(body, bytes, TRANSACTIONS.wrapping_neg(), 0);
    update(body, object, change);
    body.protocol = copy;
}

fn init(site: &mut Site) -> Checked<Op> {
    let (object, count) = (object(site, 0)?, number(site, 1, 1..=MAX_COUNT)?);
    Ok(site.body.expand(|body| {
        let state = scaled(body, count, PENDING + EXPECTED, NO_TRANSACTIONS);
        body.emit(Op::Store(object.access(Type::U64, Ordering::Weak)), Vec::new(), vec![object.base, state]);
    }))
}

fn transact(site: &mut Site) -> Checked<Op> {
    let (object, bytes) = (object(site, 0)?, site.body.source(&site.operands[1], Type::U32)?);
    let unit = if site.has("expect_tx") { TRANSACTIONS } else { TRANSACTIONS.wrapping_neg() };
    Ok(site.body.expand(|body| {
        let change = scaled(body, bytes, unit, 0);
        update(body, object, change);
    }))
}

fn arrive(site: &mut Site) -> Checked<Op> {
    let state = site.body.destination_or_sink(&site.operands[0], Type::B64, Fit::Exact)?;
    if site.has("shared::cluster") && state.register.is_some() {
        return Err(Diagnostic::invalid(
            site.operands[0].span,
            "an arrival in `.shared::cluster` has no result: write `_`",
        ));
    }
    let (object, expects) = (object(site, 1)?, site.has("expect_tx"));
    let count = if site.operands.len() > 2 {
        number(site, 2, if expects { 0..=u64::MAX } else { 1..=MAX_COUNT })?
    } else {
        word(1)
    };
    let arrival = if site.has("arrive_drop") { PENDING + EXPECTED } else { PENDING }.wrapping_neg();
    Ok(site.body.expand(|body| {
        let change = if expects {
            scaled(body, count, TRANSACTIONS, arrival)
        } else {
            scaled(body, count, arrival, 0)
        };
        let old = update(body, object, change);
        body.assign(state, Operand { ty: Type::B64, ..old });
    }))
}

/// The copies are complete. Without `.noinc`, the arrival only takes back what the instruction added.
fn arrive_after_copies(site: &mut Site) -> Checked<Op> {
    let object = object(site, 0)?;
    if !site.has("noinc") {
        site.sources.push(site.body.pointer(object));
        return Ok(Op::Nop);
    }
    Ok(site.body.expand(|body| _ = update(body, object, long(PENDING.wrapping_neg()))))
}

fn test(site: &mut Site) -> Checked<Op> {
    wait(site, false)
}

fn try_wait(site: &mut Site) -> Checked<Op> {
    wait(site, true)
}

/// A thread that `suspends` lets the others have a turn before it gives up.
fn wait(site: &mut Site, suspends: bool) -> Checked<Op> {
    let (complete, object) = (site.body.destination(&site.operands[0], Type::Pred)?, object(site, 1)?);
    let by_parity = site.has("parity");
    let phase =
        if by_parity { number(site, 2, 0..=1)? } else { site.body.source(&site.operands[2], Type::U64)? };
    if let Some(time) = site.operands.get(3) {
        site.body.source(time, Type::U32)?;
    }
    Ok(site.body.expand(|body| {
        let phase = if by_parity { scaled(body, phase, PHASE, 0) } else { phase };
        let has_ended = |body: &mut Body| {
            let state =
                body.step(Op::Load(object.access(Type::U64, Ordering::Acquire)), Type::U64, &[object.base]);
            let difference = body.bits(BitOp::Xor, &[state, phase]);
            body.compare(Relation::Ge, difference, long(PHASE))
        };
        if suspends {
            let has_ended = has_ended(body);
            let must_wait = body.bits(BitOp::Not, &[has_ended]);
            body.when(must_wait, |body| body.emit(Op::Sleep, Vec::new(), Vec::new()));
        }
        let has_ended = has_ended(body);
        body.assign(complete, has_ended);
    }))
}

fn pending(site: &mut Site) -> Checked<Op> {
    let count = site.body.destination(&site.operands[0], Type::U32)?;
    let state = site.body.source(&site.operands[1], Type::U64)?;
    Ok(site.body.expand(|body| {
        let pending = body.mask(state, MAX_COUNT);
        body.assign(count, Operand { ty: Type::U32, ..pending });
    }))
}
