//! Puts a cut between two accesses by which the lanes of a warp may talk without synchronizing.
//!
//! A region runs one lane group to its end before the next starts, which differs from lockstep only
//! where one lane writes what another reads or writes. Code for targets before sm_70 relies on lockstep
//! in shared memory. On any target, so does code that uses volatile accesses or fences.

use super::plain_cut;
use crate::ir::*;
use crate::ptx::{Axis, Ordering};
use crate::shapes::{Layout, Scope, Shape, Shapes};

use cranelift_entity::SecondaryMap;
use ptxaot_runtime::abi::{CutKind, RoutineId, WARP_SIZE};

/// Past this many, the accesses since the last cut are remembered only by their kinds.
const MAX_OPEN: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Read,
    Write,
    Atomic,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Touch {
    kind: Kind,
    space: Space,
    /// In shared memory, volatile or atomic.
    is_watched: bool,
    /// Unknown for an access of an earlier trip, or by a call.
    place: Option<Place>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    address: Value,
    /// What the address is known to be a multiple of.
    alignment: i64,
    start: i64,
    end: i64,
}

/// Returns whether the kernel may rely on its lanes keeping step.
pub fn separate_conflicts(function: &mut Function, layout: &Layout, lockstep: bool) -> bool {
    let ops: Vec<Op> =
        function.instructions(&layout.cfg).map(|value| as_access(function[value].op)).collect();
    let is_volatile =
        |op: &Op| matches!(op, Op::Load(access) | Op::Store(access) if access.ordering != Ordering::Weak);
    if !lockstep && !ops.iter().any(|op| *op == Op::Fence || is_volatile(op)) {
        return false;
    }
    let finder = Finder {
        shapes: Shapes::new(function, layout, Scope::Group { lanes: WARP_SIZE, saved: None }),
        has_rows: ops.iter().any(|op| matches!(op, Op::Input(Input::Thread(Axis::Y | Axis::Z)))),
        has_volatile_pointer: ops
            .iter()
            .any(|op| is_volatile(op) && op.access().is_some_and(|access| access.space.has_host_addresses())),
        generic_may_be_shared: ops.contains(&Op::Input(Input::Window(Space::Shared))),
    };
    let mut open = SecondaryMap::<Block, Vec<Touch>>::new();
    let mut carried = SecondaryMap::<Block, Vec<Touch>>::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in layout.order() {
            let mut touches = carried[block].clone();
            layout
                .sources(block)
                .flat_map(|from| &open[from])
                .for_each(|&touch| remember(&mut touches, touch));
            finder.separate(function, block, &mut touches);
            open[block] = touches;
        }
        for header in layout.headers() {
            for &touch in &open[layout.latch(header)] {
                let before = carried[header].len();
                remember(&mut carried[header], Touch { place: None, ..touch });
                changed |= carried[header].len() != before;
            }
        }
    }
    true
}

/// A whole access of 128 bits is a call, which may touch any address.
fn as_access(op: Op) -> Op {
    let Op::Routine { id, .. } = op else { return op };
    let anywhere = |ordering| Access { ordering, ..Access::new(Space::Generic, Element::B64, 0) };
    match id {
        RoutineId::Load128 => Op::Load(anywhere(Ordering::Weak)),
        RoutineId::Store128 => Op::Store(anywhere(Ordering::Weak)),
        RoutineId::LoadAcquire128 => Op::Load(anywhere(Ordering::Relaxed)),
        RoutineId::StoreRelease128 | RoutineId::CompareAndSwap128 => Op::Store(anywhere(Ordering::Relaxed)),
        _ => op,
    }
}

fn remember(touches: &mut Vec<Touch>, touch: Touch) {
    let touch = if touches.len() < MAX_OPEN { touch } else { Touch { place: None, ..touch } };
    if !touches.contains(&touch) {
        touches.push(touch);
    }
}

struct Finder {
    shapes: Shapes,
    /// A warp may span several rows of the block, where a stride says nothing.
    has_rows: bool,
    generic_may_be_shared: bool,
    /// Then a plain access to global memory may be the other end of a volatile one.
    has_volatile_pointer: bool,
}

impl Finder {
    fn separate(&self, function: &mut Function, block: Block, open: &mut Vec<Touch>) {
        let mut after_cut = false;
        for value in std::mem::take(&mut function[block].body) {
            let Instruction { op, site, .. } = function[value];
            let touch = self.touch(function, value);
            let conflicts =
                touch.is_some_and(|touch| open.iter().any(|earlier| self.conflict(earlier, &touch)));
            if conflicts || (op == Op::Fence && !after_cut) {
                let cut = plain_cut(function, CutKind::Join, site);
                function[block].body.push(cut);
                open.clear();
            }
            after_cut = matches!(op, Op::Meet { .. });
            if after_cut {
                open.clear();
            }
            touch.inspect(|&touch| remember(open, touch));
            function[block].body.push(value);
        }
    }

    fn touch(&self, function: &Function, value: Value) -> Option<Touch> {
        let Instruction { op, ref args, .. } = function[value];
        let Access { space, element, offset, ordering } = as_access(op).access()?;
        let kind = match as_access(op) {
            Op::Load(_) => Kind::Read,
            Op::Store(_) => Kind::Write,
            _ => Kind::Atomic,
        };
        let is_shared = space == Space::Shared || (space == Space::Generic && self.generic_may_be_shared);
        let is_watched = is_shared || ordering != Ordering::Weak;
        let (start, alignment) =
            (i64::from(offset), 1 << function.possible_bits(args[0]).trailing_zeros().min(32));
        let place = Place { address: args[0], alignment, start, end: start + i64::from(element.bytes()) };
        let matters = is_watched || (self.has_volatile_pointer && space.has_host_addresses());
        matters.then_some(Touch { kind, space, is_watched, place: op.access().map(|_| place) })
    }

    fn conflict(&self, a: &Touch, b: &Touch) -> bool {
        let share_space = a.space == b.space || [a.space, b.space].contains(&Space::Generic);
        let commute = a.kind == b.kind && a.kind != Kind::Write;
        let is_signal = |touch: &Touch| touch.is_watched && touch.kind != Kind::Atomic;
        let may_talk = (a.is_watched && b.is_watched) || is_signal(a) || is_signal(b);
        let are_apart = a.place.zip(b.place).is_some_and(|(a, b)| self.are_apart(a, b));
        share_space && may_talk && !commute && !are_apart
    }

    /// Whether no lane touches at one place what another lane of its warp touches at the other.
    fn are_apart(&self, a: Place, b: Place) -> bool {
        let extent = a.end.max(b.end) - a.start.min(b.start);
        let gap = a.start.max(b.start) - a.end.min(b.end);
        let are_fields = gap >= 0 && extent <= a.alignment;
        let step_clear = match self.shapes[a.address] {
            Shape::Strided(stride) if !self.has_rows => {
                extent <= stride.abs() || gap >= stride.abs() * i64::from(WARP_SIZE - 1)
            }
            _ => false,
        };
        a.address == b.address && (are_fields || step_clear)
    }
}
