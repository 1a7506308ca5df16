//! Keeps volatile accesses in order on a CPU that would not.
//!
//! PTX does not order them, but much CUDA code polls a volatile flag and then reads what it guards with no
//! fence. That works on a GPU and on x86-64.

use crate::ir::{Function, Op};
use crate::ptx::Ordering;

pub fn order_relaxed_accesses(function: &mut Function) {
    for instruction in function.values.values_mut() {
        let (access, ordering) = match &mut instruction.op {
            Op::Load(access) => (access, Ordering::Acquire),
            Op::Store(access) => (access, Ordering::Release),
            _ => continue,
        };
        // Only the block's own worker sees any other space.
        if access.ordering == Ordering::Relaxed && access.space.has_host_addresses() {
            access.ordering = ordering;
        }
    }
}
