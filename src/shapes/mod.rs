//! How values and branches differ among threads that run together.
//!
//! Lanes that part at a branch are run in the [`Layout`]'s order: those bound for the later block *wait*
//! there. A block's parameters can stay uniform or strided only if no lanes arrive while others wait.
//! That one rule covers both joins and the exits of loops, and it is how the vectorizer emits code.

mod layout;
mod rules;
mod teams;

pub use layout::Layout;
pub use rules::linear_stride;

use crate::ir::*;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// What a value holds in the active lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Lane `i` holds a scalar *base* plus `i` times this, modulo the width of the type.
    Strided(i64),
    /// The same, with the number of the lane's team for `i`. There are several teams, and fewer than lanes.
    Teamed(Teams, i64),
    /// Probably strided like this, which is worth a test at run time.
    Likely(i64),
    Varying,
}

impl Shape {
    pub const UNIFORM: Shape = Shape::Strided(0);

    /// The stride, certain or not.
    pub fn stride(self) -> Option<i64> {
        match self {
            Shape::Strided(stride) | Shape::Likely(stride) => Some(stride),
            Shape::Teamed(..) | Shape::Varying => None,
        }
    }

    pub fn is_strided(self) -> bool {
        matches!(self, Shape::Strided(_))
    }

    /// Whether one scalar stands for all its lanes.
    pub fn has_base(self) -> bool {
        matches!(self, Shape::Strided(_) | Shape::Teamed(..))
    }

    /// The same stride, with no promise.
    pub fn weakened(self) -> Shape {
        self.stride().map_or(Shape::Varying, Shape::Likely)
    }

    /// The shape of a value that is one or the other. A uniform alternative is taken for the rare bound
    /// of a clamp.
    fn or(self, other: Shape) -> Shape {
        match (self.stride(), other.stride()) {
            _ if self == other => self,
            (Some(a), Some(b)) if a == b || b == 0 => Shape::Likely(a),
            (Some(0), Some(b)) => Shape::Likely(b),
            _ => Shape::Varying,
        }
    }
}

/// The threads that are compared.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Those of one lane group. `saved` has the likely stride of what some frame slots hold.
    Group { lanes: u32, saved: Option<&'a FxHashMap<i32, i64>> },
    /// Those of a whole block, for which only uniformity means anything.
    Block,
}

/// For decisions that are made before a region's width is known.
pub const TYPICAL_LANES: u32 = 8;

impl Scope<'_> {
    pub const TYPICAL_GROUP: Self = Scope::Group { lanes: TYPICAL_LANES, saved: None };
}

#[derive(Default)]
pub struct Shapes {
    shapes: SecondaryMap<Value, Option<Shape>>,
    /// The bits that each value's base may have, if it has one.
    base_bits: SecondaryMap<Value, u64>,
    /// The first position in the layout during which lanes may be waiting at each block.
    waits_from: SecondaryMap<Block, Option<usize>>,
    most_waiting: usize,
}

impl Shapes {
    pub fn new(function: &Function, layout: &Layout, scope: Scope) -> Self {
        let mut shapes = Self::default();
        if !matches!(scope, Scope::Group { lanes: 1, .. }) {
            while shapes.sweep(function, layout, scope) {}
        }
        shapes
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self[value] == Shape::UNIFORM
    }

    pub fn is_divergent(&self, terminator: &Terminator) -> bool {
        terminator.operand().is_some_and(|condition| !self.is_uniform(condition))
    }

    pub fn waits_from(&self, block: Block) -> Option<usize> {
        self.waits_from[block]
    }

    /// The most blocks at which lanes may be waiting at once.
    pub fn most_waiting(&self) -> usize {
        self.most_waiting
    }

    /// Whether lanes may arrive at the block while others wait there.
    pub fn merges(&self, layout: &Layout, block: Block) -> bool {
        self.waits_from[block]
            .is_some_and(|start| layout.sources(block).any(|from| start <= layout.position(from)))
    }

    /// Where lanes that have left a loop wait while the others go round again.
    pub fn waiting_exits(
        &self,
        function: &Function,
        layout: &Layout,
        header: Block,
    ) -> impl Iterator<Item = Block> {
        let start = layout.position(header);
        let exits = layout.exits(function, header).map(|(_, exit)| exit);
        exits.filter(move |&exit| self.waits_from[exit].is_some_and(|from| from <= start))
    }

    /// The bits that a value's base may have.
    pub fn base_bits(&self, function: &Function, value: Value) -> u64 {
        if function.is_literal(value) { function.possible_bits(value) } else { self.base_bits[value] }
    }

    /// Returns whether anything changed.
    fn sweep(&mut self, function: &Function, layout: &Layout, scope: Scope) -> bool {
        let mut changed = false;
        let mut waiting = BTreeSet::new();
        for (position, &block) in layout.order().iter().enumerate() {
            self.most_waiting = self.most_waiting.max(waiting.len());
            waiting.remove(&position);
            if layout.loops.is_header(block) {
                waiting.extend(self.waiting_exits(function, layout, block).map(|exit| layout.position(exit)));
            }
            let merges = self.merges(layout, block);
            for (index, &param) in function[block].params.iter().enumerate() {
                let args = layout.cfg.incoming(block).iter().map(|&edge| function.edge(edge).args[index]);
                let known = |arg| function.as_constant(arg).map(|_| Shape::UNIFORM).or(self.shapes[arg]);
                let shape = args.filter_map(known).reduce(Shape::or).unwrap_or(Shape::UNIFORM);
                self.base_bits[param] = function[param].ty.all_ones();
                changed |= self.widen(param, if merges { shape.weakened() } else { shape });
            }
            for &value in &function[block].body {
                let rules = rules::Rules { function, shapes: self, scope };
                let (shape, bits) = (rules.shape(value), rules.base_bits(value));
                self.base_bits[value] = bits;
                changed |= self.widen(value, shape);
            }

            let terminator = &function[block].terminator;
            let targets = || terminator.successors().map(|target| layout.position(target));
            let rival = targets().min().filter(|_| self.is_divergent(terminator));
            let Some(first) = waiting.first().copied().into_iter().chain(rival).min() else { continue };
            for target in targets().filter(|&target| target > first) {
                let exit = layout.order()[target];
                let start = layout
                    .loops
                    .left(block, exit)
                    .last()
                    .map_or(position + 1, |header| layout.position(header));
                if self.waits_from[exit].is_none_or(|known| start < known) {
                    self.waits_from[exit] = Some(start);
                    changed |= start <= position;
                }
                waiting.insert(target);
            }
        }
        // Without a loop, everything was known before it was needed.
        changed && layout.headers().next().is_some()
    }

    fn widen(&mut self, value: Value, shape: Shape) -> bool {
        let shape = self.shapes[value].map_or(shape, |old| old.or(shape));
        self.shapes[value].replace(shape) != Some(shape)
    }
}

impl std::ops::Index<Value> for Shapes {
    type Output = Shape;

    fn index(&self, value: Value) -> &Shape {
        self.shapes[value].as_ref().unwrap_or(&Shape::UNIFORM)
    }
}
