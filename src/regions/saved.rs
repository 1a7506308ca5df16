//! Decides how each value crosses each cut: computed again, saved once for the block, or saved in a slot
//! of the warp's frame.

use super::CutKernel;
use crate::ir::*;
use crate::shapes::Shape;
use cranelift_entity::{EntitySet, SecondaryMap};
use petgraph::unionfind::UnionFind;
use ptxaot_runtime::abi::WARP_SIZE;
use rustc_hash::{FxHashMap, FxHashSet};

/// Limits on an expression that is computed again, counted as a tree.
const MAX_INSTRUCTIONS: u32 = 48;
const MAX_VECTOR_WORK: u32 = 3;

pub struct Saved {
    recomputed: EntitySet<Value>,
    pub cuts: Vec<Places>,
    pub frame_size: u32,
    pub uniform_size: u32,
}

/// Where values are while threads wait at one cut.
#[derive(Default)]
pub struct Places {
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
        let webs = webs(function, &layout.cfg);
        let pinned = webs_with_results(kernel, &webs);
        let [mut frame, mut uniforms] =
            [Space::Frame, Space::Uniforms].map(|space| Allocator::new(space, function, &webs, &pinned));

        let mut cuts = Vec::new();
        for (index, cut) in kernel.cuts.iter().enumerate() {
            let mut places = Places::default();
            let mut needed: Vec<Value> =
                live[cut.head].iter().copied().filter(|&value| Some(value) != cut.meet).collect();
            let mut saved = Vec::new();
            while let Some(value) = needed.pop() {
                if function.is_literal(value) || !places.available.insert(value) {
                    continue;
                }
                if recomputed.contains(value) {
                    needed.extend_from_slice(&function[value].args)
                } else {
                    saved.push(value)
                }
            }
            saved.sort_unstable();
            let saved_once =
                |&value: &Value| kernel.is_convergent(index) && kernel.in_block.is_uniform(value);
            let (once, mut per_thread): (Vec<Value>, Vec<Value>) =
                saved.iter().copied().partition(saved_once);
            let operands = || {
                cut.meet
                    .iter()
                    .flat_map(|&meet| &function[meet].args)
                    .filter(|&&arg| !function.is_literal(arg))
            };
            per_thread.extend(operands());
            per_thread.sort_unstable();
            per_thread.dedup();
            let results: Vec<Value> = kernel.results(cut.head).collect();

            let slots = frame.assign(&[&per_thread[..], &results].concat());
            let cells = uniforms.assign(&once);
            places.stored.extend(once.iter().map(|value| (*value, cells[value])));
            places.stored.extend(per_thread.iter().map(|value| (*value, slots[value])));
            places.operands.extend(operands().map(|value| (*value, slots[value])));
            let place = |value: &Value| (*value, *cells.get(value).unwrap_or_else(|| &slots[value]));
            places.found.extend(saved.iter().chain(&results).map(place));
            cuts.push(places);
        }
        Self { recomputed, cuts, frame_size: frame.size, uniform_size: uniforms.size }
    }

    pub fn is_recomputed(&self, value: Value) -> bool {
        self.recomputed.contains(value)
    }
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
    let mut costs = SecondaryMap::<Value, (u32, u32)>::new();
    let mut recomputed = EntitySet::new();
    for value in function.instructions(&kernel.layout.cfg) {
        let Instruction { op, ty, ref args, .. } = function[value];
        let is_at_hand = |&arg: &Value| recomputed.contains(arg) || kernel.in_block.is_uniform(arg);
        if !op.is_pure() || matches!(op, Op::Routine { .. }) || !args.iter().all(is_at_hand) {
            continue;
        }
        let vector_work = match kernel.in_group[value] {
            Shape::Strided(_) => 0,
            _ if op.is_slow() || matches!(op, Op::Load(_)) => continue,
            _ if ty == Type::PRED => 1,
            // It is an address, of which only a test remains.
            Shape::Likely(_) if !matches!(op, Op::Float(..) | Op::Convert(..)) => 0,
            _ => 2,
        };
        let own = (if op.is_slow() { MAX_INSTRUCTIONS / 2 } else { 1 }, vector_work);
        let cost = args.iter().fold(own, |sum, &arg| (sum.0 + costs[arg].0, sum.1 + costs[arg].1));
        if cost.0 <= MAX_INSTRUCTIONS && cost.1 <= MAX_VECTOR_WORK {
            costs[value] = cost;
            recomputed.insert(value);
        }
    }
    recomputed
}

/// Joins each parameter with its arguments: where those share a slot, passing them copies nothing.
fn webs(function: &Function, cfg: &Cfg) -> UnionFind<u32> {
    let mut webs = UnionFind::new(function.values.len());
    for edge in cfg.order().iter().flat_map(|&block| function[block].terminator.edges()) {
        for (param, &arg) in function[edge.target].params.iter().zip(&edge.args) {
            if !function.is_literal(arg) {
                webs.union(param.as_u32(), arg.as_u32());
            }
        }
    }
    webs
}

/// The webs in which a cut's result is passed to a parameter. No region stores that value, so it is copied
/// unless it comes to be in the parameter's slot.
fn webs_with_results(kernel: &CutKernel, webs: &UnionFind<u32>) -> FxHashSet<u32> {
    let function = &kernel.function;
    let edges = kernel.layout.cfg.order().iter().flat_map(|&block| function[block].terminator.edges());
    let results = edges.flat_map(|edge| &edge.args).filter(|&&arg| matches!(function[arg].op, Op::Output(_)));
    results.map(|result| webs.find(result.as_u32())).collect()
}

/// Hands out the slots of one space, cut by cut. A thread is at one cut at a time, so each starts afresh.
struct Allocator<'a> {
    space: Space,
    function: &'a Function,
    webs: &'a UnionFind<u32>,
    /// The webs whose slots no other value may take.
    pinned: &'a FxHashSet<u32>,
    size: u32,
    /// Slots of different widths lay their lanes out differently, so a slot keeps its width.
    slots: Vec<Access>,
    latest_of_value: FxHashMap<Value, Access>,
    latest_of_web: FxHashMap<u32, Access>,
}

impl<'a> Allocator<'a> {
    fn new(
        space: Space,
        function: &'a Function,
        webs: &'a UnionFind<u32>,
        pinned: &'a FxHashSet<u32>,
    ) -> Self {
        let (latest_of_value, latest_of_web) = Default::default();
        Self { space, function, webs, pinned, size: 0, slots: Vec::new(), latest_of_value, latest_of_web }
    }

    /// Gives each value a slot of its own: its last one if it can, else one that its web has had.
    fn assign(&mut self, values: &[Value]) -> FxHashMap<Value, Access> {
        let (mut places, mut taken) = (FxHashMap::default(), FxHashSet::default());
        let web = |value: Value| self.webs.find(value.as_u32());
        let own = values.iter().map(|value| (*value, self.latest_of_value.get(value)));
        let shared = values.iter().map(|&value| (value, self.latest_of_web.get(&web(value))));
        for (value, slot) in own.chain(shared) {
            if let Some(&slot) = slot.filter(|slot| !places.contains_key(&value) && taken.insert(slot.offset))
            {
                places.insert(value, slot);
            }
        }
        taken.extend(self.pinned.iter().filter_map(|web| Some(self.latest_of_web.get(web)?.offset)));
        let mut free: Vec<Access> =
            self.slots.iter().rev().copied().filter(|slot| !taken.contains(&slot.offset)).collect();
        for &value in values {
            let slot = *places.entry(value).or_insert_with(|| {
                let element = self.function[value].ty.element();
                free.iter()
                    .rposition(|slot| slot.element == element)
                    .map(|index| free.remove(index))
                    .unwrap_or_else(|| {
                        let slot = Access::new(self.space, element, self.size as i32);
                        self.size += if self.space == Space::Frame { WARP_SIZE * element.bytes() } else { 8 };
                        self.slots.push(slot);
                        slot
                    })
            });
            self.latest_of_value.insert(value, slot);
            self.latest_of_web.insert(web(value), slot);
        }
        places
    }
}
