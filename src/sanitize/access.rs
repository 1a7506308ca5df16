//! Checks loads, stores and atomic operations, for as many lanes at once as reach into one object.

use super::bounds::{Request, Spot};
use super::probe::Probe;
use super::races::{Agent, Class, History, Judge, Order, Record};
use super::scene::{Actor, Scene};
use super::shadow::Shadows;
use crate::interp::code::{Action, Step};
use crate::interp::lanes::{Lanes, Row};
use crate::interp::memory::Intent;
use crate::ptx::{Access, AtomicOp, Op, Ordering, Scope, Space};
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// Valid accesses of several lanes to one object.
pub struct Batch<'a> {
    pub lanes: Lanes,
    /// That of the first lane.
    pub first: Spot,
    bases: &'a Row,
    /// From a lane's base to its host address.
    shift: u64,
}

impl<'a> Batch<'a> {
    /// `first` is that of the first of `candidates`, whose addresses have `shadows`.
    fn new(first: Spot, candidates: Lanes, bases: &'a Row, shadows: &Shadows) -> Self {
        let leader = candidates.first();
        let shift = first.bytes.start.wrapping_sub(bases[leader]);
        let (start, size) = (first.object_start(), first.size());
        let last_offset = first.object_end - size - start;
        let fits = |lane: usize| {
            let host = bases[lane].wrapping_add(shift);
            host.wrapping_sub(start) <= last_offset && host & (size - 1) == 0
        };
        let lanes = match first.space {
            // Each lane has its own.
            Space::Local => Lanes(1 << leader),
            _ => shadows.alike(leader, candidates).filter(fits),
        };
        Self { lanes: lanes | Lanes(1 << leader), first, bases, shift }
    }

    #[inline]
    pub fn bytes(&self, lane: usize) -> Range<u64> {
        let start = self.bases[lane].wrapping_add(self.shift);
        start..start + self.first.size()
    }

    pub fn spot(&self, lane: usize) -> Spot {
        self.first.moved_to(self.bytes(lane))
    }

    /// Of neighbours that read one address, the history would keep only a few. These are the first two and the last.
    fn representatives(&self) -> Lanes {
        let pairs = self.bases.iter().zip(&self.bases[1..]).enumerate();
        let equal = pairs.fold(0, |equal, (lane, (own, next))| equal | u32::from(own == next) << lane);
        let like_next = equal & self.lanes.0 & self.lanes.0 >> 1;
        self.lanes - Lanes(like_next & like_next << 1 & like_next << 2)
    }
}

/// A new access, as it relates to earlier ones.
struct Newcomer<'a, F> {
    scene: &'a Scene<'a>,
    order: &'a Order,
    record: Record,
    /// Whether it stores what an earlier store of the same instruction did.
    repeats: F,
}

impl<F> Newcomer<'_, F> {
    /// A loop of compare-and-swap starts from a plain read, in CUDA's own headers too, and corrects a stale one.
    fn is_guess(&self, read: &Record, update: &Record) -> bool {
        !read.writes() && read.agent == Agent::THREAD && self.scene.is_compare_and_swap(update)
    }
}

impl<F: Fn(&Record) -> bool> Judge for Newcomer<'_, F> {
    #[inline]
    fn plainly_follows(&self, earlier: &Record) -> bool {
        self.order.plainly_follows(earlier, self.record.thread.into())
    }

    #[inline]
    fn happened_before(&self, earlier: &Record) -> bool {
        let new = &self.record;
        // A thread's copy is not held against its own earlier issues.
        let is_same_copy =
            || new.agent != Agent::THREAD && (earlier.actor(), earlier.agent) == (new.actor(), new.agent);
        self.plainly_follows(earlier)
            || is_same_copy()
            || self.order.happened_before(earlier, new.thread.into())
    }

    #[inline]
    fn tolerates(&self, earlier: &Record) -> bool {
        let new = &self.record;
        // `None` is the least.
        match earlier.scope().min(new.scope()) {
            Some(Scope::Device) => true,
            Some(Scope::Cluster) => self.scene.cluster_of(earlier.block) == self.order.cluster,
            Some(Scope::Block) => earlier.block == new.block,
            None if self.is_guess(earlier, new) || self.is_guess(new, earlier) => true,
            None => (earlier.block, earlier.pc) == (new.block, new.pc) && (self.repeats)(earlier),
        }
    }
}

impl Probe<'_> {
    /// `values` are the step's sources.
    pub fn access(&mut self, op: &Op, access: Access, active: Lanes, values: &[Row]) {
        let step = self.step();
        let intent = match op {
            Op::Load(_) => Intent::Read,
            Op::Store(_) => Intent::Write,
            _ => Intent::Update,
        };
        let size = u64::from(access.ty.bytes().min(8)) * elements(step) as u64;
        let sources = self.sources();
        let mut results: SmallVec<[Shadows; 4]> = smallvec![Shadows::default(); step.results.len()];
        self.block.order.begin_access();
        let mut rest = active;
        while let Some(lane) = rest.into_iter().next() {
            let (address, shadow) =
                (values[0][lane].wrapping_add_signed(access.offset), sources[0].get(lane));
            let request = Request { space: access.space, address, shadow, size, align: size, intent };
            let Some(spot) = self.locate(lane, request) else {
                rest -= Lanes(1 << lane);
                continue;
            };
            let batch = Batch::new(spot, rest, &values[0], &sources[0]);
            rest -= batch.lanes;
            if self.scene.watches(batch.first.space) {
                self.communicate(&batch, access, active, values);
            }
            self.move_shadows(op, &batch, &sources[1..], &values[1..], &mut results);
        }
        self.write_results(active, &results);
    }

    /// Checks accesses for races, and lets them synchronize.
    fn communicate(&mut self, batch: &Batch, access: Access, active: Lanes, values: &[Row]) {
        let (step, intent, first_thread) = (self.step(), batch.first.intent, self.thread(0));
        let is_strong = access.ordering != Ordering::Weak;
        let reads = is_strong && step.results.iter().any(|result| result.row.is_some());
        let class = Class {
            writes: intent != Intent::Read,
            observes: reads && !self.scene.traits.blind_atomics.contains(&self.path.pc),
            scope: is_strong.then_some(access.scope),
        };
        let repeats = |lane: usize, earlier: &Record| {
            let other = usize::from(earlier.thread).wrapping_sub(first_thread);
            intent == Intent::Write
                && stores_again(&batch.spot(lane), &values[0], &values[1..], active, lane, other)
        };
        if !is_strong && intent == Intent::Read {
            return self.record_lanes(batch, batch.representatives(), class, repeats);
        } else if !is_strong {
            let idle = self.writing_back(batch, &values[1..]);
            if !idle.is_empty() {
                self.record_lanes(batch, idle, Class { writes: false, ..class }, |_, _| false);
            }
            return self.record_lanes(batch, batch.lanes - idle, class, repeats);
        }
        self.relay_reads(batch);
        if !self.scene.traits.has_signals {
            return self.record_lanes(batch, batch.lanes, class, repeats);
        }

        // No one outside the cluster sees its shared memory.
        let scope =
            if batch.first.space == Space::Shared { access.scope.min(Scope::Cluster) } else { access.scope };
        let releases = matches!(access.ordering, Ordering::Release | Ordering::AcquireRelease);
        for lane in batch.lanes {
            let thread = first_thread + lane;
            let addresses = batch.bytes(lane).step_by(batch.first.size() as usize / elements(step));
            let acquires = matches!(access.ordering, Ordering::Acquire | Ordering::AcquireRelease)
                || (class.observes && takes_ticket(step, values, lane));
            for address in addresses.clone().filter(|_| reads) {
                self.grid.signals.read(&mut self.block.order, thread, address, scope, acquires);
            }
            self.record_lanes(batch, Lanes(1 << lane), class, repeats);
            for address in addresses.filter(|_| class.writes) {
                if intent == Intent::Write {
                    self.grid.signals.overwrite(&self.block.order, thread, address);
                }
                self.grid.signals.write(&mut self.block.order, thread, address, scope, releases);
            }
        }
    }

    pub fn history(&self, space: Space) -> &History {
        if space == Space::Shared { &self.grid.history } else { &self.scene.history }
    }

    fn record_lanes(
        &self,
        batch: &Batch,
        lanes: Lanes,
        class: Class,
        repeats: impl Fn(usize, &Record) -> bool,
    ) {
        let (scene, order) = (self.scene, &self.block.order);
        let lane_zero = Record::new(self.actor(0), Agent::THREAD, order.now, class);
        let mut history = self.history(batch.first.space).cursor();
        for lane in lanes {
            let record = lane_zero.of_thread(lane_zero.thread + lane as u16);
            let judge = Newcomer { scene, order, record, repeats: |earlier: &Record| repeats(lane, earlier) };
            history.add(&batch.bytes(lane), record, &judge, |earlier| {
                self.race_at(&batch.spot(lane), &record, earlier)
            });
        }
    }

    /// Adds an access to the history, if that has its space, and finds its races.
    pub fn record(
        &self,
        actor: Actor,
        agent: Agent,
        spot: &Spot,
        class: Class,
        repeats: impl Fn(&Record) -> bool,
    ) {
        if self.scene.watches(spot.space) {
            let record = Record::new(actor, agent, self.block.order.now, class);
            let judge = Newcomer { scene: self.scene, order: &self.block.order, record, repeats };
            let races = |earlier: &Record| self.race_at(spot, &record, earlier);
            self.history(spot.space).cursor().add(&spot.bytes, record, &judge, races);
        }
    }

    #[cold]
    fn race_at(&self, spot: &Spot, later: &Record, earlier: &Record) {
        self.race((spot.space, spot.location), later, earlier, || {
            self.scene.describe(&self.grid.regions, spot)
        });
    }
}

/// The registers that a load, a store or an atomic operation moves.
pub fn elements(step: &Step) -> usize {
    if step.results.is_empty() { step.sources.len() - 1 } else { step.results.len() }
}

/// Whether a lane counts itself in, as blocks do to find the last of them. That one reads what the others have fenced
/// with no fence of its own, in CUDA's guide and samples too. To add zero is only to poll.
fn takes_ticket(step: &Step, values: &[Row], lane: usize) -> bool {
    match step.action {
        Action::Plain(Op::Atomic(AtomicOp::Inc | AtomicOp::Dec, _)) => true,
        Action::Plain(Op::Atomic(AtomicOp::Add, access)) => !access.ty.is_float() && values[1][lane] != 0,
        _ => false,
    }
}

/// Whether a lane's `elements` are what lane `other` is just storing at the same base, or else what is in memory.
pub fn stores_again(
    spot: &Spot,
    bases: &Row,
    elements: &[Row],
    active: Lanes,
    lane: usize,
    other: usize,
) -> bool {
    if other < lane && active.contains(other) && bases[other] == bases[lane] {
        return elements.iter().all(|row| row[other] == row[lane]);
    }
    is_in_memory(spot, elements, lane)
}

pub fn is_in_memory(spot: &Spot, elements: &[Row], lane: usize) -> bool {
    let width = spot.size() as usize / elements.len();
    elements
        .iter()
        .flat_map(|row| row[lane].to_le_bytes().into_iter().take(width))
        .eq(peek(spot).iter().copied())
}

/// What is in memory now.
pub fn peek(spot: &Spot) -> &[u8] {
    // SAFETY: a spot is in a live object, which the host leaves alone during the launch, and the interpreter
    // stores nothing of this block's while a monitor runs. Another block could only by a race of the kernel's.
    unsafe { std::slice::from_raw_parts(spot.bytes.start as *const u8, spot.size() as usize) }
}
