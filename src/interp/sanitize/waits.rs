//! Follows fences, groups of asynchronous operations, `mbarrier` objects and the cluster's barrier.

use super::access::peek;
use super::bounds::{Request, Spot};
use super::probe::Probe;
use super::races::{Agent, Class, Record};
use super::undefined::Shade;
use crate::interp::code::Action;
use crate::interp::lanes::{Lanes, Row};
use crate::interp::memory::Intent;
use crate::ptx::{Access, Op, Protocol, Queue, Space, Type};
use ptxaot_runtime::ErrorCode;
use ptxaot_runtime::engine::Fault;

/// The tests in a row of an `mbarrier` or of a cluster's barrier after which a wait is taken to be endless, if
/// meanwhile no thread of the grid has accessed memory, slept or read a clock.
const MAX_IDLE_TESTS: u32 = 1 << 15;

const MBARRIER_SIZE: u64 = 8;

impl Probe<'_> {
    /// For a step that does nothing in the interpreter. `values` are its sources.
    pub fn order_memory(&mut self, active: Lanes, values: &[Row]) -> Result<(), Fault> {
        for lane in active {
            let (thread, step) = (self.thread(lane), self.step());
            let order = &mut self.block.order;
            match (step.protocol, values) {
                (Protocol::Fence { acquires, releases, scope }, _) => {
                    order.fence(thread, scope, acquires, releases)
                }
                (Protocol::Commit(queue), _) => order.commit(thread, queue),
                (Protocol::Wait { queue, pending, reads_only }, _) => {
                    order.wait(thread, queue, pending as usize, reads_only);
                }
                (Protocol::WaitAll, _) => {
                    order.commit(thread, Queue::Copies);
                    order.wait(thread, Queue::Copies, 0, false);
                }
                (Protocol::MbarrierAfterCopies, [addresses]) => {
                    let space = if step.sources[0].ty == Type::U32 { Space::Shared } else { Space::Generic };
                    let (address, size) = (addresses[lane], MBARRIER_SIZE);
                    let request = Request {
                        space,
                        address,
                        shade: Shade::Plain,
                        size,
                        align: size,
                        intent: Intent::Read,
                    };
                    let address = self.see_phase(&self.locate(lane, request)?);
                    self.grid.signals.complete(
                        &mut self.block.order,
                        thread,
                        address,
                        Agent::of(Queue::Copies, true),
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Gives the object's address.
    fn see_phase(&mut self, object: &Spot) -> u64 {
        // The checker keeps the parity in the top bit.
        let parity = peek(object).last().is_some_and(|byte| byte >> 7 != 0);
        self.grid.signals.see_phase(object.bytes.start, parity);
        object.bytes.start
    }

    /// One of the strong accesses that an instruction on an `mbarrier` consists of.
    pub fn use_mbarrier(&mut self, lane: usize, object: &Spot, class: Class) -> Result<(), Fault> {
        let (thread, protocol, address) = (self.thread(lane), self.step().protocol, self.see_phase(object));
        if let Protocol::MbarrierTest { acquires } = protocol {
            self.grid.signals.test(&mut self.block.order, thread, address, acquires);
        }
        self.record(self.actor(lane), Agent::THREAD, object, class, |_| false)?;
        let agent = match protocol {
            Protocol::MbarrierUpdate { releases } => {
                self.grid.signals.arrive(&mut self.block.order, thread, address, releases);
                return Ok(());
            }
            Protocol::MbarrierAfterCopies => Agent::of(Queue::Copies, true),
            Protocol::MbarrierComplete => self.block.order.mbarrier_agent(address),
            _ => return Ok(()),
        };
        for access in std::mem::take(&mut self.block.deferred[thread]) {
            self.record(access.actor, agent, &access.spot, access.class, |_| false)?;
        }
        self.grid.signals.complete(&mut self.block.order, thread, address, agent);
        Ok(())
    }

    /// An access to the marks of the cluster's barrier, which are not the kernel's own memory.
    pub fn use_cluster_barrier(&mut self, access: Access, active: Lanes, bases: &Row) -> Result<(), Fault> {
        let (memory, protocol) = (&self.warp.memory, self.step().protocol);
        for lane in active {
            let thread = self.thread(lane);
            let (signals, order) = (&mut self.grid.signals, &mut self.block.order);
            let odd = &mut self.block.odd_cluster_phase[thread];
            if let Protocol::ClusterArrive { releases } = protocol {
                *odd = !*odd;
                signals.arrive_in_cluster(order, thread, memory.shared.start, *odd, releases);
                continue;
            }
            let mut mark = [0; 4];
            memory.read(lane, Space::Shared, bases[lane].wrapping_add_signed(access.offset), &mut mark)?;
            if mark == [0; 4] {
                signals.pass_in_cluster(order, thread, memory.shared.start, *odd);
            }
        }
        self.write_results(active, &[]);
        Ok(())
    }

    /// Comes before each step.
    pub fn watch_for_endless_wait(&mut self, active: Lanes) -> Result<(), Fault> {
        let step = self.step();
        let accesses = matches!(step.action, Action::Plain(Op::Load(_) | Op::Store(_) | Op::Atomic(..)));
        let what = match step.protocol {
            Protocol::MbarrierTest { .. } | Protocol::ClusterWait if !accesses => return Ok(()),
            Protocol::MbarrierTest { .. } => "the phase of an `mbarrier`",
            Protocol::ClusterWait => "the cluster's barrier",
            _ => {
                if accesses || step.polls || step.sleeps {
                    self.grid.idle_tests = 0;
                }
                return Ok(());
            }
        };
        self.grid.idle_tests += 1;
        if self.grid.idle_tests < MAX_IDLE_TESTS {
            return Ok(());
        }
        let actor = self.actor(active.first());
        let report = self
            .scene
            .report("endless wait")
            .deed(format!("nothing completes {what} that is awaited"), actor);
        Err(report.fault(ErrorCode::Deadlock, actor))
    }

    pub fn note_bulk_read(&mut self, lane: usize, spot: &Spot, class: Class) {
        let record =
            Record::new(self.actor(lane), Agent::of(Queue::BulkCopies, false), self.block.order.now, class);
        self.block.last_bulk_reads.insert(self.thread(lane), (record, spot.location));
    }

    /// Only the thread that starts a bulk store can keep the block's shared memory alive for it.
    pub fn check_copies_at_exit(&self, lane: usize) -> Result<(), Fault> {
        let thread = self.thread(lane);
        match self.block.last_bulk_reads.get(&thread) {
            Some((read, location)) if !self.block.order.happened_before(read, thread) => {
                let report =
                    self.scene.report("missing wait for a bulk copy").deed("an exit", self.actor(lane));
                let what =
                    format!("may come before the end of an asynchronous read at {}", self.place(*location));
                Err(report.deed(what, read.actor()).fault(ErrorCode::BadAccess, self.actor(lane)))
            }
            _ => Ok(()),
        }
    }
}
