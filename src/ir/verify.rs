//! Checks the invariants of the IR, in builds with debug assertions.

use super::*;
use cranelift_entity::EntitySet;

impl Function {
    /// Panics with the function's text if `pass` has left it malformed.
    pub fn verify(&self, pass: impl std::fmt::Display) {
        if cfg!(debug_assertions)
            && let Err(problem) = self.check()
        {
            panic!("after {pass}: {problem}\n{self}");
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let cfg = Cfg::new(self);
        let homes = self.homes(&cfg);
        ensure(cfg.incoming(self.entry).is_empty(), || "an edge leads to the entry".into())?;
        ensure(cfg.is_reducible(), || "the graph is irreducible".into())?;
        let mut defined = EntitySet::new();
        for &block in cfg.order() {
            let check_use = |defined: &EntitySet<Value>, used: Value| {
                let dominates =
                    defined.contains(used) && homes[used].is_some_and(|home| cfg.dominates(home, block));
                ensure(dominates || self.is_literal(used), || {
                    format!("{used} does not dominate its use in {block}")
                })
            };
            for (index, value) in self.definitions(block).enumerate() {
                let is_param = index < self[block].params.len();
                let is_in_place = is_param == (self[value].op == Op::Parameter) && !self.is_literal(value);
                ensure(is_in_place, || format!("{value} does not belong where it is in {block}"))?;
                for &arg in &self[value].args {
                    check_use(&defined, arg)?;
                }
                ensure(defined.insert(value), || format!("{value} is defined twice"))?;
                ensure(self.is_well_typed(value), || format!("{value} has arguments of the wrong types"))?;
            }
            for used in self[block].terminator.uses() {
                check_use(&defined, used)?;
            }
            ensure(self.is_well_terminated(block), || format!("{block} ends on a value of the wrong type"))?;
            for Edge { target, args } in self[block].terminator.edges() {
                let types = |values: &[Value]| values.iter().map(|&value| self[value].ty).collect::<Vec<_>>();
                let matches = types(args) == types(&self[*target].params);
                ensure(matches, || format!("{block} passes the wrong arguments to {target}"))?;
            }
        }
        Ok(())
    }

    fn is_well_terminated(&self, block: Block) -> bool {
        match self[block].terminator {
            Terminator::Branch(condition, _) => self[condition].ty == Type::PRED,
            Terminator::Return(outcome) => matches!(self[outcome].ty, Type::VOID | Type::B32),
            _ => true,
        }
    }
}

fn ensure(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}
