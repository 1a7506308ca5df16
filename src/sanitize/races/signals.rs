//! Synchronization through memory: strong accesses, `mbarrier` objects and the barriers of clusters.

use super::clock::{Clock, Gather};
use super::history::Agent;
use super::order::{Order, SCOPES};
use crate::ptx::Scope;
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

/// An address, and the threads of one scope: a block's or a cluster's number, or zero.
type Channel = (u64, Scope, u32);

/// What has been released at each address.
#[derive(Default)]
pub struct Signals {
    /// Each with the block and thread that wrote last.
    channels: BTreeMap<Channel, (Gather, (u32, usize))>,
    /// The reads that were done when each address last had a strong store.
    flags: BTreeMap<u64, Clock>,
    mbarriers: BTreeMap<u64, PhaseClocks>,
    /// By the address of the shared window. A thread can be one phase ahead of another, so there is one for
    /// the even phases and one for the odd.
    cluster_barriers: BTreeMap<u64, [Gather; 2]>,
}

#[derive(Default)]
struct PhaseClocks {
    /// The parity of the phase in which it was last seen.
    parity: bool,
    arrived: Gather,
    /// What had arrived when the last phase completed.
    completed: Clock,
}

fn channels_at(addresses: Range<u64>) -> RangeInclusive<Channel> {
    (addresses.start, Scope::Block, 0)..=(addresses.end - 1, Scope::Device, 0)
}

/// Those of a thread in `order`'s block, up to `widest`.
fn channels(order: &Order, address: u64, widest: Scope) -> impl Iterator<Item = Channel> + use<> {
    let numbers = [order.block, order.cluster, 0];
    SCOPES.into_iter().take(widest as usize + 1).map(move |scope| (address, scope, numbers[scope as usize]))
}

impl Signals {
    /// A strong read, which an atomic operation is only if it has a result.
    pub fn read(&self, order: &mut Order, thread: usize, address: u64, scope: Scope, acquires: bool) {
        for channel in channels(order, address, scope) {
            if let Some((released, _)) = self.channels.get(&channel) {
                order.observe(thread, channel.1, acquires, &released.clock);
            }
        }
    }

    /// A strong store hides what other threads have released, which an atomic operation does not.
    pub fn overwrite(&mut self, order: &Order, thread: usize, address: u64) {
        let is_foreign = |_: &Channel, (_, writer): &mut (Gather, _)| *writer != (order.block, thread);
        self.channels.extract_if(channels_at(address..address + 1), is_foreign).for_each(drop);
    }

    pub fn write(&mut self, order: &mut Order, thread: usize, address: u64, scope: Scope, releases: bool) {
        for channel in channels(order, address, scope) {
            if let Some(release) = order.release(thread, channel.1, releases) {
                let (released, writer) = self.channels.entry(channel).or_default();
                released.add(&release);
                *writer = (order.block, thread);
            }
        }
    }

    pub fn set_flags(&mut self, order: &Order, warp: usize, addresses: impl Iterator<Item = u64>) {
        let ended = order.ended_reads(warp);
        self.flags.extend(addresses.map(|address| (address, ended.clone())));
    }

    pub fn see_flags(&self, order: &mut Order, warp: usize, addresses: impl Iterator<Item = u64>) {
        addresses
            .filter_map(|address| self.flags.get(&address))
            .for_each(|ended| order.end_reads(warp, ended));
    }

    /// Comes before each use of an `mbarrier`, with the parity of the phase that it is in.
    pub fn see_phase(&mut self, address: u64, parity: bool) {
        let barrier = self.mbarriers.entry(address).or_default();
        if std::mem::replace(&mut barrier.parity, parity) != parity {
            barrier.completed = barrier.arrived.clock.clone();
        }
    }

    /// Libraries arrive at other blocks' objects with the default scope, so the scope is not checked.
    pub fn arrive(&mut self, order: &mut Order, thread: usize, address: u64, releases: bool) {
        if let Some(release) = order.release(thread, Scope::Block, releases) {
            self.mbarriers.entry(address).or_default().arrived.add(&release);
        }
    }

    /// The current phase also waits for all that `agent` has done.
    pub fn complete(&mut self, order: &mut Order, thread: usize, address: u64, agent: Agent) {
        self.mbarriers.entry(address).or_default().arrived.add(&order.completion(agent, thread));
    }

    pub fn test(&mut self, order: &mut Order, thread: usize, address: u64, acquires: bool) {
        order.observe(thread, Scope::Block, acquires, &self.mbarriers.entry(address).or_default().completed);
    }

    pub fn arrive_in_cluster(
        &mut self,
        order: &mut Order,
        thread: usize,
        window: u64,
        odd: bool,
        releases: bool,
    ) {
        if let Some(release) = order.release(thread, Scope::Cluster, releases) {
            self.cluster_barriers.entry(window).or_default()[usize::from(odd)].add(&release);
        }
    }

    pub fn pass_in_cluster(&mut self, order: &mut Order, thread: usize, window: u64, odd: bool) {
        let arrived = &self.cluster_barriers.entry(window).or_default()[usize::from(odd)];
        order.observe(thread, Scope::Cluster, true, &arrived.clock);
    }

    pub fn forget(&mut self, bytes: &Range<u64>) {
        if !bytes.is_empty() {
            self.channels.extract_if(channels_at(bytes.clone()), |_, _| true).for_each(drop);
            self.flags.extract_if(bytes.clone(), |_, _| true).for_each(drop);
            self.mbarriers.extract_if(bytes.clone(), |_, _| true).for_each(drop);
            self.cluster_barriers.extract_if(bytes.clone(), |_, _| true).for_each(drop);
        }
    }
}
