//! The initial values of `.global` and `.const` variables.

use super::declaration::Declared;
use super::operand::literal;
use super::program::Program;
use super::scope::{Binding, Scope};
use super::{Checked, counted};
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::ptx::{Placement, Relocation, Space, Type, VariableId};
use crate::span::Span;
use crate::syntax::{Constant, Declarator, Expression, Operand};

pub fn initialize(
    program: &mut Program,
    scope: &Scope,
    variable: VariableId,
    declared: Declared,
    declarator: &Declarator,
) -> Checked<()> {
    let Some(value) = &declarator.initializer else { return Ok(()) };
    let mut lengths: Vec<u64> = declarator.dimensions.iter().map(|length| length.unwrap_or(0)).collect();
    if let (Some(open @ 0), Expression::Vector(elements)) = (lengths.first_mut(), &value.expression) {
        *open = elements.len() as u64;
    }
    if declared.lanes > 1 {
        lengths.push(u64::from(declared.lanes));
    }
    let size = program.module.variables[variable].size;
    Initializer { program, scope, variable, ty: declared.ty }.fill(value, &lengths, 0, size)
}

struct Initializer<'p, 'a> {
    program: &'p mut Program,
    scope: &'p Scope<'a>,
    variable: VariableId,
    ty: Type,
}

/// A value in an initializer.
enum Datum {
    Bits(u64),
    /// Known only once the module is loaded.
    Address(VariableId, i64),
}

impl Initializer<'_, '_> {
    /// Fills `size` bytes at `offset`, which are an array with dimensions of these `lengths`.
    fn fill(&mut self, value: &Operand, lengths: &[u64], offset: u64, size: u64) -> Checked<()> {
        match (&value.expression, lengths) {
            (Expression::Vector(elements), &[length, ref inner @ ..]) => {
                if let Some(excess) = elements.get(length as usize) {
                    let message = format!(
                        "the initializer has {}, but there is room for {length}",
                        counted(elements.len(), "element")
                    );
                    return Err(Diagnostic::invalid(excess.span, message));
                }
                let stride = size / length.max(1);
                for (index, element) in (0..).zip(elements) {
                    self.fill(element, inner, offset + index * stride, stride)?;
                }
                Ok(())
            }
            (Expression::Vector(_), []) => {
                Err(Diagnostic::invalid(value.span, "expected one value, not a list"))
            }
            (_, []) => self.scalar(value, offset),
            _ => Err(Diagnostic::invalid(value.span, "expected a list of values in braces")),
        }
    }

    fn scalar(&mut self, value: &Operand, offset: u64) -> Checked<()> {
        let (datum, first_byte, size) = match &value.expression {
            &Expression::Constant(constant) => {
                let ty = match (constant, self.ty) {
                    (Constant::Double(_), Type::B32) => Type::F32,
                    (Constant::Single(_), Type::B64) => Type::F64,
                    (_, ty) => ty,
                };
                (Datum::Bits(literal(constant, ty, value.span)?), 0, self.ty.bytes().min(8))
            }
            Expression::Mask(mask, whole) => {
                let byte = (0..8).find(|byte| *mask == 0xff << (8 * byte));
                let byte =
                    byte.ok_or_else(|| Diagnostic::invalid(value.span, "a mask must select one byte"))?;
                (self.datum(whole, false)?, byte, 1)
            }
            _ if self.ty.is_float() || !matches!(self.ty.bits(), 32 | 64) => {
                return Err(Diagnostic::invalid(
                    value.span,
                    format!("an address does not fit in `{}`", self.ty),
                ));
            }
            _ => (self.datum(value, false)?, 0, self.ty.bytes()),
        };
        let variable = &mut self.program.module.variables[self.variable];
        let bits = match datum {
            Datum::Bits(bits) => bits,
            Datum::Address(target, addend) => {
                variable.relocations.push(Relocation {
                    offset,
                    first_byte,
                    size: size as u8,
                    target,
                    addend,
                });
                0
            }
        };
        let filled = variable.bytes.len() as u64;
        if bits == 0 && offset > filled {
            return Ok(());
        }
        let total = self.program.initialized_bytes + (offset - filled) + u64::from(size);
        if total > limits::INITIALIZED_BYTES {
            let limit = limits::INITIALIZED_BYTES >> 20;
            return Err(Diagnostic::unsupported(
                value.span,
                format!("initializers above {limit} MiB in all are not supported"),
            ));
        }
        self.program.initialized_bytes = total;
        variable.bytes.resize(offset as usize, 0);
        variable.bytes.extend(&bits.to_le_bytes()[first_byte.into()..][..size as usize]);
        Ok(())
    }

    fn datum(&mut self, value: &Operand, generic: bool) -> Checked<Datum> {
        let (base, offset) = value.base_and_offset();
        let datum = match &base.expression {
            &Expression::Constant(constant) => Datum::Bits(literal(constant, Type::U64, base.span)?),
            Expression::Generic(inner) => self.datum(inner, true)?,
            _ => self.address(base, generic)?,
        };
        Ok(match datum {
            Datum::Bits(bits) => Datum::Bits(bits.wrapping_add_signed(offset)),
            Datum::Address(target, addend) => Datum::Address(target, addend.wrapping_add(offset)),
        })
    }

    fn address(&mut self, value: &Operand, generic: bool) -> Checked<Datum> {
        let name = value.as_name().ok_or_else(|| not_constant(value.span))?;
        match self.scope.find(name)? {
            Some(Binding::Function(function)) => {
                let table = self.program.take_address(function);
                self.program.variables[self.variable].functions.push(function);
                Ok(Datum::Address(table, function.table_offset() as i64))
            }
            Some(Binding::Variable(id)) if let Some(error) = self.program.missing_variable(id, name.span) => {
                Err(error)
            }
            Some(Binding::Variable(id)) => {
                let target = &self.program.module.variables[id];
                match (target.space, target.placement) {
                    (Space::Const, Placement::Offset(offset)) if !generic => Ok(Datum::Bits(offset.into())),
                    (Space::Const | Space::Global, _) => Ok(Datum::Address(id, 0)),
                    _ => Err(not_constant(value.span)),
                }
            }
            Some(Binding::Reference(..)) => {
                Err(Diagnostic::unsupported(name.span, "references in initializers are not supported"))
            }
            Some(_) => Err(not_constant(value.span)),
            None => Err(self.scope.undeclared(name, self.program.errors.len())),
        }
    }
}

fn not_constant(span: Span) -> Diagnostic {
    Diagnostic::invalid(span, "expected a constant, a function, or a variable in `.global` or `.const`")
}
