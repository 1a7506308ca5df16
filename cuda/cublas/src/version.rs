//! Which cuBLAS this is. Both have the same functions, so they are linked from the same code.

use std::ffi::{CStr, c_void};
use std::mem;

#[derive(Clone, Copy)]
pub struct Version {
    /// Major, minor and patch.
    pub parts: [i32; 3],
    /// That of the CUDA runtime that it belongs with.
    pub runtime: usize,
}

const CUBLAS_12: Version = Version { parts: [12, 9, 2], runtime: 12090 };
const CUBLAS_13: Version = Version { parts: [13, 11, 0], runtime: 13050 };

impl Version {
    /// The name of the file that this code is in decides.
    pub fn current() -> Self {
        // SAFETY: zeros are a valid record, and after a success it has a C string.
        let file = unsafe {
            let mut info = mem::zeroed::<libc::Dl_info>();
            let is_found = libc::dladdr(Self::current as *const c_void, &mut info) != 0;
            is_found.then(|| CStr::from_ptr(info.dli_fname).to_string_lossy())
        };
        let is_older = |file: &str| file.ends_with("libcublas.so.12") || file.ends_with("libcublasLt.so.12");
        if file.is_some_and(|file| is_older(&file)) { CUBLAS_12 } else { CUBLAS_13 }
    }

    pub fn number(self) -> i32 {
        let [major, minor, patch] = self.parts;
        major * 10000 + minor * 100 + patch
    }
}
