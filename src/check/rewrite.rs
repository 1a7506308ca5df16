//! Emits the simpler instructions that stand for one of PTX's, where the engines need no operation of their own.

use super::body::Body;
use crate::ptx::{
    BitOp, ClusterOp, ClusterRegister, Comparison, Compute, Conversion, Destination, IntegerOp,
};
use crate::ptx::{FloatModifiers, FloatOp, Precision};
use crate::ptx::{LabelId, Op, Operand, Relation, Rounding, Space, Special, Type, Value};

pub fn single(value: f32) -> Operand {
    Operand::literal(Type::F32, value.to_bits().into())
}

impl Body<'_> {
    /// The result and the literal have the type of `a`.
    pub fn bits(&mut self, op: BitOp, a: Operand, literal: u64) -> Operand {
        let ty = if matches!(op, BitOp::Shl | BitOp::Shr) { Type::U32 } else { a.ty };
        self.compute(Compute::Bits(op, a.ty), a.ty, vec![a, Operand::literal(ty, literal)])
    }

    /// The result has the type of `a`.
    pub fn integer(&mut self, op: IntegerOp, a: Operand, b: Operand) -> Operand {
        self.compute(Compute::Integer(op, a.ty), a.ty, vec![a, b])
    }

    /// Of two `.f32` values.
    pub fn float(&mut self, op: FloatOp, rounding: Rounding, a: Operand, b: Operand) -> Operand {
        let modifiers = FloatModifiers { precision: Precision::Rounded(rounding), ..Default::default() };
        self.compute(Compute::Float(op, Type::F32, modifiers), Type::F32, vec![a, b])
    }

    /// False if an operand is NaN.
    pub fn compare(&mut self, relation: Relation, a: Operand, b: Operand) -> Operand {
        let (result, value) = self.temporary(Type::Pred);
        let comparison = Comparison { relation, unordered: false, combine: None, ftz: false };
        let results = vec![result, Destination { register: None, ..result }];
        self.emit(Op::Compute(Compute::SetPredicate(comparison)), results, vec![a, b]);
        value
    }

    /// `a` where `condition` holds, and else the literal.
    pub fn select(&mut self, condition: Operand, a: Operand, literal: u64) -> Operand {
        self.compute(Compute::Select, a.ty, vec![a, Operand::literal(a.ty, literal), condition])
    }

    pub fn convert(&mut self, to: Type, rounding: Option<Rounding>, a: Operand) -> Operand {
        self.compute(Compute::Convert(Conversion::new(to, a.ty, rounding)), to, vec![a])
    }

    /// The low and the high half.
    pub fn halves(&mut self, ty: Type, pair: Operand) -> [Operand; 2] {
        let [(low, low_value), (high, high_value)] = [(); 2].map(|()| self.temporary(ty));
        self.emit(Op::Compute(Compute::Unpack), vec![low, high], vec![pair]);
        [low_value, high_value]
    }

    /// Copies the guard, for what comes [afterwards](Body::afterwards): the instruction may overwrite it.
    pub fn keep_guard(&mut self) {
        if let Some(guard) = self.guard.take() {
            self.guard = Some(self.compute(Compute::Move, Type::Pred, vec![guard]));
        }
    }

    /// Repeats what `build` emits for each multiple of `step` below `end`, which is a `.u32`.
    pub fn repeat(&mut self, step: u64, end: Operand, build: impl FnOnce(&mut Self, Operand)) {
        let (guard, done) = (self.guard.take(), self.function.labels.push(0));
        if let Some(guard) = guard {
            self.branch_unless(guard, done);
        }
        let (counter, value) = self.temporary(Type::U32);
        self.emit(Op::Compute(Compute::Move), vec![counter], vec![Operand::literal(Type::U32, 0)]);
        let head = self.function.labels.push(self.function.body.len());
        let has_more = self.compare(Relation::Lt, value, end);
        self.branch_unless(has_more, done);
        build(self, value);
        let add = Compute::Integer(IntegerOp::Add { saturate: false }, Type::U32);
        self.emit(Op::Compute(add), vec![counter], vec![value, Operand::literal(Type::U32, step)]);
        self.emit(Op::Branch(head), Vec::new(), Vec::new());
        self.function.labels[done] = self.function.body.len();
        self.guard = guard;
    }

    /// Repeats what `build` emits for each block of the cluster that has its bit in `blocks`. It gets each of
    /// `addresses`, which are in `space`, at the same offset in that block.
    pub fn multicast<const N: usize>(
        &mut self,
        blocks: Operand,
        space: Space,
        addresses: [Operand; N],
        build: impl FnOnce(&mut Self, [Operand; N]),
    ) {
        let count = Value::Special(Special::Cluster(ClusterRegister::Blocks));
        self.repeat(1, Operand { ty: Type::U32, value: count }, |body, rank| {
            let shifted = body.compute(Compute::Bits(BitOp::Shr, Type::B32), Type::B32, vec![blocks, rank]);
            let bit = body.bits(BitOp::And, shifted, 1);
            body.guard = Some(body.compare(Relation::Ne, bit, Operand::literal(Type::B32, 0)));
            let mapped = addresses.map(|address| {
                let (result, value) = body.temporary(address.ty);
                body.emit(Op::Cluster(ClusterOp::Map(space)), vec![result], vec![address, rank]);
                value
            });
            build(body, mapped);
            body.guard = None;
        });
    }

    fn branch_unless(&mut self, condition: Operand, target: LabelId) {
        self.guard = Some(self.compute(Compute::Bits(BitOp::Not, Type::Pred), Type::Pred, vec![condition]));
        self.emit(Op::Branch(target), Vec::new(), Vec::new());
        self.guard = None;
    }
}
