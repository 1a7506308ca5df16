//! Races between tasks, and device memory that nobody has initialized.

use crate::buffer::Buffer;
use crate::{BUFFER_SIZE, check, load};
use ptxaot_compiler::{Instance, LaunchOptions, Policy, Sanitizer, Transfer};

const PTX: &str = "\
.version 8.0 .target sm_80 .address_size 64
.const .u32 factor;
.entry put(.param .u64 p) { .reg .b64 %p; ld.param.u64 %p, [p]; st.global.u32 [%p], 1; }
.entry get(.param .u64 p) { .reg .b64 %p; .reg .b32 %v; ld.param.u64 %p, [p]; ld.global.u32 %v, [%p]; }
.entry add(.param .u64 p) { .reg .b64 %p; ld.param.u64 %p, [p]; red.global.add.u32 [%p], 1; }
.entry scale(.param .u64 p) { .reg .b32 %v; ld.const.u32 %v, [factor]; }
.entry publish(.param .u64 p) {
    .reg .b64 %p; ld.param.u64 %p, [p]; st.global.u32 [%p], 1; st.release.gpu.u32 [%p+4], 1;
}
.entry consume(.param .u64 p) {
    .reg .b64 %p; .reg .b32 %v; ld.param.u64 %p, [p]; ld.acquire.gpu.u32 %v, [%p+4]; ld.global.u32 %v, [%p];
}
.entry consume_and_reset(.param .u64 p) {
    .reg .b64 %p; .reg .b32 %v; ld.param.u64 %p, [p]; ld.acquire.gpu.u32 %v, [%p+4]; ld.global.u32 %v, [%p];
    st.global.u32 [%p+4], 0;
}
.entry publish_and_poll(.param .u64 p) {
    .reg .b64 %p; .reg .b32 %v; ld.param.u64 %p, [p]; st.global.u32 [%p], 1; st.release.gpu.u32 [%p+4], 1;
    ld.acquire.gpu.u32 %v, [%p+4]; ld.acquire.gpu.u32 %v, [%p+4];
}
.entry ping(.param .u64 p) {
    .reg .b64 %p; .reg .b32 %v; .reg .pred %waits; ld.param.u64 %p, [p]; st.release.gpu.u32 [%p+4], 1;
    POLL: ld.acquire.gpu.u32 %v, [%p+8]; setp.eq.u32 %waits, %v, 0; @%waits bra POLL;
}
.entry pong(.param .u64 p) {
    .reg .b64 %p; .reg .b32 %v; .reg .pred %waits; ld.param.u64 %p, [p];
    POLL: ld.acquire.gpu.u32 %v, [%p+4]; setp.eq.u32 %waits, %v, 0; @%waits bra POLL;
    ld.global.u32 %v, [%p]; st.release.gpu.u32 [%p+8], 1;
}
.entry signal_then_idle(.param .u64 p) {
    .reg .b64 %p, %q; .reg .b32 %v; .reg .pred %waits; ld.param.u64 %p, [p]; ld.global.u64 %q, [%p+16];
    st.release.gpu.u32 [%p+4], 1; st.release.gpu.u32 [%q], 1;
    POLL: ld.acquire.gpu.u32 %v, [%q+4]; setp.eq.u32 %waits, %v, 0; @%waits bra POLL;
}
.entry await_idler(.param .u64 q) {
    .reg .b64 %q; .reg .b32 %v; .reg .pred %waits; ld.param.u64 %q, [q];
    POLL: ld.acquire.gpu.u32 %v, [%q]; setp.eq.u32 %waits, %v, 0; @%waits bra POLL;
}";

struct Device {
    sanitizer: Sanitizer,
    instance: Instance,
    buffers: Vec<Buffer>,
    tasks: u64,
}

impl Device {
    fn new() -> Self {
        let sanitizer = Sanitizer::new(0);
        Self {
            instance: load(&check("streams.ptx", PTX), &sanitizer),
            sanitizer,
            buffers: Vec::new(),
            tasks: 0,
        }
    }

    fn allocate(&mut self, name: &str, is_initialized: bool) -> usize {
        let start = self.buffers.push_mut(Buffer::new(&[0; BUFFER_SIZE])).address() as usize;
        match is_initialized {
            true => self.sanitizer.allocated(name, start..start + BUFFER_SIZE),
            false => self.sanitizer.allocated_uninitialized(name, start..start + BUFFER_SIZE),
        }
        start
    }

    fn submit(&mut self, after: &[u64]) -> u64 {
        self.tasks += 1;
        self.sanitizer.submitted(self.tasks, 0, after, false);
        self.tasks
    }

    fn run(&self, task: u64, kernel: &str, pointer: usize) {
        // SAFETY: the buffers live as long as the sanitizer.
        unsafe {
            self.instance.launch_task(task, kernel, &LaunchOptions::new(1, 1), &[&pointer.to_le_bytes()])
        }
        .unwrap();
    }

    fn launch(&mut self, after: &[u64], kernel: &str, pointer: usize) -> u64 {
        let task = self.submit(after);
        self.run(task, kernel, pointer);
        task
    }

    fn transfer(&mut self, after: &[u64], transfer: Transfer) -> u64 {
        let task = self.submit(after);
        self.sanitizer.transferred(task, transfer);
        task
    }

    /// After all that there has been.
    fn copy(&mut self, to: usize, from: usize, width: usize) {
        self.transfer(&[self.tasks], Transfer::Copy { rows: &[[to, from]], width });
    }

    fn reports(&self) -> String {
        Vec::from_iter(self.sanitizer.take_findings().iter().map(ToString::to_string)).join("\n")
    }
}

#[test]
fn a_race_has_one_report_whichever_task_runs_first() {
    for order in [[0, 1], [1, 0]] {
        let mut device = Device::new();
        let data = device.allocate("data", true);
        let tasks = [(device.submit(&[]), "put"), (device.submit(&[]), "get")];
        for (task, kernel) in order.map(|index| tasks[index]) {
            device.run(task, kernel, data + 8);
            device.sanitizer.awaited(&[task]);
        }
        assert_eq!(
            device.reports(),
            "error: data race between streams
  a read at offset 8 of buffer `data` (1024 bytes)
    by kernel `get`, at PTX line 4
  is not ordered after a write
    by kernel `put`, at PTX line 3"
        );
    }
}

#[test]
fn tasks_are_ordered_by_their_dependencies_and_by_the_host() {
    let mut device = Device::new();
    let data = device.allocate("data", true);
    let first = device.launch(&[], "put", data);
    let event = device.submit(&[first]);
    let readers = [(); 2].map(|()| device.launch(&[event], "get", data));
    let neighbour = device.launch(&[], "put", data + 4);
    device.sanitizer.awaited(&readers);
    assert_eq!(device.sanitizer.unawaited(0), [neighbour]);
    for _ in 0..2 {
        device.launch(&[], "add", data);
    }
    assert_eq!(device.reports(), "");
    device.launch(&[], "get", data + 4);
    assert!(device.reports().contains("a read at offset 4"));
}

#[test]
fn copies_fills_and_frees_race_too() {
    let mut device = Device::new();
    let (data, host) = (device.allocate("data", true), [0u8; 8].as_ptr().addr());
    let factor = device.instance.global("factor").unwrap().addr();
    let allocation = device.transfer(&[], Transfer::Allocation(data));
    device.launch(&[allocation], "put", data + 4);
    device.launch(&[], "scale", 0);
    for (transfer, what) in [
        (Transfer::Copy { rows: &[[host, data]], width: 4 }, None),
        (
            Transfer::Copy { rows: &[[host, data]], width: 5 },
            Some("a copy's read at offset 4 of buffer `data`"),
        ),
        (
            Transfer::Fill { rows: &[data + 7, data + 64], width: 1 },
            Some("a fill at offset 7 of buffer `data`"),
        ),
        (
            Transfer::Copy { rows: &[[factor, host]], width: 4 },
            Some("a copy's write at offset 0 of .const variable"),
        ),
        (Transfer::Free(data), Some("a free at offset 4 of buffer `data`")),
    ] {
        let task = device.transfer(&[allocation], transfer);
        device.sanitizer.awaited(&[task]);
        let reports = device.reports();
        assert!(what.map_or(reports.is_empty(), |what| reports.contains(what)), "{transfer:?}: {reports}");
    }
}

#[test]
fn tasks_that_signal_through_memory_are_trusted() {
    let mut device = Device::new();
    let data = device.allocate("data", true);
    device.launch(&[], "publish", data);
    let consumer = device.launch(&[], "consume", data);
    device.launch(&[consumer], "put", data);

    let producer = device.launch(&[], "put", data + 16);
    device.transfer(&[producer], Transfer::Fill { rows: &[data + 20], width: 4 });
    let wait = device.transfer(&[], Transfer::Wait(data + 20));
    device.launch(&[wait], "get", data + 16);
    assert_eq!(device.reports(), "");
}

#[test]
fn tasks_that_signal_still_race_with_others() {
    for kernels in
        [["put", "publish", "consume"], ["publish", "consume", "put"], ["publish", "put", "consume"]]
    {
        let mut device = Device::new();
        let data = device.allocate("data", true);
        for kernel in kernels {
            device.launch(&[], kernel, data);
        }
        let reports = device.reports();
        let counts = ["`put`", "`publish`", "`consume`"].map(|name| reports.matches(name).count());
        assert_eq!(counts, [2, 1, 1], "{reports}");
    }
}

#[test]
fn a_signal_orders_what_follows_its_reader_whichever_ends_first() {
    let mut device = Device::new();
    let data = device.allocate("data", true);
    let producer = device.submit(&[]);
    let consumer = device.launch(&[], "consume", data);
    device.launch(&[consumer], "put", data);
    device.run(producer, "publish", data);
    assert_eq!(device.reports(), "");
}

#[test]
fn a_producer_may_poll_its_own_flag() {
    let mut device = Device::new();
    let data = device.allocate("data", true);
    device.launch(&[], "publish_and_poll", data);
    device.launch(&[], "consume", data);
    assert_eq!(device.reports(), "");
}

#[test]
fn a_consumer_may_reset_its_flag() {
    let mut device = Device::new();
    let data = device.allocate("data", true);
    device.launch(&[], "publish", data);
    device.launch(&[], "consume_and_reset", data);
    assert_eq!(device.reports(), "");
}

#[test]
fn a_signal_counts_while_its_kernel_still_runs() {
    let mut device = Device::new();
    let data = device.allocate("data", true);
    let producer = device.launch(&[], "put", data);
    let tasks = [(device.submit(&[producer]), "ping"), (device.submit(&[]), "pong")];
    let instance = &device.instance;
    std::thread::scope(|scope| {
        for (task, kernel) in tasks {
            let (options, pointer) = (LaunchOptions::new(1, 1), data.to_le_bytes());
            // SAFETY: the buffer outlives the scope.
            scope
                .spawn(move || unsafe { instance.launch_task(task, kernel, &options, &[&pointer]) }.unwrap());
        }
    });
    assert_eq!(device.reports(), "");
    device.launch(&[], "get", data + 4);
    assert!(device.reports().contains("by kernel `ping`"));
}

#[test]
fn a_signal_outlasts_the_turn_in_which_it_was_given() {
    let mut device = Device::new();
    let [data, gate] = ["data", "gate"].map(|name| device.allocate(name, true));
    // SAFETY: the buffer is aligned and alive, and no kernel runs yet.
    unsafe { ((data + 16) as *mut usize).write(gate) };
    let producer = device.launch(&[], "put", data);
    let [idler, watcher, consumer] = [&[producer][..], &[], &[]].map(|after| device.submit(after));
    let opener = device.submit(&[consumer, watcher]);
    let run = |task, kernel, pointer: usize| {
        let (instance, options) = (&device.instance, LaunchOptions::new(1, 1));
        // SAFETY: the buffers outlive the scope.
        unsafe { instance.launch_task(task, kernel, &options, &[&pointer.to_le_bytes()]) }.unwrap();
    };
    std::thread::scope(|scope| {
        scope.spawn(|| run(idler, "signal_then_idle", data));
        run(watcher, "await_idler", gate);
        // The idler has now signalled, and in its further turns it uses only the gate.
        (0..50).for_each(|_| device.sanitizer.released(0));
        run(consumer, "consume", data);
        run(opener, "publish", gate);
    });
    assert_eq!(device.reports(), "");
}

#[test]
fn a_suppressed_variable_hides_no_race_on_its_neighbour() {
    let ptx = ".version 8.0 .target sm_80 .address_size 64
        .const .u32 a, b;
        .entry get() {
            .reg .pred %first; .reg .b32 %t, %a, %b, %p, %v;
            mov.u32 %t, %tid.x; setp.eq.u32 %first, %t, 0; mov.u32 %a, a; mov.u32 %b, b;
            selp.u32 %p, %a, %b, %first; ld.const.u32 %v, [%p];
        }";
    for (known, open) in [("a", "b"), ("b", "a")] {
        let policy = Policy::default().suppressions(format!("races:{known}").parse().unwrap());
        let sanitizer = Sanitizer::with_policy(policy);
        let instance = load(&check("k.ptx", ptx), &sanitizer);
        let [a, b] = ["a", "b"].map(|name| instance.global(name).unwrap().addr());
        assert_eq!(a + 4, b);
        (1..=2).for_each(|task| sanitizer.submitted(task, 0, &[], false));
        sanitizer.transferred(1, Transfer::Fill { rows: &[a, b], width: 4 });
        // SAFETY: it uses only its module's variables.
        assert!(!unsafe { instance.launch_task(2, "get", &LaunchOptions::new(1, 2), &[]) }.unwrap());
        let finding = sanitizer.take_findings().into_iter().find(|it| !it.is_suppressed).unwrap();
        assert!(finding.to_string().contains(&format!("offset 0 of .const variable `{open}`")), "{finding}");
    }
}

#[test]
fn a_new_buffer_does_not_race_with_one_that_had_its_addresses() {
    let mut device = Device::new();
    let data = device.allocate("old", true);
    device.launch(&[], "put", data);
    device.sanitizer.released(data);
    device.sanitizer.allocated("new", data..data + 4);
    device.launch(&[], "put", data);
    assert_eq!(device.reports(), "");
}

#[test]
fn undefined_bytes_are_followed_through_copies_and_fills() {
    let mut device = Device::new();
    let ([a, b], host) =
        (["a", "b"].map(|name| device.allocate(name, false)), [0u8; BUFFER_SIZE].as_ptr().addr());
    device.transfer(&[], Transfer::Fill { rows: &[a], width: 4 });
    device.copy(a + 4, host, 4);
    device.launch(&[device.tasks], "put", a + 8);
    device.copy(b, host, BUFFER_SIZE);
    device.copy(b, a, 16);
    for offset in [0, 4, 8, 16] {
        device.launch(&[device.tasks], "add", b + offset);
    }
    device.launch(&[device.tasks], "get", b + 12);
    device.copy(host, a, BUFFER_SIZE);
    assert_eq!(device.reports(), "");

    device.launch(&[device.tasks], "add", b + 12);
    device.copy(host, a + 12, 8);
    assert_eq!(
        device.reports(),
        "error: kernel `add` failed in block (0, 0, 0), thread (0, 0, 0), at PTX line 5: use of uninitialized memory
  an undefined value is stored at offset 12 of buffer `b` (1024 bytes)
    by block (0, 0, 0), thread (0, 0, 0), at PTX line 5
  it was read at offset 12 of buffer `b` (1024 bytes)
    by block (0, 0, 0), thread (0, 0, 0), at PTX line 5
error: use of uninitialized memory
  8 bytes that nobody has written are copied out from offset 12 of buffer `a` (1024 bytes)
    by the host"
    );
}
