//! Lanes that run together.

use crate::interp::code::Pc;
use crate::interp::lanes::Lanes;
use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Ready,
    /// Ready in the warp's next turn.
    Yielded,
    /// For other lanes of the warp.
    Waiting,
    /// For other warps, at this barrier.
    Arrived(u8),
}

#[derive(Clone, Debug, Default)]
pub struct Path {
    pub lanes: Lanes,
    pub pc: Pc,
    /// The calls that are in progress, outermost first.
    pub callers: Vec<Pc>,
    /// The first row of the innermost activation.
    pub base: usize,
    pub state: State,
}

impl Path {
    /// Moves `lanes` to a path of their own.
    pub fn split(&mut self, lanes: Lanes) -> Self {
        self.lanes -= lanes;
        Self { lanes, ..self.clone() }
    }

    /// A path inside a call is behind one that has come back from it.
    fn progress(&self, other: &Self) -> Ordering {
        self.callers.iter().chain([&self.pc]).cmp(other.callers.iter().chain([&other.pc]))
    }
}

/// A warp's paths, from the one that is furthest behind.
#[derive(Default)]
pub struct Paths(Vec<Path>);

impl Paths {
    /// Merges `path` with one that is at the same place in the same state.
    pub fn insert(&mut self, path: Path) {
        let index = self.0.partition_point(|other| other.progress(&path).is_lt());
        let mut level = self.0[index..].iter_mut().take_while(|other| other.progress(&path).is_eq());
        match level.find(|other| other.state == path.state) {
            Some(twin) => twin.lanes |= path.lanes,
            None => self.0.insert(index, path),
        }
    }

    /// The ready path that is furthest behind, or else furthest ahead.
    #[inline]
    pub fn take_ready(&mut self, ahead: bool) -> Option<Path> {
        let (mut paths, is_ready) = (self.0.iter(), |path: &Path| path.state == State::Ready);
        let index = if ahead { paths.rposition(is_ready) } else { paths.position(is_ready) };
        index.map(|index| self.0.remove(index))
    }

    /// Removes those of `lanes` that are in some one path.
    pub fn take_among(&mut self, lanes: Lanes) -> Option<Path> {
        let index = self.0.iter().position(|path| !(path.lanes & lanes).is_empty())?;
        let path = &mut self.0[index];
        Some(if (path.lanes - lanes).is_empty() {
            self.0.remove(index)
        } else {
            path.split(path.lanes & lanes)
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Path> {
        self.0.iter()
    }

    pub fn any(&self, state: State) -> bool {
        self.iter().any(|path| path.state == state)
    }

    pub fn lanes(&self, test: impl Fn(&Path) -> bool) -> Lanes {
        self.iter().filter(|path| test(path)).fold(Lanes::NONE, |lanes, path| lanes | path.lanes)
    }

    pub fn set_state(&mut self, mut lanes: Lanes, state: State) {
        while let Some(path) = self.take_among(lanes) {
            lanes -= path.lanes;
            self.insert(Path { state, ..path });
        }
    }

    pub fn wake(&mut self) {
        self.set_state(self.lanes(|path| path.state == State::Yielded), State::Ready);
    }
}
