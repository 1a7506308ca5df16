//! The kernel, its device functions, and calls.

use super::values::POOLS;
use super::{Context, Generator, Together};
use crate::tree::{Function, Statement};

#[derive(Clone)]
pub struct Callee {
    name: String,
    /// The threads that must call it together.
    together: Together,
}

/// What every function knows: its thread's index in the block, its block's in the grid, and so on.
const FACTS: &[(&str, &str)] = &[
    ("%in", "ld.param.u64 %in, [in]; <|cvta.to.global.u64 %in, %in;>"),
    ("%out", "ld.param.u64 %out, [out];"),
    ("%u0", "ld.param.u32 %u0, [u0];"),
    ("%u1", "ld.param.u32 %u1, [u1];"),
    ("%ix", "mov.u32 %ix, %tid.x;"),
];

const PARAMS: &str = ".param .u64 in, .param .u64 out, .param .u32 u0, .param .u32 u1";
/// A device function also takes two values, and the number of times that it may still call itself.
const EXTRA_PARAMS: &str = ".param .b32 first, .param .b64 second, .param .u32 depth";

impl Generator {
    /// Generates the device functions, each of which may call those before it, and then the kernel.
    pub(super) fn program(&mut self) {
        for _ in 0..2 {
            let together =
                self.rng.pick(&[Together::Alone, Together::Alone, Together::Warp, Together::Block]);
            let callee = Callee { name: self.label("function"), together };
            self.device_function(&callee);
            self.callees.push(callee);
        }
        self.begin();
        self.add_array(true);
        self.add_array(false);
        self.arrays.rotate_left(self.rng.below(2) as usize);
        self.budget = if self.rng.one_in(6) { self.rng.within(20..=40) } else { self.rng.within(5..=16) };
        let body = self.statements(&Context::new(Together::Block), u32::MAX);
        let offset = self.allocate(4 * self.blocks() * self.threads());
        let store = format!("mad.wide.u32 %a0, %i, 4, %out; st.global.u32 [%a0+{offset}], %sum; ret;");
        let body = self.summed(Statement::default().nest(body).then("FINISH:")).then(store);
        self.end("k", format!(".visible .entry k({PARAMS})"), body);
    }

    fn device_function(&mut self, Callee { name, together }: &Callee) {
        self.begin();
        self.add_array(false);
        self.budget = self.rng.within(1..=4);
        let context =
            Context { depth: 2, ways_out: vec![("RETURN".into(), *together)], ..Context::new(*together) };
        let mut body = self.statements(&context, u32::MAX);
        if self.rng.one_in(4) {
            let call = self.invoke(name, "");
            let recurse = format!(
                "ld.param.u32 %t2, [depth]; setp.eq.u32 %q, %t2, 0; @%q bra RETURN; sub.u32 %t2, %t2, 1; {call}"
            );
            body.insert(self.rng.within(0..=body.len() as u32) as usize, Statement::new(recurse));
        }
        let body = Statement::new("ld.param.b32 %r0, [first]; ld.param.b64 %d0, [second];")
            .nest(body)
            .then("RETURN:");
        let body = self.summed(body).then("st.param.b32 [result], %sum; ret; FINISH: exit;");
        self.end(name, format!(".func (.param .b32 result) {name}({PARAMS}, {EXTRA_PARAMS})"), body);
    }

    fn begin(&mut self) {
        self.arrays.clear();
        for (name, template) in FACTS {
            self.define(name, template);
        }
        self.linear_index("%t", "tid", self.setup.block);
        self.linear_index("%b", "ctaid", self.setup.grid);
        let flat = self.setup.block[0] == self.threads();
        self.define(
            "%n",
            &format!(
                "mov.u32 %n, <{0}|{1}>;",
                self.threads(),
                if flat { "%ntid.x".into() } else { self.threads().to_string() }
            ),
        );
        self.define("%i", "mad.lo.u32 %i, %b, %n, %t;");
        self.define("%mine", "mad.wide.u32 %mine, %i, 4, %in;");
        for (letter, _, size, first_values) in POOLS {
            for index in 0..size {
                let name = format!("%{letter}{index}");
                let template = self.rng.pick(first_values).replace('#', &name);
                self.define(&name, &template);
            }
        }
        let words = |offset| format!("st.local.v4.u32 [scratch+{offset}], {{%t, %u0, {offset}, %i}};");
        let longs = |offset| format!("st.local.v2.u64 [scratch+{offset}], {{{offset}, -6}};");
        let fill = match self.local_cell {
            Some(4) => words(0) + &words(16),
            Some(_) => longs(0) + &longs(16),
            None => words(0) + &longs(16),
        };
        self.define("scratch", &format!(".local .align 16 .b8 scratch[32]; {fill}"));
    }

    fn define(&mut self, name: &str, template: &str) {
        let code = self.expand(template);
        self.definitions.push((name.into(), code));
    }

    /// Counts along `x` first, over only as many axes as it must.
    fn linear_index(&mut self, name: &str, special: &str, size: [u32; 3]) {
        let axes = &["x", "y", "z"][..size.iter().rposition(|&length| length > 1).unwrap_or(0) + 1];
        let (outermost, inner) = axes.split_last().expect("there is one axis at least");
        let mut code = format!("mov.u32 {name}, %{special}.{outermost};");
        for axis in inner.iter().rev() {
            code += &format!(
                "mov.u32 %t0, %n{special}.{axis}; mov.u32 %t1, %{special}.{axis}; mad.lo.u32 {name}, {name}, %t0, %t1;"
            );
        }
        self.define(name, &code);
    }

    /// Goes on to fold into `%sum` the registers that `body` uses. The payload of a NaN is left out.
    fn summed(&mut self, body: Statement) -> Statement {
        let text = body.text();
        let mut terms = Vec::new();
        for (letter, _, size, _) in POOLS {
            let to_word = match letter {
                'r' => "mov.b32 %t0, #;",
                'd' => "mov.b64 {%t0, %t1}, #; mad.lo.u32 %t0, %t1, 7, %t0;",
                'h' => "cvt.u32.u16 %t0, #;",
                'f' => "setp.num.f32 %q, #, #; mov.b32 %t0, #; selp.b32 %t0, %t0, 1, %q;",
                'g' => {
                    "setp.num.f64 %q, #, #; mov.b64 {%t0, %t1}, #; xor.b32 %t0, %t0, %t1; selp.b32 %t0, %t0, 1, %q;"
                }
                _ => "selp.u32 %t0, 1, 0, #;",
            };
            // Leaving some out lets values die early.
            let names = (0..size).map(|index| format!("%{letter}{index}"));
            for name in names.filter(|name| text.contains(name) && !self.rng.one_in(8)) {
                terms.push(Statement::new(to_word.replace('#', &name) + "mad.lo.u32 %sum, %sum, 31, %t0;"));
            }
        }
        body.then("mov.u32 %sum, 0;").nest(terms)
    }

    fn end(&mut self, name: &str, signature: String, body: Statement) {
        let mut head = format!("{signature}\n{{\n\t.reg .b32 %t, %b, %n, %i, %ix, %u0, %u1, %sum, %t<4>;\n");
        head += "\t.reg .b64 %in, %out, %mine, %a<2>;\n\t.reg .pred %q;\n\t";
        head += &POOLS.map(|(letter, ty, size, _)| format!(".reg .{ty} %{letter}<{size}>;")).join(" ");
        let definitions = std::mem::take(&mut self.definitions);
        self.functions.push(Function { name: name.into(), head: head + "\n", definitions, body });
    }

    pub(super) fn call(&mut self, context: &Context) -> Option<Statement> {
        let allowed: Vec<_> =
            self.callees.iter().filter(|callee| callee.together <= context.together).cloned().collect();
        let Callee { name, together } = (!allowed.is_empty()).then(|| self.rng.pick(&allowed))?;
        let depth = self.value(context, together) + "and.b32 %t2, %t0, 3;";
        let other = self.rng.pick(&allowed);
        if together > Together::Alone || other.together > Together::Alone || self.rng.one_in(2) {
            return Some(Statement::new(depth + &self.invoke(&name, "")));
        }
        let prototype = self.label("PROTOTYPE");
        let choose = self.expand(&format!(
            "mov.u64 %a0, {name}; mov.u64 %a1, {}; selp.b64 %a0, %a0, %a1, $P;
             {prototype}: .callprototype (.param .b32 _) _ (.param .u64 _, .param .u64 _, \
             .param .u32 _, .param .u32 _, .param .b32 _, .param .b64 _, .param .u32 _);",
            other.name
        ));
        Some(Statement::new(depth + &choose + &self.invoke("%a0", &format!(", {prototype}"))))
    }

    /// The depth is in `%t2`.
    fn invoke(&mut self, callee: &str, prototype: &str) -> String {
        let call = self.label("call");
        let values = [
            ("b64", "%in"),
            ("b64", "%out"),
            ("b32", "%u0"),
            ("b32", "%u1"),
            ("b32", "$R"),
            ("b64", "$D"),
            ("b32", "%t2"),
        ];
        let mut text = format!("{{ .param .b32 {call};");
        let mut names = Vec::new();
        for (index, (ty, value)) in values.iter().enumerate() {
            text += &format!(".param .{ty} {call}_{index}; st.param.{ty} [{call}_{index}], {value};");
            names.push(format!("{call}_{index}"));
        }
        let names = names.join(", ");
        self.expand(&format!(
            "{text} call ({call}), {callee}, ({names}){prototype}; ld.param.b32 $R, [{call}]; }}"
        ))
    }
}
