//! Which of the tasks that kernels have asked for may start.
//!
//! A task is *done* when it has ended, and so have all its descendants. One that a grid has asked for is after the
//! earlier ones of its stream, and those of the tail stream are after the grid and all the others.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::mem;
use std::time::{Duration, Instant};

/// The grids that a GPU runs at once.
pub const MAX_STALLED: usize = 128;
/// How long an [`Impasse`] may last. Grids that seem to poll may be at work, so it must also last for so many rounds,
/// which take a slow engine longer.
const PATIENCE: Duration = Duration::from_secs(5);
const PATIENT_ROUNDS: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stream {
    /// The default one of the block at this index.
    Block([u32; 3]),
    Named(u64),
    Tail,
}

/// Grids and tasks are numbered as they come.
pub type Id = u64;

/// A task that has been started, among those of the grid that asked for it.
#[derive(Clone, Copy)]
pub struct Place {
    grid: Id,
    task: Id,
}

struct Entry<T> {
    stream: Stream,
    /// Whether it is after all earlier ones of its grid.
    joins: bool,
    /// `None` once it has been started.
    task: Option<T>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Working,
    /// It has polled for so long that it may be waiting for a task.
    Stalled,
    Ended,
}

/// A grid, and its tasks that are not done.
struct Family<T> {
    /// `None` for the host's launch.
    place: Option<Place>,
    phase: Phase,
    entries: BTreeMap<Id, Entry<T>>,
    tails: VecDeque<T>,
}

/// A task is ready, but as many grids as may run have stalled, and none has advanced since.
struct Impasse {
    since: Instant,
    /// Those of all the grids together.
    rounds: usize,
}

/// An [`Impasse`] has lasted too long.
#[derive(Debug, PartialEq)]
pub struct Gridlock;

pub struct Order<T> {
    families: BTreeMap<Id, Family<T>>,
    last: Id,
    /// The tasks that have been started and have not ended, other than grids that have stalled.
    working: usize,
    stalled: usize,
    /// Whether nothing has changed since a search for a task to relieve a stall found none.
    is_exhausted: bool,
    impasse: Option<Impasse>,
}

impl<T> Order<T> {
    /// With the host's launch as its one task.
    pub fn new() -> Self {
        Self {
            families: BTreeMap::new(),
            last: 0,
            working: 1,
            stalled: 0,
            is_exhausted: false,
            impasse: None,
        }
    }

    pub fn fresh(&mut self) -> Id {
        self.last += 1;
        self.last
    }

    /// The task at `place`, or else the host's launch, is a grid.
    pub fn open(&mut self, mut place: Option<Place>) -> Id {
        // The last task of a family takes that one's place, so that an endless chain of launches needs no memory.
        if let Some(Place { grid, .. }) = place
            && let Family { phase: Phase::Ended, entries, tails, place: outer } = &self.families[&grid]
            && entries.len() == 1
            && tails.is_empty()
        {
            place = *outer;
            self.families.remove(&grid);
        }
        let (grid, entries, tails) = (self.fresh(), BTreeMap::new(), VecDeque::new());
        self.families.insert(grid, Family { place, phase: Phase::Working, entries, tails });
        grid
    }

    pub fn submit(&mut self, grid: Id, stream: Stream, joins: bool, task: T) {
        let (id, family) = (self.fresh(), self.family(grid));
        match stream {
            Stream::Tail => family.tails.push_back(task),
            _ => _ = family.entries.insert(id, Entry { stream, joins, task: Some(task) }),
        }
        self.is_exhausted = false;
    }

    /// The grid has ended. Starts the task that follows it, unless that is left to the end of another.
    pub fn end_grid(&mut self, grid: Id) -> Option<(Place, T)> {
        match mem::replace(&mut self.family(grid).phase, Phase::Ended) {
            Phase::Stalled => self.stalled -= 1,
            _ => self.working -= 1,
        }
        self.go_on(grid)
    }

    /// The same for a task that is no grid.
    pub fn end_task(&mut self, Place { grid, task }: Place) -> Option<(Place, T)> {
        self.working -= 1;
        self.family(grid).entries.remove(&task);
        self.go_on(grid)
    }

    pub fn stall(&mut self, grid: Id) {
        if mem::replace(&mut self.family(grid).phase, Phase::Stalled) == Phase::Working {
            (self.working, self.stalled) = (self.working - 1, self.stalled + 1);
        }
    }

    /// The grid has done something other than poll.
    pub fn advance(&mut self, grid: Id) {
        if mem::replace(&mut self.family(grid).phase, Phase::Working) == Phase::Stalled {
            (self.working, self.stalled, self.impasse) = (self.working + 1, self.stalled - 1, None);
        }
    }

    /// Starts a task beside the running ones, if all those have stalled. One of them has polled for `rounds` more.
    pub fn relieve(&mut self, rounds: usize, now: Instant) -> Result<Option<(Place, T)>, Gridlock> {
        if let Some(impasse) = &mut self.impasse {
            impasse.rounds += rounds;
            let is_over = |it: &mut Impasse| it.rounds >= PATIENT_ROUNDS && now - it.since >= PATIENCE;
            return self.impasse.take_if(is_over).map_or(Ok(None), |_| Err(Gridlock));
        }
        if self.working > 0 || self.is_exhausted {
            return Ok(None);
        }
        match self.families.iter().rev().find_map(|(&grid, family)| Some((grid, family.ready()?))) {
            Some((grid, task)) if self.stalled < MAX_STALLED => {
                return Ok(Some(self.start(Place { grid, task })));
            }
            Some(_) => self.impasse = Some(Impasse { since: now, rounds: 0 }),
            None => self.is_exhausted = true,
        }
        Ok(None)
    }

    /// Looks among the grid's tasks, or if all are done, among its nearest ancestor's that are not.
    fn go_on(&mut self, mut grid: Id) -> Option<(Place, T)> {
        (self.is_exhausted, self.impasse) = (false, None);
        loop {
            let family = self.family(grid);
            if family.phase != Phase::Ended || !family.entries.is_empty() {
                let task = family.ready()?;
                return Some(self.start(Place { grid, task }));
            }
            if let Some(tail) = family.tails.pop_front() {
                let (id, entry) =
                    (self.fresh(), Entry { stream: Stream::Tail, joins: false, task: Some(tail) });
                self.family(grid).entries.insert(id, entry);
                continue;
            }
            let place = self.families.remove(&grid)?.place?;
            self.family(place.grid).entries.remove(&place.task);
            grid = place.grid;
        }
    }

    fn start(&mut self, place: Place) -> (Place, T) {
        self.working += 1;
        let entry = self.family(place.grid).entries.get_mut(&place.task);
        (place, entry.and_then(|entry| entry.task.take()).expect("a ready task has not been started"))
    }

    fn family(&mut self, grid: Id) -> &mut Family<T> {
        self.families.get_mut(&grid).expect("a family lasts until all of it is done")
    }
}

impl<T> Family<T> {
    /// The first task that has not been started, and is after none.
    fn ready(&self) -> Option<Id> {
        let mut busy = HashSet::new();
        for (&id, entry) in &self.entries {
            if entry.task.is_some() && (busy.is_empty() || !entry.joins && !busy.contains(&entry.stream)) {
                return Some(id);
            }
            busy.insert(entry.stream);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::{Gridlock, Id, MAX_STALLED, Order, PATIENCE, PATIENT_ROUNDS, Stream};
    use std::time::Instant;

    /// As many grids as may run, each the child of the one before, and the last of them.
    fn stalled_chain(now: Instant) -> (Order<()>, Id) {
        let mut order = Order::new();
        let mut grid = order.open(None);
        order.stall(grid);
        for _ in 1..MAX_STALLED {
            order.submit(grid, Stream::Named(0), false, ());
            let (place, ()) = order.relieve(1, now).unwrap().unwrap();
            grid = order.open(Some(place));
            order.stall(grid);
        }
        (order, grid)
    }

    fn is_gridlock(order: &mut Order<()>, rounds: usize, now: Instant) -> bool {
        order.relieve(rounds, now).inspect(|task| assert!(task.is_none())).err() == Some(Gridlock)
    }

    #[test]
    fn a_task_that_cannot_start_fails_after_both_the_time_and_the_rounds() {
        let start = Instant::now();
        for (rounds, now) in [(PATIENT_ROUNDS, start), (1, start + PATIENCE)] {
            let (mut order, grid) = stalled_chain(start);
            order.submit(grid, Stream::Named(0), false, ());
            assert!(!is_gridlock(&mut order, 1, start));
            assert!(!is_gridlock(&mut order, rounds, now));
            assert!(is_gridlock(&mut order, PATIENT_ROUNDS, start + PATIENCE));
        }
    }

    #[test]
    fn grids_may_poll_while_no_task_is_ready_or_one_of_them_advances() {
        let start = Instant::now();
        let (mut order, grid) = stalled_chain(start);
        for step in 0..6 {
            if step == 2 {
                order.submit(grid, Stream::Named(0), false, ());
            } else if step > 2 {
                order.advance(grid);
                order.stall(grid);
            }
            assert!(!is_gridlock(&mut order, PATIENT_ROUNDS, start + PATIENCE * step));
        }
    }
}
