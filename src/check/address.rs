//! Addresses: in brackets, and as the values of variables' and functions' names.

use super::Checked;
use super::body::Body;
use super::operand::literal;
use super::scope::Binding;
use crate::diagnostic::Diagnostic;
use crate::ptx::{Compute, IntegerOp, Operand, Product, Space, Type, Value, VariableId};
use crate::span::Span;
use crate::syntax::{self, Expression, Word};

/// `base + offset` in `space`.
#[derive(Clone, Copy)]
pub struct Address {
    /// As the checked module has it: [`Space::Local`] for a `.param` that is not a kernel's parameter.
    pub space: Space,
    pub base: Operand,
    pub offset: i64,
}

impl Address {
    /// The base and the offset as one operand.
    pub fn operand(self) -> Operand {
        let Self { base: Operand { ty, value }, offset, .. } = self;
        let value = match value {
            _ if offset == 0 => value,
            Value::Register(register) => Value::RegisterPlus(register, offset),
            Value::Address(variable, start) => Value::Address(variable, start.wrapping_add(offset)),
            Value::GenericAddress(variable, start) => {
                Value::GenericAddress(variable, start.wrapping_add(offset))
            }
            Value::Literal(start) => {
                Value::Literal(start.wrapping_add_signed(offset) & u64::MAX >> (64 - ty.bits()))
            }
            _ => unreachable!("a base is a register, a variable or a number"),
        };
        Operand { ty, value }
    }
}

impl Body<'_> {
    /// `[base + offset]` or `array[index]`, in the space that the instruction names.
    pub fn address(&mut self, operand: &syntax::Operand, space: Space) -> Checked<Address> {
        let parts = match &operand.expression {
            Expression::Address(parts) if parts.len() == 1 => parts[0].base_and_offset(),
            Expression::Element(..) => (operand, 0),
            _ => {
                return Err(Diagnostic::invalid(
                    operand.span,
                    "expected an address in brackets, such as `[%rd1+4]`",
                ));
            }
        };
        self.address_from(parts, space)
    }

    /// The same, from what is in the brackets.
    pub fn address_from(
        &mut self,
        (base, offset): (&syntax::Operand, i64),
        space: Space,
    ) -> Checked<Address> {
        let ty = if matches!(space, Space::Generic | Space::Global) { Type::U64 } else { Type::U32 };
        if let Some(variable) = self.variable_in(base)? {
            let value = self.address_in(variable, space, base)?;
            let space =
                if space == Space::Generic { space } else { self.program.module.variables[variable].space };
            return Ok(Address { space, base: Operand { ty, value }, offset });
        }
        let value = match base.expression {
            Expression::Constant(constant) => Value::Literal(literal(constant, ty, base.span)?),
            _ => {
                let register = self.integer_register(base)?;
                if register.ty.bits() < ty.bits() && ty == Type::U64 {
                    return Err(narrow_addressing(base.span));
                }
                register.value
            }
        };
        let space = if space == Space::Param && !self.is_kernel() { Space::Local } else { space };
        Ok(Address { space, base: Operand { ty, value }, offset })
    }

    /// The value of a variable's or a function's name, or of `array[index]`.
    pub fn address_of(&mut self, operand: &syntax::Operand, ty: Type) -> Checked<Value> {
        if ty.is_float() || ty.bits() < 16 {
            return Err(Diagnostic::invalid(operand.span, format!("an address cannot be used as `{ty}`")));
        }
        if let Some(variable) = self.variable_in(operand)? {
            let space = self.program.variables[variable].declared_space;
            if space == Space::Global && ty.bits() < 64 {
                return Err(narrow_addressing(operand.span));
            }
            return self.address_in(variable, space, operand);
        }
        let Some(Ok(Binding::Function(function))) = operand.as_name().map(|name| self.lookup(name)) else {
            return Err(Diagnostic::invalid(operand.span, "expected the name of a variable or a function"));
        };
        if self.program.functions[function].is_kernel {
            self.uses.kernels.push(function);
            self.uses.faults.extend(self.program.missing_function(function, operand.span));
        }
        self.program.take_address(function);
        Ok(Value::Function(function))
    }

    /// The variable that `name` or `name[index]` refers to. It is then in use.
    pub fn variable_in(&mut self, operand: &syntax::Operand) -> Checked<Option<VariableId>> {
        let name = match operand.expression {
            Expression::Element(text, _) => Word { text, span: operand.span },
            _ if let Some(name) = operand.as_name() => name,
            _ => return Ok(None),
        };
        let variable = match self.scope.find(name)? {
            Some(Binding::Variable(variable)) => variable,
            _ if operand.as_name().is_some() => return Ok(None),
            _ => {
                return self
                    .lookup(name)
                    .and(Err(Diagnostic::invalid(name.span, format!("`{name}` is not an array"))));
            }
        };
        self.uses.faults.extend(self.program.missing_variable(variable, name.span));
        if self.program.module.variables[variable].space == Space::Shared {
            self.uses.shared.push(variable);
        }
        Ok(Some(variable))
    }

    /// The address in `space` of `operand`, which is `variable` or an element of it.
    pub fn address_in(
        &mut self,
        variable: VariableId,
        space: Space,
        operand: &syntax::Operand,
    ) -> Checked<Value> {
        let facts = &self.program.variables[variable];
        let (declared, stride) = (facts.declared_space, facts.element_size);
        let own = &self.program.module.variables[variable];
        if ![Space::Generic, declared, own.space].contains(&space) {
            let message = format!("`{}` is in `{declared}`, but the instruction names `{space}`", own.name);
            return Err(Diagnostic::invalid(operand.span, message).with_related(own.span, "declared here"));
        }
        let at = |index: i64| {
            let offset = index.wrapping_mul(stride as i64);
            if space == Space::Generic {
                Value::GenericAddress(variable, offset)
            } else {
                Value::Address(variable, offset)
            }
        };
        let Expression::Element(_, index) = &operand.expression else { return Ok(at(0)) };
        if let Expression::Constant(constant) = index.expression {
            return Ok(at(literal(constant, Type::S64, index.span)? as i64));
        }
        let (register, constant) = index.base_and_offset();
        let register = self.integer_register(register)?;
        let (part, ty) =
            if register.ty.bits() == 64 { (Product::Low, Type::S64) } else { (Product::Wide, Type::S32) };
        let start = Operand { ty: Type::S64, value: at(constant) };
        let scale = Compute::Integer(IntegerOp::Mad { part, saturate: false }, ty);
        Ok(self
            .compute(scale, Type::S64, vec![Operand { ty, ..register }, Operand::literal(ty, stride), start])
            .value)
    }

    /// A register that holds an address or an index, with its declared type.
    pub fn integer_register(&mut self, operand: &syntax::Operand) -> Checked<Operand> {
        let Expression::Symbol(symbol) = operand.expression else {
            return Err(Diagnostic::invalid(operand.span, "expected a register"));
        };
        let (register, ty) = self.any_register(symbol, operand.span)?;
        if !(ty.is_integer() || ty.is_untyped()) || ty == Type::B128 {
            let message = format!("`{symbol}` is `{ty}`, but an address must be an integer");
            return Err(Diagnostic::invalid(operand.span, message));
        }
        Ok(Operand { ty, value: Value::Register(register) })
    }
}

pub fn narrow_addressing(span: Span) -> Diagnostic {
    Diagnostic::unsupported(span, "32-bit addressing is not supported")
        .with_help("global and generic addresses are host pointers: compile for a 64-bit host")
}
