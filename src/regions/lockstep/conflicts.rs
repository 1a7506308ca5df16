//! Finds the accesses that must wait for all lanes of their warp to have made an earlier one.
//!
//! A walk through the kernel keeps the accesses that are *open*: those since the last cut, on any path. An
//! access that may conflict with an open one gets a cut, which closes them all. Two accesses conflict
//! unless one of the reasons in [`Finder::conflict`] shows that their order cannot be seen.

use super::formula::Facts;
use super::overlap::{Footprint, Origin, Overlaps};
use super::warps::Warps;
use crate::ir::*;
use crate::ptx::Ordering;
use cranelift_entity::SecondaryMap;
use ptxaot_runtime::abi::RoutineId;
use std::collections::BTreeSet;

/// Past this many, open accesses are remembered only by their kinds.
const MAX_OPEN: usize = 128;

/// The point before the instruction with this index in a block, or before its terminator.
pub type ProgramPoint = (Block, usize);

/// The accesses by which the lanes of a kernel may talk.
#[derive(Clone, Copy)]
pub struct Watch {
    /// The kernel has code for a target before sm_70.
    everything: bool,
    generic_may_be_shared: bool,
    /// Then a plain access to global memory may be the other end of a volatile one.
    has_volatile_pointer: bool,
}

impl Watch {
    pub fn new(ops: &[Op], everything: bool) -> Self {
        let is_volatile_pointer = |&op: &Op| {
            matches!(as_access(op), Op::Load(access) | Op::Store(access)
                if access.ordering != Ordering::Weak && access.space.has_host_addresses())
        };
        Self {
            everything,
            generic_may_be_shared: ops.contains(&Op::Input(Input::Window(Space::Shared))),
            has_volatile_pointer: ops.iter().any(is_volatile_pointer),
        }
    }

    /// Whether it is a write that other lanes may count on seeing in order.
    pub fn is_signal(self, op: Op) -> bool {
        match as_access(op) {
            Op::Store(access) => self.covers(access),
            Op::Atomic(_, access) => self.covers_all_of(access.space),
            _ => false,
        }
    }

    fn covers(self, Access { space, ordering, .. }: Access) -> bool {
        self.covers_all_of(space) || (space.has_host_addresses() && ordering != Ordering::Weak)
    }

    fn covers_all_of(self, space: Space) -> bool {
        match space {
            Space::Shared => true,
            Space::Generic => self.everything || self.generic_may_be_shared,
            Space::Global => self.everything,
            _ => false,
        }
    }
}

/// A bulk copy or a whole access of 128 bits is a call, which may touch any address.
pub fn as_access(op: Op) -> Op {
    let Op::Routine { id, .. } = op else { return op };
    let anywhere = |ordering| Access { ordering, ..Access::new(Space::Generic, Element::B64, 0) };
    match id {
        RoutineId::Load128 => Op::Load(anywhere(Ordering::Weak)),
        RoutineId::Store128 | RoutineId::Copy | RoutineId::CopyTensor => Op::Store(anywhere(Ordering::Weak)),
        RoutineId::LoadAcquire128 => Op::Load(anywhere(Ordering::Relaxed)),
        RoutineId::StoreRelease128 | RoutineId::CompareAndSwap128 => Op::Store(anywhere(Ordering::Relaxed)),
        _ => op,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Read,
    Write,
    /// An atomic update that commutes with others like it, and whose result is not used.
    Reduction(Atomic, Element),
    Atomic(Atomic),
}

impl Kind {
    fn is_atomic(self) -> bool {
        matches!(self, Kind::Reduction(..) | Kind::Atomic(_))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Touch {
    kind: Kind,
    space: Space,
    is_watched: bool,
    details: Option<Details>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Details {
    footprint: Footprint,
    site: Site,
    /// What it stores, if that is a constant.
    constant: Option<u64>,
}

/// Where a kernel needs cuts, if its blocks have these warps.
pub fn find_cuts(facts: &Facts, watch: Watch, warps: Warps) -> BTreeSet<ProgramPoint> {
    let layout = facts.layout;
    let mut finder = Finder { facts, watch, overlaps: Overlaps::new(facts, warps), cuts: BTreeSet::new() };
    let mut open_at_end = SecondaryMap::<Block, Vec<Touch>>::new();
    let mut carried = SecondaryMap::<Block, Vec<Touch>>::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in layout.order() {
            let mut open = carried[block].clone();
            for from in layout.sources(block) {
                merge(&mut open, &open_at_end[from]);
            }
            finder.walk(block, &mut open);
            open_at_end[block] = open;
        }
        for header in layout.headers() {
            // What was open before the loop is open at its header already.
            let is_inside = |touch: &&Touch| {
                touch.details.is_none_or(|it| layout.loops.contains(header, it.footprint.origin.block))
            };
            for &touch in open_at_end[layout.latch(header)].iter().filter(is_inside) {
                changed |= remember(&mut carried[header], finder.on_later_trip(touch, header));
            }
        }
    }
    finder.cuts
}

/// Returns whether the touch is new.
fn remember(open: &mut Vec<Touch>, touch: Touch) -> bool {
    let kept = if open.len() < MAX_OPEN { touch } else { Touch { details: None, ..touch } };
    let is_new = !open.contains(&touch) && !open.contains(&kept);
    if is_new {
        open.push(kept);
    }
    is_new
}

/// Most blocks add nothing to what they inherit, so the lists that meet usually start alike.
fn merge(open: &mut Vec<Touch>, more: &[Touch]) {
    if open.is_empty() {
        return open.extend(more);
    }
    let common = open.iter().zip(more).take_while(|(ours, theirs)| ours == theirs).count();
    for &touch in &more[common..] {
        remember(open, touch);
    }
}

struct Finder<'a> {
    facts: &'a Facts<'a>,
    watch: Watch,
    overlaps: Overlaps<'a>,
    cuts: BTreeSet<ProgramPoint>,
}

impl Finder<'_> {
    fn walk(&mut self, block: Block, open: &mut Vec<Touch>) {
        let function = self.facts.function;
        let body = &function[block].body;
        let mut follows_cut = false;
        for (index, &value) in body.iter().enumerate() {
            let (op, touch) = (function[value].op, self.touch(block, value));
            if (op == Op::Fence && !follows_cut) || touch.is_some_and(|touch| self.must_wait(open, touch)) {
                self.cuts.insert((block, index));
            }
            follows_cut = matches!(op, Op::Meet { .. });
            if follows_cut || self.cuts.contains(&(block, index)) {
                open.clear();
            }
            if let Some(touch) = touch {
                remember(open, touch);
            }
        }
        if self.cuts.contains(&(block, body.len())) || self.an_arm_must_wait(block, open) {
            self.cuts.insert((block, body.len()));
            open.clear();
        }
    }

    /// A cut costs less before threads part than after, where the scheduler must bring them back together.
    fn an_arm_must_wait(&mut self, block: Block, open: &[Touch]) -> bool {
        let Facts { function, layout, shapes, .. } = self.facts;
        let terminator = &function[block].terminator;
        let is_arm = |&next: &Block| {
            layout.cfg.incoming(next).len() == 1 && layout.loops.left(block, next).next().is_none()
        };
        shapes.is_divergent(terminator)
            && terminator.successors().filter(is_arm).any(|arm| {
                let mut body =
                    function[arm].body.iter().take_while(|&&it| !matches!(function[it].op, Op::Meet { .. }));
                body.any(|&value| self.touch(arm, value).is_some_and(|touch| self.must_wait(open, touch)))
            })
    }

    fn touch(&self, block: Block, value: Value) -> Option<Touch> {
        let function = self.facts.function;
        let Instruction { op, ref args, site, .. } = function[value];
        let (kind, access) = match as_access(op) {
            Op::Load(access) if access.space != Space::Texture => (Kind::Read, access),
            Op::Store(access) => (Kind::Write, access),
            Op::Atomic(atomic @ (Atomic::Exchange | Atomic::CompareAndSwap), access) => {
                (Kind::Atomic(atomic), access)
            }
            Op::Atomic(atomic, access) if self.facts.uses[value] > 0 => (Kind::Atomic(atomic), access),
            Op::Atomic(atomic, access) => (Kind::Reduction(atomic, access.element), access),
            _ => return None,
        };
        let is_watched = self.watch.covers(access);
        let details = op.access().map(|Access { offset, element, .. }| Details {
            footprint: Footprint {
                origin: Origin { address: args[0], block, repeated: None },
                offset,
                bytes: element.bytes(),
            },
            site,
            constant: if kind == Kind::Write { function.as_constant(args[1]) } else { None },
        });
        let matters = is_watched || (self.watch.has_volatile_pointer && access.space.has_host_addresses());
        matters.then_some(Touch { kind, space: access.space, is_watched, details })
    }

    fn on_later_trip(&self, mut touch: Touch, header: Block) -> Touch {
        if let Some(Details { footprint: Footprint { origin, .. }, .. }) = &mut touch.details
            && origin.repeated.is_none_or(|inner| self.facts.layout.loops.contains(header, inner))
        {
            origin.repeated = Some(header);
        }
        touch
    }

    fn must_wait(&mut self, open: &[Touch], touch: Touch) -> bool {
        open.iter().any(|&earlier| self.conflict(earlier, touch))
    }

    fn conflict(&mut self, earlier: Touch, later: Touch) -> bool {
        let has_spaces = |a, b| [[a, b], [b, a]].contains(&[earlier.space, later.space]);
        let is_mixed = has_spaces(Space::Shared, Space::Generic);
        if has_spaces(Space::Shared, Space::Global) || (is_mixed && !self.watch.generic_may_be_shared) {
            return false;
        }
        let commute = earlier.kind == later.kind && matches!(later.kind, Kind::Read | Kind::Reduction(..));
        let is_volatile = |touch: Touch| touch.is_watched && !touch.kind.is_atomic();
        let are_in_step = [earlier, later].iter().all(|touch| self.watch.covers_all_of(touch.space));
        if commute || !(are_in_step || is_volatile(earlier) || is_volatile(later)) {
            return false;
        }
        let (Some(a), Some(b)) = (earlier.details, later.details) else { return true };
        if let [Some(one), Some(other)] = [a.site, b.site].map(|site| self.facts.sites.array(site))
            && one != other
        {
            return false;
        }
        // The elements of one vector access have no order.
        let are_one_instruction = a.site == b.site && a.footprint.origin == b.footprint.origin;
        // Nor have the attempts of a compare-and-swap loop, which any other warp could upset.
        let are_attempts =
            a.site == b.site && [earlier.kind, later.kind] == [Kind::Atomic(Atomic::CompareAndSwap); 2];
        // Accesses are aligned, so these write the same bytes wherever they overlap.
        let store_the_same =
            a.constant.is_some() && (a.constant, a.footprint.bytes) == (b.constant, b.footprint.bytes);
        !(are_one_instruction
            || are_attempts
            || store_the_same
            || !is_mixed && self.overlaps.are_apart(a.footprint, b.footprint))
    }
}
