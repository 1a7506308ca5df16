//! Checks loads, stores and atomic operations.

use super::bounds::{Object, Request, Spot};
use super::inspector::Scene;
use super::pages::WORD;
use super::probe::Probe;
use super::races::{Agent, Class, Judge, Order, Record};
use super::report::Actor;
use super::shadow::{Referent, Shadow, ShadowMemory, Shadows, Undefined, smear};
use crate::interp::code::{Action, Pc, Step};
use crate::interp::lanes::{Lanes, Row, low_bits};
use crate::interp::memory::Intent;
use crate::ptx::{Access, AtomicOp, Op, Ordering, Scope, Space};
use ptxaot_runtime::engine::Fault;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// Padding follows a member of its struct within an aligned unit of this size.
const PADDING_UNIT: u64 = 8;

/// A store of undefined bytes to global memory, which is a fault unless they turn out to be padding.
pub struct Suspect {
    actor: Actor,
    spot: Spot,
    undefined: Undefined,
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
        let action = &self.scene.code.steps[update.pc as Pc].action;
        !read.writes()
            && read.agent == Agent::THREAD
            && matches!(action, Action::Plain(Op::Atomic(AtomicOp::CompareAndSwap, _)))
    }
}

impl<F: Fn(&Record) -> bool> Judge for Newcomer<'_, F> {
    fn happened_before(&self, earlier: &Record) -> bool {
        let new = &self.record;
        // A thread's copy is not held against its own earlier issues.
        let is_same_copy =
            new.agent != Agent::THREAD && (earlier.actor(), earlier.agent) == (new.actor(), new.agent);
        is_same_copy || self.order.happened_before(earlier, new.thread.into())
    }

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
    pub fn access(&mut self, op: &Op, access: Access, active: Lanes, values: &[Row]) -> Result<(), Fault> {
        let step = self.step();
        let intent = match op {
            Op::Load(_) => Intent::Read,
            Op::Store(_) => Intent::Write,
            _ => Intent::Update,
        };
        let (elements, width) = (elements(step), u64::from(access.ty.bytes().min(8)));
        let size = width * elements as u64;
        let (sources, first_thread) = (self.sources(), self.thread(0));
        let mut results: SmallVec<[Shadows; 4]> = smallvec![Shadows::default(); step.results.len()];
        self.block.order.begin_access();
        for lane in active {
            let address = values[0][lane].wrapping_add_signed(access.offset);
            let request = Request {
                space: access.space,
                address,
                shadow: sources[0].get(lane),
                size,
                align: size,
                intent,
            };
            let spot = self.locate(lane, request)?;
            if matches!(spot.space, Space::Shared | Space::Global) {
                let repeats = |earlier: &Record| {
                    let other = usize::from(earlier.thread).wrapping_sub(first_thread);
                    intent == Intent::Write
                        && stores_again(&spot, &values[0], &values[1..], active, lane, other)
                };
                self.communicate(lane, &spot, access, repeats)?;
            }
            for index in 0..elements {
                let part = spot.element(index, width);
                let operands = || sources[1..].iter().skip(index).step_by(elements).map(|it| it.get(lane));
                match *op {
                    Op::Load(_) => results[index].set(lane, self.load(lane, &spot, &part)),
                    Op::Store(_) => {
                        let defined_start = sources[1].get(lane).has_defined_start();
                        self.store(lane, &part, sources[1 + index].get(lane), defined_start)?;
                    }
                    Op::Atomic(op, _) => {
                        let old = self.load(lane, &spot, &part);
                        let new = combined(op, old, operands(), values[1 + index][lane]);
                        self.store(lane, &part, new, false)?;
                        results[index].set(lane, old);
                    }
                    _ => unreachable!("{op:?} is no access"),
                }
            }
        }
        self.write_results(active, &results);
        Ok(())
    }

    /// Checks an access to shared or global memory for races, and lets it synchronize.
    fn communicate(
        &mut self,
        lane: usize,
        spot: &Spot,
        Access { ordering, scope, .. }: Access,
        repeats: impl Fn(&Record) -> bool,
    ) -> Result<(), Fault> {
        let (step, thread, actor) = (self.step(), self.thread(lane), self.actor(lane));
        let writes = spot.intent != Intent::Read;
        if ordering == Ordering::Weak {
            return self.record(
                actor,
                Agent::THREAD,
                spot,
                Class { writes, observes: false, scope: None },
                repeats,
            );
        }
        let reads = step.results.iter().any(|result| result.row.is_some());
        let observes = reads && !self.scene.blind_atomics.contains(&self.path.pc);
        let class = Class { writes, observes, scope: Some(scope) };
        // No one outside the cluster sees its shared memory.
        let scope = if spot.space == Space::Shared { scope.min(Scope::Cluster) } else { scope };
        let addresses = spot.bytes.clone().step_by(spot.size() as usize / elements(step));
        if reads {
            let acquires = matches!(ordering, Ordering::Acquire | Ordering::AcquireRelease);
            for address in addresses.clone() {
                self.grid.signals.read(&mut self.block.order, thread, address, scope, acquires);
            }
        }
        self.record(actor, Agent::THREAD, spot, class, repeats)?;
        if writes {
            let releases = matches!(ordering, Ordering::Release | Ordering::AcquireRelease);
            for address in addresses {
                if spot.intent == Intent::Write {
                    self.grid.signals.overwrite(&self.block.order, thread, address);
                }
                self.grid.signals.write(&mut self.block.order, thread, address, scope, releases);
            }
        }
        Ok(())
    }

    /// Adds an access to the history, unless it races.
    pub fn record(
        &mut self,
        actor: Actor,
        agent: Agent,
        spot: &Spot,
        class: Class,
        repeats: impl Fn(&Record) -> bool,
    ) -> Result<(), Fault> {
        let record = Record::new(actor, agent, self.block.order.now, class);
        let judge = Newcomer { scene: self.scene, order: &self.block.order, record, repeats };
        let outcome = self.grid.history.add(&spot.bytes, record, &judge);
        outcome.map_err(|earlier| self.race(spot.space, self.describe(spot), &record, &earlier))
    }

    /// `None` for memory that the host has filled.
    fn shadow(&self, spot: &Spot) -> Option<&ShadowMemory> {
        match spot.space {
            Space::Shared | Space::Local => Some(&self.grid.shadow),
            _ => spot.is_heap.then_some(&self.grid.regions.heap),
        }
    }

    /// The shadow of `part`, of up to eight bytes, of the access `whole`.
    pub fn load(&self, lane: usize, whole: &Spot, part: &Spot) -> Shadow {
        let Some(shadow) = self.shadow(whole) else { return Shadow::Plain };
        shadow.load(&part.bytes, || {
            let may_be_padding = self.may_read_padding(shadow, whole) && !self.lacks_element(shadow, part);
            Some(Undefined {
                bits: u64::MAX,
                reader: self.actor(lane),
                location: Some(part.location),
                may_be_padding,
            })
        })
    }

    /// Padding comes in one access with the member before it, or else at a constant offset from its struct,
    /// unless a loop copies the bytes.
    fn may_read_padding(&self, shadow: &ShadowMemory, read: &Spot) -> bool {
        let start = read.bytes.start;
        let has_defined =
            |bytes: Range<u64>| shadow.undefined_bits(&bytes) != low_bits(8 * bytes.count() as u32);
        let is_field = match self.step().action {
            Action::Plain(Op::Load(access)) => access.offset != 0 || read.size() == 1,
            Action::Plain(Op::AsyncCopy(_)) => read.size() == 1,
            _ => false,
        };
        has_defined(start..start + 1) || (is_field && has_defined(start - start % PADDING_UNIT..start))
    }

    /// Padding is shorter than its struct's alignment, so in an array that is aligned as words are, a word that
    /// is all undefined is a missing element. A local variable is a whole frame, which says less.
    fn lacks_element(&self, shadow: &ShadowMemory, read: &Spot) -> bool {
        let Object::Variable(id) = read.location.object else { return false };
        let is_undefined = |word: u64| shadow.undefined_bits(&(word..word + WORD)) == u32::MAX.into();
        let first_word = read.bytes.start - read.bytes.start % WORD;
        read.space == Space::Shared
            && self.scene.code.variables[&id].align == WORD
            && (first_word..read.bytes.end).step_by(WORD as usize).any(is_undefined)
    }

    /// Up to eight bytes, of an access whose first byte may be defined.
    pub fn store(
        &mut self,
        lane: usize,
        part: &Spot,
        shadow: Shadow,
        defined_start: bool,
    ) -> Result<(), Fault> {
        // Only the thread itself knows its frames.
        let is_private = part.space != Space::Local && matches!(shadow, Shadow::Pointer(Referent::Frame(..)));
        let shadow = if is_private { Shadow::Plain } else { shadow };
        if part.space != Space::Global {
            self.grid.shadow.store(&part.bytes, shadow);
        } else if part.is_heap {
            self.grid.regions.heap.store(&part.bytes, shadow);
        } else if let Some(undefined) = shadow.undefined() {
            let suspect = Suspect { actor: self.actor(lane), spot: part.clone(), undefined };
            if !undefined.may_be_padding {
                return Err(self.convict(&suspect));
            }
            if !defined_start {
                self.block.suspects.push(suspect);
            }
        }
        Ok(())
    }

    /// Comes after a run of straight code, which has copied the members of a struct if it has its padding.
    pub fn try_suspects(&mut self) -> Result<(), Fault> {
        for suspect in std::mem::take(&mut self.block.suspects) {
            let Suspect { actor, ref spot, .. } = suspect;
            // Only a loop over bytes copies a member and its padding with one instruction.
            let is_member = |write: &Record| {
                (write.block, write.thread) == (actor.block, actor.thread)
                    && (write.pc != actor.pc || spot.size() == 1)
            };
            let before = spot.bytes.start - spot.bytes.start % PADDING_UNIT..spot.bytes.start;
            if !before.filter_map(|address| self.grid.history.last_write(address)).any(is_member) {
                return Err(self.convict(&suspect));
            }
        }
        Ok(())
    }

    fn convict(&self, suspect: &Suspect) -> Fault {
        let effect = format!("is stored at {}", self.describe_location(suspect.spot.location));
        self.undefined_use(suspect.actor, &effect, suspect.undefined)
    }
}

/// The registers that a load, a store or an atomic operation moves.
fn elements(step: &Step) -> usize {
    if step.results.is_empty() { step.sources.len() - 1 } else { step.results.len() }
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
    let width = spot.size() as usize / elements.len();
    elements
        .iter()
        .flat_map(|row| row[lane].to_le_bytes().into_iter().take(width))
        .eq(peek(spot).iter().copied())
}

/// What an atomic operation leaves in memory. `value` is that of its first operand.
pub fn combined(op: AtomicOp, old: Shadow, mut operands: impl Iterator<Item = Shadow>, value: u64) -> Shadow {
    let first = operands.next().unwrap_or_default();
    match op {
        AtomicOp::Exchange => first,
        AtomicOp::And if first.undefined().is_none() => old.map_bits(|bits| bits & value),
        AtomicOp::Or if first.undefined().is_none() => old.map_bits(|bits| bits & !value),
        _ => smear([old, first].into_iter().chain(operands)),
    }
}

/// What is in memory now.
pub fn peek(spot: &Spot) -> &[u8] {
    // SAFETY: a spot is in a live object, which the host leaves alone during the launch, and the interpreter
    // stores nothing while a monitor runs.
    unsafe { std::slice::from_raw_parts(spot.bytes.start as *const u8, spot.size() as usize) }
}
