//! Kernels in the style of production code: packs and structs, library calls, divergence and many live values.

mod bits;
mod graphics;
mod inference;
mod numerical;
mod scene;
mod simulation;
mod vector;

use super::Suite;

pub const SUITE: Suite = Suite {
    name: "production-style kernels",
    benchmarks: &[
        ("geglu_bf16", inference::geglu_bf16),
        ("broadcast_add", inference::broadcast_add),
        ("flash_attention", inference::flash_attention),
        ("gemv_int8", inference::gemv_int8),
        ("radix_scatter", bits::radix_scatter),
        ("sha256", bits::sha256),
        ("philox_normal", bits::philox_normal),
        ("ephemeris_f64", numerical::ephemeris_f64),
        ("atax", numerical::atax),
        ("lbm_d3q19", simulation::lbm_d3q19),
        ("pic_deposit", simulation::pic_deposit),
        ("wave_steps", simulation::wave_steps),
        ("bvh_trace", graphics::bvh_trace),
        ("resize_rgb", graphics::resize_rgb),
    ],
};
