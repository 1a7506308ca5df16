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

    /// Whether the first operand of a cut, which is the members of a warp operation, is known to be all lanes.
    pub fn names_whole_warp(&self, cut: Value) -> bool {
        self[cut].args.first().is_some_and(|&members| self.as_constant(members) == Some(u32::MAX.into()))
    }
}
