//! The sanitizer's state, and where each event of the interpreter goes.

use super::access::Suspect;
use super::bounds::Location;
use super::flow;
use super::frames::Stack;
use super::inquiry::Inquiry;
use super::meetings::{self, Meetings};
use super::probe::Probe;
use super::races::{History, Order, Record, Signals};
use super::regions::{RegionKind, Regions};
use super::schedule::Dice;
use super::shadow::{ShadowMemory, ShadowRegisters};
use crate::interp::code::{Action, Call, Code, Pc, Routine, Step};
use crate::interp::lanes::Lanes;
use crate::interp::monitor::Monitor;
use crate::interp::registers::{Operands, Registers};
use crate::interp::warp::{Arrival, Path, Paths};
use crate::ptx::{Matrix, Op, Origins, Space, VariableId, WarpOp};
use ptxaot_runtime::engine::{Fault, Launch};
use ptxaot_runtime::{Dim3, ErrorCode};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;

/// A seed lets lanes overtake, and interrupts a warp after an access, once in this many chances.
const ODDS: usize = 4;
/// The size of the workspace of a cooperative launch.
const WORKSPACE: u64 = 8;

/// One launch.
pub struct Scene<'a> {
    pub code: &'a Code,
    pub launch: &'a Launch<'a>,
    pub origins: &'a Origins,
    pub seed: u64,
    pub shared: Vec<VariableId>,
    pub params: Vec<VariableId>,
    pub blind_atomics: FxHashSet<Pc>,
    /// The answers of [`flow::lies_ahead`].
    pub lies_ahead: RefCell<FxHashMap<(Pc, Pc), bool>>,
    grid: RefCell<GridState>,
}

/// What the blocks of a launch share. All addresses are the host's.
#[derive(Default)]
pub struct GridState {
    pub regions: Regions,
    /// Of shared and local memory.
    pub shadow: ShadowMemory,
    pub history: History,
    pub signals: Signals,
    /// The shared memory of the blocks that have exited.
    pub exited: FxHashSet<u64>,
    pub idle_tests: u32,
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
    pub inquiry: Inquiry,
    dice: Option<Dice>,
    /// The path that is running yields at its next branch.
    pub is_interrupted: bool,
}

impl<'a> Scene<'a> {
    pub fn new(
        code: &'a Code,
        launch: &'a Launch<'a>,
        origins: &'a Origins,
        seed: u64,
        mut regions: Regions,
    ) -> Self {
        if let Some(start) = workspace(launch) {
            regions.add(RegionKind::Workspace, start..start + WORKSPACE);
        }
        let [shared, params] = [Space::Shared, Space::Param].map(|space| {
            code.variables.iter().filter(|(_, it)| it.space == space).map(|(&id, _)| id).collect()
        });
        let (grid, blind_atomics) =
            (GridState { regions, ..GridState::default() }.into(), flow::blind_atomics(code));
        Self {
            code,
            launch,
            origins,
            seed,
            shared,
            params,
            blind_atomics,
            lies_ahead: RefCell::default(),
            grid,
        }
    }

    /// Hands the regions over for others to use, or takes them back.
    pub fn swap_regions(&self, other: &mut Regions) {
        let regions = &mut self.grid.borrow_mut().regions;
        regions.heap.end_launch();
        std::mem::swap(regions, other);
    }

    pub fn finish(self) -> Regions {
        let mut regions = self.grid.into_inner().regions;
        if let Some(start) = workspace(self.launch) {
            regions.remove(start);
        }
        regions.heap.end_launch();
        regions
    }

    /// The number of the first block of a block's cluster.
    pub fn cluster_of(&self, block: u32) -> u32 {
        let (grid, shape) = (self.launch.options.grid, self.launch.cluster_shape());
        let Dim3 { x, y, z } = grid.index_of(block.into());
        number(grid, Dim3::new(x - x % shape.x, y - y % shape.y, z - z % shape.z))
    }
}

fn workspace(launch: &Launch) -> Option<u64> {
    let env = launch.env();
    launch.options.cooperative.then_some(u64::from(env[1]) << 32 | u64::from(env[2]))
}

fn number(grid: Dim3, block: Dim3) -> u32 {
    (block.z * grid.y + block.y) * grid.x + block.x
}

/// Monitors one block after another.
pub struct Inspector<'a> {
    scene: &'a Scene<'a>,
    block: BlockState,
    operands: Operands,
    /// Whether lanes must reconverge as early as they can.
    needs_convergence: bool,
}

impl<'a> Inspector<'a> {
    pub fn new(scene: &'a Scene<'a>) -> Self {
        let has_no_mask = |step: &Step| matches!(step.action, Action::Meet(Op::Warp { op, sync: false }) if op != WarpOp::ActiveMask);
        let needs_convergence = scene.code.lockstep || scene.code.steps.iter().any(has_no_mask);
        Self { scene, block: BlockState::default(), operands: Operands::default(), needs_convergence }
    }

    fn probe<T>(
        &mut self,
        warp: &Registers,
        path: &Path,
        check: impl FnOnce(&mut Probe, &mut Operands) -> T,
    ) -> T {
        let mut grid = self.scene.grid.borrow_mut();
        check(
            &mut Probe { scene: self.scene, grid: &mut grid, block: &mut self.block, warp, path },
            &mut self.operands,
        )
    }

    fn start_block(&mut self, warp: &Registers) {
        let Scene { code, launch, seed, .. } = *self.scene;
        let (block, threads) = (number(launch.options.grid, warp.block_index), launch.threads() as usize);
        self.block = BlockState {
            order: Order::new(block, self.scene.cluster_of(block), threads, code.lockstep),
            stacks: vec![Stack::default(); threads],
            odd_cluster_phase: vec![false; threads],
            dice: Dice::new(seed, block.into()),
            ..BlockState::default()
        };
        // A cluster's barrier has the address of its window, even if the window is empty.
        let shared = own_shared(warp)..own_shared(warp) + launch.shared_size.max(1) as u64;
        let grid = &mut *self.scene.grid.borrow_mut();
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

    fn step(&mut self, warp: &Registers, path: &Path, active: Lanes) -> Result<(), Fault> {
        if !self.block.inquiry.admit_step() {
            return Err(Fault::new(ErrorCode::Deadlock, 0, 0, "the inquiry gives up on this warp"));
        }
        self.probe(warp, path, |probe, operands| probe.check_step(active, operands))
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

    unsafe fn free(&mut self, warp: &Registers, path: &Path, lane: usize, pointer: u64) -> Result<(), Fault> {
        self.probe(warp, path, |probe, _| probe.free(lane, pointer))
    }

    fn matrix(&mut self, warp: &Registers, path: &Path, op: &Matrix) -> Result<(), Fault> {
        self.probe(warp, path, |probe, operands| {
            probe.matrix(op, warp.fetch(path.base, probe.step(), operands).0)
        })
    }

    fn exchange(&mut self, warp: &Registers, paths: &Paths, op: WarpOp, members: Lanes, group: Lanes) {
        self.probe(warp, path_of(paths, group), |probe, operands| {
            probe.exchange(paths, op, members, group, operands)
        });
    }

    fn arrive(&mut self, warp: &Registers, paths: &Paths, arrival: &Arrival) -> Result<(), Fault> {
        self.probe(warp, path_of(paths, paths.lanes(|_| true)), |probe, _| probe.arrive(paths, arrival))
    }

    fn release(&mut self, barrier: u8) -> Result<(), Fault> {
        self.block.meetings.release(self.scene, &mut self.block.order, barrier)
    }

    fn explain_deadlock<'p>(&self, fault: Fault, warps: impl Iterator<Item = &'p Paths>) -> Fault {
        meetings::explain_deadlock(self.scene, self.block.order.block, fault, warps)
    }

    fn seeks_cause(&mut self) -> bool {
        self.block.suspects.clear();
        self.block.inquiry.admit_warp()
    }

    fn has_found_cause(&self) -> bool {
        self.block.inquiry.has_found_race()
    }

    fn first_warp(&mut self, warps: usize) -> usize {
        self.block.dice.as_mut().map_or(0, |dice| dice.below(warps))
    }

    fn overtakes(&mut self) -> bool {
        !self.needs_convergence && self.block.gets_lucky()
    }

    fn interrupts(&mut self) -> bool {
        std::mem::take(&mut self.block.is_interrupted)
            && (self.scene.code.lockstep || !self.needs_convergence)
    }
}

impl BlockState {
    pub fn gets_lucky(&mut self) -> bool {
        self.dice.as_mut().is_some_and(|dice| dice.below(ODDS) == 0)
    }
}
