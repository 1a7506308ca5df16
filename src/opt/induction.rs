//! Rewrites a counter that starts at a different value in each thread, but steps alike in all, as its
//! start plus a uniform counter.
//!
//! The start then keeps the form that shows a pointer to be contiguous, and a loop with a barrier saves
//! one counter for the block instead of one for each thread.

use crate::ir::*;
use crate::shapes::{Layout, Scope, Shape, Shapes};

/// How many additions may lie between a counter and its next value.
const MAX_STEPS: usize = 16;

pub fn split_inductions(function: &mut Function) {
    let layout = Layout::normalize(function);
    let shapes = Shapes::new(function, &layout, Scope::TYPICAL_GROUP);
    let cuts: Vec<usize> =
        (0..layout.order().len()).filter(|&at| function.has_cut(layout.order()[at])).collect();
    let b = Builder::new(function);
    for header in layout.headers() {
        let (entry, back) = layout.loop_edges(header);
        let next_cut = cuts.get(cuts.partition_point(|&cut| cut < layout.position(header)));
        let has_cut = next_cut.is_some_and(|&cut| cut <= layout.position(back.from));
        let params = b.function()[header].params.clone();
        for (index, counter) in params.into_iter().enumerate() {
            let is_worth_it = match shapes[counter] {
                Shape::UNIFORM => false,
                Shape::Strided(_) | Shape::Teamed(..) => has_cut,
                _ => has_cut || b.ty(counter) == Type::B64,
            };
            let [start, next] = [entry, back].map(|edge| b.function().edge(edge).args[index]);
            let Some(steps) = steps(&b.function(), &shapes, counter, next).filter(|_| is_worth_it) else {
                continue;
            };

            let ty = b.ty(counter);
            let distance = b.function_mut().create(Op::Parameter, ty, &[], b.site());
            b.switch_to(back.from);
            let (zero, further) =
                (b.constant(ty, 0), steps.into_iter().fold(distance, |sum, step| b.add(sum, step)));
            let mut function = b.function_mut();
            function[header].params[index] = distance;
            function.edge_mut(entry).args[index] = zero;
            function.edge_mut(back).args[index] = further;
            function[counter].op = Op::Binary(Binary::Add);
            function[counter].args = Args::from_slice(&[start, distance]);
            function[header].body.insert(0, counter);
        }
    }
}

/// The uniform values whose sum takes `counter` to `next`.
fn steps(function: &Function, shapes: &Shapes, counter: Value, mut next: Value) -> Option<Vec<Value>> {
    let mut steps = Vec::new();
    while next != counter {
        let Instruction { op: Op::Binary(Binary::Add), args, .. } = &function[next] else { return None };
        let side = args.iter().position(|&arg| shapes.is_uniform(arg)).filter(|_| steps.len() < MAX_STEPS)?;
        steps.push(args[side]);
        next = args[1 - side];
    }
    Some(steps)
}
