//! Lets a compaction in place pass, as CUB and Thrust make it.
//!
//! Each block loads its tile, passes a barrier, and sets a flag. It writes over earlier tiles once it has looked back at their
//! flags. There is no fence, since a load that has brought its value cannot see a later store. Only reads are ordered so.
//!
//! A block may also read its neighbour's last element. The neighbour stores there only if nothing has been removed, and then the
//! same value.

use super::access::{Batch, is_in_memory};
use super::probe::Probe;
use crate::interp::lanes::{Lanes, Row, WARP_SIZE};
use crate::interp::memory::Intent;
use crate::ptx::Space;

impl Probe<'_> {
    fn may_look_back(&self, batch: &Batch) -> bool {
        self.scene.traits.has_flags && batch.first.space == Space::Global
    }

    /// `batch` is of strong accesses. An atomic operation is no flag: tickets are taken in any order.
    pub fn relay_reads(&mut self, batch: &Batch) {
        if !self.may_look_back(batch) {
            return;
        }
        let warp = self.thread(0) / WARP_SIZE;
        let (signals, order) = (&mut self.grid.signals, &mut self.block.order);
        let addresses = batch.lanes.into_iter().map(|lane| batch.bytes(lane).start);
        match batch.first.intent {
            Intent::Write => signals.set_flags(order, warp, addresses),
            Intent::Read => signals.see_flags(order, warp, addresses),
            Intent::Update => {}
        }
    }

    /// The lanes of a batch of weak stores that only put back what their block has read. Those count as reads.
    pub fn writing_back(&self, batch: &Batch, elements: &[Row]) -> Lanes {
        if !self.may_look_back(batch) {
            return Lanes::NONE;
        }
        batch.lanes.filter(|lane| {
            let spot = batch.spot(lane);
            is_in_memory(&spot, elements, lane)
                && self.scene.history.is_read_by(self.block.order.block, spot.bytes.start)
        })
    }
}
