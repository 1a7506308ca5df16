//! Many blocks, many workers and many launching threads.

use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::{env, thread};

use ptxaot_runtime::abi::{CutKind, fault, needs};
use ptxaot_runtime::{ErrorCode, LaunchOptions};

use crate::kernel::Next::{Exit, Fail, Goto};
use crate::kernel::{Program, each};

/// Runs the tests that match `filter` in a process with this `PTXAOT_THREADS`, and returns what they print.
pub fn run_again(filter: &str, workers: &str) -> (bool, String) {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([filter, "--skip", "_in_a_new_process", "--nocapture"]).env("PTXAOT_THREADS", workers);
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

#[test]
fn one_worker_and_seven_in_a_new_process() {
    for workers in ["1", "7"] {
        let (passed, output) = run_again("grid::", workers);
        assert!(passed && output.contains("grid_sync_with_64_blocks ... ok"), "{output}");
    }
}

#[test]
fn a_bad_worker_count_in_a_new_process() {
    let (passed, output) = run_again("grid::every_block_runs_once", "many");
    assert!(
        !passed && output.contains("PTXAOT_THREADS must be a number from 1 to 4096, not `many`"),
        "{output}"
    );
}

#[test]
fn every_block_runs_once() {
    let program = Program::new(|t| t.finish(t.block() + u32::from(t.context.worker < t.context.workers)));
    assert_eq!(program.launch(&LaunchOptions::new([37, 11, 13], 1)).unwrap(), each(37 * 11 * 13, |i| i + 1));
}

/// Runs blocks whose loop passes a pace on each trip, and gives the worker and the block of each trip, in order.
fn paced_trips(blocks: u32, threads: u32, trips: u32) -> Vec<(u32, u32)> {
    let turns = Mutex::new(Vec::new());
    let program = Program::new(|t| {
        t.set(0, 0);
        Goto(1)
    })
    .cut(CutKind::Pace, &[], &[], |t| {
        if t.index == 0 {
            turns.lock().unwrap().push((t.context.worker, t.block()));
        }
        t.set(0, t.get(0) + 1);
        if t.get(0) < trips { Goto(1) } else { t.finish(t.block()) }
    });
    assert_eq!(
        program.launch(&LaunchOptions::new(blocks, threads)).unwrap(),
        each(blocks * threads, |i| i / threads)
    );
    turns.lock().unwrap().clone()
}

#[test]
fn blocks_that_pause_take_turns_with_their_neighbours() {
    let turns = Vec::from_iter(paced_trips(6, 512, 40).into_iter().map(|(_, block)| block));
    if ptxaot_runtime::engine::workers() == Ok(1) {
        // A multiprocessor holds four such blocks, so six make two convoys of three.
        let (first, second) = turns.split_at(3 * 40);
        assert_eq!(first[..3], [0; 3], "a loop may yet be short");
        assert_eq!(first[3 * 35..][..6], [0, 1, 2, 0, 1, 2]);
        assert_eq!(second[..6], [3, 4, 5, 3, 4, 5], "the loop is known to be long");
    }
}

#[test]
fn blocks_with_short_loops_never_pause() {
    let mut turns = paced_trips(30, 64, 10);
    turns.sort_by_key(|&(worker, _)| worker);
    assert_eq!(Vec::from_iter(turns.chunk_by(PartialEq::eq).map(<[_]>::len)), [10; 30]);
}

#[test]
fn a_block_may_wait_for_the_one_before() {
    let finished = AtomicU32::new(0);
    let program = Program::new(|_| Goto(1)).poll(|t| {
        let block = t.block();
        finished.compare_exchange(block, block + 1, AcqRel, Acquire).map_or(Goto(1), |place| t.finish(place))
    });
    assert_eq!(program.launch(&LaunchOptions::new(500, 1)).unwrap(), each(500, |i| i));
}

#[test]
fn a_block_may_work_while_it_waits_for_a_later_one() {
    let flag = AtomicBool::new(false);
    let program = Program::new(|t| {
        flag.fetch_or(t.block() == 63, Release);
        Goto(1)
    })
    .poll(|t| if flag.load(Acquire) { t.finish(1) } else { Goto(2) })
    .cut(CutKind::Pace, &[], &[], |_| Goto(1));
    assert_eq!(program.launch(&LaunchOptions::new(64, 1)).unwrap(), [1; 64]);
}

#[test]
fn a_block_may_wait_for_a_later_one_in_a_small_grid() {
    let flag = AtomicBool::new(false);
    let program = Program::new(|t| {
        flag.fetch_or(t.block() == 2, Release);
        Goto(1)
    })
    .poll(|t| if flag.load(Acquire) { t.finish(1) } else { Goto(1) });
    assert_eq!(program.launch(&LaunchOptions::new(3, 1)).unwrap(), [1; 3]);
}

/// The blocks count their own turns, so that a busy machine changes nothing.
#[test]
fn blocks_within_the_occupancy_are_soon_resident_together() {
    let (arrived, turns) = (AtomicU32::new(0), AtomicU32::new(0));
    let program = Program::new(|_| {
        arrived.fetch_add(1, Relaxed);
        Goto(1)
    })
    .poll(|t| {
        turns.fetch_add(1, Relaxed);
        if arrived.load(Relaxed) == 32 { t.finish(1) } else { Goto(1) }
    });
    assert_eq!(program.launch(&LaunchOptions::new(32, 1)).unwrap(), [1; 32]);
    if ptxaot_runtime::engine::workers() == Ok(1) {
        assert!(turns.load(Relaxed) < 5000, "{turns:?}");
    }
}

#[test]
fn code_with_large_frames_runs_from_a_small_stack() {
    let launch = || {
        let mut program = Program::new(|t| t.finish(std::hint::black_box(&mut [7_u8; 1 << 20])[9].into()));
        program.needs = needs::LARGE_FRAME;
        program.run(2)
    };
    let output = thread::Builder::new().stack_size(64 << 10).spawn(launch).unwrap().join().unwrap();
    assert_eq!(output.unwrap(), [7, 7]);
}

/// Follows cooperative groups: one thread of each block adds to the counter, and polls until its top bit flips.
#[test]
fn grid_sync_with_64_blocks() {
    const BLOCKS: u32 = 64;
    let counter = |env: &[u32; 32]| {
        let workspace = (u64::from(env[1]) << 32 | u64::from(env[2])) as *mut u32;
        // SAFETY: a cooperative launch has a workspace of two words.
        unsafe { AtomicU32::from_ptr(workspace.add(1)) }
    };
    let rounds = [const { AtomicU32::new(0) }; 3];
    let program = Program::new(|t| {
        t.set(0, 0);
        t.set(1, 0);
        Goto(1)
    })
    .barrier(0, 0, |t| {
        if t.index != 0 {
            return Goto(3);
        }
        rounds[t.get(0) as usize].fetch_add(1, Relaxed);
        let step = if t.block() == 0 { 0x8000_0000 - (BLOCKS - 1) } else { 1 };
        t.set(2, counter(&t.context.env).fetch_add(step, AcqRel));
        Goto(2)
    })
    .poll(|t| Goto(2 + ((t.get(2) ^ counter(&t.context.env).load(Acquire)) >> 31)))
    .barrier(0, 0, |t| {
        t.set(1, t.get(1) + rounds[t.get(0) as usize].load(Relaxed));
        t.set(0, t.get(0) + 1);
        if t.get(0) < 3 { Goto(1) } else { t.finish(t.get(1)) }
    });
    let output = program.launch(&LaunchOptions::new(BLOCKS, 40).cooperative(true)).unwrap();
    assert_eq!(output, [3 * BLOCKS; 40 * BLOCKS as usize]);
}

#[test]
fn a_failure_stops_blocks_that_poll_forever() {
    let program =
        Program::new(|t| if t.block() == 5 { Fail(fault::TRAP) } else { Goto(1) }).poll(|_| Goto(1));
    assert_eq!(
        program.launch(&LaunchOptions::new(8, 1).cooperative(true)).unwrap_err().code(),
        ErrorCode::Trap
    );
}

#[test]
fn threads_launch_at_once() {
    thread::scope(|scope| {
        for launcher in 1..=4 {
            scope.spawn(move || {
                let program = Program::new(move |t| t.finish(launcher));
                for _ in 0..200 {
                    assert_eq!(program.launch(&LaunchOptions::new(6, 2)).unwrap(), [launcher; 12]);
                }
            });
        }
    });
}

#[test]
fn launches_past_a_limit_are_refused() {
    for (options, message) in [
        (LaunchOptions::new([1, 0], 1), "the grid (1, 0, 1) is empty"),
        (
            LaunchOptions::new([1, 65536], 1),
            "the grid (1, 65536, 1) is past the limit of (2147483647, 65535, 65535)",
        ),
        (LaunchOptions::new(1, 1).stack_size(524_289), "a stack of 524289 bytes is past the limit of 524288"),
        (LaunchOptions::new(1, [33, 32]), "the block (33, 32, 1) has 1056 threads, and the limit is 1024"),
        (
            LaunchOptions::new(1, 1).dynamic_shared(230_000),
            "4096 static and 230000 dynamic bytes of shared memory are past the limit of 232448",
        ),
    ] {
        let error = Program::new(|_| Exit).launch(&options).unwrap_err();
        assert_eq!(error.code(), ErrorCode::InvalidConfiguration);
        assert_eq!(error.to_string(), format!("cannot launch kernel `k`: {message}"));
    }
}

#[cfg(unix)]
#[test]
fn a_forked_child_has_workers_of_its_own() {
    unsafe extern "C" {
        fn fork() -> i32;
        fn waitpid(process: i32, status: *mut i32, options: i32) -> i32;
        safe fn _exit(status: i32) -> !;
    }
    // Block 0 keeps its worker until block 1 has run on another.
    let meet = || {
        let arrived = AtomicU32::new(0);
        let program = Program::new(|t| {
            arrived.fetch_add(1, Relaxed);
            while arrived.load(Relaxed) < t.context.workers.min(2) {
                thread::yield_now();
            }
            t.finish(1)
        });
        program.launch(&LaunchOptions::new(2, 1)) == Ok(vec![1, 1])
    };
    assert!(meet());
    let mut status = -1;
    // SAFETY: the child only launches, which is what the runtime allows.
    unsafe {
        match fork() {
            0 => _exit((!meet()).into()),
            child => waitpid(child, &raw mut status, 0),
        };
    }
    assert_eq!(status, 0);
}
