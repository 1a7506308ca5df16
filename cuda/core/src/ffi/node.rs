//! Adding each type of node, reading its parameters, and changing them in its graph or in an executable.
//!
//! The calls for copies and fills also take a context, which makes no difference.

use super::arguments::{Out, null_pointer};
use super::copy::Copy3D;
use super::graph::{dependencies, graphs};
use super::launch::set_attribute;
use super::node_params::*;
use crate::driver::driver;
use crate::error::{Result, invalid};
use crate::graph::executable::Executable;
use crate::graph::{EdgeData, Graph, Node, Operation};
use crate::handles::Handle;
use crate::work::Work;
use crate::work::copy::Pattern;
use crate::work::launch::{AttributeValue, Launch, Request};
use std::ptr;
use std::sync::Arc;

type NewNode = Out<Handle<Node>>;
type Nodes = *const Handle<Node>;

entry_points!(
    #[export(cuGraphAddKernelNode = 10000)]
    fn add_function(
        node: NewNode,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        params: Option<&FunctionParams>,
    ) -> Result {
        add(node, graph, after, count, || decode(params, None))
    }

    #[export(cuGraphKernelNodeGetParams = 10000)]
    fn get_function(node: Handle<Node>, params: Out<FunctionParams>) -> Result {
        get(node, params)
    }

    #[export(cuGraphKernelNodeSetParams = 10000)]
    fn set_function(node: Handle<Node>, params: Option<&FunctionParams>) -> Result {
        set(node, params)
    }

    #[export(cuGraphExecKernelNodeSetParams = 10010)]
    fn update_function(
        executable: Handle<Executable>,
        node: Handle<Node>,
        params: Option<&FunctionParams>,
    ) -> Result {
        update(executable, node, params)
    }

    #[export(cuGraphAddKernelNode_v2 = 12000)]
    fn add_kernel(
        node: NewNode,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        params: Option<&KernelParams>,
    ) -> Result {
        add(node, graph, after, count, || decode(params, None))
    }

    #[export(cuGraphKernelNodeGetParams_v2 = 12000)]
    fn get_kernel(node: Handle<Node>, params: Out<KernelParams>) -> Result {
        get(node, params)
    }

    #[export(cuGraphKernelNodeSetParams_v2 = 12000)]
    fn set_kernel(node: Handle<Node>, params: Option<&KernelParams>) -> Result {
        set(node, params)
    }

    #[export(cuGraphExecKernelNodeSetParams_v2 = 12000)]
    fn update_kernel(
        executable: Handle<Executable>,
        node: Handle<Node>,
        params: Option<&KernelParams>,
    ) -> Result {
        update(executable, node, params)
    }

    #[export(cuGraphAddMemcpyNode = 10000)]
    fn add_copy(
        node: NewNode,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        params: Option<&Copy3D>,
    ) -> Result {
        add(node, graph, after, count, || decode(params, None))
    }

    #[export(cuGraphMemcpyNodeGetParams = 10000)]
    fn get_copy(node: Handle<Node>, params: Out<Copy3D>) -> Result {
        get(node, params)
    }

    #[export(cuGraphMemcpyNodeSetParams = 10000)]
    fn set_copy(node: Handle<Node>, params: Option<&Copy3D>) -> Result {
        set(node, params)
    }

    #[export(cuGraphExecMemcpyNodeSetParams = 10020)]
    fn update_copy(executable: Handle<Executable>, node: Handle<Node>, params: Option<&Copy3D>) -> Result {
        update(executable, node, params)
    }

    #[export(cuGraphAddMemsetNode = 10000)]
    fn add_fill(
        node: NewNode,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        params: Option<&Pattern>,
    ) -> Result {
        add(node, graph, after, count, || decode(params, None))
    }

    #[export(cuGraphMemsetNodeGetParams = 10000)]
    fn get_fill(node: Handle<Node>, params: Out<Pattern>) -> Result {
        get(node, params)
    }

    #[export(cuGraphMemsetNodeSetParams = 10000)]
    fn set_fill(node: Handle<Node>, params: Option<&Pattern>) -> Result {
        set(node, params)
    }

    #[export(cuGraphExecMemsetNodeSetParams = 10020)]
    fn update_fill(executable: Handle<Executable>, node: Handle<Node>, params: Option<&Pattern>) -> Result {
        update(executable, node, params)
    }

    #[export(cuGraphAddHostNode = 10000)]
    fn add_host(
        node: NewNode,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        params: Option<&HostParams>,
    ) -> Result {
        add(node, graph, after, count, || decode(params, None))
    }

    #[export(cuGraphHostNodeGetParams = 10000)]
    fn get_host(node: Handle<Node>, params: Out<HostParams>) -> Result {
        get(node, params)
    }

    #[export(cuGraphHostNodeSetParams = 10000)]
    fn set_host(node: Handle<Node>, params: Option<&HostParams>) -> Result {
        set(node, params)
    }

    #[export(cuGraphExecHostNodeSetParams = 10020)]
    fn update_host(
        executable: Handle<Executable>,
        node: Handle<Node>,
        params: Option<&HostParams>,
    ) -> Result {
        update(executable, node, params)
    }

    #[export(cuGraphAddBatchMemOpNode = 11070)]
    fn add_values(
        node: NewNode,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        params: Option<&ValuesParams>,
    ) -> Result {
        add(node, graph, after, count, || decode(params, None))
    }

    #[export(cuGraphBatchMemOpNodeGetParams = 11070)]
    fn get_values(node: Handle<Node>, params: Out<ValuesParams>) -> Result {
        get(node, params)
    }

    #[export(cuGraphBatchMemOpNodeSetParams = 11070)]
    fn set_values(node: Handle<Node>, params: Option<&ValuesParams>) -> Result {
        set(node, params)
    }

    #[export(cuGraphExecBatchMemOpNodeSetParams = 11070)]
    fn update_values(
        executable: Handle<Executable>,
        node: Handle<Node>,
        params: Option<&ValuesParams>,
    ) -> Result {
        update(executable, node, params)
    }

    #[export(cuGraphAddChildGraphNode = 10000)]
    fn add_child(
        node: NewNode,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        params: Handle<Graph>,
    ) -> Result {
        add(node, graph, after, count, || decode(Some(&params), None))
    }

    #[export(cuGraphChildGraphNodeGetGraph = 10000)]
    fn get_child(node: Handle<Node>, params: Out<Handle<Graph>>) -> Result {
        get(node, params)
    }

    #[export(cuGraphExecChildGraphNodeSetParams = 11010)]
    fn update_child(executable: Handle<Executable>, node: Handle<Node>, params: Handle<Graph>) -> Result {
        update(executable, node, Some(&params))
    }

    #[export(cuGraphAddEventRecordNode = 11010)]
    fn add_record(
        node: NewNode,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        params: RecordParams,
    ) -> Result {
        add(node, graph, after, count, || decode(Some(&params), None))
    }

    #[export(cuGraphEventRecordNodeGetEvent = 11010)]
    fn get_record(node: Handle<Node>, params: Out<RecordParams>) -> Result {
        get(node, params)
    }

    #[export(cuGraphEventRecordNodeSetEvent = 11010)]
    fn set_record(node: Handle<Node>, params: RecordParams) -> Result {
        set(node, Some(&params))
    }

    #[export(cuGraphExecEventRecordNodeSetEvent = 11010)]
    fn update_record(executable: Handle<Executable>, node: Handle<Node>, params: RecordParams) -> Result {
        update(executable, node, Some(&params))
    }

    #[export(cuGraphAddEventWaitNode = 11010)]
    fn add_wait(
        node: NewNode,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        params: WaitParams,
    ) -> Result {
        add(node, graph, after, count, || decode(Some(&params), None))
    }

    #[export(cuGraphEventWaitNodeGetEvent = 11010)]
    fn get_wait(node: Handle<Node>, params: Out<WaitParams>) -> Result {
        get(node, params)
    }

    #[export(cuGraphEventWaitNodeSetEvent = 11010)]
    fn set_wait(node: Handle<Node>, params: WaitParams) -> Result {
        set(node, Some(&params))
    }

    #[export(cuGraphExecEventWaitNodeSetEvent = 11010)]
    fn update_wait(executable: Handle<Executable>, node: Handle<Node>, params: WaitParams) -> Result {
        update(executable, node, Some(&params))
    }

    #[export(cuGraphAddMemFreeNode = 11040)]
    fn add_free(
        node: NewNode,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        params: FreeParams,
    ) -> Result {
        add(node, graph, after, count, || decode(Some(&params), None))
    }

    #[export(cuGraphMemFreeNodeGetParams = 11040)]
    fn get_free(node: Handle<Node>, params: Out<FreeParams>) -> Result {
        get(node, params)
    }

    #[export(cuGraphMemAllocNodeGetParams = 11040)]
    fn get_allocation(node: Handle<Node>, params: Out<AllocationParams>) -> Result {
        get(node, params)
    }

    #[export(cuGraphNodeGetParams = 13020)]
    fn get_any(node: Handle<Node>, params: Out<AnyParams>) -> Result {
        get(node, params)
    }

    #[export(cuGraphNodeSetParams = 12020, cuGraphNodeSetParams_v2 = 13040)]
    fn set_any(node: Handle<Node>, params: Option<&AnyParams>) -> Result {
        set(node, params)
    }

    #[export(cuGraphExecNodeSetParams = 12020)]
    fn update_any(executable: Handle<Executable>, node: Handle<Node>, params: Option<&AnyParams>) -> Result {
        update(executable, node, params)
    }

    #[export(cuGraphAddEmptyNode = 10000)]
    fn add_empty(node: NewNode, graph: Handle<Graph>, after: Nodes, count: usize) -> Result {
        add(node, graph, after, count, || Ok(Operation::Work(Work::Nothing)))
    }

    #[export(cuGraphAddMemAllocNode = 11040)]
    fn add_allocation(
        node: NewNode,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        params: Option<&mut AllocationParams>,
    ) -> Result {
        add(node, graph, after, count, || params.ok_or_else(null_pointer)?.reserve(graph))
    }

    #[export(cuGraphAddNode = 12020)]
    fn add_any(
        node: NewNode,
        graph: Handle<Graph>,
        after: Nodes,
        count: usize,
        params: Option<&mut AnyParams>,
    ) -> Result {
        add_any_with_data(node, graph, after, ptr::null(), count, params)
    }

    #[export(cuGraphAddNode_v2 = 12030, cuGraphAddNode_v3 = 13040)]
    fn add_any_with_data(
        node: NewNode,
        graph: Handle<Graph>,
        after: Nodes,
        data: *const EdgeData,
        count: usize,
        params: Option<&mut AnyParams>,
    ) -> Result {
        // SAFETY: the arrays have that length.
        let (after, params) =
            (unsafe { dependencies(after, data, count) }?, params.ok_or_else(null_pointer)?);
        node.set_with(|| params.add(graph, after))
    }

    #[export(cuGraphKernelNodeGetAttribute = 11000)]
    fn kernel_attribute(node: Handle<Node>, id: u32, value: Out<AttributeValue>) -> Result {
        let mut request = launch_of(node)?.request.clone();
        let found = request.attributes.get(&id).copied().unwrap_or_default();
        // Only an attribute that can be set has a value.
        set_attribute(&mut request, id, found)?;
        value.set(found)
    }

    #[export(cuGraphKernelNodeSetAttribute = 11000)]
    fn set_kernel_attribute(node: Handle<Node>, id: u32, value: Option<&AttributeValue>) -> Result {
        let mut request = launch_of(node)?.request.clone();
        set_attribute(&mut request, id, *value.ok_or_else(null_pointer)?)?;
        set_request(node, request)
    }

    #[export(cuGraphKernelNodeCopyAttributes = 11000)]
    fn copy_kernel_attributes(to: Handle<Node>, from: Handle<Node>) -> Result {
        let (old, mut request) = (launch_of(to)?.request.options.clone(), launch_of(from)?.request.clone());
        let options = &mut request.options;
        (options.grid, options.block, options.dynamic_shared) = (old.grid, old.block, old.dynamic_shared);
        set_request(to, request)
    }
);

/// The operation is made before the graphs are locked, as that may compile a kernel.
fn add(
    node: NewNode,
    graph: Handle<Graph>,
    after: Nodes,
    count: usize,
    operation: impl FnOnce() -> Result<Operation>,
) -> Result {
    // SAFETY: the caller of the driver gave an array of that length.
    let after = unsafe { dependencies(after, ptr::null(), count) }?;
    node.set_with(|| operation().and_then(|operation| graphs()?.add(graph, after, operation)))
}

fn decode(params: Option<&impl Params>, old: Option<&Operation>) -> Result<Operation> {
    params.ok_or_else(null_pointer)?.decode(old)
}

fn get<P: Params>(node: Handle<Node>, params: Out<P>) -> Result {
    params.set(
        P::encode(&graphs()?.node(node)?.operation).ok_or_else(|| invalid("the node is of another type"))?,
    )
}

fn set(node: Handle<Node>, params: Option<&impl Params>) -> Result {
    let old = graphs()?.node(node)?.operation.clone();
    let new = decode(params, Some(&old))?;
    graphs()?.set_operation(node, new)
}

fn update(executable: Handle<Executable>, node: Handle<Node>, params: Option<&impl Params>) -> Result {
    let executable = driver()?.executables.get(executable)?;
    let new = decode(params, Some(&executable.operation(node)?))?;
    executable.set_operation(&*graphs()?, node, new)
}

fn launch_of(node: Handle<Node>) -> Result<Arc<Launch>> {
    match &graphs()?.node(node)?.operation {
        Operation::Work(Work::Launch(launch)) => Ok(launch.clone()),
        _ => Err(invalid("the node is no kernel")),
    }
}

fn set_request(node: Handle<Node>, request: Request) -> Result {
    let old = launch_of(node)?;
    // SAFETY: the program has vouched for the kernel with these arguments.
    let new = unsafe { Launch::new(&driver()?.device, old.function.clone(), request, &old.arguments()) }?;
    graphs()?.set_operation(node, Operation::Work(Work::Launch(new.into())))
}
