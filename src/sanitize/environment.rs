//! What lasts from one launch to the next, and what the host does to memory in between.

use super::findings::{Check, Checks, Doer, Editor, Finding, Policy, Report};
use super::regions::{Author, Regions};
use super::shadow::Definedness;
use super::streams::{Footprint, Footprints, Performer, Timeline, Use};
use super::wording::UNINITIALIZED;
use crate::span::Span;
use std::backtrace::Backtrace;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

/// The bytes whose definedness a copy moves at a time.
const CHUNK: usize = 1 << 20;

/// What a task does to memory, other than run a kernel. Rows are in the order of their addresses.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Transfer<'a> {
    /// Rows of `width` bytes, each with the address of its target and then that of its source.
    #[expect(missing_docs)]
    Copy { rows: &'a [[usize; 2]], width: usize },
    /// Rows of `width` bytes get defined values.
    #[expect(missing_docs)]
    Fill { rows: &'a [usize], width: usize },
    /// A library computes with some bytes, and gives others defined values. Each list is in the order of its starts.
    #[expect(missing_docs)]
    Routine { reads: &'a [Range<usize>], writes: &'a [Range<usize>] },
    /// It waits for some value in the word at this address.
    Wait(usize),
    /// The buffer that starts here may be used only by tasks after this one.
    Allocation(usize),
    /// The buffer that starts here may be used only by tasks before this one.
    Free(usize),
}

/// What the sanitized modules of one program share. Its locks are taken in the order of its fields.
#[derive(Default)]
pub struct Environment {
    seed: AtomicU64,
    has_checked: AtomicBool,
    /// Held while waiting for the regions, so that a launch which gives way cannot take them straight back.
    queue: Mutex<()>,
    /// An interpreted launch holds the lock while it runs.
    regions: Mutex<Regions>,
    footprints: Mutex<Footprints>,
    timeline: Mutex<Timeline>,
    pub editor: Editor,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Environment {
    pub fn new(policy: Policy) -> Self {
        Self { editor: Editor::new(policy), ..Self::default() }
    }

    pub fn set_seed(&self, seed: u64) {
        self.seed.store(seed, Relaxed);
    }

    pub(super) fn seed(&self) -> u64 {
        self.seed.load(Relaxed)
    }

    pub(super) fn note_launch(&self, checks: Checks) {
        self.has_checked.fetch_or(checks != Checks::NONE, Relaxed);
    }

    pub fn has_checked(&self) -> bool {
        self.has_checked.load(Relaxed)
    }

    fn wants(&self, check: Check) -> bool {
        self.editor.policy.checks.has(check)
    }

    pub(super) fn caller(&self) -> Option<Backtrace> {
        self.editor.policy.is_detailed.then(Backtrace::force_capture)
    }

    pub fn allocated(&self, name: &str, bytes: Range<u64>, is_initialized: bool) {
        let definedness = match is_initialized || !self.wants(Check::Init) {
            true => Definedness::Untracked,
            false => Definedness::none(bytes.end - bytes.start),
        };
        let caller = self.caller();
        self.regions().add_buffer(name, bytes, definedness, caller);
    }

    pub fn released(&self, start: u64) {
        let author = Author::Host(self.caller().map(Arc::new));
        self.regions().release_buffer(start, author);
    }

    pub fn submitted(&self, task: u64, context: u64, after: &[u64], is_transfer: bool) {
        let caller = if is_transfer { self.caller() } else { None };
        self.timeline().submit(task, context, after, caller);
    }

    pub fn timeline(&self) -> MutexGuard<'_, Timeline> {
        lock(&self.timeline)
    }

    pub fn transferred(&self, task: u64, transfer: Transfer) {
        if let Transfer::Free(start) = transfer {
            let author = Author::Host(self.timeline().caller(task));
            self.regions().condemn(start as u64, author);
        }
        if !self.wants(Check::Init) && !self.wants(Check::Races) {
            return;
        }
        let mut regions = self.regions();
        let mut findings = Vec::new();
        match transfer {
            Transfer::Copy { rows, width } => findings.extend(self.copy(task, rows, width, &mut regions)),
            Transfer::Fill { rows, width } => rows.iter().for_each(|&row| regions.define(span(row, width))),
            Transfer::Routine { writes, .. } => {
                writes.iter().for_each(|run| regions.define(span(run.start, run.len())));
            }
            Transfer::Wait(_) | Transfer::Allocation(_) | Transfer::Free(_) => {}
        }
        if self.wants(Check::Races) {
            findings.extend(self.compare(task, footprint(transfer, &regions), &regions));
        }
        self.editor.publish(&findings);
    }

    /// Where undefined bytes cannot be followed, they are a finding only if there are no others: correct programs fetch
    /// padding, and the unused end of a list.
    fn copy(&self, task: u64, rows: &[[usize; 2]], width: usize, regions: &mut Regions) -> Option<Finding> {
        let mut is_all_lost = true;
        for &[to, from] in rows {
            if regions.masks(span(from, width)).is_none() {
                regions.define(span(to, width));
                is_all_lost = false;
                continue;
            }
            for offset in (0..width).step_by(CHUNK) {
                let length = CHUNK.min(width - offset);
                let masks =
                    regions.masks(span(from + offset, length)).map_or(vec![u8::MAX; length], Vec::from);
                let is_followed = regions.set_masks((to + offset) as u64, &masks);
                is_all_lost &= !is_followed && masks.iter().all(|&mask| mask == 0);
            }
        }
        let from = rows.first().filter(|_| is_all_lost)?[1] as u64;
        let (region, caller) = (regions.holding(from)?, self.timeline().caller(task));
        let (size, doer) = (width * rows.len(), Doer::host(caller.as_deref()));
        let place = vec![doer.identity().to_owned()];
        let what =
            format!("{size} bytes that nobody has written are copied out from {}", region.describe(from));
        let report = region.tell_origin(Report::default().deed(what, doer));
        Some(self.editor.finding(Some(Check::Init), UNINITIALIZED, UNINITIALIZED, place, report))
    }

    /// The races of a task with those that have left their footprints already.
    pub(super) fn compare(&self, task: u64, footprint: Footprint, regions: &Regions) -> Vec<Finding> {
        lock(&self.footprints).add(task, footprint, &self.timeline(), regions, &self.editor)
    }

    pub(super) fn regions(&self) -> MutexGuard<'_, Regions> {
        let _first_in_line = lock(&self.queue);
        lock(&self.regions)
    }

    /// Lets another thread have the regions for a turn, if one is waiting. The launch may be waiting for what that does.
    /// `swap` exchanges them with those that the launch has. `progress` gives its task, if it is one, and its footprint since it last
    /// gave way.
    pub(super) fn give_way<'a>(
        &'a self,
        held: &mut Option<MutexGuard<'a, Regions>>,
        swap: impl Fn(&mut Regions),
        progress: impl FnOnce() -> Option<(u64, Footprint)>,
    ) {
        let is_awaited = matches!(self.queue.try_lock(), Err(TryLockError::WouldBlock));
        if let Some(mut regions) = held.take_if(|_| is_awaited) {
            swap(&mut regions);
            if let Some((task, footprint)) = progress() {
                lock(&self.footprints).add_running(task, footprint, &self.timeline(), &regions);
            }
            drop(regions);
            swap(held.insert(self.regions()));
        }
    }
}

fn span(start: usize, size: usize) -> Range<u64> {
    start as u64..(start + size) as u64
}

fn footprint(transfer: Transfer, regions: &Regions) -> Footprint {
    let whole =
        |start: usize| Vec::from_iter(regions.at(start as u64).map(|it| (Use::Write, it.bytes.clone())));
    let (nouns, uses) = match transfer {
        Transfer::Copy { rows, width } => {
            let sides =
                |&[to, from]: &[usize; 2]| [(Use::Delivery, span(to, width)), (Use::Read, span(from, width))];
            (["a copy's read", "a copy's write"], rows.iter().flat_map(sides).collect())
        }
        Transfer::Fill { rows, width } => {
            (["a fill"; 2], rows.iter().map(|&row| (Use::Delivery, span(row, width))).collect())
        }
        Transfer::Routine { reads, writes } => {
            let uses = [(Use::Read, reads), (Use::Write, writes)].into_iter();
            let runs =
                uses.flat_map(|(usage, runs)| runs.iter().map(move |it| (usage, span(it.start, it.len()))));
            (["a library's read", "a library's write"], runs.collect())
        }
        Transfer::Wait(address) => (["a wait"; 2], vec![(Use::Wait, span(address, size_of::<u32>()))]),
        Transfer::Allocation(start) => (["its allocation"; 2], whole(start)),
        Transfer::Free(start) => (["a free"; 2], whole(start)),
    };
    let mut footprint = Footprint::new(Performer::Stream(nouns));
    for (usage, bytes) in uses.into_iter().filter(|(_, bytes)| regions.holding(bytes.start).is_some()) {
        footprint.add(usage, bytes, Span::default());
    }
    footprint
}
