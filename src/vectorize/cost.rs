//! Estimates the time that a vectorized region takes, to choose its width.
//!
//! More lanes share the scalar work and hide latency, until their values no longer fit the registers.
//! The unit is one simple vector instruction.

use super::Machine;
use crate::ir::*;
use crate::shapes::{Layout, Shapes};
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

/// How many trips a loop is taken to make.
const TRIPS: f32 = 16.0;
/// How many units a CPU starts in a cycle.
const UNITS_PER_CYCLE: f32 = 2.5;
/// How far a CPU looks ahead, in units, for work that does not wait on a chain.
const WINDOW: f32 = 60.0;
/// What each doubling of the lanes adds to a loop that they leave at different trips.
const IDLE_LANES: f32 = 0.2;
/// The share of such a loop's trips that take its cold paths, as its mask is seldom full.
const PARTIAL_TRIPS: f32 = 0.25;
/// A loop of more units than this no longer fits a CPU's cache of decoded instructions.
const DECODED_CACHE: f32 = 2000.0;
/// What it costs a loop to start on a cache line that no prefetcher foresaw.
const NEW_LINE: f32 = 12.0;
const LINE_BYTES: u32 = 64;
/// A loop's recurrences are sought among this many of its parameters.
const MAX_RECURRENCES: usize = 12;

const SCALAR: f32 = 0.5;
const BRANCH: f32 = 1.0;
/// What a register costs that does not fit. Loads and stores overlap with arithmetic.
const SPILL: f32 = 0.8;

pub fn per_thread(function: &Function, machine: Machine, loops_diverge: bool) -> f32 {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let model = Model { function, machine, live: function.live_in(&cfg, |block| !function[block].cold) };
    let mut bodies = SecondaryMap::<Block, Vec<Block>>::new();
    for &block in cfg.order().iter().filter(|&&block| !function[block].cold) {
        loops.around(block).next().inspect(|&header| bodies[header].push(block));
    }
    let mut cold_work = SecondaryMap::<Block, f32>::new();
    for &block in cfg.order().iter().filter(|&&block| function[block].cold) {
        let work: f32 = function[block].body.iter().map(|&value| model.throughput(value)).sum();
        loops.around(block).next().inspect(|&header| cold_work[header] += work);
    }
    let idle = 1.0 + IDLE_LANES * function.lanes.ilog2() as f32;
    let loop_time = |(header, body): (Block, &Vec<Block>)| {
        let depth = loops.depth(header) as i32 - 1;
        let trip = model.trip(header, body);
        trips(depth)
            * if depth > 0 && loops_diverge {
                (trip + PARTIAL_TRIPS * cold_work[header]) * idle
            } else {
                trip
            }
    };
    let time: f32 = bodies.iter().filter(|(_, body)| !body.is_empty()).map(loop_time).sum();
    (time + BRANCH) / function.lanes as f32
}

/// A loop that walks down the columns of an array starts a new line on each trip, whatever part of it the
/// group uses. `source` is the region's scalar form, and `shapes` those of a typical group.
pub fn wasted_lines(source: &Function, layout: &Layout, shapes: &Shapes, lanes: u32) -> f32 {
    let line_cost = |value: Value| {
        let access = source[value].op.access().filter(|access| access.space.has_host_addresses())?;
        let stride = shapes[source[value].args[0]]
            .stride()
            .filter(|&stride| stride == access.element.bytes().into())?;
        Some(NEW_LINE / lanes.min(LINE_BYTES / stride as u32) as f32)
    };
    let block_cost = |&block: &Block| match layout.loops.depth(block) {
        0 => 0.0,
        depth => {
            trips(depth as i32) * source[block].body.iter().filter_map(|&value| line_cost(value)).sum::<f32>()
        }
    };
    layout.order().iter().map(block_cost).sum()
}

/// The memory accesses between each value's definition and its last use, summed over all values.
pub fn access_crossings(source: &Function, layout: &Layout) -> u64 {
    let (mut accesses, mut crossings) = (0, 0);
    // How many accesses came before each value's definition or latest use.
    let mut last_seen = SecondaryMap::<Value, Option<u64>>::new();
    for &value in layout.order().iter().flat_map(|&block| &source[block].body) {
        for &arg in source[value].args.iter().filter(|&&arg| !source.is_literal(arg)) {
            crossings += accesses - last_seen[arg].replace(accesses).unwrap_or(accesses);
        }
        accesses += u64::from(source[value].op.access().is_some());
        last_seen[value] = Some(accesses);
    }
    crossings
}

/// How often a block inside this many loops is taken to run.
fn trips(depth: i32) -> f32 {
    TRIPS.powi(depth.min(8))
}

struct Model<'a> {
    function: &'a Function,
    machine: Machine,
    live: SecondaryMap<Block, Vec<Value>>,
}

impl Model<'_> {
    /// One trip through the blocks of a loop that are in no inner one.
    fn trip(&self, header: Block, body: &[Block]) -> f32 {
        let mut used = EntitySet::new();
        body.iter().flat_map(|&block| self.function.uses(block)).for_each(|value| _ = used.insert(value));
        let work: f32 = body.iter().map(|&block| self.work(block, &used)).sum();
        let params = self.function[header].params.iter().take(MAX_RECURRENCES);
        let recurrence = params.map(|&param| self.longest_chain(body, Some(param))).fold(0.0, f32::max);
        let exposed_chain = self.longest_chain(body, None) * work / (work + WINDOW);
        let decoding = work * (work / DECODED_CACHE).min(2.0);
        work.max(decoding).max(UNITS_PER_CYCLE * recurrence.max(exposed_chain))
    }

    /// The block's instructions and spills. Values that the loop never uses are spilled outside it.
    fn work(&self, block: Block, used: &EntitySet<Value>) -> f32 {
        let BlockData { body, terminator, .. } = &self.function[block];
        let mut live = FxHashSet::default();
        let mut pressure = 0.0;
        let needed_later = terminator.successors().flat_map(|next| &self.live[next]).copied();
        for value in needed_later.chain(terminator.uses()).filter(|&value| used.contains(value)) {
            pressure += if live.insert(value) { self.held_registers(value) } else { 0.0 };
        }
        let mut work = if terminator.operand().is_some() { BRANCH } else { 0.0 };
        for &value in body.iter().rev() {
            let spilled = (1.0 - self.machine.registers as f32 / pressure).max(0.0);
            work += self.throughput(value) + SPILL * spilled * self.held_registers(value);
            pressure -= if live.remove(&value) { self.held_registers(value) } else { 0.0 };
            for &arg in &self.function[value].args {
                pressure += if live.insert(arg) { self.held_registers(arg) } else { 0.0 };
            }
        }
        work
    }

    /// The cycles from a header's parameter back to itself, or of the longest chain of all.
    fn longest_chain(&self, body: &[Block], from: Option<Value>) -> f32 {
        let mut ready: FxHashMap<Value, f32> = from.map(|param| (param, 0.0)).into_iter().collect();
        let mut round_trip = 0.0;
        for &block in body {
            for &value in &self.function[block].body {
                let start = self.function[value]
                    .args
                    .iter()
                    .filter_map(|arg| ready.get(arg).copied())
                    .reduce(f32::max);
                ready.extend(
                    start.or(from.is_none().then_some(0.0)).map(|start| (value, start + self.latency(value))),
                );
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
        if from.is_some() { round_trip } else { ready.into_values().fold(0.0, f32::max) }
    }

    fn registers(&self, ty: Type) -> f32 {
        if ty.is_vector() {
            (self.function.lanes * ty.bits().max(32) / self.machine.register_bits) as f32
        } else {
            0.0
        }
    }

    fn held_registers(&self, value: Value) -> f32 {
        match self.function[value] {
            Instruction { op: Op::Constant(_) | Op::Undefined | Op::Ramp(_), .. } => 0.0,
            Instruction { op: Op::Splat, .. } => 1.0,
            Instruction { op: Op::Float(..), ty, .. } if !ty.is_vector() => 1.0,
            Instruction { ty, .. } => self.registers(ty),
        }
    }

    fn throughput(&self, value: Value) -> f32 {
        let Instruction { op, ty, ref args, .. } = self.function[value];
        let types = || args.iter().map(|&arg| self.function[arg].ty).chain([ty]);
        let registers = types().map(|ty| self.registers(ty)).fold(0.0, f32::max);
        let (lanes, is_wide) = (self.function.lanes as f32, types().any(|ty| ty.bits() == 64));
        let per_register = match op {
            Op::LoadLanes(access) | Op::StoreLanes(access) => return self.access(access, args),
            Op::EachLane(op @ LaneOp::Atomic(..)) if !self.function[args[1]].ty.is_vector() => {
                return lanes * 4.0 + scalar_throughput(op.into());
            }
            Op::EachLane(op) => return lanes * (2.0 + scalar_throughput(op.into())),
            Op::Output(_) | Op::Ramp(_) => return 0.0,
            Op::Splat | Op::Extract => return 2.0,
            _ if registers == 0.0 => return scalar_throughput(op),
            Op::Binary(op) if op.is_shift() && self.function[args[1]].ty.is_vector() => 12.0,
            Op::Binary(Binary::Mul)
                if self.function.as_constant(args[1]).is_some_and(|factor| factor.count_ones() == 2) =>
            {
                2.0
            }
            Op::Binary(Binary::Mul) if is_wide => 7.0,
            Op::Binary(Binary::MulHighSigned | Binary::MulHighUnsigned) => 8.0,
            Op::Binary(op) if op.is_division() => 30.0,
            Op::Binary(Binary::RotateLeft) | Op::FromBits => 3.0,
            Op::Unary(Unary::CountOnes | Unary::LeadingZeros | Unary::TrailingZeros | Unary::ReverseBits) => {
                14.0
            }
            Op::Convert(Convert::FloatToSigned | Convert::FloatToUnsigned | Convert::UnsignedToFloat, _) => {
                6.0
            }
            Op::Float(Float::Div | Float::Sqrt, _) => scalar_throughput(op),
            _ => 1.0,
        };
        per_register * registers
    }

    fn access(&self, access: Lanes, args: &[Value]) -> f32 {
        let [has_index, has_mask] = [1, 2].map(|arg| self.function[args[arg]].ty != Type::VOID);
        let (lanes, fields) = (self.function.lanes as f32, f32::from(access.fields));
        let size = access.element.bytes() * u32::from(access.fields);
        let registers = fields * self.registers(Type::from(access.element).vector());
        let transposition = if access.fields > 1 { 1.5 * registers } else { 0.0 };
        match (has_mask, has_index) {
            (true, _) => lanes * (3.0 + fields),
            (_, false) if access.stride == size as i32 => registers + transposition,
            _ => lanes * (1.3 * size.div_ceil(16) as f32 + if has_index { 1.5 } else { 0.0 }) + transposition,
        }
    }

    fn latency(&self, value: Value) -> f32 {
        match self.function[value].op {
            op if op.is_slow() => 12.0,
            Op::Float(Float::Fma | Float::MulAdd, _) | Op::Convert(..) | Op::Load(_) | Op::LoadLanes(_) => {
                4.0
            }
            Op::Float(Float::Add | Float::Sub | Float::Mul, _) | Op::Binary(Binary::Mul) | Op::ToBits => 3.0,
            Op::Output(_) => 0.0,
            _ if self.function[value].ty.is_vector() => 1.5,
            _ => 1.0,
        }
    }
}

fn scalar_throughput(op: Op) -> f32 {
    match op {
        Op::Routine { .. } => 40.0,
        Op::Atomic(_, access) if access.space.has_host_addresses() => 20.0,
        Op::Atomic(..) | Op::Convert(..) => 3.0,
        _ if op.is_slow() => 8.0,
        Op::Float(..) | Op::FloatCompare(..) | Op::Select | Op::Store(_) => 1.0,
        _ => SCALAR,
    }
}
