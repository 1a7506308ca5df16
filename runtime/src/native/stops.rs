//! Where the threads of a divergent block are.

use std::ops::{Deref, DerefMut};

use super::frame::CutRef;
use super::threads::ThreadSet;
use crate::ErrorCode;
use crate::abi::{CutKind, WARP_SIZE};
use crate::engine::Fault;

/// Whom the threads at a cut wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Nobody,
    /// All others, until they have had a turn.
    Turn,
    Barrier,
    /// The members of a collective.
    Members,
    /// All 32 lanes, for a matrix operation.
    Warp,
}

impl From<CutKind> for Wait {
    #[inline]
    fn from(kind: CutKind) -> Self {
        use CutKind::*;
        match kind {
            Join | Pace => Self::Nobody,
            Yield => Self::Turn,
            BarrierSync | BarrierArrive | BarrierPopc | BarrierAnd | BarrierOr => Self::Barrier,
            WarpSync | ActiveMask | ShuffleUp | ShuffleDown | ShuffleButterfly | ShuffleIndex | VoteAll
            | VoteAny | VoteUniform | VoteBallot | MatchAny | MatchAll | ReduceAdd | ReduceMinSigned
            | ReduceMinUnsigned | ReduceMaxSigned | ReduceMaxUnsigned | ReduceAnd | ReduceOr | ReduceXor
            | Elect => Self::Members,
            Matrix => Self::Warp,
        }
    }
}

/// A cut and the threads that are at it.
pub struct Stop<'a> {
    pub site: CutRef<'a>,
    pub wait: Wait,
    /// The cut has not been performed for these.
    pub waiting: ThreadSet,
    /// These have been counted at a barrier that is not complete.
    pub asleep: ThreadSet,
    /// These may run the region.
    pub ready: ThreadSet,
}

impl Stop<'_> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.asleep.is_empty() && self.ready.is_empty()
    }

    /// Makes the waiting threads of these warps ready.
    #[inline]
    pub fn release_warps(&mut self, warps: u32) {
        self.waiting.move_warps(warps, &mut self.ready);
    }

    #[inline]
    pub fn release_lanes(&mut self, warp: u32, lanes: u32) {
        self.waiting.remove(warp, lanes);
        self.ready.insert(warp, lanes);
    }

    /// Blames the first thread of `warp` that waits here for something that PTX does not define.
    #[cold]
    pub fn misuse(&self, warp: u32, message: String) -> Fault {
        let thread = warp * WARP_SIZE + self.waiting.lanes(warp).trailing_zeros();
        Fault::new(ErrorCode::InvalidOperation, thread, self.site.cut.line, message)
    }
}

/// The cuts that have threads, lowest first.
#[derive(Default)]
pub struct Stops<'a>(Vec<Stop<'a>>);

impl<'a> Stops<'a> {
    /// The threads that wait at `site`. The caller adds at least one.
    #[inline]
    pub fn waiting_at(&mut self, site: CutRef<'a>) -> &mut ThreadSet {
        let position = self.partition_point(|stop| stop.site.index < site.index);
        if self.get(position).is_none_or(|stop| stop.site.index != site.index) {
            let [waiting, asleep, ready] = Default::default();
            self.0.insert(position, Stop { site, wait: site.cut.kind.into(), waiting, asleep, ready });
        }
        &mut self[position].waiting
    }

    #[inline]
    pub fn remove_if_empty(&mut self, position: usize) {
        if self[position].is_empty() {
            self.0.drain(position..=position);
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl<'a> Deref for Stops<'a> {
    type Target = [Stop<'a>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Stops<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
