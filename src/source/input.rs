//! A file as the user gave it.

use super::{c, container, decode, foreign, sniff};
use crate::diagnostic::Diagnostic;

#[derive(Clone, Debug)]
pub struct InputFile {
    pub name: String,
    pub bytes: Vec<u8>,
    /// If it is a C file, its arrays of GPU code. They are kept here so that modules can borrow them.
    arrays: Result<Vec<c::Array>, Diagnostic>,
}

impl InputFile {
    pub fn new(name: String, bytes: Vec<u8>) -> Self {
        let may_be_c = !sniff::first_statement(&bytes).starts_with(b".") && foreign::binary(&bytes).is_none();
        let arrays = if may_be_c { arrays(&name, &bytes) } else { Ok(Vec::new()) };
        Self { name, bytes, arrays }
    }

    /// `None` if it is only text.
    pub fn open(&self) -> Result<Option<container::Contents<'_>>, Diagnostic> {
        match self.arrays.as_deref().map_err(Diagnostic::clone)? {
            [] => container::open(&self.name, &self.bytes),
            arrays => container::open_arrays(&self.name, arrays, self.has_strings_beside_arrays()).map(Some),
        }
    }

    /// Whether it is a C file with PTX in strings, which it may have beside its arrays.
    pub fn has_strings_beside_arrays(&self) -> bool {
        let has_strings =
            || !c::modules(&decode(self.bytes[..].into())).is_ok_and(|modules| modules.is_empty());
        self.arrays.as_ref().is_ok_and(|arrays| !arrays.is_empty()) && has_strings()
    }
}

fn arrays(name: &str, bytes: &[u8]) -> Result<Vec<c::Array>, Diagnostic> {
    let text = decode(bytes.into());
    c::arrays(&text, container::is_gpu_code).map_err(|c::Incomplete { offset, message, help }| {
        let line = text[..offset].matches('\n').count() + 1;
        Diagnostic::unplaced(format!("{name}:{line}: {message}")).with_help(help)
    })
}
