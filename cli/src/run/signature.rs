//! Chooses the kernel, and holds the arguments against its parameters.

use super::argument::{Access, Argument, ArrayUse};
use super::buffers::Buffers;
use super::npy::DType;
use super::scalar::Scalar;
use crate::failure::{Failure, Result};
use crate::files;
use crate::inspect::{parameter_table, title};
use crate::terminal::counted;
use ptxaot_compiler::{Kernel, Parameter, Program, Surveyed};

/// Even with a `name` the program may have others, which that kernel launches.
pub fn chosen_kernel<'a>(program: &'a Program, name: Option<&str>) -> Result<Surveyed<'a>> {
    let mut kernels = program.survey()?;
    if let Some(named) = name.map(|name| program.kernels_named(name)) {
        kernels.retain(|it| named.iter().any(|kernel| kernel.name() == it.kernel.name()));
    }
    match <[_; 1]>::try_from(kernels) {
        Ok([kernel]) => Ok(kernel),
        Err(kernels) if kernels.is_empty() => Err(Failure::invalid("the input has no kernel")),
        Err(kernels) => {
            let line = |it: &Surveyed| format!("\n  {}", title(it.kernel.name(), it.kernel.demangled_name()));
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
    Err(match &kernel.typed_params()[..] {
        [] => failure.note(format_args!("`{name}` has no parameters")),
        params => {
            failure.note(format_args!("the parameters of `{name}` are:\n{}", parameter_table(params, "  ")))
        }
    })
}

/// Warns of each argument whose bits the kernel will read as another type, such as numpy's default `f64` where
/// it takes a `float*`.
pub fn warn_of_types(kernel: Kernel, arguments: &[Argument], buffers: &Buffers) {
    for (index, (parameter, argument)) in kernel.typed_params().iter().zip(arguments).enumerate() {
        let (what, types) = match argument {
            Argument::Value(_, given) => ("", given.zip(Scalar::of_number(parameter.ty))),
            Argument::Array(array) => ("an array of ", element(array, buffers).zip(pointee(parameter))),
        };
        // An array of bytes is how anything at all is passed.
        let differ = |(given, wanted): &(Scalar, Scalar)| {
            given.size().min(wanted.size()) > 1 && !given.is_like(*wanted)
        };
        if let Some((given, wanted)) = types.filter(differ) {
            let number = index + 1;
            files::tell(&format!(
                "warning: argument {number} is {what}{given}, but the kernel takes {what}{wanted}"
            ));
        }
    }
}

fn element(array: &ArrayUse, buffers: &Buffers) -> Option<Scalar> {
    let dtype =
        if let Access::Out(layout) = &array.access { &layout.dtype } else { buffers.dtype(&array.path)? };
    if let DType::Number(scalar) = *dtype { Some(scalar) } else { None }
}

fn pointee(parameter: &Parameter) -> Option<Scalar> {
    Scalar::of_number(&parameter.pointee?.replace('i', "s"))
}
