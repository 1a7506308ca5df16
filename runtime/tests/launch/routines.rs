//! The routines that regions call.

use ptxaot_runtime::ErrorCode;
use ptxaot_runtime::abi::{RoutineId, fault};

use crate::grid::run_again;
use crate::kernel::Next::Fail;
use crate::kernel::Program;

#[test]
fn printf_counts_its_arguments() {
    let mut program = Program::new(|t| {
        let (format, arguments) = (c"[thread %d has %.2e]\n", [t.index.into(), 5e-320_f64.to_bits()]);
        let count = t.call(RoutineId::Vprintf, [format.as_ptr() as u64, arguments.as_ptr() as u64, 0, 0]);
        t.finish(count as u32)
    });
    program.cuts[0].flush_subnormals = 1;
    assert_eq!(program.run(2).unwrap(), [2, 2]);
}

#[test]
fn printf_keeps_subnormals_in_a_new_process() {
    let (_, output) = run_again("routines::printf_counts", "1");
    assert!(output.contains("[thread 0 has 5.00e-320]\n[thread 1 has 5.00e-320]\n"), "{output}");
}

#[test]
fn the_first_failed_assertion_is_reported() {
    let program = Program::new(|t| {
        for condition in [c"i < n", c"second"] {
            let [condition, file, function] =
                [condition, c"k.cu", c"void k()"].map(|text| text.as_ptr() as u64);
            t.call(RoutineId::AssertFail, [condition, file, 12, function]);
        }
        Fail(fault::ASSERT)
    });
    let error = program.run(1).unwrap_err();
    assert_eq!(error.code(), ErrorCode::Assert);
    assert!(error.to_string().ends_with("line 200: k.cu:12: void k(): assertion `i < n` failed"), "{error}");
}

#[test]
fn a_wide_swap_on_the_heap_returns_the_old_value() {
    let program = Program::new(|t| {
        let address = t.call(RoutineId::Malloc, [16, 0, 0, 0]);
        let mut swap = |[low, high]: [u64; 2], new: [u64; 2], always| {
            let mut words = [address, low, high, new[0], new[1], always];
            t.call(RoutineId::CompareAndSwap128, [words.as_mut_ptr() as u64, 0, 0, 0]);
            [words[1], words[2]]
        };
        swap([9, 9], [1, 2], 1);
        let olds = [swap([1, 9], [3, 4], 0), swap([1, 2], [5, 6], 0), swap([9, 9], [7, 8], 1)];
        t.call(RoutineId::Free, [address, 0, 0, 0]);
        t.finish(olds.as_flattened().iter().fold(0, |digits, &word| digits * 10 + word as u32))
    });
    assert_eq!(program.run(1).unwrap(), [121256]);
}

#[test]
fn the_clock_advances() {
    let program = Program::new(|t| {
        let before = t.call(RoutineId::Clock, [0; 4]);
        std::thread::sleep(std::time::Duration::from_micros(1));
        let after = t.call(RoutineId::Clock, [0; 4]);
        t.finish((after >= before + 1000).into())
    });
    assert_eq!(program.run(1).unwrap(), [1]);
}
