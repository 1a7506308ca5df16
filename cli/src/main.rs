//! The `ptxaot` command: all of the compiler's input and output, and none of its logic.

mod check;
mod commands;
mod compile;
mod completions;
mod config;
mod exec;
mod failure;
mod files;
mod inspect;
#[cfg(test)]
mod isolated;
mod panics;
mod progress;
mod replacement;
mod run;
mod sanitize;
mod shared;
mod terminal;
#[cfg_attr(not(target_os = "linux"), path = "whole/elsewhere.rs")]
mod whole;

use clap::{CommandFactory, Parser, Subcommand};
use std::path::Path;
use std::process::ExitCode;

/// A compile makes many small allocations, on several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Compiles NVIDIA PTX to native CPU object files, and runs it without a GPU
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true)]
struct Invocation {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    compile: compile::Compile,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Exec(exec::Exec),
    Nvcc(commands::Nvcc),
    Link(commands::Link),
    Inspect(inspect::Inspect),
    Check(check::Check),
    Config(config::Config),
    Completions(completions::Completions),
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    NvidiaSmi(exec::smi::Smi),
}

const EXAMPLES: &str = "\
Examples:
  ptxaot nvcc app.cu -o app
  nvcc -ptx saxpy.cu
  ptxaot inspect saxpy.ptx
  ptxaot saxpy.ptx -o saxpy.o
  cc host.c saxpy.o $(ptxaot config --cflags) $(ptxaot config --libs)
  ptxaot kernels.ptx helpers.ptx -o kernels.o --skip-unsupported
  ptxaot saxpy.ptx --emit asm --cpu native
  ptxaot run saxpy.ptx --grid 4 --block 256 s32:1000 f32:2 in:x.npy inout:y.npy

Exit status:
  0  success
  1  invalid or unreadable input, or a launch that cannot start
  2  bad usage
  3  valid PTX that ptxaot does not support
  4  the kernel failed";

impl Invocation {
    /// A file may have a subcommand's name, as in `ptxaot check -o check.o`. Few subcommands take `-o` or
    /// `--emit`, and compiling needs one of them.
    fn of_process() -> Self {
        let first = std::env::args_os().nth(1).unwrap_or_default();
        let is_file = match first.to_str() {
            // These do take `-o`, and a project may have a tool or a folder of their name.
            Some(name @ ("nvcc" | "link")) => files::is_data(Path::new(name)),
            _ => Path::new(&first).exists(),
        };
        if is_file && let Ok(compile) = compile::Compile::try_parse() {
            return Self { command: None, compile };
        }
        Self::try_parse().unwrap_or_else(|error| {
            // A misspelt subcommand would be taken for a file that lacks its `-o`.
            if !is_file
                && first.to_str().is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()))
                && let Err(other) =
                    Command::augment_subcommands(clap::Command::new("ptxaot")).try_get_matches()
                && other.kind() == clap::error::ErrorKind::InvalidSubcommand
            {
                other.exit();
            }
            error.exit()
        })
    }
}

fn main() -> ExitCode {
    panics::report_briefly();
    replacement::survive_size_limits();
    let invocation = Invocation::of_process();
    let outcome = match invocation.command {
        None => invocation.compile.execute(),
        Some(Command::Run(run)) => run.execute(),
        Some(Command::Exec(exec)) => exec.execute(),
        Some(Command::Nvcc(nvcc)) => whole::nvcc(nvcc),
        Some(Command::Link(link)) => whole::link(link),
        Some(Command::Inspect(inspect)) => inspect.execute(),
        Some(Command::Check(check)) => check.execute(),
        Some(Command::Config(config)) => config.execute(),
        Some(Command::Completions(completions)) => completions.execute(Invocation::command()),
        #[cfg(target_os = "linux")]
        Some(Command::NvidiaSmi(smi)) => smi.execute(),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
