//! Stands in for whole programs on systems other than Linux.

use crate::commands::{Link, Nvcc};
use crate::failure::{Failure, Result};
use ptxaot_compiler::Options;

fn refuse<T>() -> Result<T> {
    Err(Failure::invalid("ptxaot has a CUDA runtime only for Linux"))
}

pub fn compile(_: &[(&str, &[u8])], _: &Options, _: bool) -> Result<Vec<u8>> {
    refuse()
}

pub fn flags(_: Option<&str>) -> Result<String> {
    refuse()
}

pub fn link(_: Link) -> Result<()> {
    refuse()
}

pub fn nvcc(_: Nvcc) -> Result<()> {
    refuse()
}
