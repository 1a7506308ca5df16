//! What the constant operands of a cut say.

use super::{Function, Op, Value};
use ptxaot_runtime::abi::CutKind;
use ptxaot_runtime::abi::matrix::Operation;

impl Function {
    /// What the runtime does at this instruction, if it is a matrix cut.
    pub fn matrix_operation(&self, value: Value) -> Option<Operation> {
        let Op::Meet { kind: CutKind::Matrix, .. } = self[value].op else { return None };
        self.as_constant(self[value].args[0]).map(Operation::decode)
    }

    pub fn is_barrier(&self, value: Value) -> bool {
        use CutKind::*;
        let Op::Meet { kind, .. } = self[value].op else { return false };
        matches!(kind, BarrierSync | BarrierArrive | BarrierPopc | BarrierAnd | BarrierOr)
    }

    /// Whether each thread waits here for the whole block: all name one barrier, and give no count of threads.
    pub fn is_whole_barrier(&self, value: Value) -> bool {
        let (op, args) = (self[value].op, &self[value].args);
        self.is_barrier(value)
            && !matches!(op, Op::Meet { kind: CutKind::BarrierArrive, .. })
            && self.is_literal(args[0])
            && self.as_constant(args[1]) == Some(0)
    }

    /// Whether the first operand of a cut, which is the members of a warp operation, is known to be all lanes.
    pub fn names_whole_warp(&self, cut: Value) -> bool {
        self[cut].args.first().is_some_and(|&members| self.as_constant(members) == Some(u32::MAX.into()))
    }
}
