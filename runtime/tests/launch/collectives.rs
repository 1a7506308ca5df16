//! Shuffles, votes, matches and reductions.

use ptxaot_runtime::ErrorCode;
use ptxaot_runtime::abi::CutKind::{self, *};
use ptxaot_runtime::abi::Operand;

use crate::kernel::Next::{Exit, Goto};
use crate::kernel::{FULL, Program, TRUE, constant, each, slot, wide_slot};

/// The source lane of CUDA's `__shfl*_sync` with a width, if it is in range.
fn source(kind: CutKind, lane: u32, b: u32, width: u32) -> Option<u32> {
    let (start, offset) = (lane - lane % width, lane % width);
    match kind {
        ShuffleUp => (offset >= b).then(|| lane - b),
        ShuffleDown => (offset + b < width).then_some(lane + b),
        ShuffleButterfly => Some(lane ^ b).filter(|&source| source < start + width),
        _ => Some(start + b % width),
    }
}

#[test]
fn shuffles_by_constants_and_by_registers_follow_cuda() {
    for kind in [ShuffleUp, ShuffleDown, ShuffleButterfly, ShuffleIndex] {
        for (width, b) in [1, 2, 4, 8, 16, 32].into_iter().flat_map(|width| (0..32).map(move |b| (width, b)))
        {
            let c = (32 - width) << 8 | if kind == ShuffleUp { 0 } else { 31 };
            let expected =
                each(64, |i| source(kind, i % 32, b, width).map_or(i, |lane| 1000 + i / 32 * 32 + lane));
            for operands in
                [[FULL, slot(0), constant(b + 32), constant(c)], [slot(1), slot(0), slot(2), slot(3)]]
            {
                let program = Program::new(|t| {
                    (0..).zip([t.index, u32::MAX, b, c]).for_each(|(slot, value)| t.set(slot, value));
                    Goto(1)
                })
                .cut(kind, &[slot(4), slot(5)], &operands, |t| t.finish(t.get(4) + (t.get(5) & 1000)));
                assert_eq!(program.run(64).unwrap(), expected, "{kind:?} by {b} in {width}");
            }
        }
    }
}

/// The two results of a collective among the lanes of `members`, while the others wait.
fn collective(kind: CutKind, members: u32, value: impl Fn(u32) -> u32 + Sync) -> [Vec<u32>; 2] {
    [1, 2].map(|result| {
        let program = Program::new(|t| {
            (0..).zip([value(t.lane), 77, 77]).for_each(|(slot, value)| t.set(slot, value));
            Goto(if members & 1 << t.lane != 0 { 1 } else { 2 })
        })
        .cut(kind, &[slot(1), slot(2)], &[constant(members), slot(0)], |_| Goto(2))
        .join(move |t| t.finish(t.get(result)));
        let output = program.run(32).unwrap();
        let (inside, outside): (Vec<_>, Vec<_>) =
            (0..).zip(output).partition(|(lane, _)| members & 1 << lane != 0);
        assert!(outside.iter().all(|&(_, value)| value == 77), "{kind:?} wrote to other lanes");
        inside.into_iter().map(|(_, value)| value).collect()
    })
}

#[test]
fn votes_count_members_alone() {
    for (ayes, members, expected) in [
        (0x0000_00f0, 0x0000_00f0, [TRUE, TRUE, TRUE, 0xf0]),
        (0xffff_ff0f, 0x0000_00f0, [0, 0, TRUE, 0]),
        (0x8000_0011, 0x8000_00f0, [0, TRUE, 0, 0x8000_0010]),
        (0x7fff_ffff, 0xffff_ffff, [0, TRUE, 0, 0x7fff_ffff]),
        (0xffff_ffff, 0xffff_ffff, [TRUE, TRUE, TRUE, 0xffff_ffff_u32]),
    ] {
        for (kind, expected) in [VoteAll, VoteAny, VoteUniform, VoteBallot].into_iter().zip(expected) {
            let [results, _] = collective(kind, members, |lane| (ayes >> lane & 1u32).wrapping_neg());
            assert!(results.iter().all(|&result| result == expected), "{kind:?} of {ayes:x}: {results:x?}");
        }
    }
}

#[test]
fn reductions_count_members_alone() {
    // Lanes hold -3, -2, ..., 28.
    for (kind, of_all, of_lanes_4_to_6, of_lanes_0_and_1) in [
        (ReduceAdd, 400, 6, -5),
        (ReduceMinSigned, -3, 1, -3),
        (ReduceMinUnsigned, 0, 1, -3),
        (ReduceMaxSigned, 28, 3, -2),
        (ReduceMaxUnsigned, -1, 3, -2),
        (ReduceAnd, 0, 0, -4),
        (ReduceOr, -1, 3, -1),
        (ReduceXor, -32, 0, 3),
    ] {
        for (members, expected) in [(u32::MAX, of_all), (0x70, of_lanes_4_to_6), (3, of_lanes_0_and_1)] {
            let [results, _] = collective(kind, members, |lane| lane.wrapping_sub(3));
            assert!(results.iter().all(|&result| result as i32 == expected), "{kind:?}: {results:?}");
        }
    }
}

#[test]
fn matches_and_elections() {
    assert_eq!(collective(MatchAny, 0x1f, |lane| lane % 3)[0], [9, 18, 4, 9, 18]);
    assert_eq!(collective(MatchAll, 0x30, |lane| lane / 2), [[0x30; 2], [TRUE; 2]]);
    assert_eq!(collective(MatchAll, 0x18, |lane| lane / 2), [[0; 2], [0; 2]]);
    assert_eq!(collective(Elect, 0x0c, |_| 0), [[2, 2], [TRUE, 0]]);
}

#[test]
fn a_match_compares_all_64_bits() {
    let program = Program::new(|t| {
        t.set_wide(0, u64::from(t.lane / 16) << 40);
        Goto(1)
    })
    .cut(MatchAny, &[slot(1)], &[FULL, wide_slot(0)], |t| t.finish(t.get(1)));
    assert_eq!(program.run(32).unwrap(), each(32, |i| 0xffff << (i / 16 * 16)));
}

#[test]
fn the_active_mask_has_the_lanes_that_came_together() {
    let program = Program::new(|t| Goto([1, 2, 3, 3][t.lane as usize % 4]))
        .join(|_| Goto(2))
        .cut(ActiveMask, &[slot(0)], &[Operand::NONE], |t| t.finish(t.get(0)))
        .join(|_| Exit);
    assert_eq!(
        program.run(38).unwrap(),
        each(38, |i| if i % 4 > 1 { 0 } else { [0x3333_3333, 0x33][i as usize / 32] })
    );
}

#[test]
fn lanes_at_one_cut_part_by_their_masks() {
    let program = Program::new(|t| {
        t.set(0, 0xff << (t.lane / 8 * 8));
        t.set(1, t.lane);
        Goto(1)
    })
    .cut(ReduceAdd, &[slot(2)], &[slot(0), slot(1)], |t| t.finish(t.get(2)));
    assert_eq!(program.run(32).unwrap(), each(32, |i| 28 + i / 8 * 64));
    assert_eq!(program.calls(), [(0, 32), (1, 32)]);
}

#[test]
fn lanes_shuffle_across_cuts_each_with_its_own_operands() {
    let program = Program::new(|t| {
        t.set(0, t.index);
        t.set(1, t.index + 100);
        Goto(if t.lane % 2 == 0 { 1 } else { 3 })
    })
    .cut(ShuffleButterfly, &[slot(2)], &[FULL, slot(0), constant(1), constant(31)], |t| t.finish(t.get(2)))
    .cut(ShuffleButterfly, &[slot(3)], &[FULL, slot(1), constant(3), constant(31)], |t| t.finish(t.get(3)))
    .join(|_| Goto(2));
    assert_eq!(program.run(64).unwrap(), each(64, |i| if i % 2 == 0 { (i ^ 1) + 100 } else { i ^ 3 }));
}

#[test]
fn members_that_exit_or_do_not_exist_are_not_awaited() {
    let program = Program::new(|t| Goto(if t.lane == 1 { 2 } else { 1 }))
        .cut(VoteBallot, &[slot(0)], &[FULL, constant(TRUE)], |t| t.finish(t.get(0)))
        .join(|_| Exit);
    assert_eq!(
        program.run(36).unwrap(),
        each(36, |i| if i % 32 == 1 { 0 } else { [!2, 0xd][i as usize / 32] })
    );
}

#[test]
fn members_that_never_come_are_a_deadlock_unless_in_lockstep() {
    let mut program = Program::new(|t| Goto(if (40..44).contains(&t.index) { 1 } else { 2 }))
        .cut(VoteBallot, &[slot(0)], &[FULL, constant(TRUE)], |t| t.finish(t.get(0)))
        .barrier(0, 0, |_| Exit);
    let error = program.run(64).unwrap_err();
    assert_eq!(error.code(), ErrorCode::Deadlock);
    assert_eq!(
        error.to_string(),
        "kernel `k` failed in block (0, 0, 0), thread (40, 0, 0), at PTX line 101: \
         deadlock: it waits for lanes of its warp that never come; other threads wait at line 102"
    );
    program.lockstep = true;
    assert_eq!(program.run(64).unwrap()[40..44], [0xf00; 4]);
}

#[test]
fn collectives_of_different_kinds_do_not_meet() {
    let program = Program::new(|t| Goto(1 + t.lane % 2)).cut(WarpSync, &[], &[FULL], |_| Exit).cut(
        VoteAny,
        &[slot(0)],
        &[FULL, constant(0)],
        |_| Exit,
    );
    assert_eq!(program.run(32).unwrap_err().code(), ErrorCode::Deadlock);
}

#[test]
fn a_matrix_operation_needs_a_full_warp() {
    let error = Program::new(|_| Goto(1)).cut(Matrix, &[], &[constant(0)], |_| Exit).run(20).unwrap_err();
    assert_eq!(error.code(), ErrorCode::InvalidOperation);
    assert!(error.to_string().ends_with("a matrix operation needs 32 lanes, but the warp has 20"), "{error}");
}
