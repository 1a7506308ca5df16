//! Runs straight code on unknowns. Two values that get the same [`Sum`] are equal, whatever the unknowns are.

use crate::ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// What a sum cannot see into.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Atom {
    /// A value of code that was not run.
    Given(Value),
    /// A small number that is not negative, and so is the same in any width.
    Count(&'static str),
    /// An operation on these arguments, of which the first has `operand_ty`. A load also depends on how many effects came before it.
    Result { op: Op, ty: Type, operand_ty: Option<Type>, args: Vec<Sum>, effects: usize },
}

/// A constant plus multiples of atoms, which are named by their numbers. It is taken modulo 2^64, until it is
/// [wrapped](Sum::wrapped) to its type.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Sum {
    constant: u64,
    terms: BTreeMap<usize, u64>,
}

impl Sum {
    pub fn constant(constant: u64) -> Self {
        Self { constant, terms: BTreeMap::new() }
    }

    /// This plus a multiple of another.
    pub fn plus(&self, factor: i64, other: &Sum) -> Self {
        let mut sum = self.clone();
        let add = |to: &mut u64, amount: u64| *to = to.wrapping_add(amount.wrapping_mul(factor as u64));
        add(&mut sum.constant, other.constant);
        for (&atom, &coefficient) in &other.terms {
            add(sum.terms.entry(atom).or_default(), coefficient);
        }
        sum.wrapped(Type::B64)
    }

    pub fn offset(&self, amount: i64) -> Self {
        self.plus(amount, &Sum::constant(1))
    }

    pub fn wrapped(mut self, ty: Type) -> Self {
        self.constant &= ty.all_ones();
        self.terms.retain(|_, coefficient| {
            *coefficient &= ty.all_ones();
            *coefficient != 0
        });
        self
    }
}

/// What code has done beside computing.
#[derive(Default, PartialEq, Eq)]
pub struct Trace {
    effects: Vec<Sum>,
    /// In any order, but any of them could fault.
    loads: FxHashSet<Sum>,
}

pub struct Executor<'a> {
    function: &'a Function,
    atoms: FxHashMap<Atom, usize>,
    values: FxHashMap<Value, Sum>,
    trace: Trace,
}

impl<'a> Executor<'a> {
    pub fn new(function: &'a Function) -> Self {
        Self { function, atoms: FxHashMap::default(), values: FxHashMap::default(), trace: Trace::default() }
    }

    pub fn take_trace(&mut self) -> Trace {
        std::mem::take(&mut self.trace)
    }

    pub fn atom(&mut self, atom: Atom) -> Sum {
        let next = self.atoms.len();
        Sum { constant: 0, terms: BTreeMap::from([(*self.atoms.entry(atom).or_insert(next), 1)]) }
    }

    pub fn get(&mut self, value: Value) -> Sum {
        let known = self.values.get(&value).cloned().or(self.function.as_constant(value).map(Sum::constant));
        known.unwrap_or_else(|| self.atom(Atom::Given(value)))
    }

    pub fn get_all(&mut self, values: &[Value]) -> Vec<Sum> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    pub fn set(&mut self, value: Value, sum: Sum) {
        self.values.insert(value, sum.wrapped(self.function[value].ty));
    }

    pub fn run(&mut self, value: Value) {
        let Instruction { op, ty, ref args, .. } = self.function[value];
        let constant = args.get(1).and_then(|&arg| self.function.as_constant(arg));
        let args = self.get_all(args);
        let sum = match (op, constant) {
            _ if ty == Type::PRED => self.result(value, args),
            (Op::Binary(Binary::Add), _) => args[0].plus(1, &args[1]),
            (Op::Binary(Binary::Sub), _) => args[0].plus(-1, &args[1]),
            (Op::Binary(Binary::Mul), Some(factor)) => Sum::default().plus(factor as i64, &args[0]),
            (Op::Binary(Binary::Shl), Some(count @ ..32)) => Sum::default().plus(1 << count, &args[0]),
            (Op::Unary(Unary::Not), _) => Sum::constant(u64::MAX).plus(-1, &args[0]),
            _ => self.result(value, args),
        };
        if op.has_effect() {
            self.trace.effects.push(sum.clone());
        } else if !op.is_pure() {
            self.trace.loads.insert(sum.clone());
        }
        self.set(value, sum);
    }

    /// What an instruction gives for these arguments.
    pub fn result(&mut self, value: Value, mut args: Vec<Sum>) -> Sum {
        let Instruction { mut op, ty, args: ref operands, .. } = self.function[value];
        let operand_ty = operands.first().map(|&first| self.function[first].ty);
        if let Some(access) = op.access_mut() {
            args[0] = args[0].offset(std::mem::take(&mut access.offset).into());
        }
        let effects = if op.is_pure() { 0 } else { self.trace.effects.len() };
        self.atom(Atom::Result { op, ty, operand_ty, args, effects })
    }
}
