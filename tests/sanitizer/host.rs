//! What lasts from one launch to the next, and what the seed decides.

use crate::buffer::Buffer;
use crate::{allocate, check, launch, load};
use ptxaot_compiler::{Instance, LaunchOptions, Sanitizer};
use std::collections::BTreeSet;
use std::thread;

const PTX: &str = "\
.version 8.0 .target sm_80 .address_size 64
.extern .func (.param .b64 pointer) malloc(.param .b64 size);
.global .u32 counter;
.entry increment(.param .u64 out) {
    .reg .b32 %v; .reg .b64 %out;
    ld.param.u64 %out, [out];
    ld.u32 %v, [%out]; add.u32 %v, %v, 1; st.u32 [%out], %v;
}
.entry keep_half_filled(.param .u64 out) {
    .reg .b64 %out, %p;
    ld.param.u64 %out, [out];
    call (%p), malloc, (8);
    st.u32 [%p], 7; st.u64 [%out], %p;
}
.entry copy_kept(.param .u64 out) {
    .reg .b32 %v; .reg .b64 %out, %p;
    ld.param.u64 %out, [out]; ld.u64 %p, [%out];
    ld.u32 %v, [%p]; st.u32 [%out+8], %v;
    ld.u32 %v, [%p+4]; st.u32 [%out+16], %v;
}
.entry take_tickets(.param .u64 out) {
    .reg .pred %odd; .reg .b32 %t, %v; .reg .b64 %out, %p;
    ld.param.u64 %out, [out];
    mov.u32 %t, %ctaid.x; mov.u32 %v, %tid.x; mad.lo.u32 %t, %t, 64, %v;
    mad.wide.u32 %p, %t, 2, %out;
    and.b32 %v, %t, 1; setp.ne.u32 %odd, %v, 0;
    @%odd bra ODD;
    atom.add.u32 %v, [%out], 1; st.u16 [%p+4], %v; ret;
ODD:
    atom.add.u32 %v, [%out], 1; st.u16 [%p+4], %v;
}
.entry meet(.param .u64 out) {
    .reg .pred %early; .reg .b32 %v; .reg .b64 %out;
    ld.param.u64 %out, [out];
    red.add.u32 [%out], 1;
WAIT:
    ld.relaxed.sys.u32 %v, [%out]; setp.lt.u32 %early, %v, 4; @%early bra WAIT;
}";

fn sanitized() -> (Sanitizer, Instance) {
    let sanitizer = Sanitizer::new(0);
    let instance = load(&check("host.ptx", PTX), &sanitizer);
    (sanitizer, instance)
}

/// The first report, without the kernel's name and place.
fn finding(instance: &Instance, kernel: &str, pointer: u64) -> Option<String> {
    let error = launch(instance, kernel, &LaunchOptions::new(1, 1), pointer).err()?;
    Some(error.to_string().split("\n\n").next().unwrap().splitn(3, ": ").last().unwrap().into())
}

#[test]
fn a_buffer_can_be_used_only_between_allocation_and_release() {
    let (sanitizer, instance) = sanitized();
    let by = "by block (0, 0, 0), thread (0, 0, 0), at PTX line 7";
    let mut buffer = Buffer::new(&[0; 4]);
    let address = buffer.address();
    let increment = || finding(&instance, "increment", address);
    let unknown = increment().unwrap();
    assert!(unknown.starts_with("out-of-bounds access\n  4-byte read at "), "{unknown}");
    for name in ["first", "second"] {
        sanitizer.allocated(name, address as usize..address as usize + 4);
        assert_eq!(increment(), None);
        sanitizer.released(address as usize);
        let access = format!("4-byte read at offset 0 of buffer `{name}` (4 bytes)");
        assert_eq!(
            increment().unwrap(),
            format!("use after free\n  {access}\n    {by}\n  freed by the host")
        );
    }
    assert_eq!(buffer.contents(), [2, 0, 0, 0]);
}

#[test]
fn a_variable_lives_as_long_as_its_module() {
    let (sanitizer, instance) = sanitized();
    let other = load(&check("other.ptx", PTX), &sanitizer);
    let counter = other.global("counter").unwrap().addr() as u64;
    assert_eq!(finding(&instance, "increment", counter), None);
    drop(other);
    assert_eq!(
        finding(&instance, "increment", counter).unwrap(),
        "use after free
  4-byte read at offset 0 of .global variable `counter` (4 bytes)
    by block (0, 0, 0), thread (0, 0, 0), at PTX line 7
  freed by the host, with its module"
    );
}

#[test]
fn the_heap_stays_undefined_between_launches() {
    let (sanitizer, instance) = sanitized();
    let mut out = allocate(&sanitizer, "out");
    assert_eq!(finding(&instance, "keep_half_filled", out.address()), None);
    assert_eq!(
        finding(&instance, "copy_kept", out.address()).unwrap(),
        "use of uninitialized memory
  an undefined value is stored at offset 16 of buffer `out` (1024 bytes)
    by block (0, 0, 0), thread (0, 0, 0), at PTX line 19
  it was read at offset 4 of a heap allocation (8 bytes)
    by block (0, 0, 0), thread (0, 0, 0), at PTX line 19
  allocated by kernel `keep_half_filled` in block (0, 0, 0), thread (0, 0, 0), at PTX line 12"
    );
    assert_eq!(out.contents()[8], 7);
}

#[test]
fn launches_from_several_threads_take_turns() {
    let (sanitizer, instance) = sanitized();
    let mut out = allocate(&sanitizer, "out");
    let address = out.address();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..50 {
                    assert_eq!(finding(&instance, "increment", address), None);
                }
            });
        }
    });
    assert_eq!(out.contents()[0], 200);
}

#[test]
fn launches_can_wait_for_each_other() {
    let (sanitizer, instance) = sanitized();
    let mut out = allocate(&sanitizer, "out");
    let address = out.address();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(finding(&instance, "meet", address), None));
        }
    });
    assert_eq!(out.contents()[0], 4);
}

#[test]
fn a_seed_fixes_the_order_of_blocks_warps_and_lanes() {
    let (sanitizer, instance) = sanitized();
    let tickets = |seed| {
        sanitizer.set_seed(seed);
        let mut out = allocate(&sanitizer, "out");
        launch(&instance, "take_tickets", &LaunchOptions::new(3, 64), out.address()).unwrap();
        Vec::from_iter(out.contents()[4..].iter().step_by(2).take(3 * 64).copied())
    };
    let runs: Vec<_> = (0..24).map(tickets).collect();
    assert_eq!(runs, Vec::from_iter((0..24).map(tickets)));
    for other in [1, 32, 64] {
        let orders = BTreeSet::from_iter(runs.iter().map(|tickets| tickets[0] < tickets[other]));
        assert_eq!(orders.len(), 2, "threads 0 and {other} always come in the same order");
    }
}

#[test]
fn what_the_host_is_refused_in_a_known_buffer_is_a_finding() {
    let sanitizer = Sanitizer::new(0);
    let start = allocate(&sanitizer, "out").address() as usize;
    sanitizer.refused_access(8..12, true);
    sanitizer.refused_free(8);
    sanitizer.refused_access(start..start + 1024, true);
    sanitizer.refused_access(start + 4..start + 1028, true);
    sanitizer.refused_free(start + 4);
    sanitizer.released(start);
    sanitizer.refused_access(start..start + 8, false);
    sanitizer.refused_free(start);
    assert_eq!(
        Vec::from_iter(sanitizer.take_findings().iter().map(ToString::to_string)).join("\n"),
        "error: out-of-bounds access
  1024-byte write at offset 4 of buffer `out` (1024 bytes)
    by the host
error: invalid free
  a free of offset 4 of buffer `out` (1024 bytes)
    by the host
error: use after free
  8-byte read at offset 0 of buffer `out` (1024 bytes)
    by the host
  freed by the host
error: double free
  a free of offset 0 of buffer `out` (1024 bytes)
    by the host
  freed by the host"
    );
}
