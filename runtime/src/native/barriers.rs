//! The named barriers of a block, and those of its warpgroups.
//!
//! Barriers count warps. A warp arrives once all of its threads that have not exited wait for the same
//! barrier, at whichever cuts, and then counts as 32 threads.

use super::frame::{CutRef, Frame, Frames, ballot, predicate};
use super::stops::{Stop, Wait};
use super::threads::{ThreadSet, bits};
use crate::abi::{Cut, CutKind, NAMED_BARRIERS, WARP_SIZE, warpgroup};
use crate::engine::Fault;

const BARRIERS: u32 = NAMED_BARRIERS + warpgroup::BARRIERS;

/// Whether a cut does nothing but wait for all of a block's `warps`.
#[inline]
pub fn only_waits_for_block(site: CutRef<'_>, warps: u32) -> bool {
    site.cut.kind == CutKind::BarrierSync
        && site.constant(0).is_some_and(|number| number < NAMED_BARRIERS)
        && site.constant(1).is_some_and(|count| count == 0 || count == warps.count_ones() * WARP_SIZE)
}

#[derive(Clone, Copy, Default)]
struct Barrier {
    /// The threads to wait for, or 0 for all of its [`attendees`].
    expected: u32,
    /// The threads that have been counted.
    arrived: u32,
    /// The warps that have arrived.
    warps: u32,
    /// Those of them that have not gone on.
    sleepers: u32,
    ayes: u32,
    noes: u32,
}

pub struct Barriers {
    frames: Frames,
    barriers: [Barrier; BARRIERS as usize],
    /// One bit for each barrier where a warp has arrived. The state of all others is stale.
    active: u32,
}

impl Barriers {
    pub fn new(frames: Frames) -> Self {
        Self { frames, barriers: Default::default(), active: 0 }
    }

    #[inline]
    pub fn are_idle(&self) -> bool {
        self.active == 0
    }

    /// Forgets what the previous block left behind.
    pub fn reset(&mut self) {
        self.active = 0;
    }

    /// Counts each of `warps`, which wait at `stops[position]`, if it can arrive. Returns whether any thread
    /// became ready.
    pub fn arrive(
        &mut self,
        stops: &mut [Stop<'_>],
        position: usize,
        warps: u32,
        live: &ThreadSet,
    ) -> Result<bool, Fault> {
        let mut released = false;
        for warp in bits(warps) {
            let (stop, frame) = (&stops[position], self.frames.of(warp));
            let lane = stop.waiting.lanes(warp).trailing_zeros() as usize;
            let [number, mut expected] = [0, 1].map(|index| {
                stop.site.constant(index).unwrap_or_else(|| frame.read(stop.site.operand(index))[lane])
            });
            if expected == warpgroup::THREAD_COUNT && number == warpgroup::barrier_of(warp) {
                expected = 0;
            } else if number >= NAMED_BARRIERS {
                return Err(
                    stop.misuse(warp, format!("there is no barrier {number}: a block has {NAMED_BARRIERS}"))
                );
            }
            if !expected.is_multiple_of(WARP_SIZE) {
                let message = format!("a barrier's thread count must be a multiple of 32, not {expected}");
                return Err(stop.misuse(warp, message));
            }
            let present = stops.iter().fold(0, |lanes, stop| lanes | waiting_for(number, stop, warp, frame));
            if present == live.lanes(warp) {
                released |= self.count(number, expected, warp, stops);
                released |= self.complete_if_full(number, stops, live);
            }
        }
        // An exit can complete a barrier too.
        for number in bits(self.active) {
            released |= self.complete_if_full(number, stops, live);
        }
        Ok(released)
    }

    /// Completes a barrier whose count the warps that have exited make up, and returns whether there was one.
    ///
    /// Nothing says which warps a count stands for, so this is only right once no other warp can come: when
    /// the block `is_stuck`, or when no path through the kernel's `cuts` leads another thread there.
    pub fn excuse(&mut self, exited: u32, stops: &mut [Stop<'_>], cuts: &[Cut], is_stuck: bool) -> bool {
        let excused = bits(self.active).find(|&number| {
            let Barrier { expected, arrived, warps, sleepers, .. } = self.barriers[number as usize];
            expected != 0
                && arrived + (exited & !warps).count_ones() * WARP_SIZE >= expected
                && (is_stuck || !others_may_reach(number, sleepers, stops, cuts))
        });
        excused.map(|number| self.complete(number, stops)).is_some()
    }

    /// The barrier where `warp` sleeps, the threads that have arrived there, and those that must.
    pub fn progress(&self, warp: u32, live: &ThreadSet) -> Option<(u32, u32, u32)> {
        bits(self.active).find_map(|number| {
            let Barrier { expected, arrived, sleepers, .. } = self.barriers[number as usize];
            let expected =
                if expected == 0 { attendees(number, live).count_ones() * WARP_SIZE } else { expected };
            (sleepers & 1 << warp != 0).then_some((number, arrived, expected))
        })
    }

    /// Records the arrival of a warp, and returns whether any of its threads go on at once.
    fn count(&mut self, number: u32, expected: u32, warp: u32, stops: &mut [Stop<'_>]) -> bool {
        let barrier = &mut self.barriers[number as usize];
        if self.active & 1 << number == 0 {
            self.active |= 1 << number;
            *barrier = Barrier::default();
        }
        barrier.expected = expected;
        barrier.arrived += WARP_SIZE;
        barrier.warps |= 1 << warp;
        let mut released = false;
        for stop in stops.iter_mut().filter(|stop| stop.waiting.lanes(warp) != 0) {
            if stop.site.cut.kind == CutKind::BarrierArrive {
                stop.release_warps(1 << warp);
                released = true;
                continue;
            }
            if stop.site.cut.kind != CutKind::BarrierSync {
                let ayes = ballot(&self.frames.of(warp).read(stop.site.operand(2)));
                barrier.ayes += (stop.waiting.lanes(warp) & ayes).count_ones();
                barrier.noes += (stop.waiting.lanes(warp) & !ayes).count_ones();
            }
            stop.waiting.move_warps(1 << warp, &mut stop.asleep);
            barrier.sleepers |= 1 << warp;
        }
        released
    }

    fn complete_if_full(&mut self, number: u32, stops: &mut [Stop<'_>], live: &ThreadSet) -> bool {
        let Barrier { expected, arrived, warps, .. } = self.barriers[number as usize];
        let is_full = if expected == 0 { attendees(number, live) & !warps == 0 } else { arrived >= expected };
        if is_full {
            self.complete(number, stops);
        }
        is_full
    }

    fn complete(&mut self, number: u32, stops: &mut [Stop<'_>]) {
        let Barrier { sleepers, ayes, noes, .. } = self.barriers[number as usize];
        self.active &= !(1 << number);
        for stop in stops {
            let result = match stop.site.cut.kind {
                CutKind::BarrierPopc => Some(ayes),
                CutKind::BarrierAnd => Some(predicate(noes == 0)),
                CutKind::BarrierOr => Some(predicate(ayes != 0)),
                _ => None,
            };
            if let Some(result) = result {
                for warp in bits(stop.asleep.warps() & sleepers) {
                    self.frames.of(warp).write_lanes(
                        stop.site.result(0),
                        stop.asleep.lanes(warp),
                        &[result; _],
                    );
                }
            }
            stop.asleep.move_warps(sleepers, &mut stop.ready);
        }
    }
}

/// The warps that a barrier awaits if it has no count.
fn attendees(number: u32, live: &ThreadSet) -> u32 {
    const FIRST_GROUP: u32 = (1 << warpgroup::WARPS) - 1;
    match number.checked_sub(NAMED_BARRIERS) {
        None => live.warps(),
        Some(group) => live.warps() & FIRST_GROUP << (group * warpgroup::WARPS),
    }
}

/// The lanes of a warp that wait at `stop` for the barrier with this number.
fn waiting_for(number: u32, stop: &Stop<'_>, warp: u32, frame: Frame) -> u32 {
    let lanes = stop.waiting.lanes(warp);
    if stop.wait != Wait::Barrier || lanes == 0 {
        return 0;
    }
    lanes & frame.lanes_holding(stop.site.operand(0), number)
}

/// Whether a thread outside the warps of its `sleepers` may still come to the named barrier with this number.
fn others_may_reach(number: u32, sleepers: u32, stops: &[Stop<'_>], cuts: &[Cut]) -> bool {
    let mut ahead = Vec::new();
    for stop in stops {
        if stop.waiting.warps() & !sleepers != 0 {
            ahead.push(stop.site.index);
        } else if (stop.asleep.warps() | stop.ready.warps()) & !sleepers != 0 {
            ahead.extend(stop.site.successors());
        }
    }
    let mut seen = vec![false; cuts.len()];
    while let Some(index) = ahead.pop() {
        let site = CutRef { index, cut: &cuts[index as usize] };
        if Wait::from(site.cut.kind) == Wait::Barrier
            && site.constant(0).is_none_or(|other| other == number)
            && site.constant(1) != Some(warpgroup::THREAD_COUNT)
        {
            return true;
        }
        if !std::mem::replace(&mut seen[index as usize], true) {
            ahead.extend(site.successors());
        }
    }
    false
}
