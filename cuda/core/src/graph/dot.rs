//! Graphs in Graphviz's language.

use super::{Graph, Graphs, Operation};
use crate::error::Result;
use crate::handles::Handle;
use crate::work::Work;

impl Graphs {
    /// Each child graph is a cluster of its own.
    pub fn dot(&self, graph: Handle<Graph>) -> Result<String> {
        let mut text = String::from("digraph dot {\n");
        for graph in self.family(graph)? {
            let id = graph.id();
            text += &format!("subgraph cluster_{id} {{\nlabel=\"graph_{id}\"\n");
            for (_, node) in self.nodes_of(graph)? {
                let label = match &node.operation {
                    Operation::Work(Work::Launch(launch)) => launch.function.name().to_owned(),
                    Operation::Work(Work::Routine(routine)) => routine.name.clone(),
                    Operation::Child(child) => format!("graph_{}", child.id()),
                    Operation::Conditional(conditional) => {
                        let bodies = conditional.bodies.iter().map(|body| format!(" graph_{}", body.id()));
                        format!("Conditional{}", String::from_iter(bodies))
                    }
                    other => format!("{:?}", other.kind()),
                };
                text += &format!("graph_{id}_node_{0} [label=\"{0}\\n{label}\"];\n", node.local_id);
                for edge in &node.dependencies {
                    let (from, to) = (self.node(edge.from)?.local_id, node.local_id);
                    text += &format!("graph_{id}_node_{from} -> graph_{id}_node_{to};\n");
                }
            }
            text += "}\n";
        }
        Ok(text + "}\n")
    }
}
