//! Takes each step to the checks that concern it.

use super::inspector::{BlockState, GridState, REFUSAL_WEIGHT, own_shared};
use super::scene::{Actor, Scene};
use super::shadow::{self, ShadowRegisters, Shadows, smear};
use crate::interp::code::{Action, Step};
use crate::interp::lanes::{Lanes, WARP_SIZE};
use crate::interp::registers::{Operands, Registers};
use crate::interp::warp::Path;
use crate::ptx::{ClusterOp, MbarrierOp, Op, Space, TextureOp};
use ptxaot_runtime::engine::Fault;
use smallvec::SmallVec;
use std::ops::Range;

/// All that a check of one step can see.
pub struct Probe<'a> {
    pub scene: &'a Scene<'a>,
    pub grid: &'a mut GridState,
    pub block: &'a mut BlockState,
    pub warp: &'a Registers<'a>,
    pub path: &'a Path,
    /// The lanes that must not take the step.
    pub refused: Lanes,
}

impl<'a> Probe<'a> {
    pub fn step(&self) -> &'a Step {
        &self.scene.code.steps[self.path.pc]
    }

    /// A lane's index in its block.
    pub fn thread(&self, lane: usize) -> usize {
        self.warp.memory.first_thread as usize + lane
    }

    pub fn warp_index(&self) -> usize {
        self.thread(0) / WARP_SIZE
    }

    pub fn actor(&self, lane: usize) -> Actor {
        Actor { block: self.block.order.block, thread: self.thread(lane) as u16, pc: self.path.pc as u32 }
    }

    pub fn rows(&self) -> &ShadowRegisters {
        &self.block.rows[self.warp_index()]
    }

    pub fn rows_mut(&mut self) -> &mut ShadowRegisters {
        let warp = self.warp_index();
        &mut self.block.rows[warp]
    }

    pub fn sources(&self) -> SmallVec<[Shadows; 4]> {
        self.step().sources.iter().map(|source| self.rows().read(self.path.base, source)).collect()
    }

    /// The step's results that `results` leaves out are plain.
    pub fn write_results(&mut self, lanes: Lanes, results: &[Shadows]) {
        let (base, plain) = (self.path.base, Shadows::default());
        for (index, target) in self.step().results.iter().enumerate() {
            self.rows_mut().write(base, target, lanes, results.get(index).unwrap_or(&plain));
        }
    }

    /// Reports an undefined value among these sources of the step.
    pub fn demand(&self, sources: Range<usize>, lanes: Lanes, effect: &str) {
        for source in &self.step().sources[sources] {
            self.demand_defined(&self.rows().read(self.path.base, source), lanes, effect);
        }
    }

    fn demand_defined(&self, shadows: &Shadows, lanes: Lanes, effect: &str) {
        if let Some((lane, undefined)) = shadows.first_undefined(lanes) {
            self.undefined_use(self.actor(lane), undefined, || effect.into());
        }
    }

    /// Gives those of `active` that may take it.
    #[inline(never)]
    pub fn check_step(&mut self, active: Lanes, operands: &mut Operands) -> Result<Lanes, Fault> {
        let (step, lanes) = (self.step(), self.path.lanes);
        let guard =
            step.guard.as_ref().map(|guard| self.rows().read(self.path.base, guard)).unwrap_or_default();
        // Under an undefined guard, arithmetic is only a choice between two values.
        let is_arithmetic = matches!(step.action, Action::Plain(Op::Compute(_)));
        if !is_arithmetic {
            self.demand_defined(&guard, lanes, "decides a branch");
        }
        if !matches!(step.action, Action::Plain(_)) {
            self.try_suspects();
        }
        if !active.is_empty() {
            self.watch_for_endless_wait(active)?;
            self.check_action(active, operands)?;
        }
        if guard.first_undefined(lanes).is_some() {
            for lane in lanes.filter(|lane| guard.get(lane).undefined().is_some()) {
                self.write_results(
                    Lanes(1 << lane),
                    &vec![Shadows::Same(smear([guard.get(lane)])); step.results.len()],
                );
            }
        }
        let stores = matches!(step.action, Action::Plain(Op::Store(_)));
        self.grid.polls = if stores { 0 } else { self.grid.polls + u64::from(step.polls) };
        if !self.refused.is_empty() {
            self.grid.steps += REFUSAL_WEIGHT;
        }
        Ok(active - self.refused)
    }

    fn check_action(&mut self, active: Lanes, operands: &mut Operands) -> Result<(), Fault> {
        let (step, warp, base) = (self.step(), self.warp, self.path.base);
        let values = move || {
            // Moved, so that the rows outlive the call.
            let operands = operands;
            warp.fetch(base, step, operands).0
        };
        match &step.action {
            &Action::Plain(Op::Compute(op)) => {
                self.write_results(active, &shadow::compute(op, step, active, &self.sources(), values));
            }
            &Action::Plain(ref op @ (Op::Load(access) | Op::Store(access) | Op::Atomic(_, access))) => {
                self.note_access(active, !matches!(op, Op::Load(_)) && access.space != Space::Local);
                self.access(op, access, active, values());
            }
            &Action::Plain(Op::AsyncCopy(copy)) => {
                self.note_access(active, true);
                self.copy(copy, active, values());
            }
            &Action::Plain(Op::Mbarrier(op, space)) => {
                let leaves_object = matches!(
                    op,
                    MbarrierOp::Test { .. } | MbarrierOp::ArriveAfterCopies { increments: true }
                );
                self.note_access(active, !leaves_object);
                self.mbarrier(op, space, active, values());
            }
            &Action::Plain(Op::Texture(op)) => {
                self.note_access(active, op == TextureOp::StoreFormatted);
                self.texture(op, active, values())?;
            }
            &Action::Plain(Op::Fence(fence)) => self.fence(fence, active),
            &Action::Plain(Op::Group(op, queue)) => self.group(op, queue, active),
            &Action::Plain(Op::Cluster(ClusterOp::Arrive { releases })) => {
                self.arrive_in_cluster(active, releases)
            }
            Action::AwaitCluster => self.wait_in_cluster(active)?,
            Action::Plain(Op::Cluster(ClusterOp::Map(_) | ClusterOp::Rank(_)) | Op::PendingCount) => {
                self.write_results(active, &[shadow::mix(&self.sources(), active)]);
            }
            Action::Plain(Op::ToGeneric(_) | Op::FromGeneric(_)) => {
                self.write_results(active, &self.sources())
            }
            &Action::Plain(Op::Alloca { align }) => self.alloca(active, &values()[0], align),
            Action::Plain(Op::StackRestore) => {
                let tops = &values()[0];
                active.each(|lane| self.cut_stack(lane, u64::from(tops[lane] as u32)));
            }
            Action::Plain(_) => self.write_results(active, &[]),
            Action::Meet(Op::Barrier { .. }) => {
                self.demand(0..step.sources.len(), active, "is given to a barrier");
                self.write_results(active, &[]);
            }
            Action::Meet(Op::Warp { sync: true, .. }) => {
                self.check_masks(active, &values()[step.sources.len() - 1])
            }
            Action::JumpIndexed(_) => self.demand(0..1, active, "decides a branch"),
            Action::Call(call) => self.demand(0..call.indirect.into(), active, "is called"),
            Action::System(system, passing) => self.call_system(*system, passing, active, values())?,
            Action::Exit => self.exit(active),
            Action::Meet(_) | Action::Jump(_) | Action::Repeat(_) | Action::Return(_) | Action::Sleep => {}
        }
        Ok(())
    }

    /// Comes before an access to memory, which `publishes` if it writes what another thread may read.
    fn note_access(&mut self, active: Lanes, publishes: bool) {
        if publishes {
            self.block.meetings.note_store(self.warp_index(), self.path, active);
        }
        self.block.is_interrupted |= self.block.gets_lucky();
    }

    fn exit(&mut self, lanes: Lanes) {
        if !self.block.last_bulk_reads.is_empty() {
            lanes.each(|lane| self.check_copies_at_exit(lane));
        }
        self.block.meetings.note_exit(self.warp_index(), lanes);
        self.rows_mut().live -= lanes;
        if self.block.rows.iter().all(|rows| rows.live.is_empty()) {
            self.grid.exited.insert(own_shared(self.warp));
            (self.grid.steps, self.grid.polls) = (0, 0);
        }
    }
}
