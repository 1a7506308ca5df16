//! Where instructions came from in the source that was compiled to PTX, as `.loc` tells it.

use crate::span::Span;
use cranelift_entity::{PrimaryMap, entity_impl};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OriginId(u32);
entity_impl!(OriginId, "origin");

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub file: Arc<str>,
    /// Zero for code that belongs to no line.
    pub line: u32,
    pub column: u32,
    pub inlined: Option<Inlined>,
}

/// A call that the producer of the PTX has inlined.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inlined {
    /// The callee's name, which may be mangled.
    pub function: Option<Arc<str>>,
    /// Always less than the origin's own number, so a chain of calls ends.
    pub call: OriginId,
}

#[derive(Clone, Debug, Default)]
pub struct Origins {
    pub all: PrimaryMap<OriginId, Origin>,
    /// The origin of the text from each [`Span`] offset on, in order.
    pub marks: Vec<(u32, Option<OriginId>)>,
}

impl Origins {
    /// The origin of the instruction at `span`, then each call that it was inlined at, outwards.
    pub fn of(&self, span: Span) -> impl Iterator<Item = &Origin> {
        let marks = &self.marks[..self.marks.partition_point(|mark| mark.0 <= span.start)];
        let innermost = marks.last().and_then(|mark| mark.1).map(|id| &self.all[id]);
        std::iter::successors(innermost, |origin| Some(&self.all[origin.inlined.as_ref()?.call]))
    }
}
