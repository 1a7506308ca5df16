//! The earlier accesses to each word of shared and global memory.

use crate::interp::lanes::WARP_SIZE;
use crate::ptx::{Queue, Scope};
use crate::sanitize::pages::{Pages, WORD, part_of_word, words};
use crate::sanitize::report::Actor;
use smallvec::SmallVec;
use std::ops::Range;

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
    /// The copies that complete on a block's first `mbarrier`. Those of the others follow.
    pub(super) const MBARRIERS: Self = Self(7);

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

    fn observes(&self) -> bool {
        self.flags & Self::OBSERVES != 0
    }

    fn is_strong_write(&self) -> bool {
        self.writes() && self.scope().is_some()
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.flags & other.flags & Self::BYTES != 0
    }

    /// Whether all that conflicts with `earlier` conflicts with this too.
    fn stands_for(&self, earlier: &Self) -> bool {
        let same_class = (self.flags ^ earlier.flags) & !Self::BYTES == 0;
        earlier.flags & !self.flags & Self::BYTES == 0
            && (same_class || self.writes() && self.scope().is_none())
    }

    /// How little synchronization it takes to cover both.
    fn closeness(&self, other: &Self) -> usize {
        let shared = [self.block == other.block, self.warp() == other.warp(), self.thread == other.thread];
        shared.into_iter().take_while(|&same| same).count()
    }
}

/// Relates a new access to earlier ones.
pub trait Judge {
    fn happened_before(&self, earlier: &Record) -> bool;

    /// Whether the two may conflict in any order.
    fn tolerates(&self, earlier: &Record) -> bool;
}

/// Oldest first.
type Records = SmallVec<[Record; 1]>;

#[derive(Default)]
pub struct History(Pages<Records>);

impl History {
    /// Adds an access, or else gives one that it races with.
    pub fn add(&mut self, bytes: &Range<u64>, access: Record, judge: &impl Judge) -> Result<(), Record> {
        for word in words(bytes) {
            let part = part_of_word(word, bytes);
            let flags = access.flags | ((1 << part.end) - (1 << part.start));
            add(self.0.entry(word), Record { flags, ..access }, judge)?;
        }
        Ok(())
    }

    /// An access to `bytes` that a write would race with.
    pub fn unordered(&self, bytes: &Range<u64>, is_ordered: impl Fn(&Record) -> bool) -> Option<Record> {
        let unordered = |records: &Records| {
            let last_observer = records.iter().rposition(|record| record.observes() && is_ordered(record));
            let is_observed =
                |index, record: &Record| Some(index) < last_observer && record.is_strong_write();
            let mut records = records.iter().copied().enumerate();
            records.find(|(index, record)| !is_ordered(record) && !is_observed(*index, record))
        };
        words(bytes).filter_map(|word| self.0.get(word)).find_map(unordered).map(|(_, record)| record)
    }

    pub fn last_write(&self, address: u64) -> Option<&Record> {
        let byte = 1 << (address % WORD);
        self.0.get(address / WORD)?.iter().rfind(|record| record.writes() && record.flags & byte != 0)
    }

    pub fn forget(&mut self, bytes: &Range<u64>) {
        self.0.reset(words(bytes));
    }
}

fn add(records: &mut Records, new: Record, judge: &impl Judge) -> Result<(), Record> {
    // A strong write that some read has observed is before whatever follows that read.
    let mut observed = false;
    let mut needless = SmallVec::<[usize; 8]>::new();
    for (index, old) in records.iter().enumerate().rev().filter(|(_, old)| old.overlaps(&new)) {
        if judge.happened_before(old) || (observed && old.is_strong_write()) {
            observed |= old.observes();
            if new.stands_for(old) {
                needless.push(index);
            }
        } else if (old.writes() || new.writes())
            && !judge.tolerates(old)
            && !reads_settled_value(records, old, &new, judge)
        {
            return Err(*old);
        }
    }
    remove(records, &needless);
    records.push(new);
    if records.len() > KEPT {
        thin_out(records, &new);
    }
    Ok(())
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

/// The writes that a read observed go with it, since nothing would be left to excuse them.
fn remove(records: &mut Records, indices: &[usize]) {
    let Some(&last) = indices.iter().max() else { return };
    let mut observed = 0;
    for index in (0..=last).rev() {
        let record = records[index];
        if indices.contains(&index) || (record.is_strong_write() && record.flags & observed != 0) {
            observed |= if record.observes() { record.flags & Record::BYTES } else { 0 };
            records.remove(index);
        }
    }
}
