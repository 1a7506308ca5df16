//! The types of a launcher's parameters.

use super::signature::Signature;
use crate::ptx::{self, Contents, Op, Operand, Space, Type, Value, VariableId};
use rustc_hash::FxHashSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostType {
    Unsigned {
        bits: u32,
    },
    Signed {
        bits: u32,
    },
    Builtin(&'static Builtin),
    /// PTX says neither what it points to, nor whether the kernel writes there.
    Address,
    Pointer {
        pointee: &'static Builtin,
        is_const: bool,
    },
    /// Passed by address: a struct, or bits that may be an integer or a float. To guess would let a C
    /// compiler convert the argument without a word.
    Bytes(u64),
}

/// A type of C++ that C and Rust have too.
#[derive(Debug, PartialEq, Eq)]
pub struct Builtin {
    demangled: &'static str,
    size: u64,
    pub c: &'static str,
    pub rust: &'static str,
}

const fn builtin(demangled: &'static str, size: u64, c: &'static str, rust: &'static str) -> Builtin {
    Builtin { demangled, size, c, rust }
}

const VOID: Builtin = builtin("void", 0, "void", "::core::ffi::c_void");
const FLOAT: Builtin = builtin("float", 4, "float", "f32");
const DOUBLE: Builtin = builtin("double", 8, "double", "f64");
const BUILTINS: [Builtin; 14] = [
    builtin("bool", 1, "PTXAOT_BOOL", "bool"),
    builtin("char", 1, "char", "::core::ffi::c_char"),
    builtin("signed char", 1, "signed char", "i8"),
    builtin("unsigned char", 1, "unsigned char", "u8"),
    builtin("short", 2, "short", "i16"),
    builtin("unsigned short", 2, "unsigned short", "u16"),
    builtin("int", 4, "int", "i32"),
    builtin("unsigned int", 4, "unsigned int", "u32"),
    // The host's own `long` may have 32 bits.
    builtin("long", 8, "int64_t", "i64"),
    builtin("unsigned long", 8, "uint64_t", "u64"),
    builtin("long long", 8, "long long", "i64"),
    builtin("unsigned long long", 8, "unsigned long long", "u64"),
    FLOAT,
    DOUBLE,
];

/// What the PTX alone says.
pub fn from_ptx(module: &ptx::Module, kernel: &ptx::Kernel) -> Vec<HostType> {
    let addresses = used_as_addresses(&module.functions[kernel.function]);
    let params = module.kernel_params(kernel);
    params.map(|(param, _)| ptx_type(&module.variables[param], addresses.contains(&param))).collect()
}

/// The types in the signature where the PTX bears them out, and elsewhere the PTX's.
pub fn from_source(module: &ptx::Module, kernel: &ptx::Kernel, signature: &Signature) -> Vec<HostType> {
    let mut types = from_ptx(module, kernel);
    let written = signature.param_types();
    if written.len() == types.len() {
        for ((ty, written), (param, _)) in types.iter_mut().zip(written).zip(module.kernel_params(kernel)) {
            let param = &module.variables[param];
            *ty = source_type(written).filter(|ty| agrees(*ty, param)).unwrap_or(*ty);
        }
    }
    types
}

fn ptx_type(param: &ptx::Variable, used_as_address: bool) -> HostType {
    use Type::*;
    match param.contents {
        Contents::Pointer => HostType::Address,
        Contents::Scalar(U64 | S64 | B64) if used_as_address => HostType::Address,
        Contents::Scalar(ty @ (U8 | U16 | U32 | U64)) => HostType::Unsigned { bits: ty.bits() },
        Contents::Scalar(ty) if ty.is_signed() => HostType::Signed { bits: ty.bits() },
        Contents::Scalar(F32) => HostType::Builtin(&FLOAT),
        Contents::Scalar(F64) => HostType::Builtin(&DOUBLE),
        Contents::Scalar(_) | Contents::Aggregate => HostType::Bytes(param.size),
    }
}

/// Reads a type as the demangler writes it, with qualifiers last: `float const*`.
fn source_type(written: &str) -> Option<HostType> {
    let find = |name| BUILTINS.iter().find(|builtin| builtin.demangled == name);
    let (ty, _) = unqualified(written);
    match ty.strip_suffix(['*', '&']) {
        None => find(ty).map(HostType::Builtin),
        Some(class) if class.ends_with("::") => None,
        Some(pointee) => {
            let (pointee, is_const) = unqualified(pointee);
            Some(HostType::Pointer { pointee: find(pointee).unwrap_or(&VOID), is_const })
        }
    }
}

/// The type without its qualifiers, and whether one of them is `const`.
fn unqualified(mut ty: &str) -> (&str, bool) {
    let mut is_const = false;
    while let Some((rest, qualifier @ ("const" | "volatile" | "restrict"))) = ty.rsplit_once(' ') {
        is_const |= qualifier == "const";
        ty = rest;
    }
    (ty, is_const)
}

/// Whether a parameter that is so declared can hold the type.
fn agrees(ty: HostType, param: &ptx::Variable) -> bool {
    use Type::*;
    match (ty, param.contents) {
        (HostType::Pointer { .. }, Contents::Pointer | Contents::Scalar(U64 | S64 | B64)) => true,
        (HostType::Builtin(builtin), Contents::Scalar(declared)) if builtin.size == param.size => {
            let is_float = [FLOAT, DOUBLE].contains(builtin);
            match declared {
                B8 | B16 | B32 | B64 => true,
                F32 | F64 => is_float,
                U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64 => !is_float,
                _ => false,
            }
        }
        _ => false,
    }
}

/// The parameters that are loaded straight into a register that is a global or generic address.
fn used_as_addresses(entry: &ptx::Function) -> FxHashSet<VariableId> {
    let is_host_address = |op: &Op| match op {
        Op::FromGeneric(space) => *space == Space::Global,
        Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => {
            matches!(access.space, Space::Global | Space::Generic)
        }
        _ => false,
    };
    let addresses: FxHashSet<_> = (entry.body.iter())
        .filter(|instruction| is_host_address(&instruction.op))
        .filter_map(|instruction| match instruction.sources[0].value {
            Value::Register(register) => Some(register),
            _ => None,
        })
        .collect();
    (entry.body.iter())
        .filter_map(|instruction| {
            match (&instruction.op, &instruction.sources[..], &instruction.results[..]) {
                (Op::Load(_), [Operand { value: Value::Address(param, _), .. }], [result]) => {
                    addresses.contains(&result.register?).then_some(*param)
                }
                _ => None,
            }
        })
        .collect()
}
