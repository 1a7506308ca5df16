//! Gives every cycle a single way in.
//!
//! A cycle with several entries gets a new header. Each edge to an entry records which one it wants and
//! goes to the header, which dispatches. No code is copied.

use super::*;
use crate::graph;
use rustc_hash::FxHashSet;

/// The edges into each block that may still be part of an inner cycle.
type Edges = FxHashMap<Block, Vec<Incoming>>;

impl Function {
    pub fn make_reducible(&mut self) {
        let cfg = Cfg::new(self);
        if cfg.is_reducible() {
            return;
        }
        let live = self.live_in(&cfg, |_| true);
        let variables = self.variables_for(live.values().flatten().copied());
        self.demote(&variables);
        self.demote_params(&cfg);

        let cfg = Cfg::new(self);
        let mut incoming: Edges =
            cfg.order().iter().map(|&block| (block, cfg.incoming(block).to_vec())).collect();
        let mut scopes = vec![cfg.order().to_vec()];
        while let Some(scope) = scopes.pop() {
            for mut cycle in graph::components(&scope, |block| self[block].terminator.successors()) {
                if cycle.len() > 1 {
                    let header = self.single_entry(&cycle, &mut incoming);
                    cycle.retain(|&block| block != header);
                    scopes.push(cycle);
                }
            }
        }
        self.promote_variables();
    }

    /// Passes every block's parameters in variables, so that edges can be moved freely.
    fn demote_params(&mut self, cfg: &Cfg) {
        for &block in cfg.order() {
            let params = std::mem::take(&mut self[block].params);
            if params.is_empty() {
                continue;
            }
            let variables = self.variables_for(params.iter().copied());
            for &param in &params {
                self[param].op = Op::Get(variables[&param]);
            }
            for &edge in cfg.incoming(block) {
                let args = std::mem::take(&mut self.edge_mut(edge).args);
                let middle = self.split_edge(edge.from, edge.index);
                self[middle].body = params
                    .iter()
                    .zip(args)
                    .map(|(param, arg)| self.assignment(variables[param], arg))
                    .collect();
            }
            self[block].body.splice(0..0, params);
        }
    }

    /// Returns the cycle's header, which is new if it had several entries.
    fn single_entry(&mut self, cycle: &[Block], incoming: &mut Edges) -> Block {
        let members: FxHashSet<Block> = cycle.iter().copied().collect();
        let is_entry = |block: &Block| incoming[block].iter().any(|edge| !members.contains(&edge.from));
        let entries: Vec<Block> = cycle.iter().copied().filter(is_entry).collect();
        if let [only] = entries[..] {
            return only;
        }
        let b = Builder::new(self);
        let header = b.add_block();
        let wanted = b.add_param(header, Type::B32);
        let cases: Vec<(u64, Block)> = (0..).zip(entries).collect();
        for &(case, entry) in &cases {
            for edge in incoming.remove(&entry).unwrap_or_default() {
                let args = vec![b.constant(Type::B32, case)];
                *b.function_mut().edge_mut(edge) = Edge { target: header, args };
            }
        }
        b.switch_to(header);
        b.switch(wanted, &cases[1..], cases[0].1);
        header
    }
}
