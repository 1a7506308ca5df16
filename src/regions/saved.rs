//! Decides how each value crosses each cut: computed again, saved once for the block, or saved in a slot
//! of the warp's frame.
//!
//! Each of the three gives a thread back the value that it had:
//!
//! - A value is computed again only by pure operations, from values that cross the same cut.
//! - A value is saved once only if it is the same in every thread of the block, and the cut is
//!   [convergent](super::convergence). All threads then wait at this cut, so none needs the block's cells
//!   for the values of another. A punctual cut will do too, with cells that no other cut has.
//! - Any other value has a [slot](super::slots), in which each thread has its own lane.

use super::CutKernel;
use super::slots::{SlotAllocator, Webs};
use crate::ir::*;
use crate::shapes::Shape;
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

/// What it takes to compute a value again, with its expression counted as a tree.
#[derive(Clone, Copy, Default)]
struct Effort {
    instructions: u32,
    /// What is repeated for each register of lanes: 1 for a predicate, and 2 for any other vector.
    vector_work: u32,
}

const MAX_EFFORT: Effort = Effort { instructions: 48, vector_work: 3 };

pub struct Saved {
    recomputed: EntitySet<Value>,
    pub cuts: Vec<Crossing>,
    pub frame_size: u32,
    pub uniform_size: u32,
}

/// How values cross one cut, and where they are while threads wait at it.
#[derive(Default)]
pub struct Crossing {
    /// What must be stored before the cut, in the order of the values.
    pub stored: Vec<(Value, Access)>,
    /// Where the region finds each value that was saved, and each result.
    pub found: FxHashMap<Value, Access>,
    /// The slots of the cut's operands.
    pub operands: FxHashMap<Value, Access>,
    /// Every value from before the cut that the region may need.
    pub available: FxHashSet<Value>,
}

impl Saved {
    pub fn new(kernel: &CutKernel) -> Self {
        let CutKernel { function, layout, .. } = kernel;
        let is_head = |block| layout.cfg.predecessors(block).any(|from| kernel.ending[from].is_some());
        let live =
            if kernel.cuts.len() > 1 { function.live_in(&layout.cfg, is_head) } else { SecondaryMap::new() };
        let recomputed = recomputed_values(kernel);
        let webs = Webs::new(function, &layout.cfg);
        let mut frame = SlotAllocator::new(Space::Frame, function, &webs);
        let mut uniforms = SlotAllocator::new(Space::Uniforms, function, &webs);

        let mut cuts = Vec::new();
        for (index, cut) in kernel.cuts.iter().enumerate() {
            let live = live[cut.head].iter().copied().filter(|&value| Some(value) != cut.meet);
            let available = with_ingredients(function, &recomputed, live.collect());
            cuts.push(Crossing::new(kernel, index, available, &recomputed, &mut frame, &mut uniforms));
        }
        Self { recomputed, cuts, frame_size: frame.size(), uniform_size: uniforms.size() }
    }

    pub fn is_recomputed(&self, value: Value) -> bool {
        self.recomputed.contains(value)
    }
}

impl Crossing {
    fn new(
        kernel: &CutKernel,
        index: usize,
        available: FxHashSet<Value>,
        recomputed: &EntitySet<Value>,
        frame: &mut SlotAllocator,
        uniforms: &mut SlotAllocator,
    ) -> Self {
        let (function, cut) = (&kernel.function, kernel.cuts[index]);
        let mut saved: Vec<Value> =
            available.iter().copied().filter(|&value| !recomputed.contains(value)).collect();
        saved.sort_unstable();
        let is_punctual = cut.meet.is_some_and(|meet| kernel.convergence.is_punctual(meet));
        let has_cells = is_punctual || kernel.is_convergent(index);
        let (per_block, mut per_thread): (Vec<Value>, Vec<Value>) =
            saved.iter().partition(|&&value| has_cells && kernel.in_block.is_uniform(value));

        // The scheduler finds the cut's operands in the frame, even uniform ones, and leaves its results there.
        let arguments = cut.meet.iter().flat_map(|&meet| &function[meet].args);
        let operands: Vec<Value> = arguments.copied().filter(|&arg| !function.is_literal(arg)).collect();
        let results: Vec<Value> = kernel.results(cut.head).collect();
        per_thread.extend(&operands);
        per_thread.sort_unstable();
        per_thread.dedup();

        let heirs = heirs(function, &results, &operands, &available);
        let others = results.iter().filter(|result| !heirs.contains_key(result));
        let mut slots = frame.assign(&Vec::from_iter(per_thread.iter().chain(others).copied()));
        for (&result, operand) in results.iter().filter_map(|result| Some((result, heirs.get(result)?))) {
            frame.record(result, slots[operand]);
            slots.insert(result, slots[operand]);
        }
        let cells = if is_punctual { uniforms.set_aside(&per_block) } else { uniforms.assign(&per_block) };
        let mut crossing = Self { available, ..Self::default() };
        for value in per_block {
            crossing.stored.push((value, cells[&value]));
        }
        for value in per_thread {
            crossing.stored.push((value, slots[&value]));
        }
        for value in operands {
            crossing.operands.insert(value, slots[&value]);
        }
        for value in saved.into_iter().chain(results) {
            crossing.found.insert(value, *cells.get(&value).unwrap_or_else(|| &slots[&value]));
        }
        crossing
    }
}

/// The results that take the slots of operands: a matrix product adds to its C in place, unless more needs that.
fn heirs(
    function: &Function,
    results: &[Value],
    operands: &[Value],
    available: &FxHashSet<Value>,
) -> FxHashMap<Value, Value> {
    let mut uses = FxHashMap::<Value, u32>::default();
    operands.iter().for_each(|&operand| *uses.entry(operand).or_default() += 1);
    let accumulator = |result: Value| {
        let Instruction { op: Op::Output(index), args, .. } = &function[result] else { return None };
        let op = function.matrix_operation(args[0]).filter(|op| op.is_common_product())?;
        Some(function[args[0]].args[1 + op.first_c() + usize::from(*index)])
    };
    let pairs = results.iter().filter_map(|&result| Some((result, accumulator(result)?)));
    pairs.filter(|(_, operand)| uses.get(operand) == Some(&1) && !available.contains(operand)).collect()
}

/// The `needed` values, and all that the recomputed ones among them are computed from. Literals are left out.
fn with_ingredients(
    function: &Function,
    recomputed: &EntitySet<Value>,
    mut needed: Vec<Value>,
) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    while let Some(value) = needed.pop() {
        if function.is_literal(value) {
            continue;
        }
        let is_new = found.insert(value);
        if is_new && recomputed.contains(value) {
            needed.extend_from_slice(&function[value].args);
        }
    }
    found
}

impl CutKernel {
    /// The results of the cut before this block.
    pub(super) fn results(&self, head: Block) -> impl Iterator<Item = Value> {
        self.function[head]
            .body
            .iter()
            .copied()
            .filter(|&value| matches!(self.function[value].op, Op::Output(_)))
    }
}

/// The values that are cheaper to compute than to load, or that would lose their shape in a slot. Each
/// depends only on others of its kind and on values that are uniform in the block.
fn recomputed_values(kernel: &CutKernel) -> EntitySet<Value> {
    let function = &kernel.function;
    let mut efforts = SecondaryMap::<Value, Effort>::new();
    let mut recomputed = EntitySet::new();
    for value in function.instructions(&kernel.layout.cfg) {
        let Instruction { op, ty, ref args, .. } = function[value];
        let is_at_hand = |&arg: &Value| recomputed.contains(arg) || kernel.in_block.is_uniform(arg);
        if !op.is_pure() || matches!(op, Op::Routine { .. }) || !args.iter().all(is_at_hand) {
            continue;
        }
        let vector_work = match kernel.in_group[value] {
            Shape::Strided(_) | Shape::Teamed(..) => 0,
            _ if op.is_slow() || matches!(op, Op::Load(_)) => continue,
            _ if ty == Type::PRED => 1,
            // It is an address, of which only a test remains.
            Shape::Likely(_) if !matches!(op, Op::Float(..) | Op::Convert(..)) => 0,
            _ => 2,
        };
        let instructions = if op.is_slow() { MAX_EFFORT.instructions / 2 } else { 1 };
        let mut effort = Effort { instructions, vector_work };
        for &arg in args {
            effort.instructions += efforts[arg].instructions;
            effort.vector_work += efforts[arg].vector_work;
        }
        if effort.instructions <= MAX_EFFORT.instructions && effort.vector_work <= MAX_EFFORT.vector_work {
            efforts[value] = effort;
            recomputed.insert(value);
        }
    }
    recomputed
}
