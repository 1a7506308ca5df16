//! Prints the checked module, for people to read.

use super::*;
use crate::syntax::commas;
use std::fmt::{self, Display, Formatter};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (id, variable) in self.variables.iter().filter(|(_, it)| it.placement != Placement::Frame) {
            writeln!(f, "{}", self.definition(id))?;
            if !variable.bytes.is_empty() {
                f.write_str("    bytes ")?;
                for byte in &variable.bytes {
                    write!(f, "{byte:02x}")?;
                }
                writeln!(f)?;
            }
            for &Relocation { offset, first_byte, size, target, addend } in &variable.relocations {
                let (target, end) = (&self.variables[target].name, first_byte + size);
                writeln!(f, "    at {offset}: bytes {first_byte}..{end} of generic({target}){addend:+}")?;
            }
        }
        for kernel in &self.kernels {
            let Kernel { function, param_size, static_shared, .. } = *kernel;
            let name = &self.functions[function].name;
            let model = if kernel.lockstep { ", in lockstep" } else { "" };
            writeln!(
                f,
                "\nkernel {name}: {param_size} bytes of parameters, {static_shared} of shared{model}"
            )?;
            for &(variable, offset) in &kernel.shared {
                writeln!(f, "    shared at {offset}: {}", self.variables[variable].name)?;
            }
        }
        for (id, function) in self.functions.iter().filter(|(_, function)| !function.body.is_empty()) {
            write!(f, "\n{id} {}", Listing { module: self, function })?;
        }
        Ok(())
    }
}

impl Module {
    fn definition(&self, id: VariableId) -> String {
        let Variable { name, space, size, align, placement, .. } = &self.variables[id];
        let place =
            if let Placement::Offset(offset) = placement { format!(" at {offset}") } else { String::new() };
        format!("{space} .align {align} {name}[{size}]{place}")
    }
}

struct Listing<'a> {
    module: &'a Module,
    function: &'a Function,
}

impl Listing<'_> {
    fn parameter(&self, parameter: &Parameter) -> &str {
        match *parameter {
            Parameter::Register(register) => &self.function.registers[register].name,
            Parameter::Memory(variable) => &self.module.variables[variable].name,
        }
    }

    fn result(&self, result: &Destination) -> String {
        let name = result.register.map_or("_", |register| &self.function.registers[register].name);
        format!("{name}:{}", result.ty.name())
    }

    fn source(&self, source: &Operand) -> String {
        let register = |id| &self.function.registers[id].name;
        let variable = |id| &self.module.variables[id].name;
        let value = match source.value {
            Value::Register(id) => register(id).clone(),
            Value::RegisterPlus(id, offset) => format!("{}{offset:+}", register(id)),
            Value::Not(id) => format!("!{}", register(id)),
            Value::Literal(bits) => format!("{bits:#x}"),
            Value::Special(special) => format!("{special:?}"),
            Value::Address(id, offset) => format!("&{}{offset:+}", variable(id)),
            Value::GenericAddress(id, offset) => format!("generic({}){offset:+}", variable(id)),
            Value::Function(id) => format!("&{}", self.module.functions[id].name),
        };
        format!("{value}:{}", source.ty.name())
    }
}

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Function { name, params, results, locals, labels, body, .. } = self.function;
        let [params, results] =
            [params, results].map(|list| commas(list.iter().map(|it| self.parameter(it))));
        writeln!(f, "{name}({params}) -> ({results})")?;
        for &local in locals {
            writeln!(f, "    {}", self.module.definition(local))?;
        }
        let mut labels: Vec<_> = labels.iter().map(|(label, &index)| (index, label)).collect();
        labels.sort_unstable();
        let mut labels = labels.into_iter().peekable();
        for (index, Instruction { guard, op, results, sources, .. }) in body.iter().enumerate() {
            while let Some((_, label)) = labels.next_if(|&(target, _)| target == index) {
                writeln!(f, "{label}:")?;
            }
            f.write_str("    ")?;
            if let Some(guard) = guard {
                write!(f, "@{} ", self.source(guard))?;
            }
            if !results.is_empty() {
                write!(f, "{} = ", commas(results.iter().map(|result| self.result(result))))?;
            }
            match op {
                Op::Compute(compute) => write!(f, "{compute:?}")?,
                _ => write!(f, "{op:?}")?,
            }
            let space = if sources.is_empty() { "" } else { " " };
            writeln!(f, "{space}{}", commas(sources.iter().map(|source| self.source(source))))?;
        }
        Ok(())
    }
}
