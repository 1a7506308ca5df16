//! Turns variables into SSA values, and back. A pass that would break dominance demotes the values at
//! stake, changes the graph, and promotes them again.

use super::*;
use cranelift_entity::SecondaryMap;

/// The blocks that assign a variable, and those that read it before they assign it.
#[derive(Clone, Default)]
struct Mentions {
    writers: SmallVec<[Block; 2]>,
    readers: SmallVec<[Block; 2]>,
}

impl Function {
    /// Replaces every [`Op::Get`] and [`Op::Set`] with pruned SSA form.
    pub fn promote_variables(&mut self) {
        if self.variables.is_empty() {
            return;
        }
        let cfg = Cfg::new(self);
        let merged = merges(&cfg, &self.mentions(&cfg));
        self.rename(&cfg, &merged);
        self.variables.clear();
    }

    /// Assigns each value to its variable where it is defined, and reads that variable wherever it is used.
    pub fn demote(&mut self, variables: &FxHashMap<Value, Variable>) {
        for &block in Cfg::new(self).order() {
            let mut body = Vec::new();
            let read = |function: &mut Self, body: &mut Vec<Value>, value: Value| {
                let Some(&variable) = variables.get(&value) else { return value };
                body.push(function.create(Op::Get(variable), function[value].ty, &[], function[value].site));
                body[body.len() - 1]
            };
            for value in self.definitions(block).collect::<Vec<_>>() {
                let args = std::mem::take(&mut self[value].args);
                self[value].args = args.into_iter().map(|arg| read(self, &mut body, arg)).collect();
                if self[value].op != Op::Parameter {
                    body.push(value);
                }
                if let Some(&variable) = variables.get(&value) {
                    body.push(self.assignment(variable, value));
                }
            }
            let mut terminator = std::mem::take(&mut self[block].terminator);
            terminator.map_uses(|value| read(self, &mut body, value));
            (self[block].body, self[block].terminator) = (body, terminator);
        }
    }

    /// A new variable for each of the values.
    pub fn variables_for(&mut self, values: impl IntoIterator<Item = Value>) -> FxHashMap<Value, Variable> {
        let mut variables = FxHashMap::default();
        for value in values {
            variables.entry(value).or_insert_with(|| self.variables.push(self.values[value].ty));
        }
        variables
    }

    /// An [`Op::Set`] that is in no block yet.
    pub fn assignment(&mut self, variable: Variable, value: Value) -> Value {
        self.create(Op::Set(variable), Type::VOID, &[value], self[value].site)
    }

    fn mentions(&self, cfg: &Cfg) -> SecondaryMap<Variable, Mentions> {
        let mut mentions = SecondaryMap::<Variable, Mentions>::new();
        for &block in cfg.order() {
            for &value in &self[block].body {
                let (Op::Get(variable) | Op::Set(variable)) = self[value].op else { continue };
                let Mentions { writers, readers } = &mut mentions[variable];
                if writers.last() != Some(&block) {
                    let list = if matches!(self[value].op, Op::Set(_)) { writers } else { readers };
                    if list.last() != Some(&block) {
                        list.push(block);
                    }
                }
            }
        }
        mentions
    }

    fn rename(&mut self, cfg: &Cfg, merged: &SecondaryMap<Block, Vec<Variable>>) {
        let mut current = SecondaryMap::<Variable, Option<Value>>::new();
        let mut overwritten: Vec<(Block, Variable, Option<Value>)> = Vec::new();
        let mut replacements = Replacements::default();
        for &block in cfg.order() {
            while let Some((_, variable, old)) = overwritten.pop_if(|(by, ..)| !cfg.dominates(*by, block)) {
                current[variable] = old;
            }
            for &variable in &merged[block] {
                let param = self.add_param(block, self.variables[variable]);
                overwritten.push((block, variable, current[variable].replace(param)));
            }
            for value in std::mem::take(&mut self[block].body) {
                match self[value].op {
                    Op::Get(variable) => {
                        replacements.insert(value, self.or_undefined(current[variable], variable))
                    }
                    Op::Set(variable) => {
                        let new = replacements.of(self[value].args[0]);
                        overwritten.push((block, variable, current[variable].replace(new)));
                    }
                    _ => self[block].body.push(value),
                }
            }
            self.map_uses(block, |value| replacements.of(value));
            for index in 0..self[block].terminator.edges().len() {
                let edge = Incoming { from: block, index };
                for &variable in &merged[self.edge(edge).target] {
                    let arg = self.or_undefined(current[variable], variable);
                    self.edge_mut(edge).args.push(arg);
                }
            }
        }
    }

    fn or_undefined(&mut self, value: Option<Value>, variable: Variable) -> Value {
        value.unwrap_or_else(|| self.undefined(self.variables[variable]))
    }
}

/// For each block, the variables that are live there and have several values to merge.
fn merges(cfg: &Cfg, mentions: &SecondaryMap<Variable, Mentions>) -> SecondaryMap<Block, Vec<Variable>> {
    let frontiers = dominance_frontiers(cfg);
    let mut merged = SecondaryMap::<Block, Vec<Variable>>::new();
    let [mut written, mut live] = [(); 2].map(|()| SecondaryMap::<Block, Option<Variable>>::new());
    for (variable, Mentions { writers, readers }) in mentions.iter() {
        if let [only] = writers[..]
            && readers.iter().all(|&reader| reader != only && cfg.dominates(only, reader))
        {
            continue;
        }
        for &writer in writers {
            written[writer] = Some(variable);
        }
        let mut stack = readers.to_vec();
        while let Some(block) = stack.pop() {
            if live[block].replace(variable) != Some(variable) {
                stack.extend(cfg.predecessors(block).filter(|&from| written[from] != Some(variable)));
            }
        }
        stack.extend_from_slice(writers);
        while let Some(block) = stack.pop() {
            for &join in &frontiers[block] {
                if live[join] == Some(variable) && merged[join].last() != Some(&variable) {
                    merged[join].push(variable);
                    stack.push(join);
                }
            }
        }
    }
    merged
}

fn dominance_frontiers(cfg: &Cfg) -> SecondaryMap<Block, SmallVec<[Block; 2]>> {
    let mut frontiers = SecondaryMap::<Block, SmallVec<[Block; 2]>>::new();
    for &join in cfg.order() {
        for from in cfg.predecessors(join) {
            let chain = std::iter::successors(Some(from), |&block| cfg.dominator(block));
            for block in chain.take_while(|&block| Some(block) != cfg.dominator(join)) {
                if frontiers[block].last() == Some(&join) {
                    break;
                }
                frontiers[block].push(join);
            }
        }
    }
    frontiers
}
