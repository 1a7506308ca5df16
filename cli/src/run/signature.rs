//! Chooses the kernel, and holds the arguments against its parameters.

use super::argument::Argument;
use crate::failure::{Failure, Result};
use crate::inspect::{parameter_table, title};
use crate::terminal::counted;
use ptxaot_compiler::{Kernel, Program, internal};

pub fn only_kernel(program: &Program) -> Result<Kernel<'_>> {
    match program.kernels().collect::<Vec<_>>()[..] {
        [] => Err(Failure::invalid("the input has no kernel")),
        [kernel] => Ok(kernel),
        ref kernels => {
            let line = |kernel: &Kernel| format!("\n  {}", title(kernel.name(), kernel.demangled_name()));
            let names: String = kernels.iter().map(line).collect();
            Err(Failure::usage(format_args!("choose one of these kernels with --kernel:{names}")))
        }
    }
}

pub fn check_arguments(kernel: Kernel, arguments: &[Argument]) -> Result<()> {
    let mut pairs = kernel.params().zip(arguments).enumerate();
    let fault = if kernel.params().len() != arguments.len() {
        format!("the kernel takes {}, not {}", counted(kernel.params().len(), "argument"), arguments.len())
    } else if let Some((index, ((_, param), given))) =
        pairs.find(|(_, ((_, param), given))| param.size as usize != given.size())
    {
        let size = counted(param.size as usize, "byte");
        let kind = if matches!(given, Argument::Array(_)) { ": an array is passed as a pointer" } else { "" };
        format!("argument {} must have {size}, not {}{kind}", index + 1, given.size())
    } else {
        return Ok(());
    };
    let name = kernel.demangled_name().unwrap_or_else(|| kernel.name().into());
    let failure = Failure::invalid(fault);
    Err(match &internal::parameters(kernel)[..] {
        [] => failure.note(format_args!("`{name}` has no parameters")),
        params => {
            failure.note(format_args!("the parameters of `{name}` are:\n{}", parameter_table(params, "  ")))
        }
    })
}
