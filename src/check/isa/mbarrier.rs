//! Operations on `mbarrier` objects.

use super::memory::space;
use crate::check::Checked;
use crate::check::address::Address;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::operand::Fit;
use crate::diagnostic::Diagnostic;
use crate::ptx::{Access, BitOp, Compute, MbarrierOp, Op, Operand, Ordering, Relation, Type, Value};
use crate::syntax::Expression;
use std::mem::take;
use std::ops::RangeInclusive;

const COUNTS: RangeInclusive<u64> = 1..=MbarrierOp::MAX_COUNT;

pub const FORMS: &[Form] = &[
    form("mbarrier.init{.layout::v0|layout::v1}{.CTA}.b64                         [a], count", init),
    form(
        "mbarrier.check_layout.layout::v0|layout::v1{.CTA}.b64                   p:pred = #[a]",
        check_layout,
    ),
    form("mbarrier.inval{.CTA}.b64                                                [a]", |site| {
        object(site, 0).map(|_| Op::Nop)
    }),
    form(
        "mbarrier.expect_tx|complete_tx{.relaxed}{.cta|cluster}{.SHARED}{.multicast::cluster::32b}.b64  \
         [a], bytes, blocks?",
        transact,
    ),
    form(
        "mbarrier.ARRIVE{.expect_tx}{.release|relaxed}{.cta|cluster}{.SHARED}{.multicast::cluster::32b}.b64  \
         state, [a], count?, blocks?",
        arrive,
    ),
    form("mbarrier.ARRIVE.noComplete{.release}{.cta}{.CTA}.b64                    state, [a], count", arrive),
    form("mbarrier.test_wait{.parity}{.acquire|relaxed}{.cta|cluster}{.CTA}.b64   p, [a], state", test),
    form(
        "mbarrier.try_wait{.parity}{.acquire|relaxed}{.cta|cluster}{.CTA}.b64    p, [a], state, time?",
        test,
    ),
    form(
        "mbarrier.test_wait|try_wait{.parity}.phase_type::primary{.acquire|relaxed}{.cta|cluster}{.CTA}.b64  \
         p, report?, [a], state, time?",
        test,
    ),
    form(
        "mbarrier.test_wait|try_wait.parity.phase_type::conditional{.acquire|relaxed}{.cta|cluster}{.CTA}.b64  \
         p, [a], state, time?",
        test,
    ),
    form("mbarrier.pending_count{.layout::v0}.b64                                 count, state", pending),
    form("cp.async.mbarrier.arrive{.noinc}{.CTA}.b64                              [a]", arrive_after_copies),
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

fn multicasts(site: &Site) -> bool {
    site.has("multicast::cluster::32b")
}

/// The instruction, once `object` has become its first source. A multicast has its mask of blocks last.
fn on(site: &mut Site, object: Address, op: MbarrierOp) -> Checked<Op> {
    let op = Op::Mbarrier(op, object.space);
    if !multicasts(site) {
        site.sources.insert(0, object.operand());
        return Ok(op);
    }
    let blocks = site.body.source(&site.operands[site.operands.len() - 1], Type::B32)?;
    let (results, sources) = (take(&mut site.results), take(&mut site.sources));
    site.body.multicast(blocks, object.space, [object.operand()], |body, object| {
        body.emit(op, results, [&object[..], &sources].concat());
    });
    Ok(Op::Nop)
}

fn init(site: &mut Site) -> Checked<Op> {
    let (object, count) = (object(site, 0)?, number(site, 1, COUNTS)?);
    site.sources = vec![count, Operand::literal(Type::U32, site.has("layout::v1").into())];
    on(site, object, MbarrierOp::Init)
}

fn check_layout(site: &mut Site) -> Checked<Op> {
    let (object, (result, state)) = (object(site, 1)?, site.body.temporary(Type::B64));
    let access = Access::new(object.space, Type::B64, Ordering::Relaxed);
    site.body.emit(Op::Load(access), vec![result], vec![object.operand()]);
    let layout = site.body.bits(BitOp::And, state, MbarrierOp::LAYOUT);
    let relation = if site.has("layout::v0") { Relation::Eq } else { Relation::Ne };
    site.sources.push(site.body.compare(relation, layout, Operand::literal(Type::B64, 0)));
    Ok(Op::Compute(Compute::Move))
}

fn transact(site: &mut Site) -> Checked<Op> {
    site.expect_operands(2 + usize::from(multicasts(site)))?;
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
    if (site.has("shared::cluster") || multicasts(site)) && state.register.is_some() {
        return Err(Diagnostic::invalid(
            site.operands[0].span,
            "an arrival in `.shared::cluster` has no result: write `_`",
        ));
    }
    let (object, expects) = (object(site, 1)?, site.has("expect_tx"));
    let required = 2 + usize::from(multicasts(site));
    let has_count = expects || site.operands.len() > required;
    site.expect_operands(required + usize::from(has_count))?;
    let count = if has_count {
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

/// Nothing here files a report, so the conditional phase is the primary one, and the report is empty.
fn test(site: &mut Site) -> Checked<Op> {
    let is_address =
        |at: usize| matches!(site.operands[at].expression, Expression::Address(_) | Expression::Element(..));
    let (has_ended, at) = match &site.operands[0].expression {
        Expression::Pair(pair) if site.has("phase_type::primary") => {
            let at = if is_address(1) { 1 } else { 2 };
            for (operand, ty) in [(&pair[1], Type::Pred), (&site.operands[1], Type::B8)].into_iter().take(at)
            {
                let result = site.body.destination(operand, ty)?;
                site.body.afterwards.push((
                    Op::Compute(Compute::Move),
                    vec![result],
                    vec![Operand::literal(ty, 0)],
                ));
            }
            site.body.keep_guard();
            (&pair[0], at)
        }
        _ => (&site.operands[0], 1),
    };
    let has_time = site.has("try_wait") && site.operands.len() > at + 2;
    site.expect_operands(at + 2 + usize::from(has_time))?;
    site.results.push(site.body.destination(has_ended, Type::Pred)?);
    let (object, by_parity) = (object(site, at)?, site.has("parity"));
    let phase = if by_parity {
        number(site, at + 1, 0..=1)?
    } else {
        site.body.source(&site.operands[at + 1], Type::U64)?
    };
    site.sources.push(phase);
    // The time limit is a hint.
    if has_time {
        site.body.source(&site.operands[at + 2], Type::U32)?;
    }
    let (suspends, acquires) = (site.has("try_wait"), !site.has("relaxed"));
    on(site, object, MbarrierOp::Test { by_parity, suspends, acquires })
}

fn pending(site: &mut Site) -> Checked<Op> {
    site.results.push(site.body.destination(&site.operands[0], Type::U32)?);
    site.sources.push(site.body.source(&site.operands[1], Type::U64)?);
    Ok(Op::PendingCount)
}
