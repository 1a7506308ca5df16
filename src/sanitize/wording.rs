//! The wording of findings.

use super::bounds::{Location, Object, Spot};
use super::findings::{Check, Doer, Editor, Finding, Listing, Report};
use super::probe::Probe;
use super::races::{Agent, Record};
use super::regions::{Region, Regions, variable_name};
use super::scene::{Actor, Scene, Symptom};
use super::shadow::Undefined;
use crate::interp::code::{Action, Code, Pc};
use crate::interp::memory::Intent;
use crate::ptx::{Op, Queue, Space};
use ptxaot_runtime::Error;

pub const UNINITIALIZED: &str = "use of uninitialized memory";
pub const WRONG_MASK: &str = "wrong member mask";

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

/// A launch's `error` as a finding. The runtime gives its place only in its text.
pub fn failure(editor: &Editor, listing: &Listing, code: &Code, error: &Error) -> Finding {
    let text = error.to_string();
    let first_line = text.lines().next().unwrap_or_default();
    let (line, title) =
        match first_line.split_once(", at PTX line ").and_then(|(_, rest)| rest.split_once(": ")) {
            Some((line, title)) => (line.parse().ok(), title),
            None => (None, first_line),
        };
    let step = code.steps.iter().find(|step| Some(step.line) == line);
    let doer = step.map(|step| Doer::in_kernel("a thread", &code.name, listing.position(step.span)));
    let place = doer.as_ref().map_or(code.name.as_str(), Doer::identity).to_owned();
    editor.finding(
        None,
        title,
        text.trim_end(),
        vec![place],
        doer.into_iter().fold(Report::default(), Report::blaming),
    )
}

impl Location {
    pub fn region(self, regions: &Regions) -> Option<&Region> {
        if let Object::Region(start) = self.object { regions.at(start) } else { None }
    }
}

impl Scene<'_> {
    /// Adds which variable the memory is, or who allocated and who freed it.
    fn tell_life(&self, regions: &Regions, location: Location, report: Report) -> Report {
        match (location.object, location.region(regions)) {
            (Object::Variable(id), _) => report.concerning(&self.code.variables[&id].name),
            (_, Some(region)) => region.tell_life(report),
            (_, None) => report,
        }
    }

    fn describe_location(&self, regions: &Regions, location: Location) -> String {
        let (name, size) = match location.object {
            Object::Variable(id) => {
                let variable = &self.code.variables[&id];
                (variable_name(variable.space, &variable.name), variable.size)
            }
            Object::DynamicShared => {
                ("dynamic shared memory".into(), self.launch.options.dynamic_shared as u64)
            }
            Object::ReservedShared => ("reserved shared memory".into(), self.reserved_shared()),
            Object::Alloca(size) => ("an `alloca`".into(), size),
            Object::Region(_) => match location.region(regions) {
                Some(region) => (region.name(), region.size()),
                None => return "memory that has since been freed".into(),
            },
        };
        format!("offset {} of {name} ({size} bytes)", location.offset)
    }

    pub fn describe(&self, regions: &Regions, spot: &Spot) -> String {
        format!("{} at {}", access(spot.size(), spot.intent), self.describe_location(regions, spot.location))
    }

    /// `what` says what `actor` did, perhaps at `location`.
    pub fn bad_access(
        &self,
        regions: &Regions,
        actor: Actor,
        title: &'static str,
        location: Option<Location>,
        what: impl FnOnce() -> String,
    ) {
        self.find_in(
            location.map(|it| it.object),
            Symptom::at(Check::Memory, title, actor),
            actor,
            |report| {
                let report = report.deed(what(), self.doer(actor));
                location
                    .into_iter()
                    .fold(report, |report, location| self.tell_life(regions, location, report))
            },
        );
    }
}

impl Undefined {
    /// That of any use of it.
    pub fn symptom(self) -> Symptom {
        match self.location {
            Some(_) => Symptom::at(Check::Init, UNINITIALIZED, self.reader),
            None => Symptom::at(Check::Sync, WRONG_MASK, self.reader),
        }
    }
}

impl Probe<'_> {
    pub fn describe_location(&self, location: Location) -> String {
        self.scene.describe_location(&self.grid.regions, location)
    }

    /// `effect` says what `user` does with the value. All uses of one read are one finding.
    pub fn undefined_use(&self, user: Actor, undefined: Undefined, effect: impl FnOnce() -> String) {
        let Undefined { reader, location, .. } = undefined;
        self.scene.find_in(location.map(|it| it.object), undefined.symptom(), user, |report| {
            let report = report.deed(format!("an undefined value {}", effect()), self.scene.doer(user));
            let Some(location) = location else {
                return report.deed("it was shuffled from a lane that took no part", self.scene.doer(reader));
            };
            let cause = format!("it was read at {}", self.describe_location(location));
            self.scene.tell_life(&self.grid.regions, location, report.deed(cause, self.scene.doer(reader)))
        });
    }

    /// `what` describes `later`, which is at `location`.
    pub fn race(
        &self,
        (space, location): (Space, Location),
        later: &Record,
        earlier: &Record,
        what: impl FnOnce() -> String,
    ) {
        let (scene, action) = (self.scene, &self.scene.code.steps[earlier.pc as Pc].action);
        let is_synchronous = earlier.agent == Agent::THREAD;
        let title = match *action {
            _ if is_synchronous && space == Space::Shared => "data race in shared memory",
            _ if is_synchronous => "data race in global memory",
            Action::Plain(Op::AsyncCopy(copy)) => match copy.queue() {
                Some(Queue::Copies) => "missing wait for `cp.async`",
                Some(_) => "missing wait for a bulk copy",
                None => "missing wait for a copy's `mbarrier`",
            },
            _ => "missing wait for `wgmma`",
        };
        scene.find_in(
            Some(location.object),
            Symptom::between(Check::Races, title, later.actor(), earlier.actor()),
            later.actor(),
            |report| {
                let relation = match is_synchronous {
                    true => "is not ordered after an earlier",
                    false => "may come before the end of an asynchronous",
                };
                let too_narrow = later.scope().is_some() && earlier.scope().is_some();
                let report = report
                    .deed(what(), scene.doer(later.actor()))
                    .deed(
                        format!("{relation} {}", noun(intent_of(earlier, action))),
                        scene.doer(earlier.actor()),
                    )
                    .note(too_narrow.then_some("the scope of one does not include the other's thread"));
                self.scene.tell_life(&self.grid.regions, location, report)
            },
        );
    }
}

/// `action` is that of the record's step.
fn intent_of(record: &Record, action: &Action) -> Intent {
    match *action {
        Action::Plain(Op::Atomic(..)) => Intent::Update,
        _ if !record.writes() => Intent::Read,
        // The only access of a copy that its thread makes itself is to the `mbarrier`.
        Action::Plain(Op::AsyncCopy(copy)) if copy.reduction().is_some() || record.agent == Agent::THREAD => {
            Intent::Update
        }
        Action::Plain(Op::Mbarrier(..)) if record.scope().is_some() => Intent::Update,
        _ => Intent::Write,
    }
}
