//! Guesses which blocks of a region seldom run.
//!
//! A mathematical function has paths for infinities, NaNs and huge arguments, which are often longer than the usual one.
//! A division has one for numbers of over 32 bits. They go out of line, cost the usual path one test, and have no say in
//! the region's width.

use crate::ir::*;
use crate::shapes::Layout;
use cranelift_entity::EntitySet;
use ptxaot_runtime::abi::RoutineId;

/// A test of a magnitude against this or more looks for an exception. A sine's is the lowest, at 105,615.
const HUGE: f64 = 1e5;

/// How much logic is looked through.
const DEPTH: u32 = 3;

pub fn rare_blocks(function: &Function, layout: &Layout) -> EntitySet<Block> {
    let mut rare = EntitySet::new();
    for &block in &layout.order()[1..] {
        let is_seldom_taken = |edge: &Incoming| {
            let outcome = function[edge.from].terminator.operand().and_then(|condition| {
                // Compilers guard a division of 64-bit integers with a test, as most fit in 32 bits.
                let before_division =
                    outcome_for_short(function, condition).filter(|_| divides_longs(function, block));
                before_division.or_else(|| usual_outcome(function, condition, DEPTH))
            });
            // A loop that seems never to end may well be one that runs until its numbers blow up.
            let leaves_loop = layout.loops.left(edge.from, block).next().is_some();
            rare.contains(edge.from) || (outcome == Some(edge.index != 0) && !leaves_loop)
        };
        let mut ways_in =
            layout.cfg.incoming(block).iter().filter(|edge| !layout.cfg.dominates(block, edge.from));
        if ways_in.all(is_seldom_taken) || calls_back(function, block) {
            rare.insert(block);
        }
    }
    rare
}

/// Only the sanitizer's code does, where one of its tests has failed.
fn calls_back(function: &Function, block: Block) -> bool {
    let is_callback =
        |&value: &Value| matches!(function[value].op, Op::Routine { id: RoutineId::Callback, .. });
    function[block].body.iter().any(is_callback)
}

fn divides_longs(function: &Function, block: Block) -> bool {
    let mut instructions = function[block].body.iter().map(|&value| &function[value]);
    instructions.any(|it| it.ty == Type::B64 && matches!(it.op, Op::Binary(op) if op.is_division()))
}

/// What a test of a high word is if that word is zero.
fn outcome_for_short(function: &Function, condition: Value) -> Option<bool> {
    let Instruction { op: Op::Compare(test @ (Condition::Eq | Condition::Ne)), args, .. } =
        &function[condition]
    else {
        return None;
    };
    let Instruction { op: Op::Binary(Binary::And), args: masked, .. } = &function[args[0]] else {
        return None;
    };
    let constants = [masked[1], args[1]].map(|value| function.as_constant(value));
    (constants == [Some(!low_bits(32)), Some(0)]).then_some(*test == Condition::Eq)
}

/// What a condition is if its floats are ordinary numbers.
fn usual_outcome(function: &Function, condition: Value, depth: u32) -> Option<bool> {
    use FloatCondition::*;
    let Instruction { op, ref args, .. } = function[condition];
    let inner = |index: usize| usual_outcome(function, args[index], depth.checked_sub(1)?);
    let is_below = |lesser, greater| is_magnitude(function, args[lesser]) && is_huge(function, args[greater]);
    match op {
        Op::Unary(Unary::Not) => Some(!inner(0)?),
        Op::Binary(op @ (Binary::And | Binary::Or)) => {
            let (outcomes, decisive) = ([inner(0), inner(1)], op == Binary::Or);
            if outcomes.contains(&Some(decisive)) { Some(decisive) } else { outcomes[0].and(outcomes[1]) }
        }
        Op::FloatCompare(Unordered, _) => Some(false),
        Op::FloatCompare(condition, _) if is_below(0, 1) => Some(condition != Eq),
        Op::FloatCompare(condition, _) if is_below(1, 0) => Some(condition == Ne),
        _ => None,
    }
}

/// A program that compares a number itself with infinity often uses that to mean "none".
fn is_magnitude(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Float(Float::Abs, _))
}

fn is_huge(function: &Function, value: Value) -> bool {
    function.as_constant(value).is_some_and(|bits| match function[value].ty.bits() {
        64 => f64::from_bits(bits) >= HUGE,
        _ => f64::from(f32::from_bits(bits as u32)) >= HUGE,
    })
}
