//! A checked module, and what can be made from it.

use super::bindings::{CHeader, RustSource, launchers};
use super::{Engine, Error, Global, Instance, Kernel, Loader, Options, threads};
use crate::diagnostic::Diagnostics;
use crate::naming::named;
use crate::pipeline::{self, Form};
use crate::ptx;
use crate::source::Sources;
use std::fmt;
use std::sync::Arc;

/// PTX that has been checked and linked, by [`Input::check`](crate::Input::check).
///
/// ```
/// let ptx = ".version 7.0 .target sm_80 .address_size 64
///            .entry scale(.param .f32 factor, .param .u64 data) { ret; }";
/// let program = ptxaot_compiler::Input::new().source("scale.ptx", ptx).check()?;
/// let kernel = program.kernels().next().unwrap();
/// let params: Vec<_> = kernel.params().map(|(name, param)| (name, param.offset, param.size)).collect();
/// assert_eq!(params, [("factor", 0, 4), ("data", 8, 8)]);
/// # Ok::<(), ptxaot_compiler::Error>(())
/// ```
pub struct Program {
    pub(crate) sources: Arc<Sources>,
    pub(crate) module: Arc<ptx::Module>,
    warnings: String,
}

impl Program {
    pub(super) fn new(sources: Sources, module: ptx::Module, mut warnings: Vec<String>) -> Self {
        let is_selected = |id: &&_| module.kernels.iter().any(|kernel| kernel.function == **id);
        warnings.extend(module.renamed.iter().filter(is_selected).map(|&id| {
            let ptx::Function { name, span, .. } = &module.functions[id];
            let file = sources.location(*span).file;
            format!("{file} has a kernel whose name is taken, so it is called `{name}`")
        }));
        warnings.extend(module.skipped.iter().map(|ptx::Skipped { function, reasons, .. }| {
            let (name, reason) = (&module.functions[*function].name, sources.summary(&reasons[0]));
            format!("skipped the kernel `{name}`: {reason}")
        }));
        let warnings: Vec<_> = warnings.iter().map(|warning| format!("warning: {warning}")).collect();
        Self { sources: sources.into(), module: module.into(), warnings: warnings.join("\n") }
    }

    /// The kernels that were selected and those that they may launch, in source order.
    pub fn kernels(&self) -> impl ExactSizeIterator<Item = Kernel<'_>> {
        self.module.kernels.iter().map(|kernel| Kernel { module: &self.module, kernel })
    }

    /// Those that a user may mean by `name`, as for [`globals_named`](Self::globals_named).
    pub fn kernels_named(&self, name: &str) -> Vec<Kernel<'_>> {
        named(name, &Vec::from_iter(self.kernels()), Kernel::name)
    }

    /// The variables that the host can look up, in source order.
    pub fn globals(&self) -> impl Iterator<Item = Global<'_>> {
        self.module.globals().map(|(_, variable)| Global(variable))
    }

    /// The variables that a user may mean by `name`: the one with that PTX name, or else those with that demangled
    /// name, which may leave out namespaces and template arguments.
    pub fn globals_named(&self, name: &str) -> Vec<Global<'_>> {
        named(name, &Vec::from_iter(self.globals()), Global::name)
    }

    /// What the user should be told, such as which kernels were skipped. Empty if there is nothing.
    pub fn warnings(&self) -> &str {
        &self.warnings
    }

    /// Compiles an object file that exports the descriptor `{name}_module`. `name` is a C identifier.
    pub fn object(&self, name: &str, options: &Options) -> Result<Vec<u8>, Error> {
        let name = c_identifier(name)?;
        let settings = options.settings()?;
        self.compile(|| pipeline::object(&self.module, &self.sources, &settings, name))
    }

    /// A C and C++ header for the [`object`](Self::object) of that name, with a typed function
    /// `{name}_launch_{kernel}` for each kernel: under its PTX name, and under its demangled name where
    /// that is unambiguous.
    pub fn c_header(&self, name: &str) -> Result<String, Error> {
        if name == "ptxaot" {
            return Err(Error::options("the name `ptxaot` would clash with the names in <ptxaot.h>"));
        }
        threads::run(|| {
            Ok(CHeader { name: c_identifier(name)?, launchers: launchers(&self.module) }.to_string())
        })
    }

    /// The contents of a Rust module for the [`object`](Self::object) of that name, with a typed function
    /// `launch_{kernel}` for each one of the [header](Self::c_header). It needs the `ptxaot-runtime` crate.
    pub fn rust_source(&self, name: &str) -> Result<String, Error> {
        threads::run(|| {
            Ok(RustSource { name: c_identifier(name)?, launchers: launchers(&self.module) }.to_string())
        })
    }

    /// Compiles as far as `form`, and returns that as text.
    pub fn print(&self, form: Form, options: &Options) -> Result<String, Error> {
        let settings = options.settings()?;
        self.compile(|| pipeline::print(&self.module, &self.sources, &settings, form))
    }

    /// Makes the kernels ready to launch in this process. `options` must name no target.
    /// A [`Loader`] has more choices.
    pub fn load(&self, engine: Engine, options: &Options) -> Result<Instance, Error> {
        Loader::new(engine, options).load(self)
    }

    /// Runs stages of the compiler on its own threads, and renders what they report.
    pub(super) fn compile<T: Send>(
        &self,
        stages: impl FnOnce() -> Result<T, Diagnostics> + Send,
    ) -> Result<T, Error> {
        threads::run(|| stages().map_err(|diagnostics| Error::diagnosed(&diagnostics, &self.sources)))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("kernels", &Vec::from_iter(self.kernels())).finish_non_exhaustive()
    }
}

fn c_identifier(name: &str) -> Result<&str, Error> {
    let is_valid = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_valid {
        Ok(name)
    } else {
        Err(Error::options(format_args!("the name `{name}` is not a C identifier")))
    }
}

#[cfg(test)]
mod tests {
    use crate::Input;

    /// Each parameter's offset, and the size of them all.
    fn layout(types: &[&str]) -> (Vec<u32>, u32) {
        let params: Vec<_> =
            types.iter().enumerate().map(|(index, ty)| format!(".param {ty} p{index}")).collect();
        let ptx =
            format!(".version 6.0 .target sm_70 .address_size 64 .entry k({}) {{ ret; }}", params.join(", "));
        let program = Input::new().source("k.ptx", ptx).check().unwrap();
        let kernel = program.kernels().next().unwrap();
        (kernel.params().map(|(_, param)| param.offset).collect(), kernel.kernel.param_size)
    }

    /// The values are those of `cuobjdump -elf` for kernels with these parameters.
    #[test]
    fn parameters_are_laid_out_as_in_a_cubin() {
        assert_eq!(layout(&[".u64", ".u64", ".u32"]), (vec![0, 8, 0x10], 0x14));
        assert_eq!(
            layout(&[".u64", ".u64", ".u64", ".u32", ".u32", ".u32", ".f32", ".f32"]),
            (vec![0, 8, 0x10, 0x18, 0x1c, 0x20, 0x24, 0x28], 0x2c)
        );
    }
}
