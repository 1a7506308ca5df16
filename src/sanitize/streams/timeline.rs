//! The order of tasks, as vector clocks.
//!
//! Tasks are numbered as they are submitted. Each extends a *chain* of tasks that are all in its past, so a clock needs
//! only the last number that it knows of each chain, and there are about as many chains as tasks that can run at once.
//! The host has one clock for all its threads, since what they tell each other cannot be seen.

use std::backtrace::Backtrace;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// Beyond these, tasks count as ordered that are not.
const MAX_CHAINS: usize = 256;
const MAX_UNAWAITED: usize = 1 << 17;

/// A set of tasks: for each chain, the last.
#[derive(Clone, Default)]
pub struct Past(Vec<u64>);

impl Past {
    pub fn has(&self, moment: &Moment) -> bool {
        self.last_of(moment.chain) >= moment.task
    }

    fn last_of(&self, chain: usize) -> u64 {
        self.0.get(chain).copied().unwrap_or(0)
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        for (own, &other) in self.0.iter_mut().zip(&other.0) {
            *own = other.max(*own);
        }
    }
}

/// Some tasks and all that are after them: for each chain, the first.
#[derive(Clone, Default)]
pub(super) struct Future(BTreeMap<usize, u64>);

impl Future {
    pub fn of(moment: &Moment) -> Self {
        Self([(moment.chain, moment.task)].into())
    }

    pub fn meets(&self, past: &Past) -> bool {
        self.0.iter().any(|(&chain, &first)| past.last_of(chain) >= first)
    }

    pub fn add(&mut self, other: &Self) {
        for (&chain, &first) in &other.0 {
            self.0.entry(chain).and_modify(|own| *own = first.min(*own)).or_insert(first);
        }
    }
}

/// A task's place in the order.
#[derive(Clone)]
pub struct Moment {
    pub task: u64,
    chain: usize,
    /// With the task itself.
    pub past: Past,
    /// Where the program asked for it.
    pub caller: Option<Arc<Backtrace>>,
}

#[derive(Default)]
struct Chain {
    context: u64,
    /// Its tasks that the host has not waited for.
    unawaited: VecDeque<u64>,
}

#[derive(Default)]
pub struct Timeline {
    /// Those that the host has not waited for. The others are before all that is submitted from now on.
    tasks: BTreeMap<u64, Moment>,
    chains: Vec<Chain>,
    host: Past,
}

impl Timeline {
    /// `task` is greater than zero, and than all before it.
    pub fn submit(&mut self, task: u64, context: u64, after: &[u64], caller: Option<Backtrace>) {
        let mut past = self.host.clone();
        for earlier in after.iter().filter_map(|earlier| self.tasks.get(earlier)) {
            past.add(&earlier.past);
        }
        let chain = self.chain_for(context, &mut past);
        past.0.resize(self.chains.len(), 0);
        past.0[chain] = task;
        self.chains[chain].context = context;
        self.chains[chain].unawaited.push_back(task);
        self.tasks.insert(task, Moment { task, chain, past, caller: caller.map(Arc::new) });
        if let Some(&oldest) = self.tasks.keys().next().filter(|_| self.tasks.len() > MAX_UNAWAITED) {
            self.awaited(&[oldest]);
        }
    }

    /// One whose tasks are all in `past`, to which they are added if need be.
    fn chain_for(&mut self, context: u64, past: &mut Past) -> usize {
        let last = |index: usize| self.chains[index].unawaited.back();
        let continues = |&index: &usize| {
            self.chains[index].context == context && last(index).is_some_and(|&it| past.last_of(index) >= it)
        };
        let least_recent = (0..self.chains.len()).min_by_key(|&index| last(index));
        match ((0..self.chains.len()).find(continues), least_recent.map(|index| (index, last(index)))) {
            (Some(index), _) | (_, Some((index, None))) => index,
            (_, Some((index, Some(last)))) if self.chains.len() == MAX_CHAINS => {
                past.add(&self.tasks[last].past);
                index
            }
            _ => {
                self.chains.push(Chain::default());
                self.chains.len() - 1
            }
        }
    }

    /// The host knows that `tasks` are done.
    pub fn awaited(&mut self, tasks: &[u64]) {
        for moment in tasks.iter().filter_map(|task| self.tasks.get(task)) {
            self.host.add(&moment.past);
        }
        for (index, chain) in self.chains.iter_mut().enumerate() {
            while let Some(task) = chain.unawaited.pop_front_if(|task| *task <= self.host.last_of(index)) {
                self.tasks.remove(&task);
            }
        }
    }

    pub fn is_awaited(&self, task: u64) -> bool {
        !self.tasks.contains_key(&task)
    }

    /// Tasks that stand for all of `context` that the host has not waited for.
    pub fn unawaited(&self, context: u64) -> Vec<u64> {
        let chains = self.chains.iter().filter(|chain| chain.context == context);
        chains.filter_map(|chain| chain.unawaited.back().copied()).collect()
    }

    pub fn caller(&self, task: u64) -> Option<Arc<Backtrace>> {
        self.tasks.get(&task)?.caller.clone()
    }

    pub(super) fn moment(&self, task: u64) -> Option<Moment> {
        self.tasks.get(&task).cloned()
    }

    /// What is before every task that may yet run.
    pub(super) fn horizon(&self) -> Past {
        let mut horizon = self.host.clone();
        for first in self.chains.iter().filter_map(|chain| chain.unawaited.front()) {
            let past = &self.tasks[first].past;
            for (chain, last) in horizon.0.iter_mut().enumerate() {
                *last = past.last_of(chain).min(*last);
            }
        }
        horizon
    }
}
