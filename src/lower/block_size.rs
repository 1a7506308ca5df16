//! Tells the IR what is known of the kernel's blocks.

use crate::ir::*;
use crate::ptx;

/// A product that is folded is not fused. So this comes after contraction, or a kernel would round differently once
/// it was compiled for its block.
pub fn assume_block_size(function: &mut Function, kernel: &ptx::Kernel) {
    let limits = kernel.block_limits();
    function.block_limits = limits;
    if kernel.required_block.is_none() {
        return;
    }
    let cfg = Cfg::new(function);
    let b = Builder::new(function);
    b.rewrite(&cfg, |value| match b.instruction(value).op {
        Op::Input(Input::BlockSize(axis)) => b.literal(Type::B32, limits[axis as usize]),
        Op::Input(Input::Thread(axis)) if limits[axis as usize] == 1 => b.constant(Type::B32, 0),
        _ => b.append(value),
    });
}
