//! The stated limits, which `docs/limits.md` lists. Each is far above what real files need.

/// The bytes of all input files together. Most of a library is machine code, which is never unpacked.
pub const INPUT_BYTES: usize = 500 << 20;
/// The bytes of all PTX text together, and of any one part of a fatbin once it is unpacked.
pub const TEXT_BYTES: usize = 250 << 20;
/// The fatbins, and the parts of them, in one input file.
pub const CONTAINER_PARTS: usize = 100_000;
/// How many PTX versions of one module are tried.
pub const VERSIONS_TRIED: usize = 16;
/// How deep the braces of a function's body may nest. It bounds the cost of looking up a name.
pub const BLOCK_DEPTH: usize = 1000;
/// How deep loops may nest, after inlining. Compiling takes time in the square of that.
pub const LOOP_DEPTH: u32 = 2000;
/// How many variables in memory one `name<count>` may declare. Registers cost nothing until they are used.
pub const RANGE: u64 = 4096;
/// The bytes of all the names that such ranges stand for, with [`RANGE_OVERHEAD`] added for each.
pub const RANGE_BYTES: u64 = 16 << 20;
pub const RANGE_OVERHEAD: u64 = 64;
/// The bytes of one `.global` variable.
pub const GLOBAL_BYTES: u64 = 1 << 36;
pub const GLOBAL_ALIGN: u64 = 1 << 16;
/// The bytes of one `.param` variable. A call copies it word by word, to a stack that is no larger.
pub const PARAM_BYTES: u64 = 512 << 10;
/// The bytes of a variable in any other space, and of all `.const` variables together.
pub const WINDOW_BYTES: u64 = 64 << 20;
/// The bytes of all variables together, up to the last value in each that is not zero. Nested braces can
/// skip a long way.
pub const INITIALIZED_BYTES: u64 = 256 << 20;
