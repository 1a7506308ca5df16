//! Runs the regions of one block.
//!
//! Most blocks stay *together*: all live threads go from cut to cut as one, and nothing is recorded about any of
//! them. The [`Scheduler`] takes over when they part, and until they meet again.

use std::mem::{self, ManuallyDrop};
use std::ptr;

use super::collectives::{self, Collectives};
use super::frame::{CutRef, Frames};
use super::groups::BlockLayout;
use super::routines::Caller;
use super::scheduler::{Scheduler, Step};
use super::stops::Wait;
use super::threads::{ALL_LANES, ThreadSet, bits, low_bits};
use super::workspace::Workspace;
use super::{barriers, routines};
use crate::abi::cluster::Position;
use crate::abi::{self, Context, Cut, CutKind, Group, MAX_WARPS, WARP_SIZE, fault, outcome};
use crate::engine::{BlockRunner, Buffer, Fault, FloatEnvironment, Launch, Member, Progress};
use crate::{Dim3, Error, ErrorCode, matrix};

/// How many paces make a loop long, so that a block pauses at each. A short one would not pay for holding several blocks.
const PACES_ALONE: u32 = 16;

#[derive(Clone, Copy)]
enum Phase<'a> {
    /// Every live thread waits at this cut.
    Together(CutRef<'a>),
    /// Every live thread has yielded or paused at this cut.
    Resting(CutRef<'a>),
    Apart,
}

/// What the fast paths need to know of a set of threads.
#[derive(Clone, Copy)]
struct Crowd {
    /// One bit for each warp.
    warps: u32,
    warps_are_full: bool,
    /// It is not the whole block, and the scheduler knows who is in it.
    is_partial: bool,
}

impl Crowd {
    /// Some of a block's threads.
    fn of(threads: &ThreadSet) -> Self {
        let warps_are_full = bits(threads.warps()).all(|warp| threads.lanes(warp) == ALL_LANES);
        Self { warps: threads.warps(), warps_are_full, is_partial: true }
    }
}

pub struct Block<'a> {
    caller: Caller,
    cuts: &'a [Cut],
    state: Phase<'a>,
    /// How many paces it has passed without a pause. Once those are enough, they count for later blocks too.
    paces: u32,
    whole_block: Crowd,
    /// The threads that run together.
    crowd: Crowd,
    frames: Frames,
    workspace: ManuallyDrop<Box<Workspace>>,
    collectives: Collectives,
    scheduler: Scheduler<'a>,
}

impl<'a> Block<'a> {
    /// # Safety
    ///
    /// `variant` is valid and suits this CPU and the launch, and it is safe to run with the launch's arguments.
    /// The cluster's window outlives the block.
    pub unsafe fn new(
        variant: &'a abi::Variant,
        launch: &'a Launch<'_>,
        worker: u32,
        cluster_window: Option<&Buffer>,
    ) -> Result<Self, Error> {
        // SAFETY: the descriptor is valid.
        let cuts = unsafe { variant.cuts.as_slice() };
        let (options, threads) = (&launch.options, launch.threads());
        let warps = threads.div_ceil(WARP_SIZE);
        let stack_size = if variant.needs & abi::needs::STACK != 0 { launch.stack_size() } else { 0 };
        let arrivals_size = cuts.len() * size_of::<[u32; MAX_WARPS as usize]>();
        let (workspace, [shared, frames, uniforms, arrivals, local]) = Workspace::acquire(
            worker,
            BlockLayout { block: options.block, frame_size: variant.frame_size },
            [
                if cluster_window.is_some() { 0 } else { launch.shared_size },
                warps as usize * variant.frame_size as usize,
                variant.uniform_size as usize,
                arrivals_size,
                (warps * WARP_SIZE) as usize * variant.local_size as usize
                    + threads as usize * stack_size as usize,
            ],
        )?;
        // SAFETY: the window has this size, and belongs to this block alone.
        unsafe { arrivals.write_bytes(0, arrivals_size) };
        let context = Context {
            routines: routines::TABLE.as_ptr(),
            params: launch.params.as_ptr(),
            shared: cluster_window.map_or(shared, Buffer::as_ptr),
            local,
            frames,
            uniforms,
            arrivals: arrivals.cast(),
            grid_id: launch.grid_id,
            block_index: [0; 3],
            block_size: options.block.into(),
            grid_size: options.grid.into(),
            dynamic_shared: options.dynamic_shared as u32,
            worker,
            workers: launch.workers,
            fault: 0,
            fault_thread: 0,
            fault_line: 0,
            stack_size,
            env: launch.env(),
            cluster: Position::default(),
        };
        // SAFETY: the block owns the window, and uses it only for its own warps and the variant's cuts.
        let frames = unsafe { Frames::new(frames, variant.frame_size) };
        let whole_block = Crowd {
            warps: low_bits(warps),
            warps_are_full: threads.is_multiple_of(WARP_SIZE),
            is_partial: false,
        };
        Ok(Self {
            caller: Caller { context, failure: None, device_runtime: options.device_runtime.clone() },
            cuts,
            state: Phase::Apart,
            paces: 0,
            whole_block,
            crowd: whole_block,
            frames,
            workspace: ManuallyDrop::new(workspace),
            collectives: Collectives::new(frames),
            scheduler: Scheduler::new(cuts, frames, variant.lockstep != 0),
        })
    }

    #[inline]
    fn site(&self, index: u32) -> CutRef<'a> {
        CutRef { index, cut: &self.cuts[index as usize] }
    }

    /// Runs the block for as long as it stays together. Returns `None` once the scheduler has taken over.
    #[inline]
    fn run_together(
        &mut self,
        mut site: CutRef<'a>,
        mode: &mut FloatEnvironment,
    ) -> Result<Option<Progress>, Fault> {
        let crowd = self.crowd;
        let outcome = loop {
            match site.cut.kind {
                CutKind::Pace if self.paces < PACES_ALONE => self.paces += 1,
                kind @ (CutKind::Yield | CutKind::Pace) => {
                    if let Phase::Together(_) = mem::replace(&mut self.state, Phase::Together(site)) {
                        self.state = Phase::Resting(site);
                        return Ok(Some(if kind == CutKind::Pace {
                            Progress::Paused
                        } else {
                            Progress::Yielded
                        }));
                    }
                }
                kind if Wait::from(kind) == Wait::Barrier
                    && barriers::only_waits_for_block(site, crowd.warps) => {}
                _ if self.perform_alone(site, crowd, mode) => {}
                _ => break site.index as i32,
            }
            let groups = match crowd.is_partial {
                true => self.workspace.groups.of_survivors(site.cut.lanes, self.scheduler.live()),
                false => self.workspace.groups.all(site.cut.lanes),
            };
            let outcome = call_region(site.cut, &mut self.caller, groups, mode);
            let threads =
                if crowd.is_partial { self.scheduler.live() } else { self.workspace.groups.everyone() };
            match self.caller.agree(site, outcome, threads) {
                next @ 0.. => site = self.site(next as u32),
                outcome::EXITED => return Ok(Some(Progress::Done)),
                outcome => break outcome,
            }
        };
        self.part(site, outcome).map(|()| None)
    }

    /// Performs a cut for a crowd that has reached it, if no other thread can have a part in it.
    #[inline]
    fn perform_alone(&mut self, site: CutRef<'a>, crowd: Crowd, mode: &mut FloatEnvironment) -> bool {
        match site.cut.kind.into() {
            Wait::Nobody => {}
            Wait::Members if crowd.warps_are_full && collectives::names_whole_warp(site) => {
                self.collectives.in_full_warps(site, crowd.warps);
            }
            Wait::Warp if crowd.warps_are_full => self.perform_matrix(site, crowd.warps, mode),
            Wait::Barrier | Wait::Members | Wait::Warp | Wait::Turn => return false,
        }
        true
    }

    /// Hands the block to the scheduler.
    #[inline(never)]
    fn part(&mut self, site: CutRef<'a>, outcome: i32) -> Result<(), Fault> {
        self.state = Phase::Apart;
        if self.crowd.is_partial {
            self.scheduler.take_back();
        } else {
            self.scheduler.take_over(self.workspace.groups.everyone());
        }
        self.report(site, outcome)?;
        if outcome == outcome::SCATTERED {
            // Those that have not exited may all have gone the same way.
            self.reunite();
        }
        Ok(())
    }

    /// Follows the scheduler. Returns `None` once the block is together again.
    #[inline(never)]
    fn run_apart(&mut self, mode: &mut FloatEnvironment) -> Result<Option<Progress>, Fault> {
        loop {
            match self.scheduler.next(&mut self.collectives)? {
                Step::Run(site) => {
                    self.run_stragglers(site, mode)?;
                    if self.reunite() {
                        return Ok(None);
                    }
                }
                Step::Matrix(site, warps) => self.perform_matrix(site, warps, mode),
                Step::Yield => return Ok(Some(Progress::Yielded)),
                Step::Done => return Ok(Some(Progress::Done)),
            }
        }
    }

    /// Runs the scheduler's threads from `site`, for as long as it would choose the same ones again.
    fn run_stragglers(&mut self, mut site: CutRef<'a>, mode: &mut FloatEnvironment) -> Result<(), Fault> {
        let crowd = Crowd::of(self.scheduler.running());
        loop {
            let running = self.scheduler.running();
            let groups = self.workspace.groups.select(site.cut.lanes, running);
            let outcome = call_region(site.cut, &mut self.caller, groups, mode);
            match self.caller.agree(site, outcome, running) {
                next @ 0..
                    if self.scheduler.others_are_past(next as u32)
                        && self.perform_alone(self.site(next as u32), crowd, mode) =>
                {
                    site = self.site(next as u32);
                }
                outcome => return self.report(site, outcome),
            }
        }
    }

    fn reunite(&mut self) -> bool {
        let Some(site) = self.scheduler.reunion() else { return false };
        let live = self.scheduler.live();
        if live != self.workspace.groups.everyone() {
            self.crowd = Crowd::of(live);
        }
        self.state = Phase::Together(site);
        true
    }

    /// Tells the scheduler where the region after `site` has left the running threads.
    fn report(&mut self, site: CutRef<'a>, outcome: i32) -> Result<(), Fault> {
        match outcome {
            0.. => self.scheduler.all_reached(self.site(outcome as u32)),
            outcome::EXITED => self.scheduler.rest_exited(),
            outcome::SCATTERED => {
                for &index in site.successors() {
                    let successor = self.site(index);
                    // SAFETY: there is an entry for each cut, and no region is running.
                    let arrivals = unsafe { &mut *self.caller.context.arrivals.add(index as usize) };
                    self.scheduler.some_reached(successor, arrivals);
                }
                self.scheduler.rest_exited();
            }
            _ => return Err(self.fault()),
        }
        Ok(())
    }

    fn perform_matrix(&mut self, site: CutRef<'_>, warps: u32, mode: &mut FloatEnvironment) {
        mode.flush_subnormals(false);
        let mut frames = [ptr::null_mut(); MAX_WARPS as usize];
        for (frame, warp) in frames.iter_mut().zip(bits(warps)) {
            *frame = self.frames.of(warp).as_ptr();
        }
        let frames = &frames[..warps.count_ones() as usize];
        // SAFETY: the cut is a matrix operation, and all lanes of the frames' warps are at it.
        unsafe { matrix::execute(site.cut, frames, &self.caller.context, &mut self.workspace.matrices) };
    }

    #[cold]
    fn fault(&mut self) -> Fault {
        let failure = self.caller.failure.take().unwrap_or_default();
        let (code, message) = match self.caller.context.fault {
            fault::TRAP => (ErrorCode::Trap, "trap".into()),
            fault::ASSERT => (ErrorCode::Assert, failure),
            fault::REFUSED => (ErrorCode::InvalidOperation, failure),
            fault::STACK_OVERFLOW => (ErrorCode::StackOverflow, "stack overflow".into()),
            fault::BAD_TARGET => {
                (ErrorCode::BadTarget, "an indirect call or branch has no such target".into())
            }
            fault::NULL_TEXTURE => {
                (ErrorCode::BadAccess, "the texture or surface is null, or is not bound".into())
            }
            fault::OUTSIDE_SURFACE => (ErrorCode::BadAccess, "an access is outside its surface".into()),
            fault::MISALIGNED_IN_SURFACE => {
                (ErrorCode::BadAccess, "an access to a surface is misaligned".into())
            }
            other => (ErrorCode::Internal, format!("unknown fault {other}")),
        };
        Fault::new(code, self.caller.context.fault_thread, self.caller.context.fault_line, message)
    }
}

impl Caller {
    /// A region that reports each thread may yet have sent all of its `threads` to one cut. That is then its outcome.
    #[inline]
    fn agree(&mut self, site: CutRef<'_>, outcome: i32, threads: &ThreadSet) -> i32 {
        if outcome != outcome::SCATTERED {
            return outcome;
        }
        for &index in site.successors() {
            // SAFETY: there is an entry for each cut, and no region is running.
            let arrivals = unsafe { &mut *self.context.arrivals.add(index as usize) };
            if bits(threads.warps()).all(|warp| arrivals[warp as usize] == threads.lanes(warp)) {
                *arrivals = Default::default();
                return index as i32;
            }
        }
        outcome
    }
}

#[inline]
fn call_region(cut: &Cut, caller: &mut Caller, groups: &[Group], mode: &mut FloatEnvironment) -> i32 {
    mode.flush_subnormals(cut.flush_subnormals != 0);
    let groups = groups.as_ptr_range();
    // SAFETY: the promise of `Block::new`, and the threads of the groups are at this cut.
    unsafe { (cut.region)(ptr::from_mut(caller).cast(), groups.start, groups.end) }
}

impl BlockRunner for Block<'_> {
    #[inline]
    fn start(&mut self, index: Dim3) {
        self.caller.context.block_index = index.into();
        self.crowd = self.whole_block;
        // The blocks of a grid make about as many trips, so after a long loop the next pauses from its start.
        if self.paces < PACES_ALONE {
            self.paces = 0;
        }
        self.state = Phase::Together(self.site(0));
    }

    #[inline]
    fn resume(&mut self, mode: &mut FloatEnvironment) -> Result<Progress, Fault> {
        loop {
            let progress = match self.state {
                Phase::Together(site) | Phase::Resting(site) => self.run_together(site, mode)?,
                Phase::Apart => self.run_apart(mode)?,
            };
            if let Some(progress) = progress {
                return Ok(progress);
            }
        }
    }
}

impl Member for Block<'_> {
    fn join(&mut self, position: Position) {
        self.caller.context.cluster = position;
    }

    fn live_lanes(&self, warp: u32) -> u32 {
        match self.state {
            Phase::Together(_) | Phase::Resting(_) if !self.crowd.is_partial => {
                self.workspace.groups.everyone().lanes(warp)
            }
            _ => self.scheduler.live().lanes(warp),
        }
    }
}

impl Drop for Block<'_> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        unsafe { ManuallyDrop::take(&mut self.workspace) }.release(self.caller.context.worker);
    }
}
