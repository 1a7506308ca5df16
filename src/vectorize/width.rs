//! Chooses how many lanes a region runs at a time, by trying widths and estimating the time of each.

use super::{Obstacle, Prepared, Vectorized};
use crate::ir::Function;
use crate::ptx;
use crate::regions::{Blocks, Regions};
use crate::target::{MIN_VECTOR_LANES, Machine};
use ptxaot_runtime::abi::WARP_SIZE;

/// The most instructions, times registers per value, for which a wider version is worth its compile time.
const MAX_WIDENED_SIZE: usize = 6000;

/// A region with no loop and no more instructions than this keeps too few values for any width to spill.
const MAX_TINY_SIZE: usize = 24;

/// The share of time that each doubling of the lanes must save, for the code that it adds.
const LEAST_GAIN: f32 = 0.04;

/// No width makes up for the first one's taking this many times as long as scalar code.
const HOPELESS: f32 = 2.0;

/// Blocks with several rows are most often this wide, or a multiple of it.
const USUAL_ROW: u32 = 16;

/// A row's last group may have one idle lane for this many of the row's threads.
const THREADS_PER_IDLE_LANE: u32 = 8;

/// The widest groups of each of a kernel's variants. A group never spans two rows, so wider ones would have idle lanes.
/// They fall, and any after the second is only for rows as narrow as it is.
pub fn row_widths(kernel: &ptx::Kernel, regions: &Regions, machine: &Machine) -> Vec<u32> {
    match (kernel.required_block, regions.blocks) {
        _ if regions.regions.iter().any(|region| region.needs_whole_warps) => vec![WARP_SIZE],
        (Some([row, ..]), _) => vec![lanes_for_row(row, machine)],
        (None, _) if regions.reads_rows => {
            let serves = |row: u32| regions.warp_widths == 0 || regions.warp_widths & row != 0;
            let narrowest = [MIN_VECTOR_LANES, 1].into_iter().filter(|&row| row < machine.register_lanes());
            // Where its cuts are too few for narrow rows, another compilation takes those.
            [USUAL_ROW, machine.register_lanes()]
                .into_iter()
                .chain(narrowest.filter(|&row| serves(row)))
                .collect()
        }
        (None, Blocks::Usual) => vec![WARP_SIZE],
        // Only a block with several narrow rows is left, which such a kernel has little use for.
        (None, Blocks::Any) => vec![1],
    }
}

/// The widest groups that leave few lanes idle in a row of this many threads.
fn lanes_for_row(row: u32, machine: &Machine) -> u32 {
    if row <= MIN_VECTOR_LANES / 2 {
        return 1;
    }
    let mut lanes = row.min(WARP_SIZE).next_power_of_two();
    while lanes > machine.register_lanes() && row.wrapping_neg() % lanes > row / THREADS_PER_IDLE_LANE {
        lanes /= 2;
    }
    lanes
}

/// What a region's width is chosen among.
pub struct Widths<'a> {
    /// The most lanes of each variant of the kernel. They do not rise.
    pub limits: &'a [u32],
    /// Takes the most lanes that each limit allows, whatever they cost.
    pub is_forced: bool,
    pub machine: Machine,
}

/// The version that should be fastest within each limit, until one suits all the rest. Each is costed after
/// `optimize`.
pub fn fastest_versions(
    region: &Prepared,
    widths: &Widths,
    optimize: impl Fn(&mut Function),
) -> Vec<Vectorized> {
    if region.needs_whole_warps() {
        let mut version = region.vectorize(WARP_SIZE, widths.machine).expect("it has no other width");
        optimize(&mut version.function);
        return vec![version];
    }
    let mut candidates = candidates(region, widths, optimize);
    if widths.is_forced {
        candidates.reverse();
    } else {
        candidates.sort_by(|a, b| a.time.total_cmp(&b.time));
    }
    let mut by_preference = candidates.into_iter().map(|candidate| candidate.version);
    let mut versions: Vec<Vectorized> = Vec::new();
    for &limit in widths.limits {
        if versions.last().is_none_or(|wider| wider.function.lanes > limit) {
            versions.extend(by_preference.find(|version| version.function.lanes <= limit));
        }
    }
    versions
}

struct Candidate {
    version: Vectorized,
    time: f32,
}

/// Versions of rising width. The first has one lane.
fn candidates(region: &Prepared, widths: &Widths, optimize: impl Fn(&mut Function)) -> Vec<Candidate> {
    // Part of a register is no faster than the whole, but a limit may ask for it.
    let least =
        if region.is_smaller_than(MAX_TINY_SIZE) { WARP_SIZE } else { widths.machine.register_lanes() };
    let is_wanted = |lanes: &u32| (least..=widths.limits[0]).contains(lanes) || widths.limits.contains(lanes);
    let vector_widths = (MIN_VECTOR_LANES.ilog2()..=WARP_SIZE.ilog2()).map(|log| 1 << log).filter(is_wanted);
    let mut candidates: Vec<Candidate> = Vec::new();
    for lanes in std::iter::once(1).chain(vector_widths) {
        let registers = (lanes / widths.machine.register_lanes()) as usize;
        let is_too_large = registers > 1 && region.size() * registers > MAX_WIDENED_SIZE;
        // Once widening has stopped paying, more of it only adds spills.
        let fills_register =
            |it: &&Candidate| !(2..widths.machine.register_lanes()).contains(&it.version.function.lanes);
        let is_past_best = match candidates.iter().filter(fills_register).collect::<Vec<_>>()[..] {
            [scalar, first] => first.time > HOPELESS * scalar.time,
            [.., narrower, last] => last.time > narrower.time,
            _ => false,
        };
        if is_past_best && !widths.is_forced {
            break;
        }
        let version = if is_too_large && !widths.is_forced {
            Err(Obstacle::Size)
        } else {
            region.vectorize(lanes, widths.machine)
        };
        if let Some(narrower) = candidates.last_mut() {
            narrower.version.obstacle =
                Some(version.as_ref().map_or_else(|&obstacle| obstacle, |wider| region.weakness(wider)));
        }
        let Ok(mut version) = version else { break };
        optimize(&mut version.function);
        let time =
            region.time(&version.function, &widths.machine) * (1.0 + LEAST_GAIN).powi(lanes.ilog2() as i32);
        candidates.push(Candidate { time, version });
    }
    candidates
}
