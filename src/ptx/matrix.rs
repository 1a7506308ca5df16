//! Warp-wide matrix instructions.

/// A matrix instruction, which all lanes of a warp execute together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matrix {}
