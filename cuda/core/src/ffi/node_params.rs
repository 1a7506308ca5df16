//! The structures that describe a graph's nodes, and the operations that they stand for.

use super::arguments::{array, null_pointer};
use super::copy::Copy3D;
use super::graph::graphs;
use super::launch::{Arguments, set_attribute};
use crate::code::function::{Function, Kernel};
use crate::device::context::Context;
use crate::driver::driver;
use crate::error::{Result, invalid, require};
use crate::event::Event;
use crate::graph::allocation::PoolProperties;
use crate::graph::conditional::Control;
use crate::graph::{Edge, Graph, Node, NodeKind, Operation};
use crate::handles::Handle;
use crate::status::Status;
use crate::work::copy::{Fill, Pattern};
use crate::work::launch::{Launch, Request};
use crate::work::value::{self, Batch};
use crate::work::{HostFunction, Work};
use ptxaot_runtime::{Dim3, LaunchOptions};
use std::ptr;

/// The description of one type of node. Only a caller of the driver makes one that is decoded, and so vouches for its
/// pointers.
pub trait Params: Copy {
    /// `old` is the operation that it replaces, if any.
    fn decode(&self, old: Option<&Operation>) -> Result<Operation>;

    /// `None` for another type of node. Its pointers last as long as the operation.
    fn encode(operation: &Operation) -> Option<Self>;
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FunctionParams {
    function: Handle<Function>,
    grid: Dim3,
    block: Dim3,
    dynamic_shared: u32,
    arguments: Arguments,
}

/// `CUDA_KERNEL_NODE_PARAMS_v2` and `_v3`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelParams {
    common: FunctionParams,
    /// These two stand for the function, if that is null.
    kernel: Handle<Kernel>,
    context: Handle<Context>,
}

impl Params for FunctionParams {
    fn decode(&self, old: Option<&Operation>) -> Result<Operation> {
        KernelParams { common: *self, kernel: Handle::NULL, context: Handle::NULL }.decode(old)
    }

    fn encode(operation: &Operation) -> Option<Self> {
        KernelParams::encode(operation).map(|params| params.common)
    }
}

impl Params for KernelParams {
    fn decode(&self, old: Option<&Operation>) -> Result<Operation> {
        let (driver, FunctionParams { function, grid, block, dynamic_shared, arguments }) =
            (driver()?, self.common);
        let (function, context) =
            if function.is_null() { (self.kernel.cast(), self.context) } else { (function, Handle::NULL) };
        require(!function.is_null(), "the function is null")?;
        let function = driver.code.function_or_kernel(function, || driver.contexts.get(context))?;
        let mut request =
            Request::new(LaunchOptions::new(grid, block).dynamic_shared(dynamic_shared as usize));
        if let Some(Operation::Work(Work::Launch(old))) = old {
            for (&id, &value) in &old.request.attributes {
                set_attribute(&mut request, id, value)?;
            }
        }
        Ok(Operation::Work(Work::Launch(arguments.launch(function, request)?.into())))
    }

    fn encode(operation: &Operation) -> Option<Self> {
        let Operation::Work(Work::Launch(launch)) = operation else { return None };
        let Launch { function, request: Request { options, .. }, .. } = &**launch;
        let common = FunctionParams {
            function: function.handle(),
            grid: options.grid,
            block: options.block,
            dynamic_shared: options.dynamic_shared as u32,
            arguments: Arguments { pointers: launch.argument_pointers().as_ptr().cast(), extra: ptr::null() },
        };
        Some(Self { common, kernel: Handle::NULL, context: function.module.context.handle })
    }
}

impl Params for Copy3D {
    fn decode(&self, _: Option<&Operation>) -> Result<Operation> {
        Ok(Operation::Work(Work::Copy(self.check()?.into())))
    }

    fn encode(operation: &Operation) -> Option<Self> {
        if let Operation::Work(Work::Copy(copy)) = operation { Some(Self::of(copy)) } else { None }
    }
}

impl Params for Pattern {
    fn decode(&self, _: Option<&Operation>) -> Result<Operation> {
        Ok(Operation::Work(Work::Fill(Fill::new(&driver()?.memory, *self)?.into())))
    }

    fn encode(operation: &Operation) -> Option<Self> {
        if let Operation::Work(Work::Fill(fill)) = operation { Some(fill.pattern) } else { None }
    }
}

/// `CUDA_HOST_NODE_PARAMS`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct HostParams {
    function: Option<extern "C" fn(usize)>,
    data: usize,
}

impl Params for HostParams {
    fn decode(&self, _: Option<&Operation>) -> Result<Operation> {
        let function = self.function.ok_or_else(null_pointer)?;
        Ok(Operation::Work(Work::Host(HostFunction { function, data: self.data })))
    }

    fn encode(operation: &Operation) -> Option<Self> {
        let &Operation::Work(Work::Host(HostFunction { function, data })) = operation else { return None };
        Some(Self { function: Some(function), data })
    }
}

/// `CUDA_BATCH_MEM_OP_NODE_PARAMS`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ValuesParams {
    context: Handle<Context>,
    count: u32,
    operations: *const value::Operation,
    flags: u32,
}

impl Params for ValuesParams {
    fn decode(&self, _: Option<&Operation>) -> Result<Operation> {
        require(self.flags == 0 && self.count != 0, "the batch is empty or has flags")?;
        // SAFETY: the array has that length.
        let operations = unsafe { array(self.operations, self.count as usize) }?;
        Ok(Operation::Work(Work::Values(Batch::new(&driver()?.memory, operations)?.into())))
    }

    fn encode(operation: &Operation) -> Option<Self> {
        let Operation::Work(Work::Values(batch)) = operation else { return None };
        let (count, operations) = (batch.operations.len() as u32, batch.operations.as_ptr());
        Some(Self { context: crate::device::context::current(), count, operations, flags: 0 })
    }
}

impl Params for Handle<Graph> {
    fn decode(&self, _: Option<&Operation>) -> Result<Operation> {
        Ok(Operation::Child(*self))
    }

    fn encode(operation: &Operation) -> Option<Self> {
        if let &Operation::Child(graph) = operation { Some(graph) } else { None }
    }
}

/// The event of a node that records it, or else waits for it.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct EventParams<const RECORDS: bool>(Handle<Event>);

pub type RecordParams = EventParams<true>;
pub type WaitParams = EventParams<false>;

impl<const RECORDS: bool> Params for EventParams<RECORDS> {
    fn decode(&self, _: Option<&Operation>) -> Result<Operation> {
        let event = driver()?.events.find(self.0).ok_or_else(|| invalid("there is no such event"))?;
        Ok(if RECORDS { Operation::Record(event) } else { Operation::Wait(event) })
    }

    fn encode(operation: &Operation) -> Option<Self> {
        match (operation, RECORDS) {
            (Operation::Record(event), true) | (Operation::Wait(event), false) => Some(Self(event.handle)),
            _ => None,
        }
    }
}

/// The address that a node frees.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct FreeParams(usize);

impl Params for FreeParams {
    fn decode(&self, _: Option<&Operation>) -> Result<Operation> {
        driver()?.graph_memory.find(self.0).map(Operation::Free)
    }

    fn encode(operation: &Operation) -> Option<Self> {
        if let Operation::Free(allocation) = operation { Some(Self(allocation.address)) } else { None }
    }
}

/// `CUDA_MEM_ALLOC_NODE_PARAMS`. The one device has access to all memory, so the grants say nothing.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct AllocationParams {
    properties: PoolProperties,
    grants: [usize; 2],
    size: usize,
    address: usize,
}

impl AllocationParams {
    /// Makes the operation of a new node, and notes its address here.
    pub fn reserve(&mut self, graph: Handle<Graph>) -> Result<Operation> {
        super::pool::check_properties(&self.properties)?;
        let allocation = driver()?.graph_memory.reserve(graph, self.size, self.properties)?;
        self.address = allocation.address;
        Ok(Operation::Allocate(allocation))
    }
}

impl Params for AllocationParams {
    fn decode(&self, _: Option<&Operation>) -> Result<Operation> {
        Err(invalid("a memory node cannot be changed"))
    }

    fn encode(operation: &Operation) -> Option<Self> {
        let Operation::Allocate(it) = operation else { return None };
        Some(Self { properties: it.properties, grants: [0; _], size: it.size, address: it.address })
    }
}

/// `CUDA_CONDITIONAL_NODE_PARAMS`. Its context makes no difference.
#[repr(C)]
#[derive(Clone, Copy)]
struct ConditionalParams {
    handle: usize,
    control: u32,
    count: u32,
    bodies: *const Handle<Graph>,
    context: Handle<Context>,
}

impl ConditionalParams {
    /// Adds a node, and notes its bodies here.
    fn add(&mut self, graph: Handle<Graph>, after: Vec<Edge>) -> Result<Handle<Node>> {
        let controls = [Control::If, Control::While, Control::Switch];
        let control = *controls.get(self.control as usize).ok_or_else(|| invalid("there is no such type"))?;
        let mut graphs = graphs()?;
        let node = graphs.add_conditional(graph, after, (self.handle, control, self.count as usize))?;
        self.bodies = graphs.node(node)?.operation.children().as_ptr();
        Ok(node)
    }
}

impl Params for ConditionalParams {
    fn decode(&self, _: Option<&Operation>) -> Result<Operation> {
        Err(invalid("a conditional node cannot be changed"))
    }

    fn encode(operation: &Operation) -> Option<Self> {
        let Operation::Conditional(it) = operation else { return None };
        Some(Self {
            handle: it.condition.address,
            control: it.control as u32,
            count: it.bodies.len() as u32,
            bodies: it.bodies.as_ptr(),
            context: crate::device::context::current(),
        })
    }
}

/// `CUgraphNodeParams`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct AnyParams {
    kind: u32,
    reserved: [u32; 3],
    union: Union,
    end: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
union Union {
    words: [u64; 29],
    kernel: KernelParams,
    copy: CopyParams,
    fill: Pattern,
    host: HostParams,
    child: ChildParams,
    wait: WaitParams,
    record: RecordParams,
    allocation: AllocationParams,
    free: FreeParams,
    values: ValuesParams,
    conditional: ConditionalParams,
}

/// `CUDA_MEMCPY_NODE_PARAMS`
#[repr(C)]
#[derive(Clone, Copy)]
struct CopyParams {
    flags_and_context: [u64; 2],
    copy: Copy3D,
}

/// `CUDA_CHILD_GRAPH_NODE_PARAMS`
#[repr(C)]
#[derive(Clone, Copy)]
struct ChildParams {
    graph: Handle<Graph>,
    is_moved: u32,
}

impl AnyParams {
    fn kind(&self) -> Result<NodeKind> {
        use NodeKind::*;
        const LAST: u32 = 18;
        require(self.reserved == [0; 3] && self.kind <= LAST, "there is no such type of node")?;
        let kinds =
            [Kernel, Copy, Fill, Host, Child, Empty, Wait, Record, Allocate, Free, Values, Conditional];
        kinds.into_iter().find(|&kind| kind as u32 == self.kind).ok_or_else(|| {
            Status::NOT_SUPPORTED
                .reporting(format_args!("error: graph nodes of type {} are not supported", self.kind))
        })
    }

    /// Adds a node, and notes here what the program must know of it.
    pub fn add(&mut self, graph: Handle<Graph>, after: Vec<Edge>) -> Result<Handle<Node>> {
        // SAFETY: the type says which member there is.
        let operation = unsafe {
            match self.kind()? {
                NodeKind::Child if self.union.child.is_moved != 0 => {
                    return graphs()?.adopt(graph, after, self.union.child.graph);
                }
                NodeKind::Conditional => return self.union.conditional.add(graph, after),
                NodeKind::Allocate => self.union.allocation.reserve(graph),
                _ => self.decode(None),
            }
        }?;
        graphs()?.add(graph, after, operation)
    }
}

impl Params for AnyParams {
    fn decode(&self, old: Option<&Operation>) -> Result<Operation> {
        let union = &self.union;
        // SAFETY: the type says which member there is.
        unsafe {
            match self.kind()? {
                NodeKind::Kernel => union.kernel.decode(old),
                NodeKind::Copy => union.copy.copy.decode(old),
                NodeKind::Fill => union.fill.decode(old),
                NodeKind::Host => union.host.decode(old),
                NodeKind::Child => union.child.graph.decode(old),
                NodeKind::Empty => Ok(Operation::Work(Work::Nothing)),
                NodeKind::Wait => union.wait.decode(old),
                NodeKind::Record => union.record.decode(old),
                NodeKind::Allocate => union.allocation.decode(old),
                NodeKind::Free => union.free.decode(old),
                NodeKind::Values => union.values.decode(old),
                NodeKind::Conditional => union.conditional.decode(old),
            }
        }
    }

    fn encode(operation: &Operation) -> Option<Self> {
        let mut union = Union { words: [0; _] };
        match operation.kind() {
            NodeKind::Kernel => union.kernel = Params::encode(operation)?,
            NodeKind::Copy => union.copy.copy = Params::encode(operation)?,
            NodeKind::Fill => union.fill = Params::encode(operation)?,
            NodeKind::Host => union.host = Params::encode(operation)?,
            NodeKind::Child => union.child.graph = Params::encode(operation)?,
            NodeKind::Empty => {}
            NodeKind::Wait => union.wait = Params::encode(operation)?,
            NodeKind::Record => union.record = Params::encode(operation)?,
            NodeKind::Allocate => union.allocation = Params::encode(operation)?,
            NodeKind::Free => union.free = Params::encode(operation)?,
            NodeKind::Values => union.values = Params::encode(operation)?,
            NodeKind::Conditional => union.conditional = Params::encode(operation)?,
        }
        Some(Self { kind: operation.kind() as u32, reserved: [0; _], union, end: 0 })
    }
}
