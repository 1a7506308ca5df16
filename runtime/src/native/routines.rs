//! The table of routines that generated code calls.
//!
//! A routine inherits its region's floating-point mode, so one that depends on the mode enters its own.

use std::sync::atomic::{Ordering, fence};

use crate::abi::tensor::{Request, TensorMap};
use crate::abi::{Context, Routine};
use crate::engine::device_runtime::{DeviceRuntime, Heap};
use crate::engine::tensor::Traversal;
use crate::engine::{FloatEnvironment, printf, services, wide};
use crate::softfloat;

/// In the order of [`RoutineId`](crate::abi::RoutineId).
pub static TABLE: &[Routine] = &[
    vprintf,
    malloc,
    free,
    assert_fail,
    clock,
    compare_and_swap_128,
    softfloat::fma_directed,
    softfloat::div_directed,
    softfloat::sqrt_directed,
    load_128::<false>,
    store_128::<false>,
    load_128::<true>,
    store_128::<true>,
    aligned_malloc,
    copy,
    copy_tensor,
    device_runtime,
    callback,
];

/// A block's context, with what the routines keep behind it. Regions get a pointer to the whole.
#[repr(C)]
pub struct Caller {
    pub context: Context,
    /// The message of the first assertion or routine to fail.
    pub failure: Option<String>,
    pub device_runtime: Option<DeviceRuntime>,
}

unsafe extern "C" fn vprintf(_: *mut Context, format: u64, arguments: u64, _: u64, _: u64) -> u64 {
    let _mode = FloatEnvironment::enter();
    // SAFETY: the kernel passes what `vprintf` takes.
    unsafe { printf::vprintf(format as _, arguments as _) as u32 }.into()
}

extern "C" fn malloc(_: *mut Context, size: u64, _: u64, _: u64, _: u64) -> u64 {
    services::malloc(size, 1) as u64
}

extern "C" fn aligned_malloc(_: *mut Context, size: u64, alignment: u64, _: u64, _: u64) -> u64 {
    services::malloc(size, alignment) as u64
}

unsafe extern "C" fn free(_: *mut Context, pointer: u64, _: u64, _: u64, _: u64) -> u64 {
    // SAFETY: the kernel passes what `free` takes.
    unsafe { services::free(pointer as _) };
    0
}

unsafe extern "C" fn assert_fail(
    context: *mut Context,
    condition: u64,
    file: u64,
    line: u64,
    function: u64,
) -> u64 {
    // SAFETY: the kernel passes what `__assertfail` takes.
    let message = unsafe { services::assert_message(condition as _, file as _, line as u32, function as _) };
    // SAFETY: the region passes on its own context.
    unsafe { fail(context, message) };
    0
}

/// Keeps the message for the fault that the region is about to report.
///
/// # Safety
///
/// `context` starts a [`Caller`] that only this thread uses.
unsafe fn fail(context: *mut Context, message: String) {
    // SAFETY: the caller's promise.
    unsafe { &mut (*context.cast::<Caller>()).failure }.get_or_insert(message);
}

unsafe extern "C" fn copy_tensor(context: *mut Context, map: u64, tile: u64, request: u64, _: u64) -> u64 {
    // SAFETY: the region passes its own context and request, and the kernel vouches for the map and the memory.
    unsafe {
        let (map, request) = ((map as *const TensorMap).read_unaligned(), (request as *const Request).read());
        match Traversal::new(&map, &request, tile) {
            Ok(traversal) => {
                super::tensor::copy(&traversal, request.operation.action);
                traversal.bytes()
            }
            Err(objection) => {
                fail(context, objection.into());
                0
            }
        }
    }
}

unsafe extern "C" fn copy(_: *mut Context, to: u64, from: u64, size: u64, _: u64) -> u64 {
    // SAFETY: the kernel vouches for both ranges.
    unsafe { (to as *mut u8).copy_from(from as *const u8, size as usize) };
    0
}

struct HostHeap;

impl Heap for HostHeap {
    fn allocate(&mut self, size: u64, alignment: u64) -> u64 {
        services::malloc(size, alignment) as u64
    }

    unsafe fn free(&mut self, pointer: u64) {
        // SAFETY: the caller's promise.
        unsafe { services::free(pointer as _) }
    }
}

unsafe extern "C" fn device_runtime(context: *mut Context, request: u64, thread: u64, _: u64, _: u64) -> u64 {
    // SAFETY: the region passes its own context and request, and the kernel vouches for the arguments.
    unsafe {
        let Caller { context: Context { block_index, .. }, device_runtime, .. } = &*context.cast::<Caller>();
        let runtime = device_runtime.as_ref().expect("a kernel that calls it is launched with it");
        let result =
            runtime.call(&*(request as *const _), ((*block_index).into(), thread as u32), &mut HostHeap);
        result.unwrap_or_else(|objection| {
            fail(context, objection.into());
            u64::MAX
        })
    }
}

unsafe extern "C" fn callback(context: *mut Context, callback: u64, b: u64, c: u64, d: u64) -> u64 {
    // SAFETY: the region passes the address of a routine that takes these.
    unsafe { (callback as *const Routine).read()(context, callback, b, c, d) }
}

extern "C" fn clock(_: *mut Context, _: u64, _: u64, _: u64, _: u64) -> u64 {
    services::clock()
}

unsafe extern "C" fn compare_and_swap_128(_: *mut Context, words: u64, _: u64, _: u64, _: u64) -> u64 {
    let words = words as *mut [u64; 6];
    let join = |low: u64, high: u64| u128::from(high) << 64 | u128::from(low);
    // SAFETY: the region passes its six words, and the kernel vouches for the address.
    unsafe {
        let [address, expected_low, expected_high, new_low, new_high, always] = words.read_unaligned();
        let expected = (always == 0).then(|| join(expected_low, expected_high));
        let old = wide::compare_and_swap(address as _, expected, join(new_low, new_high));
        words.write_unaligned([address, old as u64, (old >> 64) as u64, new_low, new_high, always]);
    }
    0
}

unsafe extern "C" fn load_128<const ACQUIRE: bool>(
    _: *mut Context,
    address: u64,
    buffer: u64,
    mask: u64,
    strides: u64,
) -> u64 {
    for_each_lane(address, buffer, mask, strides, |address, buffer| {
        // SAFETY: the region passes its buffers, and the kernel vouches for the addresses.
        unsafe { buffer.write_unaligned(wide::load(address)) }
    });
    if ACQUIRE {
        fence(Ordering::Acquire);
    }
    0
}

unsafe extern "C" fn store_128<const RELEASE: bool>(
    _: *mut Context,
    address: u64,
    buffer: u64,
    mask: u64,
    strides: u64,
) -> u64 {
    if RELEASE {
        fence(Ordering::Release);
    }
    for_each_lane(address, buffer, mask, strides, |address, buffer| {
        // SAFETY: as in `load_128`.
        unsafe { wide::store(address, buffer.read_unaligned()) }
    });
    0
}

fn for_each_lane(
    address: u64,
    buffer: u64,
    mut mask: u64,
    strides: u64,
    access: impl Fn(*mut u128, *mut u128),
) {
    while mask != 0 {
        let lane = i64::from(mask.trailing_zeros());
        let step =
            |base: u64, stride: u64| base.wrapping_add_signed(lane * i64::from(stride as i32)) as *mut u128;
        access(step(address, strides), step(buffer, strides >> 32));
        mask &= mask - 1;
    }
}
