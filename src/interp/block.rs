//! Runs the warps of a block in turn, and keeps its barriers.

use super::code::Code;
use super::lanes::{Lanes, WARP_SIZE, low_bits};
use super::memory::{Memory, Window};
use super::monitor::Monitor;
use super::registers::{Operands, Registers};
use super::warp::{Arrival, Turn, Votes, Warp};
use ptxaot_runtime::abi::cluster::Position;
use ptxaot_runtime::abi::{NAMED_BARRIERS, warpgroup};
use ptxaot_runtime::engine::{BlockRunner, Buffer, Fault, FloatEnvironment, Launch, Member, Progress};
use ptxaot_runtime::{Dim3, Error, ErrorCode};

pub struct Block<'a, M> {
    threads: u32,
    warps: Vec<Warp<'a>>,
    exited: Vec<bool>,
    barriers: [Arrivals; Arrival::BARRIERS],
    operands: Operands,
    monitor: M,
    /// Shared and local memory, which the warps point into.
    _buffers: [Buffer; 2],
}

/// What has arrived since a barrier last completed.
#[derive(Clone, Copy, Default)]
struct Arrivals {
    warps: usize,
    /// Zero for the whole block.
    expected_warps: usize,
    votes: Votes,
}

impl<'a, M: Monitor> Block<'a, M> {
    pub fn new(
        code: &'a Code,
        launch: &'a Launch<'a>,
        constants: &'a Buffer,
        worker: u32,
        cluster_window: Option<&Buffer>,
        monitor: M,
    ) -> Result<Self, Error> {
        let threads = launch.threads();
        let shared = Buffer::new(if cluster_window.is_some() { 0 } else { launch.shared_size })?;
        let local_size = code.frames_size + if code.stack_grows { launch.stack_size().into() } else { 0 };
        let local = Buffer::new(local_size.saturating_mul(threads.into()) as usize)?;
        let warp = |first_thread| {
            let memory = Memory {
                shared: Window::over(cluster_window.unwrap_or(&shared)),
                cluster: Position::default(),
                constants: Window::over(constants),
                params: Window::over(&launch.params),
                local: Window { start: local.as_ptr() as u64, size: local_size },
                first_thread,
            };
            Warp::new(code, Registers::new(launch, worker, memory))
        };
        let warps: Vec<_> = (0..threads).step_by(WARP_SIZE).map(warp).collect();
        Ok(Self {
            threads,
            exited: vec![false; warps.len()],
            warps,
            barriers: Default::default(),
            operands: Operands::default(),
            monitor,
            _buffers: [shared, local],
        })
    }

    fn arrive(&mut self, Arrival { barrier, thread_count, votes }: Arrival) {
        let state = &mut self.barriers[usize::from(barrier)];
        state.warps += 1;
        state.expected_warps = thread_count as usize / WARP_SIZE;
        state.votes = Votes { ayes: state.votes.ayes + votes.ayes, noes: state.votes.noes + votes.noes };
        self.release_complete(false);
    }

    /// Returns whether some barrier completed. None waits for warps that have exited, but nothing says which
    /// warps a thread count stands for. So those make up a count only once no other warp can come: when the
    /// block is `stuck`, or when no path through the code leads one there.
    fn release_complete(&mut self, stuck: bool) -> bool {
        let exited = self.exited.iter().filter(|&&exited| exited).count();
        let is_complete = |&number: &usize| {
            let Arrivals { warps, expected_warps, .. } = self.barriers[number];
            let is_deserted = || stuck || !self.warps.iter().any(|warp| warp.may_reach(number as u8));
            match expected_warps {
                _ if warps == 0 => false,
                _ if number as u32 >= NAMED_BARRIERS => warps >= self.live_warps_of_group(number as u32),
                0 => warps + exited >= self.warps.len(),
                expected => warps >= expected || (warps + exited >= expected && is_deserted()),
            }
        };
        let complete = (0..Arrival::BARRIERS).find(is_complete);
        if let Some(number) = complete {
            self.monitor.release(number as u8);
            let votes = std::mem::take(&mut self.barriers[number]).votes;
            for warp in &mut self.warps {
                warp.release(number as u8, votes);
            }
        }
        complete.is_some()
    }

    /// How many of the warps that meet at a warpgroup's barrier have not exited.
    fn live_warps_of_group(&self, barrier: u32) -> usize {
        (0..)
            .zip(&self.exited)
            .filter(|&(warp, exited)| !exited && warpgroup::barrier_of(warp) == barrier)
            .count()
    }
}

impl<M: Monitor> Member for Block<'_, M> {
    fn join(&mut self, position: Position) {
        for warp in &mut self.warps {
            warp.join(position);
        }
    }

    fn live_lanes(&self, warp: u32) -> u32 {
        self.warps[warp as usize].live().0
    }
}

impl<M: Monitor> BlockRunner for Block<'_, M> {
    fn start(&mut self, index: Dim3) {
        for (warp, first_thread) in self.warps.iter_mut().zip((0..).step_by(WARP_SIZE)) {
            warp.start(index, Lanes(low_bits(self.threads - first_thread) as u32), &mut self.monitor);
        }
        self.exited.fill(false);
        self.barriers = Default::default();
    }

    fn resume(&mut self, _: &mut FloatEnvironment) -> Result<Progress, Fault> {
        loop {
            let (mut yielded, mut advanced) = (false, false);
            let first = self.monitor.first_warp(self.warps.len());
            for index in (first..self.warps.len()).chain(0..first) {
                if self.exited[index] {
                    continue;
                }
                match self.warps[index].take_turn(&mut self.operands, &mut self.monitor)? {
                    Turn::Blocked => continue,
                    Turn::Yielded => yielded = true,
                    Turn::Arrived(arrival) => self.arrive(arrival),
                    Turn::Exited => {
                        self.exited[index] = true;
                        self.release_complete(false);
                    }
                }
                advanced = true;
            }
            if yielded {
                self.release_complete(false);
                return Ok(Progress::Yielded);
            }
            if !advanced && !self.release_complete(true) {
                let message = "deadlock: every thread of the block waits for another";
                let stuck = self.warps.iter().find_map(|warp| warp.fault(ErrorCode::Deadlock, message));
                let explain =
                    |fault| self.monitor.explain_deadlock(fault, self.warps.iter().map(Warp::paths));
                return stuck.map(explain).map_or(Ok(Progress::Done), Err);
            }
        }
    }
}
