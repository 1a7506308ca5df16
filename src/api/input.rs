//! PTX that has not been checked yet.

use super::{Error, Program};
use crate::diagnostic::Diagnostics;
use crate::source::Sources;
use crate::{check, syntax};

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
    files: Vec<(String, Vec<u8>)>,
    kernels: Vec<String>,
    skip_unsupported: bool,
}

impl Input {
    /// An input with no sources.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file of PTX, or of C with PTX in string literals. Messages call it `name`.
    pub fn source(mut self, name: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        self.files.push((name.into(), contents.into()));
        self
    }

    /// Selects a kernel by its PTX (mangled) name. With none selected, the program has them all.
    ///
    /// What the other kernels use need not be supported.
    pub fn kernel(mut self, name: impl Into<String>) -> Self {
        self.kernels.push(name.into());
        self
    }

    /// Whether a kernel that uses something unsupported is left out, with a
    /// [warning](Program::warnings), instead of being an error.
    pub fn skip_unsupported(self, skip_unsupported: bool) -> Self {
        Self { skip_unsupported, ..self }
    }

    /// Checks and links the sources. The error reports every independent fault.
    pub fn check(&self) -> Result<Program, Error> {
        let sources = self.sources()?;
        let selection =
            check::Selection { kernels: self.kernels.clone(), skip_unsupported: self.skip_unsupported };
        let module = syntax::parse(&sources)
            .and_then(|files| check::check(&files, &selection))
            .map_err(|diagnostics| Error::diagnosed(&diagnostics, &sources))?;
        Ok(Program::new(sources, module))
    }

    /// The PTX text found in the sources, valid or not.
    pub fn text(&self) -> Result<String, Error> {
        Ok(self.sources()?.modules().flat_map(|(_, text)| [text.trim_end(), "\n"]).collect())
    }

    /// The syntax tree, for people to read: its text is not stable.
    pub fn syntax(&self) -> Result<String, Error> {
        let sources = self.sources()?;
        let files =
            syntax::parse(&sources).map_err(|diagnostics| Error::diagnosed(&diagnostics, &sources))?;
        Ok(files.iter().map(|file| file.to_string()).collect())
    }

    fn sources(&self) -> Result<Sources, Error> {
        let mut sources = Sources::default();
        let faults: Diagnostics =
            self.files.iter().filter_map(|(name, bytes)| sources.add(name, bytes).err()).flatten().collect();
        if faults.is_empty() { Ok(sources) } else { Err(Error::diagnosed(&faults, &sources)) }
    }
}
