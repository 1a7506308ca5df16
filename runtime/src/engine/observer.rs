//! Lets the `ptxaot` command follow its launches, so as to show their progress between their lines of output.

use std::sync::OnceLock;

/// Workers call it at any time, several at once.
pub trait Observer: Sync {
    /// The calling thread is about to run blocks.
    fn enter(&self);

    /// `parts` more of a launch are done, of `all` equal parts.
    fn advance(&self, parts: u64, all: u64);

    /// Takes the place of standard output, for the text of one `printf`.
    fn print(&self, text: &[u8]);
}

/// The observer of every launch in this process.
pub static OBSERVER: OnceLock<&'static dyn Observer> = OnceLock::new();
