//! The wording of findings. The launch puts the kernel, the block, the thread and the line before each.

use super::bounds::{Location, Object, Spot};
use super::inspector::Scene;
use super::probe::Probe;
use super::races::{Agent, Record};
use super::regions::{Region, RegionKind, variable_name};
use super::shadow::Undefined;
use crate::interp::code::{Action, Pc};
use crate::interp::memory::Intent;
use crate::ptx::{Op, Queue, Space};
use ptxaot_runtime::ErrorCode;
use ptxaot_runtime::engine::Fault;

/// A thread at a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Actor {
    /// Counted along `x` first, as is the thread.
    pub block: u32,
    pub thread: u16,
    pub pc: u32,
}

/// The paragraphs of a report, after its title.
#[must_use]
pub struct Report<'a> {
    scene: &'a Scene<'a>,
    text: String,
}

impl Report<'_> {
    pub fn line(mut self, text: impl AsRef<str>) -> Self {
        self.text = format!("{}\n  {}", self.text, text.as_ref());
        self
    }

    pub fn lines(self, lines: impl IntoIterator<Item = String>) -> Self {
        lines.into_iter().fold(self, Self::line)
    }

    /// What a thread did, and under it which thread that was, and where.
    pub fn deed(self, what: impl AsRef<str>, actor: Actor) -> Self {
        let by = format!("  by {}", self.scene.actor(actor));
        self.line(what).line(by)
    }

    /// Blames `actor`, which is of the block that is running.
    pub fn fault(self, code: ErrorCode, actor: Actor) -> Fault {
        Fault::new(code, actor.thread.into(), self.scene.code.steps[actor.pc as Pc].line, self.text)
    }
}

impl Scene<'_> {
    pub fn report(&self, title: impl Into<String>) -> Report<'_> {
        Report { scene: self, text: title.into() }
    }

    pub fn actor(&self, Actor { block, thread, pc }: Actor) -> String {
        let options = self.launch.options;
        let (block, thread) = (options.grid.index_of(block.into()), options.block.index_of(thread.into()));
        format!("block {block}, thread {thread}, at {}", self.position(pc as Pc))
    }

    /// A step's line, and the lines that `.loc` gives it.
    pub fn position(&self, pc: Pc) -> String {
        let step = &self.code.steps[pc];
        let origins = self.origins.of(step.span).filter(|origin| origin.line != 0);
        let origins = Vec::from_iter(origins.map(|origin| format!("{}:{}", origin.file, origin.line)));
        match origins.join(", inlined at ") {
            origins if origins.is_empty() => format!("PTX line {}", step.line),
            origins => format!("PTX line {} ({origins})", step.line),
        }
    }
}

fn noun(intent: Intent) -> &'static str {
    match intent {
        Intent::Read => "read",
        Intent::Write => "write",
        Intent::Update => "atomic update",
    }
}

pub fn access(size: u64, intent: Intent) -> String {
    format!("{size}-byte {}", noun(intent))
}

impl Probe<'_> {
    pub fn region(&self, location: Location) -> Option<&Region> {
        if let Object::Region(start) = location.object { self.grid.regions.at(start) } else { None }
    }

    pub fn describe_location(&self, location: Location) -> String {
        let (name, size) = match location.object {
            Object::Variable(id) => {
                let variable = &self.scene.code.variables[&id];
                (variable_name(variable.space, &variable.name), variable.size)
            }
            Object::DynamicShared => {
                ("dynamic shared memory".into(), self.scene.launch.options.dynamic_shared as u64)
            }
            Object::ReservedShared => ("reserved shared memory".into(), self.scene.reserved_shared()),
            Object::Alloca(size) => ("an `alloca`".into(), size),
            Object::Region(_) => match self.region(location) {
                Some(region) => (region.name(), region.size()),
                None => return "memory that has since been freed".into(),
            },
        };
        format!("offset {} of {name} ({size} bytes)", location.offset)
    }

    pub fn describe(&self, spot: &Spot) -> String {
        format!("{} at {}", access(spot.size(), spot.intent), self.describe_location(spot.location))
    }

    /// Who allocated and who freed the memory.
    pub fn life(&self, location: Location) -> Vec<String> {
        let Some(Region { kind, freed, .. }) = self.region(location) else { return Vec::new() };
        let allocated =
            if let RegionKind::Heap(by) = kind { Some(format!("allocated by {by}")) } else { None };
        allocated.into_iter().chain(freed.iter().map(|by| format!("freed by {by}"))).collect()
    }

    /// A lane's access at `location`, which may say more of itself.
    pub fn bad_access(&self, lane: usize, title: &str, what: String, location: Option<Location>) -> Fault {
        let report = self.scene.report(title).deed(what, self.actor(lane));
        report
            .lines(location.into_iter().flat_map(|at| self.life(at)))
            .fault(ErrorCode::BadAccess, self.actor(lane))
    }

    /// `effect` says what `user` does with the value.
    pub fn undefined_use(&self, user: Actor, effect: &str, undefined: Undefined) -> Fault {
        let (title, cause) = match undefined.location {
            Some(location) => (
                "use of uninitialized memory",
                format!("it was read at {}", self.describe_location(location)),
            ),
            None => ("wrong member mask", "it was shuffled from a lane that took no part".into()),
        };
        let report = self.scene.report(title).deed(format!("an undefined value {effect}"), user);
        let life = undefined.location.into_iter().flat_map(|location| self.life(location));
        let is_shared = undefined.location.is_some_and(|location| self.is_shared(location));
        if is_shared {
            self.block.inquiry.note_undefined(undefined.reader);
        }
        // The inquiry misses a write that this warp has yet to make.
        let note = is_shared
            .then(|| "if another thread writes it with no barrier in between, this is a data race".into());
        report.deed(cause, undefined.reader).lines(life).lines(note).fault(ErrorCode::BadAccess, user)
    }

    fn is_shared(&self, location: Location) -> bool {
        match location.object {
            Object::Variable(id) => self.scene.code.variables[&id].space == Space::Shared,
            Object::DynamicShared | Object::ReservedShared => true,
            Object::Alloca(_) | Object::Region(_) => false,
        }
    }

    /// `what` describes `later`.
    pub fn race(&self, space: Space, what: String, later: &Record, earlier: &Record) -> Fault {
        self.block.inquiry.note_race(earlier.actor());
        let step = &self.scene.code.steps[earlier.pc as Pc];
        // The only access of a copy that its thread makes itself is to the `mbarrier`.
        let signals = earlier.agent == Agent::THREAD;
        let intent = match step.action {
            Action::Plain(Op::Atomic(..)) => Intent::Update,
            Action::Plain(Op::AsyncCopy(copy))
                if earlier.writes() && (copy.reduction().is_some() || signals) =>
            {
                Intent::Update
            }
            Action::Plain(Op::Mbarrier(..)) if earlier.writes() && earlier.scope().is_some() => {
                Intent::Update
            }
            _ if earlier.writes() => Intent::Write,
            _ => Intent::Read,
        };
        let (title, relation) = if earlier.agent != Agent::THREAD {
            let wait = match step.action {
                Action::Plain(Op::AsyncCopy(copy)) => match copy.queue() {
                    Some(Queue::Copies) => "`cp.async`",
                    Some(_) => "a bulk copy",
                    None => "a copy's `mbarrier`",
                },
                _ => "`wgmma`",
            };
            (format!("missing wait for {wait}"), "may come before the end of an asynchronous")
        } else {
            let memory = if space == Space::Shared { "shared" } else { "global" };
            (format!("data race in {memory} memory"), "is not ordered after an earlier")
        };
        let other = format!("{relation} {}", noun(intent));
        let too_narrow = later.scope().is_some() && earlier.scope().is_some();
        let note = too_narrow.then(|| "the scope of one does not include the other's thread".into());
        let report = self.scene.report(title).deed(what, later.actor()).deed(other, earlier.actor());
        report.lines(note).fault(ErrorCode::BadAccess, later.actor())
    }
}
