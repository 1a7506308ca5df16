//! The `f32` product of ptxaot's own cuBLAS, which `ptxaot exec` puts on the library path.

use crate::Result;
use crate::race::{Contender, Prepared};
use crate::workload::Workload;
use libloading::Library;
use std::ffi::{c_int, c_void};
use std::{ptr, slice};

const ATTACH_GLOBAL: u32 = 1;
const NOT_TRANSPOSED: c_int = 0;

#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    handle: *mut c_void, a_form: c_int, b_form: c_int, m: c_int, n: c_int, k: c_int,
    alpha: &f32, a: *const u8, a_pitch: c_int, b: *const u8, b_pitch: c_int,
    beta: &f32, c: *mut u8, c_pitch: c_int,
) -> c_int;

/// Runs a workload whose buffers are the square matrices of `C = A * B`. Nothing that it makes is ever freed.
#[derive(Clone, Copy)]
pub struct Cublas {
    handle: *mut c_void,
    sgemm: Sgemm,
    allocate: extern "C" fn(&mut *mut u8, usize, u32) -> c_int,
    synchronize: extern "C" fn() -> c_int,
}

struct Product {
    library: Cublas,
    matrices: [&'static mut [u8]; 3],
}

fn check(status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("a call returned {status}").into()) }
}

impl Cublas {
    pub fn installed() -> Result<Self> {
        // SAFETY: the library is never unloaded, and its functions, and those of its runtime, have these types.
        unsafe {
            let library = Box::leak(Box::new(Library::new("libcublas.so.13")?));
            let mut handle = ptr::null_mut();
            check(library.get::<extern "C" fn(&mut *mut c_void) -> c_int>(b"cublasCreate_v2")?(&mut handle))?;
            Ok(Self {
                handle,
                sgemm: *library.get(b"cublasSgemm_v2")?,
                allocate: *library.get(b"cudaMallocManaged")?,
                synchronize: *library.get(b"cudaDeviceSynchronize")?,
            })
        }
    }

    fn copy(&self, bytes: &[u8]) -> Result<&'static mut [u8]> {
        let mut memory = ptr::null_mut();
        check((self.allocate)(&mut memory, bytes.len(), ATTACH_GLOBAL))?;
        // SAFETY: the allocation has that many bytes, and the host may use them.
        let copy = unsafe { slice::from_raw_parts_mut(memory, bytes.len()) };
        copy.copy_from_slice(bytes);
        Ok(copy)
    }
}

impl Contender for Cublas {
    fn name(&self) -> &str {
        "ptxaot"
    }

    fn prepare<'a>(&self, workload: &'a Workload) -> Result<Box<dyn Prepared + 'a>> {
        let [a, b, c] = [0, 1, 2].map(|index| self.copy(&workload.buffers[index]));
        Ok(Box::new(Product { library: *self, matrices: [a?, b?, c?] }))
    }
}

impl Prepared for Product {
    fn reset(&mut self) -> Result<()> {
        self.matrices[2].fill(0);
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        let Cublas { handle, sgemm, synchronize, .. } = self.library;
        let n = c_int::try_from((self.matrices[2].len() / size_of::<f32>()).isqrt())?;
        let [a, b, c] = self.matrices.each_mut().map(|matrix| matrix.as_mut_ptr());
        // SAFETY: the driver checks the matrices. To cuBLAS they are transposed, so the factors change places.
        check(unsafe {
            sgemm(handle, NOT_TRANSPOSED, NOT_TRANSPOSED, n, n, n, &1.0, b, n, a, n, &0.0, c, n)
        })?;
        check(synchronize())
    }

    fn read(&self, buffer: usize) -> Result<Vec<u8>> {
        Ok(self.matrices[buffer].to_vec())
    }
}
