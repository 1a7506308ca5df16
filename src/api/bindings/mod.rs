//! Typed launch functions for an object's kernels, as C or Rust source.
//!
//! Callers compile against these signatures, so the rules that choose a name or a type never change.

mod c;
mod rust;

pub use c::Header;
pub use rust::Source;

use crate::ptx::{self, Contents, Op, Operand, Space, Type, Value, VariableId};
use rustc_hash::FxHashSet;

pub struct Launcher<'a> {
    /// The PTX (mangled) name.
    kernel: &'a str,
    /// An identifier that no other launcher of the object has.
    function: String,
    params: Vec<HostType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum HostType {
    Unsigned {
        bits: u32,
    },
    Signed {
        bits: u32,
    },
    F32,
    F64,
    Pointer,
    /// Passed by address: a struct, or bits that may be an integer or a float. To guess would let a C
    /// compiler convert the argument without a word.
    Bytes(u64),
}

pub fn launchers(module: &ptx::Module) -> Vec<Launcher<'_>> {
    let mut taken = FxHashSet::default();
    let launchers = module.kernels.iter().map(|kernel| {
        let entry = &module.functions[kernel.function];
        let mut function = format!("launch_{}", entry.name.replace(['$', '%'], "_"));
        while !taken.insert(function.clone()) {
            function.push('_');
        }
        let addresses = used_as_addresses(entry);
        let params = module
            .kernel_params(kernel)
            .map(|(param, _)| host_type(&module.variables[param], addresses.contains(&param)));
        Launcher { kernel: &entry.name, function, params: params.collect() }
    });
    launchers.collect()
}

fn host_type(param: &ptx::Variable, used_as_address: bool) -> HostType {
    use Type::*;
    match param.contents {
        Contents::Pointer => HostType::Pointer,
        Contents::Scalar(U64 | S64 | B64) if used_as_address => HostType::Pointer,
        Contents::Scalar(ty @ (U8 | U16 | U32 | U64)) => HostType::Unsigned { bits: ty.bits() },
        Contents::Scalar(ty) if ty.is_signed() => HostType::Signed { bits: ty.bits() },
        Contents::Scalar(F32) => HostType::F32,
        Contents::Scalar(F64) => HostType::F64,
        Contents::Scalar(_) | Contents::Aggregate => HostType::Bytes(param.size),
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
