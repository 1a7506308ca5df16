//! If-conversion: turns a branch around a little arithmetic into selects, which cost less than masks and never mispredict.

use super::is_speculatable;
use crate::ir::*;

/// The most instructions that both arms may have together.
const MAX_SPECULATED: usize = 8;

pub fn convert_branches(function: &mut Function) {
    let cfg = Cfg::new(function);
    let b = Builder::new(function);
    for &block in cfg.order().iter().rev() {
        let Terminator::Branch(condition, edges) = b.function()[block].terminator.clone() else { continue };
        let [(mut body, yes), (more, no)] = edges.map(|edge| arm(&b.function(), &cfg, edge));
        body.extend(more);
        if yes.target != no.target || body.len() > MAX_SPECULATED {
            continue;
        }
        for value in body {
            b.function_mut().move_to(block, value);
        }
        b.switch_to(block);
        b.set_site(b.function()[condition].site);
        let args: Vec<_> =
            yes.args.into_iter().zip(no.args).map(|(yes, no)| b.select(condition, yes, no)).collect();
        b.jump(yes.target, &args);
    }
}

/// What may run ahead of a branch on one of its edges, and where that leads.
fn arm(function: &Function, cfg: &Cfg, edge: Edge) -> (Vec<Value>, Edge) {
    let BlockData { params, body, terminator, .. } = &function[edge.target];
    let is_cheap = |&value: &Value| is_speculatable(function, value) && !function[value].op.is_slow();
    match terminator {
        Terminator::Jump(onward)
            if params.is_empty() && cfg.incoming(edge.target).len() == 1 && body.iter().all(is_cheap) =>
        {
            (body.clone(), onward.clone())
        }
        _ => (Vec::new(), edge),
    }
}
