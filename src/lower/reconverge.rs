//! Keeps a warp in lockstep across calls that are not inlined.
//!
//! Elsewhere, the order of the cuts brings divergent lanes back together. Linking makes loops of calls and
//! returns, which that order says nothing about. So wherever paths that include a call part and rejoin,
//! the lanes note who is with them, and wait for those.

use crate::ir::*;
use crate::shapes::Layout;
use ptxaot_runtime::abi::CutKind;

pub fn reconverge_after_calls(function: &mut Function) {
    let is_call = |op: Op| matches!(op, Op::Call(_));
    if function.split_after(is_call).is_empty() {
        return;
    }
    let layout = Layout::normalize(function);
    let ends_in_call = |function: &Function, block: Block| {
        function[block].body.last().is_some_and(|&last| is_call(function[last].op))
    };
    let mut forks = Vec::new();
    for &join in layout.order() {
        let between = |fork| &layout.order()[layout.position(fork)..layout.position(join)];
        let has_call = |&fork: &Block| between(fork).iter().any(|&block| ends_in_call(function, block));
        // A failure, such as that of a call through a bad pointer, leaves nobody waiting.
        let fails = |block: Block| matches!(function[block].terminator, Terminator::Fail(..));
        if let Some(fork) = layout.fork_but_for(function, join, fails).filter(has_call) {
            forks.push((fork, join));
        }
    }
    for (fork, join) in forks {
        let body = &function[fork].body;
        let (at, site) = (
            body.len() - usize::from(ends_in_call(function, fork)),
            body.last().map(|&last| function[last].site),
        );
        let (site, nothing) = (site.unwrap_or_default(), function.undefined(Type::VOID));
        let part =
            function.create(Op::Meet { kind: CutKind::ActiveMask, results: 1 }, Type::VOID, &[nothing], site);
        let members = function.create(Op::Output(0), Type::B32, &[part], site);
        let rejoin =
            function.create(Op::Meet { kind: CutKind::WarpSync, results: 0 }, Type::VOID, &[members], site);
        function[fork].body.splice(at..at, [part, members]);
        function[join].body.insert(0, rejoin);
    }
    function.verify("reconvergence");
}
