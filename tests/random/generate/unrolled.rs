//! A loop over the input as nvcc unrolls it, and code that only nearly is one.

use super::{Context, Generator};
use crate::tree::Statement;

impl Generator {
    pub(super) fn unrolled_loop(&mut self, context: &Context) -> Option<Statement> {
        (context.counters.len() <= 1).then_some(())?;
        let [start, end, rest, index, sum] =
            ["start", "end", "rest", "index", "sum"].map(|name| self.register(name));
        let [remainder, middle, main, exit] =
            ["REMAINDER", "MIDDLE", "MAIN", "EXIT"].map(|name| self.label(name));
        let trip = |offset: &str, factor: &str| {
            format!("ld.global.u32 %t0, [%a0+{offset}]; mad.lo.u32 {sum}, {sum}, {factor}, %t0;")
        };
        let remainder_trip = trip(&self.mostly(0, 4), &self.mostly(3, 5));
        let main_trips: String = (0..4).map(|at| trip(&self.mostly(4 * at, 8), &self.mostly(3, 5))).collect();
        let [index_step, rest_step, short, bias, main_step, address_step] =
            [(1, 2), (4, 8), (3, 2), (0, 1), (4, 3), (16, 12)]
                .map(|(right, wrong)| self.mostly(right, wrong));
        let [enters, goes_on] = [("le", "lt"), ("lt", "le")].map(|(right, wrong)| self.mostly(right, wrong));
        self.simple(&format!(
            "and.b32 %t0, <$R|%t>, 255; mad.wide.u32 %a0, %t0, 4, %in; ld.global.u32 %t0, [%a0]; ld.global.u32 %t1, [%a0+4];
             shr.s32 {start}, %t0, 28; shr.s32 {end}, %t1, 27; mov.u32 {sum}, $r;
             setp.{enters}.s32 %q, {end}, {start}; @%q bra {exit};
             sub.s32 %t0, {end}, {start}; and.b32 {rest}, %t0, 3; mov.u32 {index}, {start};
             setp.eq.s32 %q, {rest}, 0; @%q bra {middle};
             mad.wide.s32 %a0, {start}, 4, %in;
             {remainder}: {remainder_trip} add.s32 {index}, {index}, {index_step}; add.s64 %a0, %a0, {rest_step};
             add.s32 {rest}, {rest}, -1; setp.ne.s32 %q, {rest}, 0; @%q bra {remainder};
             {middle}: not.b32 %t0, {start}; add.s32 %t0, {end}, %t0; setp.lt.u32 %q, %t0, {short}; @%q bra {exit};
             mad.wide.s32 %a0, {index}, 4, %in; add.s64 %a0, %a0, {bias} * 4;
             {main}: {main_trips} add.s64 %a0, %a0, {address_step}; add.s32 {index}, {index}, {main_step};
             setp.{goes_on}.s32 %q, {index}, {end}; @%q bra {main};
             {exit}: xor.b32 %r0, %r0, {sum};"
        ))
    }

    /// About half of the loops have no flaw, and most others have one.
    fn mostly<T: ToString>(&mut self, right: T, wrong: T) -> String {
        if self.rng.one_in(24) { wrong } else { right }.to_string()
    }
}
