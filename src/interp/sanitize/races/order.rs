//! What has happened before each thread of a block.

use super::clock::{Claim, Clock, Gather, Joiner, Release};
use super::history::{Agent, Record};
use crate::interp::lanes::{Lanes, WARP_SIZE};
use crate::interp::warp::Arrival;
use crate::ptx::{Queue, Scope};
use std::collections::VecDeque;

pub(super) const SCOPES: [Scope; 3] = [Scope::Block, Scope::Cluster, Scope::Device];

#[derive(Default)]
pub struct Order {
    pub block: u32,
    pub cluster: u32,
    /// A warp then acts as one thread, whose state is its first lane's.
    lockstep: bool,
    pub now: u32,
    /// The time of the last barrier of the whole block.
    settled: u32,
    threads: Vec<Thread>,
    /// What has arrived at each barrier.
    barriers: [Gather; Arrival::BARRIERS],
    /// The addresses of the `mbarrier` objects that have agents.
    mbarriers: Vec<u64>,
    joiner: Joiner,
}

#[derive(Clone, Default)]
struct Thread {
    clock: Clock,
    /// For each scope, what its last release fence passes on through later strong writes.
    fenced: [Option<Release>; 3],
    /// For each scope, what its relaxed reads have seen, which an acquire fence adds to the clock.
    observed: [Clock; 3],
    /// For each queue, the times at which the groups that may be pending were committed.
    groups: [VecDeque<u32>; 3],
}

fn key(block: u32, agent: Agent, thread: usize) -> u64 {
    let owner = match agent {
        Agent::WARP | Agent::PRODUCTS => thread / WARP_SIZE,
        _ if agent == Agent::BLOCK || agent.0 >= Agent::MBARRIERS.0 => 0,
        _ => thread,
    };
    u64::from(block) << 32 | u64::from(agent.0) << 16 | owner as u64
}

impl Order {
    pub fn new(block: u32, cluster: u32, threads: usize, lockstep: bool) -> Self {
        Self { block, cluster, lockstep, threads: vec![Thread::default(); threads], ..Self::default() }
    }

    pub fn happened_before(&self, earlier: &Record, thread: usize) -> bool {
        let is_synchronous = earlier.agent == Agent::THREAD;
        if is_synchronous && earlier.block == self.block {
            let in_step = self.lockstep && earlier.warp() == thread / WARP_SIZE && earlier.time < self.now;
            if earlier.time < self.settled || usize::from(earlier.thread) == thread || in_step {
                return true;
            }
        }
        let clock = &self.threads[self.index(thread)].clock;
        let covers = |agent| earlier.time < clock.time(key(earlier.block, agent, earlier.thread.into()));
        covers(earlier.agent) || (is_synchronous && (covers(Agent::WARP) || covers(Agent::BLOCK)))
    }

    fn index(&self, thread: usize) -> usize {
        if self.lockstep { thread - thread % WARP_SIZE } else { thread }
    }

    /// Comes before each instruction that accesses memory.
    pub fn begin_access(&mut self) {
        if self.lockstep {
            self.advance();
        }
    }

    fn advance(&mut self) -> u32 {
        self.now = self.now.checked_add(1).expect("a block synchronizes fewer than 2^32 times");
        self.now
    }

    /// Covers all that an agent has done so far.
    fn claim(&mut self, agent: Agent, thread: usize) -> Claim {
        Claim { key: key(self.block, agent, thread), time: self.advance() }
    }

    /// What a strong write passes on to the threads of `scope`.
    pub(super) fn release(&mut self, thread: usize, scope: Scope, releases: bool) -> Option<Release> {
        let state = &self.threads[self.index(thread)];
        if !releases {
            return state.fenced[scope as usize].clone();
        }
        let clock = state.clock.clone();
        Some(Release {
            clock,
            own: self.claim(if self.lockstep { Agent::WARP } else { Agent::THREAD }, thread),
        })
    }

    /// A strong read has seen what threads of `scope` passed on.
    pub(super) fn observe(&mut self, thread: usize, scope: Scope, acquires: bool, seen: &Clock) {
        let index = self.index(thread);
        let Thread { clock, observed, .. } = &mut self.threads[index];
        self.joiner.join(if acquires { clock } else { &mut observed[scope as usize] }, seen);
    }

    pub fn fence(&mut self, thread: usize, scope: Scope, acquires: bool, releases: bool) {
        let index = self.index(thread);
        if acquires {
            let Thread { clock, observed, .. } = &mut self.threads[index];
            let seen = observed[..=scope as usize].iter_mut().map(std::mem::take);
            seen.filter(|seen| !seen.is(&Clock::default())).for_each(|seen| self.joiner.join(clock, &seen));
        }
        if releases {
            let release = self.release(thread, scope, true);
            self.threads[index].fenced[..=scope as usize].fill(release);
        }
    }

    /// The join of the clocks of those `lanes` that exist, in the warp that starts at thread `first`.
    fn warp_clock(&self, first: usize, lanes: Lanes) -> Clock {
        Clock::join_all(lanes.into_iter().filter_map(|lane| Some(&self.threads.get(first + lane)?.clock)))
    }

    /// `bar.warp.sync`
    pub fn synchronize_lanes(&mut self, first: usize, lanes: Lanes) {
        if self.lockstep {
            return;
        }
        let mut clock = self.warp_clock(first, lanes);
        if lanes == Lanes::ALL {
            clock = clock.with(self.claim(Agent::WARP, first));
        } else {
            lanes.each(|lane| clock = clock.with(self.claim(Agent::THREAD, first + lane)));
        }
        for lane in lanes {
            self.threads.get_mut(first + lane).into_iter().for_each(|thread| thread.clock = clock.clone());
        }
    }

    /// A barrier with no thread count completes. Threads that have exited count as having arrived.
    pub fn synchronize_block(&mut self) {
        let claim = self.claim(Agent::BLOCK, 0);
        let clock = Clock::join_all(self.threads.iter().map(|thread| &thread.clock)).with(claim);
        self.threads.iter_mut().for_each(|thread| thread.clock = clock.clone());
        self.settled = claim.time;
    }

    /// A warp arrives at a barrier with a thread count.
    pub fn arrive(&mut self, barrier: u8, first: usize) {
        let release =
            Release { clock: self.warp_clock(first, Lanes::ALL), own: self.claim(Agent::WARP, first) };
        self.barriers[usize::from(barrier)].add(&release);
    }

    /// That barrier completes, for the `threads` that wait at it.
    pub fn pass(&mut self, barrier: u8, threads: impl Iterator<Item = usize>) {
        let arrived = std::mem::take(&mut self.barriers[usize::from(barrier)]).clock;
        threads.for_each(|thread| self.observe(thread, Scope::Block, true, &arrived));
    }

    pub fn commit(&mut self, thread: usize, queue: Queue) {
        let time = self.advance();
        self.threads[thread].groups[queue as usize].push_back(time);
    }

    pub fn wait(&mut self, thread: usize, queue: Queue, pending: usize, reads_only: bool) {
        let Thread { clock, groups, .. } = &mut self.threads[thread];
        let groups = &mut groups[queue as usize];
        let Some(last) = groups.len().checked_sub(pending + 1) else { return };
        for writes in [false, !reads_only] {
            let claim = Claim { key: key(self.block, Agent::of(queue, writes), thread), time: groups[last] };
            if clock.time(claim.key) < claim.time {
                *clock = clock.with(claim);
            }
        }
        // A later wait may want the writes of the last of them.
        groups.drain(..last + usize::from(!reads_only));
    }

    /// The agent of the copies that complete on an `mbarrier`. If there are too many, the last ones share one.
    pub fn mbarrier_agent(&mut self, address: u64) -> Agent {
        let known = self.mbarriers.iter().position(|&known| known == address);
        let index = known.unwrap_or_else(|| {
            self.mbarriers.push(address);
            self.mbarriers.len() - 1
        });
        Agent(Agent::MBARRIERS.0.saturating_add(index.try_into().unwrap_or(u8::MAX)))
    }

    /// What the completion of an agent's operations passes on: nothing that the thread itself has done.
    pub(super) fn completion(&mut self, agent: Agent, thread: usize) -> Release {
        Release { clock: Clock::default(), own: self.claim(agent, thread) }
    }
}
