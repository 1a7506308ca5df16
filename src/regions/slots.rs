//! Gives a slot to each value that is saved at a cut.
//!
//! One rule makes an assignment right: at one cut, no two values have the same slot. Different cuts need not agree,
//! since a thread waits at one cut at a time, and the region between two of them moves each value whose slot
//! differs. Everything else here only spares those moves.

use crate::ir::*;
use petgraph::unionfind::UnionFind;
use ptxaot_runtime::abi::WARP_SIZE;
use rustc_hash::{FxHashMap, FxHashSet};

/// The bytes of a cell of [`Space::Uniforms`], whatever it holds.
const CELL_SIZE: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Web(u32);

/// Each block parameter is in one *web* with its arguments. Where those share a slot, passing them copies nothing.
pub struct Webs {
    members: UnionFind<u32>,
    /// The webs in which a cut's result is passed to a parameter. No region stores a result, so it must be copied
    /// unless the scheduler leaves it in the parameter's slot. That slot is therefore not given out as a free one.
    with_results: FxHashSet<Web>,
}

impl Webs {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let mut members = UnionFind::new(function.values.len());
        let mut results = Vec::new();
        for edge in cfg.order().iter().flat_map(|&block| function[block].terminator.edges()) {
            for (param, &arg) in function[edge.target].params.iter().zip(&edge.args) {
                if !function.is_literal(arg) {
                    members.union(param.as_u32(), arg.as_u32());
                }
                if matches!(function[arg].op, Op::Output(_)) {
                    results.push(arg);
                }
            }
        }
        let with_results = results.iter().map(|result| Web(members.find(result.as_u32()))).collect();
        Self { members, with_results }
    }

    fn of(&self, value: Value) -> Web {
        Web(self.members.find(value.as_u32()))
    }
}

/// Hands out the slots of one space, cut by cut.
pub struct SlotAllocator<'a> {
    space: Space,
    function: &'a Function,
    webs: &'a Webs,
    size: u32,
    /// Slots of different widths lay their lanes out differently. One warp's lanes may wait at different cuts, so
    /// a slot keeps its width at all of them.
    slots: Vec<Access>,
    latest_of_value: FxHashMap<Value, Access>,
    latest_of_web: FxHashMap<Web, Access>,
}

/// The slots of the values at one cut.
#[derive(Default)]
struct Assignment {
    slots: FxHashMap<Value, Access>,
    taken: FxHashSet<Access>,
}

impl Assignment {
    /// Gives the slot to the value, unless either is spoken for.
    fn offer(&mut self, value: Value, slot: Access) {
        if !self.slots.contains_key(&value) && !self.taken.contains(&slot) {
            self.slots.insert(value, slot);
            self.taken.insert(slot);
        }
    }
}

impl<'a> SlotAllocator<'a> {
    pub fn new(space: Space, function: &'a Function, webs: &'a Webs) -> Self {
        let (latest_of_value, latest_of_web) = Default::default();
        Self { space, function, webs, size: 0, slots: Vec::new(), latest_of_value, latest_of_web }
    }

    /// The bytes of all slots so far.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Gives each of a cut's values a slot of its own. Best is the one that it had last, then the one that its web
    /// had last, then any that is free, then a new one.
    pub fn assign(&mut self, values: &[Value]) -> FxHashMap<Value, Access> {
        let mut assignment = Assignment::default();
        for &value in values {
            if let Some(&slot) = self.latest_of_value.get(&value) {
                assignment.offer(value, slot);
            }
        }
        for &value in values {
            if let Some(&slot) = self.latest_of_web.get(&self.webs.of(value)) {
                assignment.offer(value, slot);
            }
        }
        let mut free = self.free_slots(&assignment);
        for &value in values {
            if !assignment.slots.contains_key(&value) {
                let element = self.function[value].ty.element();
                let slot = match free.iter().rposition(|slot| slot.element == element) {
                    Some(index) => free.remove(index),
                    None => self.add_slot(element),
                };
                assignment.offer(value, slot);
            }
            self.record(value, assignment.slots[&value]);
        }
        assignment.slots
    }

    /// Notes that a value is in this slot, which later cuts then prefer.
    pub fn record(&mut self, value: Value, slot: Access) {
        self.latest_of_value.insert(value, slot);
        self.latest_of_web.insert(self.webs.of(value), slot);
    }

    /// Gives each of a cut's values a slot that no other cut will have.
    pub fn set_aside(&mut self, values: &[Value]) -> FxHashMap<Value, Access> {
        values.iter().map(|&value| (value, self.grow(self.function[value].ty.element()))).collect()
    }

    /// Highest first, so that the lowest is the cheapest to remove.
    fn free_slots(&self, assignment: &Assignment) -> Vec<Access> {
        let reserved: FxHashSet<&Access> =
            self.webs.with_results.iter().filter_map(|web| self.latest_of_web.get(web)).collect();
        let is_free = |slot: &Access| !assignment.taken.contains(slot) && !reserved.contains(slot);
        self.slots.iter().rev().copied().filter(is_free).collect()
    }

    fn add_slot(&mut self, element: Element) -> Access {
        let slot = self.grow(element);
        self.slots.push(slot);
        slot
    }

    fn grow(&mut self, element: Element) -> Access {
        let slot = Access::new(self.space, element, self.size as i32);
        self.size += if self.space == Space::Frame { WARP_SIZE * element.bytes() } else { CELL_SIZE };
        slot
    }
}
