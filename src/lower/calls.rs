//! Calls. Whatever its kind, each argument and result moves as a list of words.

use super::memory::unsigned_element;
use super::{Activation, Lowering, failure, link};
use crate::expand::Typed;
use crate::ir::{Access, Args, Element, Op, Site, Space, Terminator, Type, Value};
use crate::ptx::{
    self, Call, Callee, Destination, FunctionId, Parameter, Passed, Special, SystemCall, VariableId,
};
use ptxaot_runtime::abi::{RoutineId, WARP_SIZE, device_runtime, fault};

impl Lowering<'_, '_> {
    pub(super) fn call(&mut self, call: &Call, sources: &[Typed], results: &[ptx::Type]) -> Args {
        let mut arguments = Vec::new();
        for &argument in &call.arguments {
            match argument {
                Passed::Operand(index) => arguments.push(self.b.storable(sources[index].value)),
                Passed::Memory(variable) => arguments.extend(self.load_words(variable)),
            }
        }
        let returned = match call.callee {
            Callee::Direct(id) => self.call_function(id, &arguments),
            Callee::Indirect(ref ids) => self.call_pointer(sources[0].value, ids, &arguments),
            Callee::System(system) => self.call_system(system, &arguments),
        };
        // A call that cannot return has no words to give.
        let mut returned = returned.into_iter();
        let mut values: Args = results.iter().map(|ty| self.b.undefined(Type::holding(ty.bits()))).collect();
        for &result in &call.results {
            match result {
                Passed::Memory(variable) => self.store_words(variable, &mut returned),
                Passed::Operand(index) => {
                    let ty = self.b.ty(values[index]);
                    values[index] = returned.next().map_or(values[index], |word| self.b.restored(word, ty));
                }
            }
        }
        values
    }

    fn call_function(&mut self, id: FunctionId, arguments: &[Value]) -> Vec<Value> {
        if self.scope.inlining.inlines(id) {
            return self.run(id, arguments.to_vec(), self.b.site());
        }
        let (b, function) = (&self.b, &self.scope.module.functions[id]);
        self.put_words(link::stack_pointer(b), arguments);
        b.emit(Op::Call(id), Type::VOID, &[]);
        self.take_words(link::stack_pointer(b), function, &function.results)
    }

    /// The whole of a function that is not inlined.
    pub(super) fn called_function(&mut self, id: FunctionId) {
        let function = &self.scope.module.functions[id];
        self.go_to(id, function.span, Site::default());
        let arguments = self.take_words(link::frame_pointer(&self.b), function, &function.params);
        let results = self.run(id, arguments, Site::default());
        self.put_words(link::frame_pointer(&self.b), &results);
        self.b.terminate(Terminator::Return(self.b.nothing()));
    }

    fn take_words(&self, frame: Value, function: &ptx::Function, list: &[Parameter]) -> Vec<Value> {
        let types = word_types(self.scope.module, function, list);
        (0..).zip(types).map(|(index, ty)| self.b.load(link::word(index, ty), frame)).collect()
    }

    fn put_words(&self, frame: Value, words: &[Value]) {
        for (index, &word) in (0..).zip(words) {
            self.b.store(link::word(index, self.b.ty(word)), frame, word);
        }
    }

    /// Lowers a copy of a function's body, from its arguments to its results.
    fn run(&mut self, id: FunctionId, arguments: Vec<Value>, call: Site) -> Vec<Value> {
        let (activation, site) = (self.activate(id, call), self.b.site());
        let allocates = activation.function.body.iter().any(|line| matches!(line.op, ptx::Op::Alloca { .. }));
        let stack = allocates.then(|| link::stack_pointer(&self.b));
        self.bind(&activation, arguments);
        self.body(&activation);
        self.b.set_site(site);
        if let Some(stack) = stack {
            link::set_stack_pointer(&self.b, stack);
        }
        let mut results = Vec::new();
        for &result in &activation.function.results {
            match result {
                Parameter::Register(register) => {
                    results.push(self.b.storable(self.register(&activation, register)))
                }
                Parameter::Memory(variable) => results.extend(self.load_words(variable)),
            }
        }
        results
    }

    fn bind(&mut self, activation: &Activation, arguments: Vec<Value>) {
        let mut words = arguments.into_iter();
        for &parameter in &activation.function.params {
            match parameter {
                Parameter::Memory(variable) => self.store_words(variable, &mut words),
                Parameter::Register(register) => {
                    let ty = activation.function.registers[register].ty;
                    let word = words.next().expect("a call has an argument for each parameter");
                    let value = self.b.restored(word, Type::holding(ty.bits()));
                    self.write(activation, Destination { ty, register: Some(register) }, value, None);
                }
            }
        }
    }

    fn call_pointer(&mut self, pointer: Value, ids: &[FunctionId], arguments: &[Value]) -> Vec<Value> {
        let mut ids = ids.to_vec();
        ids.sort_unstable();
        ids.dedup();
        let cases: Vec<_> = ids.iter().map(|id| (id.table_offset(), self.b.add_block())).collect();
        let table = self.function_table();
        let offset =
            self.b.resize(self.b.sub(self.b.resize(pointer, Type::B64, false), table), Type::B32, false);
        self.b.switch(offset, &cases, failure(&self.b, fault::BAD_TARGET));
        let join = self.b.add_block();
        let mut results = Vec::new();
        for (id, (_, block)) in ids.into_iter().zip(cases) {
            self.b.switch_to(block);
            results = self.call_function(id, arguments);
            self.b.jump(join, &results);
        }
        self.b.switch_to(join);
        results.into_iter().map(|result| self.b.add_param(join, self.b.ty(result))).collect()
    }

    fn call_system(&self, system: SystemCall, arguments: &[Value]) -> Vec<Value> {
        match system {
            SystemCall::Vprintf => return vec![self.routine(RoutineId::Vprintf, Type::B32, arguments)],
            SystemCall::Malloc => return vec![self.routine(RoutineId::Malloc, Type::B64, arguments)],
            SystemCall::AlignedMalloc => {
                return vec![self.routine(RoutineId::AlignedMalloc, Type::B64, arguments)];
            }
            SystemCall::DeviceRuntime(call) => return vec![self.call_device_runtime(call, arguments)],
            SystemCall::Callback => return vec![self.routine(RoutineId::Callback, Type::B32, arguments)],
            SystemCall::Free => _ = self.routine(RoutineId::Free, Type::VOID, arguments),
            SystemCall::AssertFail => {
                self.routine(RoutineId::AssertFail, Type::VOID, &arguments[..4]);
                self.end_with(Terminator::Fail(fault::ASSERT, self.b.site()));
            }
        }
        Vec::new()
    }

    fn call_device_runtime(&self, call: device_runtime::Call, arguments: &[Value]) -> Value {
        use device_runtime::Call::{ConfiguredBuffer, ErrorName, ErrorString, ParameterBuffer};
        let (b, request) = (&self.b, self.staging());
        let mut words = vec![b.literal(Type::B32, call as u32)];
        for &argument in arguments {
            words.push(b.resize(argument, Type::B32, false));
            if b.ty(argument) == Type::B64 {
                words.push(b.resize(b.shr_unsigned(argument, 32), Type::B32, false));
            }
        }
        self.store_words_at(request, Element::B32, &words);
        let thread =
            b.add(b.shl(self.special(Special::WarpId), WARP_SIZE.ilog2()), self.special(Special::LaneId));
        let result = self.routine(RoutineId::DeviceRuntime, Type::B64, &[self.pointer(request, 0), thread]);
        self.when(b.eq(result, -1), || self.end_with(Terminator::Fail(fault::REFUSED, b.site())));
        let gives_pointer = matches!(call, ParameterBuffer | ConfiguredBuffer | ErrorName | ErrorString);
        if gives_pointer { result } else { b.resize(result, Type::B32, false) }
    }

    fn load_words(&mut self, variable: VariableId) -> Vec<Value> {
        let address = self.address_of(variable);
        pieces(&self.scope.module.variables[variable]).map(|access| self.b.load(access, address)).collect()
    }

    fn store_words(&mut self, variable: VariableId, words: &mut impl Iterator<Item = Value>) {
        let address = self.address_of(variable);
        for (access, word) in pieces(&self.scope.module.variables[variable]).zip(words) {
            self.b.store(access, address, word);
        }
    }
}

/// The words of a variable: the widest that fit, in order.
fn pieces(variable: &ptx::Variable) -> impl Iterator<Item = Access> {
    let (mut offset, size, space) = (0, variable.size, Space::from(variable.space));
    std::iter::from_fn(move || {
        let bytes = 1 << (size - offset).min(8).checked_ilog2()?;
        offset += bytes;
        Some(Access::new(space, unsigned_element(8 * bytes as u32), (offset - bytes) as i32))
    })
}

/// The types of the words that stand for a function's parameters, or for its results.
pub(super) fn word_types(module: &ptx::Module, function: &ptx::Function, list: &[Parameter]) -> Vec<Type> {
    let elements = |parameter: &Parameter| -> Vec<Element> {
        match *parameter {
            Parameter::Register(register) => {
                vec![Type::holding(function.registers[register].ty.bits()).element()]
            }
            Parameter::Memory(variable) => {
                pieces(&module.variables[variable]).map(|piece| piece.element).collect()
            }
        }
    };
    list.iter().flat_map(elements).map(Type::from).collect()
}
