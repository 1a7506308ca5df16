//! Gathers and scatters whose mask is a constant, as it often is where one group has the whole block. They need no loop.

use super::lane_loops::{field_access, row_address};
use crate::ir::*;

/// The arguments are those of [`Op::LoadLanes`]. Gives each field.
pub fn load(b: &Builder, lanes: Lanes, args: &[Value], mask: u64) -> Vec<Value> {
    let (ty, count) = (Type::from(lanes.element), b.function().lanes);
    let column = |field: i32| {
        let element = |lane: u32| match mask >> lane & 1 {
            0 => b.undefined(ty),
            _ => b.load(field_access(lanes, field), row(b, lanes, args, lane)),
        };
        b.emit(Op::Build, ty.vector(), &(0..count).map(element).collect::<Args>())
    };
    (0..lanes.fields.into()).map(column).collect()
}

/// The arguments are those of [`Op::StoreLanes`].
pub fn store(b: &Builder, lanes: Lanes, args: &[Value], mask: u64) {
    let count = b.function().lanes;
    for lane in (0..count).filter(|lane| mask >> lane & 1 != 0) {
        let row = row(b, lanes, args, lane);
        for (field, &column) in (0..).zip(&args[3..]) {
            b.store(field_access(lanes, field), row, b.extract(column, lane));
        }
    }
}

fn row(b: &Builder, lanes: Lanes, args: &[Value], lane: u32) -> Value {
    let index = if b.function().is_present(args[1]) { b.extract(args[1], lane) } else { args[1] };
    row_address(b, lanes, args[0], index, b.literal(Type::B64, lane))
}
