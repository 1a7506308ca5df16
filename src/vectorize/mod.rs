//! Turns a region into the loop over lane groups that the runtime calls.
//!
//! A strided or teamed value is kept as its scalar base, and any other as a vector. The active lanes are a scalar
//! mask of bits. Arithmetic ignores it, as nothing traps; memory accesses and merges obey it. No block
//! runs with an empty mask.

mod address;
mod cost;
mod fields;
mod flow;
mod gather;
mod group;
mod memory;
mod predicates;
mod prefetch;
mod rarity;
mod warp;
mod wide;
mod width;

pub use width::{Widths, fastest_versions, row_widths};

use crate::ir::*;
use crate::regions::Region;
use crate::shapes::{Layout, Scope, Shape, Shapes, TYPICAL_LANES};
use crate::target::Machine;
use cranelift_entity::{EntitySet, SecondaryMap};
use group::Group;
use ptxaot_runtime::abi::{RoutineId, WARP_SIZE};

/// Code grows with the square of the number of masks that are kept at once.
const MAX_WAITING: usize = 40;

pub struct Vectorized {
    pub function: Function,
    pub remarks: Vec<(Site, Remark)>,
    /// Why it has no more lanes, unless it has all that it may.
    pub obstacle: Option<Obstacle>,
}

/// What keeps a region from having wider groups.
#[derive(Clone, Copy, Debug)]
pub enum Obstacle {
    /// Lanes may wait at too many places at once.
    Branches,
    /// It is too long to repeat for more registers.
    Size,
    /// Wider groups should be no faster, with lanes that leave a loop at different trips.
    DivergentLoop,
    /// They should be no faster, with accesses, atomics or calls that are made lane by lane.
    LaneByLane,
    /// They should be no faster, as they would spill what they save.
    Registers,
}

/// Why an access is not one plain vector instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    /// Neighbouring threads are this many bytes apart.
    Strided(i64),
    /// The addresses are compared at run time, and probably turn out contiguous or equal.
    Tested,
    /// The addresses follow no known pattern.
    Scattered,
}

/// A region that is ready to be vectorized at any width.
pub struct Prepared<'a> {
    region: &'a Region,
    source: Function,
    layout: Layout,
    homes: Homes,
    rare: EntitySet<Block>,
    places: prefetch::Places,
    /// In a group of the usual width.
    typical_shapes: Shapes,
    loops_diverge: bool,
    line: &'a (dyn Fn(Site) -> u32 + Sync),
}

impl<'a> Prepared<'a> {
    pub fn new(region: &'a Region, line: &'a (dyn Fn(Site) -> u32 + Sync)) -> Self {
        let mut source = region.function.clone();
        close_arms(&mut source, Arms::Choosing);
        let closed = Self::laid_out(region, source, line);
        // Each closed arm is one more place where lanes may wait, and the widest groups part most often.
        let in_warp = || Shapes::new(&closed.source, &closed.layout, group_of(region, WARP_SIZE));
        if closed.layout.order().len() <= MAX_WAITING || in_warp().most_waiting() <= MAX_WAITING {
            closed
        } else {
            Self::laid_out(region, region.function.clone(), line)
        }
    }

    /// `source` is a form of the region's function.
    fn laid_out(region: &'a Region, mut source: Function, line: &'a (dyn Fn(Site) -> u32 + Sync)) -> Self {
        let mut layout = Layout::normalize(&mut source);
        let rare = rarity::rare_blocks(&source, &layout);
        layout.postpone(&rare);
        let typical_shapes = Shapes::new(&source, &layout, group_of(region, TYPICAL_LANES));
        let loops_diverge = cost::loops_diverge(&source, &layout, &typical_shapes, &rare);
        let homes = source.homes(&layout.cfg);
        let places = prefetch::places(&source, &layout.cfg);
        Self { region, source, layout, homes, rare, places, typical_shapes, loops_diverge, line }
    }

    /// The region's instructions.
    pub fn size(&self) -> usize {
        self.source.instructions(&self.layout.cfg).count()
    }

    /// A loop makes it larger than any size.
    pub fn is_smaller_than(&self, size: usize) -> bool {
        self.layout.headers().next().is_none() && self.size() < size
    }

    pub fn needs_whole_warps(&self) -> bool {
        self.region.needs_whole_warps
    }

    /// Fails where code of this width would grow out of proportion, and the region can do with one lane.
    pub fn vectorize(&self, lanes: u32, machine: Machine) -> Result<Vectorized, Obstacle> {
        let Self { region, source, layout, homes, rare, places, line, .. } = self;
        let shapes = Shapes::new(source, layout, group_of(region, lanes));
        if !region.needs_whole_warps && shapes.most_waiting() > MAX_WAITING {
            return Err(Obstacle::Branches);
        }
        let mut function = Function::new(lanes);
        let b = Builder::new(&mut function);
        let mut group = Group::open(&b, source.local_size);
        if lanes == 1 && self.loops_diverge {
            group.read_ahead(&b);
        }
        let mut vectorizer = Vectorizer {
            mask: if lanes <= region.full_lanes {
                b.constant(Type::B32, low_bits(lanes))
            } else {
                group.mask(&b)
            },
            b,
            region,
            source,
            layout,
            homes,
            rare,
            places,
            shapes: &shapes,
            machine: &machine,
            line,
            lanes,
            loops_diverge: self.loops_diverge,
            group,
            values: SecondaryMap::new(),
            prefetched: Vec::new(),
            remarks: Vec::new(),
        };
        vectorizer.run();
        let remarks = std::mem::take(&mut vectorizer.remarks);
        drop(vectorizer);
        function.promote_variables();
        function.verify("vectorization");
        Ok(Vectorized { function, remarks, obstacle: None })
    }

    /// Why a version is estimated to be no faster than a narrower one.
    pub fn weakness(&self, wider: &Vectorized) -> Obstacle {
        let Vectorized { function, remarks, .. } = wider;
        let gathers = remarks.iter().any(|&(_, remark)| remark != Remark::Tested);
        let loops_over_lanes = function.values.values().any(|it| matches!(it.op, Op::EachLane(_)));
        if self.loops_diverge {
            Obstacle::DivergentLoop
        } else if gathers || loops_over_lanes {
            Obstacle::LaneByLane
        } else {
            Obstacle::Registers
        }
    }

    /// An estimate of a version's time for each thread.
    pub fn time(&self, function: &Function, machine: &Machine) -> f32 {
        cost::per_thread(function, machine, self.loops_diverge)
            + cost::wasted_lines(&self.source, &self.layout, &self.typical_shapes, function.lanes, machine)
    }
}

/// A region as text, with the shape that each value has in a group of this many lanes.
pub fn with_shapes(region: &Region, lanes: u32) -> String {
    let Prepared { source, layout, .. } = Prepared::new(region, &|_| 0);
    let shapes = Shapes::new(&source, &layout, group_of(region, lanes));
    source.annotated(|value| format!("{:?}", shapes[value])).to_string()
}

fn group_of(region: &Region, lanes: u32) -> Scope<'_> {
    Scope::Group { lanes, saved: Some(&region.likely_strides) }
}

struct Vectorizer<'a, 'f> {
    b: Builder<'f>,
    region: &'a Region,
    source: &'a Function,
    layout: &'a Layout,
    homes: &'a Homes,
    rare: &'a EntitySet<Block>,
    places: &'a prefetch::Places,
    shapes: &'a Shapes,
    machine: &'a Machine,
    line: &'a dyn Fn(Site) -> u32,
    lanes: u32,
    /// Masks are then seldom full.
    loops_diverge: bool,
    group: Group,
    /// The lanes that run the current block.
    mask: Value,
    /// The base or the vector of each value of the source.
    values: SecondaryMap<Value, Option<Value>>,
    /// The pointers and offsets of the current block's accesses that are fetched ahead.
    prefetched: Vec<(Value, i32)>,
    remarks: Vec<(Site, Remark)>,
}

impl Vectorizer<'_, '_> {
    fn body(&mut self, block: Block) {
        self.prefetched.clear();
        let mut rest = &self.source[block].body[..];
        while let Some(&value) = rest.first() {
            self.b.set_site(self.source[value].site);
            let done = match self.source[value].op {
                Op::Store(_) => self.stores(rest),
                Op::Load(_) => {
                    self.loads(rest);
                    1
                }
                _ => {
                    self.values[value] = Some(self.instruction(value));
                    1
                }
            };
            rest = &rest[done..];
        }
    }

    /// Anything but a load or a store.
    fn instruction(&self, value: Value) -> Value {
        let (b, &Instruction { op, ty, ref args, .. }) = (&self.b, &self.source[value]);
        let is_scalar = self.shapes[value].has_base();
        match op {
            Op::Input(Input::Lane) if self.region.needs_whole_warps => b.constant(ty, 0),
            // One group spans the row.
            Op::Input(Input::Thread(_))
                if self.lanes > 1 && self.shapes.base_bits(self.source, value) == 0 =>
            {
                b.constant(ty, 0)
            }
            Op::WholeWarp => b.nothing(),
            Op::Ballot => self.ballot(args[0]),
            Op::ReadLane => self.read_lane(args[0], args[1]),
            Op::Binary(op) if op.is_division() && !is_scalar && self.has_invariant_divisor(value) => {
                let as_count =
                    |count| if self.machine.features.per_lane_shifts { self.spread(count, 0) } else { count };
                divide_by_uniform(b, op, self.vector(args[0]), self.form(args[1]), as_count)
            }
            Op::Input(input) => self.group.input(b, input, ty),
            Op::Atomic(atomic, access) => self.atomic(atomic, access, ty, args),
            Op::Routine { id, .. } if wide::takes_mask(id) => self.wide_access(id, args),
            // As in a warp, the lanes read it at one moment.
            Op::Routine { id: RoutineId::Clock, .. } if !is_scalar => self.spread(b.emit(op, ty, &[]), 0),
            Op::Routine { id, pure } if !is_scalar => self.each_lane(
                LaneOp::Routine { id, pure },
                ty,
                args.iter().map(|&arg| self.scalar_or_vector(arg)),
            ),
            _ if is_scalar => b.emit(op, ty, &args.iter().map(|&arg| self.form(arg)).collect::<Args>()),
            _ => {
                let may_be_scalar = |index: usize| match op {
                    Op::Select => index == 0,
                    // Where each lane can have a count, that vector is made once and for all.
                    Op::Binary(op) => {
                        op.is_shift()
                            && index == 1
                            && (!self.machine.features.per_lane_shifts || self.source.is_literal(args[1]))
                    }
                    _ => false,
                };
                let arg = |(index, &arg)| {
                    if may_be_scalar(index) { self.scalar_or_vector(arg) } else { self.vector(arg) }
                };
                b.emit(op, ty.vector(), &args.iter().enumerate().map(arg).collect::<Args>())
            }
        }
    }

    /// Whether a reciprocal is worth computing, which takes a division of twice the width.
    fn has_invariant_divisor(&self, division: Value) -> bool {
        let divisor = self.source[division].args[1];
        let is_made_anew =
            self.loop_of(division).is_some() && self.loop_of(divisor) == self.loop_of(division);
        self.source[divisor].ty == Type::B32
            && !self.source.is_literal(divisor)
            && self.shapes.is_uniform(divisor)
            && !is_made_anew
    }

    /// The innermost loop of the source in which a value is computed.
    fn loop_of(&self, value: Value) -> Option<Block> {
        self.layout.loops.around(self.homes[value]?).next()
    }

    fn each_lane(&self, op: LaneOp, ty: Type, args: impl IntoIterator<Item = Value>) -> Value {
        let args: Args = std::iter::once(self.mask).chain(args).collect();
        self.b.emit(Op::EachLane(op), if ty == Type::VOID { ty } else { ty.vector() }, &args)
    }

    /// The base of a value that has one, or the vector of any other.
    fn form(&self, value: Value) -> Value {
        self.values[value].unwrap_or_else(|| self.b.function_mut().copy_literal(&self.source[value]))
    }

    fn vector(&self, value: Value) -> Value {
        match self.shapes[value] {
            Shape::Strided(stride) => self.spread(self.form(value), stride),
            Shape::Teamed(teams, stride) => {
                let bases = self.spread(self.form(value), 0);
                self.b.add(bases, self.b.mul(teams.numbers(&self.b, self.b.ty(bases)), stride))
            }
            Shape::Likely(_) | Shape::Varying => self.form(value),
        }
    }

    fn scalar_or_vector(&self, value: Value) -> Value {
        if self.shapes.is_uniform(value) { self.form(value) } else { self.vector(value) }
    }

    /// The vector with this base and stride.
    fn spread(&self, base: Value, stride: i64) -> Value {
        let (b, ty) = (&self.b, self.b.ty(base).vector());
        let splat = b.emit(Op::Splat, ty, &[base]);
        if stride == 0 { splat } else { b.add(splat, b.emit(Op::Ramp(stride), ty, &[])) }
    }

    fn all_lanes(&self) -> u64 {
        low_bits(self.lanes)
    }

    fn is_full(&self) -> Value {
        self.b.eq(self.mask, self.all_lanes())
    }

    /// `new` in the lanes of the mask, and `old` in the others.
    fn blend(&self, mask: Value, new: Value, old: Value) -> Value {
        self.b.select(self.b.emit(Op::FromBits, Type::PRED.vector(), &[mask]), new, old)
    }
}
