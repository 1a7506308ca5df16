//! Operations across the lanes of a region whose groups are whole warps.

use super::Vectorizer;
use crate::ir::*;

impl Vectorizer<'_, '_> {
    pub(super) fn ballot(&self, predicate: Value) -> Value {
        self.b.and(self.mask, self.bits(predicate))
    }

    pub(super) fn read_lane(&self, value: Value, lane: Value) -> Value {
        let (b, vector) = (&self.b, self.vector(value));
        let cleared = || vec![self.blend(self.mask, vector, b.constant(Type::B32.vector(), 0))];
        let vector = b.usually(self.is_full(), || vec![vector], cleared)[0];
        if self.shapes.is_uniform(lane) {
            b.extract(vector, self.form(lane))
        } else {
            b.emit(Op::Permute, Type::B32.vector(), &[vector, self.vector(lane)])
        }
    }
}
