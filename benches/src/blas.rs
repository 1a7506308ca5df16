//! OpenBLAS's `f32` product, the yardstick for the matrix kernels.

use crate::Result;
use crate::race::{Contender, Prepared};
use crate::workload::Workload;
use libloading::Library;
use std::ffi::c_int;
use zerocopy::IntoBytes;

const ROW_MAJOR: c_int = 101;
const NOT_TRANSPOSED: c_int = 111;

#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    order: c_int, a_form: c_int, b_form: c_int, m: c_int, n: c_int, k: c_int,
    alpha: f32, a: *const f32, a_pitch: c_int, b: *const f32, b_pitch: c_int,
    beta: f32, c: *mut f32, c_pitch: c_int,
);

/// Runs a workload whose buffers are the square matrices of `C = A * B`.
pub struct Blas(Sgemm);

struct Product {
    sgemm: Sgemm,
    matrices: [Vec<f32>; 3],
}

impl Blas {
    pub fn installed() -> Result<Self> {
        let path = std::env::var_os("BLAS_LIBRARY").unwrap_or("libopenblas.so.0".into());
        // SAFETY: the user names a BLAS, which is never unloaded, and whose function has this type.
        unsafe { Ok(Self(*Box::leak(Box::new(Library::new(path)?)).get(b"cblas_sgemm")?)) }
    }
}

impl Contender for Blas {
    fn name(&self) -> &str {
        "OpenBLAS"
    }

    fn prepare<'a>(&self, workload: &'a Workload) -> Result<Box<dyn Prepared + 'a>> {
        let floats = |bytes: &Vec<u8>| bytes.as_chunks().0.iter().copied().map(f32::from_ne_bytes).collect();
        Ok(Box::new(Product {
            sgemm: self.0,
            matrices: [0, 1, 2].map(|index| floats(&workload.buffers[index])),
        }))
    }
}

impl Prepared for Product {
    fn reset(&mut self) -> Result<()> {
        self.matrices[2].fill(0.0);
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        let n = c_int::try_from(self.matrices.iter().map(Vec::len).min().unwrap_or(0).isqrt())?;
        let [a, b, c] = self.matrices.each_mut().map(|matrix| matrix.as_mut_ptr());
        // SAFETY: each matrix has at least `n * n` elements.
        unsafe {
            (self.sgemm)(ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, n, n, n, 1.0, a, n, b, n, 0.0, c, n)
        };
        Ok(())
    }

    fn read(&self, buffer: usize) -> Result<Vec<u8>> {
        Ok(self.matrices[buffer].as_bytes().into())
    }
}
