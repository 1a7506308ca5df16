//! Clusters: the addresses of other blocks' shared memory, and the barrier. See [`cluster`] for the layout.

use super::{Lowering, single};
use crate::expand::Typed;
use crate::ir::{Args, Type, Value};
use crate::ptx::{self, Access, ClusterOp, Ordering, Space, Special};
use ptxaot_runtime::abi::{WARP_SIZE, cluster};

impl Lowering<'_, '_> {
    pub(super) fn cluster(&self, op: ClusterOp, sources: &[Typed]) -> Args {
        let b = &self.b;
        let shared_address = |space| match space {
            Space::Generic => self.fit(self.to_space(Space::Shared, sources[0].value), 32),
            _ => self.fit(sources[0].value, 32),
        };
        match op {
            ClusterOp::Map(space) => {
                let mapped = self.in_block(shared_address(space), sources[1].value);
                single(if space == Space::Generic { self.to_generic(Space::Shared, mapped) } else { mapped })
            }
            ClusterOp::Rank(space) => single(b.shr_unsigned(shared_address(space), cluster::STRIDE.ilog2())),
            ClusterOp::IsOwnShared => {
                let in_cluster = self.is_in_space(Space::Shared, sources[0].value);
                let start = b.and(shared_address(Space::Generic), !(cluster::STRIDE - 1));
                single(b.and(in_cluster, b.eq(start, self.special(Special::SharedStart))))
            }
            ClusterOp::Arrive { .. } => {
                let arrived = Typed { value: b.constant(Type::B32, 1), ty: ptx::Type::U32 };
                self.store(arrival_access(Ordering::Release), self.arrival_base(), &[arrived]);
                Args::new()
            }
            ClusterOp::Wait => {
                let (base, poll) = (self.arrival_base(), b.add_block());
                self.flow_into(poll);
                let arrival = self.load(arrival_access(Ordering::Acquire), base, 1)[0];
                b.leave_if(b.ne(arrival, 0), poll);
                Args::new()
            }
        }
    }

    /// The same offset as `address` has, in the shared memory of the block of this rank.
    pub(super) fn in_block(&self, address: Value, rank: Value) -> Value {
        let b = &self.b;
        b.add(b.mul(rank, cluster::STRIDE), b.and(address, cluster::STRIDE - 1))
    }

    /// The address of the thread's word, less [`cluster::ARRIVALS`].
    fn arrival_base(&self) -> Value {
        let b = &self.b;
        let thread = b.add(b.mul(self.special(Special::WarpId), WARP_SIZE), self.special(Special::LaneId));
        b.add(b.mul(thread, 4), self.special(Special::SharedStart))
    }
}

fn arrival_access(ordering: Ordering) -> Access {
    Access { offset: cluster::ARRIVALS.into(), ..Access::new(Space::Shared, ptx::Type::U32, ordering) }
}
