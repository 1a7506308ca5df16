//! Decides which threads of a divergent block run next.
//!
//! The lowest cut with threads that can go on is next, and all of those threads run together. A cut is
//! performed only when its turn comes, so that as many threads as possible are there.

use super::barriers::Barriers;
use super::collectives::{self, Collectives};
use super::frame::{CutRef, Frames};
use super::stops::{Stop, Stops, Wait};
use super::threads::{ALL_LANES, ThreadSet, bits};
use crate::ErrorCode;
use crate::abi::{Cut, MAX_WARPS, NAMED_BARRIERS, OperandKind, WARP_SIZE};
use crate::engine::Fault;

const ALL_WARPS: u32 = u32::MAX;

/// What the block must do next.
pub enum Step<'a> {
    /// Run the region after this cut for the [running](Scheduler::running) threads, and report where they went.
    Run(CutRef<'a>),
    /// Perform the matrix operation at this cut in these warps.
    Matrix(CutRef<'a>, u32),
    /// Let other blocks run: every thread that can run has polled.
    Yield,
    Done,
}

pub struct Scheduler<'a> {
    cuts: &'a [Cut],
    frames: Frames,
    lockstep: bool,
    /// One bit for each warp of the block.
    warps: u32,
    /// The threads that have not exited.
    live: ThreadSet,
    running: ThreadSet,
    stops: Stops<'a>,
    barriers: Barriers,
    /// Room for the cuts that the lanes of one collective come from.
    party: Vec<(CutRef<'a>, u32)>,
}

impl<'a> Scheduler<'a> {
    pub fn new(cuts: &'a [Cut], frames: Frames, lockstep: bool) -> Self {
        Self {
            cuts,
            frames,
            lockstep,
            warps: 0,
            live: ThreadSet::default(),
            running: ThreadSet::default(),
            stops: Stops::default(),
            barriers: Barriers::new(frames),
            party: Vec::new(),
        }
    }

    /// Takes over a block whose threads have all been running together.
    pub fn take_over(&mut self, everyone: &ThreadSet) {
        self.warps = everyone.warps();
        self.live.clone_from(everyone);
        self.take_back();
    }

    /// Takes over a block whose live threads have been running together since their [reunion](Self::reunion).
    pub fn take_back(&mut self) {
        self.running.clone_from(&self.live);
        self.stops.clear();
        self.barriers.reset();
    }

    /// The cut where all live threads wait, if the block has come together again and needs no scheduler.
    #[inline]
    pub fn reunion(&self) -> Option<CutRef<'a>> {
        match &*self.stops {
            [stop] if self.barriers.are_idle() && stop.waiting == self.live => Some(stop.site),
            _ => None,
        }
    }

    #[inline]
    pub fn running(&self) -> &ThreadSet {
        &self.running
    }

    pub fn live(&self) -> &ThreadSet {
        &self.live
    }

    /// Whether there are other threads than the running ones, and all of them are at higher cuts than this.
    #[inline]
    pub fn others_are_past(&self, cut: u32) -> bool {
        self.stops.first().is_some_and(|lowest| lowest.site.index > cut)
    }

    /// Every running thread has reached `site`.
    pub fn all_reached(&mut self, site: CutRef<'a>) {
        self.running.move_warps(ALL_WARPS, self.stops.waiting_at(site));
    }

    /// The running threads in `arrivals` have reached `site`. Clears `arrivals`.
    pub fn some_reached(&mut self, site: CutRef<'a>, arrivals: &mut [u32; MAX_WARPS as usize]) {
        if bits(self.running.warps()).all(|warp| arrivals[warp as usize] == 0) {
            return;
        }
        let waiting = self.stops.waiting_at(site);
        for warp in bits(self.running.warps()) {
            let lanes = std::mem::take(&mut arrivals[warp as usize]);
            waiting.insert(warp, lanes);
            self.running.remove(warp, lanes);
        }
    }

    /// The running threads that have reached no cut have exited.
    pub fn rest_exited(&mut self) {
        for warp in bits(self.running.warps()) {
            self.live.remove(warp, self.running.lanes(warp));
            self.running.remove(warp, ALL_LANES);
        }
    }

    pub fn next(&mut self, collectives: &mut Collectives) -> Result<Step<'a>, Fault> {
        loop {
            if let Some(step) = self.lowest_runnable(collectives)? {
                return Ok(step);
            }
            if self.stops.is_empty() {
                return Ok(Step::Done);
            }
            let is_stuck = self.stops.iter().all(|stop| stop.wait != Wait::Turn);
            if self.barriers.excuse(self.warps & !self.live.warps(), &mut self.stops, self.cuts, is_stuck) {
                continue;
            }
            if !is_stuck {
                for stop in self.stops.iter_mut().filter(|stop| stop.wait == Wait::Turn) {
                    stop.release_warps(ALL_WARPS);
                }
                return Ok(Step::Yield);
            }
            if !self.excuse_absent_lanes(collectives) {
                return Err(self.deadlock());
            }
        }
    }

    fn lowest_runnable(&mut self, collectives: &mut Collectives) -> Result<Option<Step<'a>>, Fault> {
        // In lockstep, a warp whose lanes poll at one cut does nothing at any higher one.
        let mut free_warps = ALL_WARPS;
        let mut position = 0;
        while let Some(stop) = self.stops.get_mut(position) {
            let (site, warps) = (stop.site, stop.waiting.warps() & free_warps);
            match stop.wait {
                Wait::Nobody => stop.release_warps(warps),
                Wait::Turn => {}
                Wait::Barrier => {
                    if self.barriers.arrive(&mut self.stops, position, warps, &self.live)? {
                        // The threads that it released may be at lower cuts.
                        (free_warps, position) = (ALL_WARPS, 0);
                        continue;
                    }
                }
                Wait::Members => self.meet(position, warps, collectives),
                Wait::Warp => {
                    let full = full_warps(stop, warps, &self.live)?;
                    if full != 0 {
                        stop.release_warps(full);
                        return Ok(Some(Step::Matrix(site, full)));
                    }
                }
            }
            let stop = &mut self.stops[position];
            if stop.ready.warps() & free_warps != 0 {
                stop.ready.move_warps(free_warps, &mut self.running);
                self.stops.remove_if_empty(position);
                return Ok(Some(Step::Run(site)));
            }
            if self.lockstep && stop.wait == Wait::Turn {
                free_warps &= !stop.waiting.warps();
            }
            position += 1;
        }
        Ok(None)
    }

    /// Performs the collective at a stop wherever all of its members have come.
    fn meet(&mut self, position: usize, warps: u32, collectives: &mut Collectives) {
        let site = self.stops[position].site;
        let mut full = 0;
        for warp in bits(warps) {
            if self.stops[position].waiting.lanes(warp) == ALL_LANES
                && (collectives::names_whole_warp(site)
                    || self.frames.of(warp).read(site.operand(0)) == [ALL_LANES; _])
            {
                full |= 1 << warp;
            } else {
                self.meet_in_parts(position, warp, self.live.lanes(warp), collectives);
            }
        }
        if full != 0 {
            collectives.in_full_warps(site, full);
            self.stops[position].release_warps(full);
        }
    }

    /// Sorts a warp's lanes at a stop by their member masks, and performs the collective for each mask whose
    /// `awaited` lanes are all there, or at other cuts of the same kind.
    fn meet_in_parts(&mut self, position: usize, warp: u32, awaited: u32, collectives: &Collectives) {
        let stop = &mut self.stops[position];
        let (site, frame) = (stop.site, self.frames.of(warp));
        let mut unsorted = stop.waiting.lanes(warp);
        if site.operand(0).kind == OperandKind::None {
            collectives.in_part_of_warp(warp, unsorted, &[(site, unsorted)]);
            return stop.release_lanes(warp, unsorted);
        }
        let masks = frame.read(site.operand(0));
        while let Some(lane) = bits(unsorted).next() {
            let members = masks[lane as usize];
            let mut present = 0;
            self.party.clear();
            for stop in self.stops.iter().filter(|stop| stop.site.cut.kind == site.cut.kind) {
                let (mask, waiting) = (stop.site.operand(0), stop.waiting.lanes(warp));
                if mask.kind != OperandKind::None && waiting != 0 {
                    let lanes = waiting & frame.lanes_holding(mask, members);
                    self.party.push((stop.site, lanes));
                    present |= lanes;
                }
            }
            unsorted &= !present;
            if members & awaited & !present == 0 {
                collectives.in_part_of_warp(warp, members, &self.party);
                for stop in self.stops.iter_mut() {
                    stop.release_lanes(warp, stop.waiting.lanes(warp) & present);
                }
            }
        }
    }

    /// A GPU that runs warps in lockstep cannot wait for lanes, so code for it gets away with member masks
    /// that name too many. Lets the lowest such collective go on, and returns whether there was one.
    fn excuse_absent_lanes(&mut self, collectives: &Collectives) -> bool {
        let stuck = self.stops.iter().position(|stop| stop.wait == Wait::Members);
        let Some(position) = stuck.filter(|_| self.lockstep) else { return false };
        for warp in bits(self.stops[position].waiting.warps()) {
            self.meet_in_parts(position, warp, 0, collectives);
        }
        true
    }

    /// Blames a thread that waits within its warp if there is one, as those at barriers then wait for it.
    #[cold]
    fn deadlock(&self) -> Fault {
        let in_warp = self.stops.iter().filter(|stop| stop.wait != Wait::Barrier);
        let waiting = in_warp.chain(self.stops.iter()).find_map(|stop| Some((stop, stop.waiting.first()?)));
        let asleep = || self.stops.iter().find_map(|stop| Some((stop, stop.asleep.first()?)));
        let Some((stop, thread)) = waiting.or_else(asleep) else {
            return Fault::new(ErrorCode::Internal, 0, 0, "no thread can run, but none is waiting");
        };
        let mut message = match self.barriers.progress(thread / WARP_SIZE, &self.live) {
            Some((NAMED_BARRIERS.., arrived, expected)) => {
                format!("deadlock: only {arrived} of a warpgroup's {expected} threads await its products")
            }
            Some((number, arrived, expected)) => {
                format!("deadlock: only {arrived} of {expected} threads arrive at barrier {number}")
            }
            None => "deadlock: it waits for lanes of its warp that never come".to_owned(),
        };
        let mut lines: Vec<_> = self.stops.iter().map(|other| other.site.cut.line).collect();
        lines.retain(|&line| line != stop.site.cut.line && line != 0);
        lines.sort_unstable();
        lines.dedup();
        if !lines.is_empty() {
            let plural = if lines.len() > 1 { "s" } else { "" };
            let lines: Vec<_> = lines.iter().map(u32::to_string).collect();
            message += &format!("; other threads wait at line{plural} {}", lines.join(", "));
        }
        Fault::new(ErrorCode::Deadlock, thread, stop.site.cut.line, message)
    }
}

/// Those of `warps` whose lanes are all at a matrix operation.
fn full_warps(stop: &Stop<'_>, warps: u32, live: &ThreadSet) -> Result<u32, Fault> {
    bits(warps).try_fold(0, |full, warp| match live.lanes(warp) {
        ALL_LANES => Ok(full | u32::from(stop.waiting.lanes(warp) == ALL_LANES) << warp),
        lanes => {
            let count = lanes.count_ones();
            Err(stop.misuse(warp, format!("a matrix operation needs 32 lanes, but the warp has {count}")))
        }
    })
}
