//! `ptxaot --cudart`: compiles each translation unit by itself, as CUDA loads it, into one object.

use super::bundle::Bundle;
use crate::failure::{Failure, Result};
use crate::files;
use crate::shared::{checking, compiling};
use ptxaot_compiler::{ErrorKind, Input, Options, Program, TranslationUnit};
use ptxaot_cuda_core::code::manifest::{self, Manifest};

/// The least compute capability that the device reports.
pub const LEAST_CAPABILITY: u32 = 80;
/// The major version of PTX that came with CUDA 13.
const CUDA_13_ISA: u32 = 9;

/// `files` are nvcc's objects and archives, or what was linked from them, each after its name.
pub fn compile(files: &[(&str, &[u8])], options: &Options, skip_unsupported: bool) -> Result<Vec<u8>> {
    let units = Input::translation_units(files)?;
    if let Some(unit) = units.iter().find(|unit| unit.isa.is_some_and(|(major, _)| major < CUDA_13_ISA)) {
        // Some functions kept their names and changed their parameters.
        return Err(Failure::invalid(format_args!("{} was compiled for a CUDA before 13", unit.place))
            .note("the static runtime has CUDA 13's interface; `ptxaot exec` also runs CUDA 12's programs"));
    }
    let needs = units.iter().filter_map(|unit| Some(*Input::container_targets(unit.fatbin)?.start()));
    let capability = needs.fold(LEAST_CAPABILITY, u32::max);

    let (relocatable, whole): (Vec<_>, Vec<_>) = units.into_iter().partition(|unit| unit.is_relocatable);
    let mut bundle = Bundle::new(&Input::new().check()?.object("empty", options)?)?;
    for group in whole.chunks(1).chain((!relocatable.is_empty()).then_some(&relocatable[..])) {
        let program = check(group, capability, skip_unsupported)?;
        let object = compiling(options, |options| program.object("unit", options))?;
        bundle.add(&object, "unit_module", &describe(group, &program).encode());
    }
    Ok(bundle.finish())
}

fn check(group: &[TranslationUnit], capability: u32, skip_unsupported: bool) -> Result<Program> {
    let input = group.iter().fold(Input::new(), |input, unit| input.source(&unit.place, unit.fatbin));
    let input = input.prefer_target(capability).skip_unsupported(skip_unsupported);
    let program = checking(|| input.check()).map_err(|error| match error.kind() {
        ErrorKind::Unsupported if !skip_unsupported => Failure::from(error).note(
            "with --skip-unsupported (in PTXAOT_FLAGS for `ptxaot nvcc`), only launching such a kernel fails",
        ),
        _ => error.into(),
    })?;
    // The checker numbers kernels whose names are taken, and the host would then launch the wrong one.
    if let Some((name, _)) = program.kernels().find_map(|kernel| kernel.name().split_once('.')) {
        return Err(Failure::invalid(format_args!("two relocatable objects define the kernel `{name}`")));
    }
    files::tell(program.warnings());
    Ok(program)
}

fn describe(group: &[TranslationUnit], program: &Program) -> Manifest {
    let kernel = |kernel: ptxaot_compiler::Kernel| manifest::Kernel {
        name: kernel.name().to_owned(),
        local_size: kernel.local_size(),
        target: kernel.architecture(),
    };
    let managed = program.globals().filter(|global| global.is_managed());
    Manifest {
        fatbins: group.iter().map(|unit| manifest::digest(unit.fatbin)).collect(),
        target: program.kernels().map(|kernel| kernel.architecture()).max().unwrap_or(0),
        constants: program.globals().filter(|global| global.is_constant()).map(|global| global.size()).sum(),
        kernels: program.kernels().map(kernel).collect(),
        left_out: program.skipped().map(|it| (it.name().to_owned(), it.error().to_string())).collect(),
        managed: managed.map(|global| global.name().to_owned()).collect(),
    }
}
