//! `call`: direct, through a pointer, and to the runtime.

use super::control::name;
use crate::check::address::narrow_addressing;
use crate::check::declaration::{Formal, Signature, Storage};
use crate::check::decode::Site;
use crate::check::operand::{Fit, is_sink};
use crate::check::scope::Binding;
use crate::check::{Checked, counted, system};
use crate::diagnostic::Diagnostic;
use crate::ptx::{self, Access, Call, Callee, Destination, FunctionId, Op, Ordering, Passed};
use crate::ptx::{Space, Type, Value, VariableId};
use crate::syntax::{Expression, Labelled, Operand, Word};
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Result,
    Argument,
}

/// `call (results), target, (arguments), prototype`, of which only the target is required.
pub fn call(site: &mut Site) -> Checked<Op> {
    let mut rest = site.operands;
    let results = take_list(&mut rest);
    let target = rest.split_off_first().ok_or_else(|| site.invalid("`call` needs a function"))?;
    let arguments = take_list(&mut rest);
    let (callee, signature, is_open) = match rest {
        [] => direct(site, name(target)?)?,
        [prototype] => indirect(site, target, name(prototype)?)?,
        [_, excess, ..] => return Err(Diagnostic::invalid(excess.span, "`call` has too many operands")),
    };
    let (params, omitted) = match signature.params.split_last() {
        Some((last @ Formal { size: None, .. }, fixed)) if fixed.len() == arguments.len() => {
            (fixed, Some(last))
        }
        _ => (&signature.params[..], None),
    };
    let results = pass_all(site, target, results, &signature.results, Side::Result)?;
    let mut arguments = pass_all(site, target, arguments, params, Side::Argument)?;
    if let Some(variadic) = omitted {
        let name = Word { text: "no arguments", span: target.span };
        arguments.push(Passed::Memory(site.body.variadic_arguments(name, variadic.declared)?));
    }
    if is_open {
        site.body.uses.open_calls.push((site.body.function.body.len(), signature.shape()));
    }
    Ok(Op::Call(Box::new(Call { callee, arguments, results })))
}

fn take_list<'s>(operands: &mut &'s [Operand<'s>]) -> &'s [Operand<'s>] {
    let items = match operands.first().map(|first| (first, &first.expression)) {
        Some((_, Expression::List(items))) => items,
        // The parser has taken `(1)` for a constant in parentheses.
        Some((first, Expression::Constant(_))) => std::slice::from_ref(first),
        _ => return &[],
    };
    *operands = &operands[1..];
    items
}

/// The callee, its signature, and whether the callee is still to be filled in.
type Resolved = (Callee, Signature, bool);

fn direct(site: &mut Site, target: Word) -> Checked<Resolved> {
    refuse_optix(site, target)?;
    let function = device_function(site, target)?;
    let facts = &site.body.program.functions[function];
    let signature = facts.signature.clone();
    if let Some(call) = facts.system {
        site.body.uses.device_runtime |= facts.uses.device_runtime;
        return Ok((Callee::System(call), signature, false));
    }
    let Some((_, shape)) = system::find(target.text).filter(|_| !facts.is_defined) else {
        reach(site, function, target);
        return Ok((Callee::Direct(function), signature, false));
    };
    if signature.shape() == shape.map(|sizes| vec![4; sizes.len()]) {
        return Err(narrow_addressing(target.span));
    }
    let declared = site.body.program.module.functions[function].span;
    Err(Diagnostic::invalid(declared, format!("this is not the signature of the system's `{target}`")))
}

/// OptiX's headers call its functions with no declaration, and only OptiX itself defines them.
fn refuse_optix(site: &Site, target: Word) -> Checked<()> {
    let is_defined = || match site.body.scope.find(target) {
        Ok(Some(Binding::Function(id))) => site.body.program.functions[id].is_defined,
        found => !matches!(found, Ok(None)),
    };
    if !["_optix_", "_rt_"].iter().any(|prefix| target.text.starts_with(prefix)) || is_defined() {
        return Ok(());
    }
    let message = format!("OptiX programs are not supported: `{target}` is part of OptiX");
    Err(Diagnostic::unsupported(target.span, message))
}

fn indirect(site: &mut Site, pointer: &Operand, prototype: Word) -> Checked<Resolved> {
    let pointer = site.body.integer_register(pointer)?;
    site.sources.push(ptx::Operand { ty: Type::U64, ..pointer });
    let targets = match site.body.lookup(prototype)? {
        Binding::Table(Labelled::CallPrototype(signature)) => {
            return Ok((Callee::Indirect(Vec::new()), Signature::read(signature)?, true));
        }
        Binding::Table(Labelled::CallTargets(names)) => {
            names.iter().map(|&name| device_function(site, name)).collect::<Checked<_>>()?
        }
        Binding::Variable(table) => site.body.program.variables[table].functions.clone(),
        _ => Vec::new(),
    };
    let fault = |what| Diagnostic::invalid(prototype.span, format!("`{prototype}` {what}"));
    let functions = &site.body.program.functions;
    let first = targets.first().ok_or_else(|| fault("is not a prototype or a list of functions"))?;
    let signature = functions[*first].signature.clone();
    let shape = signature.shape();
    if targets
        .iter()
        .any(|&target| functions[target].is_kernel || functions[target].signature.shape() != shape)
    {
        return Err(fault("must list device functions that all have one signature"));
    }
    let mut targets: Vec<_> = targets;
    targets.sort_unstable();
    targets.dedup();
    for &target in &targets {
        reach(site, target, prototype);
    }
    Ok((Callee::Indirect(targets), signature, false))
}

fn device_function(site: &Site, name: Word) -> Checked<FunctionId> {
    let fault = |what| Diagnostic::invalid(name.span, format!("`{name}` {what}"));
    match site.body.lookup(name)? {
        Binding::Function(id) if site.body.program.functions[id].is_kernel => {
            Err(fault("is a kernel, so it cannot be called"))
        }
        Binding::Function(id) => Ok(id),
        Binding::Register(_) => {
            Err(fault("is a register: a call through it needs a prototype after the arguments"))
        }
        _ => Err(fault("is not a function")),
    }
}

fn reach(site: &mut Site, function: FunctionId, named: Word) {
    site.body.uses.callees.push(function);
    site.body.uses.faults.extend(site.body.program.missing_function(function, named.span));
}

fn pass_all(
    site: &mut Site,
    target: &Operand,
    operands: &[Operand],
    formals: &[Formal],
    side: Side,
) -> Checked<Vec<Passed>> {
    if operands.len() != formals.len() {
        let expected = counted(formals.len(), if side == Side::Result { "result" } else { "argument" });
        let message = format!("`{target}` has {expected}, but the call has {}", operands.len());
        return Err(Diagnostic::invalid(target.span, message));
    }
    let mut passed = Vec::new();
    for (operand, formal) in operands.iter().zip(formals) {
        let variable = if operand.as_name().is_some() { site.body.variable_in(operand)? } else { None };
        let is_wide = formal.declared.ty == Type::B128 && formal.size == Some(16);
        let in_registers = formal.declared.storage == Storage::Register;
        match variable {
            Some(variable) => {
                check_variable(site, variable, operand, formal)?;
                match formal.declared.pieces().1 {
                    _ if in_registers && is_wide => {
                        passed.extend(pass_as_halves(site, variable, side).map(Passed::Operand));
                    }
                    2.. if in_registers => return Err(mixed(operand)),
                    _ => passed.push(Passed::Memory(variable)),
                }
            }
            None if is_wide && !in_registers => passed.push(pass_in_memory(site, operand, formal, side)?),
            None => passed.extend(pass_value(site, operand, formal, side)?.map(Passed::Operand)),
        }
    }
    Ok(passed)
}

fn mixed(operand: &Operand) -> Diagnostic {
    Diagnostic::invalid(operand.span, "only a scalar can be passed between `.reg` and `.param`")
}

/// A `.b128` scalar is two registers here, so it changes its space before the call or after it.
fn copy_halves(site: &mut Site, variable: VariableId, halves: Halves, side: Side) {
    let access = Access::new(Space::Local, Type::B128, Ordering::Weak);
    let address = ptx::Operand { ty: Type::U32, value: Value::Address(variable, 0) };
    let (op, results, sources) = match halves {
        Halves::Loaded(results) => (Op::Load(access), results, vec![address]),
        Halves::Stored(sources) => (Op::Store(access), Vec::new(), [&[address], &sources[..]].concat()),
    };
    if side == Side::Argument {
        return site.body.emit(op, results, sources);
    }
    site.body.afterwards.push((op, results, sources));
    site.body.keep_guard();
}

enum Halves {
    Loaded(Vec<Destination>),
    Stored(Vec<ptx::Operand>),
}

/// Passes a `.param` variable for a `.b128` register.
fn pass_as_halves(site: &mut Site, variable: VariableId, side: Side) -> Range<usize> {
    let (results, sources): (Vec<_>, Vec<_>) = (0..2).map(|_| site.body.temporary(Type::B64)).unzip();
    if side == Side::Argument {
        copy_halves(site, variable, Halves::Loaded(results), side);
        site.sources.extend(sources);
        site.sources.len() - 2..site.sources.len()
    } else {
        copy_halves(site, variable, Halves::Stored(sources), side);
        site.results.extend(results);
        site.results.len() - 2..site.results.len()
    }
}

/// Passes a `.b128` register for a `.param` variable.
fn pass_in_memory(site: &mut Site, operand: &Operand, formal: &Formal, side: Side) -> Checked<Passed> {
    let name = Word { text: "a `.b128` value", span: operand.span };
    let variable = site.body.program.add_variable(name, Space::Param, formal.declared, 16)?;
    site.body.function.locals.push(variable);
    let halves = match side {
        Side::Argument => Halves::Stored(site.body.sources(operand, Type::B128, 1, Fit::Exact)?),
        Side::Result if is_sink(operand) => return Ok(Passed::Memory(variable)),
        Side::Result => Halves::Loaded(site.body.destinations(operand, Type::B128, 1, Fit::Exact)?),
    };
    copy_halves(site, variable, halves, side);
    Ok(Passed::Memory(variable))
}

fn check_variable(site: &mut Site, variable: VariableId, operand: &Operand, formal: &Formal) -> Checked<()> {
    let (own, facts) =
        (&site.body.program.module.variables[variable], &mut site.body.program.variables[variable]);
    let fault = |what: &str| Diagnostic::invalid(operand.span, format!("`{}` {what}", own.name));
    if (facts.declared_space, own.space) != (Space::Param, Space::Local) {
        return Err(fault(
            "cannot be passed: only registers, constants and the caller's `.param` variables can",
        ));
    }
    if *facts.is_variadic.get_or_insert(formal.size.is_none()) != formal.size.is_none() {
        return Err(fault("is passed as both fixed and variadic arguments, which is not supported")
            .into_unsupported());
    }
    if let Some(size) = formal.size.filter(|&size| size != own.size) {
        let found = counted(own.size as usize, "byte");
        return Err(fault(&format!("has {found}, but the function's parameter has {size}")));
    }
    Ok(())
}

/// Adds to the call's sources or results, and returns the new indices. A vector is passed as its elements.
fn pass_value(site: &mut Site, operand: &Operand, formal: &Formal, side: Side) -> Checked<Range<usize>> {
    let (declared, size) = (formal.declared, formal.size.unwrap_or(0));
    let in_registers = declared.storage == Storage::Register;
    let (ty, count) = match size {
        _ if in_registers || size == declared.ty.bytes().min(8).into() => {
            (declared.ty, declared.lanes as usize)
        }
        1 | 2 | 4 | 8 if site.body.length(operand) == 1 => {
            (Type::untyped(size as u32 * 8).ok_or_else(|| mixed(operand))?, 1)
        }
        _ => return Err(mixed(operand)),
    };
    Ok(if side == Side::Result {
        let (first, (piece, pieces)) =
            (site.results.len(), if in_registers { declared.pieces() } else { (ty, 1) });
        site.results.extend(match is_sink(operand) {
            true => vec![Destination { ty: piece, register: None }; pieces as usize],
            false => site.body.destinations(operand, ty, count, Fit::Exact)?,
        });
        first..site.results.len()
    } else {
        let first = site.sources.len();
        site.sources.extend(site.body.sources(operand, ty, count, Fit::Exact)?);
        first..site.sources.len()
    })
}
