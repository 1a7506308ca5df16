//! The handles of textures and surfaces: in registers, and in the variables that PTX calls references.

use super::Checked;
use super::body::Body;
use super::scope::Binding;
use crate::diagnostic::Diagnostic;
use crate::ptx::{Access, Op, Opaque, Operand, Ordering, Type, Value, VariableId};
use crate::span::Span;
use crate::syntax;

impl Body<'_> {
    /// A register, or a reference of this kind.
    pub fn handle(&mut self, operand: &syntax::Operand, kind: Opaque) -> Checked<Operand> {
        match operand.as_name().map(|name| self.lookup(name)).transpose()? {
            Some(Binding::Reference(variable, own)) if own == kind => {
                Ok(self.bound_to(variable, operand.span))
            }
            Some(Binding::Register(_)) => self.source(operand, Type::U64),
            _ => Err(Diagnostic::invalid(
                operand.span,
                format!("expected a `{}`, or a `.u64` register", kind.name()),
            )),
        }
    }

    /// Loads the handle that a reference holds, which is what its name stands for.
    pub fn bound_to(&mut self, reference: VariableId, used_at: Span) -> Operand {
        self.uses.faults.extend(self.program.missing_variable(reference, used_at));
        let access = Access::new(self.program.module.variables[reference].space, Type::U64, Ordering::Weak);
        let (result, handle) = self.temporary(Type::U64);
        let address = Operand { ty: Type::U64, value: Value::Address(reference, 0) };
        self.emit(Op::Load(access), vec![result], vec![address]);
        handle
    }
}
