//! The shadows of an instruction's results, from those of its sources.

use super::{Shadow, Shadows, Undefined};
use crate::interp::alu::Alu;
use crate::interp::code::Step;
use crate::interp::lanes::{Lanes, Row, WARP_SIZE};
use crate::ptx::{BitOp, Compute, IntegerOp, Product, Type};
use smallvec::{SmallVec, smallvec};

pub type Results = SmallVec<[Shadows; 2]>;

/// `values` gives the sources themselves, which are seldom needed.
pub fn compute<'v>(
    op: Compute,
    step: &Step,
    active: Lanes,
    sources: &[Shadows],
    values: impl FnOnce() -> &'v [Row],
) -> Results {
    if op == Compute::Move {
        return sources.into();
    }
    let common: Option<SmallVec<[Shadow; 4]>> = sources.iter().map(|source| source.common(active)).collect();
    if let Some(shadows) = common.filter(|shadows| shadows.iter().all(|shadow| shadow.undefined().is_none()))
        && (op != Compute::Select || shadows[0] == shadows[1])
    {
        return smallvec![Shadows::Same(provenance(op, step, &shadows)); step.results.len()];
    }
    let (values, mut results) = (values(), Results::from_elem(Shadows::default(), step.results.len()));
    let mut varying = None;
    for lane in active {
        let shadows: SmallVec<[Shadow; 4]> = sources.iter().map(|source| source.get(lane)).collect();
        for (index, result) in results.iter_mut().enumerate() {
            let shadow = match shadows.iter().find_map(|shadow| shadow.undefined()) {
                _ if op == Compute::Select && shadows[2].undefined().is_none() => {
                    shadows[usize::from(values[2][lane] == 0)]
                }
                None => provenance(op, step, &shadows),
                Some(undefined) => match moved_sources(op) {
                    Some(count) if shadows.iter().skip(count).all(|shadow| shadow.undefined().is_none()) => {
                        let varying =
                            varying.get_or_insert_with(|| varying_bits(op, step, active, sources, values));
                        moved(op, step, undefined, varying[index][lane])
                    }
                    _ => undefined.computed(spread(op, step, &shadows, |source| values[source][lane])),
                },
            };
            result.set(lane, shadow);
        }
    }
    results
}

/// The result of an operation that mixes all bits of its sources.
pub fn smear(sources: impl IntoIterator<Item = Shadow>) -> Shadow {
    sources
        .into_iter()
        .find_map(Shadow::undefined)
        .map_or(Shadow::Plain, |undefined| undefined.computed(u64::MAX))
}

/// The same in each lane, where a source may be an address.
pub fn mix(sources: &[Shadows], active: Lanes) -> Shadows {
    let mut result = Shadows::default();
    for lane in active {
        let shadows = || sources.iter().map(|source| source.get(lane));
        let shadow = match smear(shadows()) {
            Shadow::Plain if shadows().any(|shadow| shadow != Shadow::Plain) => Shadow::Mixed,
            shadow => shadow,
        };
        result.set(lane, shadow);
    }
    result
}

/// For sources that are all defined.
fn provenance(op: Compute, step: &Step, sources: &[Shadow]) -> Shadow {
    use Shadow::{Mixed, Plain, Pointer};
    let ty = step.results[0].ty;
    if ty == Type::Pred || ty.is_float() || sources.iter().all(|&shadow| shadow == Plain) {
        return Plain;
    }
    let kept = match (op, sources) {
        (Compute::Integer(IntegerOp::Add { .. }, _), [shadow, Plain] | [Plain, shadow])
        | (Compute::Integer(IntegerOp::Sub { .. }, _), [shadow, Plain])
        | (Compute::Integer(IntegerOp::Mad { .. }, _), [Plain, Plain, shadow])
        | (Compute::Convert(_), [shadow])
        | (Compute::Select, [shadow, ..]) => *shadow,
        (Compute::Integer(IntegerOp::Sub { .. }, _), [Pointer(a), Pointer(b)]) if a == b => Plain,
        _ => Mixed,
    };
    if ty.bits() < 32 && kept != Plain { Mixed } else { kept }
}

/// How many leading sources an operation only moves, masks or inverts the bits of. The rest steer it.
fn moved_sources(op: Compute) -> Option<usize> {
    use BitOp::*;
    match op {
        Compute::Pack | Compute::Unpack | Compute::Bits(And | Or | Not | Brev, _) => Some(usize::MAX),
        Compute::Bits(Shl | Shr | Bfe | Szext { .. }, _) => Some(1),
        Compute::Bits(Funnel { .. } | Bfi | Prmt(_), _) | Compute::SelectBySign { .. } => Some(2),
        Compute::Convert(it) if !it.from.is_float() && !it.to.is_float() && !it.saturate => Some(1),
        _ => None,
    }
}

/// The bits of the results that differ between all undefined bits being clear and all being set. For an
/// operation that only moves bits, those are just the undefined ones.
fn varying_bits(op: Compute, step: &Step, active: Lanes, shadows: &[Shadows], values: &[Row]) -> Vec<Row> {
    let [mut clear, set] = [0, u64::MAX].map(|fill| {
        let filled = |(shadows, values): (&Shadows, &Row)| {
            std::array::from_fn(|lane| {
                values[lane] ^ (values[lane] ^ fill) & shadows.get(lane).undefined_bits()
            })
        };
        let sources: Vec<Row> = shadows.iter().zip(values).map(filled).collect();
        let mut results = vec![[0; WARP_SIZE]; step.results.len()];
        Alu { step, active, sources: &sources, results: &mut results }.compute(op);
        results
    });
    for (clear, set) in clear.as_flattened_mut().iter_mut().zip(set.as_flattened()) {
        *clear ^= set;
    }
    clear
}

fn moved(op: Compute, step: &Step, undefined: Undefined, bits: u64) -> Shadow {
    // To set a bit field is to clear it and then merge, and leaves the unused bits as padding.
    let sets_field = matches!(op, Compute::Bits(BitOp::Or, _))
        && undefined.bits != step.sources[0].extension.apply(u64::MAX);
    Undefined { may_be_padding: undefined.may_be_padding || sets_field, ..undefined }.with_bits(bits)
}

/// The bits of any other operation's result that undefined ones may reach.
fn spread(op: Compute, step: &Step, shadows: &[Shadow], value: impl Fn(usize) -> u64) -> u64 {
    use IntegerOp::{Add, Mad, Mul, Neg, Sub};
    let union = |shadows: &[Shadow]| shadows.iter().fold(0, |bits, shadow| bits | shadow.undefined_bits());
    let upward = |bits: u64| bits | bits.wrapping_neg();
    let is_zero = |source: usize| shadows[source].undefined().is_none() && value(source) == 0;
    let is_packed = step.sources.iter().all(|source| source.ty.unpacked().is_some());
    match op {
        Compute::Integer(..) | Compute::Float(..) if is_packed => {
            [0xffff, 0xffff_0000].into_iter().filter(|half| union(shadows) & half != 0).sum()
        }
        Compute::Convert(_) if shadows.len() == 2 => {
            let width = step.results[0].ty.bits() / 2;
            let half = |source: usize| u64::from(shadows[source].undefined().is_some()) * ((1 << width) - 1);
            half(0) << width | half(1)
        }
        Compute::Bits(BitOp::Xor | BitOp::Lop3 { combine: None, .. }, _) => union(shadows),
        Compute::Integer(Mul(_) | Mad { .. }, _) if is_zero(0) || is_zero(1) => upward(union(&shadows[2..])),
        Compute::Integer(Add { saturate: false } | Sub { saturate: false } | Mul(Product::Low) | Neg, _) => {
            upward(union(shadows))
        }
        _ => u64::MAX,
    }
}
