//! Graphs as programs build them. An [`Executable`](executable::Executable) is a copy that can be launched.

pub mod allocation;
pub mod conditional;
mod dot;
pub mod executable;
pub mod update;
pub mod user_object;

use crate::error::{Result, invalid, require};
use crate::event::Event;
use crate::handles::{Handle, Resource};
use crate::status::Status;
use crate::work::Work;
use allocation::GraphAllocation;
use conditional::{Condition, Conditional};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use user_object::UserObject;

/// What a node does.
#[derive(Clone)]
pub enum Operation {
    Work(Work),
    Child(Handle<Graph>),
    Conditional(Arc<Conditional>),
    Wait(Arc<Event>),
    Record(Arc<Event>),
    Allocate(Arc<GraphAllocation>),
    Free(Arc<GraphAllocation>),
}

/// `CUgraphNodeType`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    Kernel = 0,
    Copy = 1,
    Fill = 2,
    Host = 3,
    Child = 4,
    Empty = 5,
    Wait = 6,
    Record = 7,
    Allocate = 10,
    Free = 11,
    Values = 12,
    Conditional = 13,
}

impl Operation {
    pub fn kind(&self) -> NodeKind {
        match self {
            Self::Work(Work::Launch(_) | Work::Routine(_)) => NodeKind::Kernel,
            Self::Work(Work::Copy(_)) => NodeKind::Copy,
            Self::Work(Work::Fill(_)) => NodeKind::Fill,
            Self::Work(Work::Values(_)) => NodeKind::Values,
            Self::Work(Work::Host(_) | Work::Callback(_)) => NodeKind::Host,
            Self::Work(
                Work::Nothing
                | Work::Mark
                | Work::Free(_)
                | Work::Stamp(_)
                | Work::Steering(_)
                | Work::Release { .. },
            ) => NodeKind::Empty,
            Self::Child(_) => NodeKind::Child,
            Self::Conditional(_) => NodeKind::Conditional,
            Self::Wait(_) => NodeKind::Wait,
            Self::Record(_) => NodeKind::Record,
            Self::Allocate(_) => NodeKind::Allocate,
            Self::Free(_) => NodeKind::Free,
        }
    }

    /// The graphs that its node owns.
    pub fn children(&self) -> &[Handle<Graph>] {
        match self {
            Self::Child(child) => std::slice::from_ref(child),
            Self::Conditional(conditional) => &conditional.bodies,
            _ => &[],
        }
    }

    /// Checks that a node which does this may be given `new` instead.
    fn replacement(&self, new: Self) -> Result<Self> {
        require(new.kind() == self.kind(), "the node is of another type")?;
        require(!matches!(new, Self::Allocate(_) | Self::Free(_)), "a memory node cannot be changed")?;
        Ok(new)
    }
}

/// `CUgraphEdgeData`. What is not zero only allows a kernel to start early, which none does here.
pub type EdgeData = [u8; 8];

/// A dependency of a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    pub from: Handle<Node>,
    pub data: EdgeData,
}

#[derive(Clone)]
pub struct Node {
    pub graph: Handle<Graph>,
    pub operation: Operation,
    pub dependencies: Vec<Edge>,
    /// Unique in its graph.
    pub local_id: u32,
    /// The node that it is a clone of, or null.
    original: Handle<Node>,
}

impl Resource for Node {
    const NAME: &str = "node";
    const INVALID: Status = Status::INVALID_VALUE;
}

#[derive(Default)]
pub struct Graph {
    /// In the order in which they were added.
    pub nodes: Vec<Handle<Node>>,
    pub is_being_captured: bool,
    /// The graph of the node that owns it, or null.
    parent: Handle<Graph>,
    /// Those whose handles were made for it.
    pub conditions: Vec<Arc<Condition>>,
    next_local_id: u32,
    /// Each with the number of its references.
    user_objects: BTreeMap<Handle<UserObject>, (Arc<UserObject>, u64)>,
    /// The latest, as a graph with memory or conditional nodes may have only one.
    executable: Weak<executable::Executable>,
}

impl Resource for Graph {
    const NAME: &str = "graph";
    const INVALID: Status = Status::INVALID_VALUE;
}

/// All graphs and their nodes.
#[derive(Default)]
pub struct Graphs {
    graphs: BTreeMap<Handle<Graph>, Graph>,
    nodes: BTreeMap<Handle<Node>, Node>,
}

impl Graphs {
    pub fn graph(&self, handle: Handle<Graph>) -> Result<&Graph> {
        self.graphs.get(&handle).ok_or_else(|| handle.stale())
    }

    pub fn graph_mut(&mut self, handle: Handle<Graph>) -> Result<&mut Graph> {
        self.graphs.get_mut(&handle).ok_or_else(|| handle.stale())
    }

    pub fn node(&self, handle: Handle<Node>) -> Result<&Node> {
        self.nodes.get(&handle).ok_or_else(|| handle.stale())
    }

    fn node_mut(&mut self, handle: Handle<Node>) -> Result<&mut Node> {
        self.nodes.get_mut(&handle).ok_or_else(|| handle.stale())
    }

    pub fn nodes_of(&self, graph: Handle<Graph>) -> Result<impl Iterator<Item = (Handle<Node>, &Node)>> {
        Ok(self.graph(graph)?.nodes.iter().map(|handle| (*handle, &self.nodes[handle])))
    }

    /// Each edge, with the node that it leads to.
    pub fn edges_of(&self, graph: Handle<Graph>) -> Result<impl Iterator<Item = (Edge, Handle<Node>)>> {
        Ok(self.nodes_of(graph)?.flat_map(|(to, node)| node.dependencies.iter().map(move |&edge| (edge, to))))
    }

    pub fn create(&mut self) -> Handle<Graph> {
        let handle = Handle::fresh();
        self.graphs.insert(handle, Graph::default());
        handle
    }

    pub fn destroy(&mut self, handle: Handle<Graph>) -> Result {
        let graph = self.graph(handle)?;
        require(graph.parent.is_null(), "the graph belongs to a node")?;
        if graph.is_being_captured {
            return Err(Status::ILLEGAL_STATE.because("the graph is being captured"));
        }
        self.remove_graph(handle);
        Ok(())
    }

    fn remove_graph(&mut self, handle: Handle<Graph>) {
        for node in self.graphs.remove(&handle).map(|graph| graph.nodes).unwrap_or_default() {
            self.remove_node(node);
        }
    }

    fn remove_node(&mut self, handle: Handle<Node>) {
        let Some(node) = self.nodes.remove(&handle) else { return };
        for &child in node.operation.children() {
            self.remove_graph(child);
        }
    }

    /// Adds a node. A child graph is cloned.
    pub fn add(
        &mut self,
        graph: Handle<Graph>,
        dependencies: Vec<Edge>,
        operation: Operation,
    ) -> Result<Handle<Node>> {
        self.check_dependencies(graph, &dependencies)?;
        if let Operation::Free(allocation) = &operation {
            allocation.note_free_node(graph)?;
        }
        let operation = self.with_own_child(graph, operation)?;
        self.insert(Node { graph, operation, dependencies, local_id: 0, original: Handle::NULL })
    }

    /// Adds a node that takes over `child` itself.
    pub fn adopt(
        &mut self,
        graph: Handle<Graph>,
        dependencies: Vec<Edge>,
        child: Handle<Graph>,
    ) -> Result<Handle<Node>> {
        self.check_dependencies(graph, &dependencies)?;
        require(self.graph(child)?.parent.is_null(), "the child belongs to another node")?;
        self.check_no_conditionals(child, "be a child")?;
        require(!self.family(child)?.contains(&graph), "a graph cannot contain itself")?;
        self.graph_mut(child)?.parent = graph;
        let operation = Operation::Child(child);
        self.insert(Node { graph, operation, dependencies, local_id: 0, original: Handle::NULL })
    }

    fn insert(&mut self, mut node: Node) -> Result<Handle<Node>> {
        let (handle, graph) = (Handle::fresh(), self.graph_mut(node.graph)?);
        node.local_id = graph.next_local_id;
        graph.next_local_id += 1;
        graph.nodes.push(handle);
        self.nodes.insert(handle, node);
        Ok(handle)
    }

    pub fn check_dependencies(&self, graph: Handle<Graph>, dependencies: &[Edge]) -> Result {
        self.graph(graph)?;
        let mut seen = BTreeSet::new();
        for edge in dependencies {
            require(self.node(edge.from)?.graph == graph, "a dependency is in another graph")?;
            require(seen.insert(edge.from), "a dependency is given twice")?;
        }
        Ok(())
    }

    fn with_own_child(&mut self, graph: Handle<Graph>, operation: Operation) -> Result<Operation> {
        let Operation::Child(original) = operation else { return Ok(operation) };
        let child = self.duplicate(original)?;
        self.graph_mut(child)?.parent = graph;
        Ok(Operation::Child(child))
    }

    pub fn set_operation(&mut self, node: Handle<Node>, operation: Operation) -> Result {
        let operation = self.node(node)?.operation.replacement(operation)?;
        let operation = self.with_own_child(self.node(node)?.graph, operation)?;
        if let Operation::Child(old) = std::mem::replace(&mut self.node_mut(node)?.operation, operation) {
            self.remove_graph(old);
        }
        Ok(())
    }

    pub fn destroy_node(&mut self, handle: Handle<Node>) -> Result {
        let graph = self.node(handle)?.graph;
        self.check_no_memory_nodes(graph, "lose a node")?;
        self.remove_node(handle);
        self.graph_mut(graph)?.nodes.retain(|&node| node != handle);
        for node in &self.graphs[&graph].nodes {
            let node = self.nodes.get_mut(node).expect("a graph's nodes are live");
            node.dependencies.retain(|edge| edge.from != handle);
        }
        Ok(())
    }

    /// Adds all of the edges, or none. A cycle is found when the graph is instantiated.
    pub fn add_edges(&mut self, graph: Handle<Graph>, edges: &[(Edge, Handle<Node>)]) -> Result {
        self.check_ends(graph, edges)?;
        for &(edge, to) in edges {
            let is_new = self.node(to)?.dependencies.iter().all(|other| other.from != edge.from);
            require(is_new && edge.from != to, "the edge exists, or leads to where it starts")?;
        }
        for &(edge, to) in edges {
            self.node_mut(to)?.dependencies.push(edge);
        }
        Ok(())
    }

    pub fn remove_edges(&mut self, graph: Handle<Graph>, edges: &[(Edge, Handle<Node>)]) -> Result {
        self.check_ends(graph, edges)?;
        self.check_no_memory_nodes(graph, "lose an edge")?;
        for (edge, to) in edges {
            require(self.node(*to)?.dependencies.contains(edge), "there is no such edge")?;
        }
        for (edge, to) in edges {
            self.node_mut(*to)?.dependencies.retain(|other| other != edge);
        }
        Ok(())
    }

    fn check_ends(&self, graph: Handle<Graph>, edges: &[(Edge, Handle<Node>)]) -> Result {
        self.graph(graph)?;
        let mut seen = BTreeSet::new();
        for &(Edge { from, .. }, to) in edges {
            require(
                self.node(from)?.graph == graph && self.node(to)?.graph == graph,
                "a node is in another graph",
            )?;
            require(seen.insert((from, to)), "an edge is given twice")?;
        }
        Ok(())
    }

    pub fn duplicate(&mut self, original: Handle<Graph>) -> Result<Handle<Graph>> {
        self.check_no_memory_nodes(original, "be cloned")?;
        self.check_no_conditionals(original, "be cloned")?;
        let Graph { nodes, next_local_id, user_objects, conditions, .. } = self.graph(original)?;
        let clones = BTreeMap::from_iter(nodes.iter().map(|&node| (node, Handle::fresh())));
        let (next_local_id, user_objects, conditions) =
            (*next_local_id, user_objects.clone(), conditions.clone());
        let nodes = nodes.iter().map(|node| clones[node]).collect();
        let graph = Handle::fresh();
        self.graphs
            .insert(graph, Graph { nodes, next_local_id, user_objects, conditions, ..Graph::default() });
        for (&original, &clone) in &clones {
            let mut node = Node { graph, original, ..self.nodes[&original].clone() };
            node.operation = self.with_own_child(graph, node.operation)?;
            for edge in &mut node.dependencies {
                edge.from = clones[&edge.from];
            }
            self.nodes.insert(clone, node);
        }
        Ok(graph)
    }

    pub fn find_in_clone(&self, original: Handle<Node>, clone: Handle<Graph>) -> Result<Handle<Node>> {
        let found = self.nodes_of(clone)?.find(|(_, node)| node.original == original && !original.is_null());
        found.map(|(handle, _)| handle).ok_or_else(|| invalid("the graph has no clone of the node"))
    }

    /// These nodes and all that they depend on.
    pub fn ancestry(&self, mut pending: Vec<Handle<Node>>) -> BTreeSet<Handle<Node>> {
        let mut found = BTreeSet::new();
        while let Some(handle) = pending.pop() {
            if found.insert(handle)
                && let Some(node) = self.nodes.get(&handle)
            {
                pending.extend(node.dependencies.iter().map(|edge| edge.from));
            }
        }
        found
    }

    /// The graph, its children, and theirs.
    fn family(&self, graph: Handle<Graph>) -> Result<Vec<Handle<Graph>>> {
        let mut family = vec![graph];
        for (_, node) in self.nodes_of(graph)? {
            for &child in node.operation.children() {
                family.extend(self.family(child)?);
            }
        }
        Ok(family)
    }

    fn has_memory_nodes(&self, graph: Handle<Graph>) -> Result<bool> {
        for graph in self.family(graph)? {
            if self
                .nodes_of(graph)?
                .any(|(_, it)| matches!(it.operation, Operation::Allocate(_) | Operation::Free(_)))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn check_no_memory_nodes(&self, graph: Handle<Graph>, action: &str) -> Result {
        if self.has_memory_nodes(graph)? {
            return Err(
                Status::NOT_SUPPORTED.because(format_args!("a graph with memory nodes cannot {action}"))
            );
        }
        Ok(())
    }
}
