//! Rolls up an unrolled loop again, in code for one lane.
//!
//! nvcc unrolls a loop by four or eight, and makes the trips that are left over in a loop of their own. Where each thread
//! loads its own count, as for the rows of a sparse matrix, a CPU mispredicts the ends of both. So the remainder's loop
//! now makes all the trips. It must come first, as below, and each loop must be one block.
//!
//! ```text
//! if start < end {
//! split:      count = end - start; rest = count & 3; if rest != 0 { remainder: `rest` trips }
//! middle:     if count >= 4 { main: four trips at a time }
//! }
//! exit:
//! ```

mod proof;
mod symbolic;

use crate::ir::*;

/// Keeps a step times a count far from overflow in 64 bits.
const MAX_STEP: u64 = 1 << 20;

/// How much arithmetic may lie between a count and its load.
const DEPTH: u32 = 4;

pub fn reroll_loops(function: &mut Function) -> bool {
    if function.lanes > 1 {
        return false;
    }
    let cfg = Cfg::new(function);
    let proved = |&block: &Block| {
        let unrolled = Unrolled::after(function, &cfg, block)?;
        proof::prove(function, &unrolled).map(|results| (unrolled, results))
    };
    let loops: Vec<_> = cfg.order().iter().filter_map(proved).collect();
    let b = Builder::new(function);
    for (unrolled, results) in &loops {
        unrolled.roll(&b, results);
    }
    !loops.is_empty()
}

/// A loop of one block, and the block that leads to it.
struct Loop {
    preheader: Block,
    header: Block,
    initial: Vec<Value>,
    next: Vec<Value>,
    /// It goes round again where this has that outcome.
    test: (Value, bool),
    exit: Edge,
}

impl Loop {
    /// Matches one that nothing else leads to.
    fn behind(function: &Function, cfg: &Cfg, edge: &Edge) -> Option<Self> {
        let preheader = edge.target;
        let Terminator::Jump(Edge { target: header, args: ref initial }) = function[preheader].terminator
        else {
            return None;
        };
        let Terminator::Branch(condition, ref edges) = function[header].terminator else { return None };
        let back = edges.iter().position(|edge| edge.target == header)?;
        let is_private =
            edge.args.is_empty() && (cfg.incoming(preheader).len(), cfg.incoming(header).len()) == (1, 2);
        is_private.then(|| Self {
            preheader,
            header,
            initial: initial.clone(),
            next: edges[back].args.clone(),
            test: (condition, back == 0),
            exit: edges[1 - back].clone(),
        })
    }

    /// What it adds to one of its parameters on each trip, if that is a modest constant.
    fn step(&self, function: &Function, index: usize) -> Option<i64> {
        let param = function[self.header].params[index];
        let (from, step) = with_constant(function, self.next[index], Op::Binary(Binary::Add))?;
        Some(function[param].ty.signed(step))
            .filter(|step| from == param && (1..=MAX_STEP).contains(&step.unsigned_abs()))
    }

    /// The index and the step of the counter with most uses, among those that no count takes round to a value again.
    fn busiest_counter(&self, function: &Function) -> Option<(usize, i64)> {
        let params = &function[self.header].params;
        let counters = (0..params.len()).filter_map(|index| Some((index, self.step(function, index)?)));
        let never_repeats =
            |&(index, step): &(usize, i64)| step.abs() == 1 || function[params[index]].ty == Type::B64;
        let uses =
            |&(index, _): &(usize, i64)| function.uses(self.header).filter(|&it| it == params[index]).count();
        counters.filter(never_repeats).max_by_key(uses)
    }
}

/// Code with the flow of an unrolled loop, whatever it computes.
struct Unrolled {
    /// The first is less than the second, as signed numbers of 32 bits.
    bounds: [Bound; 2],
    split: Block,
    count: Value,
    rest: Value,
    /// How many trips the main loop should stand for.
    factor: u64,
    skip_remainder: Edge,
    remainder: Loop,
    /// The index and the step of the remainder's parameter that is to end it.
    counter: (usize, i64),
    middle: Block,
    /// Where this is true, the main loop is skipped.
    is_short: Value,
    skip_main: Edge,
    main: Loop,
}

impl Unrolled {
    fn after(function: &Function, cfg: &Cfg, split: Block) -> Option<Self> {
        let Terminator::Branch(has_no_rest, [skip_remainder, to_remainder]) = &function[split].terminator
        else {
            return None;
        };
        let (rest, 0) = with_constant(function, *has_no_rest, Op::Compare(Condition::Eq))? else {
            return None;
        };
        let (count, mask @ (3 | 7)) = with_constant(function, rest, Op::Binary(Binary::And))? else {
            return None;
        };
        let middle = skip_remainder.target;
        let Terminator::Branch(is_short, [skip_main, to_main]) = &function[middle].terminator else {
            return None;
        };
        let (remainder, main) =
            (Loop::behind(function, cfg, to_remainder)?, Loop::behind(function, cfg, to_main)?);

        let is_closed = (remainder.exit.target, main.exit.target) == (middle, skip_main.target)
            && cfg.incoming(middle).len() == 2
            // Then nothing after the loops uses their values, but through the exit's parameters.
            && !cfg.dominates(middle, skip_main.target);
        let only_computes = [remainder.preheader, middle, main.preheader]
            .iter()
            .all(|&block| function[block].body.iter().all(|&value| function[value].op.is_pure()));
        let counter = remainder.busiest_counter(function)?;
        let bounds = bounds_on_entry(function, cfg, split).filter(|_| function[count].ty == Type::B32)?;
        (is_closed && only_computes && is_loaded(function, count, DEPTH)).then(|| Self {
            bounds,
            split,
            count,
            rest,
            factor: mask + 1,
            skip_remainder: skip_remainder.clone(),
            remainder,
            counter,
            middle,
            is_short: *is_short,
            skip_main: skip_main.clone(),
            main,
        })
    }

    /// The busiest counter ends the loop, so that the others may go.
    fn roll(&self, b: &Builder, results: &[Value]) {
        let Loop { preheader, header, ref initial, ref next, .. } = self.remainder;
        let (index, step) = self.counter;
        b.set_site(b.function()[self.count].site.moved());
        b.switch_to(self.split);
        b.jump(preheader, &[]);
        b.switch_to(preheader);
        let end = b.add(initial[index], b.mul(b.resize(self.count, b.ty(initial[index]), false), step));
        b.set_site(b.function()[self.remainder.test.0].site);
        b.switch_to(header);
        let exit = Edge { target: self.skip_main.target, args: results.to_vec() };
        b.branch(b.ne(next[index], end), Edge { target: header, args: next.clone() }, exit);
    }
}

#[derive(Clone, Copy)]
enum Bound {
    Value(Value),
    Zero,
}

/// What the only branch to a block says of two numbers.
fn bounds_on_entry(function: &Function, cfg: &Cfg, block: Block) -> Option<[Bound; 2]> {
    let &[Incoming { from, index }] = cfg.incoming(block) else { return None };
    let Instruction { op: Op::Compare(condition), ref args, .. } =
        function[function[from].terminator.operand()?]
    else {
        return None;
    };
    let (x, y) = (Bound::Value(args[0]), Bound::Value(args[1]));
    match (condition, index == 0) {
        _ if function[args[0]].ty != Type::B32 => None,
        (Condition::LtSigned, true) => Some([x, y]),
        (Condition::LeSigned, false) => Some([y, x]),
        (Condition::LtSigned, false) if function.as_constant(args[1]) == Some(1) => Some([Bound::Zero, x]),
        _ => None,
    }
}

/// Matches `x op constant`.
fn with_constant(function: &Function, value: Value, op: Op) -> Option<(Value, u64)> {
    let args = Some(&function[value].args).filter(|_| function[value].op == op)?;
    Some((args[0], function.as_constant(args[1])?))
}

fn is_loaded(function: &Function, value: Value, depth: u32) -> bool {
    match function[value].op {
        Op::Load(access) => !access.space.is_read_only() && access.space != Space::Uniforms,
        _ => depth > 0 && function[value].args.iter().any(|&arg| is_loaded(function, arg, depth - 1)),
    }
}
