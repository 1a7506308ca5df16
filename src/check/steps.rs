//! Writes an instruction as several simpler ones, which both engines have.

use super::address::Address;
use super::body::Body;
use crate::ptx::*;

/// A constant of type `.u32`.
pub fn word(value: u32) -> Operand {
    Operand::literal(Type::U32, value.into())
}

pub fn special(special: Special) -> Operand {
    Operand { ty: Type::U32, value: Value::Special(special) }
}

impl Address {
    pub fn access(self, ty: Type, ordering: Ordering) -> Access {
        Access { space: self.space, ty, offset: self.offset, ordering, skips_cache: false }
    }
}

/// Each arithmetic step has the type of its first source.
impl Body<'_> {
    /// Emits `steps` in place of the instruction being checked, and gives what is left for it to do.
    pub fn expand(&mut self, steps: impl FnOnce(&mut Self)) -> Op {
        match self.guard.take() {
            Some(guard) => self.when(guard, steps),
            None => steps(self),
        }
        Op::Nop
    }

    /// Branches around `steps`, so that their temporaries live no longer than they do.
    pub fn when(&mut self, condition: Operand, steps: impl FnOnce(&mut Self)) {
        let (skip, otherwise) = (self.function.labels.push(0), self.bits(BitOp::Not, &[condition]));
        self.branch_if(otherwise, skip);
        steps(self);
        self.function.labels[skip] = self.function.body.len();
    }

    /// Runs `steps` again for as long as the predicate that they give holds.
    pub fn repeat(&mut self, steps: impl FnOnce(&mut Self) -> Operand) {
        let head = self.function.labels.push(self.function.body.len());
        let again = steps(self);
        self.branch_if(again, head);
    }

    /// Runs `steps` for each multiple of `step` below `end`.
    pub fn count(&mut self, end: Operand, step: u32, steps: impl FnOnce(&mut Self, Operand)) {
        let (place, counter) = self.temporary(Type::U32);
        self.assign(place, word(0));
        let any = self.compare(Relation::Lt, counter, end);
        self.when(any, |body| {
            body.repeat(|body| {
                steps(body, counter);
                let next = body.add(counter, word(step));
                body.assign(place, next);
                body.compare(Relation::Lt, counter, end)
            });
        });
    }

    fn branch_if(&mut self, condition: Operand, label: LabelId) {
        self.guard = Some(condition);
        self.emit(Op::Branch(label), Vec::new(), Vec::new());
        self.guard = None;
    }

    /// Emits a step with one result, and returns that.
    pub fn step(&mut self, op: Op, ty: Type, sources: &[Operand]) -> Operand {
        let (result, value) = self.temporary(ty);
        self.emit(op, vec![result], sources.into());
        value
    }

    pub fn assign(&mut self, place: Destination, value: Operand) {
        self.emit(Op::Compute(Compute::Move), vec![place], vec![value]);
    }

    /// Cuts a value to an unsigned type, or extends it with zeros.
    pub fn resize(&mut self, value: Operand, ty: Type) -> Operand {
        let copy = self.compute(Compute::Move, value.ty, vec![value]);
        Operand { ty, ..copy }
    }

    pub fn integer(&mut self, op: IntegerOp, sources: &[Operand]) -> Operand {
        self.compute(Compute::Integer(op, sources[0].ty), sources[0].ty, sources.into())
    }

    pub fn add(&mut self, a: Operand, b: Operand) -> Operand {
        self.integer(IntegerOp::Add { saturate: false }, &[a, b])
    }

    pub fn multiply_add(&mut self, a: Operand, b: Operand, c: Operand) -> Operand {
        self.integer(IntegerOp::Mad { part: Product::Low, saturate: false }, &[a, b, c])
    }

    pub fn bits(&mut self, op: BitOp, sources: &[Operand]) -> Operand {
        self.compute(Compute::Bits(op, sources[0].ty), sources[0].ty, sources.into())
    }

    pub fn mask(&mut self, value: Operand, mask: u64) -> Operand {
        self.bits(BitOp::And, &[value, Operand::literal(value.ty, mask)])
    }

    pub fn compare(&mut self, relation: Relation, a: Operand, b: Operand) -> Operand {
        let comparison = Comparison { relation, unordered: false, combine: None, ftz: false };
        let (result, value) = self.temporary(Type::Pred);
        let results = vec![result, Destination { register: None, ..result }];
        self.emit(Op::Compute(Compute::SetPredicate(comparison)), results, vec![a, b]);
        value
    }

    /// The sum of an address's base and offset.
    pub fn pointer(&mut self, address: Address) -> Operand {
        let ty = address.base.ty;
        self.add(address.base, Operand::literal(ty, address.offset as u64 & (u64::MAX >> (64 - ty.bits()))))
    }
}
