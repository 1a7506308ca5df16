//! Where lanes wait for each other: collectives, matrix operations and barriers.

use super::path::{Path, State};
use super::{Warp, at};
use crate::interp::code::{Action, Base, Code, Source, Step};
use crate::interp::collective::Exchange;
use crate::interp::lanes::{Lanes, Row, WARP_SIZE};
use crate::interp::matrix;
use crate::interp::monitor::Monitor;
use crate::interp::registers::Operands;
use crate::ptx::{Barrier, Op};
use ptxaot_runtime::ErrorCode;
use ptxaot_runtime::abi::{NAMED_BARRIERS, warpgroup};
use ptxaot_runtime::engine::Fault;

/// A warp's arrival at a barrier.
pub struct Arrival {
    pub barrier: u8,
    /// Zero for the whole block.
    pub thread_count: u64,
    pub votes: Votes,
}

/// The predicates of `bar.red`.
#[derive(Clone, Copy, Default)]
pub struct Votes {
    pub ayes: u32,
    pub noes: u32,
}

impl Arrival {
    pub const BARRIERS: usize = (NAMED_BARRIERS + warpgroup::BARRIERS) as usize;
}

/// The step of a path that waits, and its operation.
fn meeting<'a>(code: &'a Code, path: &Path) -> Option<(&'a Step, &'a Op)> {
    let step = &code.steps[path.pc];
    match &step.action {
        Action::Meet(op) if matches!(path.state, State::Waiting | State::Arrived(_)) => Some((step, op)),
        _ => None,
    }
}

/// Whether a barrier with these sources may be this named one.
fn may_be(sources: &[Source], barrier: u8) -> bool {
    let [number, count] =
        [0, 1].map(|at| matches!(sources[at].base, Base::Zero).then_some(sources[at].addend));
    number.is_none_or(|number| number == barrier.into()) && count != Some(warpgroup::THREAD_COUNT.into())
}

impl Warp<'_> {
    /// Performs the collectives and matrix operations that have all their lanes.
    pub(super) fn meet(&mut self, operands: &mut Operands, monitor: &mut impl Monitor) -> Result<(), Fault> {
        let Some(path) = self
            .paths
            .iter()
            .find(|path| meeting(self.code, path).is_some_and(|(_, op)| !matches!(op, Op::Barrier { .. })))
        else {
            return Ok(());
        };
        match meeting(self.code, path) {
            Some((step, Op::Matrix(op))) if path.lanes == self.live => {
                let memory = &self.registers.memory;
                if self.live != Lanes::ALL {
                    let message = "a matrix instruction needs all 32 threads of its warp";
                    return Err(at(
                        step,
                        memory.fault(self.live.first(), ErrorCode::InvalidOperation, message),
                    ));
                }
                let (sources, results) = self.registers.fetch(path.base, step, operands);
                if monitor.matrix(&self.registers, path, op) {
                    matrix::execute(op, &mut { memory }, sources, results)
                        .map_err(|fault| at(step, fault))?;
                } else {
                    results.fill([0; WARP_SIZE]);
                }
                self.resume(self.live, results);
            }
            _ => self.exchange(operands, monitor),
        }
        Ok(())
    }

    /// Lanes meet if they agree on the operation and the member mask, even at different instructions.
    fn exchange(&mut self, operands: &mut Operands, monitor: &mut impl Monitor) {
        let mut exchange = Exchange::EMPTY;
        let mut requests = [None; WARP_SIZE];
        let mut present = Lanes::NONE;
        for path in self.paths.iter() {
            let Some((step, &Op::Warp { op, sync })) = meeting(self.code, path) else { continue };
            let (sources, _) = self.registers.fetch(path.base, step, operands);
            let (values, mask) = sources.split_at(sources.len() - usize::from(sync));
            for (to, from) in exchange.sources.iter_mut().zip(values) {
                path.lanes.each(|lane| to[lane] = from[lane]);
            }
            path.lanes.each(|lane| {
                let members = mask.first().map_or(path.lanes, |mask| Lanes(mask[lane] as u32));
                requests[lane] = Some((op, members));
            });
            present |= path.lanes;
        }
        // In lockstep, the lanes that are elsewhere cannot come.
        let awaited = if self.code.lockstep { Lanes::NONE } else { self.live };
        let mut done = Lanes::NONE;
        for (request, group) in present.group_by(|lane| requests[lane]) {
            if let Some((op, members)) =
                request.filter(|&(_, members)| ((members & awaited) - group).is_empty())
            {
                monitor.exchange(&self.registers, &self.paths, op, members, group);
                exchange.perform(op, group);
                done |= group;
            }
        }
        self.resume(done, &exchange.results);
    }

    /// Gives waiting lanes their results, and moves them on.
    fn resume(&mut self, mut lanes: Lanes, results: &[Row]) {
        while let Some(path) = self.paths.take_among(lanes) {
            lanes -= path.lanes;
            self.registers.write(path.base, &self.code.steps[path.pc].results, path.lanes, results);
            self.paths.insert(Path { pc: path.pc + 1, state: State::Ready, ..path });
        }
    }

    /// A warp arrives at a barrier once all of its lanes that have not exited are there.
    pub(super) fn arrive(
        &mut self,
        operands: &mut Operands,
        monitor: &mut impl Monitor,
    ) -> Result<Option<Arrival>, Fault> {
        let warp = self.registers.memory.first_thread / WARP_SIZE as u32;
        let of_warpgroup = (u64::from(warpgroup::barrier_of(warp)), u64::from(warpgroup::THREAD_COUNT));
        let mut request = None;
        let mut votes = Votes::default();
        for path in self.paths.iter() {
            let (Some((step, Op::Barrier { .. })), State::Waiting) = (meeting(self.code, path), path.state)
            else {
                return Ok(None);
            };
            let (sources, _) = self.registers.fetch(path.base, step, operands);
            let (barrier, count) =
                *request.get_or_insert((sources[0][path.lanes.first()], sources[1][path.lanes.first()]));
            if path.lanes.filter(|lane| sources[0][lane] == barrier) != path.lanes {
                return Ok(None);
            }
            let problem = if (barrier, count) == of_warpgroup {
                None
            } else if barrier >= NAMED_BARRIERS.into() {
                Some(format!("there is no barrier {barrier}"))
            } else {
                (!count.is_multiple_of(WARP_SIZE as u64))
                    .then(|| format!("a barrier's thread count, {count}, is not a multiple of 32"))
            };
            if let Some(problem) = problem {
                return Err(at(
                    step,
                    self.registers.memory.fault(path.lanes.first(), ErrorCode::InvalidOperation, problem),
                ));
            }
            if let Some(predicates) = sources.get(2) {
                let ayes = path.lanes.filter(|lane| predicates[lane] != 0);
                votes.ayes += ayes.len();
                votes.noes += (path.lanes - ayes).len();
            }
        }
        let Some((barrier, thread_count)) = request else { return Ok(None) };
        let arrival = Arrival { barrier: barrier as u8, thread_count, votes };
        monitor.arrive(&self.registers, &self.paths, &arrival);
        self.paths.set_state(self.live, State::Arrived(barrier as u8));
        self.resume(self.lanes_at(Barrier::Arrive, barrier as u8), &[]);
        Ok(Some(arrival))
    }

    /// Lets the lanes that wait at a barrier go on.
    pub fn release(&mut self, barrier: u8, Votes { ayes, noes }: Votes) {
        let outcomes = [
            (Barrier::Sync, 0),
            (Barrier::ReducePopc, ayes),
            (Barrier::ReduceAnd, (noes == 0).into()),
            (Barrier::ReduceOr, (ayes != 0).into()),
        ];
        for (kind, result) in outcomes {
            self.resume(self.lanes_at(kind, barrier), &[[result.into(); WARP_SIZE]]);
        }
    }

    /// Whether the code leads any lane to a named barrier, other than by way of that barrier's completion.
    pub fn may_reach(&self, barrier: u8) -> bool {
        let mut ahead = Vec::new();
        for path in self.paths.iter().filter(|path| path.state != State::Arrived(barrier)) {
            ahead.push(path.pc);
            ahead.extend(path.callers.iter().map(|call| call + 1));
        }
        let mut seen = vec![false; self.code.steps.len()];
        while let Some(pc) = ahead.pop() {
            if seen.get_mut(pc).is_none_or(|seen| std::mem::replace(seen, true)) {
                continue;
            }
            let step = &self.code.steps[pc];
            match &step.action {
                Action::Meet(Op::Barrier { .. }) if may_be(&step.sources, barrier) => return true,
                Action::Jump(target) | Action::Repeat(target) => ahead.push(*target),
                Action::JumpIndexed(targets) => ahead.extend(targets),
                Action::Call(call) => {
                    ahead.extend(call.callees.iter().map(|&callee| self.code.routines[callee].entry));
                    ahead.push(pc + 1);
                }
                Action::Plain(_)
                | Action::Meet(_)
                | Action::System(..)
                | Action::AwaitCluster
                | Action::Sleep => ahead.push(pc + 1),
                Action::Return(_) | Action::Exit => {}
            }
            if step.guard.is_some() {
                ahead.push(pc + 1);
            }
        }
        false
    }

    fn lanes_at(&self, kind: Barrier, barrier: u8) -> Lanes {
        self.paths.lanes(|path| {
            path.state == State::Arrived(barrier)
                && matches!(meeting(self.code, path), Some((_, &Op::Barrier { kind: op, .. })) if op == kind)
        })
    }
}
