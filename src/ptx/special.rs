//! Special registers.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    X,
    Y,
    Z,
}

/// The special registers that vary. The checker turns the others (`WARP_SZ`, `%nwarpid`, `%pm0`...)
/// into literals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    Tid(Axis),
    Ntid(Axis),
    Ctaid(Axis),
    Nctaid(Axis),
    LaneId,
    WarpId,
    LaneMaskEq,
    LaneMaskLe,
    LaneMaskLt,
    LaneMaskGe,
    LaneMaskGt,
    /// The worker that runs the block.
    SmId,
    /// The number of workers.
    NSmId,
    GridId,
    /// `%clock`, `%clock64`, `%globaltimer` and `%globaltimer_lo`: nanoseconds, cut to the operand's type.
    Clock,
    /// `%clock_hi` and `%globaltimer_hi`.
    ClockHigh,
    EnvReg(u8),
    DynamicSharedSize,
    TotalSharedSize,
    Cluster(ClusterRegister),
    /// The address of the block's own shared memory. It is zero in a kernel that does not use its cluster.
    SharedStart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClusterRegister {
    /// `%clusterid`
    Index(Axis),
    /// `%nclusterid`
    Count(Axis),
    /// `%cluster_ctaid`
    BlockIndex(Axis),
    /// `%cluster_nctaid`
    Shape(Axis),
    /// `%cluster_ctarank`
    Rank,
    /// `%cluster_nctarank`
    Blocks,
    /// A predicate.
    IsExplicit,
}
