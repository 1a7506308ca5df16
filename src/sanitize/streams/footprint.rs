//! The global memory that one task has used.

use crate::demangle::plain_name;
use crate::sanitize::findings::{Doer, Listing};
use crate::span::Span;
use rangemap::RangeSet;
use std::backtrace::Backtrace;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    /// A strong load.
    Poll,
    /// A strong store, or an atomic operation whose result nothing looks at.
    Signal,
    /// Any other atomic operation but the next.
    Exchange,
    CompareAndSwap,
    /// A write by a stream itself, which may be meant for a kernel that polls.
    Delivery,
    /// A stream's wait for a value.
    Wait,
}

impl Use {
    pub const ALL: [Self; 8] = {
        use Use::*;
        [Read, Write, Poll, Signal, Exchange, CompareAndSwap, Delivery, Wait]
    };
}

/// What it means that two unordered tasks use the same byte.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Harmless,
    /// One may have been waiting for the other.
    Talk,
    Race,
}

fn relation(a: Use, b: Use) -> Relation {
    use Use::*;
    match if a as u8 <= b as u8 { (a, b) } else { (b, a) } {
        // A loop of compare-and-swap starts from a plain read.
        (Read, Read | Poll | CompareAndSwap) | (Poll, Poll) | (Signal, Signal) => Relation::Harmless,
        (Read | Poll | Wait, Wait) => Relation::Harmless,
        (Poll, _) | (_, Wait) => Relation::Talk,
        (Read | Write, _) | (_, Delivery) => Relation::Race,
        _ => Relation::Talk,
    }
}

pub enum Performer {
    Kernel(String, Listing),
    /// What its read and its write are called.
    Stream([&'static str; 2]),
}

/// Consecutive bytes that one instruction has used alike.
pub struct Run {
    pub bytes: Range<u64>,
    usage: Use,
    /// The instruction's, if there is one.
    pub site: Span,
}

pub struct Footprint {
    performer: Performer,
    /// For each use, by address.
    runs: [Vec<Run>; Use::ALL.len()],
}

impl Footprint {
    pub fn new(performer: Performer) -> Self {
        Self { performer, runs: Default::default() }
    }

    /// For each use, `bytes` must come in the order of their starts.
    #[inline]
    pub fn add(&mut self, usage: Use, bytes: Range<u64>, site: Span) {
        let runs = &mut self.runs[usage as usize];
        match runs.last_mut() {
            Some(last) if last.bytes.end >= bytes.end => {}
            Some(last) if last.bytes.end >= bytes.start && last.site == site => last.bytes.end = bytes.end,
            _ => runs.push(Run { bytes, usage, site }),
        }
    }

    pub(super) fn runs(&self) -> usize {
        self.runs.iter().map(Vec::len).sum()
    }

    /// The pairs of runs that overlap and are so related.
    pub(super) fn meetings<'a>(
        &'a self,
        other: &'a Self,
        wanted: Relation,
    ) -> impl Iterator<Item = (&'a Run, &'a Run)> {
        let used = |footprint: &'a Self| footprint.runs.iter().filter(|runs| !runs.is_empty());
        let pairs = used(self).flat_map(move |own| used(other).map(move |other| (own, other)));
        let related = pairs.filter(move |(own, other)| relation(own[0].usage, other[0].usage) == wanted);
        related.flat_map(|(own, other)| overlaps(own, other))
    }

    pub(super) fn noun(&self, run: &Run) -> &'static str {
        match (&self.performer, run.usage) {
            (Performer::Stream(nouns), usage) => nouns[usize::from(usage != Use::Read)],
            (_, Use::Read | Use::Poll | Use::Wait) => "a read",
            (_, Use::Write | Use::Delivery) => "a write",
            (_, Use::Signal | Use::Exchange | Use::CompareAndSwap) => "an atomic or volatile write",
        }
    }

    pub(super) fn doer(&self, run: &Run, caller: Option<&Backtrace>) -> Doer {
        match &self.performer {
            Performer::Kernel(name, listing) => {
                Doer::in_kernel(&format!("kernel `{}`", plain_name(name)), name, listing.position(run.site))
            }
            Performer::Stream(_) => Doer::host(caller),
        }
    }
}

/// The bytes of each use in several footprints.
#[derive(Default)]
pub(super) struct Coverage([RangeSet<u64>; Use::ALL.len()]);

impl Coverage {
    pub fn add(&mut self, footprint: &Footprint) {
        for run in footprint.runs.iter().flatten().filter(|run| !run.bytes.is_empty()) {
            self.0[run.usage as usize].insert(run.bytes.clone());
        }
    }

    /// The bytes that `footprint` has too, in a use that is so related.
    pub fn meetings(&self, footprint: &Footprint, wanted: Relation) -> impl Iterator<Item = Range<u64>> {
        footprint.runs.iter().flatten().flat_map(move |run| {
            let related = Use::ALL.into_iter().filter(move |&own| relation(own, run.usage) == wanted);
            let overlaps = related.flat_map(|own| self.0[own as usize].overlapping(&run.bytes));
            overlaps.map(|own| intersection(own, &run.bytes))
        })
    }
}

pub(super) fn intersection(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

fn overlaps<'a>(mut a: &'a [Run], mut b: &'a [Run]) -> impl Iterator<Item = (&'a Run, &'a Run)> {
    let skip_to =
        |runs: &'a [Run], address: u64| &runs[runs.partition_point(|run| run.bytes.end <= address)..];
    std::iter::from_fn(move || {
        loop {
            let (x, y) = (a.first()?, b.first()?);
            if x.bytes.end <= y.bytes.start {
                a = skip_to(a, y.bytes.start);
            } else if y.bytes.end <= x.bytes.start {
                b = skip_to(b, x.bytes.start);
            } else {
                let shorter = if x.bytes.end <= y.bytes.end { &mut a } else { &mut b };
                *shorter = &shorter[1..];
                return Some((x, y));
            }
        }
    })
}
