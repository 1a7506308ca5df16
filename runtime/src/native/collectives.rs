//! What the lanes of a warp compute when they meet: shuffles, votes, matches and reductions.
//!
//! The code works on whole arrays of lanes, and is inlined into one copy for each level of SIMD.

use super::frame::{CutRef, Frame, Frames, Lanes, ballot, blend, for_lanes, lanes_holding, predicate};
use super::shuffle::{FixedShuffle, Route};
use super::threads::{ALL_LANES, bits};
use crate::abi::{CutKind, OperandKind};

/// Whether a cut's members are a whole warp whenever a whole warp is there.
#[inline]
pub fn names_whole_warp(site: CutRef<'_>) -> bool {
    site.operand(0).kind == OperandKind::None || site.constant(0) == Some(ALL_LANES)
}

/// Performs the collectives of one block.
pub struct Collectives {
    frames: Frames,
    /// For each cut that has been reached, its plan if it is a shuffle by constants.
    fixed_shuffles: Vec<Option<Box<FixedShuffle>>>,
}

impl Collectives {
    pub fn new(frames: Frames) -> Self {
        Self { frames, fixed_shuffles: Vec::new() }
    }

    /// Performs a cut in each of `warps`, whose 32 lanes are all there and all members.
    pub fn in_full_warps(&mut self, site: CutRef<'_>, warps: u32) {
        let frames = self.frames;
        if site.cut.kind == CutKind::WarpSync {
            return;
        }
        if let Some(shuffle) = self.fixed_shuffle(site) {
            return shuffle.perform(frames, warps);
        }
        with_best_simd(
            #[inline(always)]
            || {
                for warp in bits(warps) {
                    perform(site.cut.kind, &FullWarp { site, frame: frames.of(warp) });
                }
            },
        );
    }

    /// Performs a collective for lanes that meet from `sites`, which are all of one kind.
    pub fn in_part_of_warp(&self, warp: u32, members: u32, sites: &[(CutRef<'_>, u32)]) {
        let present = sites.iter().fold(0, |present, (_, lanes)| present | lanes);
        let party = PartOfWarp { sites, members: members & present, frame: self.frames.of(warp) };
        with_best_simd(
            #[inline(always)]
            || perform(sites[0].0.cut.kind, &party),
        );
    }

    #[inline]
    fn fixed_shuffle(&mut self, site: CutRef<'_>) -> Option<&FixedShuffle> {
        if !FixedShuffle::suits(site) {
            return None;
        }
        let index = site.index as usize;
        if self.fixed_shuffles.len() <= index {
            self.fixed_shuffles.resize_with(index + 1, || None);
        }
        Some(self.fixed_shuffles[index].get_or_insert_with(|| Box::new(FixedShuffle::new(site))))
    }
}

/// Calls `work`, compiled for wider vectors than the baseline's if this CPU has them.
#[inline(always)]
fn with_best_simd(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(work: impl FnOnce()) {
            work();
        }
        // SAFETY: the CPU has the feature.
        return unsafe { with_avx2(work) };
    }
    work();
}

/// The lanes that take part in one collective. The operands of all others read as zero.
trait Party {
    fn members(&self) -> u32;
    fn operand(&self, index: usize) -> Lanes;
    fn wide_operand(&self, index: usize) -> Lanes<u64>;
    fn set_result(&self, index: usize, values: &Lanes);
}

struct FullWarp<'a> {
    site: CutRef<'a>,
    frame: Frame,
}

impl Party for FullWarp<'_> {
    #[inline(always)]
    fn members(&self) -> u32 {
        ALL_LANES
    }

    #[inline(always)]
    fn operand(&self, index: usize) -> Lanes {
        self.frame.read(self.site.operand(index))
    }

    #[inline(always)]
    fn wide_operand(&self, index: usize) -> Lanes<u64> {
        self.frame.read_wide(self.site.operand(index))
    }

    #[inline(always)]
    fn set_result(&self, index: usize, values: &Lanes) {
        self.frame.write(self.site.result(index), values);
    }
}

struct PartOfWarp<'a> {
    /// Each with the lanes that are there.
    sites: &'a [(CutRef<'a>, u32)],
    members: u32,
    frame: Frame,
}

impl Party for PartOfWarp<'_> {
    #[inline(always)]
    fn members(&self) -> u32 {
        self.members
    }

    #[inline(always)]
    fn operand(&self, index: usize) -> Lanes {
        let mut values = [0; _];
        for &(site, lanes) in self.sites {
            values = blend(&values, lanes, &self.frame.read(site.operand(index)));
        }
        values
    }

    #[inline(always)]
    fn wide_operand(&self, index: usize) -> Lanes<u64> {
        let mut values = [0; _];
        for &(site, lanes) in self.sites {
            values = blend(&values, lanes, &self.frame.read_wide(site.operand(index)));
        }
        values
    }

    #[inline(always)]
    fn set_result(&self, index: usize, values: &Lanes) {
        for &(site, lanes) in self.sites {
            self.frame.write_lanes(site.result(index), lanes, values);
        }
    }
}

#[inline(always)]
fn perform(kind: CutKind, party: &impl Party) {
    let members = party.members();
    let common_result = match kind {
        CutKind::ShuffleUp | CutKind::ShuffleDown | CutKind::ShuffleButterfly | CutKind::ShuffleIndex => {
            let route = Route::new(kind, &party.operand(2), &party.operand(3));
            party.set_result(0, &route.follow(&party.operand(1)));
            return party.set_result(1, &route.in_range);
        }
        CutKind::ActiveMask => members,
        CutKind::VoteAll => predicate(ayes(party) == members),
        CutKind::VoteAny => predicate(ayes(party) != 0),
        CutKind::VoteUniform => predicate([0, members].contains(&ayes(party))),
        CutKind::VoteBallot => ayes(party),
        CutKind::MatchAny => return party.set_result(0, &match_any(&party.wide_operand(1), members)),
        CutKind::MatchAll => {
            let values = party.wide_operand(1);
            let first = values[members.trailing_zeros() as usize % values.len()];
            let all = predicate(members & !lanes_holding(&values, first) == 0);
            party.set_result(1, &[all; _]);
            members & all
        }
        CutKind::ReduceAdd => reduce(party, 0, u32::wrapping_add),
        CutKind::ReduceMinSigned => reduce(party, i32::MAX as u32, |a, b| (a as i32).min(b as i32) as u32),
        CutKind::ReduceMinUnsigned => reduce(party, u32::MAX, u32::min),
        CutKind::ReduceMaxSigned => reduce(party, i32::MIN as u32, |a, b| (a as i32).max(b as i32) as u32),
        CutKind::ReduceMaxUnsigned => reduce(party, 0, u32::max),
        CutKind::ReduceAnd => reduce(party, u32::MAX, |a, b| a & b),
        CutKind::ReduceOr => reduce(party, 0, |a, b| a | b),
        CutKind::ReduceXor => reduce(party, 0, |a, b| a ^ b),
        CutKind::Elect => {
            let leader = members.trailing_zeros();
            party.set_result(1, &for_lanes(|lane| predicate(lane as u32 == leader)));
            leader
        }
        CutKind::WarpSync
        | CutKind::Join
        | CutKind::Yield
        | CutKind::Pace
        | CutKind::BarrierSync
        | CutKind::BarrierArrive
        | CutKind::BarrierPopc
        | CutKind::BarrierAnd
        | CutKind::BarrierOr
        | CutKind::Matrix => return,
    };
    party.set_result(0, &[common_result; _]);
}

/// The members whose predicate is true.
#[inline(always)]
fn ayes(party: &impl Party) -> u32 {
    ballot(&party.operand(1)) & party.members()
}

#[inline(always)]
fn reduce(party: &impl Party, identity: u32, combine: impl Fn(u32, u32) -> u32) -> u32 {
    let values = blend(&[identity; _], party.members(), &party.operand(1));
    values.iter().fold(identity, |total, &value| combine(total, value))
}

#[inline(always)]
fn match_any(values: &Lanes<u64>, members: u32) -> Lanes {
    let mut peers = [0; _];
    let mut unmatched = members;
    while let Some(lane) = bits(unmatched).next() {
        let equal = lanes_holding(values, values[lane as usize]);
        peers = blend(&peers, equal, &[equal & members; _]);
        unmatched &= !equal;
    }
    peers
}
