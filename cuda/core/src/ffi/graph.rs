//! Graphs, their edges, their memory and their user objects.

use super::arguments::{Ordinal, Out, Text, Untyped, array, null_pointer};
use crate::device::context::Context;
use crate::driver::driver;
use crate::error::{Result, check_flags, invalid, require};
use crate::graph::conditional::Condition;
use crate::graph::user_object::UserObject;
use crate::graph::{Edge, EdgeData, Graph, Graphs, Node};
use crate::handles::{Handle, lock};
use crate::status::Status;
use crate::work::HostFunction;
use std::sync::MutexGuard;
use std::{fs, ptr};

// `CUgraphMem_attribute`
const USED: u32 = 0;
const MOST_USED: u32 = 1;
const RESERVED: u32 = 2;
const MOST_RESERVED: u32 = 3;

const ASSIGN_DEFAULT: u32 = 1;
const NO_DESTRUCTOR_SYNC: u32 = 1;
const MOVE_REFERENCES: u32 = 1;

type Nodes = *const Handle<Node>;

entry_points!(
    #[export(cuGraphCreate = 10000)]
    fn create(graph: Out<Handle<Graph>>, flags: u32) -> Result {
        check_flags(flags, 0)?;
        graph.set_with(|| Ok(graphs()?.create()))
    }

    #[export(cuGraphDestroy = 10000)]
    fn destroy(graph: Handle<Graph>) -> Result {
        graphs()?.destroy(graph)
    }

    #[export(cuGraphClone = 10000)]
    fn duplicate(clone: Out<Handle<Graph>>, original: Handle<Graph>) -> Result {
        clone.set_with(|| graphs()?.duplicate(original))
    }

    #[export(cuGraphNodeFindInClone = 10000)]
    fn find_in_clone(node: Out<Handle<Node>>, original: Handle<Node>, clone: Handle<Graph>) -> Result {
        node.set(graphs()?.find_in_clone(original, clone)?)
    }

    #[export(cuGraphGetId = 13010)]
    fn id(graph: Handle<Graph>, id: Out<u32>) -> Result {
        graphs()?.graph(graph)?;
        id.set(graph.id())
    }

    /// The flags ask for details, which are not shown.
    #[export(cuGraphDebugDotPrint = 11030)]
    fn print(graph: Handle<Graph>, path: Text, _flags: u32) -> Result {
        let (text, path) = (graphs()?.dot(graph)?, path.path()?);
        fs::write(path, text).map_err(|why| {
            Status::OPERATING_SYSTEM.because(format_args!("cannot write {}: {why}", path.display()))
        })
    }

    /// Any context can use the handle.
    #[export(cuGraphConditionalHandleCreate = 12030)]
    fn create_condition(
        handle: Out<usize>,
        graph: Handle<Graph>,
        _context: Handle<Context>,
        default: u32,
        flags: u32,
    ) -> Result {
        check_flags(flags, ASSIGN_DEFAULT)?;
        handle.set_with(|| {
            let condition = Condition::new(driver()?.memory.clone(), (flags != 0).then_some(default))?;
            let address = condition.address;
            graphs()?.graph_mut(graph)?.conditions.push(condition.into());
            Ok(address)
        })
    }

    #[export(cuGraphDestroyNode = 10000)]
    fn destroy_node(node: Handle<Node>) -> Result {
        graphs()?.destroy_node(node)
    }

    #[export(cuGraphNodeGetType = 10000)]
    fn node_type(node: Handle<Node>, kind: Out<u32>) -> Result {
        kind.set(graphs()?.node(node)?.operation.kind() as u32)
    }

    #[export(cuGraphNodeGetContainingGraph = 13010)]
    fn containing_graph(node: Handle<Node>, graph: Out<Handle<Graph>>) -> Result {
        graph.set(graphs()?.node(node)?.graph)
    }

    #[export(cuGraphNodeGetLocalId = 13010)]
    fn local_id(node: Handle<Node>, id: Out<u32>) -> Result {
        id.set(graphs()?.node(node)?.local_id)
    }

    #[export(cuGraphNodeGetToolsId = 13010)]
    fn tools_id(node: Handle<Node>, id: Out<u64>) -> Result {
        id.set(graphs()?.node(node).map(|node| u64::from(node.graph.id()) << 32 | u64::from(node.local_id))?)
    }

    #[export(cuGraphGetNodes = 10000)]
    fn nodes(graph: Handle<Graph>, nodes: Out<Handle<Node>>, count: Option<&mut usize>) -> Result {
        give_nodes(
            graphs()?.nodes_of(graph)?.map(|(node, _)| (node, EdgeData::default())),
            nodes,
            Out::NULL,
            count,
        )
    }

    #[export(cuGraphGetRootNodes = 10000)]
    fn roots(graph: Handle<Graph>, nodes: Out<Handle<Node>>, count: Option<&mut usize>) -> Result {
        let graphs = graphs()?;
        let roots = graphs.nodes_of(graph)?.filter(|(_, node)| node.dependencies.is_empty());
        give_nodes(roots.map(|(node, _)| (node, EdgeData::default())), nodes, Out::NULL, count)
    }

    #[export(cuGraphGetEdges = 10000)]
    fn edges(
        graph: Handle<Graph>,
        from: Out<Handle<Node>>,
        to: Out<Handle<Node>>,
        count: Option<&mut usize>,
    ) -> Result {
        edges_with_data(graph, from, to, Out::NULL, count)
    }

    #[export(cuGraphGetEdges_v2 = 12030)]
    fn edges_with_data(
        graph: Handle<Graph>,
        from: Out<Handle<Node>>,
        to: Out<Handle<Node>>,
        data: Out<EdgeData>,
        count: Option<&mut usize>,
    ) -> Result {
        require(from.is_null() == to.is_null(), "only one end of the edges is asked for")?;
        let (edges, mut room) = (Vec::from_iter(graphs()?.edges_of(graph)?), count.as_deref().copied());
        give_nodes(edges.iter().map(|(edge, _)| (edge.from, edge.data)), from, data, count)?;
        give_nodes(edges.iter().map(|&(_, to)| (to, EdgeData::default())), to, Out::NULL, room.as_mut())
    }

    #[export(cuGraphNodeGetDependencies = 10000)]
    fn before(node: Handle<Node>, nodes: Out<Handle<Node>>, count: Option<&mut usize>) -> Result {
        before_with_data(node, nodes, Out::NULL, count)
    }

    #[export(cuGraphNodeGetDependencies_v2 = 12030)]
    fn before_with_data(
        node: Handle<Node>,
        nodes: Out<Handle<Node>>,
        data: Out<EdgeData>,
        count: Option<&mut usize>,
    ) -> Result {
        give_nodes(
            graphs()?.node(node)?.dependencies.iter().map(|edge| (edge.from, edge.data)),
            nodes,
            data,
            count,
        )
    }

    #[export(cuGraphNodeGetDependentNodes = 10000)]
    fn after(node: Handle<Node>, nodes: Out<Handle<Node>>, count: Option<&mut usize>) -> Result {
        after_with_data(node, nodes, Out::NULL, count)
    }

    #[export(cuGraphNodeGetDependentNodes_v2 = 12030)]
    fn after_with_data(
        node: Handle<Node>,
        nodes: Out<Handle<Node>>,
        data: Out<EdgeData>,
        count: Option<&mut usize>,
    ) -> Result {
        let graphs = graphs()?;
        let edges = graphs.edges_of(graphs.node(node)?.graph)?.filter(|(edge, _)| edge.from == node);
        give_nodes(edges.map(|(edge, to)| (to, edge.data)), nodes, data, count)
    }

    #[export(cuGraphAddDependencies = 10000)]
    fn add_edges(graph: Handle<Graph>, from: Nodes, to: Nodes, count: usize) -> Result {
        add_edges_with_data(graph, from, to, ptr::null(), count)
    }

    #[export(cuGraphAddDependencies_v2 = 12030)]
    fn add_edges_with_data(
        graph: Handle<Graph>,
        from: Nodes,
        to: Nodes,
        data: *const EdgeData,
        count: usize,
    ) -> Result {
        // SAFETY: the arrays have that length.
        graphs()?.add_edges(graph, &unsafe { read_edges(from, to, data, count) }?)
    }

    #[export(cuGraphRemoveDependencies = 10000)]
    fn remove_edges(graph: Handle<Graph>, from: Nodes, to: Nodes, count: usize) -> Result {
        remove_edges_with_data(graph, from, to, ptr::null(), count)
    }

    #[export(cuGraphRemoveDependencies_v2 = 12030)]
    fn remove_edges_with_data(
        graph: Handle<Graph>,
        from: Nodes,
        to: Nodes,
        data: *const EdgeData,
        count: usize,
    ) -> Result {
        // SAFETY: the arrays have that length.
        graphs()?.remove_edges(graph, &unsafe { read_edges(from, to, data, count) }?)
    }

    /// Graphs keep nothing that is not in use.
    #[export(cuDeviceGraphMemTrim = 11040)]
    fn trim(device: Ordinal) -> Result {
        device.driver().map(drop)
    }

    #[export(cuDeviceGetGraphMemAttribute = 11040)]
    fn memory_attribute(device: Ordinal, attribute: u32, value: Out<usize>) -> Result {
        let (bytes, most) = device.driver()?.graph_memory.usage();
        match attribute {
            USED | RESERVED => value.set(bytes),
            MOST_USED | MOST_RESERVED => value.set(most),
            _ => Err(invalid("there is no such attribute")),
        }
    }

    #[export(cuDeviceSetGraphMemAttribute = 11040)]
    fn set_memory_attribute(device: Ordinal, attribute: u32, value: Untyped) -> Result {
        let driver = device.driver()?;
        require(matches!(attribute, MOST_USED | MOST_RESERVED), "the attribute cannot be set")?;
        // SAFETY: these attributes have this type.
        require(unsafe { value.get::<u64>() }? == 0, "a high watermark can only be reset")?;
        driver.graph_memory.reset_most();
        Ok(())
    }

    #[export(cuUserObjectCreate = 11030)]
    fn create_object(
        object: Out<Handle<UserObject>>,
        data: usize,
        destructor: Option<extern "C" fn(usize)>,
        count: u32,
        flags: u32,
    ) -> Result {
        require(flags == NO_DESTRUCTOR_SYNC, "the flag must be CU_USER_OBJECT_NO_DESTRUCTOR_SYNC")?;
        let destructor = HostFunction { function: destructor.ok_or_else(null_pointer)?, data };
        object.set_with(|| Ok(driver()?.user_objects.create(destructor, references(count)?)))
    }

    #[export(cuUserObjectRetain = 11030)]
    fn retain_object(object: Handle<UserObject>, count: u32) -> Result {
        driver()?.user_objects.get(object)?.retain(references(count)?);
        Ok(())
    }

    #[export(cuUserObjectRelease = 11030)]
    fn release_object(object: Handle<UserObject>, count: u32) -> Result {
        driver()?.user_objects.get(object)?.release(references(count)?)
    }

    #[export(cuGraphRetainUserObject = 11030)]
    fn retain_in_graph(graph: Handle<Graph>, object: Handle<UserObject>, count: u32, flags: u32) -> Result {
        check_flags(flags, MOVE_REFERENCES)?;
        let (object, count, mut graphs) =
            (driver()?.user_objects.get(object)?, references(count)?, graphs()?);
        graphs.graph(graph)?;
        if flags == MOVE_REFERENCES {
            object.release(count)?;
        }
        graphs.retain_user_object(graph, object, count)
    }

    #[export(cuGraphReleaseUserObject = 11030)]
    fn release_in_graph(graph: Handle<Graph>, object: Handle<UserObject>, count: u32) -> Result {
        graphs()?.release_user_object(graph, object, references(count)?)
    }
);

pub fn graphs() -> Result<MutexGuard<'static, Graphs>> {
    Ok(lock(&driver()?.graphs))
}

fn references(count: u32) -> Result<u64> {
    require((1..=i32::MAX as u32).contains(&count), "the count is zero or too large").map(|()| count.into())
}

/// # Safety
///
/// Each array is null or has `count` elements.
pub unsafe fn dependencies(nodes: Nodes, data: *const EdgeData, count: usize) -> Result<Vec<Edge>> {
    // SAFETY: the caller's promise.
    let (nodes, data) =
        unsafe { (array(nodes, count)?, array(data, if data.is_null() { 0 } else { count })?) };
    let mut edges = Vec::new();
    for (index, &from) in nodes.iter().enumerate() {
        let data = data.get(index).copied().unwrap_or_default();
        // The two ports, the type, and five reserved bytes.
        require(matches!(data, [0..=2, 0, 0..=1, 0, 0, 0, 0, 0]), "there is no such kind of edge")?;
        edges.push(Edge { from, data });
    }
    Ok(edges)
}

/// # Safety
///
/// As for [`dependencies`].
unsafe fn read_edges(
    from: Nodes,
    to: Nodes,
    data: *const EdgeData,
    count: usize,
) -> Result<Vec<(Edge, Handle<Node>)>> {
    // SAFETY: the caller's promise.
    unsafe {
        Ok(dependencies(from, data, count)?.into_iter().zip(array(to, count)?.iter().copied()).collect())
    }
}

/// Without an array this only counts. With one, `count` says how much room it has, which is padded with nulls.
fn give_nodes(
    found: impl Iterator<Item = (Handle<Node>, EdgeData)>,
    nodes: Out<Handle<Node>>,
    data: Out<EdgeData>,
    count: Option<&mut usize>,
) -> Result {
    let count = count.ok_or_else(null_pointer)?;
    if nodes.is_null() {
        *count = found.count();
        return require(data.is_null(), "edge data comes only with its nodes");
    }
    let room = *count;
    let (mut found_nodes, mut found_data): (Vec<_>, Vec<_>) = found.take(room).unzip();
    if data.is_null() && found_data.iter().any(|data| *data != EdgeData::default()) {
        return Err(Status::LOSSY_QUERY.into());
    }
    *count = found_nodes.len();
    found_nodes.resize(room, Handle::NULL);
    found_data.resize(room, EdgeData::default());
    // SAFETY: the caller of the driver gave arrays with that much room.
    unsafe {
        nodes.set_all(&found_nodes)?;
        if data.is_null() { Ok(()) } else { data.set_all(&found_data) }
    }
}
