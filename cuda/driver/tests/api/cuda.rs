//! The few functions that the Rust tests call, declared as a client would.

// Each test program uses only some.
#![allow(dead_code)]

extern crate ptxaot_driver;

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::Once;

pub type Handle = usize;
pub type HostFunction = unsafe extern "C" fn(*const c_void);

unsafe extern "C" {
    pub safe fn cuInit(flags: u32) -> u32;
    pub safe fn cuCtxCreate_v2(context: &mut Handle, flags: u32, device: i32) -> u32;
    pub safe fn cuCtxDestroy_v2(context: Handle) -> u32;
    pub safe fn cuCtxSetCurrent(context: Handle) -> u32;
    pub safe fn cuCtxSynchronize() -> u32;
    pub safe fn cuModuleUnload(module: Handle) -> u32;
    pub safe fn cuLibraryUnload(library: Handle) -> u32;
    pub safe fn cuMemAlloc_v2(address: &mut usize, size: usize) -> u32;
    pub safe fn cuMemFree_v2(address: usize) -> u32;
    pub safe fn cuStreamCreate(stream: &mut Handle, flags: u32) -> u32;
    pub safe fn cuMemGetInfo_v2(free: &mut usize, total: &mut usize) -> u32;
    pub safe fn cuDeviceComputeCapability(major: &mut i32, minor: &mut i32, device: i32) -> u32;
    pub fn cuLaunchHostFunc(stream: Handle, function: HostFunction, data: *const c_void) -> u32;
    pub safe fn cuStreamQuery(stream: Handle) -> u32;
    pub safe fn cuEventCreate(event: &mut Handle, flags: u32) -> u32;
    pub safe fn cuEventQuery(event: Handle) -> u32;
    pub safe fn cuFuncLoad(function: Handle) -> u32;
    pub safe fn cuGLInit() -> u32;
    pub safe fn cuEventRecord(event: Handle, stream: Handle) -> u32;
    pub safe fn cuEventSynchronize(event: Handle) -> u32;
    pub safe fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> u32;
    pub safe fn cuStreamDestroy_v2(stream: Handle) -> u32;
    pub safe fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) -> u32;
    pub safe fn cuStreamEndCapture(stream: Handle, graph: &mut Handle) -> u32;
    pub safe fn cuGraphInstantiateWithFlags(executable: &mut Handle, graph: Handle, flags: u64) -> u32;
    pub safe fn cuGraphLaunch(executable: Handle, stream: Handle) -> u32;
    pub safe fn cuGraphExecDestroy(executable: Handle) -> u32;
    pub safe fn cuGraphDestroy(graph: Handle) -> u32;
    pub safe fn cuMemAllocManaged(address: &mut usize, size: usize, flags: u32) -> u32;
    pub fn cuMemcpyAsync(to: usize, from: usize, size: usize, stream: Handle) -> u32;
    pub fn cuMemcpyDtoH_v2(to: *mut u32, from: usize, size: usize) -> u32;
    pub fn cuModuleLoadData(module: &mut Handle, image: *const u8) -> u32;
    pub fn cuModuleGetFunction(function: &mut Handle, module: Handle, name: *const c_char) -> u32;
    pub fn cuModuleEnumerateFunctions(functions: *mut Handle, room: u32, module: Handle) -> u32;
    pub fn cuLibraryLoadData(
        library: &mut Handle,
        image: *const u8,
        options: usize,
        values: usize,
        count: u32,
        library_options: usize,
        library_values: usize,
        library_count: u32,
    ) -> u32;
    pub fn cuLibraryGetKernel(kernel: &mut Handle, library: Handle, name: *const c_char) -> u32;
    pub fn cuGetProcAddress(name: *const c_char, function: &mut usize, version: i32, flags: u64) -> u32;
    pub fn cuLaunchKernel(
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared: u32,
        stream: Handle,
        params: *const *const c_void,
        extra: *const *const c_void,
    ) -> u32;
    pub fn ptx_run(
        source: *const c_char,
        count: i32,
        args: *const usize,
        block_x: i32,
        block_y: i32,
        block_z: i32,
        grid_x: i32,
        grid_y: i32,
        grid_z: i32,
        shared: i32,
    );
}

/// Each thread adds `step` to the word at `total`.
pub const ADD: &CStr = c"
    .version 8.0 .target sm_80 .address_size 64
    .global .u32 zero;
    .entry add(.param .u32 step, .param .u64 total) {
        .reg .u32 %step, %zero;
        .reg .u64 %total;
        ld.param.u32 %step, [step];
        ld.param.u64 %total, [total];
        ld.global.u32 %zero, [zero];
        add.u32 %step, %step, %zero;
        red.global.add.u32 [%total], %step;
    }";

/// What a call made, or its error.
pub fn made(call: impl FnOnce(&mut usize) -> u32) -> Result<usize, u32> {
    let mut result = 0;
    match call(&mut result) {
        0 => Ok(result),
        error => Err(error),
    }
}

/// Makes a context current. Every test starts with this.
pub fn new_context() -> Handle {
    static START: Once = Once::new();
    START.call_once(|| {
        // SAFETY: only Rust reads the environment here, under its lock.
        unsafe { std::env::set_var("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")) };
        assert_eq!(cuInit(0), 0);
    });
    made(|context| cuCtxCreate_v2(context, 0, 0)).unwrap()
}

/// `image` is whole, and ends with a NUL if it is text.
pub fn load(image: &[u8]) -> Result<Handle, u32> {
    // SAFETY: as above.
    made(|module| unsafe { cuModuleLoadData(module, image.as_ptr()) })
}

pub fn function(module: Handle, name: &CStr) -> Result<Handle, u32> {
    // SAFETY: the name is a string.
    made(|function| unsafe { cuModuleGetFunction(function, module, name.as_ptr()) })
}

/// Launches [`ADD`] in one block of 32 threads, with a word of the device's as `total`.
pub fn add(function: Handle, step: u32, total: usize) -> u32 {
    let args = [(&raw const step).cast(), (&raw const total).cast()];
    // SAFETY: as above.
    unsafe { cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, 0, args.as_ptr(), ptr::null()) }
}

pub fn read(address: usize) -> u32 {
    let mut word = 0;
    // SAFETY: there is room for the word.
    assert_eq!(unsafe { cuMemcpyDtoH_v2(&mut word, address, 4) }, 0);
    word
}
