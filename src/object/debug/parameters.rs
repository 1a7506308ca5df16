//! The names and types under which a debugger shows a kernel's parameters.

use crate::demangle::{demangle, plain_name};
use crate::ptx::{Contents, Kernel, Module, Variable};
use gimli::{DW_ATE_boolean, DW_ATE_float, DW_ATE_signed, DW_ATE_signed_char, DW_ATE_unsigned, DwAte};

/// A type of C's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Base {
    pub name: &'static str,
    pub encoding: DwAte,
    pub size: u64,
}

const fn base(name: &'static str, encoding: DwAte, size: u64) -> Base {
    Base { name, encoding, size }
}

pub const UNSIGNED: Base = base("unsigned int", DW_ATE_unsigned, 4);
const BYTE: Base = base("unsigned char", DW_ATE_unsigned, 1);

const BASES: [Base; 14] = [
    BYTE,
    base("unsigned short", DW_ATE_unsigned, 2),
    UNSIGNED,
    base("unsigned long", DW_ATE_unsigned, 8),
    base("unsigned long long", DW_ATE_unsigned, 8),
    base("signed char", DW_ATE_signed, 1),
    base("short", DW_ATE_signed, 2),
    base("int", DW_ATE_signed, 4),
    base("long", DW_ATE_signed, 8),
    base("long long", DW_ATE_signed, 8),
    base("float", DW_ATE_float, 4),
    base("double", DW_ATE_float, 8),
    base("char", DW_ATE_signed_char, 1),
    base("bool", DW_ATE_boolean, 1),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Scalar(Base),
    /// `None` is `void`, which also stands for what has no [`Base`].
    Pointer(Option<Base>),
    /// A struct, of whose members nothing is known.
    Array(Base, u64),
}

pub struct Parameter {
    pub name: String,
    pub shape: Shape,
    pub offset: u32,
}

pub fn of(module: &Module, kernel: &Kernel) -> Vec<Parameter> {
    let (symbol, params) = (&module.functions[kernel.function].name, module.kernel_params(kernel));
    let types = source_types(symbol).filter(|types| types.len() == params.len()).unwrap_or_default();
    let parameter = |(index, (id, place)): (usize, (_, ptxaot_runtime::Param))| {
        let variable: &Variable = &module.variables[id];
        let shape = types.get(index).and_then(|text| source_shape(text, variable.size));
        // Compilers put the kernel's name first.
        let name = variable.name.rfind("_param_").map_or(&*variable.name, |at| &variable.name[at + 1..]);
        Parameter {
            name: name.into(),
            shape: shape.unwrap_or_else(|| ptx_shape(variable)),
            offset: place.offset,
        }
    };
    params.enumerate().map(parameter).collect()
}

/// Those that a C++ name has.
fn source_types(symbol: &str) -> Option<Vec<String>> {
    let whole = demangle(symbol)?;
    let list = whole.strip_prefix(&plain_name(symbol))?.strip_prefix('(')?.strip_suffix(')')?;
    let mut depth = 0;
    let separates = |character| {
        depth += i32::from("<([".contains(character)) - i32::from(">)]".contains(character));
        character == ',' && depth == 0
    };
    Some(list.split_terminator(separates).map(str::to_owned).collect())
}

fn source_shape(text: &str, size: u64) -> Option<Shape> {
    let text = text.replace('*', " * ");
    let mut words = Vec::from_iter(
        text.split_whitespace().filter(|word| !["const", "volatile", "restrict"].contains(word)),
    );
    let is_pointer = words.pop_if(|word| *word == "*").is_some();
    let base = BASES.into_iter().find(|base| base.name == words.join(" "));
    match is_pointer {
        true => (size == 8).then_some(Shape::Pointer(base)),
        false => base.filter(|base| base.size == size).map(Shape::Scalar),
    }
}

fn ptx_shape(variable: &Variable) -> Shape {
    let scalar = match variable.contents {
        Contents::Pointer => return Shape::Pointer(None),
        Contents::Scalar(ty) if ty.is_float() => Some(DW_ATE_float),
        Contents::Scalar(ty) => Some(if ty.is_signed() { DW_ATE_signed } else { DW_ATE_unsigned }),
        Contents::Aggregate => None,
    };
    let element = if variable.size.is_multiple_of(UNSIGNED.size) { UNSIGNED } else { BYTE };
    let base = BASES.into_iter().find(|base| Some(base.encoding) == scalar && base.size == variable.size);
    base.map_or(Shape::Array(element, variable.size / element.size), Shape::Scalar)
}

#[cfg(test)]
mod tests {
    use super::{Shape, source_shape, source_types};

    #[test]
    fn types_come_from_the_mangled_name() {
        let types = source_types("_Z1kIfEviPKT_P4PairIilEPPf").unwrap();
        let shown = |(text, size): (&String, u64)| match source_shape(text, size) {
            Some(Shape::Scalar(base)) => base.name.to_owned(),
            Some(Shape::Pointer(base)) => format!("{}*", base.map_or("void", |base| base.name)),
            other => format!("{other:?}"),
        };
        assert_eq!(
            Vec::from_iter(types.iter().zip([4, 8, 8, 8]).map(shown)),
            ["int", "float*", "void*", "void*"]
        );
    }
}
