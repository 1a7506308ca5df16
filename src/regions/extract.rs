//! Copies the code that follows a cut into a function of its own, which restores the values that it
//! needs and saves those that the next cut does.

use super::saved::{Places, Saved};
use super::{CutKernel, Region};
use crate::ir::*;
use ptxaot_runtime::abi::{CutKind, Operand, OperandKind};
use rustc_hash::{FxHashMap, FxHashSet};

pub fn region(kernel: &CutKernel, saved: &Saved, index: usize) -> Region {
    let (source, cut, places) = (&kernel.function, kernel.cuts[index], &saved.cuts[index]);
    let blocks = reachable(kernel, cut.head);
    let mut successors: Vec<u32> =
        blocks.iter().filter_map(|&block| Some(kernel.ending[block]? as u32)).collect();
    successors.sort_unstable();

    let mut region = Region {
        function: extract(kernel, saved, index, &blocks),
        kind: CutKind::Join,
        site: Default::default(),
        operands: Vec::new(),
        results: Vec::new(),
        is_unanimous: is_unanimous(kernel, index, &blocks, &successors),
        successors,
        flushes_subnormals: false,
        likely_strides: FxHashMap::default(),
    };
    for (&value, slot) in places.found.iter().filter(|(_, slot)| slot.space == Space::Frame) {
        region.likely_strides.extend(kernel.in_group[value].stride().map(|stride| (slot.offset, stride)));
    }
    if let Some(&Instruction { op: Op::Meet { kind, results }, ref args, site, .. }) =
        cut.meet.map(|meet| &source[meet])
    {
        (region.kind, region.site) = (kind, site);
        region.operands = args.iter().map(|&arg| operand(source, places, arg)).collect();
        region.results = vec![Operand::NONE; results.into()];
        for result in kernel.results(cut.head) {
            let Op::Output(position) = source[result].op else { unreachable!("results are outputs") };
            region.results[usize::from(position)] = slot_operand(places.found[&result]);
        }
    }
    region
}

fn reachable(kernel: &CutKernel, head: Block) -> Vec<Block> {
    let (mut blocks, mut seen) = (vec![head], FxHashSet::default());
    let mut next = 0;
    while let Some(&block) = blocks.get(next) {
        let successors = kernel.function[block].terminator.successors();
        blocks
            .extend(successors.filter(|&successor| kernel.ending[block].is_none() && seen.insert(successor)));
        next += 1;
    }
    blocks
}

fn extract(kernel: &CutKernel, saved: &Saved, index: usize, blocks: &[Block]) -> Function {
    let (source, head, places) = (&kernel.function, kernel.cuts[index].head, &saved.cuts[index]);
    let mut function = Function::new(1);
    function.local_size = source.local_size;
    let mut copies = Copies::new(source, blocks, &mut function);
    let mut restorer = Restorer { source, saved, places, restored: FxHashMap::default() };

    function[copies.blocks[&head]].body.drain(..kernel.results(head).count());
    kernel.results(head).for_each(|result| _ = copies.values.remove(&result));
    for (block, next) in
        blocks.iter().filter_map(|&block| Some((copies.blocks[&block], kernel.ending[block]?)))
    {
        let meet = function[block].body.pop().expect("a cut ends its block");
        function[block].terminator = Terminator::Wait(next as u32);
        for &(value, slot) in &saved.cuts[next].stored {
            if copies.values.contains_key(&value) || places.found.get(&value) != Some(&slot) {
                // This reads a value of the source, until the copies are connected.
                let save = function.create(Op::Store(slot), Type::VOID, &[value], function[meet].site);
                function[block].body.push(save);
            }
        }
    }
    copies.connect(&mut function, |function, value| restorer.restore(function, value));

    // In a loop, a value may both come from before the cut and be computed again after it.
    let mut recurring: Vec<Value> =
        copies.values.keys().copied().filter(|value| places.available.contains(value)).collect();
    recurring.sort_unstable();
    let variables = function.variables_for(recurring.iter().map(|value| copies.values[value]));
    let entry = function.entry;
    function[entry].terminator = Terminator::Jump(copies.blocks[&head].into());
    function.demote(&variables);
    for value in recurring {
        let earlier = restorer.restore(&mut function, value);
        let assignment = function.assignment(variables[&copies.values[&value]], earlier);
        function[entry].body.push(assignment);
    }
    function.promote_variables();
    finish_saves(&mut function);
    function
}

/// Gives each save its address, and drops those that would change nothing.
fn finish_saves(function: &mut Function) {
    let cfg = Cfg::new(function);
    let b = Builder::new(function);
    b.rewrite(&cfg, |value| {
        let Instruction { op: Op::Store(slot), args, .. } = b.instruction(value) else {
            return b.append(value);
        };
        let [saved] = args[..] else { return b.append(value) };
        if ![Op::Load(slot), Op::Undefined].contains(&b.instruction(saved).op) {
            b.store(slot, b.constant(Type::B32, 0), b.storable(saved));
        }
        b.nothing()
    });
}

/// Brings back values from before the cut, in the region's entry block.
struct Restorer<'a> {
    source: &'a Function,
    saved: &'a Saved,
    places: &'a Places,
    restored: FxHashMap<Value, Value>,
}

impl Restorer<'_> {
    fn restore(&mut self, function: &mut Function, value: Value) -> Value {
        if let Some(&restored) = self.restored.get(&value) {
            return restored;
        }
        let Instruction { op, ty, ref args, site } = self.source[value];
        let is_computed = self.source.is_literal(value) || self.saved.is_recomputed(value);
        let args: Args =
            args.iter().filter(|_| is_computed).map(|&arg| self.restore(function, arg)).collect();
        let b = Builder::new(function);
        b.set_site(site.moved());
        let restored = if is_computed {
            b.emit(op, ty, &args)
        } else {
            b.restored(b.load(self.places.found[&value], b.constant(Type::B32, 0)), ty)
        };
        self.restored.insert(value, restored);
        restored
    }
}

fn is_unanimous(kernel: &CutKernel, index: usize, blocks: &[Block], successors: &[u32]) -> bool {
    let CutKernel { function, layout, .. } = kernel;
    let exits = blocks.iter().any(|&block| function[block].terminator == Terminator::Exit);
    if successors.len() + usize::from(exits) <= 1 {
        return true;
    }
    if !kernel.is_convergent(index) || !successors.iter().all(|&next| kernel.is_convergent(next as usize)) {
        return false;
    }
    // Convergence overlooks threads that are on their way out, so see that all leave or none does.
    let inside: FxHashSet<Block> = blocks.iter().copied().collect();
    let mut reaches_cut = FxHashSet::default();
    let mut stack: Vec<Block> =
        blocks.iter().copied().filter(|&block| kernel.ending[block].is_some()).collect();
    while let Some(block) = stack.pop() {
        if inside.contains(&block) && reaches_cut.insert(block) {
            stack.extend(layout.cfg.predecessors(block));
        }
    }
    reaches_cut.iter().filter(|&&block| kernel.ending[block].is_none()).all(|&block| {
        let terminator = &function[block].terminator;
        let is_alike =
            !kernel.in_block.is_divergent(terminator) && !kernel.convergence.is_split(layout.position(block));
        let fails = |next: Block| matches!(function[next].terminator, Terminator::Fail(..));
        is_alike || terminator.successors().all(|next| reaches_cut.contains(&next) || fails(next))
    })
}

fn operand(source: &Function, places: &Places, value: Value) -> Operand {
    match places.operands.get(&value) {
        Some(&slot) => slot_operand(slot),
        None if source[value].ty == Type::VOID => Operand::NONE,
        None => Operand {
            value: source.as_constant(value).unwrap_or(0),
            kind: OperandKind::Constant,
            ..Operand::NONE
        },
    }
}

fn slot_operand(slot: Access) -> Operand {
    let kind = if slot.element == Element::B64 { OperandKind::Slot64 } else { OperandKind::Slot32 };
    Operand { value: slot.offset as u64, kind, ..Operand::NONE }
}
