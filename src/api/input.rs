//! PTX that has not been checked yet.

use super::{Error, Program, threads};
use crate::check::Selection;
use crate::front::{Front, Outcome};
use crate::source::{InputFile, Sources};
use crate::syntax;

/// PTX sources to be linked into one [`Program`], and which of their kernels it is to have.
///
/// ```
/// let ptx = ".version 7.0 .target sm_80 .address_size 64 .entry a() { ret; } .entry b() { ret; }";
/// let program = ptxaot_compiler::Input::new().source("both.ptx", ptx).kernel("b").check()?;
/// assert!(program.kernels().map(|kernel| kernel.name()).eq(["b"]));
/// # Ok::<(), ptxaot_compiler::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Input {
    files: Vec<InputFile>,
    selection: Selection,
    pub(super) preferred_target: Option<u32>,
}

impl Input {
    /// An input with no sources.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file, which messages call `name`. It is PTX, C with PTX in strings or arrays, or a container of
    /// PTX: a fatbin, object, archive, library, program, cubin with line information or `cuobjdump` listing.
    ///
    /// Where a container has PTX for several GPUs, the newest that is supported is taken.
    pub fn source(mut self, name: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        self.files.push(InputFile::new(name.into(), contents.into()));
        self
    }

    /// Selects a kernel by its PTX (mangled) name, or by as much of its demangled name as only it has, such as
    /// `scale<float>`. With none selected, the program has them all.
    ///
    /// What the other kernels use need not be supported.
    pub fn kernel(mut self, name: impl Into<String>) -> Self {
        self.selection.kernels.push(name.into());
        self
    }

    /// Whether a kernel that uses something unsupported is left out, with a
    /// [warning](Program::warnings), instead of being an error.
    pub fn skip_unsupported(mut self, skip_unsupported: bool) -> Self {
        self.selection.skip_unsupported = skip_unsupported;
        self
    }

    /// Checks and links the sources. The error reports every independent fault.
    pub fn check(&self) -> Result<Program, Error> {
        threads::run(|| {
            let Outcome { sources, module, warnings } = self.open()?.check(&self.selection);
            let module = module.map_err(|diagnostics| Error::diagnosed(&diagnostics, &sources))?;
            Ok(Program::new(sources, module, warnings))
        })
    }

    /// The PTX text found in the sources, valid or not.
    pub fn text(&self) -> Result<String, Error> {
        Ok(self.sources()?.modules().flat_map(|module| [module.text.trim_end(), "\n"]).collect())
    }

    /// The syntax tree, for people to read: its text is not stable.
    pub fn syntax(&self) -> Result<String, Error> {
        let sources = self.sources()?;
        threads::run(|| {
            let files =
                syntax::parse(&sources).map_err(|diagnostics| Error::diagnosed(&diagnostics, &sources))?;
            Ok(files.iter().map(|file| file.to_string()).collect())
        })
    }

    fn open(&self) -> Result<Front<'_>, Error> {
        Front::open(&self.files, self.preferred_target)
            .map_err(|faults| Error::diagnosed(&faults, &Sources::default()))
    }

    fn sources(&self) -> Result<Sources, Error> {
        threads::run(|| match self.open()?.sources(&self.selection) {
            (sources, Ok(())) => Ok(sources),
            (sources, Err(faults)) => Err(Error::diagnosed(&faults, &sources)),
        })
    }
}
