//! Branches and loops. Every loop counts its iterations, so that it ends.

use super::{Context, Generator, Together};
use crate::tree::Statement;

impl Generator {
    /// Who stays together at a branch.
    fn parting(&mut self, context: &Context) -> Together {
        let together = self.rng.pick(&[Together::Alone, Together::Alone, Together::Warp, Together::Block]);
        if together <= context.together { together } else { Together::Alone }
    }

    /// Sometimes the threads that part get a register that lists them, which the mask of the others gives.
    fn parting_members(&mut self, context: &Context, together: Together) -> Option<(u32, String)> {
        // Before sm_70, a mask may not name lanes that have left for the end of the kernel.
        (!(self.lockstep && self.exits)).then_some(())?;
        let outer = context.members().filter(|_| together == Together::Alone && self.rng.one_in(3))?;
        let number = self.number();
        self.declare(&format!("%mask{number}"));
        Some((number, outer))
    }

    /// A condition for a branch after which only these stay `together`. Once alone, any will do.
    fn test(&mut self, context: &Context, together: Together) -> String {
        let among =
            if together == Together::Alone && self.rng.one_in(4) { Together::Block } else { together };
        self.condition(context, among)
    }

    pub(super) fn branch(&mut self, context: &Context) -> Option<Statement> {
        let together = self.parting(context);
        let members = self.parting_members(context, together);
        let inner =
            context.inner(members.as_ref().map_or(together, |members| Together::Members(members.0)))?;
        let (other, join) = (self.label("ELSE"), self.label("JOIN"));
        let mut text = self.test(context, together);
        let mut invert = String::new();
        if let Some((number, outer)) = &members {
            text += &format!(
                "vote.sync.ballot.b32 %t1, !%q, {outer}; vote.sync.ballot.b32 %mask{number}, %q, {outer};"
            );
            invert = format!("mov.b32 %mask{number}, %t1;");
        }
        let first = Statement::new(format!("{text} @!%q bra {other};")).nest(self.body(&inner));
        let second = if self.rng.one_in(2) { self.body(&inner) } else { Vec::new() };
        Some(
            first
                .then(format!("bra {join}; {other}: {invert}"))
                .nest(second)
                .then(format!("{join}:"))
                .protecting(members.is_some()),
        )
    }

    pub(super) fn repeat(&mut self, context: &Context) -> Option<Statement> {
        let together = self.parting(context);
        let members = self.parting_members(context, together);
        let mut inner =
            context.inner(members.as_ref().map_or(together, |members| Together::Members(members.0)))?;
        let (counter, limit) = (self.register("count"), self.register("limit"));
        let [head, next, end] = ["LOOP", "NEXT", "END"].map(|purpose| self.label(purpose));
        let among = if self.rng.one_in(3) { Together::Block } else { together };
        let start = format!("{} and.b32 {limit}, %t0, 3; mov.u32 {counter}, 0;", self.value(context, among));
        let (step, test) =
            (format!("add.u32 {counter}, {counter}, 1;"), format!("setp.le.u32 %q, {counter}, {limit};"));
        inner.counters.push((counter, together));

        let (top, bottom) = if let Some((number, outer)) = &members {
            let mask = format!("%mask{number}");
            let vote = format!("vote.sync.ballot.b32 {mask}, %q, {mask};");
            (
                format!("mov.b32 {mask}, {outer}; {head}: {step} {test} {vote} @!%q bra {end};"),
                format!("bra {head};"),
            )
        } else {
            inner.ways_out.extend([(next.clone(), together), (end.clone(), together)]);
            match self.rng.below(3) {
                0 => (format!("{head}:"), format!("{next}: {step} {test} @%q bra {head};")),
                1 => (format!("{head}: {next}: {step} {test} @!%q bra {end};"), format!("bra {head};")),
                _ => (format!("bra {next}; {head}:"), format!("{next}: {step} {test} @%q bra {head};")),
            }
        };
        Some(
            Statement::new(start + &top)
                .nest(self.body(&inner))
                .then(format!("{bottom} {end}:"))
                .protecting(members.is_some()),
        )
    }

    /// `break`, `continue` or `return`, perhaps with some work on the way out.
    pub(super) fn leave(&mut self, context: &Context) -> Option<Statement> {
        let open: Vec<_> = context.ways_out.iter().filter(|way| way.1 == context.together).collect();
        let (label, together) = (!open.is_empty()).then(|| self.rng.pick(&open))?;
        let test = self.test(context, *together);
        if self.rng.one_in(2) {
            return Some(Statement::new(format!("{test} @%q bra {label};")));
        }
        let (work, stay) = (self.statements(context, 1), self.label("STAY"));
        Some(
            Statement::new(format!("{test} @%q bra {stay};"))
                .nest(work)
                .then(format!("bra {label}; {stay}:")),
        )
    }

    pub(super) fn exit(&mut self, context: &Context) -> Option<Statement> {
        self.exits.then_some(())?;
        let among = self.rng.pick(&[Together::Alone, Together::Alone, Together::Warp]);
        let test = self.condition(context, among);
        self.simple(&format!("{test} <|and.pred %q, %q, $P;> @%q <exit|bra FINISH>;"))
    }

    pub(super) fn switch(&mut self, context: &Context) -> Option<Statement> {
        let together = self.parting(context);
        let inner = context.inner(together)?;
        let (table, end) = (self.label("TABLE"), self.label("END"));
        let cases = ["CASE"; 3].map(|purpose| self.label(purpose));
        let targets = format!("{}, {}", cases.join(", "), self.rng.pick(&[&end, &cases[0]]));
        let index = self.value(context, together);
        let mut statement = Statement::new(format!(
            "{index} and.b32 %t0, %t0, 3; {table}: .branchtargets {targets}; brx.idx %t0, {table};"
        ));
        for case in cases {
            let body = self.statements(&inner, 1);
            statement = statement
                .then(format!("{case}:"))
                .nest(body)
                .then(self.expand(&format!("<|bra {end};|bra {end};>")));
        }
        Some(statement.then(format!("{end}:")))
    }

    /// Blocks that jump to each other at random, which usually makes an irreducible loop.
    pub(super) fn tangle(&mut self, context: &Context) -> Option<Statement> {
        let together = self.parting(context);
        let mut inner = context.inner(together)?;
        let (fuel, end) = (self.register("fuel"), self.label("END"));
        let labels: Vec<_> = (0..self.rng.within(2..=3)).map(|_| self.label("KNOT")).collect();
        inner.counters.push((fuel.clone(), together));
        let mut statement = Statement::new(format!(
            "mov.u32 {fuel}, 0; {} @%q bra {};",
            self.test(context, together),
            labels[1]
        ));
        for label in &labels {
            let burn =
                format!("{label}: add.u32 {fuel}, {fuel}, 1; setp.gt.u32 %q, {fuel}, 5; @%q bra {end};");
            let body = self.statements(&inner, 1);
            let jump = format!("{} @%q bra {};", self.test(&inner, together), self.rng.pick(&labels));
            statement = statement.then(burn).nest(body).then(jump);
        }
        Some(statement.then(self.expand(&format!("<|bra {};> {end}:", labels[0]))))
    }
}
