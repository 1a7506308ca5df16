//! Global value numbering: rebuilds every instruction, so that the builder folds it or finds an equal one that
//! dominates it. Branches on constants and parameters with one possible value go too.

use crate::ir::*;
use cranelift_entity::SecondaryMap;

/// Returns whether a parameter or an edge was removed, which may let another round find more.
pub fn number_values(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let dominates = |above, below| cfg.dominates(above, below);
    let b = Builder::with_dominance(function, &dominates);
    let mut replacements = Replacements::default();
    let mut taken = SecondaryMap::<Block, Vec<Incoming>>::new();
    let mut changed = false;
    for &block in cfg.order() {
        let mut incoming = std::mem::take(&mut taken[block]);
        if incoming.is_empty() && block != b.function().entry {
            continue;
        }
        incoming.extend(cfg.incoming(block).iter().filter(|edge| cfg.dominates(block, edge.from)));
        for (index, &param) in b.function()[block].params.iter().enumerate() {
            let function = b.function();
            let mut args = incoming.iter().map(|&edge| replacements.of(function.edge(edge).args[index]));
            if let Some(first) = args.next()
                && args.all(|arg| arg == first || arg == param)
            {
                replacements.insert(param, first);
                changed = true;
            }
        }
        b.rewrite_block(block, &mut replacements, |value| b.append(value));
        changed |= fold_branch(&mut b.function_mut(), block);
        for (index, target) in b.function()[block].terminator.successors().enumerate() {
            taken[target].push(Incoming { from: block, index });
        }
    }
    changed
}

fn fold_branch(function: &mut Function, block: Block) -> bool {
    let Terminator::Branch(condition, [yes, no]) = &function[block].terminator else { return false };
    let folded = match function[*condition].op {
        Op::Constant(1) => Terminator::Jump(yes.clone()),
        Op::Constant(_) | Op::Undefined => Terminator::Jump(no.clone()),
        Op::Unary(Unary::Not) => Terminator::Branch(function[*condition].args[0], [no.clone(), yes.clone()]),
        _ => return false,
    };
    function[block].terminator = folded;
    matches!(function[block].terminator, Terminator::Jump(_))
}
