//! Operations on `mbarrier` objects.

use super::memory::space;
use crate::check::Checked;
use crate::check::address::Address;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::operand::Fit;
use crate::diagnostic::Diagnostic;
use crate::ptx::{MbarrierOp, Op, Operand, Type, Value};
use std::ops::RangeInclusive;

const COUNTS: RangeInclusive<u64> = 1..=MbarrierOp::MAX_COUNT;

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
        test,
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

/// The instruction, once `object` has become its first source.
fn on(site: &mut Site, object: Address, op: MbarrierOp) -> Checked<Op> {
    site.sources.insert(0, object.operand());
    Ok(Op::Mbarrier(op, object.space))
}

fn init(site: &mut Site) -> Checked<Op> {
    let (object, count) = (object(site, 0)?, number(site, 1, COUNTS)?);
    site.sources.push(count);
    on(site, object, MbarrierOp::Init)
}

fn transact(site: &mut Site) -> Checked<Op> {
    let object = object(site, 0)?;
    site.sources.push(site.body.source(&site.operands[1], Type::U32)?);
    let op = site.choice(&[
        ("expect_tx", MbarrierOp::ExpectTransactions),
        ("complete_tx", MbarrierOp::CompleteTransactions),
    ]);
    on(site, object, op)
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
        number(site, 2, if expects { 0..=u64::MAX } else { COUNTS })?
    } else {
        Operand::literal(Type::U32, 1)
    };
    site.results.push(state);
    site.sources.push(count);
    let (drops, releases) = (site.has("arrive_drop"), !site.has("relaxed"));
    on(site, object, MbarrierOp::Arrive { drops, expects, releases })
}

fn arrive_after_copies(site: &mut Site) -> Checked<Op> {
    let (object, increments) = (object(site, 0)?, !site.has("noinc"));
    on(site, object, MbarrierOp::ArriveAfterCopies { increments })
}

fn test(site: &mut Site) -> Checked<Op> {
    site.results.push(site.body.destination(&site.operands[0], Type::Pred)?);
    let (object, by_parity) = (object(site, 1)?, site.has("parity"));
    let phase =
        if by_parity { number(site, 2, 0..=1)? } else { site.body.source(&site.operands[2], Type::U64)? };
    site.sources.push(phase);
    // The time limit is a hint.
    if let Some(time) = site.operands.get(3) {
        site.body.source(time, Type::U32)?;
    }
    let (suspends, acquires) = (site.has("try_wait"), !site.has("relaxed"));
    on(site, object, MbarrierOp::Test { by_parity, suspends, acquires })
}

fn pending(site: &mut Site) -> Checked<Op> {
    site.results.push(site.body.destination(&site.operands[0], Type::U32)?);
    site.sources.push(site.body.source(&site.operands[1], Type::U64)?);
    Ok(Op::PendingCount)
}
