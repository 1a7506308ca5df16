//! Facts about a kernel's code.

use crate::interp::code::{Action, ArgumentSlot, Base, Code, Pc, Source};
use crate::ptx::Op;
use rustc_hash::FxHashSet;
use std::ops::Range;

/// The atomic operations whose old value nothing looks at.
pub fn blind_atomics(code: &Code) -> FxHashSet<Pc> {
    let ends = code.routines.iter().skip(1).map(|routine| routine.entry).chain([code.steps.len()]);
    let mut blind = FxHashSet::default();
    for (routine, end) in code.routines.iter().zip(ends) {
        let steps = &code.steps[routine.entry..end];
        let sources = steps.iter().flat_map(|step| &step.sources).filter_map(|source| match source.base {
            Base::Row(row) => Some(row),
            _ => None,
        });
        let returned = routine.results.iter().filter_map(|slot| match *slot {
            ArgumentSlot::Row { index, .. } => Some(index),
            ArgumentSlot::Frame { .. } => None,
        });
        let read: FxHashSet<_> = sources.chain(returned).collect();
        for (pc, step) in (routine.entry..).zip(steps) {
            let is_read =
                || step.results.iter().filter_map(|result| result.row).any(|row| read.contains(&row));
            if matches!(step.action, Action::Plain(Op::Atomic(..))) && !is_read() {
                blind.insert(pc);
            }
        }
    }
    blind
}

/// Whether the step `later` still lies ahead of a thread at the step `from` of the same routine, by whichever way that
/// thread leaves the loops around `from`.
pub fn lies_ahead(code: &Code, from: Pc, later: Pc) -> bool {
    let routine = routine_of(code, from);
    let mut predecessors = vec![Vec::new(); routine.end];
    for pc in routine.clone() {
        for next in successors(code, pc) {
            predecessors[next].push(pc);
        }
    }
    let is_exit = |pc: Pc| matches!(code.steps[pc].action, Action::Exit | Action::Return(_));
    let [to_start, to_later, to_exit] =
        [vec![from], vec![later], routine.filter(|&pc| is_exit(pc)).collect()]
            .map(|targets| reach(targets, |pc| predecessors[pc].clone()));
    let in_loop = |pc: Pc| pc != later && to_start.contains(&pc);
    let ahead =
        reach(successors(code, from), |pc| if in_loop(pc) { successors(code, pc) } else { Vec::new() });
    let misses =
        |pc: &Pc| if in_loop(*pc) { is_exit(*pc) } else { to_exit.contains(pc) && !to_later.contains(pc) };
    from != later && to_later.contains(&from) && !ahead.iter().any(misses)
}

/// Whether a store that lies ahead of `barrier` may stand for two in the source, one of them before an early return.
/// Each path then chooses its operands: one is written after the barrier, and also on the way round it.
pub fn may_be_merged(code: &Code, barrier: Pc, store: Pc) -> bool {
    let after =
        reach(successors(code, barrier), |pc| if pc == barrier { Vec::new() } else { successors(code, pc) });
    let is_chosen = |source: &Source| {
        let Base::Row(row) = source.base else { return false };
        let writes = |&pc: &Pc| code.steps[pc].results.iter().any(|result| result.row == Some(row));
        let (late, early): (Vec<Pc>, Vec<Pc>) =
            routine_of(code, store).filter(writes).partition(|pc| after.contains(pc));
        !late.is_empty() && !early.is_empty()
    };
    code.steps[store].sources.iter().any(is_chosen)
}

fn routine_of(code: &Code, pc: Pc) -> Range<Pc> {
    let next = code.routines.partition_point(|routine| routine.entry <= pc);
    code.routines[next - 1].entry..code.routines.get(next).map_or(code.steps.len(), |routine| routine.entry)
}

fn successors(code: &Code, pc: Pc) -> Vec<Pc> {
    let step = &code.steps[pc];
    let mut next = match &step.action {
        Action::Exit | Action::Return(_) | Action::Plain(Op::Trap) => Vec::new(),
        Action::Jump(target) | Action::Repeat(target) => vec![*target],
        Action::JumpIndexed(targets) => targets.to_vec(),
        _ => vec![pc + 1],
    };
    next.extend(step.guard.map(|_| pc + 1));
    next
}

/// The steps in `pending`, and all that `next` leads to from them.
fn reach(mut pending: Vec<Pc>, next: impl Fn(Pc) -> Vec<Pc>) -> FxHashSet<Pc> {
    let mut seen = FxHashSet::default();
    while let Some(pc) = pending.pop() {
        if seen.insert(pc) {
            pending.extend(next(pc));
        }
    }
    seen
}
