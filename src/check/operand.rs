//! Checks operands against the types that their instruction gives them.

use super::body::Body;
use super::scope::{Binding, RegisterName};
use super::special::{self, SpecialName};
use super::{Checked, counted};
use crate::diagnostic::Diagnostic;
use crate::ptx::{BitOp, Compute, Destination, IntegerOp, Op, Operand, RegisterId, Special, Type, Value};
use crate::span::Span;
use crate::syntax::{self, Constant, Expression, Symbol, Word};

/// How the size of a register may differ from that of the instruction's type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Exact,
    /// As `ld`, `st` and `cvt` allow.
    Wider,
}

/// What a name in an operand stands for.
enum Named<'a> {
    Declared(Binding<'a>),
    Special(SpecialName),
}

impl<'a> Body<'a> {
    /// A register, a constant or the address of a function, of type `ty`.
    pub fn source(&mut self, operand: &syntax::Operand, ty: Type) -> Checked<Operand> {
        self.fitting_source(operand, ty, Fit::Exact)
    }

    pub fn fitting_source(&mut self, operand: &syntax::Operand, ty: Type, fit: Fit) -> Checked<Operand> {
        let value = match operand.expression {
            Expression::Constant(constant) => Value::Literal(literal(constant, ty, operand.span)?),
            Expression::Symbol(symbol) => match self.named(symbol, operand.span)? {
                Named::Declared(Binding::Function(_)) => self.address_of(operand, ty)?,
                _ => Value::Register(self.scalar_register(symbol, operand.span, ty, fit)?),
            },
            Expression::Not(symbol) if ty == Type::Pred => {
                let span = Span { start: operand.span.end - symbol.name.len() as u32, ..operand.span };
                Value::Not(self.scalar_register(symbol, span, ty, fit)?)
            }
            Expression::Sum(ref base, offset) if ty != Type::Pred && !ty.is_float() => {
                let fit = if self.as_register(base).is_some() { fit } else { Fit::Exact };
                match self.move_source(base, ty, fit)?.value {
                    Value::Register(register) => Value::RegisterPlus(register, offset),
                    Value::Address(variable, start) => Value::Address(variable, start.wrapping_add(offset)),
                    _ => {
                        return Err(Diagnostic::invalid(
                            base.span,
                            "only a register or a variable can have an offset",
                        ));
                    }
                }
            }
            _ => {
                return Err(Diagnostic::invalid(
                    operand.span,
                    format!("expected a `{ty}` register or constant"),
                ));
            }
        };
        Ok(Operand { ty, value })
    }

    /// A source that may also be a special register, or where the fit is exact, the address of a variable.
    pub fn move_source(&mut self, operand: &syntax::Operand, ty: Type, fit: Fit) -> Checked<Operand> {
        let value = match operand.expression {
            Expression::Symbol(symbol) => match self.named(symbol, operand.span)? {
                Named::Special(special) => {
                    check_special_width(special, symbol, operand.span, ty, fit)?;
                    let value = special.value(component(
                        symbol,
                        if special.is_vector() { 4 } else { 1 },
                        operand.span,
                    )?);
                    if !special.reserves_shared() {
                        return Ok(Operand { ty, value });
                    }
                    self.uses.reserved_shared = true;
                    let terms = [Value::Special(Special::SharedStart), value]
                        .map(|value| Operand { ty: Type::U32, value });
                    let add = Compute::Integer(IntegerOp::Add { saturate: false }, Type::U32);
                    self.compute(add, Type::U32, terms.into()).value
                }
                Named::Declared(Binding::Variable(_)) if fit == Fit::Exact => self.address_of(operand, ty)?,
                Named::Declared(Binding::Reference(variable, _)) if ty.bits() == 64 && !ty.is_float() => {
                    self.bound_to(variable, operand.span).value
                }
                Named::Declared(_) => return self.fitting_source(operand, ty, fit),
            },
            Expression::Element(..) => self.address_of(operand, ty)?,
            _ => return self.fitting_source(operand, ty, fit),
        };
        Ok(Operand { ty, value })
    }

    /// A register of type `ty`.
    pub fn destination(&mut self, operand: &syntax::Operand, ty: Type) -> Checked<Destination> {
        self.fitting_destination(operand, ty, Fit::Exact)
    }

    pub fn fitting_destination(
        &mut self,
        operand: &syntax::Operand,
        ty: Type,
        fit: Fit,
    ) -> Checked<Destination> {
        match operand {
            _ if is_sink(operand) => {
                Err(Diagnostic::invalid(operand.span, "this result cannot be discarded"))
            }
            &syntax::Operand { expression: Expression::Symbol(symbol), span } => {
                let register = self.scalar_register(symbol, span, ty, fit)?;
                if let Some(whole) = self.as_register(operand).filter(|it| it.declared.ty == Type::B128) {
                    let high = self.register(symbol.name, whole, 1);
                    self.extend_afterwards(register, high, ty.is_signed());
                }
                Ok(Destination { ty, register: Some(register) })
            }
            _ => Err(Diagnostic::invalid(operand.span, format!("expected a `{ty}` register for the result"))),
        }
    }

    /// Fills the high half of a `.b128` register, once a narrower result is in the low one.
    fn extend_afterwards(&mut self, low: RegisterId, high: RegisterId, signed: bool) {
        let ty = if signed { Type::S64 } else { Type::U64 };
        let sources = vec![Operand { ty, value: Value::Register(low) }, Operand::literal(Type::U32, 64)];
        let shift = Op::Compute(Compute::Bits(BitOp::Shr, ty));
        self.afterwards.push((shift, vec![Destination { ty, register: Some(high) }], sources));
    }

    pub fn destination_or_sink(
        &mut self,
        operand: &syntax::Operand,
        ty: Type,
        fit: Fit,
    ) -> Checked<Destination> {
        if is_sink(operand) {
            Ok(Destination { ty, register: None })
        } else {
            self.fitting_destination(operand, ty, fit)
        }
    }

    /// `count` elements: a scalar if that is 1, else a list in braces or a vector register.
    pub fn sources(
        &mut self,
        operand: &syntax::Operand,
        ty: Type,
        count: usize,
        fit: Fit,
    ) -> Checked<Vec<Operand>> {
        let operand = unwrapped(operand);
        match operand.expression {
            Expression::Constant(constant) if ty == Type::B128 && count == 1 => {
                let low = literal(constant, Type::U64, operand.span)?;
                Ok([low, 0].map(|half| Operand::literal(Type::B64, half)).into())
            }
            _ if count == 1 && ty != Type::B128 => Ok(vec![self.fitting_source(operand, ty, fit)?]),
            Expression::Vector(ref elements) if ty != Type::B128 => {
                check_length(elements.len(), count, operand.span)?;
                elements.iter().map(|element| self.move_source(element, ty, fit)).collect()
            }
            Expression::Symbol(symbol @ Symbol { selector: None, .. })
                if let Named::Special(special) = self.named(symbol, operand.span)? =>
            {
                check_special_width(special, symbol, operand.span, ty, fit)?;
                check_length(if special.is_vector() { 4 } else { 1 }, count, operand.span)?;
                Ok((0..count).map(|component| Operand { ty, value: special.value(component) }).collect())
            }
            _ => {
                let pieces = self.whole_register(operand, ty, count, fit)?;
                Ok(pieces.into_iter().map(|(ty, it)| Operand { ty, value: Value::Register(it) }).collect())
            }
        }
    }

    /// Like [`Self::sources`]. The elements of a list may be sinks.
    pub fn destinations(
        &mut self,
        operand: &syntax::Operand,
        ty: Type,
        count: usize,
        fit: Fit,
    ) -> Checked<Vec<Destination>> {
        match &operand.expression {
            _ if count == 1 && ty != Type::B128 => {
                Ok(vec![self.fitting_destination(unwrapped(operand), ty, fit)?])
            }
            Expression::Vector(elements) if ty != Type::B128 => {
                check_length(elements.len(), count, operand.span)?;
                elements.iter().map(|element| self.destination_or_sink(element, ty, fit)).collect()
            }
            _ => {
                let pieces = self.whole_register(operand, ty, count, fit)?;
                Ok(pieces.into_iter().map(|(ty, it)| Destination { ty, register: Some(it) }).collect())
            }
        }
    }

    /// How many elements an operand has.
    pub fn length(&self, operand: &syntax::Operand) -> usize {
        match &operand.expression {
            Expression::Vector(elements) => elements.len(),
            _ => self.as_register(operand).map_or(1, |register| register.declared.lanes as usize),
        }
    }

    /// The register that an operand names as a whole, if it does.
    pub fn as_register(&self, operand: &syntax::Operand) -> Option<RegisterName> {
        match self.scope.find(operand.as_name()?) {
            Ok(Some(Binding::Register(register))) => Some(register),
            _ => None,
        }
    }

    /// An integer constant that is at most `max`.
    pub fn immediate(&self, operand: &syntax::Operand, max: u64) -> Checked<u64> {
        let value = match operand.expression {
            Expression::Constant(constant) => constant.integer().filter(|&value| value <= max),
            _ => None,
        };
        value.ok_or_else(|| Diagnostic::invalid(operand.span, format!("expected a constant from 0 to {max}")))
    }

    /// A scalar register or a component of a vector, of whatever type it has.
    pub fn any_register(&mut self, symbol: Symbol, span: Span) -> Checked<(RegisterId, Type)> {
        let register = self.register_name(symbol, span)?;
        let component = component(symbol, register.declared.lanes as usize, span)?;
        Ok((self.register(symbol.name, register, component), register.declared.ty))
    }

    fn scalar_register(&mut self, symbol: Symbol, span: Span, ty: Type, fit: Fit) -> Checked<RegisterId> {
        let (register, declared) = self.any_register(symbol, span)?;
        check_type(declared, symbol, span, ty, fit)?;
        Ok(register)
    }

    /// The scalars of a vector or `.b128` register, each with the type that it is used as.
    fn whole_register(
        &mut self,
        operand: &syntax::Operand,
        ty: Type,
        count: usize,
        fit: Fit,
    ) -> Checked<Vec<(Type, RegisterId)>> {
        let syntax::Operand { expression: Expression::Symbol(symbol @ Symbol { selector: None, .. }), span } =
            *unwrapped(operand)
        else {
            let what = if count > 1 {
                format!("a vector of {count} elements")
            } else {
                format!("a `{ty}` register")
            };
            return Err(Diagnostic::invalid(operand.span, format!("expected {what}")));
        };
        let register = self.register_name(symbol, span)?;
        check_length(register.declared.lanes as usize, count, span)?;
        check_type(register.declared.ty, symbol, span, ty, fit)?;
        let (ty, count) = if ty == Type::B128 { (Type::B64, 2) } else { (ty, count) };
        Ok((0..count).map(|piece| (ty, self.register(symbol.name, register, piece))).collect())
    }

    fn register_name(&self, symbol: Symbol, span: Span) -> Checked<RegisterName> {
        let name = symbol.name;
        let error = |what: &str| {
            Diagnostic::invalid(span, format!("`{name}` is {what}, but a register is needed here"))
        };
        match self.named(symbol, span)? {
            Named::Declared(Binding::Register(register)) => Ok(register),
            Named::Special(_) => {
                Err(error("a special register").with_help("only `mov` and `cvt` can read it"))
            }
            Named::Declared(Binding::Variable(_)) => {
                Err(error("a variable in memory")
                    .with_help("`ld` reads its value, and `mov` takes its address"))
            }
            Named::Declared(Binding::Reference(..)) => {
                Err(error("a reference").with_help("`mov.u64` gives its handle"))
            }
            Named::Declared(Binding::Function(_)) => Err(error("a function")),
            Named::Declared(_) => Err(error("a label")),
        }
    }

    fn named(&self, symbol: Symbol, span: Span) -> Checked<Named<'a>> {
        let name = Word { text: symbol.name, span };
        match self.scope.find(name)? {
            Some(binding) => Ok(Named::Declared(binding)),
            None if let Some(special) = special::find(symbol.name) => Ok(Named::Special(special)),
            None => self.lookup(name).map(Named::Declared),
        }
    }
}

pub fn is_sink(operand: &syntax::Operand) -> bool {
    operand.as_name().is_some_and(|name| name.text == "_")
}

/// The bits of `constant` as a value of type `ty`.
pub fn literal(constant: Constant, ty: Type, span: Span) -> Checked<u64> {
    let message = match (constant, constant.integer(), ty) {
        (_, Some(value), Type::Pred) => return Ok((value != 0).into()),
        (_, Some(value), _) if !ty.is_float() => return Ok(value & (u64::MAX >> (64 - ty.bits().min(64)))),
        // As in NVIDIA's assembler, `0f` gives exact bits even to an `.f64`.
        (Constant::Single(bits), _, Type::F32 | Type::B32 | Type::F64) => return Ok(bits.into()),
        (Constant::Double(value), _, Type::F32) => return Ok((value as f32).to_bits().into()),
        (Constant::Double(value), _, Type::F64 | Type::B64) => return Ok(value.to_bits()),
        (_, Some(value), Type::F32 | Type::F64) => {
            let error = Diagnostic::invalid(span, format!("an integer cannot be used as `{ty}`"));
            return Err(error.with_help(format!("did you mean `{}.0`?", value as i64)));
        }
        _ if ty.is_float() => format!("a `{ty}` value cannot be written as a constant"),
        _ => format!("this floating-point number cannot be used as `{ty}`"),
    };
    Err(Diagnostic::invalid(span, message))
}

/// Where a vector could stand, `{a}` stands for `a`.
pub fn unwrapped<'o, 's>(operand: &'o syntax::Operand<'s>) -> &'o syntax::Operand<'s> {
    match &operand.expression {
        Expression::Vector(elements) if elements.len() == 1 => &elements[0],
        _ => operand,
    }
}

/// Which of a register's `lanes` a symbol selects.
fn component(symbol: Symbol, lanes: usize, span: Span) -> Checked<usize> {
    let name = symbol.name;
    let message = match symbol.selector {
        None if lanes == 1 => return Ok(0),
        None => format!("`{name}` is a vector, but a scalar such as `{name}.x` is needed here"),
        Some(selector) => {
            let names = [["x", "r"], ["y", "g"], ["z", "b"], ["w", "a"]];
            match names[..lanes].iter().position(|names| names.contains(&selector)) {
                Some(component) if lanes > 1 => return Ok(component),
                _ => format!("`{name}` has no component `.{selector}`"),
            }
        }
    };
    Err(Diagnostic::invalid(span, message))
}

fn check_length(found: usize, expected: usize, span: Span) -> Checked<()> {
    if found == expected {
        return Ok(());
    }
    Err(Diagnostic::invalid(span, format!("expected {}, but this has {found}", counted(expected, "element"))))
}

fn check_type(declared: Type, symbol: Symbol, span: Span, ty: Type, fit: Fit) -> Checked<()> {
    let is_wider = fit == Fit::Wider && ty.bits() < declared.bits() && ty != Type::Pred;
    let same_kind = ty.is_untyped()
        || declared.is_untyped()
        || (ty.is_integer() && (declared.is_integer() || declared == Type::F16x2));
    if declared == ty || (same_kind && (declared.bits() == ty.bits() || is_wider)) {
        return Ok(());
    }
    Err(Diagnostic::invalid(span, format!("`{symbol}` is `{declared}`, but `{ty}` is needed here")))
}

fn check_special_width(special: SpecialName, symbol: Symbol, span: Span, ty: Type, fit: Fit) -> Checked<()> {
    let own = special.widths[special.widths.len() - 1];
    if !ty.is_float() && (special.widths.contains(&ty.bits()) || (fit == Fit::Wider && ty.bits() < own)) {
        return Ok(());
    }
    let own = if own == 1 { ".pred".to_owned() } else { format!(".u{own}") };
    Err(Diagnostic::invalid(span, format!("`{symbol}` is `{own}`, but `{ty}` is needed here")))
}
