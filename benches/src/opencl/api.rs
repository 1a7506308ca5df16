//! The few calls of OpenCL 1.2 that the benchmark makes, found at run time so that it builds without them.

use crate::Result;
use libloading::Library;
use std::env;
use std::ffi::{c_char, c_void};

pub type Handle = *mut c_void;
/// An optional argument that is never given.
type Unused = *const c_void;

pub const PLATFORM_NAME: u32 = 0x0902;
pub const DEVICE_NAME: u32 = 0x102b;
pub const DRIVER_VERSION: u32 = 0x102d;
pub const DEVICE_TYPE_CPU: u64 = 1 << 1;
pub const MEM_READ_WRITE: u64 = 1;
pub const BLOCKING: u32 = 1;

pub type Query = unsafe extern "system" fn(Handle, u32, usize, *mut u8, *mut usize) -> i32;
pub type Release = unsafe extern "system" fn(Handle) -> i32;

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($param:ty),*) -> $result:ty;)*) => {
        pub struct Api {
            $(pub $field: unsafe extern "system" fn($($param),*) -> $result,)*
        }

        impl Api {
            /// Opens the loader that `OPENCL_LIBRARY` names, or the system's. It is never closed.
            pub fn load() -> Result<Self> {
                let name = env::var_os("OPENCL_LIBRARY").unwrap_or("libOpenCL.so.1".into());
                // SAFETY: this is an OpenCL loader, whose functions have the types of the specification.
                unsafe {
                    let library = Box::leak(Box::new(Library::new(name)?));
                    Ok(Self { $($field: *library.get($symbol.as_bytes())?,)* })
                }
            }
        }
    };
}

functions! {
    platforms = "clGetPlatformIDs"(u32, *mut Handle, *mut u32) -> i32;
    platform_info = "clGetPlatformInfo"(Handle, u32, usize, *mut u8, *mut usize) -> i32;
    devices = "clGetDeviceIDs"(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
    device_info = "clGetDeviceInfo"(Handle, u32, usize, *mut u8, *mut usize) -> i32;
    create_context = "clCreateContext"(Unused, u32, *const Handle, Unused, Unused, *mut i32) -> Handle;
    create_queue = "clCreateCommandQueue"(Handle, Handle, u64, *mut i32) -> Handle;
    create_program = "clCreateProgramWithSource"(Handle, u32, *const *const u8, *const usize, *mut i32) -> Handle;
    build_program = "clBuildProgram"(Handle, u32, Unused, *const c_char, Unused, Unused) -> i32;
    create_kernel = "clCreateKernel"(Handle, *const c_char, *mut i32) -> Handle;
    create_buffer = "clCreateBuffer"(Handle, u64, usize, Unused, *mut i32) -> Handle;
    set_argument = "clSetKernelArg"(Handle, u32, usize, *const u8) -> i32;
    write = "clEnqueueWriteBuffer"(Handle, Handle, u32, usize, usize, *const u8, u32, Unused, Unused) -> i32;
    read = "clEnqueueReadBuffer"(Handle, Handle, u32, usize, usize, *mut u8, u32, Unused, Unused) -> i32;
    launch = "clEnqueueNDRangeKernel"(Handle, Handle, u32, Unused, &[usize; 3], &[usize; 3], u32, Unused, Unused) -> i32;
    finish = "clFinish"(Handle) -> i32;
    release_context = "clReleaseContext"(Handle) -> i32;
    release_queue = "clReleaseCommandQueue"(Handle) -> i32;
    release_program = "clReleaseProgram"(Handle) -> i32;
    release_kernel = "clReleaseKernel"(Handle) -> i32;
    release_buffer = "clReleaseMemObject"(Handle) -> i32;
}

#[track_caller]
pub fn check(status: i32) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(format!("OpenCL error {status} at {}", std::panic::Location::caller()).into()),
    }
}

/// An OpenCL object, released when it is dropped.
pub struct Object {
    pub handle: Handle,
    release: Release,
}

impl Object {
    /// # Safety
    ///
    /// `create` sets its status, and on success returns a new object of the kind that `release` takes.
    #[track_caller]
    pub unsafe fn new(release: Release, create: impl FnOnce(&mut i32) -> Handle) -> Result<Self> {
        let mut status = 0;
        let handle = create(&mut status);
        check(status).map(|()| Self { handle, release })
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the promise made to `new`.
        unsafe { (self.release)(self.handle) };
    }
}
