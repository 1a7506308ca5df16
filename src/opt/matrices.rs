//! Saves the runtime from converting the same fragment for several products. No result changes.

use crate::ir::*;
use ptxaot_runtime::abi::CutKind;
use ptxaot_runtime::abi::matrix::{Action, Operation, flag};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

pub fn combine_matrix_operations(function: &mut Function) {
    let cfg = Cfg::new(function);
    if !function.instructions(&cfg).any(|value| Product::at(function, value).is_some()) {
        return;
    }
    for &block in cfg.order() {
        join_neighbours(function, block, Product::beside);
        join_neighbours(function, block, Product::above);
    }
    turn_b_when_loaded(function, &cfg);
}

fn operation(function: &Function, value: Value) -> Option<Operation> {
    let Op::Meet { kind: CutKind::Matrix, .. } = function[value].op else { return None };
    function.as_constant(function[value].args[0]).map(Operation::decode)
}

/// A dense product of a warp, of a kind whose shape is free.
struct Product {
    op: Operation,
    a: Vec<Value>,
    b: Vec<Value>,
    c: Vec<Value>,
    /// Each result's instruction, where something reads it.
    d: Vec<Option<Value>>,
}

impl Product {
    /// With no results filled in.
    fn at(function: &Function, value: Value) -> Option<Self> {
        let op = operation(function, value)?;
        if op.action != Action::Product || !op.is_dense_product() {
            return None;
        }
        let Instruction { op: Op::Meet { results, .. }, args, .. } = &function[value] else { return None };
        let b = b_operands(op);
        let (a, c) = (args[1..b.start].into(), args[b.end..].into());
        Some(Self { op, a, b: args[b].into(), c, d: vec![None; usize::from(*results)] })
    }

    /// One product for two that have the same A.
    fn beside(&self, right: &Self) -> Option<Self> {
        let op = Operation { columns: self.op.columns + right.op.columns, ..self.op };
        let fits =
            op == Operation { columns: op.columns, ..right.op } && op.columns <= Operation::MAX_COLUMNS;
        (fits && self.a == right.a).then(|| Self {
            op,
            a: self.a.clone(),
            b: [&self.b[..], &right.b].concat(),
            c: [&self.c[..], &right.c].concat(),
            d: [&self.d[..], &right.d].concat(),
        })
    }

    /// One product for two that have the same B.
    fn above(&self, lower: &Self) -> Option<Self> {
        let op = Operation { rows: self.op.rows + lower.op.rows, ..self.op };
        let fits = op == Operation { rows: op.rows, ..lower.op } && op.rows <= Operation::MAX_ROWS;
        (fits && self.b == lower.b).then(|| Self {
            op,
            a: stack(&self.a, &lower.a, op.depth),
            b: self.b.clone(),
            c: stack(&self.c, &lower.c, op.columns),
            d: stack(&self.d, &lower.d, op.columns),
        })
    }

    fn reads_results_of(&self, other: &Self) -> bool {
        [&self.a, &self.b, &self.c].into_iter().flatten().any(|&operand| other.d.contains(&Some(operand)))
    }

    /// Makes `meet` this product, and gives the instructions that stand for it.
    fn write(&self, function: &mut Function, meet: Value) -> Vec<Value> {
        let code = function.constant(Type::B64, self.op.encode());
        function[meet].op = Op::Meet { kind: CutKind::Matrix, results: self.d.len() as u16 };
        function[meet].args = [&[code], &self.a[..], &self.b, &self.c].concat().into();
        for (index, &output) in (0..).zip(&self.d) {
            if let Some(output) = output {
                (function[output].op, function[output].args[0]) = (Op::Output(index), meet);
            }
        }
        std::iter::once(meet).chain(self.d.iter().flatten().copied()).collect()
    }
}

/// Where a product's arguments hold B.
fn b_operands(op: Operation) -> Range<usize> {
    let first = 1 + op.rows * op.depth;
    first..first + op.columns * op.depth
}

/// The tiles of one matrix on top of another, where each has this many columns of tiles.
fn stack<T: Copy>(upper: &[T], lower: &[T], columns: usize) -> Vec<T> {
    let (upper, lower) = (upper.chunks(upper.len() / columns), lower.chunks(lower.len() / columns));
    upper.zip(lower).flat_map(|(upper, lower)| [upper, lower]).flatten().copied().collect()
}

/// Joins each product with the one that directly follows it, for as long as `join` can.
fn join_neighbours(function: &mut Function, block: Block, join: fn(&Product, &Product) -> Option<Product>) {
    let mut rest = std::mem::take(&mut function[block].body).into_iter().peekable();
    let mut body = Vec::new();
    // The product that ends `body`, and where it starts.
    let mut last: Option<(Product, usize)> = None;
    while let Some(value) = rest.next() {
        let Some(mut product) = Product::at(function, value) else {
            body.push(value);
            last = None;
            continue;
        };
        while let Some(&output) = rest.peek()
            && let Op::Output(index) = function[output].op
            && function[output].args[0] == value
        {
            product.d[usize::from(index)] = rest.next();
        }
        if let Some((previous, start)) = &last
            && !product.reads_results_of(previous)
            && let Some(joined) = join(previous, &product)
        {
            body.truncate(*start);
            product = joined;
        }
        let start = body.len();
        body.extend(product.write(function, value));
        last = Some((product, start));
    }
    function[block].body = body;
}

/// Sets [`flag::B_BY_ROWS`] in loads and products, where nothing else sees the fragments between them. A
/// load waits for memory, and shuffles for free meanwhile.
fn turn_b_when_loaded(function: &mut Function, cfg: &Cfg) {
    let uses = function.use_counts(cfg);
    let mut turned = FxHashSet::default();
    let mut links = Vec::new();
    let mut uses_as_b = FxHashMap::<Value, u32>::default();
    for value in function.instructions(cfg) {
        let Some(op) = operation(function, value) else { continue };
        let has_halves = op.b.bits() == 16;
        if has_halves && matches!(op.action, Action::LoadB | Action::LoadLines) {
            turned.insert(value);
        } else if has_halves && Product::at(function, value).is_some() {
            turned.insert(value);
            for &tile in &function[value].args[b_operands(op)] {
                *uses_as_b.entry(tile).or_default() += 1;
                links.push((source(function, tile), value));
            }
        }
    }
    for value in function.instructions(cfg) {
        if let Some(load) = source(function, value)
            && uses_as_b.get(&value).copied().unwrap_or(0) != uses[value]
        {
            turned.remove(&load);
        }
    }
    // A product and its loads must all agree.
    loop {
        let before = turned.len();
        for &(load, product) in &links {
            if !load.is_some_and(|load| turned.contains(&load)) || !turned.contains(&product) {
                turned.remove(&product);
                if let Some(load) = load {
                    turned.remove(&load);
                }
            }
        }
        if turned.len() == before {
            break;
        }
    }
    let mut turned = Vec::from_iter(turned);
    turned.sort_unstable();
    for value in turned {
        let op = operation(function, value).expect("it is a matrix operation");
        let code = Operation { flags: op.flags | flag::B_BY_ROWS, ..op }.encode();
        function[value].args[0] = function.constant(Type::B64, code);
    }
}

/// The load that a value is a result of.
fn source(function: &Function, value: Value) -> Option<Value> {
    let Op::Output(_) = function[value].op else { return None };
    let meet = function[value].args[0];
    matches!(operation(function, meet)?.action, Action::LoadB | Action::LoadLines).then_some(meet)
}
