//! The earlier accesses to each word of shared and global memory.

use crate::interp::lanes::WARP_SIZE;
use crate::ptx::{Queue, Scope};
use crate::sanitize::pages::{LENGTH, Pages, WORD, part_of_word, words};
use crate::sanitize::scene::Actor;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The unordered accesses of one class to the same bytes that a word remembers. To forget one can hide a race,
/// but never invents one.
const KEPT: usize = 4;

/// Who makes an access: a thread, or something that works on after the thread has started it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Agent(pub(super) u8);

impl Agent {
    pub const THREAD: Self = Self(0);
    pub(super) const WARP: Self = Self(1);
    pub(super) const BLOCK: Self = Self(2);
    const COPIES: Self = Self(3);
    const BULK_READS: Self = Self(4);
    const BULK_WRITES: Self = Self(5);
    pub(super) const PRODUCTS: Self = Self(6);
    /// Stands in for the maker of a strong write that races with nothing more in its launch, but is still in the footprint.
    pub(super) const SPENT: Self = Self(7);
    /// The copies that complete on a block's first `mbarrier`. Those of the others follow.
    pub(super) const MBARRIERS: Self = Self(8);

    pub fn of(queue: Queue, writes: bool) -> Self {
        match queue {
            Queue::Copies => Self::COPIES,
            Queue::BulkCopies if writes => Self::BULK_WRITES,
            Queue::BulkCopies => Self::BULK_READS,
            Queue::Products => Self::PRODUCTS,
        }
    }
}

/// What the memory model asks about an access.
#[derive(Clone, Copy)]
pub struct Class {
    pub writes: bool,
    /// It is a strong read, whose value the thread can see.
    pub observes: bool,
    /// `None` for a weak access.
    pub scope: Option<Scope>,
}

/// There is one for each word that a launch touches, so it is packed into 16 bytes.
#[derive(Clone, Copy)]
pub struct Record {
    pub block: u32,
    pub time: u32,
    pub pc: u32,
    pub thread: u16,
    pub agent: Agent,
    /// One bit for each byte of the word, and above them the class.
    flags: u8,
}

impl Record {
    const BYTES: u8 = 0xf;
    const WRITES: u8 = 1 << 4;
    const OBSERVES: u8 = 1 << 5;
    const SCOPE_SHIFT: u8 = 6;

    pub fn new(Actor { block, thread, pc }: Actor, agent: Agent, time: u32, class: Class) -> Self {
        let flags = class.scope.map_or(0, |scope| scope as u8 + 1) << Self::SCOPE_SHIFT
            | (u8::from(class.writes) * Self::WRITES)
            | (u8::from(class.observes) * Self::OBSERVES);
        Self { block, time, pc, thread, agent, flags }
    }

    pub fn of_thread(self, thread: u16) -> Self {
        Self { thread, ..self }
    }

    pub fn actor(&self) -> Actor {
        Actor { block: self.block, thread: self.thread, pc: self.pc }
    }

    pub fn writes(&self) -> bool {
        self.flags & Self::WRITES != 0
    }

    pub fn scope(&self) -> Option<Scope> {
        [None, Some(Scope::Block), Some(Scope::Cluster), Some(Scope::Device)]
            [usize::from(self.flags >> Self::SCOPE_SHIFT)]
    }

    pub fn warp(&self) -> usize {
        usize::from(self.thread) / WARP_SIZE
    }

    pub fn observes(&self) -> bool {
        self.flags & Self::OBSERVES != 0
    }

    /// Whether what follows it also follows the strong writes before it. A spent record seems to come before anything.
    fn vouches(&self) -> bool {
        self.observes() && self.agent != Agent::SPENT
    }

    pub(super) fn is_weak_read(&self) -> bool {
        !self.writes() && self.scope().is_none()
    }

    fn is_strong_write(&self) -> bool {
        self.writes() && self.scope().is_some()
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.flags & other.flags & Self::BYTES != 0
    }

    /// Whether all that conflicts with `earlier` conflicts with this too. A poll outlasts the reset of its flag, since it
    /// shows that the launch has waited for another.
    fn stands_for(&self, earlier: &Self) -> bool {
        let same_class = (self.flags ^ earlier.flags) & !Self::BYTES == 0;
        earlier.flags & !self.flags & Self::BYTES == 0
            && (same_class || self.writes() && self.scope().is_none() && !earlier.observes())
    }

    /// How little synchronization it takes to cover both.
    fn closeness(&self, other: &Self) -> usize {
        let (block, threads) = (self.block == other.block, usize::from(self.thread ^ other.thread));
        usize::from(block) * (1 + usize::from(threads < WARP_SIZE) + usize::from(threads == 0))
    }
}

/// Relates a new access to earlier ones.
pub trait Judge {
    /// Whether the order is known at a glance. It may hold even if it is not.
    fn plainly_follows(&self, earlier: &Record) -> bool;

    fn happened_before(&self, earlier: &Record) -> bool;

    /// Whether the two may conflict in any order.
    fn tolerates(&self, earlier: &Record) -> bool;
}

/// Of a [`History`].
#[derive(Clone, Copy)]
pub enum Part {
    Whole,
    /// At least what has been added since this part was last visited.
    Recent,
}

/// Oldest first.
type Records = SmallVec<[Record; 1]>;

/// Its pages are spread over parts that each have a lock, so that workers seldom wait for each other.
pub struct History(Box<[Shard]>);

#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Pages<Records>>);

/// Holds the lock of the part that it has used last.
pub struct Cursor<'a> {
    history: &'a History,
    held: Option<(usize, MutexGuard<'a, Pages<Records>>)>,
}

impl Cursor<'_> {
    /// Adds an access, and tells `races` of each that it races with.
    #[inline]
    pub fn add(
        &mut self,
        bytes: &Range<u64>,
        access: Record,
        judge: &impl Judge,
        mut races: impl FnMut(&Record),
    ) {
        for word in words(bytes) {
            let part = part_of_word(word, bytes);
            let new = Record { flags: access.flags | ((1 << part.end) - (1 << part.start)), ..access };
            let records = self.pages(word).entry(word);
            if records.is_empty() {
                records.push(new);
            } else if !add_plainly(records, new, judge) {
                add(records, new, judge, &mut races);
            }
        }
    }

    #[inline]
    fn pages(&mut self, word: u64) -> &mut Pages<Records> {
        let shard = self.history.shard_of(word);
        // Two locks at once could deadlock.
        self.held.take_if(|(held, _)| *held != shard);
        &mut self.held.get_or_insert_with(|| (shard, self.history.lock(shard))).1
    }
}

impl History {
    /// With at least this many parts.
    pub fn new(shards: usize) -> Self {
        Self((0..shards.next_power_of_two()).map(|_| Shard::default()).collect())
    }

    #[inline]
    fn shard_of(&self, word: u64) -> usize {
        // Buffers are often a power of two apart.
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        ((word / LENGTH).wrapping_mul(GOLDEN) >> 32) as usize & (self.0.len() - 1)
    }

    fn lock(&self, shard: usize) -> MutexGuard<'_, Pages<Records>> {
        self.0[shard].0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn cursor(&self) -> Cursor<'_> {
        Cursor { history: self, held: None }
    }

    /// Accesses that are remembered, in the order of their words.
    pub fn visit(&self, part: Part, mut visit: impl FnMut(Range<u64>, &Record)) {
        let mut shards = Vec::from_iter((0..self.0.len()).map(|shard| self.lock(shard)));
        let mut pages = Vec::from_iter(shards.iter_mut().flat_map(|pages| match part {
            Part::Whole => pages.all(),
            Part::Recent => pages.take_changed(),
        }));
        pages.sort_unstable_by_key(|&(first, _)| first);
        for (word, records) in pages.into_iter().flat_map(|(first, page)| (first..).zip(page)) {
            for first_byte in 0..WORD {
                for record in records.iter().filter(|it| u64::from(it.flags.trailing_zeros()) == first_byte) {
                    let start = word * WORD + first_byte;
                    visit(start..start + u64::from((record.flags & Record::BYTES).count_ones()), record);
                }
            }
        }
    }

    /// An access to `bytes` that a write would race with.
    pub fn unordered(&self, bytes: &Range<u64>, is_ordered: impl Fn(&Record) -> bool) -> Option<Record> {
        let unordered = |records: &Records| {
            let last_observer = records.iter().rposition(|record| record.vouches() && is_ordered(record));
            let is_observed =
                |index, record: &Record| Some(index) < last_observer && record.is_strong_write();
            let mut records = records.iter().copied().enumerate();
            records.find(|(index, record)| !is_ordered(record) && !is_observed(*index, record))
        };
        let mut cursor = self.cursor();
        words(bytes).find_map(|word| unordered(cursor.pages(word).get(word)?)).map(|(_, record)| record)
    }

    /// Whether a weak read of the word at `address` by `block` is remembered.
    pub fn is_read_by(&self, block: u32, address: u64) -> bool {
        let (word, mut cursor) = (address / WORD, self.cursor());
        cursor.pages(word).get(word).into_iter().flatten().any(|it| it.block == block && it.is_weak_read())
    }

    pub fn last_write(&self, address: u64) -> Option<Record> {
        let (word, byte) = (address / WORD, 1 << (address % WORD));
        self.cursor().pages(word).get(word)?.iter().rfind(|it| it.writes() && it.flags & byte != 0).copied()
    }

    pub fn forget(&self, bytes: &Range<u64>) {
        let (mut cursor, Range { mut start, end }) = (self.cursor(), words(bytes));
        while start < end {
            let next = end.min((start + 1).next_multiple_of(LENGTH));
            cursor.pages(start).reset(start..next);
            start = next;
        }
    }
}

/// The usual cases of [`add`], which leave nothing to excuse. Returns whether this was one.
#[inline]
fn add_plainly(records: &mut Records, new: Record, judge: &impl Judge) -> bool {
    if new.writes() && new.scope().is_none() {
        let replaces_all = records.iter().all(|old| new.stands_for(old) && judge.plainly_follows(old));
        if replaces_all {
            records.clear();
            records.push(new);
        }
        return replaces_all;
    }
    // Its peers are those of its own class. If there are too many, the one goes that is closest to another.
    const NEEDLESS: usize = usize::MAX;
    let (mut peers, mut previous, mut closest) = (0, &new, (0, 0));
    for (index, old) in records.iter().enumerate() {
        if (old.flags, old.agent) == (new.flags, new.agent) {
            if new.observes() || (new.writes() && !judge.tolerates(old)) {
                return false;
            }
            let closeness = if judge.plainly_follows(old) {
                NEEDLESS
            } else {
                old.closeness(&new).max(old.closeness(previous))
            };
            closest = closest.max((closeness, index));
            (peers, previous) = (peers + 1, old);
        } else if old.overlaps(&new) && (old.writes() || new.writes()) && !judge.happened_before(old) {
            return false;
        }
    }
    if peers >= KEPT || closest.0 == NEEDLESS {
        records.remove(closest.1);
    }
    records.push(new);
    true
}

#[inline(never)]
fn add(records: &mut Records, new: Record, judge: &impl Judge, races: &mut impl FnMut(&Record)) {
    // A strong write that some read has observed is before whatever follows that read.
    let mut observed = false;
    let mut needless = SmallVec::<[usize; 8]>::new();
    for (index, old) in records.iter().enumerate().rev().filter(|(_, old)| old.overlaps(&new)) {
        if judge.happened_before(old) || (observed && old.is_strong_write()) {
            observed |= old.vouches();
            if new.stands_for(old) {
                needless.push(index);
            }
        } else if (old.writes() || new.writes())
            && !judge.tolerates(old)
            && !reads_settled_value(records, old, &new, judge)
        {
            races(old);
        }
    }
    remove(records, &needless);
    records.push(new);
    if records.len() > KEPT {
        thin_out(records, &new);
    }
}

/// Whether one of the two is a read, and the other a store that only repeats one which the read follows. Unordered
/// weak stores stand side by side only if the judge has found them equal.
fn reads_settled_value(records: &Records, old: &Record, new: &Record, judge: &impl Judge) -> bool {
    let is_twin = |store: &Record, other: &Record| {
        store.scope().is_none()
            && (store.block, store.pc, store.flags) == (other.block, other.pc, other.flags)
    };
    match (old.writes(), new.writes()) {
        (true, false) => records.iter().any(|other| is_twin(old, other) && judge.happened_before(other)),
        (false, true) => {
            let last = records.iter().rfind(|other| other.writes() && other.overlaps(new));
            last.is_some_and(|last| is_twin(new, last) && judge.tolerates(last))
        }
        _ => false,
    }
}

/// If too many are like `new`, forgets the older of the closest two. What stays is spread over as many blocks
/// and warps as it can be.
fn thin_out(records: &mut Records, new: &Record) {
    let is_alike = |&index: &usize| records[index].flags == new.flags && records[index].agent == new.agent;
    let alike: SmallVec<[usize; 8]> = (0..records.len()).filter(is_alike).collect();
    if alike.len() > KEPT {
        let pairs = (1..alike.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
        let closest = pairs.max_by_key(|&(a, b)| records[alike[a]].closeness(&records[alike[b]]));
        remove(records, closest.map(|(earlier, _)| alike[earlier]).as_slice());
    }
}

/// The writes that a read observed become [spent](Agent::SPENT), since nothing is left to excuse them. One of each class stays.
fn remove(records: &mut Records, indices: &[usize]) {
    let Some(&last) = indices.iter().max() else { return };
    let mut observed = 0;
    for index in (0..=last).rev() {
        let record = records[index];
        let is_observed = record.is_strong_write() && record.flags & observed != 0;
        if !indices.contains(&index) && !is_observed {
            continue;
        }
        observed |= if record.observes() { record.flags & Record::BYTES } else { 0 };
        let is_twin = |later: &Record| (later.agent, later.flags) == (Agent::SPENT, record.flags);
        if indices.contains(&index) || records[index + 1..].iter().any(is_twin) {
            records.remove(index);
        } else {
            records[index].agent = Agent::SPENT;
        }
    }
}
