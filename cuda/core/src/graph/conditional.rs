//! Conditional nodes, which run their bodies as a word of memory says.

use super::executable::Plan;
use super::{Edge, Graph, Graphs, Node, Operation};
use crate::device::context::Context;
use crate::error::{Result, invalid, require};
use crate::handles::Handle;
use crate::memory::{Kind, Memory};
use crate::scheduler::{self, Ticket};
use crate::status::Status;
use crate::work::Work;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

/// Each body of a node is a graph from the start.
const MAX_BODIES: usize = 1 << 16;

/// Its handle is its address, to which `cudaGraphSetConditional` stores.
pub struct Condition {
    pub address: usize,
    /// What each launch starts it with.
    default: Option<u32>,
    memory: Arc<Memory>,
}

impl Condition {
    pub fn new(memory: Arc<Memory>, default: Option<u32>) -> Result<Self> {
        Ok(Self {
            address: memory.allocate(size_of::<u32>(), Kind::Condition, Handle::NULL)?,
            default,
            memory,
        })
    }

    pub(super) fn reset(&self) {
        if let Some(default) = self.default {
            self.word().store(default, Ordering::Relaxed);
        }
    }

    fn word(&self) -> &AtomicU32 {
        // SAFETY: the allocation is aligned, and lasts as long as this does.
        unsafe { AtomicU32::from_ptr(self.address as *mut u32) }
    }
}

impl Drop for Condition {
    fn drop(&mut self) {
        drop(self.memory.release(self.address, |kind| matches!(kind, Kind::Condition)));
    }
}

/// `CUgraphConditionalNodeType`
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    If = 0,
    While = 1,
    Switch = 2,
}

pub struct Conditional {
    pub condition: Arc<Condition>,
    pub control: Control,
    /// The program is given a pointer to these.
    pub bodies: Box<[Handle<Graph>]>,
}

impl Conditional {
    /// What the node does in a launch. The scheduler gets a body's work only once that has been chosen.
    pub(super) fn work(self: &Arc<Self>, context: &Arc<Context>, bodies: Arc<[Plan]>) -> Work {
        let (node, context) = (self.clone(), context.clone());
        Work::Steering(Arc::new(move |ticket: Ticket| {
            while let Some(body) = bodies.get(node.choice()).filter(|_| context.failure().is_none()) {
                let end = body.submit(&context, Vec::new(), Some(ticket));
                if scheduler::wait(&[end]).is_err() || node.control != Control::While {
                    break;
                }
            }
        }))
    }

    /// The index of the body to run, which there may not be.
    fn choice(&self) -> usize {
        let value = self.condition.word().load(Ordering::Relaxed);
        if self.control == Control::Switch { value as usize } else { usize::from(value == 0) }
    }
}

impl Graphs {
    /// Adds a node with `count` empty bodies.
    pub fn add_conditional(
        &mut self,
        graph: Handle<Graph>,
        dependencies: Vec<Edge>,
        (handle, control, count): (usize, Control, usize),
    ) -> Result<Handle<Node>> {
        self.check_dependencies(graph, &dependencies)?;
        let most = match control {
            Control::While => 1,
            Control::If => 2,
            Control::Switch => MAX_BODIES,
        };
        require((1..=most).contains(&count), format_args!("the number of bodies is not from 1 to {most}"))?;
        let condition = self.condition_for(graph, handle)?;
        let bodies = (0..count).map(|_| Handle::fresh()).collect::<Box<_>>();
        for &body in &bodies {
            self.graphs.insert(body, Graph { parent: graph, ..Graph::default() });
        }
        self.add(
            graph,
            dependencies,
            Operation::Conditional(Conditional { condition, control, bodies }.into()),
        )
    }

    fn condition_for(&self, mut graph: Handle<Graph>, handle: usize) -> Result<Arc<Condition>> {
        while let Some(Graph { conditions, parent, .. }) = self.graphs.get(&graph) {
            if let Some(condition) = conditions.iter().find(|condition| condition.address == handle) {
                return Ok(condition.clone());
            }
            graph = *parent;
        }
        Err(invalid("the handle was not made for this graph, or for one that holds it"))
    }

    pub(super) fn check_no_conditionals(&self, graph: Handle<Graph>, action: &str) -> Result {
        if self.nodes_of(graph)?.any(|(_, node)| matches!(node.operation, Operation::Conditional(_))) {
            let why = format_args!("a graph with conditional nodes cannot {action}");
            return Err(Status::NOT_SUPPORTED.because(why));
        }
        Ok(())
    }

    /// A node that a body may not have, at any depth.
    pub(super) fn misfit_in(&self, body: Handle<Graph>) -> Result<Option<Handle<Node>>> {
        use super::NodeKind::{Child, Conditional, Copy, Empty, Fill, Kernel};
        let fits =
            |node: &Node| matches!(node.operation.kind(), Kernel | Copy | Fill | Empty | Child | Conditional);
        for graph in self.family(body)? {
            if let Some((handle, _)) = self.nodes_of(graph)?.find(|(_, node)| !fits(node)) {
                return Ok(Some(handle));
            }
        }
        Ok(None)
    }
}
