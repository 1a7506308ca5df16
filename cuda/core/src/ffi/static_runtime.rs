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

/// NVIDIA's libraries, by how their files' names start. Nobody can build them with another runtime.
const LIBRARIES: [(&str, &str); 6] = [
    ("libcufft", "cuFFT"),
    ("libcusolver", "cuSOLVER"),
    ("libcusparse", "cuSPARSE"),
    ("libcurand", "cuRAND"),
    ("libcudss", "cuDSS"),
    ("libcudnn", "cuDNN"),
];

pub fn explain_to_user() {
    if let Some(message) = caller().and_then(|caller| explain(&caller)).filter(|it| log::is_news(it)) {
        log::write(Level::Always, message);
    }
}

fn explain(caller: &Path) -> Option<String> {
    let (file, name) = (caller.display(), caller.file_name().unwrap_or_default().to_string_lossy());
    if let Some((_, library)) = LIBRARIES.iter().find(|(start, _)| name.starts_with(start)) {
        return Some(format!("{library} is not supported: {file} needs NVIDIA's own driver"));
    }
    let advice = match name {
        _ if name.starts_with("libcudart") || name.starts_with("libcublas") => {
            "run the program with `ptxaot exec`, which has one for CUDA 12 and 13"
        }
        _ if !name.contains(".so") => {
            "build it under `ptxaot exec`, or with `nvcc -cudart shared`, to use ptxaot's"
        }
        _ if has_kernels(caller) => "it works only if the library was built with `nvcc -cudart shared`",
        _ => return None,
    };
    Some(format!("{file} has NVIDIA's own CUDA runtime in it, which is not supported: {advice}"))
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
