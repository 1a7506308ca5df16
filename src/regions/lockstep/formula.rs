//! Writes a value as a number that is known for each thread, plus multiples of unknowns.
//!
//! A formula is exact in the low 32 bits, where sums and products do not depend on the higher ones, so
//! extensions and truncations change nothing. What depends only on the thread's index is evaluated for
//! every thread. Anything else becomes an unknown of its own, which claims nothing.

use super::warps::{Known, Warps};
use crate::ir::*;
use crate::ptx::Axis;
use crate::shapes::{Layout, Shapes};
use cranelift_entity::SecondaryMap;
use ptxaot_runtime::abi::WARP_SIZE;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::rc::Rc;

/// How many instructions back a formula looks.
const DEPTH: u32 = 48;
const MAX_TERMS: usize = 16;

#[derive(Clone)]
pub struct Formula {
    /// One number for each thread, or one for all.
    known: Rc<[u32]>,
    /// The coefficient of each unknown, which is not zero.
    pub terms: BTreeMap<Unknown, u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unknown {
    /// It changes only when this does.
    pub value: Value,
    /// Zero for the value itself. Others tell apart the unknowns that make up a block's parameter.
    pub part: usize,
    /// The same in the lanes of a warp that compute it together.
    pub is_uniform: bool,
    /// A multiple of `%ntid.x`.
    pub counts_rows: bool,
    /// How many of its low bits are clear.
    pub zeros: u32,
}

impl Formula {
    fn constant(number: u32) -> Self {
        Self { known: [number].into(), terms: BTreeMap::new() }
    }

    fn by_thread(known: Vec<u32>) -> Self {
        if known.iter().all(|&number| number == known[0]) {
            return Self::constant(known[0]);
        }
        Self { known: known.into(), terms: BTreeMap::new() }
    }

    pub fn known(&self, thread: usize) -> u32 {
        self.known[thread.min(self.known.len() - 1)]
    }

    fn as_constant(&self) -> Option<u32> {
        (self.terms.is_empty() && self.known.len() == 1).then(|| self.known[0])
    }

    /// The one unknown that it equals.
    pub fn as_unknown(&self) -> Option<Unknown> {
        let (&unknown, &coefficient) = self.terms.first_key_value()?;
        (self.terms.len() == 1 && coefficient == 1 && *self.known == [0]).then_some(unknown)
    }

    fn is_uniform(&self) -> bool {
        let is_flat = |warp: &[u32]| warp.iter().all(|&number| number == warp[0]);
        self.terms.keys().all(|unknown| unknown.is_uniform)
            && self.known.chunks(WARP_SIZE as usize).all(is_flat)
    }

    fn counts_rows(&self) -> bool {
        *self.known == [0] && self.terms.keys().all(|unknown| unknown.counts_rows)
    }

    /// `self + other * factor`
    fn plus(&self, other: &Self, factor: u32) -> Self {
        let threads = 0..self.known.len().max(other.known.len());
        let known = |thread| self.known(thread).wrapping_add(other.known(thread).wrapping_mul(factor));
        let mut sum = Self { terms: self.terms.clone(), ..Self::by_thread(threads.map(known).collect()) };
        for (&unknown, &coefficient) in &other.terms {
            let total = sum.terms.entry(unknown).or_default();
            *total = total.wrapping_add(coefficient.wrapping_mul(factor));
        }
        sum.terms.retain(|_, coefficient| *coefficient != 0);
        sum
    }

    fn times(&self, factor: u32) -> Self {
        Self::constant(0).plus(self, factor)
    }

    /// Adds some multiple of `step`, which the parameter decides.
    fn add_part(&mut self, like: Unknown, step: u32) {
        if step != 0 {
            let last =
                self.terms.keys().filter(|unknown| unknown.value == like.value).map(|it| it.part).max();
            self.terms.insert(Unknown { part: last.unwrap_or(0) + 1, ..like }, step);
        }
    }
}

/// A kernel before its cuts are added, and what holds of it in any block.
pub struct Facts<'a> {
    pub function: &'a Function,
    pub layout: &'a Layout,
    pub sites: &'a Sites,
    /// Compares the threads of a block.
    pub shapes: Shapes,
    pub homes: Homes,
    pub uses: SecondaryMap<Value, u32>,
}

impl Facts<'_> {
    /// Whether a value may differ from one trip of a loop to the next.
    pub fn changes_in(&self, header: Block, value: Value) -> bool {
        let is_inside =
            |value| self.homes[value].is_some_and(|home| self.layout.loops.contains(header, home));
        let Instruction { op, args, .. } = &self.function[value];
        is_inside(value) && (!op.is_pure() || args.iter().any(|&arg| is_inside(arg)))
    }
}

pub struct Formulas<'a> {
    facts: &'a Facts<'a>,
    warps: Warps,
    found: FxHashMap<Value, Formula>,
}

impl<'a> Formulas<'a> {
    pub fn new(facts: &'a Facts<'a>, warps: Warps) -> Self {
        Self { facts, warps, found: FxHashMap::default() }
    }

    pub fn of(&mut self, value: Value) -> Formula {
        self.within(value, DEPTH)
    }

    fn within(&mut self, value: Value, depth: u32) -> Formula {
        if let Some(formula) = self.found.get(&value) {
            return formula.clone();
        }
        let opaque = self.opaque(value, false, false);
        if depth == 0 {
            return opaque;
        }
        // This is what a cycle through a loop's parameter finds.
        self.found.insert(value, opaque.clone());
        let formula =
            self.derive(value, depth - 1).filter(|it| it.terms.len() <= MAX_TERMS).unwrap_or(opaque);
        self.found.insert(value, formula.clone());
        formula
    }

    fn opaque(&self, value: Value, is_uniform: bool, counts_rows: bool) -> Formula {
        let Facts { function, shapes, .. } = self.facts;
        let is_uniform = is_uniform || shapes.is_uniform(value);
        let zeros = function.possible_bits(value).trailing_zeros();
        let unknown = Unknown { value, part: 0, is_uniform, counts_rows, zeros };
        Formula { terms: [(unknown, 1)].into(), ..Formula::constant(0) }
    }

    fn derive(&mut self, value: Value, depth: u32) -> Option<Formula> {
        let function = self.facts.function;
        let Instruction { op, ty, ref args, .. } = function[value];
        match op {
            Op::Constant(bits) => return Some(Formula::constant(bits as u32)),
            Op::Input(input) => return self.input(value, input),
            Op::Parameter => return self.parameter(value, depth),
            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select => {}
            _ => return None,
        }
        let formulas: Vec<Formula> = args.iter().map(|&arg| self.within(arg, depth)).collect();
        let are_uniform = formulas.iter().all(Formula::is_uniform);
        let are_disjoint = || function.possible_bits(args[0]) & function.possible_bits(args[1]) == 0;
        match (op, &formulas[..]) {
            (Op::Unary(Unary::SignExtend | Unary::ZeroExtend | Unary::Truncate), [x]) => Some(x.clone()),
            (Op::Binary(Binary::Add), [x, y]) => Some(x.plus(y, 1)),
            (Op::Binary(Binary::Or), [x, y]) if are_disjoint() => Some(x.plus(y, 1)),
            (Op::Binary(Binary::Sub), [x, y]) => Some(x.plus(y, u32::MAX)),
            (Op::Binary(Binary::Shl), [x, y]) if let Some(count) = y.as_constant() => {
                Some(x.times(1u32.unbounded_shl(count % ty.bits())))
            }
            (Op::Binary(Binary::Mul), [x, y]) if let Some(factor) = y.as_constant() => Some(x.times(factor)),
            (Op::Binary(Binary::Mul), [x, y]) if let Some(factor) = x.as_constant() => Some(y.times(factor)),
            (Op::Binary(Binary::Mul), [x, y]) if !x.terms.is_empty() || !y.terms.is_empty() => {
                Some(self.opaque(value, are_uniform, x.counts_rows() || y.counts_rows()))
            }
            _ if args.iter().any(|&arg| function[arg].ty.bits() > 32) => None,
            _ if formulas.iter().all(|formula| formula.terms.is_empty()) => self.evaluate(value, &formulas),
            _ => Some(self.opaque(value, are_uniform, false)),
        }
    }

    fn input(&self, value: Value, input: Input) -> Option<Formula> {
        match self.warps.know(input) {
            Known::Constant(number) => Some(Formula::constant(number)),
            Known::ByThread(known) => Some(Formula::by_thread(known)),
            Known::SameInWarp => Some(self.opaque(value, true, input == Input::BlockSize(Axis::X))),
            Known::Nothing => None,
        }
    }

    /// Performs an instruction in each thread.
    fn evaluate(&self, value: Value, formulas: &[Formula]) -> Option<Formula> {
        let function = self.facts.function;
        let Instruction { op, ty, ref args, .. } = function[value];
        let in_thread = |thread| {
            let numbers = [0, 1, 2].map(|index| formulas.get(index).map_or(0, |it| it.known(thread).into()));
            evaluate(op, ty, function[args[0]].ty, &numbers[..args.len()])
        };
        let threads = 0..formulas.iter().map(|formula| formula.known.len()).max()?;
        let known = threads.map(|thread| Some(in_thread(thread)? as u32));
        Some(Formula::by_thread(known.collect::<Option<_>>()?))
    }

    fn parameter(&mut self, param: Value, depth: u32) -> Option<Formula> {
        let Facts { function, layout, homes, .. } = self.facts;
        let block = homes[param]?;
        let index = function[block].params.iter().position(|&other| other == param)?;
        let edges = layout.cfg.incoming(block).iter();
        let args: Vec<Value> = edges.map(|&edge| function.edge(edge).args[index]).collect();
        match args[..] {
            _ if function[param].ty == Type::PRED => None,
            [start, next] if layout.loops.is_header(block) => self.counter(param, start, next, depth),
            _ => self.choice(param, block, &args, depth),
        }
    }

    /// A loop's parameter that grows by sums is its start plus multiples of their terms.
    fn counter(&mut self, param: Value, start: Value, mut next: Value, depth: u32) -> Option<Formula> {
        let function = self.facts.function;
        let mut step = Formula::constant(0);
        for _ in 0..DEPTH {
            if next == param {
                break;
            }
            let Instruction { op: Op::Binary(Binary::Add), args, .. } = &function[next] else { return None };
            let side = args.iter().rposition(|&arg| self.facts.shapes.is_uniform(arg) && arg != param)?;
            step = step.plus(&self.within(args[side], depth), 1);
            next = args[1 - side];
        }
        if next != param || step.known.len() > 1 {
            return None;
        }
        let mut formula = self.within(start, depth);
        let trips = Unknown { value: param, part: 0, is_uniform: true, counts_rows: false, zeros: 0 };
        formula.add_part(trips, step.known[0]);
        for (&unknown, &coefficient) in &step.terms {
            formula.add_part(Unknown { value: param, ..unknown }, coefficient);
        }
        Some(formula)
    }

    /// Where paths meet, a parameter keeps what its arguments share. Each lane has its own multiple of the rest.
    fn choice(&mut self, param: Value, block: Block, args: &[Value], depth: u32) -> Option<Formula> {
        let Facts { layout, homes, shapes, .. } = self.facts;
        let formulas: Vec<Formula> = args.iter().map(|&arg| self.within(arg, depth)).collect();
        if shapes.is_uniform(param) && !formulas.iter().all(Formula::counts_rows) {
            return None;
        }
        // Lanes may leave a loop on different trips.
        let is_settled = |value: Value| {
            let left = homes[value].and_then(|home| layout.loops.left(home, block).last());
            left.is_none_or(|header| !self.facts.changes_in(header, value))
        };
        let mut shared = formulas.first()?.clone();
        shared.terms.retain(|unknown, coefficient| {
            is_settled(unknown.value) && formulas.iter().all(|it| it.terms.get(unknown) == Some(coefficient))
        });
        let is_uniform = shapes.is_uniform(param);
        let mut formula = shared.clone();
        for rest in formulas.iter().map(|formula| formula.plus(&shared, u32::MAX)) {
            let [distance] = *rest.known else { return None };
            formula.add_part(
                Unknown { value: param, part: 0, is_uniform, counts_rows: false, zeros: 0 },
                distance,
            );
            for (&unknown, &coefficient) in &rest.terms {
                formula.add_part(Unknown { value: param, is_uniform, ..unknown }, coefficient);
            }
        }
        Some(formula)
    }
}
