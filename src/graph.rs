//! Strongly connected components, of call graphs and of control flow.

use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;
use std::hash::Hash;

/// The components among `nodes`, each after all those that it leads to. Edges to other nodes are ignored.
pub fn components<N, I>(nodes: &[N], successors: impl Fn(N) -> I) -> Vec<Vec<N>>
where
    N: Copy + Eq + Hash,
    I: IntoIterator<Item = N>,
{
    let mut graph = DiGraph::<N, ()>::new();
    let indices: FxHashMap<N, NodeIndex> = nodes.iter().map(|&node| (node, graph.add_node(node))).collect();
    for &node in nodes {
        for next in successors(node).into_iter().filter_map(|next| indices.get(&next)) {
            graph.add_edge(indices[&node], *next, ());
        }
    }
    let components = petgraph::algo::kosaraju_scc(&graph);
    components
        .into_iter()
        .map(|component| component.into_iter().map(|index| graph[index]).collect())
        .collect()
}
