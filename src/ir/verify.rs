//! Checks the invariants of the IR, in builds with debug assertions.

use super::*;
use cranelift_entity::EntitySet;

impl Function {
    /// Panics with the function's text if `pass` has left it malformed.
    pub fn verify(&self, pass: &str) {
        if cfg!(debug_assertions)
            && let Err(problem) = self.check()
        {
            panic!("after {pass}: {problem}\n{self}");
        }
    }

    fn check(&self) -> Result<(), String> {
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
            for value in self.definitions(block) {
                self[value].args.iter().try_for_each(|&arg| check_use(&defined, arg))?;
                ensure(defined.insert(value), || format!("{value} is defined twice"))?;
                ensure(self.is_well_typed(value), || format!("{value} has arguments of the wrong types"))?;
            }
            self[block].terminator.uses().try_for_each(|used| check_use(&defined, used))?;
            for Edge { target, args } in self[block].terminator.edges() {
                let types = |values: &[Value]| values.iter().map(|&value| self[value].ty).collect::<Vec<_>>();
                let matches = types(args) == types(&self[*target].params);
                ensure(matches, || format!("{block} passes the wrong arguments to {target}"))?;
            }
        }
        Ok(())
    }

    fn is_well_typed(&self, value: Value) -> bool {
        let Instruction { op, ty, ref args, .. } = self[value];
        let args: SmallVec<[Type; 4]> = args.iter().map(|&arg| self[arg].ty).collect();
        match (op, &args[..]) {
            (Op::Binary(op), &[a, count]) if op.is_shift() => a == ty && count.scalar() == Type::B32,
            (Op::Binary(_) | Op::Float(..), _) => args.iter().all(|&arg| arg == ty),
            (Op::Compare(_) | Op::FloatCompare(..), &[a, b]) => a == b && ty == Type::PRED.like(a),
            (Op::Select, &[condition, a, b]) => condition.scalar() == Type::PRED && a == ty && b == ty,
            (Op::Store(access), &[_, stored]) => stored == access.element.into(),
            (Op::Set(variable), &[stored]) => stored == self.variables[variable],
            _ => true,
        }
    }
}

fn ensure(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}
