//! Tells the user when NVIDIA's own runtime, which cannot work here, is what asks for a private table.
//!
//! Some libraries link that runtime only to offer it, try it once, and go on with the driver alone. What sets
//! those apart is that they have no kernels of their own.

use crate::code::image::file_at;
use crate::log::{self, Level};
use object::{Object, ReadCache};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::Once;

pub fn explain_to_user() {
    static TOLD: Once = Once::new();
    if let Some(caller) = caller().filter(|caller| depends_on_runtime(caller)) {
        TOLD.call_once(|| {
            let file = caller.display();
            let advice = match caller.file_name().unwrap_or_default().to_string_lossy() {
                name if name.starts_with("libcudart") => {
                    "run the program with `ptxaot exec`, which has one for CUDA 12 and 13"
                }
                name if name.contains(".so") => {
                    "it works only if the library was built with `nvcc -cudart shared`"
                }
                _ => "build it under `ptxaot exec`, or with `nvcc -cudart shared`, to use ptxaot's",
            };
            let message =
                format_args!("{file} has NVIDIA's own CUDA runtime in it, which is not supported: {advice}");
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
    let this = file_at(caller as *const () as usize)?;
    frames[..count as usize].iter().filter_map(|&frame| file_at(frame as usize)).find(|file| *file != this)
}
