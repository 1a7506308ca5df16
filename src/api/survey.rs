//! What a program tells of its kernels, whether or not they are supported.

use super::{Error, Kernel, Program, bindings};
use crate::diagnostic::Diagnostic;
use crate::ptx::{self, Contents};
use crate::source::Location;
use ptxaot_runtime::Param;

/// A kernel of the input, from [`Program::survey`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Surveyed<'a> {
    /// It can be launched only if nothing is unsupported.
    pub kernel: Kernel<'a>,
    /// Where its name stands.
    pub location: Location<'a>,
    /// Whether it reaches an `.extern .shared` array.
    pub uses_dynamic_shared: bool,
    /// In it and in the functions that it reaches.
    pub unsupported: Vec<Unsupported<'a>>,
}

/// A use of something that ptxaot lacks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unsupported<'a> {
    /// What it is.
    pub message: &'a str,
    /// Where it is in the PTX.
    pub location: Location<'a>,
    /// The place that `.loc` gives it, in the kernel's own source if it was inlined there.
    pub origin: Option<Location<'a>>,
}

/// A parameter of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parameter<'a> {
    /// The PTX name.
    pub name: &'a str,
    /// The name of its scalar type, or `bytes`.
    pub ty: &'static str,
    /// Whether the PTX or the mangled name shows it to be a pointer.
    pub is_pointer: bool,
    /// The Rust type that the mangled name says it points to, such as `f32`.
    pub pointee: Option<&'static str>,
    /// Where it lies in NVIDIA's layout.
    pub layout: Param,
}

/// A kernel that was left out because it reaches something unsupported.
#[derive(Clone, Copy, Debug)]
pub struct Skipped<'a> {
    program: &'a Program,
    skipped: &'a ptx::Skipped,
}

impl<'a> Skipped<'a> {
    /// The PTX (mangled) name.
    pub fn name(self) -> &'a str {
        &self.program.module.functions[self.skipped.function].name
    }

    /// The error that selecting this kernel would give.
    pub fn error(self) -> Error {
        Error::diagnosed(&self.skipped.reasons.iter().cloned().collect(), &self.program.sources)
    }
}

impl Program {
    /// The kernels that [`Input::skip_unsupported`](crate::Input::skip_unsupported) left out.
    pub fn skipped(&self) -> impl ExactSizeIterator<Item = Skipped<'_>> {
        self.module.skipped.iter().map(|skipped| Skipped { program: self, skipped })
    }

    /// The kernels that were selected, those that they may launch, and those that were skipped, in source order.
    pub fn survey(&self) -> Result<Vec<Surveyed<'_>>, Error> {
        let module = &*self.module;
        let mut kernels: Vec<_> = module.kernels.iter().map(|kernel| (kernel, &[][..])).collect();
        for skipped in &module.skipped {
            let invalid = |error: &Diagnostic| Error::diagnosed(&error.clone().into(), &self.sources);
            kernels.push((skipped.kernel.as_ref().map_err(invalid)?, &skipped.reasons));
        }
        kernels.sort_by_key(|(kernel, _)| module.functions[kernel.function].span);
        Ok(kernels.into_iter().map(|(kernel, reasons)| surveyed(self, kernel, reasons)).collect())
    }
}

fn surveyed<'a>(program: &'a Program, kernel: &'a ptx::Kernel, reasons: &'a [Diagnostic]) -> Surveyed<'a> {
    let module = &*program.module;
    let own_span = module.functions[kernel.function].span;
    let unsupported = |reason: &'a Diagnostic| {
        let span = reason.span().unwrap_or(own_span);
        let origin = module.origins.of(span).last().filter(|origin| origin.line > 0);
        Unsupported {
            message: reason.message(),
            location: program.sources.location(span),
            origin: origin.map(|it| Location { file: &it.file, line: it.line, column: it.column }),
        }
    };
    Surveyed {
        kernel: Kernel { module, kernel },
        location: program.sources.location(own_span),
        uses_dynamic_shared: kernel.shared.iter().any(|&(_, offset)| offset == kernel.static_shared),
        unsupported: reasons.iter().map(unsupported).collect(),
    }
}

impl<'a> Kernel<'a> {
    /// As [`params`](Self::params), with their types.
    pub fn typed_params(self) -> Vec<Parameter<'a>> {
        let Self { module, kernel } = self;
        let parameter = |((id, layout), pointee): (_, Option<&'static str>)| {
            let variable: &ptx::Variable = &module.variables[id];
            let ty = match variable.contents {
                Contents::Scalar(ty) => ty.name(),
                Contents::Pointer => ptx::Type::U64.name(),
                Contents::Aggregate => "bytes",
            };
            let (is_pointer, pointee) = (pointee.is_some(), pointee.filter(|name| !name.is_empty()));
            Parameter { name: &variable.name, ty, is_pointer, pointee, layout }
        };
        module.kernel_params(kernel).zip(bindings::pointees(module, kernel)).map(parameter).collect()
    }
}
