//! Finds the shared variable that an access stays inside.
//!
//! PTX does not say where variables lie, so a program can get from one to another only by computing the
//! distance from the first one's address. A variable is *private* if its address is only copied, offset
//! and accessed, never subtracted, compared, stored or passed on. What is derived from such an address
//! stays inside the variable.

use crate::ptx::{
    self, Compute, FunctionId, Instruction, IntegerOp, Op, Parameter, Product, RegisterId, Value,
};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// What a register holds, over all the instructions that write it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Provenance {
    #[default]
    Unwritten,
    /// An address in the variable at this offset. Arrays that are `.extern` share one.
    Array(u32),
    Other,
}

type Provenances = SecondaryMap<RegisterId, Provenance>;

pub struct Arrays {
    offsets: FxHashMap<ptx::VariableId, u32>,
    origins: FxHashMap<FunctionId, Provenances>,
    /// Those that are not private.
    exposed: FxHashSet<u32>,
}

impl Arrays {
    pub fn new(module: &ptx::Module, kernel: &ptx::Kernel) -> Self {
        let offsets = kernel.shared.iter().copied().collect();
        let mut arrays = Self { offsets, origins: FxHashMap::default(), exposed: FxHashSet::default() };
        if kernel.shared.len() > 1 {
            for &id in kernel.callees.iter().chain([&kernel.function]) {
                let origins = arrays.trace(&module.functions[id]);
                arrays.origins.insert(id, origins);
            }
        }
        arrays
    }

    /// The offset of the private variable that an instruction accesses through its source `index`.
    pub fn accessed_by(&self, function: FunctionId, instruction: &Instruction, index: usize) -> Option<u32> {
        if !instruction.accesses_through(index) {
            return None;
        }
        match self.origin(self.origins.get(&function)?, instruction.sources[index].value) {
            Provenance::Array(array) if !self.exposed.contains(&array) => Some(array),
            _ => None,
        }
    }

    fn trace(&mut self, function: &ptx::Function) -> Provenances {
        let mut origins = Provenances::new();
        // What crosses a call is exposed: these join with any array that is written to them.
        for parameter in function.params.iter().chain(&function.results) {
            if let Parameter::Register(register) = *parameter {
                origins[register] = Provenance::Other;
            }
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for instruction in &function.body {
                let result = self.result(&origins, instruction);
                for register in instruction.results.iter().filter_map(|result| result.register) {
                    let joined = self.join(origins[register], result);
                    changed |= std::mem::replace(&mut origins[register], joined) != joined;
                }
            }
        }
        origins
    }

    /// Also exposes the arrays that the instruction puts to any other use.
    fn result(&mut self, origins: &Provenances, instruction: &Instruction) -> Provenance {
        use IntegerOp::*;
        let mut sources: Vec<Provenance> =
            instruction.sources.iter().map(|it| self.origin(origins, it.value)).collect();
        let mut take = |index: usize| std::mem::take(&mut sources[index]);
        let result = match instruction.op {
            Op::ToGeneric(_) | Op::FromGeneric(_) => take(0),
            Op::Compute(Compute::Move | Compute::Convert(_)) if instruction.sources.len() == 1 => take(0),
            Op::Compute(Compute::Select) => self.join(take(0), take(1)),
            Op::Compute(Compute::Integer(Sub { saturate: false }, _)) => take(0),
            Op::Compute(Compute::Integer(Mad { part: Product::Low | Product::Wide, saturate: false }, _)) => {
                take(2)
            }
            Op::Compute(Compute::Integer(Add { saturate: false }, _)) => match (take(0), take(1)) {
                (Provenance::Other, origin) | (origin, Provenance::Other) => origin,
                (Provenance::Unwritten, origin) | (origin, Provenance::Unwritten) => origin,
                (a, b) => self.expose([a, b]),
            },
            _ => {
                for index in
                    (0..instruction.sources.len()).filter(|&index| instruction.accesses_through(index))
                {
                    take(index);
                }
                Provenance::Other
            }
        };
        self.expose(sources);
        result
    }

    fn origin(&self, origins: &Provenances, value: Value) -> Provenance {
        match value {
            Value::Register(register) | Value::RegisterPlus(register, _) => origins[register],
            Value::Address(variable, _) | Value::GenericAddress(variable, _) => {
                self.offsets.get(&variable).map_or(Provenance::Other, |&offset| Provenance::Array(offset))
            }
            _ => Provenance::Other,
        }
    }

    fn join(&mut self, a: Provenance, b: Provenance) -> Provenance {
        match (a, b) {
            (Provenance::Unwritten, origin) | (origin, Provenance::Unwritten) => origin,
            _ if a == b => a,
            _ => self.expose([a, b]),
        }
    }

    /// Gives up on the arrays among these origins.
    fn expose(&mut self, origins: impl IntoIterator<Item = Provenance>) -> Provenance {
        for origin in origins {
            if let Provenance::Array(array) = origin {
                self.exposed.insert(array);
            }
        }
        Provenance::Other
    }
}
