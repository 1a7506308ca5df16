//! Rewrites a counter that starts at a different value in each thread, but steps alike in all, as its
//! start plus a uniform counter.
//!
//! The start then keeps the form that shows a pointer to be contiguous, and a loop with a barrier saves
//! one counter for the block instead of one for each thread.

use crate::ir::*;
use crate::shapes::{Layout, Scope, Shape, Shapes};
use rustc_hash::FxHashMap;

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
        let mut distances = FxHashMap::default();
        let params = b.function()[header].params.clone();
        for (index, counter) in params.into_iter().enumerate().rev() {
            let [start, next] = [entry, back].map(|edge| b.function().edge(edge).args[index]);
            let Some(steps) = steps(&b.function(), &shapes, counter, next) else { continue };
            // A loop whose step is not a constant may stride through the grid, and get a cut for that.
            let may_be_saved = has_cut || steps.iter().any(|&step| b.as_constant(step).is_none());
            let is_worth_it = match shapes[counter] {
                Shape::UNIFORM => false,
                Shape::Strided(_) | Shape::Teamed(..) => may_be_saved,
                _ => has_cut || b.ty(counter) == Type::B64,
            };
            if !is_worth_it {
                continue;
            }

            let distance =
                *distances.entry(steps).or_insert_with_key(|steps| add_distance(&b, &layout, header, steps));
            let mut function = b.function_mut();
            function[header].params.remove(index);
            for edge in [entry, back] {
                function.edge_mut(edge).args.remove(index);
            }
            function[counter].op = Op::Binary(Binary::Add);
            function[counter].args = Args::from_slice(&[start, distance]);
            function[header].body.insert(0, counter);
        }
    }
}

/// Gives a loop a counter that starts at zero, and grows by these steps.
fn add_distance(b: &Builder, layout: &Layout, header: Block, steps: &[Value]) -> Value {
    let ((entry, back), ty) = (layout.loop_edges(header), b.ty(steps[0]));
    let distance = b.add_param(header, ty);
    // A latch that stays empty costs no jump of its own.
    let is_empty = b.function().definitions(back.from).next().is_none();
    b.switch_to(match layout.cfg.incoming(back.from) {
        [test] if is_empty && layout.loops.around(test.from).next() == Some(header) => test.from,
        _ => back.from,
    });
    let (zero, further) = (b.constant(ty, 0), steps.iter().fold(distance, |sum, &step| b.add(sum, step)));
    b.function_mut().edge_mut(entry).args.push(zero);
    b.function_mut().edge_mut(back).args.push(further);
    distance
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
    (!steps.is_empty()).then_some(steps)
}
