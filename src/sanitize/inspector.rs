//! The sanitizer's state, and where each event of the interpreter goes.

use super::bounds::Location;
use super::contents::Suspect;
use super::frames::Stack;
use super::meetings::{self, Meetings};
use super::probe::Probe;
use super::races::{History, Order, Record, Signals};
use super::regions::Regions;
use super::scene::Scene;
use super::schedule::Dice;
use super::shadow::{ShadowMemory, ShadowRegisters};
use crate::interp::code::{Action, Call, Routine};
use crate::interp::lanes::{Lanes, WARP_SIZE};
use crate::interp::monitor::Monitor;
use crate::interp::registers::{Operands, Registers};
use crate::interp::warp::{Arrival, Path, Paths};
use crate::ptx::{Matrix, Op, WarpOp};
use ptxaot_runtime::ErrorCode;
use ptxaot_runtime::engine::Fault;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

/// A seed lets lanes overtake, and interrupts a warp after an access, once in this many chances.
const ODDS: usize = 4;
/// After a finding, a kernel may never end. So its launch is given up after this many steps in which no block does.
const PATIENCE: u64 = 1 << 26;
/// The same for steps that poll, while nothing is stored either.
const POLLING_PATIENCE: u64 = 1 << 16;
/// The steps that one counts for if a lane is refused it.
pub const REFUSAL_WEIGHT: u64 = 1 << 10;
/// What is said then.
pub const GIVEN_UP: &str = "the launch is given up, since it may not end after what was found";

/// What the blocks share that take turns on one thread. All addresses are the host's.
pub struct GridState {
    pub regions: Arc<Regions>,
    /// Of shared and local memory.
    pub shadow: ShadowMemory,
    /// Of shared memory.
    pub history: History,
    pub signals: Signals,
    /// The shared memory of the blocks that have exited.
    pub exited: FxHashSet<u64>,
    pub idle_tests: u32,
    /// Since a block last ended.
    pub steps: u64,
    /// Since then, or since the last store.
    pub polls: u64,
}

impl GridState {
    pub fn new(regions: Arc<Regions>) -> Self {
        let (shadow, signals, exited) = Default::default();
        Self { regions, shadow, history: History::new(1), signals, exited, idle_tests: 0, steps: 0, polls: 0 }
    }

    fn seems_endless(&self) -> bool {
        self.steps > PATIENCE || self.polls > POLLING_PATIENCE
    }

    pub fn regions_mut(&mut self) -> &mut Regions {
        Arc::get_mut(&mut self.regions).expect("a launch that may reach the heap runs on one thread")
    }

    /// Hands the regions over for others to use, or takes them back.
    pub fn swap_regions(&mut self, other: &mut Regions) {
        self.regions_mut().heap.end_launch();
        std::mem::swap(self.regions_mut(), other);
    }
}

#[derive(Default)]
pub struct BlockState {
    pub order: Order,
    pub meetings: Meetings,
    /// For each warp.
    pub rows: Vec<ShadowRegisters>,
    /// For each thread.
    pub stacks: Vec<Stack>,
    pub odd_cluster_phase: Vec<bool>,
    pub last_bulk_reads: FxHashMap<usize, (Record, Location)>,
    /// The serial number of the newest frames.
    pub last_frame: u32,
    pub suspects: Vec<Suspect>,
    dice: Option<Dice>,
    /// The path that is running yields at its next branch.
    pub is_interrupted: bool,
}

/// Monitors one block after another.
pub struct Inspector<'a> {
    scene: &'a Scene<'a>,
    grid: Rc<RefCell<GridState>>,
    block: BlockState,
    operands: Operands,
}

impl<'a> Inspector<'a> {
    pub fn new(scene: &'a Scene<'a>, grid: Rc<RefCell<GridState>>) -> Self {
        Self { scene, grid, block: BlockState::default(), operands: Operands::default() }
    }

    fn probe<T>(
        &mut self,
        warp: &Registers,
        path: &Path,
        check: impl FnOnce(&mut Probe, &mut Operands) -> T,
    ) -> T {
        let mut grid = self.grid.borrow_mut();
        check(
            &mut Probe {
                scene: self.scene,
                grid: &mut grid,
                block: &mut self.block,
                warp,
                path,
                refused: Lanes::NONE,
            },
            &mut self.operands,
        )
    }

    fn start_block(&mut self, warp: &Registers) {
        let Scene { launch, seed, traits, .. } = *self.scene;
        let (block, threads) = (self.scene.number_of(warp.block_index), launch.threads() as usize);
        self.block = BlockState {
            order: Order::new(
                block,
                self.scene.cluster_of(block),
                threads,
                traits.has_lockstep_code,
                traits.has_signals,
            ),
            stacks: vec![Stack::default(); threads],
            odd_cluster_phase: vec![false; threads],
            dice: Dice::new(seed, block.into()),
            ..BlockState::default()
        };
        // A cluster's barrier has the address of its window, even if the window is empty.
        let shared = own_shared(warp)..own_shared(warp) + launch.shared_size.max(1) as u64;
        let grid = &mut *self.grid.borrow_mut();
        grid.shadow.forget(&shared);
        grid.history.forget(&shared);
        grid.signals.forget(&shared);
        grid.exited.remove(&shared.start);
    }
}

/// The host address of a block's shared memory.
pub fn own_shared(warp: &Registers) -> u64 {
    warp.memory.shared.start + u64::from(warp.memory.cluster.shared_start)
}

fn path_of(paths: &Paths, lanes: Lanes) -> &Path {
    paths.iter().find(|path| path.lanes.contains(lanes.first())).expect("each live lane is in a path")
}

impl Monitor for Inspector<'_> {
    fn started(&mut self, warp: &Registers, lanes: Lanes) {
        if warp.memory.first_thread == 0 {
            self.start_block(warp);
        }
        self.block.rows.push(ShadowRegisters::new(self.scene.code.routines[0].rows, lanes));
        self.probe(warp, &Path::default(), |probe, _| probe.start_kernel(lanes));
    }

    #[inline]
    fn step(&mut self, warp: &Registers, path: &Path, active: Lanes) -> Result<Lanes, Fault> {
        let step = &self.scene.code.steps[path.pc];
        self.grid.borrow_mut().steps += 1;
        let rows = &self.block.rows[warp.memory.first_thread as usize / WARP_SIZE];
        match step.action {
            Action::Plain(Op::Compute(_)) if !step.polls && rows.are_plain(path.base, step) => Ok(active),
            Action::Repeat(_) if self.grid.borrow().seems_endless() && self.scene.has_failed() => {
                Err(warp.memory.fault(active.first(), ErrorCode::BadAccess, GIVEN_UP))
            }
            _ => self.probe(warp, path, |probe, operands| probe.check_step(active, operands)),
        }
    }

    fn entered(&mut self, warp: &Registers, path: &Path, lanes: Lanes, call: &Call, callee: &Routine) {
        self.probe(warp, path, |probe, _| probe.enter(lanes, call, callee));
    }

    fn leave(&mut self, warp: &Registers, path: &Path, call: &Call, callee: &Routine) {
        self.probe(warp, path, |probe, _| probe.leave(call, callee));
    }

    fn allocate(&mut self, warp: &Registers, path: &Path, lane: usize, size: u64, alignment: u64) -> u64 {
        let Action::System(_, passing) = &self.scene.code.steps[path.pc].action else {
            unreachable!("`malloc` is a system call")
        };
        self.probe(warp, path, |probe, _| probe.allocate(lane, passing, size, alignment))
    }

    unsafe fn free(&mut self, warp: &Registers, path: &Path, lane: usize, pointer: u64) {
        self.probe(warp, path, |probe, _| probe.free(lane, pointer))
    }

    fn matrix(&mut self, warp: &Registers, path: &Path, op: &Matrix) -> bool {
        self.probe(warp, path, |probe, operands| {
            probe.matrix(op, warp.fetch(path.base, probe.step(), operands).0)
        })
    }

    fn exchange(&mut self, warp: &Registers, paths: &Paths, op: WarpOp, members: Lanes, group: Lanes) {
        self.probe(warp, path_of(paths, group), |probe, operands| {
            probe.exchange(paths, op, members, group, operands)
        });
    }

    fn arrive(&mut self, warp: &Registers, paths: &Paths, arrival: &Arrival) {
        self.probe(warp, path_of(paths, paths.lanes(|_| true)), |probe, _| probe.arrive(paths, arrival))
    }

    fn release(&mut self, barrier: u8) {
        self.block.meetings.release(self.scene, &mut self.block.order, barrier)
    }

    fn explain_deadlock<'p>(&self, fault: Fault, warps: impl Iterator<Item = &'p Paths>) -> Fault {
        meetings::explain_deadlock(self.scene, self.block.order.block, fault, warps)
    }

    fn first_warp(&mut self, warps: usize) -> usize {
        self.block.dice.as_mut().map_or(0, |dice| dice.below(warps))
    }

    fn overtakes(&mut self) -> bool {
        !self.scene.traits.needs_convergence && self.block.gets_lucky()
    }

    fn interrupts(&mut self) -> bool {
        std::mem::take(&mut self.block.is_interrupted)
            && (self.scene.code.lockstep || !self.scene.traits.needs_convergence)
    }
}

impl BlockState {
    pub fn gets_lucky(&mut self) -> bool {
        self.dice.as_mut().is_some_and(|dice| dice.below(ODDS) == 0)
    }
}
