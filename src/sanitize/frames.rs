//! What a thread's stack holds.

use smallvec::SmallVec;
use std::ops::Range;

/// The frame of a call, or what an `alloca` gave.
#[derive(Clone)]
pub struct Frame {
    /// Tells it from the frames that had its place earlier. The kernel's is zero.
    pub serial: u32,
    /// Its routine's number, or `None` for an `alloca`.
    pub routine: Option<usize>,
    /// In the local window.
    pub bytes: Range<u64>,
}

/// The frames that are alive, from the kernel's up.
#[derive(Clone, Default)]
pub struct Stack(SmallVec<[Frame; 1]>);

impl Stack {
    pub fn push(&mut self, frame: Frame) {
        self.0.push(frame);
    }

    /// Ends the frames that reach above `top`.
    pub fn cut(&mut self, top: u64) {
        self.0.truncate(self.0.iter().rposition(|frame| frame.bytes.end <= top).map_or(0, |last| last + 1));
    }

    pub fn find(&self, serial: u32) -> Option<&Frame> {
        self.0.iter().rfind(|frame| frame.serial == serial)
    }

    pub fn at(&self, offset: u64) -> Option<&Frame> {
        self.0.iter().rfind(|frame| frame.bytes.contains(&offset))
    }
}
