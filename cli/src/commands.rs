//! The arguments of the subcommands that build whole programs, which only Linux can carry out.

#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

use crate::shared::Tuning;
use std::ffi::OsString;

/// Runs nvcc so that what it links runs on the CPU, and needs nothing of CUDA or ptxaot
#[derive(clap::Args)]
#[command(after_help = NVCC_EXAMPLES, arg_required_else_help = true)]
pub struct Nvcc {
    /// nvcc's own arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARG")]
    pub arguments: Vec<OsString>,
}

const NVCC_EXAMPLES: &str = "\
Examples:
  ptxaot nvcc main.cpp a.cu b.cu -o app && ./app
  make NVCC=\"ptxaot nvcc\"
  PTXAOT_FLAGS=\"--cpu native\" ptxaot nvcc app.cu

NVCC may name the compiler. PTXAOT_FLAGS may hold options of `ptxaot link`.";

/// Runs a host compiler's link of nvcc's objects, and adds their kernels and the static CUDA runtime
#[derive(clap::Args)]
#[command(after_help = LINK_EXAMPLES)]
pub struct Link {
    #[command(flatten)]
    pub tuning: Tuning,
    /// Leave out the kernels that use something unsupported, with a warning
    #[arg(long)]
    pub skip_unsupported: bool,
    /// The compiler and its arguments. A command that does not link is run as it is
    #[arg(required = true, trailing_var_arg = true, value_name = "COMPILER")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

const LINK_EXAMPLES: &str = "\
Examples:
  ptxaot link c++ main.o a.o b.o -lcudart -o app
  make NVCC=\"ptxaot nvcc\" CXX=\"ptxaot link g++\"";
