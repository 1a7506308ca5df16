//! Facts about a kernel's code.

use crate::interp::code::{Action, Base, Code, Pc, Place};
use crate::ptx::Op;
use rustc_hash::FxHashSet;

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
        let returned = routine.results.iter().filter_map(|place| match *place {
            Place::Row { index, .. } => Some(index),
            Place::Frame { .. } => None,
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

/// Whether a thread that goes on from the kernel's step `from` comes to its step `to` before it can exit.
pub fn always_leads(code: &Code, from: Pc, to: Pc) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![from + 1]);
    while let Some(pc) = pending.pop() {
        if !seen.insert(pc) || pc == to {
            continue;
        }
        let step = &code.steps[pc];
        match &step.action {
            Action::Exit | Action::Return(_) => return false,
            Action::Jump(target) | Action::Repeat(target) => pending.push(*target),
            Action::JumpIndexed(targets) => pending.extend(targets),
            Action::Plain(Op::Trap) => {}
            _ => pending.push(pc + 1),
        }
        pending.extend(step.guard.map(|_| pc + 1));
    }
    from != to && seen.contains(&to)
}
