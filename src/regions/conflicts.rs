//! Puts a cut between two accesses by which the lanes of a warp may talk without synchronizing.
//!
//! A region runs one lane group to its end before the next starts, which differs from lockstep only
//! where one lane writes what another reads or writes. Code for targets before sm_70 relies on lockstep
//! in shared memory. On any target, so does code that uses volatile accesses or fences.

use super::plain_cut;
use crate::ir::*;
use crate::ptx::{Axis, Ordering};
use crate::shapes::{Layout, Scope, Shape, Shapes};
use crate::span::Span;
use cranelift_entity::SecondaryMap;
use ptxaot_runtime::abi::{CutKind, WARP_SIZE};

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
    /// Unknown for an access of an earlier trip.
    place: Option<Place>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    address: Value,
    start: i64,
    end: i64,
    span: Span,
}

/// Returns whether the kernel may rely on its lanes keeping step.
pub fn separate_conflicts(function: &mut Function, layout: &Layout, lockstep: bool) -> bool {
    let ops: Vec<Op> = function.instructions(&layout.cfg).map(|value| function[value].op).collect();
    let is_volatile =
        |op: &Op| matches!(op, Op::Load(access) | Op::Store(access) if access.ordering != Ordering::Weak);
    if !lockstep && !ops.iter().any(|op| *op == Op::Fence || is_volatile(op)) {
        return false;
    }
    let finder = Finder {
        shapes: Shapes::new(function, layout, Scope::Group { lanes: WARP_SIZE, saved: None }),
        has_rows: ops.iter().any(|op| matches!(op, Op::Input(Input::Thread(Axis::Y | Axis::Z)))),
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
}

impl Finder {
    fn separate(&self, function: &mut Function, block: Block, open: &mut Vec<Touch>) {
        let mut after_cut = false;
        for value in std::mem::take(&mut function[block].body) {
            let Instruction { op, span, .. } = function[value];
            let touch = self.touch(function, value);
            let conflicts =
                touch.is_some_and(|touch| open.iter().any(|earlier| self.conflict(earlier, &touch)));
            if conflicts || (op == Op::Fence && !after_cut) {
                let cut = plain_cut(function, CutKind::Join, span);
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
        let Instruction { op, ref args, span, .. } = function[value];
        let Access { space, element, offset, ordering } = op.access()?;
        let kind = match op {
            Op::Load(_) => Kind::Read,
            Op::Store(_) => Kind::Write,
            _ => Kind::Atomic,
        };
        let is_shared = space == Space::Shared || (space == Space::Generic && self.generic_may_be_shared);
        let place = Place {
            address: args[0],
            start: offset.into(),
            end: i64::from(offset) + i64::from(element.bytes()),
            span,
        };
        (is_shared || ordering != Ordering::Weak).then_some(Touch { kind, space, place: Some(place) })
    }

    fn conflict(&self, earlier: &Touch, later: &Touch) -> bool {
        let share_space =
            earlier.space == later.space || [earlier.space, later.space].contains(&Space::Generic);
        let commute = earlier.kind == later.kind && earlier.kind != Kind::Write;
        let are_apart = earlier.place.zip(later.place).is_some_and(|(a, b)| self.are_apart(a, b));
        share_space && !commute && !are_apart
    }

    /// Whether no lane touches at one place what another lane of its warp touches at the other.
    fn are_apart(&self, a: Place, b: Place) -> bool {
        let Shape::Strided(stride) = self.shapes[a.address] else {
            return a.address == b.address && a.span == b.span;
        };
        let extent = a.end.max(b.end) - a.start.min(b.start);
        let gap = a.start.max(b.start) - a.end.min(b.end);
        let beyond_warp = !self.has_rows && gap >= stride.abs() * i64::from(WARP_SIZE - 1);
        a.address == b.address && (a.span == b.span || extent <= stride.abs() || beyond_warp)
    }
}
