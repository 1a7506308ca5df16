//! Clusters of blocks.
//!
//! The blocks of a cluster take turns on one worker, and have one shared window, [`Context::shared`], in which
//! each block's own memory starts at its rank times [`STRIDE`]. As on a GPU, a shared address so names its
//! block. A kernel without [`USED`] cannot tell how its blocks are grouped, and each runs alone.
//!
//! [`Context::shared`]: super::Context::shared

/// The most blocks in a cluster.
pub const MAX_BLOCKS: u32 = 16;

/// The distance between the shared memories of adjacent ranks: the range of a `wgmma` descriptor.
pub const STRIDE: u32 = 1 << 18;

/// The offset in each block's shared memory of a `u32` for each of its threads. A thread arrives at the
/// cluster's barrier by making its word nonzero, and waits by polling that. Once all threads that have not
/// exited have arrived, the runtime clears the words.
pub const ARRIVALS: u32 = STRIDE - 4 * super::MAX_WARPS * super::WARP_SIZE;

/// A bit of [`Demands::flags`]: the kernel has an instruction or a register that depends on the cluster.
pub const USED: u32 = 1 << 0;
/// A bit of [`Demands::flags`]: `.explicitcluster`.
pub const EXPLICIT: u32 = 1 << 1;
/// A bit of [`Demands::flags`]: `.blocksareclusters`. From version 2.
pub const COUNTED: u32 = 1 << 2;

/// What a kernel asks of its clusters.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demands {
    /// `.reqnctapercluster`, or all zero.
    pub shape: [u32; 3],
    /// `.maxclusterrank`, or zero.
    pub max_blocks: u32,
    pub flags: u32,
    pub reserved: u32,
}

impl Demands {
    pub fn is_used(&self) -> bool {
        self.flags & USED != 0
    }
}

/// Where a block is in its cluster, and that in the grid. All zero without [`USED`].
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// `%clusterid`
    pub index: [u32; 3],
    /// `%nclusterid`
    pub count: [u32; 3],
    /// `%cluster_ctaid`
    pub block_index: [u32; 3],
    /// `%cluster_nctaid`
    pub shape: [u32; 3],
    /// `%cluster_ctarank`
    pub rank: u32,
    /// `%cluster_nctarank`
    pub blocks: u32,
    /// `%is_explicit_cluster`: 0 or 1.
    pub explicit: u32,
    /// `rank * STRIDE`
    pub shared_start: u32,
}
