//! The stated limits, which `docs/limits.md` lists. Each is far above what real files need.

/// The bytes of all input files together. Most of a library is machine code, which is never unpacked.
pub const INPUT_BYTES: usize = 500 << 20;
/// The bytes of all PTX text together, and of any one part of a fatbin once it is unpacked.
pub const TEXT_BYTES: usize = 250 << 20;
/// The fatbins, and the parts of them, in one input file.
pub const CONTAINER_PARTS: usize = 100_000;
/// How many PTX versions of one module are tried.
pub const VERSIONS_TRIED: usize = 16;
