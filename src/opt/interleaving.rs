//! Lays local memory out as a GPU does, with the lanes of a warp side by side.
//!
//! An array that all threads index alike is then read and written in whole vectors, and not gathered. No thread can
//! tell, so long as it never makes a generic address of its local memory.

use crate::ir::*;
use crate::shapes::{Layout, Scope, Shapes};
use ptxaot_runtime::abi::WARP_SIZE;

/// Even a narrow group then touches the lines of a whole warp's memory, which should fit the first-level cache.
const MAX_LOCAL_SIZE: u32 = 1024;

pub fn interleave_locals(function: &mut Function) {
    if !(1..=MAX_LOCAL_SIZE).contains(&function.local_size) || function.stack_reserve.is_some() {
        return;
    }
    let layout = Layout::normalize(function);
    let Some(cell) = cell_size(function, &layout) else { return };
    let b = Builder::new(function);
    b.rewrite(&layout.cfg, |value| {
        let Instruction { mut op, ty, mut args, .. } = b.instruction(value);
        let Some(access) = op.access_mut().filter(|access| access.space == Space::Local) else {
            return b.append(value);
        };
        (args[0], access.offset) = interleaved(&b, args[0], *access, cell);
        access.space = Space::Interleaved(cell);
        b.emit(op, ty, &args)
    });
}

/// The largest element that is accessed, if interleaving is allowed and makes most accesses contiguous.
fn cell_size(function: &Function, layout: &Layout) -> Option<Element> {
    let mut accesses = Vec::new();
    for value in function.instructions(&layout.cfg) {
        let Instruction { op, args, .. } = &function[value];
        if *op == Op::Input(Input::Window(Space::Local)) {
            return None;
        }
        if let Some(Access { space: Space::Local, element, .. }) = op.access() {
            accesses.push((element, args[0]));
        }
    }
    let cell = accesses.iter().map(|&(element, _)| element).max_by_key(|element| element.bytes())?;
    let shapes = Shapes::new(function, layout, Scope::TYPICAL_GROUP);
    let contiguous =
        accesses.iter().filter(|&&(element, address)| element == cell && shapes[address].stride() == Some(0));
    (2 * contiguous.count() >= accesses.len()).then_some(cell)
}

/// The new address and offset of an access, which is aligned and so lies in one cell. Every cell before it now takes
/// a warp's worth of room.
fn interleaved(b: &Builder, address: Value, access: Access, cell: Element) -> (Value, i32) {
    if access.element == cell && access.offset.unsigned_abs() <= MAX_LOCAL_SIZE {
        return (b.mul(address, WARP_SIZE), access.offset * WARP_SIZE as i32);
    }
    let address = b.add(address, access.offset);
    let within_cell = b.and(address, cell.bytes() - 1);
    (b.add(b.mul(b.sub(address, within_cell), WARP_SIZE), within_cell), 0)
}
