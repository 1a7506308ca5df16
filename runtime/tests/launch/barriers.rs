//! Named barriers.

use std::sync::atomic::Ordering::Relaxed;

use ptxaot_runtime::abi::CutKind::{BarrierAnd, BarrierArrive, BarrierOr, BarrierPopc, BarrierSync};
use ptxaot_runtime::{ErrorCode, LaunchOptions};

use crate::kernel::Next::{Exit, Goto};
use crate::kernel::{Program, TRUE, Thread, constant, each, slot};

#[test]
fn a_block_that_stays_together_calls_each_region_once() {
    let program = Program::new(|t| {
        t.shared(t.index).store(t.index + t.block(), Relaxed);
        Goto(1)
    })
    .barrier(0, 0, |t| t.finish(t.shared(99 - t.index).load(Relaxed)));
    assert_eq!(program.launch(&LaunchOptions::new(3, 100)).unwrap(), each(300, |i| 99 - i % 100 + i / 100));
    assert_eq!(program.calls(), [(0, 100), (1, 100)]);
}

#[test]
fn lanes_meet_from_different_cuts_and_wait_for_higher_ones() {
    let read = |t: &mut Thread<'_>| t.finish(t.shared(t.index ^ 33).load(Relaxed));
    let program = Program::new(|t| {
        t.shared(t.index).store(1, Relaxed);
        Goto(if t.index % 2 == 0 { 1 } else { 3 })
    })
    .barrier(0, 0, read)
    .barrier(0, 0, read)
    .join(|t| {
        t.shared(t.index).store(2, Relaxed);
        Goto(2)
    });
    assert_eq!(program.run(64).unwrap(), each(64, |i| 2 - i % 2));
}

#[test]
fn threads_that_exit_early_or_late_do_not_hold_a_barrier_up() {
    let program = Program::new(|t| match t.warp {
        0 => Exit,
        1 => Goto(2),
        _ => Goto(1 + t.lane % 2),
    })
    .barrier(3, 0, |t| t.finish(1))
    .join(|_| Exit);
    assert_eq!(program.run(128).unwrap(), each(128, |i| u32::from(i >= 64 && i % 2 == 0)));
    assert_eq!(program.calls(), [(0, 128), (2, 64), (1, 32)]);
}

#[test]
fn a_producer_and_a_consumer_alternate_while_a_third_warp_waits() {
    let program = Program::new(|t| {
        t.set(0, 0);
        t.set(1, 0);
        Goto([1, 3, 6][t.warp as usize])
    })
    .barrier(1, 64, |t| {
        t.set(1, t.get(1) * 10 + t.shared(0).load(Relaxed));
        t.set(0, t.get(0) + 1);
        Goto(2)
    })
    .cut(BarrierArrive, &[], &[constant(15), constant(64)], |t| Goto(if t.get(0) < 4 { 1 } else { 6 }))
    .join(|t| {
        t.set(0, t.get(0) + 1);
        t.shared(0).store(t.get(0), Relaxed);
        Goto(4)
    })
    .cut(BarrierArrive, &[], &[constant(1), constant(64)], |_| Goto(5))
    .barrier(15, 64, |t| Goto(if t.get(0) < 4 { 3 } else { 6 }))
    .barrier(0, 0, |t| t.finish(t.get(1) + t.shared(0).load(Relaxed)));
    assert_eq!(
        program.launch(&LaunchOptions::new(2, 96)).unwrap(),
        each(192, |i| if i % 96 < 32 { 1238 } else { 4 })
    );
}

#[test]
fn reductions_see_only_live_threads() {
    for (kind, ayes, expected) in [
        (BarrierPopc, 45, 35),
        (BarrierPopc, 70, 60),
        (BarrierAnd, 69, 0),
        (BarrierAnd, 70, TRUE),
        (BarrierOr, 10, 0),
        (BarrierOr, 11, TRUE),
    ] {
        let program = Program::new(move |t| {
            t.set(0, if t.index < ayes { TRUE } else { 0 });
            if t.index < 10 { Exit } else { Goto(1) }
        })
        .cut(kind, &[slot(1)], &[constant(0), constant(0), slot(0)], |t| t.finish(t.get(1)));
        assert_eq!(program.run(70).unwrap()[10..], [expected; 60], "{kind:?} of {ayes}");
    }
}

#[test]
fn numbers_and_counts_in_registers_pair_warps_up() {
    let program = Program::new(|t| {
        t.set(0, 4 + t.warp % 2);
        t.set(1, 64);
        t.set(2, if t.lane <= t.warp { TRUE } else { 0 });
        Goto(1)
    })
    .cut(BarrierPopc, &[slot(3)], &[slot(0), slot(1), slot(2)], |t| t.finish(t.get(3)));
    assert_eq!(program.run(128).unwrap(), each(128, |i| [1 + 3, 2 + 4][i as usize / 32 % 2]));
}

#[test]
fn an_exited_warp_makes_up_a_count_only_if_no_other_comes() {
    let program = Program::new(|t| if t.warp == 0 { Exit } else { Goto(t.warp) })
        .barrier(1, 64, |_| Exit)
        .join(|_| Goto(1));
    program.run(64).unwrap();
    assert_eq!(program.calls(), [(0, 64), (1, 32)]);
    program.run(96).unwrap();
    assert_eq!(program.calls(), [(0, 96), (2, 32), (1, 64)]);
}

#[test]
fn an_arrival_does_not_carry_over_to_the_next_block() {
    let program = Program::new(|t| if t.warp == 0 { Goto(1) } else { Exit })
        .cut(BarrierArrive, &[], &[constant(1), constant(128)], |_| Goto(2))
        .cut(BarrierPopc, &[slot(0)], &[constant(2), constant(32), constant(TRUE)], |t| t.finish(t.get(0)));
    assert_eq!(
        program.launch(&LaunchOptions::new(40, 33)).unwrap(),
        each(40 * 33, |i| 32 * u32::from(i % 33 < 32))
    );
}

#[test]
fn a_deadlock_names_the_lines() {
    let program = Program::new(|t| Goto(1 + t.warp % 2)).barrier(0, 0, |_| Exit).barrier(1, 0, |_| Exit);
    let error = program.run(96).unwrap_err();
    assert_eq!(error.code(), ErrorCode::Deadlock);
    assert_eq!(
        error.to_string(),
        "kernel `k` failed in block (0, 0, 0), thread (0, 0, 0), at PTX line 101: \
         deadlock: only 64 of 96 threads arrive at barrier 0; other threads wait at line 102"
    );
}

#[test]
fn a_count_past_the_block_is_a_deadlock() {
    let error = Program::new(|_| Goto(1)).barrier(2, 96, |_| Exit).run(64).unwrap_err();
    assert!(error.to_string().ends_with("only 64 of 96 threads arrive at barrier 2"), "{error}");
}

#[test]
fn undefined_operands_are_failures() {
    for (number, count, message) in [
        (16, 0, "there is no barrier 16: a block has 16"),
        (0, 48, "a barrier's thread count must be a multiple of 32, not 48"),
    ] {
        let program =
            Program::new(|_| Goto(1)).cut(BarrierSync, &[], &[constant(number), constant(count)], |_| Exit);
        let error = program.run(64).unwrap_err();
        assert_eq!(error.code(), ErrorCode::InvalidOperation);
        assert!(error.to_string().ends_with(&format!("at PTX line 101: {message}")), "{error}");
    }
}
