//! Descriptors: versions, variants and fixups.

use ptxaot_runtime::abi::{self, Fixup, Global, Slice, Variant};
use ptxaot_runtime::{ErrorCode, LaunchOptions};

use crate::kernel::Next::Exit;
use crate::kernel::{Program, descriptor, kernel, leak, module};

const FUTURE_FEATURE: u64 = 1 << 63;

#[test]
fn a_launch_takes_the_first_variant_that_suits() {
    let program = Program::new(|t| t.finish(0)).join(|t| t.finish(1)).join(|t| t.finish(2));
    let starting_at = |cut: usize| {
        let all = program.variant();
        Variant { cuts: Slice { data: all.cuts.data.wrapping_add(cut), len: 1 }, ..all }
    };
    let kernel = kernel(vec![
        Variant { cpu_features: FUTURE_FEATURE, ..starting_at(0) },
        Variant { row_multiple: 8, ..starting_at(1) },
        starting_at(2),
    ]);
    for (block, expected) in [([16, 2, 1], 1), ([13, 1, 1], 1), ([12, 2, 1], 2), ([12, 1, 2], 2)] {
        assert_eq!(
            program.launch_kernel(kernel, &LaunchOptions::new(1, block)).unwrap()[0],
            expected,
            "{block:?}"
        );
    }
}

#[test]
fn missing_cpu_features_are_an_error() {
    let program = Program::new(|_| Exit);
    let kernel = kernel(vec![Variant { cpu_features: FUTURE_FEATURE, ..program.variant() }]);
    let error = program.launch_kernel(kernel, &LaunchOptions::new(1, 1)).unwrap_err();
    assert_eq!(error.code(), ErrorCode::UnsupportedCpu);
    let expected =
        "cannot launch kernel `k`: it needs features that this CPU lacks: compile it again with `--cpu ";
    assert!(error.to_string().starts_with(expected), "{error}");
    assert_eq!(program.calls(), []);
}

#[test]
fn a_newer_object_is_refused() {
    let descriptor = descriptor(Vec::new());
    descriptor.version = abi::VERSION + 1;
    assert_eq!(module(descriptor).kernel("k").unwrap_err().code(), ErrorCode::IncompatibleObject);
}

#[test]
fn fixups_that_a_parent_process_had_begun_are_finished() {
    let (mut byte, descriptor) = (0, descriptor(Vec::new()));
    let target = std::ptr::without_provenance(0x77);
    descriptor.fixups = leak(vec![Fixup { place: &raw mut byte, target, addend: 0, first_byte: 0, size: 1 }]);
    descriptor.state = Box::leak(Box::new(((std::process::id() + 1) << 1 | 1).into()));
    module(descriptor).kernel("k").unwrap();
    assert_eq!(byte, 0x77);
}

#[test]
fn fixups_are_applied_once_before_a_look_up() {
    let mut bytes = [0xee_u8; 4];
    let place = bytes.as_mut_ptr();
    let descriptor = descriptor(Vec::new());
    descriptor.globals = leak(vec![Global { name: c"g".as_ptr(), address: place, size: 4 }]);
    let target = std::ptr::without_provenance(0x1122_3344_5566);
    descriptor.fixups =
        leak(vec![Fixup { place: place.wrapping_add(1), target, addend: -0x100, first_byte: 1, size: 2 }]);
    let module = module(descriptor);
    let variable = || module.global("g").unwrap().as_ptr().cast::<[u8; 4]>();
    // SAFETY: the variable is `bytes`.
    unsafe {
        assert_eq!(variable().replace([0; 4]), [0xee, 0x54, 0x44, 0xee]);
        assert_eq!(variable().read(), [0; 4]);
    }
}
