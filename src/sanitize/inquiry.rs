//! Tells a read of shared memory that nothing writes from one that came before another warp's write.
//!
//! The second is a race, but its value is used before the write is seen. So the other warps get to run on.

use super::report::Actor;
use std::cell::Cell;

/// The steps that each of the other warps may take, unless it comes to a barrier first.
const STEPS: u32 = 1 << 16;

#[derive(Default)]
pub struct Inquiry {
    /// The step whose undefined value was the block's first finding.
    read: Cell<Option<u32>>,
    has_found_race: Cell<bool>,
    steps_left: Option<u32>,
}

impl Inquiry {
    pub fn note_undefined(&self, reader: Actor) {
        self.read.set(self.read.get().or(Some(reader.pc)));
    }

    pub fn note_race(&self, earlier: Actor) {
        self.has_found_race.set(self.read.get() == Some(earlier.pc));
    }

    pub fn has_found_race(&self) -> bool {
        self.has_found_race.get()
    }

    /// Whether it is worth running another warp.
    pub fn admit_warp(&mut self) -> bool {
        self.steps_left = self.read.get().map(|_| STEPS);
        self.steps_left.is_some()
    }

    /// Whether the running warp may take another step.
    pub fn admit_step(&mut self) -> bool {
        self.steps_left = self.steps_left.map(|steps| steps.saturating_sub(1));
        self.steps_left != Some(0)
    }
}
