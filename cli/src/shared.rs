//! What the commands that read PTX have in common.

use crate::failure::{Failure, Result};
use crate::terminal::shown;
use crate::{files, progress};
use ptxaot_compiler::{Codegen, ErrorKind, Input, Options, Program, Tally};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(clap::Args)]
pub struct Sources {
    /// PTX files, or files that hold PTX, to link together; - is standard input
    #[arg(value_name = "FILE", required = true)]
    pub paths: Vec<PathBuf>,
    /// Take only this kernel, by its PTX or demangled name, and those that it may launch; may be repeated
    #[arg(long = "kernel", value_name = "NAME")]
    pub kernels: Vec<String>,
}

impl Sources {
    /// Reads the files, under names that suit a message.
    pub fn read(&self) -> Result<Input> {
        self.read_named(|path| shown(path))
    }

    pub fn read_named(&self, name: impl Fn(&Path) -> String) -> Result<Input> {
        let input = self.kernels.iter().fold(Input::new(), Input::kernel);
        Ok(self.files(name)?.into_iter().fold(input, |input, (name, bytes)| input.source(name, bytes)))
    }

    /// The name and the bytes of each file.
    pub fn files(&self, name: impl Fn(&Path) -> String) -> Result<Vec<(String, Vec<u8>)>> {
        let mut all = Vec::new();
        let mut room = Input::MAX_BYTES;
        for path in &self.paths {
            let name = if files::is_standard(path) { "<stdin>".into() } else { name(path) };
            let bytes = files::read(path, room)?;
            room = room.saturating_sub(bytes.len());
            all.push((name, bytes));
        }
        Ok(all)
    }

    /// Checks the input that was read, and passes on its warnings.
    pub fn check(&self, input: &Input) -> Result<Program> {
        let program = checking(|| input.check()).map_err(|error| match error.kind() {
            ErrorKind::Unsupported if self.kernels.is_empty() => Failure::from(error).note(
                "`ptxaot inspect` shows which kernels need this, and --kernel chooses among the others",
            ),
            _ => error.into(),
        })?;
        files::tell(program.warnings());
        Ok(program)
    }
}

#[derive(clap::Args)]
pub struct Tuning {
    /// The CPU to compile for: native, a level such as x86-64-v3, or several levels with commas between them
    #[arg(long)]
    cpu: Option<String>,
    /// Run at most N threads in the lanes of vectors: 1, 2, 4, 8, 16 or 32
    #[arg(long, value_name = "N")]
    lanes: Option<u32>,
    /// Run N threads in the lanes of vectors wherever that is possible, to measure that width
    #[arg(long, value_name = "N", conflicts_with = "lanes")]
    force_lanes: Option<u32>,
    /// The code generators to use
    #[arg(long, value_name = "GENERATOR", default_value = "fastest")]
    codegen: Generators,
    /// Add line tables and variables, for debuggers and profilers
    #[arg(short = 'g')]
    debug_info: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Generators {
    /// The one with the widest vectors
    Fastest,
    /// Cranelift alone, whose vectors have 128 bits
    Cranelift,
}

impl Tuning {
    pub fn options(&self) -> Options {
        let codegen = match self.codegen {
            Generators::Fastest => Codegen::Fastest,
            Generators::Cranelift => Codegen::Cranelift,
        };
        let mut options = Options::new().codegen(codegen).debug_info(self.debug_info);
        if let Some(cpu) = &self.cpu {
            options = options.cpu(cpu);
        }
        if let Some(lanes) = self.lanes {
            options = options.max_lanes(lanes);
        }
        if let Some(lanes) = self.force_lanes {
            options = options.force_lanes(lanes);
        }
        options
    }
}

/// Does `work`, which checks an input, and shows its progress.
pub fn checking<T>(work: impl FnOnce() -> T) -> T {
    progress::during(|| "checking".into(), work)
}

/// Does `work`, which compiles with the options that it is given, and shows its progress.
pub fn compiling<T>(options: &Options, work: impl FnOnce(&Options) -> T) -> T {
    let tally = Arc::new(Tally::default());
    let options = options.clone().tally(tally.clone());
    let describe = || match tally.read() {
        (_, 0 | 1) => "compiling".into(),
        (done, all) => format!("compiling: {done} of {all} kernels"),
    };
    progress::during(describe, || work(&options))
}
