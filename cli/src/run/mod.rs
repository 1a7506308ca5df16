//! `ptxaot run`: a launch from the shell, with arrays in `.npy` files.

mod argument;
mod buffers;
mod fault;
mod launcher;
mod memory;
mod monitor;
mod npy;
mod repeat;
mod scalar;
mod signature;
mod variables;

use crate::failure::{Failure, Result};
use crate::files;
use crate::shared::Sources;
use crate::terminal::shown;
use argument::Argument;
use buffers::Buffers;
use clap::ValueHint;
use launcher::{Job, Launcher};
use ptxaot_compiler::Surveyed;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use variables::{Assignment, Transfers};

/// Launches a kernel, with arrays in .npy files
#[derive(clap::Args)]
#[command(override_usage = "ptxaot run <FILE>... --grid <X[,Y[,Z]]> --block <X[,Y[,Z]]> [OPTIONS] [ARG]...")]
#[command(after_help = DETAILS)]
pub struct Run {
    /// The PTX files to link (- is standard input), then one ARG for each of the kernel's parameters
    #[arg(value_name = "FILE|ARG", required = true, value_hint = ValueHint::FilePath)]
    words: Vec<OsString>,
    /// The kernel's PTX or demangled name, needed where there are several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Set a .global or .const variable before the launch, or read it afterwards; may be repeated
    #[arg(long = "global", value_name = "NAME=ARG")]
    globals: Vec<OsString>,
    /// After the launch, print the array that an ARG names by this file; may be repeated
    #[arg(long, value_name = "FILE")]
    print: Vec<PathBuf>,
    #[command(flatten)]
    launcher: Launcher,
}

const DETAILS: &str = "\
ARG is one of:
  u32:5  s64:-1  f32:0.5  a scalar: u8 to u64, s8 to s64, b8 to b64, f16, bf16, f32 or f64
  bytes:0500              the parameter's bytes, in memory order
  in:x.npy                a pointer to the array's data
  inout:y.npy             the same, and the file is rewritten after a successful launch
  out:z.npy:f32:1024      a pointer to zeroed elements, saved after a successful launch
  out:-:f32:4,8           the same, but printed. The count may be a shape
  in+16:x.npy             a pointer 16 bytes into the data; likewise inout+16: and out+16:
The same file named twice is the same buffer.

With --global, a scalar sets the variable, in: fills it from a file, out: saves or prints it, and inout: does both.
ptr:in:x.npy and the like set it to an array's address.

Standard output carries only what the kernel prints, and then the arrays that you ask for.

Examples:
  ptxaot run saxpy.ptx --grid 4 --block 256 s32:1000 f32:2 in:x.npy inout:y.npy
  ptxaot run saxpy.ptx --grid 1 --block 8 s32:8 f32:2 in:x.npy inout:y.npy --print y.npy
  ptxaot run image.ptx --kernel draw --grid 8,8 --block 16,16 out:pixels.npy:u8:128,128 --repeat 20
  ptxaot run count.ptx --grid 4 --block 32 --global limit=u32:7 --global hits=out:-:u32:1
  ptxaot run sum.ptx --grid 2 --block 64 in:x.npy out:-:f32:1 --sanitize --timeout 60";

impl Run {
    pub fn execute(self) -> Result<()> {
        // The first word is a file, and so are the others up to the first that is meant as an ARG.
        let count = 1 + self.words[1..].iter().take_while(|word| !Argument::is_meant(word)).count();
        let (paths, words) = self.words.split_at(count);
        let arguments = parse_each("ARG", words, Argument::parse)?;
        let assignments = parse_each("--global", &self.globals, Assignment::parse)?;
        let sources = Sources {
            paths: paths.iter().map(PathBuf::from).collect(),
            kernels: Vec::from_iter(self.kernel.clone()),
        };

        let program = sources.check(&sources.read()?)?;
        let Surveyed { kernel, uses_dynamic_shared, .. } =
            signature::chosen_kernel(&program, self.kernel.as_deref())?;
        signature::check_arguments(kernel, &arguments)?;

        let labels: Vec<_> = (1..=arguments.len()).map(|number| format!("argument {number}")).collect();
        let mut passed: Vec<_> = labels.iter().map(String::as_str).zip(&arguments).collect();
        passed
            .extend(assignments.iter().filter(|it| it.is_passed).map(|it| (it.name.as_str(), &it.argument)));
        let mut buffers = Buffers::new(&sources.paths);
        let mut values = buffers.pass(&passed)?;
        let transfers =
            Transfers::new(&program, &assignments, values.drain(arguments.len()..), &mut buffers)?;
        self.print.iter().try_for_each(|path| buffers.print(path))?;
        signature::warn_of_types(kernel, &arguments, &buffers);
        if uses_dynamic_shared && self.launcher.shared == 0 {
            files::tell(
                "warning: the kernel uses dynamic shared memory, but has none: give its size with --shared",
            );
        }

        self.launcher.run(
            &Job { paths: &sources.paths, program: &program, kernel: kernel.name(), values, transfers },
            &mut buffers,
        )?;
        buffers.deliver()
    }
}

fn parse_each<T>(
    what: &str,
    words: &[OsString],
    parse: impl Fn(&OsStr) -> std::result::Result<T, String>,
) -> Result<Vec<T>> {
    let invalid = |word, why| {
        Failure::usage(format_args!("invalid {what} `{}`: {why}", shown(word)))
            .note("`ptxaot run --help` lists the forms")
    };
    words.iter().map(|word| parse(word).map_err(|why| invalid(word, why))).collect()
}

fn no_thread(error: std::io::Error) -> Failure {
    Failure::invalid(format_args!("cannot start a thread: {error}"))
}
