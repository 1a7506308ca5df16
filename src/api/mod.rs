//! The library's public interface: a thin layer over the stages, which all stay private.

mod bindings;
mod children;
mod error;
mod input;
mod instance;
mod loader;
mod native;
mod options;
mod outline;
mod program;
mod reflection;
mod sanitizer;
mod supervised;
mod survey;
mod threads;

pub use crate::pipeline::{Codegen, Form, Tally};
pub use crate::sanitize::{Check, Checks, Finding, Place, Policy, Suppressions, Transfer};
pub use crate::source::Location;
pub use crate::source::container::TranslationUnit;
pub use error::{Error, ErrorKind};
pub use input::Input;
pub use instance::{Engine, Instance};
pub use loader::Loader;
pub use native::CodeCache;
pub use options::Options;
pub use outline::{Outline, Stored};
pub use program::Program;
pub use reflection::{Global, Kernel};
pub use sanitizer::Sanitizer;
pub use survey::{Parameter, Skipped, Surveyed, Unsupported};
