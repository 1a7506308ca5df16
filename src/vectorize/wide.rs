//! The routines that move 16 bytes at once. One call serves a whole group whose addresses are evenly spaced.

use super::Vectorizer;
use crate::ir::*;
use ptxaot_runtime::abi::RoutineId;

pub fn takes_mask(id: RoutineId) -> bool {
    matches!(
        id,
        RoutineId::Load128 | RoutineId::Store128 | RoutineId::LoadAcquire128 | RoutineId::StoreRelease128
    )
}

impl Vectorizer<'_, '_> {
    /// `args` are those of a call for one lane.
    pub(super) fn wide_access(&self, id: RoutineId, args: &[Value]) -> Value {
        let b = &self.b;
        let one_by_one = || {
            let args = args.iter().map(|&arg| self.scalar_or_vector(arg));
            self.each_lane(LaneOp::Routine { id, pure: false }, Type::VOID, args);
            Vec::new()
        };
        let linear =
            |pointer| self.linear(self.address(Access::new(Space::Generic, Element::B64, 0), pointer));
        let (Some(memory), Some(buffers)) = (linear(args[0]), linear(args[1])) else {
            one_by_one();
            return b.nothing();
        };
        let decide = |usual, rare| {
            for &guard in memory.guards.iter().chain(&buffers.guards) {
                b.leave_unless(guard, rare);
            }
            b.jump(usual, &[]);
        };
        let at_once = || {
            let (memory, buffers) = (memory.address, buffers.address);
            let strides =
                b.constant(Type::B64, u64::from(memory.stride as u32) | (buffers.stride as u64) << 32);
            b.emit(
                Op::Routine { id, pure: false },
                Type::VOID,
                &[memory.base, buffers.base, self.mask, strides],
            );
            Vec::new()
        };
        b.choose(decide, at_once, one_by_one);
        b.nothing()
    }
}
