//! Control flow under masks.
//!
//! Each path through the output knows which blocks of the source have lanes waiting, and always goes to
//! the first of them in the layout. So a uniform branch stays a branch, and the arms of a divergent one
//! run in turn, each skipped if it has no lanes.

use super::Vectorizer;
use crate::ir::*;
use cranelift_entity::SecondaryMap;
use std::collections::{BTreeMap, BTreeSet};

/// Blending this many lanes costs more than a test for whether there is anything to keep.
const LANES_WORTH_A_BLEND_TEST: u32 = 16;

/// The lanes that wait at a block, and the arguments that they brought.
#[derive(Clone)]
struct Arrival {
    mask: Value,
    args: Vec<Value>,
    is_occupied: bool,
}

/// By position in the layout.
type Waiting = BTreeMap<usize, Arrival>;

/// A block of the output that has no terminator yet.
#[derive(Clone)]
struct Path {
    end: Block,
    waiting: Waiting,
}

/// A loop of the output, whose parameters carry the arrivals at these positions.
struct OpenLoop {
    header: Block,
    carried: Vec<usize>,
}

#[derive(Default)]
struct Flow {
    /// The paths that go to each block of the source next.
    paths: SecondaryMap<Block, Vec<Path>>,
    masks: SecondaryMap<Block, Option<Value>>,
    loops: Vec<OpenLoop>,
}

impl Vectorizer<'_, '_> {
    pub(super) fn run(&mut self) {
        let mut flow = Flow::default();
        let start = Arrival { mask: self.mask, args: Vec::new(), is_occupied: true };
        self.proceed(&mut flow, Waiting::from([(0, start)]));
        for (position, &block) in self.layout.order().iter().enumerate() {
            if self.only_exits(block) {
                continue;
            }
            let follows_rare =
                self.layout.cfg.dominator(block).is_some_and(|above| self.rare.contains(above));
            let before_entry = self.b.function().blocks.len();
            let mut waiting = self.enter(&mut flow, block);
            let is_rare = self.rare.contains(block);
            let first_own = if follows_rare { before_entry } else { self.b.function().blocks.len() };
            if is_rare {
                self.b.function_mut()[self.b.block()].cold = true;
            }
            if self.layout.loops.is_header(block) {
                flow.loops.push(self.open_loop(block, &mut waiting));
            }
            let arrival = waiting.remove(&position).expect("every path to a block has lanes for it");
            for (&param, arg) in self.source[block].params.iter().zip(arrival.args) {
                self.values[param] = Some(arg);
            }
            self.mask = arrival.mask;
            flow.masks[block] = Some(arrival.mask);
            self.body(block);
            // What steers lanes between blocks also runs for those that skip this one.
            self.b.set_site(self.b.site().moved());
            self.leave(&mut flow, block, waiting);
            if is_rare {
                self.b.function_mut().blocks.values_mut().skip(first_own).for_each(|data| data.cold = true);
            }
        }
        let only_waits = self.layout.order().len() == 1 && self.source[self.source.entry].body.is_empty();
        self.group.close(&self.b, !only_waits);
    }

    /// Brings the paths to a block together, and sends on those that turn out to have no lanes for it.
    fn enter(&self, flow: &mut Flow, block: Block) -> Waiting {
        let (b, position) = (&self.b, self.layout.position(block));
        let known_mask = self.layout.fork_of(self.source, block).and_then(|fork| flow.masks[fork]);
        let has_lanes = |path: &Path| known_mask.is_some() || path.waiting[&position].is_occupied;
        let (mut sure, unsure): (Vec<_>, Vec<_>) =
            std::mem::take(&mut flow.paths[block]).into_iter().partition(has_lanes);
        if !unsure.is_empty() {
            let mut waiting = self.merge(unsure);
            let occupied = b.add_block();
            b.leave_if(b.ne(waiting[&position].mask, 0), occupied);
            sure.push(Path { end: occupied, waiting: waiting.clone() });
            waiting.remove(&position);
            self.proceed(flow, waiting);
        }
        let mut waiting = self.merge(sure);
        waiting.entry(position).and_modify(|arrival| arrival.mask = known_mask.unwrap_or(arrival.mask));
        waiting
    }

    fn merge(&self, mut paths: Vec<Path>) -> Waiting {
        let b = &self.b;
        if paths.len() == 1 {
            b.switch_to(paths[0].end);
            return std::mem::take(&mut paths[0].waiting);
        }
        let join = b.add_block();
        let mut passed = vec![Vec::new(); paths.len()];
        let mut merge_values = |values: Vec<Value>| {
            if values.iter().all(|&value| value == values[0]) {
                return values[0];
            }
            for (args, &value) in passed.iter_mut().zip(&values) {
                args.push(value);
            }
            b.add_param(join, b.ty(values[0]))
        };
        let positions: BTreeSet<usize> = paths.iter().flat_map(|path| path.waiting.keys().copied()).collect();
        let mut merged = Waiting::new();
        for position in positions {
            let empty = self.nobody_at(position);
            let arrivals = || paths.iter().map(|path| path.waiting.get(&position).unwrap_or(&empty));
            let mask = merge_values(arrivals().map(|arrival| arrival.mask).collect());
            let arg = |index: usize| merge_values(arrivals().map(|arrival| arrival.args[index]).collect());
            let args = (0..empty.args.len()).map(arg).collect();
            merged.insert(
                position,
                Arrival { mask, args, is_occupied: arrivals().all(|arrival| arrival.is_occupied) },
            );
        }
        for (path, args) in paths.iter().zip(passed) {
            b.switch_to(path.end);
            b.jump(join, &args);
        }
        b.switch_to(join);
        merged
    }

    fn nobody_at(&self, position: usize) -> Arrival {
        let params = &self.source[self.layout.order()[position]].params;
        let undefined = |&param: &Value| {
            let ty = self.source[param].ty;
            self.b.undefined(if self.shapes[param].has_base() { ty } else { ty.vector() })
        };
        Arrival {
            mask: self.b.constant(Type::B32, 0),
            args: params.iter().map(undefined).collect(),
            is_occupied: false,
        }
    }

    fn open_loop(&self, block: Block, waiting: &mut Waiting) -> OpenLoop {
        let b = &self.b;
        let exits =
            self.shapes.waiting_exits(self.source, self.layout, block).filter(|&exit| !self.only_exits(exit));
        let carried: BTreeSet<usize> =
            exits.chain([block]).map(|block| self.layout.position(block)).collect();
        let header = b.add_block();
        let mut initial = Vec::new();
        for &position in &carried {
            let arrival = waiting.entry(position).or_insert_with(|| self.nobody_at(position));
            for value in std::iter::once(&mut arrival.mask).chain(&mut arrival.args) {
                initial.push(std::mem::replace(value, b.add_param(header, b.ty(*value))));
            }
        }
        b.jump(header, &initial);
        b.switch_to(header);
        OpenLoop { header, carried: carried.into_iter().collect() }
    }

    fn leave(&self, flow: &mut Flow, block: Block, mut waiting: Waiting) {
        let (b, mask) = (&self.b, self.mask);
        match self.source[block].terminator {
            Terminator::Jump(ref edge)
                if self.layout.position(edge.target) <= self.layout.position(block) =>
            {
                let OpenLoop { header, carried } = flow.loops.pop().expect("a latch ends the innermost loop");
                self.arrive(&mut waiting, edge, mask, true);
                let arrivals = carried.iter().map(|position| &waiting[position]);
                let args = arrivals.flat_map(|arrival| std::iter::once(&arrival.mask).chain(&arrival.args));
                return b.jump(header, &args.copied().collect::<Vec<_>>());
            }
            Terminator::Jump(ref edge) => self.arrive(&mut waiting, edge, mask, true),
            Terminator::Branch(condition, ref edges) => {
                return self.branch(flow, block, condition, edges, waiting);
            }
            Terminator::Wait(cut) if self.region.is_unanimous => self.group.all_reach(b, cut),
            Terminator::Wait(cut) => self.group.some_reach(b, cut, mask),
            Terminator::Exit => {}
            Terminator::Fail(fault, site) => {
                b.function_mut()[b.block()].cold = true;
                return self.group.fail(b, fault, (self.line)(site), mask);
            }
            Terminator::Return(_) => unreachable!("linking leaves no returns"),
        }
        self.proceed(flow, waiting);
    }

    fn branch(&self, flow: &mut Flow, block: Block, condition: Value, edges: &[Edge; 2], waiting: Waiting) {
        let (b, mask) = (&self.b, self.mask);
        let mut follow = |from: Block, arrivals: &[(&Edge, Value, bool)]| {
            let mut waiting = waiting.clone();
            b.switch_to(from);
            for &(edge, mask, is_occupied) in arrivals {
                self.arrive(&mut waiting, edge, mask, is_occupied);
            }
            self.proceed(flow, waiting);
        };
        if self.shapes.is_uniform(condition) {
            let arms = [b.add_block(), b.add_block()];
            b.branch(self.form(condition), arms[0], arms[1]);
            for (arm, edge) in arms.into_iter().zip(edges) {
                follow(arm, &[(edge, mask, true)]);
            }
            return;
        }
        let after = b.site();
        b.set_site(self.source[condition].site);
        let bits = self.bits(condition);
        b.set_site(after);
        let masks = self.split_mask(bits);
        let is_rare = |edge: &Edge| self.rare.contains(edge.target) && !self.rare.contains(block);
        let leaves_loop = |edge: &Edge| self.layout.loops.left(block, edge.target).next().is_some();
        let Some(seldom) = edges.iter().position(is_rare).or_else(|| edges.iter().position(leaves_loop))
        else {
            return follow(b.block(), &[(&edges[0], masks[0], false), (&edges[1], masks[1], false)]);
        };
        // Most of the time no lane takes that edge, and then there is nothing to blend.
        let (some, none, usual) = (b.add_cold_block(), b.add_block(), 1 - seldom);
        b.branch(b.ne(masks[seldom], 0), some, none);
        follow(none, &[(&edges[usual], mask, true)]);
        follow(some, &[(&edges[seldom], masks[seldom], true), (&edges[usual], masks[usual], false)]);
    }

    /// Adds lanes to those that wait at an edge's target.
    fn arrive(&self, waiting: &mut Waiting, edge: &Edge, mask: Value, is_occupied: bool) {
        if self.only_exits(edge.target) {
            return;
        }
        let (b, position) = (&self.b, self.layout.position(edge.target));
        let pass = |(&param, &arg): (&Value, &Value)| match self.source[arg].op {
            Op::Undefined if !self.shapes[param].has_base() => b.undefined(self.source[arg].ty.vector()),
            _ if self.shapes[param].has_base() => self.form(arg),
            _ => self.vector(arg),
        };
        let args: Vec<Value> = self.source[edge.target].params.iter().zip(&edge.args).map(pass).collect();
        let Some(earlier) = waiting.get_mut(&position) else {
            waiting.insert(position, Arrival { mask, args, is_occupied });
            return;
        };
        let blended =
            || args.iter().zip(&earlier.args).map(|(&new, &old)| self.blend(mask, new, old)).collect();
        let is_cold = b.function()[b.block()].cold;
        earlier.args =
            if is_cold || earlier.is_occupied || args.len() as u32 * self.lanes < LANES_WORTH_A_BLEND_TEST {
                blended()
            } else {
                b.usually(b.eq(earlier.mask, 0), || args.clone(), blended)
            };
        earlier.mask = b.or(earlier.mask, mask);
        earlier.is_occupied |= is_occupied;
    }

    /// Lanes that go to such a block need not wait for it.
    fn only_exits(&self, block: Block) -> bool {
        let BlockData { body, terminator, .. } = &self.source[block];
        body.is_empty() && *terminator == Terminator::Exit && block != self.source.entry
    }

    /// Ends the current block of the output with a path to the first block that has lanes waiting.
    fn proceed(&self, flow: &mut Flow, waiting: Waiting) {
        match waiting.keys().next() {
            Some(&position) => {
                flow.paths[self.layout.order()[position]].push(Path { end: self.b.block(), waiting })
            }
            None => self.b.jump(self.group.done, &[]),
        }
    }
}
