//! Proves that no lane touches at one access what another lane of its warp touches at a second.
//!
//! The distance between the two addresses is the difference of their [`Formula`]s. An unknown cancels if
//! all lanes have the same value of it at both accesses. Any other is taken to be any integer, which
//! leaves the distance known modulo a power of two. Every pair of lanes that can reach the accesses is
//! then tried. Bytes that differ modulo a power of two are different bytes.

use super::formula::{Facts, Formula, Formulas, Unknown};
use super::warps::Warps;
use crate::ir::*;
use crate::ptx::Axis;
use ptxaot_runtime::abi::WARP_SIZE;
use rustc_hash::FxHashMap;
use std::rc::Rc;

const LANES: usize = WARP_SIZE as usize;

/// How many dominators of an access are searched for the branches that lead to it.
const MAX_DOMINATORS: usize = 32;
/// How many `and`, `or` and `not` of a condition are looked through.
const LOGIC_DEPTH: u32 = 4;

/// One execution of an access.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Footprint {
    pub origin: Origin,
    pub offset: i32,
    pub bytes: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin {
    pub address: Value,
    pub block: Block,
    /// The outermost loop around the access that has started another trip since.
    pub repeated: Option<Block>,
}

/// What holds of the threads that reach a block.
struct Guard {
    /// For each warp, at least the lanes that do.
    lanes: Vec<u32>,
    /// Each is greater than their `%tid.x`.
    bounds: Vec<Unknown>,
}

/// From one lane's address to another lane's other address, it is one of `known` plus a multiple of `modulus`.
struct Distances {
    known: Vec<u32>,
    modulus: u64,
}

pub struct Overlaps<'a> {
    facts: &'a Facts<'a>,
    warps: Warps,
    formulas: Formulas<'a>,
    guards: FxHashMap<Block, Rc<Guard>>,
    distances: FxHashMap<[Origin; 2], Distances>,
}

impl<'a> Overlaps<'a> {
    pub fn new(facts: &'a Facts<'a>, warps: Warps) -> Self {
        let formulas = Formulas::new(facts, warps);
        Self { facts, warps, formulas, guards: FxHashMap::default(), distances: FxHashMap::default() }
    }

    pub fn are_apart(&mut self, earlier: Footprint, later: Footprint) -> bool {
        let origins = [earlier.origin, later.origin];
        if !self.distances.contains_key(&origins) {
            let distances = self.measure(origins);
            self.distances.insert(origins, distances);
        }
        let Distances { known, modulus } = &self.distances[&origins];
        let clears = |&distance: &u32| {
            let ahead =
                u64::from(distance.wrapping_add_signed(later.offset.wrapping_sub(earlier.offset))) % modulus;
            ahead >= earlier.bytes.into() && ahead + u64::from(later.bytes) <= *modulus
        };
        known.iter().all(clears) || self.are_whole_rows_apart(earlier, later)
    }

    /// The terms of the distance that do not cancel.
    fn remaining_terms(&mut self, [earlier, later]: [Origin; 2]) -> Vec<(Unknown, u32)> {
        let mut later_terms = self.formulas.of(later.address).terms;
        let mut remaining = Vec::new();
        for (unknown, coefficient) in self.formulas.of(earlier.address).terms {
            let cancelled =
                if self.is_steady(unknown, earlier) { later_terms.remove(&unknown) } else { None };
            remaining.push((unknown, cancelled.unwrap_or(0).wrapping_sub(coefficient)));
        }
        remaining.extend(later_terms);
        remaining.retain(|&(_, coefficient)| coefficient != 0);
        remaining
    }

    /// Whether all lanes have one value of an unknown, which they still have since the earlier access.
    fn is_steady(&self, unknown: Unknown, earlier: Origin) -> bool {
        unknown.is_uniform
            && earlier.repeated.is_none_or(|header| !self.facts.changes_in(header, unknown.value))
    }

    fn measure(&mut self, origins: [Origin; 2]) -> Distances {
        let terms = self.remaining_terms(origins);
        let zeros = terms.iter().map(|(unknown, coefficient)| unknown.zeros + coefficient.trailing_zeros());
        let modulus = 1 << zeros.fold(32, u32::min);
        let formulas = origins.map(|origin| self.formulas.of(origin.address));
        let guards = origins.map(|origin| self.guard(origin.block));

        let mut known = Vec::new();
        let mut previous = None;
        for warp in 0..guards[0].lanes.len() {
            let start = formulas[0].known(warp * LANES);
            let in_warp = |side: usize| -> [Option<u32>; LANES] {
                std::array::from_fn(|lane| {
                    let is_active = guards[side].lanes[warp] & 1 << lane != 0;
                    is_active.then(|| formulas[side].known(warp * LANES + lane).wrapping_sub(start))
                })
            };
            let [from, to] = [0, 1].map(in_warp);
            // Most warps repeat the pattern of the one before.
            if previous.replace([from, to]) == Some([from, to]) {
                continue;
            }
            for (lane, from) in from.into_iter().enumerate() {
                let others = to.iter().enumerate().filter(|&(other, _)| other != lane);
                known.extend(others.filter_map(|(_, &to)| Some(to?.wrapping_sub(from?))));
            }
        }
        known.sort_unstable();
        known.dedup();
        Distances { known, modulus }
    }

    /// Proves `a[x]` apart from `a[x + m * n]` for any `m`, where `x` is `%tid.x` and is below `n`: the indexes
    /// of two lanes then differ modulo `n`. That is a block-stride loop, or a step of a tree reduction. It
    /// takes for granted only that no index goes all the way round 32 bits.
    fn are_whole_rows_apart(&mut self, earlier: Footprint, later: Footprint) -> bool {
        let origins = [earlier.origin, later.origin];
        let [from, to] = origins.map(|origin| self.formulas.of(origin.address));
        let Some(stride) = self.stride(&from).filter(|&stride| self.stride(&to) == Some(stride)) else {
            return false;
        };
        let ahead = i64::from(to.known(0).wrapping_sub(from.known(0)) as i32) + i64::from(later.offset)
            - i64::from(earlier.offset);
        let extent = (ahead + i64::from(later.bytes)).max(earlier.bytes.into()) - ahead.min(0);
        let terms = self.remaining_terms(origins);
        if extent > stride.abs()
            || terms.iter().any(|&(_, coefficient)| i64::from(coefficient as i32) % stride != 0)
        {
            return false;
        }
        let guards = origins.map(|origin| self.guard(origin.block));
        // Where the row's length is a constant, no unknown stands for it.
        let row_bytes = stride * i64::from(self.warps.threads);
        match terms[..] {
            _ if terms.iter().all(|(unknown, _)| unknown.counts_rows) => true,
            _ if terms.iter().all(|&(_, coefficient)| i64::from(coefficient as i32) % row_bytes == 0) => true,
            [(bound, _)] => {
                self.is_steady(bound, earlier.origin)
                    && guards.iter().all(|guard| guard.bounds.contains(&bound))
            }
            _ => false,
        }
    }

    /// What the known part of a formula grows by with `%tid.x`, if that is constant and tells the lanes apart.
    fn stride(&self, formula: &Formula) -> Option<i64> {
        let step = |thread: usize| formula.known(thread).wrapping_sub(formula.known(thread - 1)) as i32;
        let mut steps = (1..self.warps.threads as usize).map(step);
        let first = steps.next().filter(|&first| first != 0 && self.warps.are_in_one_row())?;
        steps.all(|step| step == first).then_some(first.into())
    }

    fn guard(&mut self, block: Block) -> Rc<Guard> {
        if let Some(guard) = self.guards.get(&block) {
            return guard.clone();
        }
        let Facts { function, layout, .. } = self.facts;
        let mut guard = Guard { lanes: self.warps.lanes(), bounds: Vec::new() };
        for above in std::iter::successors(Some(block), |&it| layout.cfg.dominator(it)).take(MAX_DOMINATORS) {
            if let [edge] = layout.cfg.incoming(above)
                && let Terminator::Branch(condition, _) = function[edge.from].terminator
            {
                self.assume(&mut guard, condition, edge.index == 0, LOGIC_DEPTH);
            }
        }
        self.guards.entry(block).or_insert(Rc::new(guard)).clone()
    }

    /// Narrows a guard to the threads in which a condition has this outcome.
    fn assume(&mut self, guard: &mut Guard, condition: Value, outcome: bool, depth: u32) {
        use Condition::*;
        let formula = self.formulas.of(condition);
        if formula.terms.is_empty() {
            for thread in (0..self.warps.threads as usize).filter(|&it| (formula.known(it) != 0) != outcome) {
                guard.lanes[thread / LANES] &= !(1 << (thread % LANES));
            }
            return;
        }
        let Instruction { op, ref args, .. } = self.facts.function[condition];
        match (op, outcome) {
            (Op::Unary(Unary::Not), _) if depth > 0 => self.assume(guard, args[0], !outcome, depth - 1),
            (Op::Binary(Binary::And), true) | (Op::Binary(Binary::Or), false) if depth > 0 => {
                for &arg in args {
                    self.assume(guard, arg, outcome, depth - 1);
                }
            }
            (Op::Compare(LtSigned | LtUnsigned), true) => guard.bounds.extend(self.bound(args[0], args[1])),
            (Op::Compare(LeSigned | LeUnsigned), false) => guard.bounds.extend(self.bound(args[1], args[0])),
            _ => {}
        }
    }

    /// The unknown that `%tid.x` is below, if `lesser < greater` says so.
    fn bound(&mut self, lesser: Value, greater: Value) -> Option<Unknown> {
        let is_thread = self.facts.function[lesser].op == Op::Input(Input::Thread(Axis::X));
        self.formulas.of(greater).as_unknown().filter(|_| is_thread)
    }
}
