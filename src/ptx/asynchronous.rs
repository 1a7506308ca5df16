//! Asynchronous copies, and the groups and `mbarrier` objects by which a thread learns of their end.
//!
//! Both engines finish a copy as they issue it, so only the sanitizer has anything to wait for. An address
//! operand here includes its offset. As elsewhere, each comment gives the operands as `results = sources`.

use super::{Access, AtomicOp, Scope, Space, Type};
use ptxaot_runtime::abi::tensor::{self, Action, Mode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsyncCopy {
    /// `cp.async`: `= shared, global, [limit]`, in [`Queue::Copies`]. The limit is the number of bytes that are
    /// read, or a predicate that holds where none are. The rest of `size` is filled with zeros.
    Small {
        size: u32,
    },
    Bulk(BulkCopy),
    Tensor(TensorCopy),
    /// `st.async` and `red.async`: `= base, element..., mbarrier`, with both addresses in one space.
    Elements {
        access: Access,
        reduction: Option<AtomicOp>,
    },
}

/// `cp.async.bulk` and `cp.reduce.async.bulk`. See [`BulkOperands`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BulkCopy {
    /// A copy to shared memory completes on an `mbarrier`, and one to global memory in [`Queue::BulkCopies`].
    pub to: Space,
    pub from: Space,
    /// How each element is combined with the one at its destination, and its type.
    pub reduction: Option<(AtomicOp, Type)>,
    /// `.relaxed`: each chunk is read and written at once, as threads of this scope see it.
    pub scope: Option<Scope>,
    /// `.ignore_oob`
    pub ignores_ends: bool,
}

/// The sources of a [`BulkCopy`], in their order.
pub struct BulkOperands<T> {
    pub to: T,
    pub from: T,
    /// A multiple of [`BulkCopy::CHUNK`].
    pub size: T,
    pub mbarrier: Option<T>,
    /// `.multicast::cluster`: a bit for each block that gets the data and the signal, at the same offsets.
    pub blocks: Option<T>,
    /// `.cp_mask`: a bit for each byte of a chunk that is copied.
    pub bytes: Option<T>,
    /// `.ignore_oob`: how many bytes at the start and at the end are left out. The `mbarrier` still counts them.
    pub ignored: Option<(T, T)>,
}

impl BulkCopy {
    /// The alignment of both addresses and of the size.
    pub const CHUNK: u32 = 16;

    /// Names the sources, where `source` gives each one that the instruction has.
    pub fn operands<T>(self, source: impl Fn(usize) -> Option<T>) -> BulkOperands<T> {
        let [to, from, size] = [0, 1, 2].map(|index| source(index).expect("each bulk copy has these"));
        let required =
            BulkOperands { to, from, size, mbarrier: None, blocks: None, bytes: None, ignored: None };
        if self.ignores_ends {
            BulkOperands { mbarrier: source(3), ignored: source(4).zip(source(5)), ..required }
        } else if self.to == Space::Shared {
            BulkOperands { mbarrier: source(3), blocks: source(4), ..required }
        } else {
            BulkOperands { bytes: source(3), ..required }
        }
    }
}

/// `cp.async.bulk.tensor` and `cp.reduce.async.bulk.tensor`. See [`TensorOperands`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorCopy(pub tensor::Operation);

/// The sources of a [`TensorCopy`], in their order for a load. Any other copy has `map` before `tile`.
pub struct TensorOperands<'a, T> {
    /// A shared address.
    pub tile: &'a T,
    /// A generic address.
    pub map: &'a T,
    /// Only a load has this and the last two.
    pub mbarrier: Option<&'a T>,
    pub coordinates: &'a [T],
    pub offsets: &'a [T],
    /// As [`BulkOperands::blocks`].
    pub blocks: Option<&'a T>,
}

impl TensorCopy {
    pub fn loads(self) -> bool {
        self.0.action == Action::Load
    }

    /// How many coordinates it has, and how many offsets.
    pub fn lengths(self) -> (usize, usize) {
        let rank = self.0.rank as usize;
        match self.0.mode {
            Mode::FourRows => (5, 0),
            Mode::Im2col if self.loads() => (rank, rank - 2),
            Mode::Wide => (rank, 2),
            _ => (rank, 0),
        }
    }

    pub fn operands<T>(self, sources: &[T]) -> TensorOperands<'_, T> {
        let (loads, (coordinates, offsets)) = (self.loads(), self.lengths());
        let (coordinates, rest) = sources[2 + usize::from(loads)..].split_at(coordinates);
        TensorOperands {
            tile: &sources[usize::from(!loads)],
            map: &sources[usize::from(loads)],
            mbarrier: loads.then(|| &sources[2]),
            coordinates,
            offsets: &rest[..offsets],
            blocks: rest.get(offsets),
        }
    }

    pub fn reduction(self) -> Option<AtomicOp> {
        Some(match self.0.action {
            Action::Load | Action::Store => return None,
            Action::Add => AtomicOp::Add,
            Action::Min => AtomicOp::Min,
            Action::Max => AtomicOp::Max,
            Action::Inc => AtomicOp::Inc,
            Action::Dec => AtomicOp::Dec,
            Action::And => AtomicOp::And,
            Action::Or => AtomicOp::Or,
            Action::Xor => AtomicOp::Xor,
        })
    }
}

impl AsyncCopy {
    /// Which source of a copy from memory is the address of its `mbarrier`.
    pub fn mbarrier_source(self) -> Option<usize> {
        match self {
            Self::Bulk(bulk) => bulk.operands(Some).mbarrier,
            Self::Tensor(tensor) => tensor.loads().then_some(2),
            Self::Small { .. } | Self::Elements { .. } => None,
        }
    }

    /// `None` for a copy that completes on an `mbarrier`.
    pub fn queue(self) -> Option<Queue> {
        match self {
            Self::Small { .. } => Some(Queue::Copies),
            Self::Bulk(BulkCopy { to: Space::Global, .. }) => Some(Queue::BulkCopies),
            Self::Tensor(tensor) if !tensor.loads() => Some(Queue::BulkCopies),
            Self::Bulk(_) | Self::Tensor(_) | Self::Elements { .. } => None,
        }
    }

    pub fn reduction(self) -> Option<AtomicOp> {
        match self {
            Self::Small { .. } => None,
            Self::Bulk(bulk) => bulk.reduction.map(|(op, _)| op),
            Self::Tensor(tensor) => tensor.reduction(),
            Self::Elements { reduction, .. } => reduction,
        }
    }
}

/// Asynchronous operations that are committed and awaited in groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Copies,
    BulkCopies,
    /// `wgmma`
    Products,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupOp {
    Commit,
    /// Waits for all but the last `pending` groups.
    Wait {
        pending: u32,
        reads_only: bool,
    },
    /// Commits, and waits for every group.
    WaitAll,
}

/// An operation on an `mbarrier` object, whose address is the first source.
///
/// PTX leaves the object's 64 bits opaque. The engines agree on them, so that their memories can be compared:
///
/// | bits | what |
/// | --- | --- |
/// | 0 to 19 | the pending arrivals |
/// | 20 to 39 | the arrivals that the next phase expects |
/// | 40 to 61 | the pending transactions, which may be negative, plus 2^21 |
/// | 62 | the version of its `.layout`, which changes nothing else |
/// | 63 | the parity of the current phase |
///
/// The *state* that an arrival returns is the object as it was before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MbarrierOp {
    /// `= object, count, layout`
    Init,
    /// `expect_tx`: `= object, bytes`
    ExpectTransactions,
    /// `complete_tx`: `= object, bytes`
    CompleteTransactions,
    /// `state = object, count`, or with `expects` one arrival: `state = object, bytes`. One that `drops` is not
    /// expected in later phases.
    Arrive { drops: bool, expects: bool, releases: bool },
    /// `cp.async.mbarrier.arrive`: `= object`. Unless it is `.noinc`, it first `increments` the pending count.
    ArriveAfterCopies { increments: bool },
    /// `phase has ended = object, state or parity`. `try_wait` `suspends` the thread before it gives up.
    Test { by_parity: bool, suspends: bool, acquires: bool },
}

impl MbarrierOp {
    /// The most arrivals in a phase.
    pub const MAX_COUNT: u64 = (1 << 20) - 1;
    /// The bit that holds the layout.
    pub const LAYOUT: u64 = 1 << 62;
}
