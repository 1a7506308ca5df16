//! Tells the user when NVIDIA's own runtime, which cannot work here, is what asks for a private table.
//!
//! Some libraries link that runtime only to offer it, try it once, and go on with the driver alone. What sets
//! those apart is that they have no kernels of their own.

use crate::log::{self, Level};
use object::{Object, ReadCache};
use std::ffi::{CStr, OsStr, c_void};
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::Once;

pub fn explain_to_user() {
    static TOLD: Once = Once::new();
    if let Some(caller) = caller().filter(|caller| depends_on_runtime(caller)) {
        TOLD.call_once(|| {
            let message = format_args!(
                "{} uses NVIDIA's own CUDA runtime (static, by default), which is not supported: \
                 build with `nvcc -cudart shared` to use ptxaot's",
                caller.display()
            );
            log::write(Level::Always, message);
        });
    }
}

fn depends_on_runtime(caller: &Path) -> bool {
    let name = caller.file_name().unwrap_or_default().to_string_lossy();
    !name.contains(".so") || name.starts_with("libcudart") || has_kernels(caller)
}

fn has_kernels(library: &Path) -> bool {
    let Ok(file) = File::open(library).map(ReadCache::new) else { return false };
    object::File::parse(&file).is_ok_and(|file| file.section_by_name(".nvFatBinSegment").is_some())
}

/// The program or library that called this one.
fn caller() -> Option<PathBuf> {
    let mut frames = [ptr::null_mut(); 32];
    // SAFETY: there is room for that many frames.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    let this = file_of(caller as *mut c_void)?;
    frames[..count as usize].iter().filter_map(|&frame| file_of(frame)).find(|file| *file != this)
}

fn file_of(address: *mut c_void) -> Option<PathBuf> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: where `dladdr` succeeds it gives the name of a loaded file, which has a frame on this stack.
    let name = unsafe {
        (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| CStr::from_ptr(info.assume_init().dli_fname))
    };
    Some(OsStr::from_bytes(name?.to_bytes()).into())
}
