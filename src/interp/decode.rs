//! Decodes a kernel: gives each function a frame, each register a row and each label a step.

use super::code::*;
use super::lanes::{Extension, low_bits};
use super::layout::{self, Item};
use crate::ptx::{self, Callee, FunctionId, Instruction, Module, Op, Parameter, Passed, Placement};
use crate::ptx::{ClusterOp, MbarrierOp, Ordering, RegisterId, Space, Special, Value, VariableId, Variables};
use crate::source::Sources;
use crate::span::Span;
use cranelift_entity::EntityRef;
use ptxaot_runtime::{Dim3, Param};
use rustc_hash::FxHashMap;

/// A frame's least size and alignment. That it has a size bounds the depth of calls.
const FRAME_UNIT: u64 = 16;

pub fn kernel(module: &Module, kernel: &ptx::Kernel, variables: &Variables, sources: &Sources) -> Code {
    let functions: Vec<_> = [kernel.function].iter().chain(&kernel.callees).copied().collect();
    let mut decoder = Decoder {
        module,
        variables,
        sources,
        numbers: functions.iter().copied().zip(0..).collect(),
        offsets: kernel.shared.iter().map(|&(id, offset)| (id, offset.into())).collect(),
        steps: Vec::new(),
    };
    let routines: Vec<_> = functions.iter().map(|&id| decoder.routine(id)).collect();
    let function = &module.functions[kernel.function];
    let param = |parameter: &Parameter| match *parameter {
        Parameter::Memory(id) => {
            Param { offset: decoder.offset(id) as u32, size: module.variables[id].size as u32 }
        }
        Parameter::Register(_) => unreachable!("a kernel's parameters are in memory"),
    };
    let named =
        decoder.steps.iter().flat_map(|step| &step.sources).filter_map(|source| source.variable.expand());
    let variables = (named.chain(decoder.offsets.keys().copied()))
        .chain(module.kernel_params(kernel).map(|(id, _)| id))
        .map(|id| (id, decoder.variable(id)));
    Code {
        variables: variables.collect(),
        name: function.name.clone(),
        params: function.params.iter().map(param).collect(),
        param_size: kernel.param_size,
        static_shared: kernel.static_shared,
        required_block: kernel.required_block.map(|[x, y, z]| Dim3::new(x, y, z)),
        max_threads: kernel.max_threads,
        cluster: kernel.cluster,
        lockstep: kernel.lockstep,
        frames_size: frames_size(&routines),
        stack_grows: stack_grows(&routines, &decoder.steps),
        routines,
        steps: decoder.steps,
    }
}

fn stack_grows(routines: &[Routine], steps: &[Step]) -> bool {
    steps.iter().enumerate().any(|(pc, step)| match &step.action {
        // Every cycle of calls has one that leads backward.
        Action::Call(call) => call.callees.iter().any(|&callee| routines[callee].entry <= pc),
        action => matches!(action, Action::Plain(Op::Alloca { .. })),
    })
}

fn frames_size(routines: &[Routine]) -> u64 {
    let frames: u64 =
        routines.iter().map(|routine| routine.frame_size + routine.frame_align - FRAME_UNIT).sum();
    let align = routines.iter().fold(FRAME_UNIT, |align, routine| align.max(routine.frame_align));
    frames.next_multiple_of(align)
}

struct Decoder<'a> {
    module: &'a Module,
    variables: &'a Variables,
    sources: &'a Sources,
    /// Each function's index among the routines.
    numbers: FxHashMap<FunctionId, usize>,
    /// Of shared variables in their window, and of local ones in their frame.
    offsets: FxHashMap<VariableId, u64>,
    steps: Vec<Step>,
}

/// The steps at which a function's blocks and latches start.
#[derive(Default)]
struct StartSteps {
    blocks: FxHashMap<usize, Pc>,
    latches: FxHashMap<usize, Pc>,
}

impl StartSteps {
    fn new(function: &ptx::Function, items: &[Item], mut pc: Pc) -> Self {
        let mut starts = Self::default();
        for item in items {
            match item {
                Item::Block(range) => {
                    starts.blocks.insert(range.start, pc);
                    pc += range.len() + usize::from(layout::falls_through(&function.body[range.end - 1]));
                }
                Item::Latch { head } => {
                    starts.latches.insert(*head, pc);
                    pc += 1;
                }
            }
        }
        starts
    }

    fn target(&self, from: Pc, block: usize) -> Pc {
        if self.blocks[&block] > from { self.blocks[&block] } else { self.latches[&block] }
    }
}

impl Decoder<'_> {
    fn routine(&mut self, id: FunctionId) -> Routine {
        let function = &self.module.functions[id];
        let (mut frame_size, mut frame_align) = (0u64, FRAME_UNIT);
        for &local in &function.locals {
            let variable = &self.module.variables[local];
            let offset = frame_size.next_multiple_of(variable.align.into());
            self.offsets.insert(local, offset);
            (frame_size, frame_align) = (offset + variable.size, frame_align.max(variable.align.into()));
        }
        let entry = self.steps.len();
        self.body(id);
        let slot = |parameter: &Parameter| match *parameter {
            Parameter::Register(id) => {
                ArgumentSlot::Row { index: row(id), size: function.registers[id].ty.bytes() as usize }
            }
            Parameter::Memory(id) => self.in_frame(id),
        };
        Routine {
            address: self.function_address(id) as u32,
            entry,
            rows: rows(function),
            frame_size: frame_size.max(1).next_multiple_of(FRAME_UNIT),
            frame_align,
            locals: function.locals.clone(),
            params: function.params.iter().map(slot).collect(),
            results: function.results.iter().map(slot).collect(),
        }
    }

    fn body(&mut self, id: FunctionId) {
        let function = &self.module.functions[id];
        let items = layout::order(function);
        let starts = StartSteps::new(function, &items, self.steps.len());
        for item in items {
            match item {
                Item::Block(range) => {
                    for instruction in &function.body[range.clone()] {
                        self.steps.push(self.step(id, instruction, &starts));
                    }
                    if layout::falls_through(&function.body[range.end - 1]) {
                        self.link(Action::Jump(starts.target(self.steps.len(), range.end)));
                    }
                }
                Item::Latch { head } => self.link(Action::Repeat(starts.blocks[&head])),
            }
        }
    }

    /// Adds a step that stands for no instruction.
    fn link(&mut self, action: Action) {
        self.steps.push(Step {
            guard: None,
            action,
            sources: [].into(),
            results: [].into(),
            polls: false,
            line: 0,
            span: Span::default(),
        });
    }

    fn step(&self, id: FunctionId, instruction: &Instruction, starts: &StartSteps) -> Step {
        let function = &self.module.functions[id];
        let jump = |label: &ptx::LabelId| starts.target(self.steps.len(), function.labels[*label]);
        let action = match &instruction.op {
            Op::Branch(label) => Action::Jump(jump(label)),
            Op::BranchIndexed(labels) => Action::JumpIndexed(labels.iter().map(jump).collect()),
            Op::Call(call) => self.call(function, instruction, call),
            Op::Return => Action::Return(self.numbers[&id]),
            Op::Exit => Action::Exit,
            Op::Sleep => Action::Sleep,
            Op::Cluster(ClusterOp::Wait) => Action::AwaitCluster,
            op @ (Op::Barrier { .. } | Op::Warp { .. } | Op::Matrix(_)) => Action::Meet(op.clone()),
            op => Action::Plain(op.clone()),
        };
        let target = |&ptx::Destination { ty, register }| Target {
            row: register.map(row),
            ty,
            extension: Extension::of(ty),
            mask: register.map_or(0, |id| low_bits(function.registers[id].ty.bits())),
        };
        Step {
            guard: instruction.guard.as_ref().map(|guard| self.source(guard)),
            action,
            sources: instruction.sources.iter().map(|operand| self.source(operand)).collect(),
            results: instruction.results.iter().map(target).collect(),
            polls: polls(instruction),
            line: self.sources.location(instruction.span).line,
            span: instruction.span,
        }
    }

    fn call(&self, caller: &ptx::Function, instruction: &Instruction, call: &ptx::Call) -> Action {
        let slots = |passed: &[Passed], ty: &dyn Fn(usize) -> ptx::Type| {
            let slot = |&passed| match passed {
                Passed::Operand(index) => ArgumentSlot::Row { index, size: ty(index).bytes() as usize },
                Passed::Memory(id) => self.in_frame(id),
            };
            passed.iter().map(slot).collect()
        };
        let passing = Passing {
            arguments: slots(&call.arguments, &|index| instruction.sources[index].ty),
            results: slots(&call.results, &|index| instruction.results[index].ty),
        };
        let (callees, indirect) = match &call.callee {
            Callee::System(system) => return Action::System(*system, Box::new(passing)),
            Callee::Direct(id) => (std::slice::from_ref(id), false),
            Callee::Indirect(ids) => (&ids[..], true),
        };
        let callees = callees.iter().map(|id| self.numbers[id]).collect();
        Action::Call(Box::new(Call { callees, indirect, caller_rows: rows(caller), passing }))
    }

    fn source(&self, &ptx::Operand { ty, value }: &ptx::Operand) -> Source {
        let (base, addend) = match value {
            Value::Register(id) => (Base::Row(row(id)), 0),
            Value::RegisterPlus(id, addend) => (Base::Row(row(id)), addend as u64),
            // In one bit, to add one is to invert.
            Value::Not(id) => (Base::Row(row(id)), 1),
            Value::Literal(bits) => (Base::Zero, bits),
            Value::Special(special) => (Base::Special(special), 0),
            Value::Function(id) => (Base::Zero, self.function_address(id)),
            Value::Address(id, addend) | Value::GenericAddress(id, addend) => {
                let base = match (self.module.variables[id].space, matches!(value, Value::GenericAddress(..)))
                {
                    (Space::Local, true) => Base::GenericFrame,
                    (Space::Local, false) => Base::Row(FRAME),
                    (Space::Shared, true) => Base::GenericShared,
                    (Space::Shared, false) => Base::Special(Special::SharedStart),
                    (space, true) => Base::Window(space),
                    (_, false) => Base::Zero,
                };
                (base, self.offset(id).wrapping_add_signed(addend))
            }
        };
        let variable = match value {
            Value::Address(id, _) | Value::GenericAddress(id, _) => Some(id),
            _ => None,
        };
        Source { base, addend, ty, extension: Extension::of(ty), variable: variable.into() }
    }

    fn variable(&self, id: VariableId) -> Variable {
        let &ptx::Variable { ref name, space, size, align, .. } = &self.module.variables[id];
        Variable { name: name.clone(), space, offset: self.offset(id), size, align: align.into() }
    }

    /// A variable's offset in its window or frame.
    fn offset(&self, id: VariableId) -> u64 {
        match self.module.variables[id].placement {
            Placement::Loader => self.variables.address(id),
            Placement::Offset(offset) => offset.into(),
            Placement::Kernel | Placement::Frame => self.offsets[&id],
        }
    }

    fn function_address(&self, id: FunctionId) -> u64 {
        self.module.function_table.map_or(0, |table| self.variables.address(table)) + id.table_offset()
    }

    fn in_frame(&self, id: VariableId) -> ArgumentSlot {
        ArgumentSlot::Frame { offset: self.offset(id), size: self.module.variables[id].size as usize }
    }
}

fn row(register: RegisterId) -> usize {
    FIRST_REGISTER + register.index()
}

fn rows(function: &ptx::Function) -> usize {
    FIRST_REGISTER + function.registers.len()
}

fn polls(instruction: &Instruction) -> bool {
    match &instruction.op {
        Op::Load(access) => access.ordering != Ordering::Weak || access.skips_cache,
        Op::Atomic(..) | Op::Mbarrier(MbarrierOp::Arrive { .. }, _) => {
            instruction.results.iter().any(|result| result.register.is_some())
        }
        Op::Fence(_) | Op::Mbarrier(MbarrierOp::Test { .. }, _) => true,
        _ => instruction
            .sources
            .iter()
            .any(|source| matches!(source.value, Value::Special(Special::Clock | Special::ClockHigh))),
    }
}
