//! One launch: what all its blocks know, and what has been found in it.

use super::bounds::Object;
use super::findings::{Check, Checks, Doer, Editor, Finding, Listing, Report};
use super::races::{History, Part, Record};
use super::streams::{Footprint, Performer, Use};
use super::traits::Traits;
use super::{Sanitized, flow};
use crate::interp::code::{Action, Code, Pc};
use crate::ptx::{AtomicOp, Op, Space, VariableId};
use ptxaot_runtime::engine::Launch;
use ptxaot_runtime::{Dim3, LaunchOptions};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// The size of the workspace of a cooperative launch.
const WORKSPACE: u64 = 8;
/// The parts of the history of global memory, for each worker. Each has a lock.
const SHARDS: usize = 64;

/// A thread at a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Actor {
    /// Counted along `x` first, as is the thread.
    pub block: u32,
    pub thread: u16,
    pub pc: u32,
}

/// What makes two findings of a launch the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Symptom {
    check: Check,
    title: &'static str,
    steps: [u32; 2],
}

impl Symptom {
    pub fn at(check: Check, title: &'static str, actor: Actor) -> Self {
        Self::between(check, title, actor, actor)
    }

    pub fn between(check: Check, title: &'static str, a: Actor, b: Actor) -> Self {
        Self { check, title, steps: [a.pc.min(b.pc), a.pc.max(b.pc)] }
    }
}

/// All that suppressions can tell apart: a symptom, its culprit's step, and the memory that it concerns.
type Case = (Symptom, u32, Option<Object>);

pub struct Scene<'a> {
    pub code: &'a Code,
    pub traits: &'a Traits,
    pub launch: &'a Launch<'a>,
    pub listing: &'a Listing,
    editor: &'a Editor,
    pub seed: u64,
    pub checks: Checks,
    /// Whether other tasks may run beside it.
    is_task: bool,
    pub shared: Vec<VariableId>,
    pub params: Vec<VariableId>,
    /// Of global memory.
    pub history: History,
    /// The answers of [`flow::lies_ahead`].
    lies_ahead: Mutex<FxHashMap<(Pc, Pc), bool>>,
    /// Each with whom it blames.
    found: Mutex<FxHashMap<Symptom, (Actor, Finding)>>,
    /// Whether one of those is not suppressed.
    has_failed: AtomicBool,
    /// Those that have turned out to be suppressed.
    excused: Mutex<FxHashSet<Case>>,
}

impl<'a> Scene<'a> {
    pub fn new(
        module: &'a Sanitized,
        kernel: usize,
        launch: &'a Launch<'a>,
        seed: u64,
        is_task: bool,
    ) -> Self {
        let code = &module.interpreter.kernels[kernel];
        let [shared, params] = [Space::Shared, Space::Param].map(|space| {
            code.variables.iter().filter(|(_, it)| it.space == space).map(|(&id, _)| id).collect()
        });
        Self {
            code,
            traits: module.traits(kernel),
            launch,
            listing: &module.listing,
            editor: &module.environment.editor,
            seed,
            checks: module.checks(kernel),
            is_task,
            shared,
            params,
            history: History::new(if launch.workers == 1 { 1 } else { SHARDS * launch.workers as usize }),
            lies_ahead: Mutex::default(),
            found: Mutex::default(),
            has_failed: AtomicBool::new(false),
            excused: Mutex::default(),
        }
    }

    /// Whether accesses are remembered, which also tells padding from other undefined bytes.
    pub fn keeps_history(&self) -> bool {
        self.checks.has(Check::Races) || self.checks.has(Check::Init)
    }

    /// Whether those in this space are. Only another task can write constants.
    pub fn watches(&self, space: Space) -> bool {
        self.keeps_history()
            && (matches!(space, Space::Shared | Space::Global) || space == Space::Const && self.is_task)
    }

    /// The number of the first block of a block's cluster.
    pub fn cluster_of(&self, block: u32) -> u32 {
        let (grid, shape) = (self.launch.options.grid, self.launch.cluster_shape());
        let Dim3 { x, y, z } = grid.index_of(block.into());
        self.number_of(Dim3::new(x - x % shape.x, y - y % shape.y, z - z % shape.z))
    }

    pub fn number_of(&self, block: Dim3) -> u32 {
        let grid = self.launch.options.grid;
        (block.z * grid.y + block.y) * grid.x + block.x
    }

    pub fn lies_ahead(&self, from: Pc, later: Pc) -> bool {
        let mut known = self.lies_ahead.lock().unwrap_or_else(PoisonError::into_inner);
        *known.entry((from, later)).or_insert_with(|| flow::lies_ahead(self.code, from, later))
    }

    /// Notes a finding that concerns no memory.
    pub fn find(&self, symptom: Symptom, culprit: Actor, describe: impl FnOnce(Report) -> Report) {
        self.find_in(None, symptom, culprit, describe);
    }

    /// Notes a finding, unless it is not wanted or is known. Of several with one symptom, one that is not suppressed
    /// is kept, and then that of the first block. An invalid access is always wanted, since it is left out.
    pub fn find_in(
        &self,
        object: Option<Object>,
        symptom: Symptom,
        culprit: Actor,
        describe: impl FnOnce(Report) -> Report,
    ) {
        if !self.checks.has(symptom.check) && symptom.check != Check::Memory {
            return;
        }
        let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        let mut excused = self.excused.lock().unwrap_or_else(PoisonError::into_inner);
        let known = found.get(&symptom).map(|(known, finding)| (finding.is_suppressed, known.block));
        let is_outranked = |is_suppressed| known.is_some_and(|known| known <= (is_suppressed, culprit.block));
        let case = (symptom, culprit.pc, object);
        if is_outranked(excused.contains(&case)) {
            return;
        }
        let (Symptom { check, title, steps }, line) = (symptom, self.code.steps[culprit.pc as Pc].line);
        let (kernel, thread) = (self.launch.kernel, self.thread_name(culprit));
        let headline = format!("kernel `{kernel}` failed in {thread}, at PTX line {line}: {title}");
        let places =
            steps.map(|pc| self.listing.position(self.code.steps[pc as Pc].span).identity(&self.code.name));
        let finding =
            self.editor.finding(Some(check), title, &headline, places.into(), describe(Report::default()));
        self.has_failed.fetch_or(!finding.is_suppressed, Relaxed);
        if finding.is_suppressed {
            excused.insert(case);
        }
        if !is_outranked(finding.is_suppressed) {
            found.insert(symptom, (culprit, finding));
        }
    }

    /// Whether it has been found, and is not suppressed.
    pub fn reports(&self, symptom: Symptom) -> bool {
        let found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        found.get(&symptom).is_some_and(|(_, finding)| !finding.is_suppressed)
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Each place once, in the order of the code.
    pub fn findings(&self) -> Vec<Finding> {
        let found = std::mem::take(&mut *self.found.lock().unwrap_or_else(PoisonError::into_inner));
        // A read that races may be undefined only because it came too early.
        let races =
            found.iter().filter(|(symptom, (_, it))| symptom.check == Check::Races && !it.is_suppressed);
        let racing = FxHashSet::from_iter(races.flat_map(|(symptom, _)| symptom.steps));
        let is_effect =
            |symptom: &Symptom| symptom.check == Check::Init && racing.contains(&symptom.steps[0]);
        let mut found = Vec::from_iter(found.into_iter().filter(|(symptom, _)| !is_effect(symptom)));
        found.sort_by_key(|&(symptom, (culprit, _))| (culprit.pc, symptom.steps, symptom.title));
        let mut places = FxHashSet::default();
        let findings = found.into_iter().map(|(_, (_, finding))| finding);
        findings.filter(|finding| places.insert((finding.identity.clone(), finding.is_suppressed))).collect()
    }

    pub fn footprint(&self, part: Part) -> Footprint {
        let mut footprint = Footprint::new(Performer::Kernel(self.code.name.clone(), self.listing.clone()));
        self.history.visit(part, |bytes, record| {
            footprint.add(self.usage(record), bytes, self.code.steps[record.pc as Pc].span);
        });
        footprint
    }

    fn usage(&self, record: &Record) -> Use {
        match (record.scope(), record.writes()) {
            (None, false) => Use::Read,
            (None, true) => Use::Write,
            (Some(_), false) => Use::Poll,
            _ if self.is_compare_and_swap(record) => Use::CompareAndSwap,
            _ if record.observes() => Use::Exchange,
            _ => Use::Signal,
        }
    }

    pub fn is_compare_and_swap(&self, record: &Record) -> bool {
        matches!(
            self.code.steps[record.pc as Pc].action,
            Action::Plain(Op::Atomic(AtomicOp::CompareAndSwap, _))
        )
    }

    pub fn thread_name(&self, Actor { block, thread, .. }: Actor) -> String {
        let options = &self.launch.options;
        format!(
            "block {}, thread {}",
            options.grid.index_of(block.into()),
            options.block.index_of(thread.into())
        )
    }

    pub fn doer(&self, actor: Actor) -> Doer {
        self.doer_called(&self.thread_name(actor), actor)
    }

    /// For a report in this launch or a later one.
    pub fn lasting_doer(&self, actor: Actor) -> Doer {
        self.doer_called(&format!("kernel `{}` in {}", self.launch.kernel, self.thread_name(actor)), actor)
    }

    fn doer_called(&self, name: &str, actor: Actor) -> Doer {
        Doer::in_kernel(name, &self.code.name, self.listing.position(self.code.steps[actor.pc as Pc].span))
    }
}

/// What `grid.sync()` counts in, given the launch's `%envreg`s.
pub fn workspace(options: &LaunchOptions, env: [u32; 32]) -> Option<Range<u64>> {
    let start = u64::from(env[1]) << 32 | u64::from(env[2]);
    options.cooperative.then(|| start..start + WORKSPACE)
}
