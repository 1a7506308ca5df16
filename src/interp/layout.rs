//! Orders a function's blocks so that running the lanes that are furthest behind reconverges a warp.
//!
//! Every edge leads forward, except one for each loop: from its *latch*, which follows all of its blocks
//! and collects the edges to its head. So lanes wait for each other at every join, at the end of every
//! iteration and after every loop, wherever the producer has put the blocks.

use crate::ptx::{Function, Instruction, LabelId, Op};
use std::ops::Range;

/// A block is named by the index of its first instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    Block(Range<usize>),
    Latch { head: usize },
}

/// The blocks that can be reached, entry first, and the latches.
pub fn order(function: &Function) -> Vec<Item> {
    let graph = Graph::new(function);
    let mut items = Vec::new();
    let mut tasks = vec![Task::Order(graph.reverse_postorder())];
    let mut unclaimed = vec![false; graph.blocks.len()];
    while let Some(task) = tasks.pop() {
        match task {
            Task::Emit(item) => items.push(item),
            Task::Order(blocks) => {
                for mut component in graph.components(&blocks, &mut unclaimed).into_iter().rev() {
                    let head = component.remove(0);
                    if !component.is_empty() || graph.successors[head].contains(&head) {
                        tasks.push(Task::Emit(Item::Latch { head: graph.blocks[head].start }));
                        tasks.push(Task::Order(component));
                    }
                    tasks.push(Task::Emit(Item::Block(graph.blocks[head].clone())));
                }
            }
        }
    }
    items
}

pub fn falls_through(instruction: &Instruction) -> bool {
    let leaves =
        matches!(instruction.op, Op::Branch(_) | Op::BranchIndexed(_) | Op::Return | Op::Exit | Op::Trap);
    instruction.guard.is_some() || !leaves
}

fn labels(instruction: &Instruction) -> &[LabelId] {
    match &instruction.op {
        Op::Branch(label) => std::slice::from_ref(label),
        Op::BranchIndexed(labels) => labels,
        _ => &[],
    }
}

enum Task {
    Emit(Item),
    /// Blocks in reverse postorder.
    Order(Vec<usize>),
}

struct Graph {
    blocks: Vec<Range<usize>>,
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

impl Graph {
    fn new(function: &Function) -> Self {
        let body = &function.body;
        let targets = |index: usize| labels(&body[index]).iter().map(|&label| function.labels[label]);
        let mut bounds = vec![0, body.len()];
        for (index, instruction) in body.iter().enumerate() {
            if !labels(instruction).is_empty() || !falls_through(instruction) {
                bounds.extend(targets(index).chain([index + 1]));
            }
        }
        bounds.sort_unstable();
        bounds.dedup();

        let blocks: Vec<_> = bounds.windows(2).map(|pair| pair[0]..pair[1]).collect();
        let successors_of = |block: &Range<usize>| {
            let next = falls_through(&body[block.end - 1]).then_some(block.end);
            targets(block.end - 1)
                .chain(next)
                .map(|start| bounds.partition_point(|&bound| bound < start))
                .collect()
        };
        let successors: Vec<Vec<usize>> = blocks.iter().map(successors_of).collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (block, successors) in successors.iter().enumerate() {
            for &successor in successors {
                predecessors[successor].push(block);
            }
        }
        Self { blocks, successors, predecessors }
    }

    fn reverse_postorder(&self) -> Vec<usize> {
        let mut seen = vec![false; self.blocks.len()];
        let mut stack = vec![(0, self.successors[0].iter())];
        let mut order = Vec::new();
        seen[0] = true;
        while let Some((block, successors)) = stack.last_mut() {
            if let Some(&next) = successors.find(|&&next| !seen[next]) {
                seen[next] = true;
                stack.push((next, self.successors[next].iter()));
            } else {
                order.push(*block);
                stack.pop();
            }
        }
        order.reverse();
        order
    }

    /// The strongly connected components among `blocks` in topological order, by Kosaraju's method. Like
    /// `blocks`, each is in reverse postorder. `unclaimed` is all false before and after.
    fn components(&self, blocks: &[usize], unclaimed: &mut [bool]) -> Vec<Vec<usize>> {
        for &block in blocks {
            unclaimed[block] = true;
        }
        let mut components = Vec::new();
        for (rank, &head) in blocks.iter().enumerate() {
            let (mut members, mut stack) = (Vec::new(), vec![head]);
            while let Some(block) = stack.pop() {
                if std::mem::take(&mut unclaimed[block]) {
                    members.push(block);
                    stack.extend(&self.predecessors[block]);
                }
            }
            if !members.is_empty() {
                members.sort_unstable();
                let in_order =
                    blocks[rank..].iter().copied().filter(|block| members.binary_search(block).is_ok());
                components.push(in_order.take(members.len()).collect());
            }
        }
        components
    }
}
