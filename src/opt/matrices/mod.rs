//! Makes few large products of many small ones, so that the runtime converts each fragment once, and is called seldom.
//! No result changes.

mod barriers;
mod hoisting;
mod joining;
mod loads;
mod offsets;
mod product;
mod sinking;
mod turning;

use super::dce::remove_dead_code;
use crate::ir::*;
use product::Product;

pub fn combine_matrix_operations(function: &mut Function) {
    let cfg = Cfg::new(function);
    if !function.instructions(&cfg).any(|value| Product::operation(function, value).is_some()) {
        return;
    }
    barriers::drop_idle_barriers(function, &cfg);
    sinking::sink_loads(function, &cfg);
    offsets::share_addresses(function, &cfg);
    hoisting::hoist_products(function, &cfg);
    let uses = function.use_counts(&cfg);
    for &block in cfg.order() {
        joining::join_products(function, block, &uses);
    }
    remove_dead_code(function);
    loads::remove_unread_loads(function, &cfg);
    turning::turn_b_when_loaded(function, &cfg);
}

/// A *stretch* is a part of a block in which no memory changes, and threads meet only to load and multiply matrices.
fn ends_stretch(function: &Function, value: Value) -> bool {
    function[value].op.has_effect()
        && !loads::is_load(function, value)
        && Product::operation(function, value).is_none()
}

/// The cut that a value is a result of, and which result.
fn source(function: &Function, value: Value) -> Option<(Value, usize)> {
    let Op::Output(index) = function[value].op else { return None };
    Some((function[value].args[0], index.into()))
}
