//! PTX that has not been checked yet.

use super::{Error, Program, TranslationUnit, threads};
use crate::check::Selection;
use crate::front::{Front, Outcome};
use crate::source::{InputFile, Sources, container};
use crate::syntax;
use std::ops::RangeInclusive;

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
    preferred_target: Option<u32>,
}

impl Input {
    /// The most bytes that all sources may have together.
    pub const MAX_BYTES: usize = crate::limits::INPUT_BYTES;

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

    /// Of a container's PTX versions of each module, takes the newest that is supported at or below this
    /// target (80 for `sm_80`), or the oldest if all are above it.
    pub fn prefer_target(self, architecture: u32) -> Self {
        Self { preferred_target: Some(architecture), ..self }
    }

    /// The targets worth [preferring](Self::prefer_target) for a fatbin, a cubin or a host file: from the least
    /// that every module has PTX for, to the newest that any has. `None` if `bytes` are no such container.
    pub fn container_targets(bytes: &[u8]) -> Option<RangeInclusive<u32>> {
        let (mut needed, mut newest) = (0, 0);
        for module in container::open("", bytes).ok()??.modules {
            let targets = || module.versions.iter().filter_map(|version| Some(version.target?.architecture));
            needed = needed.max(targets().min().unwrap_or(0));
            newest = newest.max(targets().max().unwrap_or(0));
        }
        Some(needed..=newest)
    }

    /// At least the start of a fatbin's [targets](Self::container_targets), from its headers alone: that is much quicker
    /// where it has only machine code. `None` if `bytes` are no fatbin.
    pub fn sufficient_target(bytes: &[u8]) -> Option<u32> {
        container::sufficient_target(bytes)
    }

    /// The translation units in nvcc's objects and archives, or in what was linked from those. Each file comes after its
    /// name. A unit with kernels but no PTX is an error.
    pub fn translation_units<'a>(files: &[(&str, &'a [u8])]) -> Result<Vec<TranslationUnit<'a>>, Error> {
        container::translation_units(files)
            .map_err(|fault| Error::diagnosed(&fault.into(), &Sources::default()))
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
