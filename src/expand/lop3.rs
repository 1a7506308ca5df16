//! `lop3`: a shortest formula for each function of three bits.

use crate::ir::{Binary, Builder, Value};
use std::sync::LazyLock;

/// The last step of a formula. Its operands are the truth tables of shorter ones.
#[derive(Clone, Copy)]
enum Gate {
    Constant(i32),
    Source(usize),
    Not(u8),
    Binary(Binary, u8, u8),
}

static FORMULAS: LazyLock<[Gate; 256]> = LazyLock::new(shortest_formulas);

pub fn expand(b: &Builder, table: u8, sources: &[Value]) -> Value {
    match FORMULAS[usize::from(table)] {
        Gate::Constant(bits) => b.literal(b.ty(sources[0]), bits),
        Gate::Source(index) => sources[index],
        Gate::Not(x) => b.not(expand(b, x, sources)),
        Gate::Binary(op, x, y) => b.binary(op, expand(b, x, sources), expand(b, y, sources)),
    }
}

/// Tries formulas in order of their number of operations.
fn shortest_formulas() -> [Gate; 256] {
    let mut found = [None; 256];
    let mut by_cost: Vec<Vec<u8>> = Vec::new();
    let mut candidates = vec![
        (0x00, Gate::Constant(0)),
        (0xff, Gate::Constant(-1)),
        (0xf0, Gate::Source(0)),
        (0xcc, Gate::Source(1)),
        (0xaa, Gate::Source(2)),
    ];
    loop {
        let mut tables = Vec::new();
        for (table, step) in candidates.drain(..) {
            found[usize::from(table)].get_or_insert_with(|| {
                tables.push(table);
                step
            });
        }
        if found.iter().all(Option::is_some) {
            return found.map(|step| step.expect("every table has a formula"));
        }
        candidates.extend(tables.iter().map(|&x| (!x, Gate::Not(x))));
        by_cost.push(tables);
        for (left, right) in by_cost.iter().zip(by_cost.iter().rev()) {
            for (x, y) in left.iter().flat_map(|&x| right.iter().map(move |&y| (x, y))) {
                let results = [(x & y, Binary::And), (x | y, Binary::Or), (x ^ y, Binary::Xor)];
                candidates.extend(results.map(|(table, op)| (table, Gate::Binary(op, x, y))));
            }
        }
    }
}
