//! What a kernel's instructions say of how it must be checked.

use super::flow;
use crate::interp::code::{Action, Base, Code, Pc, Step};
use crate::ptx::{Access, AsyncCopy, AtomicOp, Op, Ordering, Space, Special, SystemCall, WarpOp};
use rustc_hash::FxHashSet;

pub struct Traits {
    /// The atomic operations whose old value nothing looks at.
    pub blind_atomics: FxHashSet<Pc>,
    /// Unless it races, nothing that it does depends on the order of its blocks.
    pub has_independent_blocks: bool,
    /// Something other than a barrier or a collective may order its accesses.
    pub has_signals: bool,
    /// It has both strong loads and strong stores, which may be of global memory.
    pub has_flags: bool,
    /// It or a function that it calls is for a target on which a warp's instructions are ordered.
    pub has_lockstep_code: bool,
    /// Lanes must reconverge as early as they can.
    pub needs_convergence: bool,
    pub uses_heap: bool,
    /// It may reach buffers that no argument points into.
    pub loads_pointers: bool,
}

impl Traits {
    pub fn of(code: &Code, has_lockstep_code: bool) -> Self {
        let (blind_atomics, any) =
            (flow::blind_atomics(code), |test: fn(&Step) -> bool| code.steps.iter().any(test));
        let mut steps = code.steps.iter().enumerate();
        Self {
            has_independent_blocks: !steps.any(|(pc, step)| sees_schedule(step, blind_atomics.contains(&pc))),
            has_signals: any(signals),
            has_flags: any(|step| matches!(step.action, Action::Plain(Op::Load(it)) if may_be_flag(it)))
                && any(|step| matches!(step.action, Action::Plain(Op::Store(it)) if may_be_flag(it))),
            has_lockstep_code,
            needs_convergence: has_lockstep_code || any(has_no_mask),
            uses_heap: any(|step| {
                use SystemCall::{AlignedMalloc, DeviceRuntime, Free, Malloc};
                matches!(step.action, Action::System(Malloc | AlignedMalloc | Free | DeviceRuntime(_), _))
            }),
            loads_pointers: any(loads_pointer),
            blind_atomics,
        }
    }
}

fn sees_schedule(step: &Step, is_blind: bool) -> bool {
    use AtomicOp::{Add, And, Max, Min, Or, Xor};
    match step.action {
        Action::System(system, _) => system != SystemCall::AssertFail,
        Action::Sleep => true,
        Action::Plain(Op::Load(access) | Op::Store(access)) => {
            access.space != Space::Shared && access.is_whole()
        }
        Action::Plain(Op::Atomic(op, access)) => {
            let commutes = matches!(op, Add | Min | Max | And | Or | Xor) && !access.ty.is_float();
            access.space != Space::Shared && !(is_blind && commutes)
        }
        Action::Plain(Op::AsyncCopy(copy)) => copy.reduction().is_some(),
        _ => step.sources.iter().any(|source| {
            matches!(
                source.base,
                Base::Special(Special::SmId | Special::NSmId | Special::Clock | Special::ClockHigh)
            )
        }),
    }
}

fn signals(step: &Step) -> bool {
    match step.action {
        Action::Plain(Op::Load(access) | Op::Store(access) | Op::Atomic(_, access)) => {
            matches!(access.ordering, Ordering::Acquire | Ordering::Release | Ordering::AcquireRelease)
        }
        Action::Plain(
            Op::Fence(_) | Op::AsyncCopy(_) | Op::Group(..) | Op::Mbarrier(..) | Op::Cluster(_),
        ) => true,
        _ => false,
    }
}

fn may_be_flag(access: Access) -> bool {
    access.ordering != Ordering::Weak && matches!(access.space, Space::Global | Space::Generic)
}

fn has_no_mask(step: &Step) -> bool {
    matches!(step.action, Action::Meet(Op::Warp { op, sync: false }) if op != WarpOp::ActiveMask)
}

fn loads_pointer(step: &Step) -> bool {
    let access = match step.action {
        Action::Plain(Op::Load(access)) => access,
        // A descriptor points to its texels, and a map to its tensor.
        _ => {
            return matches!(
                step.action,
                Action::Plain(Op::Texture(_) | Op::AsyncCopy(AsyncCopy::Tensor(_)))
            );
        }
    };
    let is_private = matches!(access.space, Space::Param | Space::Local | Space::Shared);
    !is_private
        && !access.ty.is_float()
        && access.ty.bytes() as usize * step.results.len() >= size_of::<u64>()
}
