//! C and C++ files, in whose strings and arrays many programs ship their PTX.
//!
//! No preprocessor runs. Where one would have to, the file is refused, so that no kernel goes missing.

mod arrays;
mod lexer;
mod strings;

pub use arrays::{Array, arrays};
pub use lexer::Literal;
pub use strings::modules;

/// Why a file's PTX cannot be read whole.
#[derive(Clone, Debug)]
pub struct Incomplete {
    /// Where in the file.
    pub offset: usize,
    pub message: &'static str,
    pub help: &'static str,
}

const PREPROCESS: &str = "run the file through the C preprocessor first, with `cpp -P`";
