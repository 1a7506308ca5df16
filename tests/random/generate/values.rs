//! Arithmetic, and the templates in which all code is written.
//!
//! In a template `<a|b>` picks one alternative. `$R` is one of the registers `%r0`, `%r1`..., and `$r` may
//! also be a literal; so too for the other [`POOLS`]. `$?` is sometimes a guard. The registers `%t0`
//! to `%t3`, `%a0`, `%a1` and `%q` keep no value from one statement to the next.

use super::{Context, Generator, Together};
use crate::tree::Statement;

/// Each pool's letter, type, size and first values.
pub const POOLS: [(char, &str, u32, &[&str]); 6] = [
    (
        'r',
        "b32",
        5,
        &[
            "mov.u32 #, <%t|%i|%tid.x|%tid.y|%laneid|%u0|%u1|%b|$n>;",
            "add.u32 #, <%i|%ix>, <%u0|$n>;",
            "ld.global.u32 #, [%mine+<0|4096|-4096|-8192>];",
        ],
    ),
    ('d', "b64", 2, &["<mul.wide.u32|mul.wide.s32> #, <%i|%u0>, <1|%u1|$n>;", "mov.b64 #, {$R, $R};"]),
    ('h', "b16", 2, &["cvt.u16.u32 #, <%t|%u1|$R>;"]),
    ('f', "f32", 2, &["cvt.rn.f32.s32 #, <%t|%u0|$R>;", "mov.b32 #, $R;"]),
    ('g', "f64", 2, &["cvt.rn.f64.u32 #, <%i|%u1|$R>;", "mov.b64 #, $D;"]),
    ('p', "pred", 2, &["setp.<lt|ge>.s32 #, <%t|%u0|$R>, <13|40|%u1|$R>;"]),
];

const INTEGER: &[&str] = &[
    "$? <add|sub|mul.lo>.s32 $R, $R, $r;",
    "$? <add|sub|mul.lo>.s32 $R, $R, <1|2|4|-1|%u0|%t>;",
    "$? mad.lo.u32 $R, $R, $r, $r;",
    "$? <and|or|xor>.b32 $R, $R, $r;",
    "$? mov.b32 $R, <$r|%u0|%t|%tid.x|%tid.y|%tid.z|%ctaid.x|%laneid|%lanemask_lt>;",
    "$? <min|max|mul.hi|div|rem>.<s32|u32> $R, $R, $r;",
    "$? <shl.b32|shr.u32|shr.s32> $R, $R, <1|2|5|31|$r>;",
    "$? selp.b32 $R, $r, $r, $P;",
    "$? <not.b32|neg.s32|abs.s32|popc.b32|clz.b32|brev.b32|cvt.s32.s8|cvt.u32.u16> $R, $R;",
    "$? <bfe.u32 $R, $R, 3, 9|bfe.s32 $R, $R, 20, 7|shf.l.wrap.b32 $R, $R, $R, $r|prmt.b32 $R, $R, $R, 0x5c17>;",
    "add.cc.u32 $R, $R, $r; addc.u32 $R, $R, $r;",
];

const OTHER_WIDTHS: &[&str] = &[
    "$? <add|sub|mul.lo|min|max>.<s64|u64> $D, $D, $d;",
    "$? <mul.hi|div|rem>.<s64|u64> $D, $D, $d;",
    "$? <and|or|xor>.b64 $D, $D, $d;",
    "$? <shl.b64|shr.u64|shr.s64> $D, $D, <2|32|47|$r>;",
    "$? mad.wide.<s32|u32> $D, $R, $r, $d;",
    "$? <cvt.s64.s32 $D, $R|cvt.u64.u32 $D, $R|cvt.u32.u64 $R, $D|mov.b64 $D, {$R, $R}|mov.b64 {%r0, %r1}, $D>;",
    "$? selp.b64 $D, $d, $d, $P;",
    "$? setp.<lt|eq|ge>.<s64|u64> $P, $D, $d;",
    "$? <add|sub|mul.lo|min|max>.<s16|u16> $H, $H, $h;",
    "$? <cvt.u16.u32 $H, $R|cvt.s32.s16 $R, $H|mul.wide.u16 $R, $H, $h|shr.s16 $H, $H, 3|setp.lt.s16 $P, $H, $h>;",
];

/// Every rounding is explicit, so that nothing may fuse.
const FLOAT: &[&str] = &[
    "$? <add|sub|mul|div>.rn<||.ftz>.f32 $F, $F, $f;",
    "$? <add|sub|mul|div>.rn.f64 $G, $G, $g;",
    "$? <fma.rn.f32 $F, $F, $f, $f|fma.rn.f64 $G, $G, $g, $g|add.rz.f32 $F, $F, $f|mul.rn.sat.f32 $F, $F, $f>;",
    "$? <min.f32 $F, $F, $f|max.f32 $F, $F, $f|max.f64 $G, $G, $g>;",
    "<min|max>.f32 %t0, $F, $f; <min|max>.f32 %t0, <$F, %t0|%t0, $f>; setp.<lt|geu|eq>.f32 $P, %t0, $F;",
    "$? <abs|neg|sqrt.rn|cvt.rmi.f32>.f32 $F, $F;",
    "$? <cvt.rn.f32.s32 $F, $R|cvt.rn.f32.u32 $F, $R|cvt.rn.f64.s64 $G, $D|cvt.f64.f32 $G, $F|cvt.rn.f32.f64 $F, $G>;",
    "$? <cvt.rzi.s32.f32 $R, $F|cvt.rni.u32.f32 $R, $F|cvt.rzi.s64.f64 $D, $G>;",
    "$? setp.<lt|ge|eq|neu|gtu>.<f32 $P, $F, $f|f64 $P, $G, $g>;",
    "$? <selp.f32 $F, $f, $f, $P|selp.f64 $G, $g, $g, $P>;",
];

const PREDICATE: &[&str] = &[
    "$? setp.<lt|le|gt|ge|eq|ne>.<s32|u32> $P, $R, $r;",
    "$? setp.<lt|ge>.<and|or|xor>.s32 $P, $R, $r, <|!>$P;",
    "$? <and|or|xor>.pred $P, $P, $P;",
    "$? not.pred $P, $P;",
];

impl Generator {
    pub(super) fn expand(&mut self, template: &str) -> String {
        let mut template = template.to_owned();
        while let Some(open) = template.rfind('<') {
            let close = open + template[open..].find('>').expect("a choice is closed");
            let choice = self.rng.pick(&Vec::from_iter(template[open + 1..close].split('|'))).to_owned();
            template.replace_range(open..=close, &choice);
        }
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            text += &self.placeholder(piece.as_bytes()[0].into());
            text += &piece[1..];
        }
        text
    }

    fn placeholder(&mut self, letter: char) -> String {
        let literal = letter == 'n' || letter.is_ascii_lowercase() && self.rng.one_in(3);
        let real = f64::from(self.rng.below(64)) / 3.0 - 10.0;
        match letter {
            '?' => self.expand("<||||@$P|@!$P>"),
            'r' | 'n' if literal => self.rng.word().cast_signed().to_string(),
            'h' if literal => (self.rng.word() as u16).to_string(),
            'd' if literal => format!("{:#x}", u64::from(self.rng.word()) << self.rng.pick(&[0, 7, 32])),
            'f' if literal => format!("0f{:08X}", (real as f32).to_bits()),
            'g' if literal => format!("0d{:016X}", real.to_bits()),
            _ => {
                let (pool, _, size, _) =
                    POOLS.iter().find(|pool| letter.eq_ignore_ascii_case(&pool.0)).expect("a pool");
                format!("%{pool}{}", self.rng.below(*size))
            }
        }
    }

    fn one_of(&mut self, templates: &[&str]) -> Option<Statement> {
        let template = self.rng.pick(templates);
        self.simple(template)
    }

    pub(super) fn integer(&mut self, context: &Context) -> Option<Statement> {
        if !context.counters.is_empty() && self.rng.one_in(4) {
            let (counter, _) = self.rng.pick(&context.counters);
            return self.simple(&format!("$? mad.lo.u32 $R, {counter}, <1|3|%u0>, <0|$R|$R>;"));
        }
        self.one_of(INTEGER)
    }

    pub(super) fn wide_integer(&mut self, _: &Context) -> Option<Statement> {
        self.one_of(OTHER_WIDTHS)
    }

    pub(super) fn float(&mut self, _: &Context) -> Option<Statement> {
        self.one_of(FLOAT)
    }

    /// As the math library does to a double.
    pub(super) fn change_high_half(&mut self, _: &Context) -> Option<Statement> {
        self.simple(
            "mov.b64 {%t0, %t1}, $D; <|and.b32 %t1, %t1, 0x7ff00000;> <|setp.<lt|gt|eq>.s32 $P, %t1, <0|-1|0x40000000>;>
             <add.u32|and.b32|or.b32|xor.b32> %t1, %t1, $r; mov.b64 $D, {%t0, %t1};",
        )
    }

    /// Arithmetic near the subnormals, most of which flushes them.
    pub(super) fn fast_math(&mut self, _: &Context) -> Option<Statement> {
        const FLUSHING: &str = "<<add|sub|mul>.rn.ftz.f32 $F, $F, $f|<min|max>.ftz.f32 $F, $F, $f|\
            fma.rn.ftz.f32 $F, $F, $f, $F|setp.<lt|eq>.ftz.f32 $P, $F, <0.0|$F>|cvt.rpi.ftz.f32.f32 $F, $F>;";
        const KEEPING: &str = "<<add.rn|mul.rn|add.rz.ftz|min>.f32 $F, $F, $F|setp.eq.f32 $P, $F, 0.0|cvt.f64.f32 $G, $F|\
            cvt.rpi.f32.f32 $F, $F|mul.<rn|rp>.f64 $G, $G, 0d0000000000000003>;";
        let [before, after] = [(); 2].map(|()| FLUSHING.repeat(self.rng.within(2..=12) as usize));
        let tiny = "and.b32 %t0, $R, 0x80ffffff; mov.b32 $F, %t0;";
        self.simple(&format!("{tiny} {before} {tiny} {KEEPING} {after}"))
    }

    /// A number is taken apart, and its fields are put together in the same way or nearly so.
    pub(super) fn rearrange(&mut self, _: &Context) -> Option<Statement> {
        let count = self.rng.below(32);
        self.simple(&format!(
            "<mov.b64 {{%t0, %t1}}, $D; shf.<l|l|r>.wrap.b32 %t2, %t0, %t1, {count};
              shf.l.wrap.b32 %t3, <%t1, %t0|%t1, %t0|%t0, %t1>, <{count}|{count}|8>; mov.b64 $D, <{{%t2, %t3}}|{{%t3, %t2}}>;|\
              shr.<u32|s32> %t0, %r1, <8|16|{count}>; and.b32 %t0, %t0, <255|0xffff>; shl.b32 %t0, %t0, <8|16|{count}>;
              <and.b32 %t1, %r1, <255|0xff000000>|shl.b32 %t1, %r1, <8|16|24>>; or.b32 %t1, <%t1|%t1|$R>, <0|%t1>;
              <or.b32 $R, %t1, %t0|cvt.u64.u32 %a0, %t0; cvt.u64.u32 %a1, %t1; shl.b64 %a0, %a0, <0|16|32>; or.b64 $D, %a1, %a0>;>"
        ))
    }

    pub(super) fn compare(&mut self, _: &Context) -> Option<Statement> {
        self.one_of(PREDICATE)
    }

    /// Code that leaves in `%t0` a value that is the same for the threads that are `together`.
    pub(super) fn value(&mut self, context: &Context, together: Together) -> String {
        let mut terms = vec!["%u0", "%u1", "%b"];
        terms.extend(
            context.counters.iter().filter(|counter| counter.1 >= together).map(|counter| &*counter.0),
        );
        let term = self.rng.pick(&terms);
        self.expand(&match together {
            Together::Block => format!("add.u32 %t0, {term}, <0|1|%b|%u0>;"),
            Together::Warp => format!("shr.u32 %t0, %t, 5; add.u32 %t0, %t0, {term};"),
            _ => format!("add.u32 %t0, <$R|$R|%t|%ix>, <0|{term}>;"),
        })
    }

    /// Code that sets `%q`, in the same way for the threads that are `together`.
    pub(super) fn condition(&mut self, context: &Context, together: Together) -> String {
        if together < Together::Warp && self.rng.one_in(2) {
            let bound = self.rng.below(self.threads() + 1);
            return self.expand(&format!(
                "<mov.pred %q, $P|setp.<lt|ge|eq|ne>.<u32|s32> %q, <%t|%i|%ix>, {bound}>;"
            ));
        }
        self.value(context, together)
            + &self.expand("and.b32 %t0, %t0, <1|2|3|5>; setp.<eq|ne>.u32 %q, %t0, 0;")
    }
}
