//! What compiling and running have in common.

use crate::failure::Result;
use crate::files;
use ptxaot_compiler::{Input, Options};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Tuning {
    /// The CPU to compile for: native, or a level such as x86-64-v3
    #[arg(long)]
    cpu: Option<String>,
    /// Run at most N threads in the lanes of vectors: 1, 2, 4, 8, 16 or 32
    #[arg(long, value_name = "N")]
    lanes: Option<u32>,
}

impl Tuning {
    pub fn options(&self) -> Options {
        let mut options = Options::new();
        if let Some(cpu) = &self.cpu {
            options = options.cpu(cpu);
        }
        if let Some(lanes) = self.lanes {
            options = options.max_lanes(lanes);
        }
        options
    }
}

/// Reads PTX files, of which only `kernels` are wanted if any are named.
pub fn read_input(paths: &[PathBuf], kernels: &[String]) -> Result<Input> {
    let mut input = kernels.iter().fold(Input::new(), Input::kernel);
    for path in paths {
        let name = if files::is_standard(path) { "<stdin>".into() } else { path.to_string_lossy() };
        input = input.source(name, files::read(path)?);
    }
    Ok(input)
}
