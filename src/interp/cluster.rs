//! Clusters: the addresses of other blocks' shared memory, and the barrier, which the runtime completes.

use super::lanes::{Lanes, Row};
use super::memory::Memory;
use crate::ptx::{ClusterOp, Space};
use ptxaot_runtime::abi::cluster::{ARRIVALS, STRIDE};
use ptxaot_runtime::engine::Fault;

/// Any operation but the wait, at which lanes may part.
pub fn execute(
    op: ClusterOp,
    memory: &Memory,
    active: Lanes,
    sources: &[Row],
    results: &mut [Row],
) -> Result<(), Fault> {
    let origin = |space| if space == Space::Generic { memory.shared.start } else { 0 };
    for lane in active {
        let shared_address = |space| sources[0][lane].wrapping_sub(origin(space));
        match op {
            ClusterOp::Map(space) => {
                results[0][lane] = origin(space) + in_block(shared_address(space), sources[1][lane]);
            }
            ClusterOp::Rank(space) => results[0][lane] = rank_of(shared_address(space)).into(),
            ClusterOp::IsOwnShared => {
                let in_cluster = memory.contains(lane, Space::Shared, sources[0][lane]);
                let is_own = in_cluster && rank_of(shared_address(Space::Generic)) == memory.cluster.rank;
                results[0][lane] = is_own.into();
            }
            ClusterOp::Arrive { .. } => {
                memory.write(lane, Space::Shared, arrival_word(memory, lane), &1u32.to_le_bytes())?;
            }
            ClusterOp::Wait => unreachable!("a wait is not a plain step"),
        }
    }
    Ok(())
}

/// The same offset as the shared address has, in the block of this rank.
pub fn in_block(address: u64, rank: u64) -> u64 {
    (rank as u32).wrapping_mul(STRIDE).wrapping_add(address as u32 % STRIDE).into()
}

fn rank_of(address: u64) -> u32 {
    address as u32 / STRIDE
}

/// Those of `lanes` whose last arrival at the barrier is of a phase that has ended.
pub fn released(memory: &Memory, lanes: Lanes) -> Result<Lanes, Fault> {
    let mut released = Lanes::NONE;
    for lane in lanes {
        let mut word = [0; 4];
        memory.read(lane, Space::Shared, arrival_word(memory, lane), &mut word)?;
        if word == [0; 4] {
            released |= Lanes(1 << lane);
        }
    }
    Ok(released)
}

/// The shared address of the lane's word of [`ARRIVALS`].
fn arrival_word(memory: &Memory, lane: usize) -> u64 {
    (memory.cluster.shared_start + ARRIVALS + 4 * (memory.first_thread + lane as u32)).into()
}
