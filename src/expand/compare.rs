//! Comparisons and classification.

use super::Typed;
use super::format::{self, Format};
use super::math::Math;
use crate::ir::{Args, Builder, Condition, FloatCondition, Type, Value};
use crate::ptx::{self, BoolOp, Comparison, FloatClass, Relation};

/// `setp` gives a predicate and its complement, or one for each half of packed operands.
pub fn set_predicates(b: &Builder, comparison: Comparison, sources: &[Typed]) -> Args {
    let test = |half| compare(b, comparison, sources[0].half(b, half), sources[1].half(b, half));
    let first = test(0);
    let second = if sources[0].ty.unpacked().is_some() { test(1) } else { b.not(first) };
    let combined = |holds| comparison.combine.map_or(holds, |op| combine(b, op, holds, sources[2].value));
    [first, second].into_iter().map(combined).collect()
}

pub fn set(b: &Builder, comparison: Comparison, sources: &[Typed], result: ptx::Type) -> Value {
    let truth = match Format::of(result) {
        Some(format) => b.constant(Type::B32, format.one()),
        None if result.is_float() => b.literal(Type::B32, 1.0),
        None => b.literal(Type::B32, -1),
    };
    let predicates = set_predicates(b, comparison, sources);
    let value = |index: usize| b.select(predicates[index], truth, 0);
    if sources[0].ty.unpacked().is_some() { b.pack(&[value(0), value(1)], 16) } else { value(0) }
}

pub fn combine(b: &Builder, op: BoolOp, p: Value, q: Value) -> Value {
    match op {
        BoolOp::And => b.and(p, q),
        BoolOp::Or => b.or(p, q),
        BoolOp::Xor => b.xor(p, q),
    }
}

pub fn is_non_negative(b: &Builder, x: Typed, ftz: bool) -> Value {
    let comparison = Comparison { relation: Relation::Ge, unordered: false, combine: None, ftz };
    compare(b, comparison, x, Typed { value: b.constant(Type::B32, 0), ..x })
}

pub fn classify(b: &Builder, class: FloatClass, x: Typed) -> Value {
    let math = format::math(b, x.ty, false);
    let magnitude = math.abs(x.value);
    let is_finite = || math.lt(magnitude, f64::INFINITY);
    let is_subnormal = || b.and(b.eq(b.and(x.value, f64::INFINITY), 0), b.ne(magnitude, 0));
    match class {
        FloatClass::Finite => is_finite(),
        FloatClass::Infinite => math.compare(FloatCondition::Eq, magnitude, f64::INFINITY),
        FloatClass::Number => b.not(math.is_nan(x.value)),
        FloatClass::NotANumber => math.is_nan(x.value),
        // Zero counts as normal.
        FloatClass::Normal => b.and(is_finite(), b.not(is_subnormal())),
        FloatClass::Subnormal => is_subnormal(),
    }
}

fn compare(b: &Builder, comparison: Comparison, x: Typed, y: Typed) -> Value {
    let Comparison { relation, unordered, ftz, .. } = comparison;
    if x.ty.is_float() {
        let decode = |source: Typed| format::decode(b, source.ty, source.value, ftz);
        floats(format::math(b, x.ty, ftz), relation, unordered, decode(x), decode(y))
    } else if matches!(relation, Relation::Eq | Relation::Ne) {
        integers(b, relation, false, x.value, y.value)
    } else {
        integers(b, relation, x.ty.is_signed(), x.extended(b), y.extended(b))
    }
}

pub fn integers(b: &Builder, relation: Relation, signed: bool, x: Value, y: Value) -> Value {
    let (lt, le) = match signed {
        true => (Condition::LtSigned, Condition::LeSigned),
        false => (Condition::LtUnsigned, Condition::LeUnsigned),
    };
    match relation {
        Relation::Eq => b.eq(x, y),
        Relation::Ne => b.ne(x, y),
        Relation::Lt => b.compare(lt, x, y),
        Relation::Le => b.compare(le, x, y),
        Relation::Gt => b.compare(lt, y, x),
        Relation::Ge => b.compare(le, y, x),
        Relation::Always | Relation::Never => b.literal(Type::PRED, relation == Relation::Always),
    }
}

fn floats(math: Math, relation: Relation, unordered: bool, x: Value, y: Value) -> Value {
    let b = math.b;
    let le = |x, y| math.compare(FloatCondition::Le, x, y);
    let has_nan = || math.compare(FloatCondition::Unordered, x, y);
    match (relation, unordered) {
        (Relation::Eq, false) => math.compare(FloatCondition::Eq, x, y),
        (Relation::Eq, true) => b.or(math.compare(FloatCondition::Eq, x, y), has_nan()),
        (Relation::Ne, false) => b.or(math.lt(x, y), math.lt(y, x)),
        (Relation::Ne, true) => math.compare(FloatCondition::Ne, x, y),
        (Relation::Lt, false) => math.lt(x, y),
        (Relation::Lt, true) => b.not(le(y, x)),
        (Relation::Le, false) => le(x, y),
        (Relation::Le, true) => b.not(math.lt(y, x)),
        (Relation::Gt, _) => floats(math, Relation::Lt, unordered, y, x),
        (Relation::Ge, _) => floats(math, Relation::Le, unordered, y, x),
        (Relation::Always, false) => b.not(has_nan()),
        (Relation::Never, true) => has_nan(),
        (Relation::Always, true) | (Relation::Never, false) => b.literal(Type::PRED, unordered),
    }
}
