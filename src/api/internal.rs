//! What only ptxaot's own crates use. It may change in any release.

pub use super::sanitizer::Sanitizer;
