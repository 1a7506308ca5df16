//! A product's operands, and the three ways in which two products make one.

use crate::ir::*;
use ptxaot_runtime::abi::CutKind;
use ptxaot_runtime::abi::matrix::{Action, Operation};

/// A [common product](Operation::is_common_product) of a warp.
pub struct Product {
    /// The instruction that will stand for it.
    meet: Value,
    pub op: Operation,
    pub a: Vec<Value>,
    pub b: Vec<Value>,
    pub c: Vec<Value>,
    /// The operands that say how to load A and B.
    pub loads: Vec<Value>,
    /// Each result's instruction, where something reads it.
    pub d: Vec<Option<Value>>,
}

impl Product {
    /// That of an instruction, if it is such a product.
    pub fn operation(function: &Function, value: Value) -> Option<Operation> {
        function.matrix_operation(value).filter(|op| op.action == Action::Product && op.is_common_product())
    }

    /// With no results filled in.
    pub fn at(function: &Function, meet: Value) -> Option<Self> {
        let op = Self::operation(function, meet)?;
        let Instruction { op: Op::Meet { results, .. }, args, .. } = &function[meet] else { return None };
        let (a, rest) = args[1..].split_at(op.first_b());
        let (b, rest) = rest.split_at(op.first_c() - op.first_b());
        let (c, loads) = rest.split_at(usize::from(*results));
        let d = vec![None; c.len()];
        Some(Self { meet, op, a: a.into(), b: b.into(), c: c.into(), loads: loads.into(), d })
    }

    /// One product for this and the next, if that adds to all of its D.
    pub fn before(&self, next: &Self) -> Option<Self> {
        let op = Operation { steps: self.op.steps + next.op.steps, ..self.op };
        let fits = op == Operation { steps: op.steps, ..next.op } && op.steps <= Operation::MAX_STEPS;
        (fits && self.d.iter().copied().eq(next.c.iter().copied().map(Some))).then(|| Self {
            meet: next.meet,
            op,
            a: [&self.a[..], &next.a].concat(),
            b: stack(&self.b, &next.b, op.columns),
            c: self.c.clone(),
            loads: Vec::new(),
            d: next.d.clone(),
        })
    }

    /// One product for two that have the same A.
    pub fn beside(&self, right: &Self) -> Option<Self> {
        let op = Operation { columns: self.op.columns + right.op.columns, ..self.op };
        let fits =
            op == Operation { columns: op.columns, ..right.op } && op.columns <= Operation::MAX_COLUMNS;
        (fits && self.a == right.a).then(|| Self {
            meet: right.meet,
            op,
            a: self.a.clone(),
            b: [&self.b[..], &right.b].concat(),
            c: [&self.c[..], &right.c].concat(),
            loads: Vec::new(),
            d: [&self.d[..], &right.d].concat(),
        })
    }

    /// One product for two that have the same B.
    pub fn above(&self, lower: &Self) -> Option<Self> {
        let op = Operation { rows: self.op.rows + lower.op.rows, ..self.op };
        let fits = op == Operation { rows: op.rows, ..lower.op } && op.rows <= Operation::MAX_ROWS;
        (fits && self.b == lower.b).then(|| Self {
            meet: lower.meet,
            op,
            a: stack(&self.a, &lower.a, op.depth_of_a()),
            b: self.b.clone(),
            c: stack(&self.c, &lower.c, op.columns),
            loads: Vec::new(),
            d: stack(&self.d, &lower.d, op.columns),
        })
    }

    /// Gives the instructions that stand for it.
    pub fn write(self, function: &mut Function) -> impl Iterator<Item = Value> + use<> {
        let Self { meet, op, a, b, c, loads, d } = self;
        let code = function.constant(Type::B64, op.encode());
        function[meet].op = Op::Meet { kind: CutKind::Matrix, results: d.len() as u16 };
        function[meet].args = [vec![code], a, b, c, loads].concat().into();
        for (index, &output) in (0..).zip(&d) {
            if let Some(output) = output {
                (function[output].op, function[output].args[0]) = (Op::Output(index), meet);
            }
        }
        std::iter::once(meet).chain(d.into_iter().flatten())
    }
}

/// The tiles of one matrix on top of another, where each has this many columns of tiles.
fn stack<T: Copy>(upper: &[T], lower: &[T], columns: usize) -> Vec<T> {
    let (upper, lower) = (upper.chunks(upper.len() / columns), lower.chunks(lower.len() / columns));
    upper.zip(lower).flat_map(|(upper, lower)| [upper, lower]).flatten().copied().collect()
}
