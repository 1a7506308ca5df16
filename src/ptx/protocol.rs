//! What PTX demands of a kernel's synchronization, beyond what it takes to run the kernel.

/// An instruction's part in the memory model. Every step that it expands to has it. The engines keep stronger
/// promises than PTX makes, so only the sanitizer reads this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    None,
    /// A strong access that names its scope.
    Scoped(Scope),
    /// Any fence but one between proxies.
    Fence {
        acquires: bool,
        releases: bool,
        scope: Scope,
    },
    /// A barrier that its threads must all reach at one instruction.
    Aligned,
    /// An asynchronous copy, which joins a group in this queue, or else completes on an `mbarrier`.
    Copy(Option<Queue>),
    Commit(Queue),
    /// Waits for all but the last `pending` groups.
    Wait {
        queue: Queue,
        pending: u32,
        reads_only: bool,
    },
    /// `cp.async.wait_all`
    WaitAll,
    /// An arrival, or with `releases` false also a change in the count of transactions.
    MbarrierUpdate {
        releases: bool,
    },
    MbarrierTest {
        acquires: bool,
    },
    /// The steps by which a [`Copy`](Self::Copy) signals its `mbarrier`.
    MbarrierComplete,
    /// `cp.async.mbarrier.arrive`. Without `.noinc` it is an [`Op::Nop`](super::Op::Nop), whose source is the
    /// object's shared (32-bit) or generic address.
    MbarrierAfterCopies,
    ClusterArrive {
        releases: bool,
    },
    ClusterWait,
}

/// The threads that an operation can synchronize with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Block,
    Cluster,
    /// `.gpu` and `.sys`.
    Device,
}

/// Asynchronous operations that are committed and awaited in groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Copies,
    BulkCopies,
    /// `wgmma`
    Products,
}
