//! The order of regions within a block, and the groups that they get.

use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;

use ptxaot_runtime::abi::{WINDOW_ALIGN, fault};
use ptxaot_runtime::{Dim3, ErrorCode, LaunchOptions};

use crate::kernel::Next::{Exit, Fail, Goto};
use crate::kernel::{LOCAL_SIZE, Program, each};

#[test]
fn every_thread_runs_once_for_every_shape_and_lane_count() {
    let shapes =
        [[1, 1, 1], [31, 1, 1], [33, 1, 1], [1024, 1, 1], [1, 1024, 1], [7, 5, 3], [20, 9, 2], [48, 3, 1]];
    for block in shapes.map(Dim3::from) {
        for lanes in [1, 2, 4, 8, 16, 32] {
            let mut program = Program::new(|t| Goto(1 + u32::from(t.index % 3 == 0 || t.warp == 2)))
                .join(|t| t.finish(t.index))
                .join(|t| t.finish(t.index + 5000));
            program.cuts.iter_mut().for_each(|cut| cut.lanes = lanes);
            let expected =
                each(block.volume() as u32, |i| if i % 3 == 0 || i / 32 == 2 { i + 5000 } else { i });
            assert_eq!(program.run(block).unwrap(), expected, "{block} by {lanes}");
        }
    }
}

#[test]
fn the_lowest_cut_runs_first_and_gathers_its_threads() {
    let program = Program::new(|t| Goto([3, 2, 1, 1][t.index as usize % 4]))
        .join(|t| if t.warp == 0 { Goto(2) } else { Goto(3) })
        .join(|_| Goto(3))
        .join(|_| Goto(4))
        .join(|_| Exit);
    program.run(64).unwrap();
    assert_eq!(program.calls(), [(0, 64), (1, 32), (2, 32), (3, 64), (4, 64)]);
}

#[test]
fn slots_and_local_memory_outlive_a_divergent_loop() {
    let local = |t: &crate::kernel::Thread<'_>| t.context.local.wrapping_add((t.index * LOCAL_SIZE) as usize);
    let program = Program::new(|t| {
        t.set(0, t.index % 7);
        t.set(1, 0);
        // SAFETY: it is the thread's own window.
        unsafe { local(t).write_bytes(t.index as u8, LOCAL_SIZE as usize) };
        Goto(1)
    })
    .join(|t| {
        t.set(1, t.get(1) + t.get(0));
        t.set(0, t.get(0).wrapping_sub(1));
        Goto(if t.get(0) == u32::MAX { 2 } else { 1 })
    })
    // SAFETY: as above.
    .join(|t| t.finish(t.get(1) * 1000 + u32::from(unsafe { local(t).add(47).read() })));
    let expected = each(4 * 90, |i| [0, 1, 3, 6, 10, 15, 21][i as usize % 90 % 7] * 1000 + i % 90);
    assert_eq!(program.launch(&LaunchOptions::new(4, [10, 9])).unwrap(), expected);
}

#[test]
fn windows_are_aligned() {
    let program = Program::new(|t| {
        let windows = [t.context.shared, t.context.frames, t.context.local, t.context.params.cast_mut()];
        t.finish(windows.iter().filter(|window| window.addr() % WINDOW_ALIGN == 0).count() as u32)
    });
    assert_eq!(program.launch(&LaunchOptions::new(1, 1).dynamic_shared(13)).unwrap(), [4]);
}

/// Every thread but `setter` polls at cut 1, for a flag that `setter` raises at cut 2.
fn wait_for_flag(setter: u32) -> Program<'static> {
    Program::new(move |t| {
        t.shared(0).store(0, Relaxed);
        Goto(if t.index == setter { 2 } else { 1 })
    })
    .poll(|t| if t.shared(0).load(Relaxed) == 0 { Goto(1) } else { t.finish(1) })
    .join(|t| {
        t.shared(0).store(1, Relaxed);
        t.finish(1)
    })
}

#[test]
fn a_poller_lets_its_own_lanes_and_other_warps_run() {
    for setter in [5, 95] {
        assert_eq!(wait_for_flag(setter).run(96).unwrap(), [1; 96]);
    }
}

#[test]
fn pollers_at_different_cuts_take_turns() {
    let pass = |cut: u32| {
        move |t: &mut crate::kernel::Thread<'_>| match t.shared(0).load(Relaxed) {
            turn @ 10.. => t.finish(turn),
            turn => {
                t.shared(0).store(turn + u32::from(turn % 2 == t.index), Relaxed);
                Goto(cut)
            }
        }
    };
    let program = Program::new(|t| {
        t.shared(0).store(0, Relaxed);
        Goto(1 + t.index)
    });
    assert_eq!(program.poll(pass(1)).poll(pass(2)).run(2).unwrap(), [10, 10]);
}

#[test]
fn lockstep_holds_only_the_pollers_own_warp() {
    let mut program = Program::new(|t| {
        t.set(0, 0);
        Goto(if t.index < 4 { 1 } else { 2 })
    })
    .poll(|t| {
        t.set(0, t.get(0) + 1);
        Goto(if t.get(0) < 2 { 1 } else { 2 })
    })
    .join(|_| Exit);
    program.run(64).unwrap();
    assert_eq!(program.calls(), [(0, 64), (2, 60), (1, 4), (1, 4), (2, 4)]);
    program.lockstep = true;
    program.run(64).unwrap();
    assert_eq!(program.calls(), [(0, 64), (2, 32), (1, 4), (1, 4), (2, 32)]);
}

fn flushes() -> u32 {
    (black_box(black_box(f32::MIN_POSITIVE) / black_box(2.0)).to_bits() == 0).into()
}

#[test]
fn each_region_gets_its_own_subnormal_mode() {
    let record = |t: &crate::kernel::Thread<'_>| t.set(0, t.get(0) * 10 + flushes());
    let mut program = Program::new(|t| {
        t.set(0, 7);
        record(t);
        Goto(1 + t.index)
    })
    .join(|t| {
        record(t);
        Goto(2)
    })
    .join(|t| {
        record(t);
        t.finish(t.get(0))
    });
    (program.cuts[0].flush_subnormals, program.cuts[2].flush_subnormals) = (1, 1);
    assert_eq!(program.run(2).unwrap(), [7101, 711]);
    assert_eq!(flushes(), 0);
}

#[test]
fn a_fault_names_its_place_and_spoils_no_later_launch() {
    let program = Program::new(|t| match (t.context.block_index, t.index) {
        ([1, 2, 0], 13) => Fail(fault::TRAP),
        _ => Goto(1 + t.index % 2),
    })
    .join(|t| t.finish(1))
    .join(|t| t.finish(2));
    let error = program.launch(&LaunchOptions::new([2, 3], [5, 4])).unwrap_err();
    assert_eq!(error.code(), ErrorCode::Trap);
    assert_eq!(
        error.to_string(),
        "kernel `k` failed in block (1, 2, 0), thread (3, 2, 0), at PTX line 200: trap"
    );
    assert_eq!(program.run([5, 4]).unwrap(), each(20, |i| 1 + i % 2));
}

#[test]
fn each_fault_has_its_code() {
    for (fault, code) in
        [(fault::STACK_OVERFLOW, ErrorCode::StackOverflow), (fault::BAD_TARGET, ErrorCode::BadTarget)]
    {
        let program = Program::new(|t| Goto(1 + t.index)).join(|_| Exit).join(move |_| Fail(fault));
        assert_eq!(program.run(2).unwrap_err().code(), code);
    }
}
