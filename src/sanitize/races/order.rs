//! What has happened before each thread of a block.

use super::clock::{Claim, Clock, Joiner, Release};
use super::history::{Agent, Record};
use crate::interp::lanes::{Lanes, WARP_SIZE};
use crate::interp::warp::Arrival;
use crate::ptx::{Queue, Scope};
use ptxaot_runtime::abi::MAX_WARPS;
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
    /// Whether any thread has more than its [`PAST`].
    has_patterns: bool,
    /// What has arrived at each barrier.
    barriers: [Knowledge; Arrival::BARRIERS],
    /// The addresses of the `mbarrier` objects that have agents.
    mbarriers: Vec<u64>,
    /// One for each of a thread's clocks.
    joiners: [Joiner; CLOCKS],
    /// Whether a thread's clocks can tell it anything about another block or an asynchronous operation.
    has_signals: bool,
    /// For each warp, the time of the last collective of all its lanes.
    exchanged: [u32; MAX_WARPS as usize],
    /// The blocks whose flags this one has seen, directly or through others, each with the time up to which its reads are done.
    ended_reads: Clock,
    /// The same for what each warp has seen since its last barrier, which the other warps do not know.
    newly_ended_reads: [Clock; MAX_WARPS as usize],
}

/// A thread's clocks. A barrier joins each of them, so a fence also serves a strong access that another thread
/// makes on the other side of a barrier. The model does not promise that, but `membar` does, and code counts on it.
type Knowledge = [Clock; CLOCKS];

const CLOCKS: usize = OBSERVED + SCOPES.len();

/// What has happened before the thread.
const PAST: usize = 0;
/// For each scope, what release fences pass on through later strong writes.
const FENCED: usize = 1;
/// For each scope, what relaxed reads have seen, which an acquire fence adds to the past.
const OBSERVED: usize = FENCED + SCOPES.len();

#[derive(Clone, Default)]
struct Thread {
    clocks: Knowledge,
    /// For each queue, the times at which the groups that may be pending were committed.
    groups: Option<Box<[VecDeque<u32>; 3]>>,
    /// The time and the lanes of its last collective with a part of its warp.
    exchange: (u32, Lanes),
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
    pub fn new(block: u32, cluster: u32, threads: usize, lockstep: bool, has_signals: bool) -> Self {
        let threads = vec![Thread::default(); threads];
        Self { block, cluster, lockstep, has_signals, threads, ..Self::default() }
    }

    /// Whether `earlier` is the thread's own, or from before the block's last barrier.
    #[inline]
    pub fn plainly_follows(&self, earlier: &Record, thread: usize) -> bool {
        earlier.agent == Agent::THREAD
            && earlier.block == self.block
            && (earlier.time < self.settled || usize::from(earlier.thread) == thread)
    }

    pub fn happened_before(&self, earlier: &Record, thread: usize) -> bool {
        if earlier.agent == Agent::SPENT {
            return true;
        }
        let is_synchronous = earlier.agent == Agent::THREAD;
        let is_of_warp =
            is_synchronous && earlier.block == self.block && earlier.warp() == thread / WARP_SIZE;
        if self.plainly_follows(earlier, thread) || (is_of_warp && self.follows_in_warp(earlier, thread)) {
            return true;
        }
        let clock = &self.threads[self.index(thread)].clocks[PAST];
        let covers = |agent| earlier.time < clock.time(key(earlier.block, agent, earlier.thread.into()));
        covers(earlier.agent)
            || (is_synchronous
                && (covers(Agent::WARP) || covers(Agent::BLOCK) || self.has_ended(earlier, thread)))
    }

    fn has_ended(&self, read: &Record, thread: usize) -> bool {
        let covers = |ended: &Clock| read.time < ended.time(key(read.block, Agent::BLOCK, 0));
        read.is_weak_read()
            && (covers(&self.ended_reads) || covers(&self.newly_ended_reads[thread / WARP_SIZE]))
    }

    /// The reads that a flag of this warp says are done: its block's before the last barrier, and those that it knows of.
    pub(super) fn ended_reads(&self, warp: usize) -> Clock {
        let own = Claim { key: key(self.block, Agent::BLOCK, 0), time: self.settled };
        self.ended_reads.join(&self.newly_ended_reads[warp]).with(own)
    }

    pub(super) fn end_reads(&mut self, warp: usize, seen: &Clock) {
        self.newly_ended_reads[warp] = self.newly_ended_reads[warp].join(seen);
    }

    /// The warp has come to a barrier.
    fn share_ended_reads(&mut self, warp: usize) {
        if !self.newly_ended_reads[warp].is_empty() {
            self.ended_reads = self.ended_reads.join(&std::mem::take(&mut self.newly_ended_reads[warp]));
        }
    }

    fn follows_in_warp(&self, earlier: &Record, thread: usize) -> bool {
        let (time, lanes) = self.threads[thread].exchange;
        let has_met = earlier.time < self.exchanged[earlier.warp()]
            || (earlier.time < time && lanes.contains(usize::from(earlier.thread) % WARP_SIZE));
        if self.lockstep { earlier.time < self.now } else { has_met && !earlier.writes() }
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

    /// Covers the thread's own accesses.
    fn own_claim(&mut self, thread: usize) -> Claim {
        self.claim(if self.lockstep { Agent::WARP } else { Agent::THREAD }, thread)
    }

    /// What a strong write passes on to the threads of `scope`.
    pub(super) fn release(&mut self, thread: usize, scope: Scope, releases: bool) -> Option<Release> {
        let clock = self.threads[self.index(thread)].clocks
            [if releases { PAST } else { FENCED + scope as usize }]
        .clone();
        if releases {
            return Some(Release { clock, own: Some(self.own_claim(thread)) });
        }
        (!clock.is_empty()).then_some(Release { clock, own: None })
    }

    /// A strong read has seen what threads of `scope` passed on.
    pub(super) fn observe(&mut self, thread: usize, scope: Scope, acquires: bool, seen: &Clock) {
        let (index, slot) = (self.index(thread), if acquires { PAST } else { OBSERVED + scope as usize });
        self.joiners[slot].join(&mut self.threads[index].clocks[slot], seen);
        self.has_patterns |= !acquires;
    }

    pub fn fence(&mut self, thread: usize, scope: Scope, acquires: bool, releases: bool) {
        let (index, own) = (self.index(thread), self.own_claim(thread));
        let clocks = &mut self.threads[index].clocks;
        if acquires {
            for slot in OBSERVED..=OBSERVED + scope as usize {
                let seen = std::mem::take(&mut clocks[slot]);
                self.joiners[PAST].join(&mut clocks[PAST], &seen);
            }
        }
        if releases {
            let past = clocks[PAST].with(own);
            clocks[FENCED..=FENCED + scope as usize].fill(past);
            self.has_patterns = true;
        }
    }

    /// What some threads know together, with `claims` added to their past.
    fn pool(&self, threads: impl Iterator<Item = usize> + Clone, claims: &[Claim]) -> Knowledge {
        let mut pooled = Knowledge::default();
        for (slot, clock) in
            pooled.iter_mut().enumerate().filter(|(slot, _)| self.has_patterns || *slot == PAST)
        {
            let threads = threads.clone().filter_map(|thread| self.threads.get(thread));
            *clock = Clock::join_all(threads.map(|thread| &thread.clocks[slot]));
        }
        pooled[PAST] = claims.iter().fold(pooled[PAST].clone(), |past, &claim| past.with(claim));
        pooled
    }

    /// `bar.warp.sync`, in the warp that starts at thread `first`.
    pub fn synchronize_lanes(&mut self, first: usize, lanes: Lanes) {
        if self.lockstep {
            return;
        }
        let claims: Vec<_> = match lanes {
            Lanes::ALL => vec![self.claim(Agent::WARP, first)],
            _ => lanes.into_iter().map(|lane| self.own_claim(first + lane)).collect(),
        };
        self.share(first, lanes, &claims);
    }

    /// Any other collective ends the reads of its lanes, but not their writes, and passes on what each has acquired.
    /// Cooperative groups overwrite what they have reduced, and let one lane acquire for its warp, and then only shuffle.
    pub fn exchange(&mut self, first: usize, lanes: Lanes) {
        let time = self.advance();
        match lanes {
            Lanes::ALL => self.exchanged[first / WARP_SIZE] = time,
            _ => lanes.each(|lane| self.threads[first + lane].exchange = (time, lanes)),
        }
        let past = |lane: usize| &self.threads[first + lane].clocks[PAST];
        if !self.lockstep
            && (self.has_patterns || lanes.into_iter().any(|lane| !past(lane).is(past(lanes.first()))))
        {
            self.share(first, lanes, &[]);
        }
    }

    fn share(&mut self, first: usize, lanes: Lanes, claims: &[Claim]) {
        let count = self.threads.len();
        let threads = lanes.into_iter().map(|lane| first + lane).filter(|&thread| thread < count);
        let pooled = self.pool(threads.clone(), claims);
        for thread in threads {
            self.threads[thread].clocks = pooled.clone();
        }
    }

    /// A barrier with no thread count completes. Threads that have exited count as having arrived.
    pub fn synchronize_block(&mut self) {
        let claim = self.claim(Agent::BLOCK, 0);
        self.settled = claim.time;
        (0..self.threads.len().div_ceil(WARP_SIZE)).for_each(|warp| self.share_ended_reads(warp));
        if self.has_signals {
            let pooled = self.pool(0..self.threads.len(), &[claim]);
            self.threads.iter_mut().for_each(|thread| thread.clocks = pooled.clone());
        }
    }

    /// A warp arrives at a barrier with a thread count.
    pub fn arrive(&mut self, barrier: u8, first: usize) {
        self.share_ended_reads(first / WARP_SIZE);
        let claim = self.claim(Agent::WARP, first);
        let pooled = self.pool(first..first + WARP_SIZE, &[claim]);
        for (arrived, clock) in self.barriers[usize::from(barrier)].iter_mut().zip(&pooled) {
            *arrived = arrived.join(clock);
        }
    }

    /// That barrier completes, for the `threads` that wait at it.
    pub fn pass(&mut self, barrier: u8, threads: impl Iterator<Item = usize>) {
        let waiting = Vec::from_iter(threads.map(|thread| self.index(thread)));
        let arrived = std::mem::take(&mut self.barriers[usize::from(barrier)]);
        for (slot, clock) in arrived.iter().enumerate().filter(|(_, clock)| !clock.is_empty()) {
            for &thread in &waiting {
                self.joiners[slot].join(&mut self.threads[thread].clocks[slot], clock);
            }
        }
    }

    pub fn commit(&mut self, thread: usize, queue: Queue) {
        let time = self.advance();
        self.threads[thread].groups.get_or_insert_default()[queue as usize].push_back(time);
    }

    pub fn wait(&mut self, thread: usize, queue: Queue, pending: usize, reads_only: bool) {
        let Thread { clocks: [clock, ..], groups: Some(groups), .. } = &mut self.threads[thread] else {
            return;
        };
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
        Release { clock: Clock::default(), own: Some(self.claim(agent, thread)) }
    }
}
