//! Copies the code that follows a cut into a function of its own, which restores the values that it
//! needs and saves those that the next cut does.
//!
//! The copy computes what the kernel does, because every value that it reads is one of three kinds:
//!
//! - It is defined in the copied blocks, and is not needed across the cut. Its copy dominates its uses as before.
//! - It is defined outside them. It is then live at the cut, so the entry block can restore it.
//! - It is both: in a loop, a use may see the last trip's value or this one's. It becomes a variable, which the entry
//!   block and the copied definition both assign, and SSA construction picks between them.
//!
//! All restores are in the entry block and all saves come last, so a save never overwrites a slot that is yet to be
//! read. For the same reason a slot holds, until the saves, what it held at the cut. So a value needs no save if the
//! next cut wants it in the slot where it was found.

use super::saved::{Crossing, Saved};
use super::{CutKernel, Region};
use crate::ir::*;
use ptxaot_runtime::abi::{CutKind, Operand, OperandKind};
use rustc_hash::{FxHashMap, FxHashSet};

pub fn region(kernel: &CutKernel, saved: &Saved, index: usize) -> Region {
    let (source, cut, crossing) = (&kernel.function, kernel.cuts[index], &saved.cuts[index]);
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
        full_lanes: 1,
        flushes_subnormals: false,
        needs_whole_warps: blocks
            .iter()
            .flat_map(|&block| &source[block].body)
            .any(|&value| source[value].op == Op::WholeWarp),
        likely_strides: FxHashMap::default(),
    };
    for (&value, slot) in crossing.found.iter().filter(|(_, slot)| slot.space == Space::Frame) {
        if let Some(stride) = kernel.in_group[value].stride() {
            region.likely_strides.insert(slot.offset, stride);
        }
    }
    if let Some(&Instruction { op: Op::Meet { kind, results }, ref args, site, .. }) =
        cut.meet.map(|meet| &source[meet])
    {
        (region.kind, region.site) = (kind, site);
        region.operands = args.iter().map(|&arg| operand(source, crossing, arg)).collect();
        region.results = vec![Operand::NONE; results.into()];
        for result in kernel.results(cut.head) {
            let Op::Output(position) = source[result].op else { unreachable!("results are outputs") };
            region.results[usize::from(position)] = slot_operand(crossing.found[&result]);
        }
    }
    region
}

/// The blocks from `head` to the next cuts.
fn reachable(kernel: &CutKernel, head: Block) -> Vec<Block> {
    let (mut blocks, mut seen) = (vec![head], FxHashSet::default());
    let mut next = 0;
    while let Some(&block) = blocks.get(next) {
        next += 1;
        if kernel.ending[block].is_some() {
            continue;
        }
        for successor in kernel.function[block].terminator.successors() {
            if seen.insert(successor) {
                blocks.push(successor);
            }
        }
    }
    blocks
}

fn extract(kernel: &CutKernel, saved: &Saved, index: usize, blocks: &[Block]) -> Function {
    let (source, head, crossing) = (&kernel.function, kernel.cuts[index].head, &saved.cuts[index]);
    let mut function = Function::new(1);
    (function.block_limits, function.local_size) = (source.block_limits, source.local_size);
    let mut copies = Copies::new(source, blocks, &mut function);
    let mut restorer = Restorer { source, saved, crossing, restored: FxHashMap::default() };

    // The scheduler has left the cut's results in slots, so they are restored like values from before it.
    function[copies.blocks[&head]].body.drain(..kernel.results(head).count());
    for result in kernel.results(head) {
        copies.values.remove(&result);
    }

    let mut saves = PendingSaves::default();
    for &block in blocks {
        let Some(next) = kernel.ending[block] else { continue };
        let block = copies.blocks[&block];
        let meet = function[block].body.pop().expect("a cut ends its block");
        let site = function[meet].site;
        function[block].terminator = Terminator::Wait(next as u32);
        for &(value, slot) in &saved.cuts[next].stored {
            let is_in_place =
                !copies.values.contains_key(&value) && crossing.found.get(&value) == Some(&slot);
            if !is_in_place {
                saves.append(&mut function, block, value, slot, site);
            }
        }
    }

    copies.connect(&mut function, |function, value| restorer.restore(function, value));
    let entry = function.entry;
    function[entry].terminator = Terminator::Jump(copies.blocks[&head].into());
    merge_recurring_values(&mut function, &copies, &mut restorer);
    bypass_lone_edges(&mut function);
    saves.finish(&mut function);
    function
}

/// The copy of a block may have just one of its edges. If what that passes is used directly, a save that it makes
/// idle is seen to be, and a restore can wait until after the edge.
fn bypass_lone_edges(function: &mut Function) {
    let (cfg, mut passed) = (Cfg::new(function), Replacements::default());
    for &block in cfg.order() {
        if let [edge] = *cfg.incoming(block) {
            for (&param, &arg) in function[block].params.iter().zip(&function.edge(edge).args) {
                passed.insert(param, arg);
            }
        }
        function.map_uses(block, |value| passed.of(value));
    }
}

/// Repairs SSA form for the values that both come from before the cut and are computed again after it.
fn merge_recurring_values(function: &mut Function, copies: &Copies, restorer: &mut Restorer) {
    let mut recurring: Vec<Value> =
        copies.values.keys().copied().filter(|value| restorer.crossing.available.contains(value)).collect();
    recurring.sort_unstable();
    let variables = function.variables_for(recurring.iter().map(|value| copies.values[value]));
    function.demote(&variables);
    let entry = function.entry;
    for value in recurring {
        let earlier = restorer.restore(function, value);
        let assignment = function.assignment(variables[&copies.values[&value]], earlier);
        function[entry].body.push(assignment);
    }
    function.promote_variables();
}

/// Stand-ins for the saves, and the slot of each. Only once the region is in SSA form is it known what they store.
/// Until then a stand-in has one argument, the kernel's value, which is translated like any other use.
#[derive(Default)]
struct PendingSaves(FxHashMap<Value, Access>);

impl PendingSaves {
    fn append(&mut self, function: &mut Function, block: Block, value: Value, slot: Access, site: Site) {
        let stand_in = function.create(Op::Store(slot), Type::VOID, &[value], site);
        function[block].body.push(stand_in);
        self.0.insert(stand_in, slot);
    }

    /// Turns each stand-in into a store, or drops it if that would change nothing.
    fn finish(self, function: &mut Function) {
        let cfg = Cfg::new(function);
        let b = Builder::new(function);
        b.rewrite(&cfg, |instruction| {
            let Some(&slot) = self.0.get(&instruction) else { return b.append(instruction) };
            let value = b.instruction(instruction).args[0];
            let op = b.instruction(value).op;
            if op != Op::Load(slot) && op != Op::Undefined {
                b.store(slot, b.constant(Type::B32, 0), b.storable(value));
            }
            b.nothing()
        });
    }
}

/// Brings back values from before the cut, in the region's entry block.
struct Restorer<'a> {
    source: &'a Function,
    saved: &'a Saved,
    crossing: &'a Crossing,
    restored: FxHashMap<Value, Value>,
}

impl Restorer<'_> {
    fn restore(&mut self, function: &mut Function, value: Value) -> Value {
        if let Some(&restored) = self.restored.get(&value) {
            return restored;
        }
        let Instruction { op, ty, ref args, site } = self.source[value];
        let is_computed = self.source.is_literal(value) || self.saved.is_recomputed(value);
        let mut restored_args = Args::new();
        if is_computed {
            for &arg in args {
                restored_args.push(self.restore(function, arg));
            }
        }
        let b = Builder::new(function);
        b.set_site(site.moved());
        let restored = if is_computed {
            b.emit(op, ty, &restored_args)
        } else {
            b.restored(b.load(self.crossing.found[&value], b.constant(Type::B32, 0)), ty)
        };
        self.restored.insert(value, restored);
        restored
    }
}

/// Whether all the threads of one call of the region end alike: at the same cut, or by exiting.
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

fn operand(source: &Function, crossing: &Crossing, value: Value) -> Operand {
    match crossing.operands.get(&value) {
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
