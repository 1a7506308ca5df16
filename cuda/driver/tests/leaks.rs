//! Counts the process's memory, so it has the process to itself.

#![cfg(target_os = "linux")]

#[path = "api/cuda.rs"]
mod cuda;

use cuda::*;
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

const MODULES: usize = 10_000;

static HEAP: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.fetch_add(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The bytes in use on the heap, and those that are mapped as code.
fn memory() -> [usize; 2] {
    let heap = HEAP.load(Ordering::Relaxed);
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let sizes = maps.lines().filter(|line| line.contains("xp ")).map(|line| {
        let mut bounds = line.split(['-', ' ']).map(|bound| usize::from_str_radix(bound, 16).unwrap());
        bounds.next().unwrap().abs_diff(bounds.next().unwrap())
    });
    [heap, sizes.sum()]
}

/// Loads a module, runs it and gets rid of it, in one of three ways.
fn use_a_module(round: usize, total: usize) {
    let run = |function| assert_eq!(add(function, 1, total), 0);
    if round.is_multiple_of(3) {
        // SAFETY: both are strings, and there are no options.
        let (library, kernel) = unsafe {
            let library = made(|out| cuLibraryLoadData(out, ADD.as_ptr().cast(), 0, 0, 0, 0, 0, 0)).unwrap();
            (library, made(|out| cuLibraryGetKernel(out, library, c"add".as_ptr())).unwrap())
        };
        run(kernel);
        assert_eq!(cuLibraryUnload(library), 0);
    } else if round % 3 == 1 {
        let module = load(ADD.to_bytes_with_nul()).unwrap();
        run(function(module, c"add").unwrap());
        assert_eq!(cuModuleUnload(module), 0);
    } else {
        let context = new_context();
        run(function(load(ADD.to_bytes_with_nul()).unwrap(), c"add").unwrap());
        made(|address| cuMemAlloc_v2(address, 100)).unwrap();
        made(|stream| cuStreamCreate(stream, 0)).unwrap();
        made(|event| cuEventCreate(event, 0)).unwrap();
        assert_eq!(cuCtxDestroy_v2(context), 0);
    }
}

#[test]
fn loading_and_unloading_modules_leaks_nothing() {
    new_context();
    let total = made(|address| cuMemAlloc_v2(address, 4)).unwrap();
    (0..30).for_each(|round| use_a_module(round, total));
    let [heap, code] = memory();
    (0..MODULES).for_each(|round| use_a_module(round, total));
    let [later_heap, later_code] = memory();
    assert_eq!(read(total) as usize, (30 + MODULES) * 32);
    assert_eq!(later_code, code);
    // A thread may start late, but one byte for each module of any kind would be more.
    assert!(later_heap < heap + MODULES / 3, "the heap grew from {heap} to {later_heap} bytes");
}
