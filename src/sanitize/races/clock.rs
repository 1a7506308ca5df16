//! Vector clocks that share their common parts.

use std::rc::Rc;

/// Says that all which happened under `key` before `time` is in the past.
#[derive(Clone, Copy)]
pub struct Claim {
    pub key: u64,
    pub time: u32,
}

/// A set of claims, as a persistent Patricia tree. A copy costs nothing, and a join only visits the parts in
/// which two clocks differ.
#[derive(Clone, Default)]
pub struct Clock(Option<Rc<Node>>);

enum Node {
    Leaf(Claim),
    /// The keys agree with `prefix` above `bit`, in which the two halves differ.
    Branch {
        prefix: u64,
        bit: u64,
        halves: [Rc<Node>; 2],
    },
}

impl Clock {
    /// Zero if there is no claim.
    pub fn time(&self, key: u64) -> u32 {
        let mut node = self.0.as_deref();
        loop {
            match node {
                Some(Node::Branch { bit, halves, .. }) => node = Some(&halves[usize::from(key & bit != 0)]),
                Some(Node::Leaf(claim)) if claim.key == key => return claim.time,
                _ => return 0,
            }
        }
    }

    pub fn with(&self, claim: Claim) -> Self {
        self.join(&Self(Some(Rc::new(Node::Leaf(claim)))))
    }

    pub fn join(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (Some(a), Some(b)) => Self(Some(join(a, b))),
            (a, b) => Self(a.as_ref().or(b.as_ref()).cloned()),
        }
    }

    /// Joins in pairs, since adding many to one would visit its growing differences each time.
    pub fn join_all<'a>(clocks: impl Iterator<Item = &'a Self>) -> Self {
        let mut clocks = Vec::from_iter(clocks);
        clocks.dedup_by(|a, b| a.is(b));
        fn join_halves(clocks: &[&Clock]) -> Clock {
            match clocks.split_at(clocks.len() / 2) {
                ([], rest) => rest.first().copied().cloned().unwrap_or_default(),
                (low, high) => join_halves(low).join(&join_halves(high)),
            }
        }
        join_halves(&clocks)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether this is a copy of `other`.
    pub fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }
}

impl Node {
    /// The prefix and the bit, which is zero for a leaf.
    fn position(&self) -> (u64, u64) {
        match *self {
            Self::Leaf(claim) => (claim.key, 0),
            Self::Branch { prefix, bit, .. } => (prefix, bit),
        }
    }
}

/// Gives back one of its arguments if the other adds nothing.
fn join(a: &Rc<Node>, b: &Rc<Node>) -> Rc<Node> {
    if Rc::ptr_eq(a, b) {
        return a.clone();
    }
    let ((prefix, bit), (other_prefix, other_bit)) = (a.position(), b.position());
    if bit < other_bit {
        return join(b, a);
    }
    let split = (prefix ^ other_prefix).checked_ilog2().map_or(0, |position| 1 << position);
    if split > bit {
        let halves = if prefix & split == 0 { [a, b] } else { [b, a] };
        return Rc::new(Node::Branch { prefix, bit: split, halves: halves.map(Rc::clone) });
    }
    let halves = match (&**a, &**b) {
        (Node::Leaf(own), Node::Leaf(other)) => return if own.time > other.time { a } else { b }.clone(),
        (Node::Branch { halves, .. }, Node::Branch { halves: others, .. }) if bit == other_bit => {
            [0, 1].map(|side| join(&halves[side], &others[side]))
        }
        (Node::Branch { halves, .. }, _) => {
            let (mut halves, side) = (halves.clone(), usize::from(other_prefix & bit != 0));
            halves[side] = join(&halves[side], b);
            halves
        }
        (Node::Leaf(_), _) => unreachable!("the first node has the higher bit"),
    };
    let is_unchanged = |node: &&Rc<Node>| matches!(&***node, Node::Branch { halves: old, .. } if (0..2).all(|i| Rc::ptr_eq(&old[i], &halves[i])));
    let unchanged = [b, a].into_iter().find(is_unchanged).cloned();
    unchanged.unwrap_or_else(|| Rc::new(Node::Branch { prefix, bit, halves }))
}

/// What a thread makes known: a clock, and its own accesses if the clock lacks them.
#[derive(Clone)]
pub struct Release {
    pub clock: Clock,
    pub own: Option<Claim>,
}

/// The join of many releases, most of which have the clock of the one before.
#[derive(Clone, Default)]
pub struct Gather {
    pub clock: Clock,
    last: Clock,
}

impl Gather {
    pub fn add(&mut self, release: &Release) {
        if !self.last.is(&release.clock) {
            self.clock = self.clock.join(&release.clock);
            self.last = release.clock.clone();
        }
        if let Some(own) = release.own {
            self.clock = self.clock.with(own);
        }
    }
}

/// Remembers one join, since the threads of a warp tend to ask for the same.
#[derive(Default)]
pub struct Joiner([Clock; 3]);

impl Joiner {
    pub fn join(&mut self, own: &mut Clock, other: &Clock) {
        if other.is_empty() {
            return;
        }
        if !(self.0[0].is(own) && self.0[1].is(other)) {
            self.0 = [own.clone(), other.clone(), own.join(other)];
        }
        *own = self.0[2].clone();
    }
}

#[cfg(test)]
mod tests {
    use super::{Claim, Clock};
    use crate::sanitize::schedule::Dice;

    #[test]
    fn a_join_has_the_later_time_of_each_key() {
        let mut dice = Dice::new(1, 0).unwrap();
        let key = |index: usize| (index as u64 / 8) << 61 | (index as u64 % 8 * 37);
        let mut clocks = vec![(Clock::default(), [0; 64]); 8];
        for _ in 0..2000 {
            let (to, from, index, time) =
                (dice.below(8), dice.below(8), dice.below(64), dice.below(999) as u32);
            let mut times: [u32; 64] = std::array::from_fn(|i| clocks[to].1[i].max(clocks[from].1[i]));
            times[index] = times[index].max(time);
            let clock = clocks[to].0.join(&clocks[from].0).with(Claim { key: key(index), time });
            assert_eq!(std::array::from_fn(|index| clock.time(key(index))), times);
            assert!(clock.join(&clocks[from].0).join(&clock).is(&clock));
            clocks[to] = if dice.below(8) == 0 { (Clock::default(), [0; 64]) } else { (clock, times) };
        }
    }
}
