//! Comparisons and tests.

use super::{Alu, Format};
use crate::interp::lanes::Extension;
use crate::ptx::{BoolOp, Comparison, FloatClass, Relation, Type};
use std::cmp::Ordering;

pub(super) fn holds(relation: Relation, order: Ordering) -> bool {
    match relation {
        Relation::Eq => order.is_eq(),
        Relation::Ne => order.is_ne(),
        Relation::Lt => order.is_lt(),
        Relation::Le => order.is_le(),
        Relation::Gt => order.is_gt(),
        Relation::Ge => order.is_ge(),
        Relation::Always => true,
        Relation::Never => false,
    }
}

pub(super) fn combine(op: Option<BoolOp>, truth: bool, predicate: u64) -> bool {
    match op {
        None => truth,
        Some(BoolOp::And) => truth && predicate != 0,
        Some(BoolOp::Or) => truth || predicate != 0,
        Some(BoolOp::Xor) => truth != (predicate != 0),
    }
}

/// Compares values of a scalar type, or the low halves of a packed one.
fn comparator(comparison: Comparison, ty: Type) -> impl Fn(u64, u64) -> bool {
    let Comparison { relation, unordered, ftz, .. } = comparison;
    let (format, range) = (ty.is_float().then(|| Format::of(ty)), Extension::of(ty));
    let outcomes = [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|order| holds(relation, order));
    move |a, b| {
        let order = match format {
            Some(format) => {
                format.widen(format.flush(a, ftz)).partial_cmp(&format.widen(format.flush(b, ftz)))
            }
            None => Some(range.number(a).cmp(&range.number(b))),
        };
        order.map_or(unordered, |order| outcomes[(order as i8 + 1) as usize])
    }
}

impl Alu<'_> {
    pub(super) fn set_predicate(&mut self, comparison: Comparison) {
        let ty = self.source_type(0);
        let (compare, packed) = (comparator(comparison, ty), ty.unpacked().is_some());
        self.map_many(|[a, b, c]| {
            let p = compare(a, b);
            let q = if packed { compare(a >> 16, b >> 16) } else { !p };
            [combine(comparison.combine, p, c).into(), combine(comparison.combine, q, c).into()]
        });
    }

    pub(super) fn set(&mut self, comparison: Comparison) {
        let (ty, result) = (self.source_type(0), self.result_type());
        let compare = comparator(comparison, ty);
        let truth = if result.is_float() { Format::of(result).one() } else { u64::MAX };
        let set = |a, b, c| if combine(comparison.combine, compare(a, b), c) { truth } else { 0 };
        match ty.unpacked() {
            Some(_) => self.map(|[a, b, c]| set(a, b, c) & 0xffff | set(a >> 16, b >> 16, c) << 16),
            None => self.map(|[a, b, c]| set(a, b, c)),
        }
    }

    pub(super) fn select_by_sign(&mut self, ftz: bool) {
        let comparison = Comparison { relation: Relation::Ge, unordered: false, combine: None, ftz };
        let at_least = comparator(comparison, self.source_type(2));
        self.map(|[a, b, c]| if at_least(c, 0) { a } else { b });
    }

    pub(super) fn classify(&mut self, class: FloatClass) {
        let format = Format::of(self.source_type(0));
        self.map(|[a]| {
            let value = format.widen(a);
            u64::from(match class {
                FloatClass::Finite => value.is_finite(),
                FloatClass::Infinite => value.is_infinite(),
                FloatClass::Number => !value.is_nan(),
                FloatClass::NotANumber => value.is_nan(),
                FloatClass::Normal => value.is_finite() && !format.is_subnormal(a),
                FloatClass::Subnormal => format.is_subnormal(a),
            })
        });
    }
}
