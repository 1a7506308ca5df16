//! The files that adjust Python's clients: one that Python runs at start-up, and one for each client.

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_bytes!($name))),*] };
}

pub static FILES: &[(&str, &[u8])] = files![
    "sitecustomize.py",
    "ptxaot_cuda_core.py",
    "ptxaot_cupy.py",
    "ptxaot_imports.py",
    "ptxaot_jax.py",
    "ptxaot_torch.py",
    "ptxaot_triton.py",
    "ptxaot_warp.py",
    "triton-include/cuda.h"
];
