//! Estimates the time that a vectorized region takes, to choose its width.
//!
//! More lanes share the scalar work and hide latency, until their values no longer fit the registers.
//! The unit is one simple vector instruction.

mod cache;
mod instruction;

pub use cache::wasted_lines;

use crate::ir::*;
use crate::shapes::{Layout, Shapes};
use crate::target::Machine;
use cranelift_entity::{EntitySet, SecondaryMap};
use instruction::Pricer;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

/// How many units a CPU starts in a cycle.
const UNITS_PER_CYCLE: f32 = 2.5;
/// How far a CPU looks ahead, in units, for work that does not wait on a chain.
const WINDOW: f32 = 60.0;
/// How many units may wait for their arguments before later ones are held up.
const SCHEDULER: f32 = 80.0;
/// What each doubling of the lanes adds to a loop that they leave at different trips.
const IDLE_LANES: f32 = 0.2;
/// The share of such a loop's trips that take its cold paths, as its mask is seldom full.
const PARTIAL_TRIPS: f32 = 0.25;
/// A loop of more units than this no longer fits a CPU's cache of decoded instructions.
const DECODED_CACHE: f32 = 3000.0;
/// How much slower it runs if none of it fits.
const MAX_DECODING: f32 = 1.4;
/// A loop's recurrences are sought among this many of its parameters.
const MAX_RECURRENCES: usize = 12;

const BRANCH: f32 = 1.0;
/// What a register costs that does not fit. Loads and stores overlap with arithmetic.
const SPILL: f32 = 0.8;

/// The time for one thread. `loops_diverge` is what [`loops_diverge`] gives for its region.
pub fn per_thread(function: &Function, machine: &Machine, loops_diverge: bool) -> f32 {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let live = function.live_in(&cfg, |block| !function[block].cold);
    let model = Model { function, pricer: Pricer { function, machine }, live };

    let mut hot_blocks = SecondaryMap::<Block, Vec<Block>>::new();
    let mut cold_work = SecondaryMap::<Block, f32>::new();
    for &block in cfg.order() {
        let Some(header) = loops.around(block).next() else { continue };
        if function[block].cold {
            cold_work[header] +=
                function[block].body.iter().map(|&value| model.pricer.throughput(value)).sum::<f32>();
        } else {
            hot_blocks[header].push(block);
        }
    }

    let idle = 1.0 + IDLE_LANES * function.lanes.ilog2() as f32;
    let mut time = BRANCH;
    for (header, body) in hot_blocks.iter().filter(|(_, body)| !body.is_empty()) {
        // The outermost loop is the one over groups, which this estimates one trip of.
        let trips = loops.frequency(header) / TYPICAL_TRIPS;
        let diverges = loops.depth(header) > 1 && loops_diverge;
        let mut trip = model.trip(
            header,
            body,
            if diverges && function.lanes == 1 { machine.costs.short_loop_chains } else { 1.0 },
        );
        if diverges && function.lanes > 1 {
            trip = (trip + PARTIAL_TRIPS * cold_work[header]) * idle;
        }
        time += trips * trip;
    }
    time / function.lanes as f32
}

/// Whether neighbouring threads may well leave a loop at different trips. They seldom do where a strided counter
/// meets a uniform bound. `source` is the region's scalar form, and `shapes` those of a typical group.
pub fn loops_diverge(source: &Function, layout: &Layout, shapes: &Shapes, rare: &EntitySet<Block>) -> bool {
    let is_regular = |condition: Value| {
        let Instruction { op, args, .. } = &source[condition];
        shapes[condition].stride().is_some()
            || (matches!(op, Op::Compare(_)) && args.iter().all(|&arg| shapes[arg].stride().is_some()))
    };
    let headers = layout.headers().filter(|&header| !rare.contains(header));
    let mut exits = headers.flat_map(|header| layout.exits(source, header));
    exits.any(|(from, _)| !source[from].terminator.operand().is_none_or(is_regular))
}

struct Model<'a> {
    function: &'a Function,
    pricer: Pricer<'a>,
    live: SecondaryMap<Block, Vec<Value>>,
}

impl Model<'_> {
    /// One trip through the blocks of a loop that are in no inner one. It takes as long as the tightest of five
    /// bounds: the work, decoding it, dispatching it, a chain from trip to trip, and the part of the longest chain
    /// that other trips cannot overlap.
    fn trip(&self, header: Block, body: &[Block], recurrence_share: f32) -> f32 {
        let mut used = EntitySet::new();
        used.extend(body.iter().flat_map(|&block| self.function.uses(block)));
        let work: f32 = body.iter().map(|&block| self.work(block, &used)).sum();
        let params = self.function[header].params.iter().take(MAX_RECURRENCES);
        let recurrence =
            params.map(|&param| self.recurrence(body, param, recurrence_share)).fold(0.0, f32::max);
        let longest_chain = self.ready_times(body, None).0.into_values().fold(0.0, f32::max);
        let exposed_chain = longest_chain * work / (work + WINDOW);
        let decoding = work * (work / DECODED_CACHE).min(MAX_DECODING);
        let cycles = recurrence.max(exposed_chain).max(self.dispatch_cycles(body));
        work.max(decoding).max(UNITS_PER_CYCLE * cycles)
    }

    /// The cycles until a long body has all entered the CPU's scheduler, which holds an instruction until its
    /// arguments are ready. Chains that lie one after another overlap only as far as that has room.
    fn dispatch_cycles(&self, body: &[Block]) -> f32 {
        let mut ready = FxHashMap::<Value, f32>::default();
        // The units of each instruction in the scheduler, and when it leaves.
        let mut waiting = VecDeque::<(f32, f32)>::new();
        let (mut clock, mut held) = (0.0f32, 0.0);
        for &block in body {
            for &value in &self.function[block].body {
                let units = self.pricer.throughput(value);
                held += units;
                while let Some((freed, at)) = waiting.pop_front_if(|_| held > SCHEDULER) {
                    (held, clock) = (held - freed, clock.max(at));
                }
                clock += units / UNITS_PER_CYCLE;
                let arguments = self.function[value].args.iter().filter_map(|arg| ready.get(arg).copied());
                let start = arguments.fold(clock, f32::max);
                ready.insert(value, start + self.pricer.latency(value));
                waiting.push_back((units, start));
            }
            for edge in self.function[block].terminator.edges() {
                for (&param, arg) in self.function[edge.target].params.iter().zip(&edge.args) {
                    ready.insert(param, ready.get(arg).copied().unwrap_or(0.0));
                }
            }
        }
        clock
    }

    /// The block's instructions and spills. Values that the loop never uses are spilled outside it.
    fn work(&self, block: Block, used: &EntitySet<Value>) -> f32 {
        let BlockData { body, terminator, .. } = &self.function[block];
        let mut live = FxHashSet::default();
        let mut pressure = 0.0;
        let needed_later = terminator.successors().flat_map(|next| &self.live[next]).copied();
        for value in needed_later.chain(terminator.uses()).filter(|&value| used.contains(value)) {
            if live.insert(value) {
                pressure += self.held_registers(value);
            }
        }
        let mut work = if terminator.operand().is_some() { BRANCH } else { 0.0 };
        for &value in body.iter().rev() {
            let spilled_share = (1.0 - self.pricer.machine.registers as f32 / pressure).max(0.0);
            work += self.pricer.throughput(value) + SPILL * spilled_share * self.held_registers(value);
            if live.remove(&value) {
                pressure -= self.held_registers(value);
            }
            for &arg in &self.function[value].args {
                if live.insert(arg) {
                    pressure += self.held_registers(arg);
                }
            }
        }
        work
    }

    /// The cycles from a header's parameter back to itself. Only a `share` of them counts, unless a branch waits for
    /// them: the next thread cannot start until that is decided.
    fn recurrence(&self, body: &[Block], param: Value, share: f32) -> f32 {
        let (ready, round_trip) = self.ready_times(body, Some(param));
        let mut conditions = body.iter().filter_map(|&block| self.function[block].terminator.operand());
        if conditions.any(|condition| ready.contains_key(&condition)) {
            round_trip
        } else {
            share * round_trip
        }
    }

    /// When each value is ready, or each that depends on a header's parameter. Also when that parameter is again.
    fn ready_times(&self, body: &[Block], from: Option<Value>) -> (FxHashMap<Value, f32>, f32) {
        let mut ready: FxHashMap<Value, f32> = from.map(|param| (param, 0.0)).into_iter().collect();
        let mut round_trip = 0.0;
        for &block in body {
            for &value in &self.function[block].body {
                let arguments = self.function[value].args.iter().filter_map(|arg| ready.get(arg).copied());
                // Only what depends on the parameter is part of its chain.
                if let Some(start) = arguments.reduce(f32::max).or(from.is_none().then_some(0.0)) {
                    let latency = if from.is_some() { Pricer::recurrent_latency } else { Pricer::latency };
                    ready.insert(value, start + latency(&self.pricer, value));
                }
            }
            for edge in self.function[block].terminator.edges() {
                for (&param, arg) in self.function[edge.target].params.iter().zip(&edge.args) {
                    match ready.get(arg) {
                        Some(&time) if Some(param) == from => round_trip = time,
                        Some(&time) => _ = ready.insert(param, time),
                        None => {}
                    }
                }
            }
        }
        (ready, round_trip)
    }

    fn held_registers(&self, value: Value) -> f32 {
        match self.function[value] {
            Instruction { op: Op::Constant(_) | Op::Undefined | Op::Ramp(_), .. } => 0.0,
            Instruction { op: Op::Splat, .. } => 1.0,
            // Scalar code runs out of general registers as vector code does of its own.
            Instruction { ty, .. } if self.function.lanes == 1 && ty != Type::VOID => 1.0,
            Instruction { op: Op::Float(..), ty, .. } if !ty.is_vector() => 1.0,
            Instruction { ty, .. } => self.pricer.registers(ty),
        }
    }
}
