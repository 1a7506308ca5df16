//! Narrows each 64-bit parameter of which only the low half is used.
//!
//! An `int` counter that steps by a `size_t` is such a one. In 32 bits it is a plain sum, whose shape shows.

use crate::ir::*;

/// Returns whether there was one.
pub fn narrow_params(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let mut whole_uses = function.use_counts(&cfg);
    for value in function.instructions(&cfg).filter(|&value| function[value].op == Op::Unary(Unary::Truncate))
    {
        whole_uses[function[value].args[0]] -= 1;
    }
    let (b, mut changed) = (Builder::new(function), false);
    for &block in cfg.order() {
        let params = b.function()[block].params.clone();
        for (index, long) in params.into_iter().enumerate() {
            if whole_uses[long] > 0 || b.ty(long) != Type::B64 {
                continue;
            }
            for &edge in cfg.incoming(block) {
                b.switch_to(edge.from);
                let arg = b.function().edge(edge).args[index];
                let low = b.unary(Unary::Truncate, arg);
                b.function_mut().edge_mut(edge).args[index] = low;
            }
            // Value numbering takes this extension and its truncations away.
            let mut function = b.function_mut();
            let short = function.create(Op::Parameter, Type::B32, &[], Site::default());
            function[block].params[index] = short;
            (function[long].op, function[long].args) =
                (Op::Unary(Unary::ZeroExtend), Args::from_slice(&[short]));
            function[block].body.insert(0, long);
            changed = true;
        }
    }
    changed
}
