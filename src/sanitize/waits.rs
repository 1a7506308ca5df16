//! Follows fences, groups of asynchronous operations, `mbarrier` objects and the cluster's barrier.

use super::access::{peek, stores_again};
use super::bounds::{Request, Spot};
use super::probe::Probe;
use super::races::{Agent, Class, Record};
use super::shadow::Shadow;
use crate::interp::cluster;
use crate::interp::code::Action;
use crate::interp::copies::little_endian;
use crate::interp::lanes::{Lanes, Row};
use crate::interp::mbarrier::Mbarrier;
use crate::interp::memory::Intent;
use crate::ptx::{ClusterOp, Fence, GroupOp, MbarrierOp, Op, Queue, Scope, Space};
use ptxaot_runtime::ErrorCode;
use ptxaot_runtime::engine::Fault;

/// The tests in a row of an `mbarrier` or of a cluster's barrier after which a wait is taken to be endless, if
/// meanwhile no thread of the grid has accessed memory, slept or read a clock.
const MAX_IDLE_TESTS: u32 = 1 << 15;

/// What an undefined value does in an `mbarrier`, or as an operand of one.
const DECIDES_PHASE: &str = "decides the phase of an `mbarrier`";

impl Probe<'_> {
    pub fn fence(&mut self, fence: Fence, active: Lanes) {
        let Fence::Threads { acquires, releases, scope } = fence else { return };
        for lane in active {
            let thread = self.thread(lane);
            self.block.order.fence(thread, scope, acquires, releases);
        }
    }

    pub fn group(&mut self, op: GroupOp, queue: Queue, active: Lanes) {
        for lane in active {
            let (thread, order) = (self.thread(lane), &mut self.block.order);
            match op {
                GroupOp::Commit => order.commit(thread, queue),
                GroupOp::Wait { pending, reads_only } => {
                    order.wait(thread, queue, pending as usize, reads_only)
                }
                GroupOp::WaitAll => {
                    order.commit(thread, queue);
                    order.wait(thread, queue, 0, false);
                }
            }
        }
    }

    /// `values` are the step's sources.
    pub fn mbarrier(&mut self, op: MbarrierOp, space: Space, active: Lanes, values: &[Row]) {
        self.demand(1..values.len(), active, DECIDES_PHASE);
        let intent = match op {
            MbarrierOp::Init => Intent::Write,
            MbarrierOp::Test { .. } | MbarrierOp::ArriveAfterCopies { increments: true } => Intent::Read,
            _ => Intent::Update,
        };
        let (shadows, copies) = (self.sources(), Agent::of(Queue::Copies, true));
        self.block.order.begin_access();
        for lane in active {
            let Some(object) =
                self.locate_mbarrier(lane, space, values[0][lane], shadows[0].get(lane), intent)
            else {
                continue;
            };
            let (thread, address) = (self.thread(lane), object.bytes.start);
            match op {
                MbarrierOp::Init => self.initialize_mbarrier(lane, &object, active, values),
                MbarrierOp::ExpectTransactions | MbarrierOp::CompleteTransactions => {
                    self.update_mbarrier(lane, &object, false);
                }
                MbarrierOp::Arrive { releases, .. } => self.update_mbarrier(lane, &object, releases),
                MbarrierOp::ArriveAfterCopies { increments: false } => {
                    self.complete_on_mbarrier(lane, &object, copies);
                }
                MbarrierOp::ArriveAfterCopies { increments: true } => {
                    self.see_phase(&object);
                    self.grid.signals.complete(&mut self.block.order, thread, address, copies);
                }
                MbarrierOp::Test { acquires, .. } => {
                    self.see_phase(&object);
                    self.grid.signals.test(&mut self.block.order, thread, address, acquires);
                    self.access_mbarrier(lane, &object);
                }
            }
        }
        self.write_results(active, &[]);
    }

    pub fn locate_mbarrier(
        &mut self,
        lane: usize,
        space: Space,
        address: u64,
        shadow: Shadow,
        intent: Intent,
    ) -> Option<Spot> {
        let size = Mbarrier::SIZE as u64;
        self.locate(lane, Request { space, address, shadow, size, align: size, intent })
    }

    /// The current phase of `object` also waits for all that `agent` has done.
    pub fn complete_on_mbarrier(&mut self, lane: usize, object: &Spot, agent: Agent) {
        self.see_phase(object);
        self.access_mbarrier(lane, object);
        let thread = self.thread(lane);
        self.grid.signals.complete(&mut self.block.order, thread, object.bytes.start, agent);
    }

    /// `mbarrier.init` is a weak store, which several threads may make alike.
    fn initialize_mbarrier(&mut self, lane: usize, object: &Spot, active: Lanes, values: &[Row]) {
        let (states, first_thread) =
            ([values[1].map(|count| Mbarrier::new(count).to_bits())], self.thread(0));
        let repeats = |earlier: &Record| {
            let other = usize::from(earlier.thread).wrapping_sub(first_thread);
            stores_again(object, &values[0], &states, active, lane, other)
        };
        let class = Class { writes: true, observes: false, scope: None };
        self.record(self.actor(lane), Agent::THREAD, object, class, repeats);
        self.store(lane, object, Shadow::Plain, true)
    }

    fn update_mbarrier(&mut self, lane: usize, object: &Spot, releases: bool) {
        self.see_phase(object);
        self.access_mbarrier(lane, object);
        let thread = self.thread(lane);
        self.grid.signals.arrive(&mut self.block.order, thread, object.bytes.start, releases);
    }

    /// Every use of an object after its initialization is a strong access.
    fn access_mbarrier(&mut self, lane: usize, object: &Spot) {
        let class =
            Class { writes: object.intent != Intent::Read, observes: true, scope: Some(Scope::Device) };
        self.record(self.actor(lane), Agent::THREAD, object, class, |_| false);
        if let Some(undefined) = self.load(lane, object, object).undefined() {
            self.undefined_use(self.actor(lane), undefined, || DECIDES_PHASE.into());
        }
    }

    fn see_phase(&mut self, object: &Spot) {
        let parity = Mbarrier::from_bits(little_endian(peek(object))).parity;
        self.grid.signals.see_phase(object.bytes.start, parity);
    }

    pub fn arrive_in_cluster(&mut self, active: Lanes, releases: bool) {
        let window = self.warp.memory.shared.start;
        for lane in active {
            let thread = self.thread(lane);
            let odd = !self.block.odd_cluster_phase[thread];
            self.block.odd_cluster_phase[thread] = odd;
            self.grid.signals.arrive_in_cluster(&mut self.block.order, thread, window, odd, releases);
        }
    }

    pub fn wait_in_cluster(&mut self, active: Lanes) -> Result<(), Fault> {
        let window = self.warp.memory.shared.start;
        for lane in cluster::released(&self.warp.memory, active)? {
            let thread = self.thread(lane);
            let odd = self.block.odd_cluster_phase[thread];
            self.grid.signals.pass_in_cluster(&mut self.block.order, thread, window, odd);
        }
        Ok(())
    }

    /// Comes before each step.
    pub fn watch_for_endless_wait(&mut self, active: Lanes) -> Result<(), Fault> {
        let step = self.step();
        let what = match &step.action {
            Action::Plain(Op::Mbarrier(MbarrierOp::Test { .. }, _)) => "the phase of an `mbarrier`",
            Action::AwaitCluster => "the cluster's barrier",
            action => {
                let accesses = matches!(
                    action,
                    Action::Plain(
                        Op::Load(_)
                            | Op::Store(_)
                            | Op::Atomic(..)
                            | Op::AsyncCopy(_)
                            | Op::Mbarrier(..)
                            | Op::Cluster(ClusterOp::Arrive { .. })
                    )
                );
                if accesses || step.polls || matches!(action, Action::Sleep) {
                    self.grid.idle_tests = 0;
                }
                return Ok(());
            }
        };
        self.grid.idle_tests += 1;
        if self.grid.idle_tests < MAX_IDLE_TESTS {
            return Ok(());
        }
        let (actor, doer) = (self.actor(active.first()), self.scene.doer(self.actor(active.first())));
        let message = format!(
            "endless wait\n  nothing completes {what} that is awaited\n    by {}",
            doer.description()
        );
        Err(Fault::new(ErrorCode::Deadlock, actor.thread.into(), step.line, message))
    }
}
