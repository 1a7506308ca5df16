//! Special registers, barriers and warp operations.

use super::Lowering;
use crate::expand::Typed;
use crate::ir::{Args, Condition, Input, Op, Type, Value};
use crate::ptx::{self, Barrier, ClusterRegister, Reduction, Shuffle, Special, Vote, WarpOp};
use ptxaot_runtime::abi::{Context, CutKind, RoutineId};
use std::mem::offset_of;

impl Lowering<'_, '_> {
    pub(super) fn special(&self, special: Special) -> Value {
        let b = &self.b;
        let word = |input| b.input(input, Type::B32);
        let field = |offset: usize| word(Input::Context(offset as u16));
        let from_lane = |bits: u32| b.shl(b.literal(Type::B32, bits), word(Input::Lane));
        let clock = || self.routine(RoutineId::Clock, Type::B64, &[]);
        match special {
            Special::Tid(axis) => word(Input::Thread(axis)),
            Special::Ntid(axis) => word(Input::BlockSize(axis)),
            Special::Ctaid(axis) => word(Input::BlockIndex(axis)),
            Special::Nctaid(axis) => word(Input::GridSize(axis)),
            Special::LaneId => word(Input::Lane),
            Special::WarpId => word(Input::Warp),
            Special::LaneMaskEq => from_lane(1),
            Special::LaneMaskGe => from_lane(!0),
            Special::LaneMaskGt => from_lane(!1),
            Special::LaneMaskLt => b.not(from_lane(!0)),
            Special::LaneMaskLe => b.not(from_lane(!1)),
            Special::SmId => field(offset_of!(Context, worker)),
            Special::NSmId => field(offset_of!(Context, workers)),
            Special::GridId => b.input(Input::Context(offset_of!(Context, grid_id) as u16), Type::B64),
            Special::Clock => clock(),
            Special::ClockHigh => b.shr_unsigned(clock(), 32),
            Special::EnvReg(index) => field(offset_of!(Context, env) + 4 * usize::from(index)),
            Special::DynamicSharedSize => field(offset_of!(Context, dynamic_shared)),
            Special::SharedStart if !self.scope.kernel.cluster.is_used() => b.constant(Type::B32, 0),
            Special::SharedStart => field(offset_of!(Context, cluster.shared_start)),
            Special::Cluster(register) => field(match register {
                ClusterRegister::Index(axis) => offset_of!(Context, cluster.index) + 4 * axis as usize,
                ClusterRegister::Count(axis) => offset_of!(Context, cluster.count) + 4 * axis as usize,
                ClusterRegister::BlockIndex(axis) => {
                    offset_of!(Context, cluster.block_index) + 4 * axis as usize
                }
                ClusterRegister::Shape(axis) => offset_of!(Context, cluster.shape) + 4 * axis as usize,
                ClusterRegister::Rank => offset_of!(Context, cluster.rank),
                ClusterRegister::Blocks => offset_of!(Context, cluster.blocks),
                ClusterRegister::IsExplicit => return b.ne(field(offset_of!(Context, cluster.explicit)), 0),
            }),
            Special::TotalSharedSize => {
                b.add(self.special(Special::DynamicSharedSize), self.scope.kernel.static_shared)
            }
        }
    }

    pub(super) fn routine(&self, id: RoutineId, ty: Type, args: &[Value]) -> Value {
        self.b.emit(Op::Routine { id, pure: false }, ty, args)
    }

    /// The lanes of a warp that sleep together wake together, when the first one's time is up.
    pub(super) fn sleep(&self, time: Value) {
        let b = &self.b;
        let (shortest, longest) = ptx::Op::SLEEP_TIMES.into_inner();
        self.meet(CutKind::Yield, [], &[]);
        let is_less_than = |bound: u32| b.compare(Condition::LtUnsigned, time, bound);
        let (asleep, awake) = (b.add_block(), b.add_block());
        b.leave_if(is_less_than(shortest), awake);
        let clock = || self.routine(RoutineId::Clock, Type::B64, &[]);
        let deadline =
            b.add(clock(), b.resize(b.select(is_less_than(longest), time, longest), Type::B64, false));
        b.jump(asleep, &[]);
        b.switch_to(asleep);
        self.meet(CutKind::Yield, [], &[]);
        let is_early = b.compare(Condition::LtUnsigned, clock(), deadline);
        let all_are_early = self.meet(CutKind::VoteAll, [b.nothing(), is_early], &[ptx::Type::Pred])[0];
        b.branch(all_are_early, asleep, awake);
        b.switch_to(awake);
    }

    pub(super) fn barrier(&self, barrier: Barrier, sources: &[Typed], results: &[ptx::Type]) -> Args {
        let kind = match barrier {
            Barrier::Sync => CutKind::BarrierSync,
            Barrier::Arrive => CutKind::BarrierArrive,
            Barrier::ReducePopc => CutKind::BarrierPopc,
            Barrier::ReduceAnd => CutKind::BarrierAnd,
            Barrier::ReduceOr => CutKind::BarrierOr,
        };
        self.meet(kind, sources.iter().map(|source| source.value), results)
    }

    pub(super) fn warp(&self, op: WarpOp, sync: bool, sources: &[Typed], results: &[ptx::Type]) -> Args {
        let (members, operands) = match sources.split_last() {
            Some((members, operands)) if sync => (members.value, operands),
            _ => (self.b.nothing(), sources),
        };
        let by_sign = |signed, unsigned| if operands[0].ty.is_signed() { signed } else { unsigned };
        let kind = match op {
            WarpOp::Sync => CutKind::WarpSync,
            WarpOp::ActiveMask => CutKind::ActiveMask,
            WarpOp::Shuffle(Shuffle::Up) => CutKind::ShuffleUp,
            WarpOp::Shuffle(Shuffle::Down) => CutKind::ShuffleDown,
            WarpOp::Shuffle(Shuffle::Butterfly) => CutKind::ShuffleButterfly,
            WarpOp::Shuffle(Shuffle::Index) => CutKind::ShuffleIndex,
            WarpOp::Vote(Vote::All) => CutKind::VoteAll,
            WarpOp::Vote(Vote::Any) => CutKind::VoteAny,
            WarpOp::Vote(Vote::Uniform) => CutKind::VoteUniform,
            WarpOp::Vote(Vote::Ballot) => CutKind::VoteBallot,
            WarpOp::MatchAny => CutKind::MatchAny,
            WarpOp::MatchAll => CutKind::MatchAll,
            WarpOp::Reduce(Reduction::Add) => CutKind::ReduceAdd,
            WarpOp::Reduce(Reduction::Min) => by_sign(CutKind::ReduceMinSigned, CutKind::ReduceMinUnsigned),
            WarpOp::Reduce(Reduction::Max) => by_sign(CutKind::ReduceMaxSigned, CutKind::ReduceMaxUnsigned),
            WarpOp::Reduce(Reduction::And) => CutKind::ReduceAnd,
            WarpOp::Reduce(Reduction::Or) => CutKind::ReduceOr,
            WarpOp::Reduce(Reduction::Xor) => CutKind::ReduceXor,
            WarpOp::Elect => CutKind::Elect,
        };
        self.meet(kind, std::iter::once(members).chain(operands.iter().map(|operand| operand.value)), results)
    }

    /// Waits at a cut, which the runtime performs.
    pub(super) fn meet(
        &self,
        kind: CutKind,
        operands: impl IntoIterator<Item = Value>,
        results: &[ptx::Type],
    ) -> Args {
        let b = &self.b;
        let operands: Args = operands.into_iter().map(|operand| b.storable(operand)).collect();
        let meet = b.emit(Op::Meet { kind, results: results.len() as u16 }, Type::VOID, &operands);
        let types = results.iter().map(|result| Type::holding(result.bits()));
        let output = |(index, ty): (u16, Type)| b.emit(Op::Output(index), ty.element().into(), &[meet]);
        let outputs: Args = (0..).zip(types.clone()).map(output).collect();
        outputs.into_iter().zip(types).map(|(output, ty)| b.restored(output, ty)).collect()
    }
}
