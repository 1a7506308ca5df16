//! Finds races between *tasks*: the launches, copies, fills and frees that a program puts in its streams.
//!
//! The [`Timeline`] has the order that the program asked for. Each task leaves a [`Footprint`], which is held against
//! those of the tasks that it is not ordered with. So the order in which they happen to run does not matter.

mod footprint;
mod timeline;

pub use footprint::{Footprint, Performer, Use};
pub use timeline::Timeline;

use super::findings::{Check, Editor, Finding, Report};
use super::regions::{Region, RegionKind, Regions};
use footprint::{Coverage, Relation, Run, intersection};
use rustc_hash::FxHashSet;
use std::collections::VecDeque;
use std::ops::Range;
use timeline::{Future, Moment, Past};

/// The footprints that are remembered, and the runs in them. To forget one can hide a race, but never invents one.
const MAX_FOOTPRINTS: usize = 1024;
const MAX_RUNS: usize = 1 << 22;

const TITLE: &str = "data race between streams";

struct Entry {
    moment: Moment,
    /// The tasks that count as after it, even if only on trust.
    future: Future,
    footprint: Footprint,
    /// [`Regions::count`] when it was made. A later region may have the addresses of one that it used.
    regions: u64,
    /// While the task runs, all that it has used, of which the footprint has only the latest. It can signal then, but its
    /// races are looked for when it ends.
    so_far: Option<Coverage>,
}

/// The footprints that a later task may still race with, oldest first.
#[derive(Default)]
pub struct Footprints(VecDeque<Entry>);

impl Footprints {
    /// Adds that of `task`, and gives its races.
    pub fn add(
        &mut self,
        task: u64,
        footprint: Footprint,
        timeline: &Timeline,
        regions: &Regions,
        editor: &Editor,
    ) -> Vec<Finding> {
        let Some(mut new) = self.enter(task, footprint, timeline, regions) else { return Vec::new() };
        new.so_far = None;
        let mut findings = Vec::new();
        for old in self.0.iter().filter(|old| !old.is_running() && !old.precedes(&new) && !new.precedes(old))
        {
            let mut sites = FxHashSet::default();
            for (own, other) in new.footprint.meetings(&old.footprint, Relation::Race) {
                for region in old.regions_in(intersection(&own.bytes, &other.bytes), regions) {
                    // A suppression may name one variable and not another.
                    let variable =
                        matches!(region.kind, RegionKind::Variable { .. }).then_some(region.number);
                    if sites.insert((own.site, other.site, variable)) {
                        findings.push(race([(&new, own), (old, other)], region, editor));
                    }
                }
            }
        }
        self.remember(new);
        findings
    }

    /// Adds what a task has used since it last did this. Others may act on its signals, and end, before it does.
    pub fn add_running(&mut self, task: u64, footprint: Footprint, timeline: &Timeline, regions: &Regions) {
        if let Some(mut new) = self.enter(task, footprint, timeline, regions) {
            new.so_far.get_or_insert_default().add(&new.footprint);
            self.remember(new);
        }
    }

    /// Gives a task its place among the others. That takes the place of any entry that it had.
    fn enter(
        &mut self,
        task: u64,
        footprint: Footprint,
        timeline: &Timeline,
        regions: &Regions,
    ) -> Option<Entry> {
        let moment = timeline.moment(task).filter(|_| footprint.runs() > 0)?;
        let horizon = timeline.horizon();
        self.0.retain(|old| !horizon.has(&old.moment));
        let own = self.0.iter().position(|old| old.is_running() && old.moment.task == task);
        let (future, so_far) = match own.and_then(|index| self.0.remove(index)) {
            Some(own) => (own.future, own.so_far),
            None => (Future::of(&moment), None),
        };
        let mut new = Entry { future, moment, footprint, regions: regions.count(), so_far };
        self.trust_partners(&mut new, regions);
        Some(new)
    }

    fn remember(&mut self, new: Entry) {
        self.0.push_back(new);
        let mut runs: usize = self.0.iter().map(|entry| entry.footprint.runs()).sum();
        while self.0.len() > MAX_FOOTPRINTS || (runs > MAX_RUNS && self.0.len() > 1) {
            runs -= self.0.pop_front().map_or(0, |entry| entry.footprint.runs());
        }
    }

    /// Tasks that signal to each other through memory make an order of their own, which is taken on trust. It is not known
    /// who waits for whom, so all that is before either counts as before the other.
    fn trust_partners(&mut self, new: &mut Entry, regions: &Regions) {
        let is_partner = |old: &&Entry| {
            let is_ordered = new.moment.past.has(&old.moment) || old.moment.past.has(&new.moment);
            !is_ordered && new.talks_to(old, regions)
        };
        let (mut before_partners, mut after_partners) = (Past::default(), Future::default());
        for partner in self.0.iter().filter(is_partner) {
            before_partners.add(&partner.moment.past);
            after_partners.add(&partner.future);
        }
        for old in &mut self.0 {
            let (precedes_new, precedes_partner) = (old.precedes(new), old.future.meets(&before_partners));
            if precedes_new {
                old.future.add(&after_partners);
            }
            if precedes_partner {
                old.future.add(&new.future);
            }
        }
        new.future.add(&after_partners);
    }
}

impl Entry {
    fn precedes(&self, other: &Self) -> bool {
        self.future.meets(&other.moment.past)
    }

    fn is_running(&self) -> bool {
        self.so_far.is_some()
    }

    /// Whether its footprint has a signal of `old`, or one for it.
    fn talks_to(&self, old: &Self, regions: &Regions) -> bool {
        let is_shared = |bytes| old.regions_in(bytes, regions).next().is_some();
        match &old.so_far {
            Some(so_far) => so_far.meetings(&self.footprint, Relation::Talk).any(is_shared),
            None => {
                let meetings = self.footprint.meetings(&old.footprint, Relation::Talk);
                meetings.map(|(own, other)| intersection(&own.bytes, &other.bytes)).any(is_shared)
            }
        }
    }

    /// Those that the task may have meant by `bytes`. One run can go on through adjacent variables.
    fn regions_in<'a>(&self, bytes: Range<u64>, regions: &'a Regions) -> impl Iterator<Item = &'a Region> {
        regions.overlapping(bytes).filter(|region| region.number <= self.regions)
    }
}

fn race(mut sides: [(&Entry, &Run); 2], region: &Region, editor: &Editor) -> Finding {
    sides.sort_by_key(|(entry, _)| entry.moment.task);
    let [earlier, later] = sides.map(|(entry, run)| {
        (entry.footprint.noun(run), entry.footprint.doer(run, entry.moment.caller.as_deref()))
    });
    let address = sides[0].1.bytes.start.max(sides[1].1.bytes.start).max(region.bytes.start);
    let places = [&earlier, &later].map(|(noun, doer)| format!("{noun} {}", doer.identity()));
    let report = Report::default()
        .deed(format!("{} at {}", later.0, region.describe(address)), later.1)
        .deed(format!("is not ordered after {}", earlier.0), earlier.1);
    editor.finding(Some(Check::Races), TITLE, TITLE, places.into(), region.tell_origin(report))
}
