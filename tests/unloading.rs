//! Loading and dropping programs leaves nothing behind. `UNLOADING_COUNT` sets the cycles on each engine.
#![cfg(target_os = "linux")]

use ptxaot_compiler::{Engine, Input, LaunchOptions, Options};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::{env, fs};

const PTX: &str = ".version 7.0 .target sm_80 .address_size 64
                   .const .u32 step = 3;
                   .global .u32 sum;
                   .entry k() { .reg .u32 %r; ld.const.u32 %r, [step]; red.global.add.u32 [sum], %r; }";

static ALLOCATIONS: AtomicI64 = AtomicI64::new(0);

struct Counting;

// SAFETY: it only passes each call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        ALLOCATIONS.fetch_sub(1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The live allocations, the executable bytes, the mappings and the threads.
fn usage() -> [i64; 4] {
    let allocations = ALLOCATIONS.load(Relaxed);
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let executable_size = |line: &str| {
        let (start, end) = line.split_once(" r-x")?.0.split_once('-')?;
        Some(i64::from_str_radix(end, 16).ok()? - i64::from_str_radix(start, 16).ok()?)
    };
    let threads = fs::read_dir("/proc/self/task").unwrap().count();
    [allocations, maps.lines().filter_map(executable_size).sum(), maps.lines().count() as i64, threads as i64]
}

fn cycle(engine: Engine) {
    let instance = Input::new().source("k.ptx", PTX).check().unwrap().load(engine, &Options::new()).unwrap();
    // SAFETY: the kernel touches only its own variable, which is read after the launch.
    let sum = unsafe {
        instance.launch("k", &LaunchOptions::new(2, 5), &[]).unwrap();
        instance.global("sum").unwrap().cast::<u32>().read()
    };
    assert_eq!(sum, 30);
}

/// The only test here, as another would disturb the counts.
#[test]
fn unloading_frees_everything() {
    let count: i64 = env::var("UNLOADING_COUNT").map_or(400, |text| text.parse().unwrap());
    for engine in [Engine::Native, Engine::Interpreter] {
        for _ in 0..20 {
            cycle(engine);
        }
        let before = usage();
        for _ in 0..count {
            cycle(engine);
        }
        let after = usage();
        let growth @ [allocations, executable, mappings, threads] =
            std::array::from_fn(|i| after[i] - before[i]);
        println!("{engine:?} grew by {growth:?} in {count} cycles");
        // A thread that works for the first time makes its caches. A leak would add one for each cycle.
        assert!(
            allocations < count / 2 && mappings < count / 2 && executable == 0 && threads == 0,
            "{growth:?}"
        );
    }
}
