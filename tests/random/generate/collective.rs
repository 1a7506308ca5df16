//! Barriers, shuffles and votes.

use super::{Context, Generator, Together};
use crate::tree::Statement;

impl Context {
    /// The member mask of a collective, where there can be one.
    pub(super) fn members(&self) -> Option<String> {
        match self.together {
            Together::Alone => None,
            Together::Members(number) => Some(format!("%mask{number}")),
            Together::Warp | Together::Block => Some("-1".into()),
        }
    }
}

impl Generator {
    /// A collective's modifier and last operand. Old targets may do without both.
    fn synchronization(&mut self, members: &str) -> (&'static str, String) {
        if self.lockstep && self.rng.one_in(2) {
            ("", String::new())
        } else {
            (".sync", format!(", {members}"))
        }
    }

    pub(super) fn barrier(&mut self, context: &Context) -> Option<Statement> {
        let template = match context.together {
            Together::Block => {
                "<bar.sync <0|0|5>|bar.red.popc.u32 $R, 0, $P|bar.red.<and|or>.pred $P, 1, <|!>$P>;".into()
            }
            _ => format!("bar.warp.sync {};", context.members()?),
        };
        self.simple(&template)
    }

    pub(super) fn shuffle(&mut self, context: &Context) -> Option<Statement> {
        let members = context.members()?;
        let (sync, mask) = self.synchronization(&members);
        let width = self.rng.pick(&[32, 32, 32, 16, 8, 4]);
        let (last, segment) = (width - 1, (32 - width) << 8);
        let distance =
            if self.rng.one_in(3) { "<$R|%u0>".into() } else { self.rng.within(1..=last).to_string() };
        let (mode, control, source) = self.rng.pick(
            &[
                ("up", segment, "sub.u32 %t1, %t1, %t0;"),
                ("down", segment | 31, "add.u32 %t1, %t1, %t0;"),
                ("bfly", segment | 31, "xor.b32 %t1, %t1, %t0;"),
                ("idx", segment | 31, &*format!("and.b32 %t1, %t1, {}; or.b32 %t1, %t1, %t0;", 32 - width)),
            ]
            .map(|(mode, control, source)| (mode, control, source.to_owned())),
        );
        let mut text = if self.rng.one_in(2) { self.lane_arithmetic() } else { String::new() };
        text += &self.expand(&format!("and.b32 %t0, {distance}, {last};"));
        let value = self.expand("$R");
        text += &format!("shfl{sync}.{mode}.b32 %t2|%q, {value}, %t0, {control}{mask};");
        if self.exits || context.together < Together::Warp || !self.threads().is_multiple_of(32) {
            // What comes from an absent lane is undefined.
            text += &format!(
                "mov.u32 %t1, %laneid; @%q {source} setp.eq.u32 %q, %t0, %t0; vote{sync}.ballot.b32 %t3, %q{mask};
                 bfe.u32 %t3, %t3, %t1, 1; mul.lo.u32 %t2, %t2, %t3;"
            );
        }
        Some(Statement::new(
            text + &self.expand("<mov.b32 $R, %t2|add.u32 $R, $R, %t2|@%q xor.b32 $R, $R, %t2>;"),
        ))
    }

    /// Beside a shuffle that a whole warp performs in registers, all of this is known at compile time.
    fn lane_arithmetic(&mut self) -> String {
        let step =
            "<sub.u32|mul.lo.u32|shl.b32|shr.u32|shr.s32|min.u32|max.s32|xor.b32> %t1, %t1, <1|3|9|29>;";
        self.expand(&format!(
            "mov.u32 %t1, <%laneid|%lanemask_ge>; {step} <not|clz|popc|mov|mov>.b32 %t1, %t1; {step}
             setp.<lt.u32|ge.s32|ne.u32> %q, %t1, <0|9|30>; @<|!>%q add.u32 %t1, %t1, 7; add.u32 $R, $R, %t1;"
        ))
    }

    pub(super) fn vote(&mut self, context: &Context) -> Option<Statement> {
        let members = context.members()?;
        if !self.lockstep && self.rng.one_in(3) {
            let op = "<redux.sync.<add.u32|min.s32|max.u32|xor.b32> $R, $R|match.any.sync.<b32 $R, $R|b64 $R, $D>>";
            return self.simple(&format!("{op}, {members};"));
        }
        let (sync, mask) = self.synchronization(&members);
        self.simple(&format!("vote{sync}.<ballot.b32 $R|<all|any|uni>.pred $P>, <|!>$P{mask};"))
    }
}
