//! Proves that the two loops of an [`Unrolled`] do what the remainder's would, if it made all the trips.
//!
//! It is an induction over the trips of the main loop. One of those, and as many of the remainder's as it should stand
//! for, are [run](super::symbolic) from the same unknown state. They must have the same effects, and leave the same state.

use super::symbolic::{Atom, Executor, Sum};
use super::{Bound, Loop, Unrolled, with_constant};
use crate::ir::*;

/// Gives, for each parameter of the exit, the value of the remainder's loop that it gets in the end.
pub fn prove(function: &Function, unrolled: &Unrolled) -> Option<Vec<Value>> {
    let Unrolled { remainder, main, middle, .. } = unrolled;
    // The parameter of the remainder's loop that each of the middle block's hands on, whether or not it ran.
    let handed_on = |(before, after): (&Value, &Value)| {
        remainder.initial.iter().zip(&remainder.next).position(|pair| pair == (before, after))
    };
    let sources: Vec<usize> = unrolled
        .skip_remainder
        .args
        .iter()
        .zip(&remainder.exit.args)
        .map(handed_on)
        .collect::<Option<_>>()?;
    let source_of =
        |value: &Value| Some(sources[function[*middle].params.iter().position(|param| param == value)?]);
    let results: Vec<Value> = unrolled
        .skip_main
        .args
        .iter()
        .map(|arg| Some(remainder.next[source_of(arg)?]))
        .collect::<Option<_>>()?;

    let mut prover = Prover::new(function, unrolled);
    let (rest, trip) = (prover.rest.clone(), prover.executor.atom(Atom::Count("trip")));
    let (count, factor) = (prover.executor.get(unrolled.count), unrolled.factor as i64);
    prover.enter(remainder, &trip);
    prover.run(remainder.header);
    let makes_rest = prover.ends_at(remainder, &trip.offset(1), &rest);

    // The remainder's loop, from where this trip of the main one starts.
    let done = rest.plus(factor, &trip);
    prover.moments = (0..=factor).map(|more| done.offset(more)).chain([rest.clone()]).collect();
    prover.executor.take_trace();
    let before = prover.enter(remainder, &done);
    let mut after = before.clone();
    for _ in 0..factor {
        prover.assign(remainder.header, &after);
        prover.run(remainder.header);
        after = prover.executor.get_all(&remainder.next);
    }
    let expected = (prover.executor.take_trace(), prover.executor.get_all(&results));

    // Only the counters are known at the middle block. Any other parameter is an unknown of its own there.
    for (&param, &source) in function[*middle].params.iter().zip(&sources) {
        if let Some(counter) = prover.counter_at(remainder, source, &rest) {
            prover.executor.set(param, counter);
        }
    }
    prover.run(*middle);
    prover.run(main.preheader);
    let mut state = prover.enter(main, &trip);
    let mut carried = Vec::new();
    for index in (0..state.len()).filter(|&index| main.step(function, index).is_none()) {
        let source = source_of(&main.initial[index])?;
        state[index] = before[source].clone();
        carried.push((main.next[index], source));
    }
    prover.assign(main.header, &state);
    prover.run(main.header);

    let holds = makes_rest
        && prover.end.plus(-1, &prover.start).wrapped(Type::B32) == count
        && prover.is_skipped_below(&count, factor)
        && prover.ends_at(main, &done.offset(factor), &count)
        && carried.into_iter().all(|(next, source)| prover.executor.get(next) == after[source])
        && (prover.executor.take_trace(), prover.executor.get_all(&main.exit.args)) == expected;
    holds.then_some(results)
}

struct Prover<'a> {
    function: &'a Function,
    unrolled: &'a Unrolled,
    executor: Executor<'a>,
    rest: Sum,
    /// Numbers of trips that are known to be within the count.
    moments: Vec<Sum>,
    /// The count is the distance between these, so it is not zero, and no number between them has wrapped.
    start: Sum,
    end: Sum,
}

impl<'a> Prover<'a> {
    /// Runs up to the remainder's loop.
    fn new(function: &'a Function, unrolled: &'a Unrolled) -> Self {
        let mut executor = Executor::new(function);
        let rest = executor.atom(Atom::Count("rest"));
        executor.set(unrolled.rest, rest.clone());
        let [start, end] = unrolled.bounds.map(|bound| match bound {
            Bound::Value(value) => executor.get(value),
            Bound::Zero => Sum::default(),
        });
        for &value in function[unrolled.split].body.iter().chain(&function[unrolled.remainder.preheader].body)
        {
            if value != unrolled.rest && function[value].op.is_pure() {
                executor.run(value);
            }
        }
        Self { function, unrolled, executor, rest, moments: Vec::new(), start, end }
    }

    fn counter_at(&mut self, of: &Loop, index: usize, trips: &Sum) -> Option<Sum> {
        let (step, start) = (of.step(self.function, index)?, of.initial[index]);
        Some(self.executor.get(start).plus(step, trips).wrapped(self.function[start].ty))
    }

    /// Gives a loop's parameters their values after so many trips. Those that do not count are unknown.
    fn enter(&mut self, of: &Loop, trips: &Sum) -> Vec<Sum> {
        let params = &self.function[of.header].params;
        let at = |(index, &param)| {
            self.counter_at(of, index, trips).unwrap_or_else(|| self.executor.atom(Atom::Given(param)))
        };
        let state: Vec<Sum> = params.iter().enumerate().map(at).collect();
        self.assign(of.header, &state);
        state
    }

    fn assign(&mut self, block: Block, state: &[Sum]) {
        for (&param, sum) in self.function[block].params.iter().zip(state) {
            self.executor.set(param, sum.clone());
        }
    }

    /// An index is extended as its start is, which is how one loop may find an address that the other counts up to.
    fn run(&mut self, block: Block) {
        for &value in &self.function[block].body {
            let Instruction { op, ref args, .. } = self.function[value];
            if op == Op::Unary(Unary::SignExtend)
                && let Some(trips) = self.moment_of(args[0])
            {
                let is_zero = self.start == Sum::default();
                let start = if is_zero {
                    Sum::default()
                } else {
                    self.executor.result(value, vec![self.start.clone()])
                };
                self.executor.set(value, start.plus(1, &trips));
            } else {
                self.executor.run(value);
            }
        }
    }

    /// How far a value is past the start, if it is known to be no further than the end.
    fn moment_of(&mut self, value: Value) -> Option<Sum> {
        let distance = self.executor.get(value).plus(-1, &self.start).wrapped(Type::B32);
        self.moments.contains(&distance).then_some(distance)
    }

    /// Whether a loop that has just made `trips` goes on exactly if those are fewer than `total`. They are no more.
    fn ends_at(&mut self, of: &Loop, trips: &Sum, total: &Sum) -> bool {
        use Condition::*;
        let (test, goes_on_if) = of.test;
        let Instruction { op: Op::Compare(condition), ref args, .. } = self.function[test] else {
            return false;
        };
        let [x, y] = [0, 1].map(|index| self.executor.get(args[index]));
        match (condition, goes_on_if) {
            _ if self.function[args[0]].ty != Type::B32 => false,
            (Ne, true) | (Eq, false) => {
                let to_go = total.plus(-1, trips).wrapped(Type::B32);
                [x.plus(-1, &y), y.plus(-1, &x)]
                    .into_iter()
                    .any(|distance| distance.wrapped(Type::B32) == to_go)
            }
            (LtSigned, true) => {
                self.moment_of(args[0]).as_ref() == Some(trips)
                    && y == self.start.plus(1, total).wrapped(Type::B32)
            }
            _ => false,
        }
    }

    /// Whether the main loop is skipped exactly if the count, which is not zero, is below the factor.
    fn is_skipped_below(&mut self, count: &Sum, factor: i64) -> bool {
        let test = with_constant(self.function, self.unrolled.is_short, Op::Compare(Condition::LtUnsigned));
        test.is_some_and(|(tested, bound)| {
            let is_shifted_by = |shift: i64| {
                self.executor.get(tested) == count.offset(shift).wrapped(Type::B32)
                    && bound as i64 == factor + shift
            };
            self.function[tested].ty == Type::B32 && [-1, 0].into_iter().any(is_shifted_by)
        })
    }
}
