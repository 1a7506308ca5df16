//! PTX inside fatbins, cubins, host files, archives and listings.

mod embedded;
mod formats;
mod refusals;
mod units;
mod versions;
mod wrap;

use ptxaot_compiler::{Engine, Input, Instance, LaunchOptions, Options, Program};
use std::path::{Path, PathBuf};

fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/containers/samples")
}

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(samples().join(name)).unwrap()
}

fn input(bytes: impl Into<Vec<u8>>) -> Input {
    Input::new().source("in", bytes)
}

fn report(bytes: impl Into<Vec<u8>>) -> String {
    input(bytes).check().unwrap_err().to_string()
}

fn kernels(program: &Program) -> Vec<&str> {
    program.kernels().map(|kernel| kernel.name()).collect()
}

fn instances(program: &Program) -> [Instance; 2] {
    [Engine::Native, Engine::Interpreter].map(|engine| program.load(engine, &Options::new()).unwrap())
}

/// What one thread of a kernel stores through its one parameter.
fn stored(instance: &Instance, kernel: &str) -> u32 {
    let mut out = 0u32;
    let pointer = (&raw mut out as u64).to_ne_bytes();
    // SAFETY: the kernels store one `u32`.
    unsafe { instance.launch(kernel, &LaunchOptions::new(1, 1), &[&pointer]).unwrap() };
    out
}
