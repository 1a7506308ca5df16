//! Schedules the lanes of a warp.
//!
//! Lanes that are at the same step with the same callers form a [`Path`]. The ready path that is furthest
//! behind runs first, which with the order of [`layout`](super::layout) reconverges the warp as early as
//! possible. A path that keeps polling yields: to other warps, and from sm_70 to its own warp's lanes too.

mod meet;
mod path;

pub use meet::{Arrival, Votes};
pub use path::{Path, Paths};

use super::cluster;
use super::code::{Action, Call, Code, Pc, STACK, Step};
use super::lanes::{Lanes, WARP_SIZE};
use super::monitor::Monitor;
use super::registers::{Operands, Registers};
use crate::ptx::{MbarrierOp, Op};
use path::State;
use ptxaot_runtime::abi::cluster::Position;
use ptxaot_runtime::engine::Fault;
use ptxaot_runtime::{Dim3, ErrorCode};
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};
use std::thread;
use std::time::{Duration, Instant};

/// The polling steps after which a loop lets other warps run.
const POLLS_PER_TURN: u32 = 32;
/// The turns after which it lets the rest of its own warp go ahead. A short loop keeps its warp together.
const PATIENCE: u32 = 3;
/// The most steps in a loop that is watched for [spinning](Warp::spins).
const SPIN_LENGTH: usize = 64;

pub struct Warp<'a> {
    code: &'a Code,
    registers: Registers<'a>,
    paths: Paths,
    /// The lanes that have not exited.
    live: Lanes,
    /// Since the last yield.
    polls: u32,
    /// The yields in a row that have held up other lanes.
    stalls: u32,
    /// [`Self::polls`] at the last end of an iteration, and a digest of what that iteration left in the registers.
    last_iteration: (u32, u64),
    /// When its next turn may start, if lanes are in `nanosleep`.
    alarm: Option<Instant>,
}

/// Why a warp's turn ended.
pub enum Turn {
    Exited,
    Yielded,
    Arrived(Arrival),
    /// Nothing but the completion of a barrier can help it.
    Blocked,
}

impl<'a> Warp<'a> {
    pub fn new(code: &'a Code, registers: Registers<'a>) -> Self {
        Self {
            code,
            registers,
            paths: Paths::default(),
            live: Lanes::NONE,
            polls: 0,
            stalls: 0,
            last_iteration: (0, 0),
            alarm: None,
        }
    }

    pub fn join(&mut self, position: Position) {
        self.registers.memory.cluster = position;
    }

    pub fn live(&self) -> Lanes {
        self.live
    }

    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    pub fn start(&mut self, block_index: Dim3, lanes: Lanes, monitor: &mut impl Monitor) {
        let kernel = &self.code.routines[0];
        self.registers.block_index = block_index;
        self.registers.rows.clear();
        self.registers.rows.resize(kernel.rows, [0; WARP_SIZE]);
        self.registers.rows[STACK].fill(kernel.frame_size);
        self.paths.insert(Path { lanes, pc: kernel.entry, ..Path::default() });
        (self.live, self.polls, self.stalls, self.last_iteration) = (lanes, 0, 0, (0, 0));
        monitor.started(&self.registers, lanes);
    }

    pub fn take_turn(&mut self, operands: &mut Operands, monitor: &mut impl Monitor) -> Result<Turn, Fault> {
        // The worker waits, so that the order of turns does not depend on the time.
        if let Some(alarm) = self.alarm.take() {
            thread::sleep(alarm.saturating_duration_since(Instant::now()));
        }
        while let Some(mut path) = self.paths.take_ready(monitor.overtakes()) {
            let step = self.run(&mut path, operands, monitor)?;
            if path.lanes.is_empty() {
                continue;
            }
            self.transfer(path, step, operands, monitor).map_err(|fault| at(step, fault))?;
            if self.paths.any(State::Yielded) && (self.code.lockstep || self.stalls < PATIENCE) {
                break;
            }
        }
        Ok(if self.live.is_empty() {
            Turn::Exited
        } else if self.paths.any(State::Yielded) {
            self.stalls = if self.paths.any(State::Ready) { self.stalls.saturating_add(1) } else { 0 };
            self.paths.wake();
            Turn::Yielded
        } else {
            self.arrive(operands, monitor)?.map_or(Turn::Blocked, Turn::Arrived)
        })
    }

    /// Runs a path up to a step at which lanes may part or meet, and keeps the lanes that its guard enables.
    fn run(
        &mut self,
        path: &mut Path,
        operands: &mut Operands,
        monitor: &mut impl Monitor,
    ) -> Result<&'a Step, Fault> {
        loop {
            let step = &self.code.steps[path.pc];
            let enabled = self.registers.enabled(path.base, step, path.lanes);
            let active = monitor.step(&self.registers, path, enabled)?;
            if active != enabled {
                self.registers.clear(path.base, &step.results, enabled - active);
            }
            let outcome = match &step.action {
                Action::Plain(_) | Action::System(..) if active.is_empty() => Ok(()),
                Action::Plain(op) => self.registers.execute(op, step, path.base, active, operands),
                Action::System(system, passing) => {
                    self.registers.call_system(*system, passing, (step, path), active, operands, monitor)
                }
                _ => {
                    if active != path.lanes {
                        self.paths.insert(Path { pc: path.pc + 1, ..path.split(path.lanes - active) });
                    }
                    return Ok(step);
                }
            };
            outcome.map_err(|fault| at(step, fault))?;
            let suspends = self.has_timed_out(step, path.base, active);
            self.polls = self.polls.saturating_add(if suspends { POLLS_PER_TURN } else { step.polls.into() });
            path.pc += 1;
        }
    }

    /// Whether `step`, which `active` have just taken, is a `try_wait` that failed for one of them.
    #[inline]
    fn has_timed_out(&self, step: &Step, base: usize, active: Lanes) -> bool {
        let Action::Plain(Op::Mbarrier(MbarrierOp::Test { suspends: true, .. }, _)) = step.action else {
            return false;
        };
        let Some(row) = step.results[0].row else { return false };
        active.into_iter().any(|lane| self.registers.rows[base + row][lane] == 0)
    }

    /// Whether the loop from `head` to `path` has polled, and left the registers as its last iteration did. Only another
    /// thread can end it then. That may be a lane of this warp that holds a lock, which so gets to run at once.
    fn spins(&mut self, path: &Path, head: Pc) -> bool {
        if self.polls == self.last_iteration.0 || path.pc - head > SPIN_LENGTH {
            return false;
        }
        let mut hasher = FxHasher::default();
        (head, path.lanes.0).hash(&mut hasher);
        for row in
            self.code.steps[head..path.pc].iter().flat_map(|step| &step.results).filter_map(|it| it.row)
        {
            path.lanes.each(|lane| hasher.write_u64(self.registers.rows[path.base + row][lane]));
        }
        std::mem::replace(&mut self.last_iteration.1, hasher.finish()) == hasher.finish()
    }

    /// Puts the lanes of `path` where `step` sends them.
    fn transfer(
        &mut self,
        mut path: Path,
        step: &Step,
        operands: &mut Operands,
        monitor: &mut impl Monitor,
    ) -> Result<(), Fault> {
        if matches!(step.action, Action::Jump(_) | Action::Repeat(_)) && monitor.interrupts() {
            path.state = State::Yielded;
        }
        match &step.action {
            Action::Jump(pc) => self.paths.insert(Path { pc: *pc, ..path }),
            Action::Repeat(pc) => {
                let spins = self.spins(&path, *pc);
                if spins {
                    self.stalls = PATIENCE;
                }
                if spins || self.polls >= POLLS_PER_TURN {
                    (path.state, self.polls) = (State::Yielded, 0);
                }
                self.last_iteration.0 = self.polls;
                self.paths.insert(Path { pc: *pc, ..path });
            }
            Action::AwaitCluster => {
                let released = cluster::released(&self.registers.memory, path.lanes)?;
                if !released.is_empty() {
                    self.paths.insert(Path { pc: path.pc + 1, ..path.split(released) });
                }
                if !path.lanes.is_empty() {
                    self.paths.insert(Path { state: State::Yielded, ..path });
                }
            }
            Action::JumpIndexed(table) => {
                let (sources, _) = self.registers.fetch(path.base, step, operands);
                for (index, lanes) in path.lanes.group_by(|lane| sources[0][lane]) {
                    let pc = *table.get(index as usize).ok_or_else(|| self.bad_target(lanes, "branch"))?;
                    self.paths.insert(Path { pc, ..path.split(lanes) });
                }
            }
            Action::Call(call) => self.call(path, step, call, operands, monitor)?,
            Action::Return(routine) => {
                let pc = path.callers.pop().expect("only a device function returns");
                let site = &self.code.steps[pc];
                let Action::Call(call) = &site.action else { unreachable!("a caller is at a call") };
                let (path, callee) =
                    (Path { pc, base: path.base - call.caller_rows, ..path }, &self.code.routines[*routine]);
                monitor.leave(&self.registers, &path, call, callee);
                self.registers.leave(site, call, callee, path.base, path.lanes, operands)?;
                self.paths.insert(Path { pc: pc + 1, ..path });
            }
            Action::Exit => {
                self.live -= path.lanes;
                self.meet(operands, monitor)?;
            }
            Action::Sleep => {
                let (sources, _) = self.registers.fetch(path.base, step, operands);
                let (shortest, longest) = Op::SLEEP_TIMES.into_inner();
                let time = path.lanes.into_iter().map(|lane| sources[0][lane] as u32).fold(longest, u32::min);
                if time >= shortest {
                    self.alarm = Some(Instant::now() + Duration::from_nanos(time.into()));
                }
                self.paths.insert(Path { pc: path.pc + 1, state: State::Yielded, ..path });
            }
            Action::Meet(_) => {
                self.paths.insert(Path { state: State::Waiting, ..path });
                self.meet(operands, monitor)?;
            }
            Action::Plain(_) | Action::System(..) => unreachable!("a path runs through these"),
        }
        Ok(())
    }

    fn call(
        &mut self,
        mut path: Path,
        step: &Step,
        call: &Call,
        operands: &mut Operands,
        monitor: &mut impl Monitor,
    ) -> Result<(), Fault> {
        let (sources, _) = self.registers.fetch(path.base, step, operands);
        for (pointer, lanes) in path.lanes.group_by(|lane| call.indirect.then(|| sources[0][lane])) {
            let mut candidates = call.callees.iter().map(|&callee| &self.code.routines[callee]);
            let callee =
                candidates.find(|callee| pointer.is_none_or(|pointer| pointer as u32 == callee.address));
            let callee = callee.ok_or_else(|| self.bad_target(lanes, "call"))?;
            self.registers.enter(call, callee, path.base, lanes, sources)?;
            monitor.entered(&self.registers, &path, lanes, call, callee);
            let mut inner =
                Path { pc: callee.entry, base: path.base + call.caller_rows, ..path.split(lanes) };
            inner.callers.push(path.pc);
            self.paths.insert(inner);
        }
        Ok(())
    }

    fn bad_target(&self, lanes: Lanes, what: &str) -> Fault {
        let message = format!("an indirect {what} has no such target");
        self.registers.memory.fault(lanes.first(), ErrorCode::BadTarget, message)
    }

    /// A failure of the first lane that has not exited, if there is one.
    pub fn fault(&self, code: ErrorCode, message: &str) -> Option<Fault> {
        let path = self.paths.iter().min_by_key(|path| path.lanes.first())?;
        Some(at(&self.code.steps[path.pc], self.registers.memory.fault(path.lanes.first(), code, message)))
    }
}

/// Gives a line to a fault that has none.
fn at(step: &Step, fault: Fault) -> Fault {
    if fault.line == 0 { Fault { line: step.line, ..fault } } else { fault }
}
