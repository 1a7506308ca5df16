//! The part of NVML with which builds and test runners find a device, and which PyTorch and XLA ask.
//! `libnvidia-ml.so.1` is another name for the driver.

#![allow(non_snake_case, reason = "the functions have NVML's names")]

use crate::management::{self, CUDA_VERSION, DRIVER_VERSION, NAME};
use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicUsize, Ordering};

// `nvmlReturn_t`
const UNINITIALIZED: c_int = 1;
const INVALID_ARGUMENT: c_int = 2;
const NOT_SUPPORTED: c_int = 3;
const NOT_FOUND: c_int = 6;
const INSUFFICIENT_SIZE: c_int = 7;
const UNKNOWN: c_int = 999;

/// The handle of the one device.
const DEVICE: usize = 1;

/// The calls of `nvmlInit` that no `nvmlShutdown` has undone.
static USERS: AtomicUsize = AtomicUsize::new(0);

type Result = std::result::Result<(), c_int>;
type Out<'a, T> = Option<&'a mut T>;

/// Exports functions that need `nvmlInit` first, each under one or more names.
macro_rules! queries {
    ($(fn $($name:ident)|+ ($($parameters:tt)*) $body:block)*) => {
        $(queries!([$($name)+] ($($parameters)*) $body);)*
    };
    ([$($name:ident)+] $parameters:tt $body:block) => { $(queries!($name $parameters $body);)+ };
    ($name:ident($($parameter:ident: $type:ty),*) $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> c_int {
            answer(|| $body)
        }
    };
}

queries! {
    fn nvmlShutdown() {
        let released = USERS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |users| users.checked_sub(1));
        released.map(drop).map_err(|_| UNINITIALIZED)
    }

    fn nvmlSystemGetDriverVersion(buffer: *mut u8, size: u32) {
        // SAFETY: the buffer has that size.
        unsafe { set_text(buffer, size, DRIVER_VERSION) }
    }

    fn nvmlSystemGetCudaDriverVersion | nvmlSystemGetCudaDriverVersion_v2(version: Out<c_int>) {
        set(version, CUDA_VERSION)
    }

    fn nvmlDeviceGetCount | nvmlDeviceGetCount_v2(count: Out<u32>) {
        set(count, 1)
    }

    fn nvmlDeviceGetHandleByIndex | nvmlDeviceGetHandleByIndex_v2(index: u32, device: Out<usize>) {
        if index == 0 { set(device, DEVICE) } else { Err(INVALID_ARGUMENT) }
    }

    fn nvmlDeviceGetHandleByPciBusId | nvmlDeviceGetHandleByPciBusId_v2(id: *const c_char, device: Out<usize>) {
        if id.is_null() {
            return Err(INVALID_ARGUMENT);
        }
        // SAFETY: it is a C string.
        let id = unsafe { CStr::from_ptr(id) }.to_string_lossy();
        if management::has_pci_address(&id).ok_or(INVALID_ARGUMENT)? { set(device, DEVICE) } else { Err(NOT_FOUND) }
    }

    fn nvmlDeviceGetIndex(device: usize, index: Out<u32>) {
        check(device)?;
        set(index, 0)
    }

    fn nvmlDeviceGetName(device: usize, buffer: *mut u8, size: u32) {
        check(device)?;
        // SAFETY: the buffer has that size.
        unsafe { set_text(buffer, size, NAME) }
    }

    fn nvmlDeviceGetUUID(device: usize, buffer: *mut u8, size: u32) {
        check(device)?;
        // SAFETY: the buffer has that size.
        unsafe { set_text(buffer, size, &management::uuid()) }
    }

    fn nvmlDeviceGetCudaComputeCapability(device: usize, major: Out<c_int>, minor: Out<c_int>) {
        check(device)?;
        let capability = management::capability().map_err(|_| UNKNOWN)?;
        set(major, capability.major.into())?;
        set(minor, capability.minor.into())
    }

    fn nvmlDeviceGetMemoryInfo(device: usize, memory: Out<[u64; 3]>) {
        check(device)?;
        set(memory, management::memory())
    }

    // Each process has a driver of its own, so the device keeps no list of them.
    fn nvmlDeviceGetComputeRunningProcesses
        | nvmlDeviceGetComputeRunningProcesses_v2
        | nvmlDeviceGetComputeRunningProcesses_v3(device: usize, count: Out<u32>) {
        check(device)?;
        set(count, 0)
    }

    // The bus is as nominal as the clock rates.
    fn nvmlDeviceGetCurrPcieLinkGeneration(device: usize, generation: Out<u32>) {
        check(device)?;
        set(generation, 3)
    }

    fn nvmlDeviceGetCurrPcieLinkWidth(device: usize, lanes: Out<u32>) {
        check(device)?;
        set(lanes, 16)
    }

    fn nvmlDeviceGetNvLinkState
        | nvmlDeviceGetNvLinkRemoteDeviceType
        | nvmlDeviceGetNvLinkRemotePciInfo_v2(device: usize) {
        check(device).and(Err(NOT_SUPPORTED))
    }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlInitWithFlags(_: u32) -> c_int {
    USERS.fetch_add(1, Ordering::Relaxed);
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvmlInit_v2() -> c_int {
    nvmlInitWithFlags(0)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlInit() -> c_int {
    nvmlInitWithFlags(0)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlErrorString(code: c_int) -> *const c_char {
    let text = match code {
        0 => c"success",
        UNINITIALIZED => c"NVML is not initialized",
        INVALID_ARGUMENT => c"an argument is invalid",
        NOT_SUPPORTED => c"the device does not support this",
        NOT_FOUND => c"there is no such device",
        INSUFFICIENT_SIZE => c"the buffer is too small",
        _ => c"an unknown error",
    };
    text.as_ptr()
}

fn answer(query: impl FnOnce() -> Result) -> c_int {
    if USERS.load(Ordering::Relaxed) == 0 { UNINITIALIZED } else { query().err().unwrap_or(0) }
}

fn check(device: usize) -> Result {
    if device == DEVICE { Ok(()) } else { Err(INVALID_ARGUMENT) }
}

fn set<T>(out: Out<T>, value: T) -> Result {
    *out.ok_or(INVALID_ARGUMENT)? = value;
    Ok(())
}

/// # Safety
///
/// The buffer is null, or has `size` bytes.
unsafe fn set_text(buffer: *mut u8, size: u32, text: &str) -> Result {
    let bytes = [text.as_bytes(), b"\0"].concat();
    if buffer.is_null() {
        return Err(INVALID_ARGUMENT);
    }
    if bytes.len() > size as usize {
        return Err(INSUFFICIENT_SIZE);
    }
    // SAFETY: the caller's promise, and the bytes fit.
    unsafe { buffer.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    Ok(())
}
