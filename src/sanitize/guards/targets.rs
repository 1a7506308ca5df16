//! Finds the variable that each address comes from, by the rules with which the interpreter's shadows do.

use super::{Reach, Target};
use crate::interp::memory::Intent;
use crate::ptx::matrix::ProductForm;
use crate::ptx::{
    Callee, Compute, Function, Instruction, IntegerOp, Kernel, Matrix, Module, Op, Operand, Parameter,
    Placement, RegisterId, Space, SystemCall, Type, Value, VariableId,
};
use cranelift_entity::SecondaryMap;

/// What a register holds, over all the instructions that write it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Origin {
    #[default]
    Unwritten,
    Plain,
    Pointer(VariableId),
    /// Made from addresses in some other way. It `is_private` if one of them may be in no region.
    Mixed {
        is_private: bool,
    },
}

struct Tracer<'a> {
    module: &'a Module,
    kernel: &'a Kernel,
    origins: SecondaryMap<RegisterId, Origin>,
}

/// For each instruction, the target of its access, unless it has none or is sure to be valid. `None` if that cannot be told
/// of all, or if the function does something that only the interpreter checks.
pub fn of(module: &Module, kernel: &Kernel, function: &Function) -> Option<Vec<Option<Target>>> {
    let mut tracer = Tracer { module, kernel, origins: SecondaryMap::new() };
    tracer.trace(function);
    let returns_pointer = function.results.iter().any(|result| match *result {
        Parameter::Register(register) => tracer.must_stay(tracer.origins[register]),
        Parameter::Memory(_) => false,
    });
    let is_followed = |instruction| is_supported(instruction) && !tracer.loses_pointer(instruction);
    if kernel.cluster.is_used() || returns_pointer || !function.body.iter().all(is_followed) {
        return None;
    }
    let target = |instruction: &Instruction| match Reach::of(instruction) {
        Some(reach) => {
            let base = instruction.sources[0];
            tracer.target(base, reach).map(|target| Some(target).filter(|_| !tracer.is_valid(base, reach)))
        }
        None => Some(None),
    };
    function.body.iter().map(target).collect()
}

fn is_supported(instruction: &Instruction) -> bool {
    use Op::*;
    match &instruction.op {
        Call(call) => !matches!(call.callee, Callee::System(system) if system != SystemCall::AssertFail),
        Matrix(self::Matrix::Product(product)) => !matches!(product.form, ProductForm::Warpgroup { .. }),
        Compute(_) | Load(_) | Store(_) | Atomic(..) | Fence(_) | ToGeneric(_) | FromGeneric(_)
        | InSpace(_) => true,
        Branch(_) | BranchIndexed(_) | Return | Exit | Trap | Sleep | Nop | Barrier { .. } | Warp { .. } => {
            true
        }
        _ => false,
    }
}

impl Tracer<'_> {
    fn trace(&mut self, function: &Function) {
        for parameter in &function.params {
            if let Parameter::Register(register) = *parameter {
                self.origins[register] = Origin::Plain;
            }
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for instruction in &function.body {
                for (index, result) in instruction.results.iter().enumerate() {
                    let Some(register) = result.register else { continue };
                    let joined = self.join(self.origins[register], self.result(instruction, index));
                    changed |= std::mem::replace(&mut self.origins[register], joined) != joined;
                }
            }
        }
    }

    fn origin(&self, operand: Operand) -> Origin {
        match operand.value {
            Value::Register(register) | Value::RegisterPlus(register, _) => self.origins[register],
            Value::Address(variable, _) | Value::GenericAddress(variable, _) => Origin::Pointer(variable),
            _ => Origin::Plain,
        }
    }

    fn result(&self, instruction: &Instruction, index: usize) -> Origin {
        use IntegerOp::{Add, Mad, Sub};
        use Origin::{Plain, Pointer, Unwritten};
        let sources = Vec::from_iter(instruction.sources.iter().map(|&source| self.origin(source)));
        let ty = instruction.results[index].ty;
        let op = match (&instruction.op, &sources[..]) {
            (Op::Compute(Compute::Move), _) => return sources[index],
            (Op::ToGeneric(space), [Plain | Origin::Mixed { .. }]) if is_private(*space) => {
                return Origin::Mixed { is_private: true };
            }
            (Op::ToGeneric(_) | Op::FromGeneric(_), _) => return sources[0],
            (&Op::Compute(op), _) if ty != Type::Pred && !ty.is_float() => op,
            _ => return Plain,
        };
        match (op, &sources[..]) {
            (Compute::Select, &[a, b, _]) => self.join(a, b),
            // An operand that is never written counts as plain, and one that is will be seen again.
            _ if sources.iter().all(|source| matches!(source, Plain | Unwritten)) => {
                if sources.contains(&Unwritten) { Unwritten } else { Plain }
            }
            (
                Compute::Integer(Add { .. }, _),
                &[origin, Plain | Unwritten] | &[Plain | Unwritten, origin],
            )
            | (Compute::Integer(Sub { .. }, _), &[origin, Plain | Unwritten])
            | (Compute::Integer(Mad { .. }, _), &[Plain | Unwritten, Plain | Unwritten, origin])
            | (Compute::Convert(_), &[origin])
                if ty.bits() >= 32 =>
            {
                origin
            }
            (Compute::Integer(Sub { .. }, _), [Pointer(a), Pointer(b)]) if a == b => Plain,
            _ => self.mix(&sources),
        }
    }

    fn join(&self, a: Origin, b: Origin) -> Origin {
        match (a, b) {
            (Origin::Unwritten, origin) | (origin, Origin::Unwritten) => origin,
            _ if a == b => a,
            _ => self.mix(&[a, b]),
        }
    }

    fn mix(&self, origins: &[Origin]) -> Origin {
        Origin::Mixed { is_private: origins.iter().any(|&origin| self.is_private(origin)) }
    }

    fn is_private(&self, origin: Origin) -> bool {
        match origin {
            Origin::Pointer(variable) => is_private(self.module.variables[variable].space),
            Origin::Mixed { is_private } => is_private,
            Origin::Unwritten | Origin::Plain => false,
        }
    }

    /// Whether it would lead astray to take it for plain, as all is that comes from memory or another function.
    fn must_stay(&self, origin: Origin) -> bool {
        self.is_private(origin) || matches!(origin, Origin::Mixed { .. })
    }

    fn loses_pointer(&self, instruction: &Instruction) -> bool {
        let passed_on = match instruction.op {
            Op::Store(_) | Op::Atomic(..) => &instruction.sources[1..],
            Op::Call(_) | Op::Warp { .. } => &instruction.sources,
            _ => &[],
        };
        passed_on.iter().any(|&source| self.must_stay(self.origin(source)))
    }

    fn target(&self, base: Operand, reach: Reach) -> Option<Target> {
        match (self.origin(base), &self.kernel.shared[..]) {
            (Origin::Pointer(variable), _) => {
                let space = self.module.variables[variable].space;
                let is_allowed =
                    reach.intent == Intent::Read || !matches!(space, Space::Const | Space::Param);
                (is_allowed && [space, Space::Generic].contains(&reach.space))
                    .then_some(Target::Variable(variable))
            }
            (_, &[(only, 0)]) if reach.space == Space::Shared => Some(Target::Variable(only)),
            (origin, _) => (reach.has_host_address() && !self.is_private(origin)).then_some(Target::Region),
        }
    }

    fn is_valid(&self, base: Operand, reach: Reach) -> bool {
        let (Value::Address(id, offset) | Value::GenericAddress(id, offset)) = base.value else {
            return false;
        };
        let (variable, start) = (&self.module.variables[id], offset.wrapping_add(reach.offset) as u64);
        let is_aligned = match variable.placement {
            Placement::Offset(place) => start.wrapping_add(place.into()).is_multiple_of(reach.size),
            _ => start.is_multiple_of(reach.size) && u64::from(variable.align) >= reach.size,
        };
        is_aligned && start.checked_add(reach.size).is_some_and(|end| end <= variable.size)
    }
}

fn is_private(space: Space) -> bool {
    matches!(space, Space::Shared | Space::Local | Space::Param)
}
