//! What this driver does beyond NVIDIA's. `conformance/` has what the two share.

#![cfg(target_os = "linux")]

mod cuda;
mod large;

use cuda::*;
use std::ffi::CStr;
use std::path::Path;
use std::{fs, ptr, thread};

const INVALID_VALUE: u32 = 1;
const INVALID_IMAGE: u32 = 200;
const INVALID_CONTEXT: u32 = 201;
const NO_BINARY_FOR_GPU: u32 = 209;
const INVALID_HANDLE: u32 = 400;
const NOT_FOUND: u32 = 500;
const CONTEXT_IS_DESTROYED: u32 = 709;
const LAUNCH_FAILED: u32 = 719;
const NOT_SUPPORTED: u32 = 801;

fn sample(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/containers/samples").join(name)).unwrap()
}

fn run_saxpy(image: &[u8]) -> [f32; 2] {
    let module = load(image).unwrap();
    let (n, a, x, mut y) = (2_i32, 3_f32, [1_f32, 2.], [10_f32, 20.]);
    let pointers = [x.as_ptr(), y.as_mut_ptr()];
    let args = [
        (&raw const n).cast(),
        (&raw const a).cast(),
        (&raw const pointers[0]).cast(),
        (&raw const pointers[1]).cast(),
    ];
    // SAFETY: there is room for one function, which is saxpy.
    unsafe {
        let saxpy = made(|function| cuModuleEnumerateFunctions(function, 1, module)).unwrap();
        assert_eq!(cuLaunchKernel(saxpy, 1, 1, 1, 32, 1, 1, 0, 0, args.as_ptr(), ptr::null()), 0);
    }
    assert_eq!(cuCtxSynchronize(), 0);
    y
}

#[test]
fn every_kind_of_image_is_measured_and_run() {
    new_context();
    for name in
        ["saxpy.fatbin", "saxpy_lz4.fatbin", "saxpy_two_ptx.fatbin", "saxpy_lineinfo.cubin", "saxpy_host.o"]
    {
        assert_eq!(run_saxpy(&sample(name)), [13., 26.], "{name}");
    }
    let fatbin = sample("saxpy.fatbin");
    let wrapper = [0x1_4662_43B1, fatbin.as_ptr() as u64, 0].map(u64::to_le_bytes);
    assert_eq!(run_saxpy(wrapper.as_flattened()), [13., 26.]);
}

#[test]
fn an_image_without_ptx_is_refused() {
    new_context();
    assert_eq!(load(&sample("saxpy_no_ptx.cubin")), Err(NO_BINARY_FOR_GPU));
    assert_eq!(load(&sample("saxpy_no_ptx.fatbin")), Err(NO_BINARY_FOR_GPU));
    assert_eq!(load(b"\0"), Err(INVALID_IMAGE));
    let field_past_the_end = [*b"\x7fptxlink", 24_u64.to_le_bytes(), 99_u64.to_le_bytes()];
    assert_eq!(load(field_past_the_end.as_flattened()), Err(INVALID_IMAGE));
}

#[test]
fn an_unsupported_kernel_leaves_the_rest_of_its_module_usable() {
    new_context();
    let textured =
        b".entry textured() { .reg .b32 %r; .reg .b64 %t; tex.2dms.v4.s32.s32 {%r,%r,%r,%r}, [%t,{0,0,0,0}]; }\0";
    let module = load(&[ADD.to_bytes(), textured].concat()).unwrap();
    assert_eq!(function(module, c"textured"), Err(NOT_SUPPORTED));
    assert_eq!(function(module, c"missing"), Err(NOT_FOUND));
    let total = made(|address| cuMemAlloc_v2(address, 4)).unwrap();
    assert_eq!(add(function(module, c"add").unwrap(), 2, total), 0);
    assert_eq!(read(total), 64);
}

#[test]
fn a_stale_or_wrong_handle_is_an_error() {
    new_context();
    let context = new_context();
    let [unloaded, module] = [(); 2].map(|()| load(ADD.to_bytes_with_nul()).unwrap());
    let [stale, live] = [unloaded, module].map(|module| function(module, c"add").unwrap());
    let stream = made(|stream| cuStreamCreate(stream, 0)).unwrap();
    let event = made(|event| cuEventCreate(event, 0)).unwrap();
    let address = made(|address| cuMemAlloc_v2(address, 4)).unwrap();
    assert_eq!(cuModuleUnload(unloaded), 0);
    assert_eq!([cuModuleUnload(unloaded), add(stale, 1, address)], [INVALID_HANDLE; 2]);
    assert_eq!(
        [cuStreamQuery(event), cuEventQuery(stream), cuFuncLoad(module), cuModuleUnload(7)],
        [INVALID_HANDLE; 4]
    );
    assert_eq!((cuCtxSetCurrent(stream), cuMemFree_v2(stream)), (INVALID_CONTEXT, INVALID_VALUE));

    assert_eq!(thread::spawn(move || cuCtxDestroy_v2(context)).join().unwrap(), 0);
    assert_eq!(
        [cuStreamQuery(stream), cuEventQuery(event), cuFuncLoad(live), cuModuleUnload(module)],
        [INVALID_HANDLE; 4]
    );
    assert_eq!((cuCtxSynchronize(), cuCtxDestroy_v2(context)), (CONTEXT_IS_DESTROYED, INVALID_CONTEXT));
}

#[test]
fn a_failed_kernel_harms_no_other_context() {
    let (healthy, _failed) = (new_context(), new_context());
    let module = load(b".version 8.0 .target sm_80 .address_size 64 .entry k() { trap; }\0").unwrap();
    assert_eq!((add(function(module, c"k").unwrap(), 0, 0), cuCtxSynchronize()), (0, LAUNCH_FAILED));
    assert_eq!((cuCtxSetCurrent(healthy), cuCtxSynchronize()), (0, 0));
}

#[test]
fn threads_share_a_context() {
    let context = new_context();
    let shared = function(load(ADD.to_bytes_with_nul()).unwrap(), c"add").unwrap();
    let total = made(|address| cuMemAlloc_v2(address, 4)).unwrap();
    let work = || {
        assert_eq!(cuCtxSetCurrent(context), 0);
        for _ in 0..20 {
            let module = load(ADD.to_bytes_with_nul()).unwrap();
            let own = made(|address| cuMemAlloc_v2(address, 4)).unwrap();
            assert_eq!([add(shared, 1, total), add(function(module, c"add").unwrap(), 3, own)], [0; 2]);
            assert_eq!((read(own), cuMemFree_v2(own), cuModuleUnload(module)), (96, 0, 0));
        }
    };
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(work))));
    assert_eq!(read(total), 8 * 20 * 32);
}

#[test]
fn functions_are_found_by_version_whether_or_not_they_are_implemented() {
    let find = |name: &CStr, version| {
        // SAFETY: the name is a string.
        made(|function| unsafe { cuGetProcAddress(name.as_ptr(), function, version, 0) })
    };
    assert_eq!(find(c"cuCtxCreate", 11030), Ok(cuCtxCreate_v2 as *const () as usize));
    assert_ne!(find(c"cuCtxCreate", 11040), find(c"cuCtxCreate", 11030));
    assert_eq!(find(c"cuGLInit", 13000), Ok(cuGLInit as *const () as usize));
    assert_eq!(find(c"cuGLInit", 1000), Err(NOT_FOUND));
    assert_eq!(cuGLInit(), NOT_SUPPORTED);
}

#[test]
fn ptx_run_takes_its_arguments_by_value() {
    new_context();
    let mut total = 0_u32;
    for step in [1, -3_isize as usize] {
        // SAFETY: the kernel adds to the word.
        unsafe { ptx_run(ADD.as_ptr(), 2, [step, &raw mut total as usize].as_ptr(), 5, 1, 2, 1, 3, 1, 0) };
    }
    assert_eq!(total as i32, -60);
}

#[test]
fn a_large_allocation_starts_a_page() {
    new_context();
    for size in [64 << 10, 1_000_001, 40 << 20] {
        assert_eq!(made(|address| cuMemAlloc_v2(address, size)).unwrap() % 4096, 0);
    }
}

#[test]
fn free_memory_leaves_out_what_the_host_uses() {
    new_context();
    let host = std::hint::black_box(vec![1_u8; 128 << 20]);
    let (mut free, mut total) = (0, 0);
    assert_eq!(cuMemGetInfo_v2(&mut free, &mut total), 0);
    assert!((1..total - host.len()).contains(&free), "{free} of {total}");
}
