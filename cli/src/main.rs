//! The `ptxaot` command: all of the compiler's input and output, and none of its logic.

mod compile;
mod config;
mod exec;
mod failure;
mod files;
mod run;
mod shared;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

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
    Config(config::Config),
}

const EXAMPLES: &str = "\
Examples:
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

fn main() -> ExitCode {
    let invocation = Invocation::parse();
    let outcome = match invocation.command {
        None => invocation.compile.execute(),
        Some(Command::Run(run)) => run.execute(),
        Some(Command::Exec(exec)) => exec.execute(),
        Some(Command::Config(config)) => config.execute(),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
