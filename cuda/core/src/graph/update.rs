//! Changes to an executable graph. They keep to CUDA's limits, so that a program that works here works on a GPU.

use super::executable::{Executable, Plan};
use super::{Graph, Graphs, Node, Operation};
use crate::error::{Result, invalid};
use crate::handles::{Handle, lock};
use crate::work::Work;
use std::sync::Arc;

/// `CUgraphExecUpdateResult`
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Success = 0,
    Error = 1,
    TopologyChanged = 2,
    NodeTypeChanged = 3,
    ParametersChanged = 5,
    UnsupportedFunctionChange = 7,
    AttributesChanged = 8,
}

/// `CUgraphExecUpdateResultInfo`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Outcome {
    pub verdict: Verdict,
    pub node: Handle<Node>,
    dependency: Handle<Node>,
}

impl Verdict {
    pub fn at(self, node: Handle<Node>) -> Outcome {
        Outcome { verdict: self, node, dependency: Handle::NULL }
    }
}

/// For each step of a plan, the step of another plan that takes its place, and the same for their children.
struct Pairing(Vec<(usize, Vec<Pairing>)>);

impl Executable {
    /// Takes all operations from a graph of the same shape, or changes nothing.
    pub fn update(&self, graphs: &Graphs, graph: Handle<Graph>) -> Outcome {
        update(&mut lock(&self.plan), graphs, graph)
    }

    pub fn set_operation(&self, graphs: &Graphs, node: Handle<Node>, operation: Operation) -> Result {
        graphs.node(node)?;
        let mut plan = lock(&self.plan);
        let step = plan.step(node)?;
        let operation = step.operation.replacement(operation)?;
        let verdict = match (&operation, Arc::make_mut(&mut step.children)) {
            (&Operation::Child(graph), [child]) => update(child, graphs, graph).verdict,
            _ => compare(&step.operation, &operation),
        };
        if verdict != Verdict::Success {
            return Err(invalid(format_args!("the node cannot be updated: {verdict:?}")));
        }
        step.operation = operation;
        Ok(())
    }
}

fn update(plan: &mut Plan, graphs: &Graphs, graph: Handle<Graph>) -> Outcome {
    let Ok(new) = Plan::new(graphs, graph) else { return Verdict::Error.at(Handle::NULL) };
    match pair(plan, &new) {
        Ok(pairing) => {
            apply(plan, &new, &pairing);
            Verdict::Success.at(Handle::NULL)
        }
        Err(outcome) => outcome,
    }
}

/// Pairs the exits in their order, and then the dependencies of each pair in theirs.
fn pair(old: &Plan, new: &Plan) -> std::result::Result<Pairing, Outcome> {
    let exits =
        |plan: &Plan| Vec::from_iter((0..plan.steps.len()).filter(|&index| plan.steps[index].is_exit));
    let (old_exits, new_exits) = (exits(old), exits(new));
    if old.steps.len() != new.steps.len() {
        return Err(Verdict::TopologyChanged.at(Handle::NULL));
    }
    if old_exits.len() != new_exits.len() {
        return Err(Verdict::TopologyChanged.at(new.steps[new_exits[new_exits.len() - 1]].node));
    }

    let (mut partners, mut is_taken) = (vec![None; old.steps.len()], vec![false; new.steps.len()]);
    let mut pending = Vec::from_iter(old_exits.into_iter().zip(new_exits));
    for &(old_index, new_index) in &pending {
        (partners[old_index], is_taken[new_index]) = (Some(new_index), true);
    }
    while let Some((old_index, new_index)) = pending.pop() {
        let (old_step, new_step) = (&old.steps[old_index], &new.steps[new_index]);
        let changed = Verdict::TopologyChanged.at(new_step.node);
        if old_step.dependencies.len() != new_step.dependencies.len() {
            return Err(changed);
        }
        for (&old_from, &new_from) in old_step.dependencies.iter().zip(&new_step.dependencies) {
            if partners[old_from].is_none() && !is_taken[new_from] {
                (partners[old_from], is_taken[new_from]) = (Some(new_from), true);
                pending.push((old_from, new_from));
            } else if partners[old_from] != Some(new_from) {
                return Err(Outcome { dependency: new.steps[new_from].node, ..changed });
            }
        }
    }

    let mut pairs = Vec::new();
    for (old_step, partner) in old.steps.iter().zip(partners) {
        let index = partner.expect("every step leads to an exit");
        let new_step = &new.steps[index];
        let verdict = compare(&old_step.operation, &new_step.operation);
        if verdict != Verdict::Success {
            return Err(verdict.at(new_step.node));
        }
        let children = old_step.children.iter().zip(&*new_step.children);
        pairs
            .push((index, children.map(|(old, new)| pair(old, new)).collect::<std::result::Result<_, _>>()?));
    }
    Ok(Pairing(pairs))
}

fn compare(old: &Operation, new: &Operation) -> Verdict {
    if old.kind() != new.kind() {
        return Verdict::NodeTypeChanged;
    }
    if let (Operation::Conditional(old), Operation::Conditional(new)) = (old, new)
        && (old.control, old.bodies.len()) != (new.control, new.bodies.len())
    {
        return Verdict::ParametersChanged;
    }
    let (Operation::Work(old), Operation::Work(new)) = (old, new) else { return Verdict::Success };
    let is_allowed = match (old, new) {
        (Work::Launch(old), Work::Launch(new)) => {
            if old.function.module.context.handle != new.function.module.context.handle {
                return Verdict::UnsupportedFunctionChange;
            }
            if old.request.options.cooperative != new.request.options.cooperative {
                return Verdict::AttributesChanged;
            }
            true
        }
        (Work::Copy(old), Work::Copy(new)) => {
            let has_same_shape = old.extent == new.extent || old.extent.is_linear() && new.extent.is_linear();
            has_same_shape && !new.extent.is_empty() && old.host_sides() == new.host_sides()
        }
        (Work::Fill(old), Work::Fill(new)) => {
            let [old, new] = [old, new].map(|fill| fill.pattern);
            let has_same_rows =
                (old.count, old.element_size, old.pitch) == (new.count, new.element_size, new.pitch);
            old.height == new.height && new.count != 0 && (old.height == 1 || has_same_rows)
        }
        (Work::Values(old), Work::Values(new)) => {
            old.operations.iter().map(|it| it.kind).eq(new.operations.iter().map(|it| it.kind))
        }
        _ => true,
    };
    if is_allowed { Verdict::Success } else { Verdict::ParametersChanged }
}

fn apply(plan: &mut Plan, new: &Plan, pairing: &Pairing) {
    plan.user_objects.clone_from(&new.user_objects);
    plan.conditions.clone_from(&new.conditions);
    for (step, (index, children)) in plan.steps.iter_mut().zip(&pairing.0) {
        let new = &new.steps[*index];
        step.operation = new.operation.clone();
        for ((child, new), pairing) in
            Arc::make_mut(&mut step.children).iter_mut().zip(&*new.children).zip(children)
        {
            apply(child, new, pairing);
        }
    }
}
