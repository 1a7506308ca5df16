//! Instantiated graphs. A launch submits each node to the scheduler, so later changes do not reach it.

use super::allocation::{GraphAllocation, GraphMemory};
use super::conditional::Condition;
use super::user_object::UserObject;
use super::{Graph, Graphs, Node, NodeKind, Operation};
use crate::device::context::Context;
use crate::error::{Error, Result, invalid, require};
use crate::handles::{Handle, Resource, lock};
use crate::scheduler::{self, Ticket};
use crate::status::Status;
use crate::work::Work;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

// `CUgraphInstantiate_flags`
const AUTO_FREE: u64 = 1;
pub const UPLOAD: u64 = 2;
pub const DEVICE_LAUNCH: u64 = 4;
const KNOWN_FLAGS: u64 = 15;

pub struct Executable {
    pub flags: u64,
    pub(super) plan: Mutex<Plan>,
    /// Launches of one executable do not overlap.
    last_launch: Mutex<Ticket>,
}

impl Resource for Executable {
    const NAME: &str = "executable graph";
    const INVALID: Status = Status::INVALID_VALUE;
}

/// A copy of a graph.
#[derive(Clone)]
pub(super) struct Plan {
    /// In the order in which their nodes were added, which is that of their handles.
    pub steps: Vec<Step>,
    /// The indices of the steps, each after those that it depends on.
    order: Vec<usize>,
    pub user_objects: Vec<Arc<UserObject>>,
    pub conditions: Vec<Arc<Condition>>,
}

#[derive(Clone)]
pub(super) struct Step {
    pub node: Handle<Node>,
    pub operation: Operation,
    /// One for each of the operation's. Launches of a conditional node share them, until one is changed.
    pub children: Arc<[Plan]>,
    pub dependencies: Vec<usize>,
    /// Whether nothing depends on it.
    pub is_exit: bool,
    is_enabled: bool,
}

/// Why a graph cannot be instantiated.
pub struct Refusal {
    pub error: Error,
    /// A node of a cycle or one that is out of place, or null.
    pub node: Handle<Node>,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, node: Handle::NULL }
    }
}

impl Plan {
    pub fn new(graphs: &Graphs, graph: Handle<Graph>) -> std::result::Result<Self, Refusal> {
        let indices = BTreeMap::from_iter(graphs.graph(graph)?.nodes.iter().copied().zip(0..));
        let (mut steps, mut dependents) = (Vec::new(), vec![Vec::new(); indices.len()]);
        for (handle, node) in graphs.nodes_of(graph)? {
            let dependencies: Vec<usize> = node.dependencies.iter().map(|edge| indices[&edge.from]).collect();
            for &dependency in &dependencies {
                dependents[dependency].push(steps.len());
            }
            let mut children = Vec::new();
            for &child in node.operation.children() {
                if node.operation.kind() == NodeKind::Conditional
                    && let Some(node) = graphs.misfit_in(child)?
                {
                    return Err(Refusal {
                        error: invalid("a conditional node's body cannot have such a node"),
                        node,
                    });
                }
                children.push(Self::new(graphs, child)?);
            }
            let operation = node.operation.clone();
            steps.push(Step {
                node: handle,
                operation,
                children: children.into(),
                dependencies,
                is_exit: false,
                is_enabled: true,
            });
        }

        let mut blockers = Vec::from_iter(steps.iter().map(|step| step.dependencies.len()));
        let mut order = Vec::from_iter((0..steps.len()).filter(|&index| blockers[index] == 0));
        let mut visited = 0;
        while let Some(&index) = order.get(visited) {
            steps[index].is_exit = dependents[index].is_empty();
            for &dependent in &dependents[index] {
                blockers[dependent] -= 1;
                if blockers[dependent] == 0 {
                    order.push(dependent);
                }
            }
            visited += 1;
        }
        if let Some(stuck) = blockers.iter().position(|&count| count > 0) {
            return Err(Refusal { error: invalid("the graph has a cycle"), node: steps[stuck].node });
        }
        let user_objects =
            graphs.graph(graph)?.user_objects.values().map(|(object, _)| object.clone()).collect();
        Ok(Self { steps, order, user_objects, conditions: graphs.graph(graph)?.conditions.clone() })
    }

    /// The step of a node, here or in a child.
    pub fn step(&mut self, node: Handle<Node>) -> Result<&mut Step> {
        match self.steps.binary_search_by_key(&node, |step| step.node) {
            Ok(index) => Ok(&mut self.steps[index]),
            Err(_) => {
                let holds = |plan: &Plan| plan.find(node).is_some();
                let parent = self.steps.iter_mut().find(|step| step.children.iter().any(holds));
                let mut children = parent.into_iter().flat_map(|step| Arc::make_mut(&mut step.children));
                children.find(|child| holds(child)).ok_or_else(not_instantiated)?.step(node)
            }
        }
    }

    /// Like [`Plan::step`], but it copies nothing that launches share.
    fn find(&self, node: Handle<Node>) -> Option<&Step> {
        match self.steps.binary_search_by_key(&node, |step| step.node) {
            Ok(index) => Some(&self.steps[index]),
            Err(_) => self.steps.iter().flat_map(|step| &*step.children).find_map(|child| child.find(node)),
        }
    }

    fn gather(&self, resources: &mut Resources) -> Result {
        resources.user_objects.extend(self.user_objects.iter().cloned());
        resources.conditions.extend(self.conditions.iter().cloned());
        for step in &self.steps {
            match &step.operation {
                Operation::Allocate(allocation) => resources.allocated.push(allocation.clone()),
                Operation::Free(allocation) => resources.freed.push(allocation.clone()),
                Operation::Wait(event) => _ = event.ticket()?,
                Operation::Work(Work::Launch(launch)) => launch.check_context()?,
                _ => step.children.iter().try_for_each(|child| child.gather(resources))?,
            }
        }
        Ok(())
    }

    /// Returns the ticket of its end. The body of a conditional node runs `within` that node's work.
    pub fn submit(&self, context: &Arc<Context>, start: Vec<Ticket>, within: Option<Ticket>) -> Ticket {
        let submit = |context, after, work| scheduler::submit_within(within, context, after, work);
        let start = submit(context, start, Work::Nothing);
        let (mut tickets, mut exits) = (vec![start; self.steps.len()], vec![start]);
        for &index in &self.order {
            let step = &self.steps[index];
            let mut after = Vec::from_iter(step.dependencies.iter().map(|&dependency| tickets[dependency]));
            if after.is_empty() {
                after.push(start);
            }
            tickets[index] = match &step.operation {
                Operation::Child(_) => step.children[0].submit(context, after, within),
                Operation::Conditional(node) => {
                    submit(context, after, node.work(context, step.children.clone()))
                }
                Operation::Work(work) if step.is_enabled => {
                    let own = if let Work::Launch(launch) = work {
                        &launch.function.module.context
                    } else {
                        context
                    };
                    submit(own, after, work.clone())
                }
                Operation::Record(event) => event.record_after(after),
                Operation::Wait(event) => {
                    after.extend(event.ticket());
                    submit(context, after, Work::Nothing)
                }
                _ => submit(context, after, Work::Nothing),
            };
            if step.is_exit {
                exits.push(tickets[index]);
            }
        }
        // A thread that waits works from the last of these, and should take the branches in the order of their nodes.
        exits.reverse();
        submit(context, exits, Work::Nothing)
    }
}

/// What a launch keeps alive until it ends.
#[derive(Default)]
struct Resources {
    allocated: Vec<Arc<GraphAllocation>>,
    freed: Vec<Arc<GraphAllocation>>,
    user_objects: Vec<Arc<UserObject>>,
    conditions: Vec<Arc<Condition>>,
}

impl Executable {
    pub fn new(
        graphs: &mut Graphs,
        graph: Handle<Graph>,
        flags: u64,
    ) -> std::result::Result<Arc<Self>, Refusal> {
        require(flags & !KNOWN_FLAGS == 0, format_args!("unknown flags in {flags:#x}"))?;
        if flags & DEVICE_LAUNCH != 0 {
            return Err(Status::NOT_SUPPORTED
                .reporting("error: a graph cannot be launched from the device")
                .into());
        }
        if graphs.family(graph)?.iter().any(|member| graphs.graphs[member].is_being_captured) {
            return Err(Status::ILLEGAL_STATE.because("the graph is being captured").into());
        }
        if graphs.graph(graph)?.executable.strong_count() > 0 {
            graphs.check_no_memory_nodes(graph, "have two executables")?;
            graphs.check_no_conditionals(graph, "have two executables")?;
        }
        let plan = Mutex::new(Plan::new(graphs, graph)?);
        let executable = Arc::new(Self { flags: flags & !UPLOAD, plan, last_launch: Mutex::default() });
        graphs.graph_mut(graph)?.executable = Arc::downgrade(&executable);
        Ok(executable)
    }

    pub fn launch(
        &self,
        memory: &GraphMemory,
        context: &Arc<Context>,
        mut after: Vec<Ticket>,
    ) -> Result<Ticket> {
        let (plan, mut last_launch) = (lock(&self.plan), lock(&self.last_launch));
        let mut resources = Resources::default();
        plan.gather(&mut resources)?;
        let Resources { allocated, freed, user_objects, conditions } = &resources;
        memory.launch(allocated, freed, self.flags & AUTO_FREE != 0)?;
        after.push(*last_launch);
        if !conditions.is_empty() {
            let conditions = conditions.clone();
            let reset = move |_| conditions.iter().for_each(|condition| condition.reset());
            after = vec![scheduler::submit(context, after, Work::Steering(Arc::new(reset)))];
        }
        *last_launch = plan.submit(context, after, None);
        if !allocated.is_empty() || !freed.is_empty() || !user_objects.is_empty() || !conditions.is_empty() {
            *last_launch = scheduler::submit(context, vec![*last_launch], Work::release(resources));
        }
        Ok(*last_launch)
    }

    pub fn operation(&self, node: Handle<Node>) -> Result<Operation> {
        Ok(lock(&self.plan).find(node).ok_or_else(not_instantiated)?.operation.clone())
    }

    /// Returns whether the node is enabled, after any `change`.
    pub fn enabled(&self, node: Handle<Node>, change: Option<bool>) -> Result<bool> {
        let mut plan = lock(&self.plan);
        let step = plan.step(node)?;
        let can_change = matches!(step.operation.kind(), NodeKind::Kernel | NodeKind::Copy | NodeKind::Fill);
        require(can_change, "only kernels, copies and fills can be disabled")?;
        step.is_enabled = change.unwrap_or(step.is_enabled);
        Ok(step.is_enabled)
    }
}

fn not_instantiated() -> Error {
    invalid("the node was not instantiated here")
}
