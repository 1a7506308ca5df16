//! Lowers a kernel of the checked module to scalar SSA: one function that describes one thread.
//!
//! Registers become variables, which are promoted at the end. A register narrower than 32 bits is kept
//! zero-extended. Calls are inlined; the few functions that cannot be are lowered apart and then
//! [linked](link) into the kernel's control flow.

mod arrays;
mod asynchronous;
mod block_size;
mod calls;
mod clusters;
mod inlining;
mod link;
mod matrix;
mod mbarrier;
mod memory;
mod operands;
mod ordering;
mod reconverge;
mod texture;
mod threads;
mod wide;

pub use block_size::assume_block_size;
pub use ordering::order_relaxed_accesses;

use crate::diagnostic::Diagnostic;
use crate::expand::{self, Typed};
use crate::ir::{
    self, Args, Block, Builder, Function, Site, SiteData, Sites, Terminator, Type, Value, Variable,
};
use crate::limits;
use crate::ptx::{self, ClusterOp, FunctionId, Instruction, LabelId, Op, RegisterId, VariableId};
use crate::span::Span;
use arrays::Arrays;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use inlining::Inlining;
use ptxaot_runtime::abi::fault;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::OnceCell;

pub struct Lowered {
    pub function: Function,
    pub sites: Sites,
    /// The device functions that were not inlined.
    pub called: Vec<FunctionId>,
}

/// Lowers a kernel and the functions that it calls, one at a time, so that each can be simplified before its
/// calls are followed. A call that is never made would give its callee a way back to it.
pub struct Lowerer<'a> {
    scope: KernelContext<'a>,
    sites: Sites,
    /// The functions that are called. The last is the one being lowered.
    wanted: Vec<FunctionId>,
    /// The kernel comes first.
    kept: Vec<(FunctionId, Function)>,
}

impl<'a> Lowerer<'a> {
    pub fn new(module: &'a ptx::Module, kernel: &'a ptx::Kernel) -> Result<Self, Diagnostic> {
        let scope = KernelContext::new(module, kernel, Inlining::new(module, kernel)?);
        Ok(Self { scope, sites: Sites::default(), wanted: vec![kernel.function], kept: Vec::new() })
    }

    /// Each function that this gives must come back by [`Lowerer::keep`].
    pub fn next_function(&mut self) -> Result<Option<Function>, Diagnostic> {
        self.wanted.last().map(|&id| self.scope.function(id, &mut self.sites)).transpose()
    }

    pub fn keep(&mut self, mut function: Function) {
        if self.scope.sees_lockstep {
            reconverge::reconverge_after_calls(&mut function);
        }
        let id = self.wanted.pop().expect("a function was given out");
        self.wanted.extend(calls_of(&function));
        self.kept.push((id, function));
        self.wanted.retain(|&wanted| self.kept.iter().all(|&(kept, _)| kept != wanted));
    }

    pub fn link(mut self) -> Result<Lowered, Diagnostic> {
        let (_, kernel) = self.kept.remove(0);
        let called = self.kept.iter().map(|&(id, _)| id).collect();
        Ok(Lowered { function: link::link(&self.scope, kernel, self.kept)?, sites: self.sites, called })
    }
}

fn calls_of(function: &Function) -> Vec<FunctionId> {
    let callee = |value: Value| if let ir::Op::Call(id) = function[value].op { Some(id) } else { None };
    function.instructions(&ir::Cfg::new(function)).filter_map(callee).collect()
}

/// What holds throughout a kernel and its callees.
struct KernelContext<'a> {
    module: &'a ptx::Module,
    kernel: &'a ptx::Kernel,
    inlining: Inlining,
    shared: FxHashMap<VariableId, u32>,
    arrays: Arrays,
    /// What every frame on the stack is aligned to.
    stack_align: u32,
    has_stack: bool,
    /// A generic address may lead to shared memory.
    has_shared_memory: bool,
    /// Threads may order their weak accesses by fences.
    has_fence: bool,
    /// The lanes of a warp run in lockstep, and have a way to tell.
    sees_lockstep: bool,
}

impl<'a> KernelContext<'a> {
    fn new(module: &'a ptx::Module, kernel: &'a ptx::Kernel, inlining: Inlining) -> Self {
        let functions = || kernel.callees.iter().chain([&kernel.function]).map(|&id| &module.functions[id]);
        let ops = || functions().flat_map(|function| &function.body).map(|instruction| &instruction.op);
        let variables =
            functions().flat_map(|function| &function.locals).map(|&id| module.variables[id].align);
        let allocas = ops().filter_map(|op| if let Op::Alloca { align } = *op { Some(align) } else { None });
        let uses_stack = |op: &Op| matches!(op, Op::Alloca { .. } | Op::StackSave | Op::StackRestore);
        let involves_warp = |op: &Op| match op {
            Op::Load(access) | Op::Store(access) => {
                !matches!(access.space, ptx::Space::Local | ptx::Space::Param)
            }
            _ => matches!(op, Op::Warp { .. } | Op::Barrier { .. }),
        };
        Self {
            module,
            kernel,
            shared: kernel.shared.iter().copied().collect(),
            arrays: Arrays::new(module, kernel),
            stack_align: variables.chain(allocas).fold(16, u32::max),
            has_stack: !inlining.called().is_empty() || ops().any(uses_stack),
            has_shared_memory: !kernel.shared.is_empty()
                || ops().any(|op| {
                    matches!(op, Op::ToGeneric(ptx::Space::Shared) | Op::Cluster(ClusterOp::Map(_)))
                }),
            sees_lockstep: kernel.has_lockstep_code && ops().any(involves_warp),
            has_fence: ops().any(|op| matches!(op, Op::Fence(_))),
            inlining,
        }
    }

    fn function(&self, id: FunctionId, sites: &mut Sites) -> Result<Function, Diagnostic> {
        let mut function = Function::new(1);
        let mut lowering = Lowering {
            scope: self,
            sites,
            b: Builder::new(&mut function),
            slots: FxHashMap::default(),
            staging: OnceCell::new(),
            written: SecondaryMap::new(),
        };
        if id == self.kernel.function {
            let activation = lowering.activate(id, Site::default());
            lowering.body(&activation);
        } else {
            lowering.called_function(id);
        }
        drop(lowering);
        if ir::Loops::new(&ir::Cfg::new(&function)).deepest() > limits::LOOP_DEPTH {
            let message = format!("loops nested more than {} deep are not supported", limits::LOOP_DEPTH);
            return Err(Diagnostic::unsupported(self.module.functions[id].span, message));
        }
        function.promote_variables();
        function.make_reducible();
        function.verify("lowering");
        Ok(function)
    }
}

struct Lowering<'a, 'f> {
    scope: &'a KernelContext<'a>,
    sites: &'f mut Sites,
    b: Builder<'f>,
    /// Inlined copies of a function share its slots, as no two are active at once.
    slots: FxHashMap<VariableId, ir::Slot>,
    /// The slot through which wide accesses pass to and from the runtime.
    staging: OnceCell<ir::Slot>,
    /// The last value written to each register, and where. It lets constants choose an expansion.
    written: SecondaryMap<Variable, Option<(Value, Block)>>,
}

/// One copy of a function's body.
struct Activation<'a> {
    id: FunctionId,
    function: &'a ptx::Function,
    /// Where it was inlined.
    call: Site,
    registers: PrimaryMap<RegisterId, Variable>,
    /// How many instructions write each register.
    writers: SecondaryMap<RegisterId, u32>,
    /// The registers that anything reads.
    read: OnceCell<FxHashSet<RegisterId>>,
    /// The block that starts at each labelled instruction.
    blocks: FxHashMap<usize, Block>,
    epilogue: Block,
}

impl Activation<'_> {
    fn target(&self, label: LabelId) -> Block {
        self.blocks[&self.function.labels[label]]
    }

    /// Counts an instruction's results up to the last that anything reads.
    fn needed_results(&self, instruction: &Instruction) -> usize {
        let read = self.read.get_or_init(|| self.function.read_registers().collect());
        let is_read = |result: &ptx::Destination| result.register.is_some_and(|it| read.contains(&it));
        instruction.results.iter().rposition(is_read).map_or(0, |last| last + 1)
    }
}

/// The block where threads that skip a run of guarded instructions go on.
struct Skip {
    guard: ptx::Operand,
    resume: Block,
}

impl<'a> Lowering<'a, '_> {
    /// What is built next comes from `span`.
    fn go_to(&mut self, function: FunctionId, span: Span, call: Site) {
        self.b.set_site(self.sites.add(SiteData { span, function, call }));
    }

    /// What is built next comes from `instruction`, and accesses memory only through its source `index`.
    fn go_to_access(&mut self, activation: &Activation, instruction: &Instruction, index: usize) -> Site {
        self.go_to(activation.id, instruction.span, activation.call);
        if let Some(array) = self.scope.arrays.accessed_by(activation.id, instruction, index) {
            self.sites.set_array(self.b.site(), array);
        }
        self.b.site()
    }

    fn activate(&self, id: FunctionId, call: Site) -> Activation<'a> {
        let (b, function) = (&self.b, &self.scope.module.functions[id]);
        let variable = |register: &ptx::Register| b.add_variable(Type::holding(register.ty.bits()));
        let mut writers = SecondaryMap::new();
        let results = function.body.iter().flat_map(|instruction| &instruction.results);
        for register in results.filter_map(|result| result.register) {
            writers[register] += 1;
        }
        for parameter in &function.params {
            if let ptx::Parameter::Register(register) = *parameter {
                writers[register] += 1;
            }
        }
        Activation {
            id,
            function,
            call,
            writers,
            read: OnceCell::new(),
            registers: function.registers.values().map(variable).collect(),
            blocks: function.labels.values().map(|&index| (index, b.add_block())).collect(),
            epilogue: b.add_block(),
        }
    }

    /// Lowers the body from the current block on, and ends in its epilogue.
    fn body(&mut self, activation: &Activation) {
        let mut skip: Option<Skip> = None;
        for (index, instruction) in activation.function.body.iter().enumerate() {
            let label = activation.blocks.get(&index);
            if let Some(skip) = skip.take_if(|skip| label.is_some() || instruction.guard != Some(skip.guard))
            {
                self.flow_into(skip.resume);
            }
            if let Some(&block) = label {
                self.flow_into(block);
            }
            self.go_to_access(activation, instruction, 0);
            // Arithmetic needs no branch: its guard selects between the new and the old results.
            let mut selector = None;
            if let (Some(guard), None) = (instruction.guard, &skip) {
                let condition = self.read(activation, guard);
                if matches!(instruction.op, Op::Compute(_)) {
                    selector = Some(condition);
                } else {
                    let resume = self.b.add_block();
                    self.b.leave_unless(condition, resume);
                    skip = Some(Skip { guard, resume });
                }
            }
            let results = self.instruction(activation, instruction);
            for (&destination, value) in instruction.results.iter().zip(results) {
                self.write(activation, destination, value, selector);
            }
            if let Some(skip) = skip.take_if(|skip| overwrites(instruction, skip.guard)) {
                self.flow_into(skip.resume);
            }
        }
        self.b.switch_to(activation.epilogue);
    }

    fn instruction(&mut self, activation: &Activation, instruction: &Instruction) -> Args {
        let typed = |&operand: &ptx::Operand| Typed { value: self.read(activation, operand), ty: operand.ty };
        let sources: Vec<Typed> = instruction.sources.iter().map(typed).collect();
        let results: Vec<ptx::Type> = instruction.results.iter().map(|result| result.ty).collect();
        let first = || sources[0].value;
        match instruction.op {
            Op::Compute(op) => return expand::expand(&self.b, op, &sources, &results),
            Op::Load(access) => return self.load(access, first(), results.len()),
            Op::Store(access) => self.store(access, first(), &sources[1..]),
            Op::Atomic(op, access) => return self.atomic(op, access, first(), &sources[1..]),
            Op::Fence(_) => _ = self.b.emit(ir::Op::Fence, Type::VOID, &[]),
            Op::AsyncCopy(copy) => {
                let mut sites = Vec::new();
                for index in 0..sources.len() {
                    sites.push(self.go_to_access(activation, instruction, index));
                }
                self.async_copy(copy, &sources, &sites);
            }
            Op::Mbarrier(op, space) => return self.mbarrier(op, space, &sources),
            Op::PendingCount => return single(self.pending_count(first())),
            Op::Cluster(op) => return self.cluster(op, &sources),
            Op::Texture(op) => {
                let values = Args::from_iter(sources.iter().map(|source| source.value));
                return texture::lower(&self.b, op, &values, activation.needed_results(instruction));
            }
            Op::ToGeneric(space) => return single(self.to_generic(space, first())),
            Op::FromGeneric(space) => return single(self.to_space(space, first())),
            Op::InSpace(space) => return single(self.is_in_space(space, first())),
            Op::Alloca { .. } => return single(self.allocate(first())),
            Op::StackSave => return single(link::stack_pointer(&self.b)),
            Op::StackRestore => link::set_stack_pointer(&self.b, self.b.resize(first(), Type::B32, false)),
            Op::Branch(label) => self.end_with(Terminator::Jump(activation.target(label).into())),
            Op::BranchIndexed(ref labels) => {
                let cases: Vec<_> = (0..).zip(labels.iter().map(|&label| activation.target(label))).collect();
                self.b.switch(first(), &cases, failure(&self.b, fault::BAD_TARGET));
                self.b.switch_to(self.b.add_block());
            }
            Op::Call(ref call) => return self.call(call, &sources, &results),
            Op::Return => self.end_with(Terminator::Jump(activation.epilogue.into())),
            Op::Exit => self.end_with(Terminator::Exit),
            Op::Trap => self.end_with(Terminator::Fail(fault::TRAP, self.b.site())),
            Op::Sleep => self.sleep(first()),
            // An asynchronous operation is complete once it is issued.
            Op::Nop | Op::Group(..) => {}
            Op::Barrier { kind, .. } => return self.barrier(kind, &sources, &results),
            Op::Warp { op, sync } => return self.warp(op, sync, &sources, &results),
            Op::Matrix(op) => return self.matrix(op, &sources, &results),
        }
        Args::new()
    }

    fn flow_into(&self, block: Block) {
        self.b.jump(block, &[]);
        self.b.switch_to(block);
    }

    /// Ends the block. What follows is unreachable until the next label.
    fn end_with(&self, terminator: Terminator) {
        self.b.terminate(terminator);
        self.b.switch_to(self.b.add_block());
    }
}

/// A block that fails with this fault, at the current instruction.
fn failure(b: &Builder, fault: u32) -> Block {
    let block = b.add_cold_block();
    b.function_mut()[block].terminator = Terminator::Fail(fault, b.site());
    block
}

fn single(value: Value) -> Args {
    Args::from_slice(&[value])
}

fn overwrites(instruction: &Instruction, operand: ptx::Operand) -> bool {
    let (ptx::Value::Register(register) | ptx::Value::Not(register)) = operand.value else { return false };
    instruction.results.iter().any(|result| result.register == Some(register))
}
