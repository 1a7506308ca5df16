//! What each dissolved cut computes, in terms of [`Op::ReadLane`] and [`Op::Ballot`].

use crate::ir::*;
use CutKind::*;
use ptxaot_runtime::abi::{CutKind, WARP_SIZE};

const LANE_BITS: u32 = WARP_SIZE - 1;

pub fn can_expand(function: &Function, cut: Value) -> bool {
    let Op::Meet { kind, .. } = function[cut].op else { return false };
    matches!(kind, Join | WarpSync | ActiveMask | Elect | VoteAll | VoteAny | VoteUniform | VoteBallot)
        || matches!(kind, ShuffleUp | ShuffleDown | ShuffleButterfly | ShuffleIndex)
}

/// Replaces the cut that ends each of the blocks.
pub fn expand(function: &mut Function, cfg: &Cfg, blocks: &[Block]) {
    let mut replacements = Replacements::default();
    let b = Builder::new(function);
    for &block in blocks {
        let cut = b.function_mut()[block].body.pop().expect("a cut ends the block");
        let Instruction { op: Op::Meet { kind, .. }, args, site, .. } = b.instruction(cut) else {
            unreachable!("{cut} is no cut")
        };
        b.switch_to(block);
        b.set_site(site);
        b.emit(Op::WholeWarp, Type::VOID, &[]);
        let results = results(&b, kind, &args);

        let mut function = b.function_mut();
        let head = function[block].terminator.edges()[0].target;
        for value in std::mem::take(&mut function[head].body) {
            match function[value].op {
                Op::Output(index) => replacements.insert(value, results[usize::from(index)]),
                _ => function[head].body.push(value),
            }
        }
    }
    for &block in cfg.order() {
        b.function_mut().map_uses(block, |value| replacements.of(value));
    }
}

/// The operands and the results are those that [`CutKind`] lists.
fn results(b: &Builder, kind: CutKind, args: &[Value]) -> Vec<Value> {
    let members_for = |predicate| {
        let lanes = b.emit(Op::Ballot, Type::B32, &[predicate]);
        if b.function().is_present(args[0]) { b.and(lanes, args[0]) } else { lanes }
    };
    let members = || members_for(b.literal(Type::PRED, true));
    let ayes = || members_for(b.restored(args[1], Type::PRED));
    match kind {
        Join | WarpSync => Vec::new(),
        ActiveMask => vec![members()],
        VoteBallot => vec![ayes()],
        VoteAny => vec![b.storable(b.ne(ayes(), 0))],
        VoteAll => vec![b.storable(b.eq(ayes(), members()))],
        VoteUniform => {
            let ayes = ayes();
            vec![b.storable(b.or(b.eq(ayes, 0), b.eq(ayes, members())))]
        }
        Elect => {
            let leader = b.unary(Unary::TrailingZeros, members());
            vec![leader, b.storable(b.eq(b.input(Input::Lane, Type::B32), leader))]
        }
        _ => shuffle(b, kind, args[1], args[2], args[3]),
    }
}

/// As the manual defines `shfl.sync`, whose operand `c` has the clamp and the mask of a segment.
fn shuffle(b: &Builder, kind: CutKind, value: Value, distance: Value, c: Value) -> Vec<Value> {
    let lane = b.input(Input::Lane, Type::B32);
    let (distance, segment) = (b.and(distance, LANE_BITS), b.and(b.shr_unsigned(c, 8), LANE_BITS));
    let in_segment = |number| b.or(b.and(lane, segment), b.and(number, b.xor(segment, LANE_BITS)));
    let bound = in_segment(c);
    let source = match kind {
        ShuffleUp => b.sub(lane, distance),
        ShuffleDown => b.add(lane, distance),
        ShuffleButterfly => b.xor(lane, distance),
        _ => in_segment(distance),
    };
    let (lesser, greater) = if kind == ShuffleUp { (bound, source) } else { (source, bound) };
    let is_in_range = b.compare(Condition::LeSigned, lesser, greater);
    vec![
        b.emit(Op::ReadLane, Type::B32, &[value, b.select(is_in_range, source, lane)]),
        b.storable(is_in_range),
    ]
}
