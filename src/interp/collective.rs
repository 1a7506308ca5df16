//! What the warp collectives compute.

use super::lanes::{Lanes, Row, WARP_SIZE};
use crate::ptx::{Reduction, Shuffle, Vote, WarpOp};

/// The operands of the lanes that wait at collectives, from whichever instructions. Other lanes hold zero.
pub struct Exchange {
    pub sources: [Row; 3],
    pub results: [Row; 2],
}

impl Exchange {
    pub const EMPTY: Self = Self { sources: [[0; WARP_SIZE]; 3], results: [[0; WARP_SIZE]; 2] };

    pub fn perform(&mut self, op: WarpOp, members: Lanes) {
        let [a, b, c] = &self.sources;
        let [d, p] = &mut self.results;
        let equal_to = |lane: usize| members.filter(|other| a[other] == a[lane]);
        let mut broadcast = |value: u64| members.each(|lane| d[lane] = value);
        match op {
            WarpOp::Sync => {}
            WarpOp::ActiveMask => broadcast(members.0.into()),
            WarpOp::Shuffle(mode) => members.each(|lane| {
                let source = shuffle_source(mode, lane, b[lane], c[lane]);
                (d[lane], p[lane]) = (a[source.unwrap_or(lane)], source.is_some().into());
            }),
            WarpOp::Vote(vote) => {
                let ayes = members.filter(|lane| a[lane] != 0);
                broadcast(match vote {
                    Vote::All => (ayes == members).into(),
                    Vote::Any => (!ayes.is_empty()).into(),
                    Vote::Uniform => (ayes == members || ayes.is_empty()).into(),
                    Vote::Ballot => ayes.0.into(),
                });
            }
            WarpOp::MatchAny => members.each(|lane| d[lane] = equal_to(lane).0.into()),
            WarpOp::MatchAll => {
                let all = equal_to(members.first()) == members;
                broadcast(if all { members.0.into() } else { 0 });
                members.each(|lane| p[lane] = all.into());
            }
            WarpOp::Reduce(reduction) => {
                // Extended from 32 bits by its type, either kind of number is an `i64`.
                let values = members.into_iter().map(|lane| a[lane] as i64);
                broadcast(values.reduce(|a, b| reduce(reduction, a, b)).unwrap_or(0) as u64);
            }
            WarpOp::Elect => {
                broadcast(members.first() as u64);
                members.each(|lane| p[lane] = (lane == members.first()).into());
            }
        }
    }
}

/// `None` if it is out of range.
pub fn shuffle_source(mode: Shuffle, lane: usize, b: u64, c: u64) -> Option<usize> {
    let [offset, clamp, segment] = [b, c, c >> 8].map(|field| field as usize % WARP_SIZE);
    let bound = lane & segment | clamp & !segment;
    let source = match mode {
        Shuffle::Up => return lane.checked_sub(offset).filter(|&source| source >= bound),
        Shuffle::Down => lane + offset,
        Shuffle::Butterfly => lane ^ offset,
        Shuffle::Index => lane & segment | offset & !segment,
    };
    (source <= bound).then_some(source)
}

fn reduce(reduction: Reduction, a: i64, b: i64) -> i64 {
    match reduction {
        Reduction::Add => a.wrapping_add(b),
        Reduction::Min => a.min(b),
        Reduction::Max => a.max(b),
        Reduction::And => a & b,
        Reduction::Or => a | b,
        Reduction::Xor => a ^ b,
    }
}
