//! Loads, stores and atomics.
//!
//! The input is only read. Each thread owns one element of each [`Array`], and reads the others' only while
//! the array is frozen. Each cell at the start of the output takes one commutative atomic operation.

use super::{Context, Generator, Together};
use crate::case::ZEROED;
use crate::tree::Statement;

const CELL_OPS: [&str; 8] =
    ["add.u32", "min.s32", "max.u32", "and.b32", "or.b32", "xor.b32", "add.u64", "max.s64"];
/// Four cells of 8 bytes for each operation.
const CELL_ROW: u32 = 32;
pub const CELLS_SIZE: u32 = CELL_OPS.len() as u32 * CELL_ROW;

#[derive(Clone)]
pub struct Array {
    space: &'static str,
    element_size: u32,
    /// Code that turns a thread's index in `%t0` into its element's address in `%a0`.
    locate: String,
}

impl Generator {
    pub(super) fn add_array(&mut self, shared: bool) {
        let (threads, element_size) = (self.threads(), self.rng.pick(&[1, 2, 4, 4, 4, 8, 16]));
        let (stride, ring) = (self.rng.pick(&[2, 3]), threads.next_power_of_two());
        let (permute, length) = match self.rng.below(9) {
            0 => (format!("mul.lo.u32 %t0, %t0, {stride};"), threads * stride),
            1 => (format!("sub.u32 %t0, {}, %t0;", threads - 1), threads),
            2 => (format!("xor.b32 %t0, %t0, {};", self.rng.below(ring)), ring),
            3 => (format!("add.u32 %t0, %t0, %u0; and.b32 %t0, %t0, {};", ring - 1), ring),
            4 => ("add.u32 %t0, %t0, 237; cvt.u32.u8 %t0, %t0;".into(), 256),
            _ => (String::new(), threads),
        };
        let (space, place) = if shared {
            let name = self.label("tile");
            let declaration = format!(".shared .align 16 .b8 {name}[{}];", length * element_size);
            let place = self.expand(&format!(
                "<mov.u64 %a0, {name}; mad.wide.u32 %a0, %t0, {element_size}, %a0;|\
                  mov.u32 %t1, {name}; mad.lo.u32 %t1, %t0, {element_size}, %t1; cvt.u64.u32 %a0, %t1;>"
            ));
            let clear = match element_size {
                16 => "v2.u64 [%a0], {1, 2}".into(),
                _ => format!("u{} [%a0], 77", 8 * element_size),
            };
            self.definitions
                .push((name, format!("{declaration} mov.u32 %t0, %t; {permute} {place} st.shared.{clear};")));
            ("shared", place)
        } else {
            let offset = self.allocate(self.blocks() * length * element_size);
            let place = format!(
                "mad.lo.u32 %t0, %b, {length}, %t0;
                 mad.wide.<u32|s32> %a0, %t0, {element_size}, %out; add.u64 %a0, %a0, {offset};"
            );
            ("global", self.expand(&place))
        };
        self.arrays.push(Array { space, element_size, locate: permute + &place });
    }

    /// A template that loads or stores somewhere in the `room` aligned bytes at `%a0`.
    fn transfer(&mut self, store: bool, qualifiers: &str, room: u32) -> String {
        let size = if self.rng.one_in(4) { 1 << self.rng.within(0..=room.ilog2()) } else { room };
        let (ty, operand) = self.rng.pick(match size {
            1 => &[("<u8|s8>", "<$R|$H|$D>")],
            2 => &[("<u16|s16>", "<$R|$H|$D>"), ("v2.u8", "{%h0, %h1}")],
            4 => &[
                ("u32", "$R"),
                ("u32", "$R"),
                ("<u32|s32>", "$D"),
                ("v2.u16", "{%h1, %h0}"),
                ("v4.u8", "{%r0, %r1, %r2, %r3}"),
            ],
            8 => &[("u64", "$D"), ("v2.u32", "<{%r0, %r1}|{%r4, %r2}>")],
            _ => &[("v4.u32", "{%r1, %r2, %r3, %r4}"), ("v2.u64", "{%d0, %d1}")],
        });
        let address = format!("[%a0+{}]", self.rng.below(room / size) * size);
        match (store, size) {
            (true, _) => format!("$? st{qualifiers}.{ty} {address}, {operand};"),
            (false, 4 | 8) if self.rng.one_in(6) => {
                format!("$? ld{qualifiers}.f{} {}, {address};", 8 * size, if size == 4 { "$F" } else { "$G" })
            }
            (false, _) => format!("$? ld{qualifiers}.{ty} {operand}, {address};"),
        }
    }

    pub(super) fn load_input(&mut self, context: &Context) -> Option<Statement> {
        let size = self.rng.pick(&[1, 2, 4, 4, 4, 8, 16]);
        let counter = context.counters.last().map_or("%b", |counter| &counter.0);
        let index = self.rng.pick(&[
            "add.s32 %t0, <%i|%t|%ix>, <0|1|-7|#>;",
            "mad.lo.s32 %t0, #, <1|%n|-33>, <%i|%t|%ix>;",
            "mad.lo.s32 %t0, <%i|%ix>, <-1|2|3|-2|0>, #;",
            "and.b32 %t0, %u0, 3; sub.s32 %t0, %t0, 1; mul.lo.s32 %t0, %t0, %i;",
            "shr.u32 %t0, %i, <1|3|5>;",
            "mov.u32 %t0, %tid.x; shr.u32 %t0, %t0, <0|1|2|3>; and.b32 %t0, %t0, <1|3|6|7|255>; mul.lo.s32 %t0, %t0, <1|5|-3>;",
            "and.b32 %t0, $R, <1|8>;",
            "and.b32 %t0, <$R|%u1|#>, <7|1023>;",
            "add.u32 %t0, %t, <%u0|250|120>; <cvt.s32.s8 %t0, %t0|cvt.u32.u8 %t0, %t0|and.b32 %t0, %t0, 63>;",
        ]);
        let space = self.rng.pick(&[".global", ".global", ".global.nc", ""]);
        let transfer = self.transfer(false, space, size);
        if !self.rng.one_in(8) {
            return self.simple(&format!(
                "{} mad.wide.s32 %a0, %t0, {size}, %in; {transfer}",
                index.replace('#', counter)
            ));
        }
        // The index wraps inside a lane group, and only the lanes past that point are in range.
        let (ty, edge) = self.rng.pick(&[("u32", 0), ("s32", 1u32 << 31)]);
        let first = edge.wrapping_sub(self.rng.below(self.threads()));
        let bias = i64::from(edge) * i64::from(size);
        let transfer = transfer.replace("$?", "@%q");
        self.simple(&format!(
            "add.u32 %t0, %t, {first:#x}; setp.lt.{ty} %q, %t0, {:#x}; add.u64 %a0, %in, {bias};
             mad.wide.{ty} %a0, %t0, {size}, %a0; {transfer}",
            edge + 1000
        ))
    }

    /// Some of the fields of a record, whose index may be clamped or random.
    pub(super) fn load_record(&mut self, _: &Context) -> Option<Statement> {
        let fields = self.rng.within(3..=18);
        let mut text = format!(
            "<and.b32 %t0, $R, <1|3|255>|min.u32 %t0, %t, 37|max.s32 %t0, %t, 3>; <|add.s32 %t0, %t0, %b;>
             mad.wide.<u32|s32> %a0, %t0, {}, %in;",
            4 * fields
        );
        for field in (0..fields).filter(|_| !self.rng.one_in(5)) {
            text += &format!("ld.global.u32 %t1, [%a0+{}]; mad.lo.u32 %r0, %r0, 5, %t1;", 4 * field);
        }
        self.simple(&text)
    }

    /// Accesses in any order to the bytes or halves of the thread's element, and of a record of the input.
    pub(super) fn access_fields(&mut self, context: &Context) -> Option<Statement> {
        let index = self.rng.below(self.arrays.len() as u32) as usize;
        let Array { space, element_size, locate } = self.arrays[index].clone();
        context.frozen.iter().all(|frozen| frozen.0 != index).then_some(())?;
        let size = self.rng.pick(&[1, 1, 2, 4]).min(element_size);
        let (bits, record) = (8 * size, size * self.rng.within(2..=7));
        let mut text = format!(
            "<mov.u32 %t0, %t|and.b32 %t0, $R, 63>; mad.wide.u32 %a1, %t0, {record}, %in; mov.u32 %t0, %t; {locate}"
        );
        for _ in 0..self.rng.within(2..=12) {
            let [own, given] = [element_size, record].map(|room| self.rng.below(room / size) * size);
            let load = |from: String| format!("{from}; mad.lo.u32 %r0, %r0, 5, %t1;");
            text += &match self.rng.below(5) {
                0 => load(format!("ld.{space}.<u|s>{bits} %t1, [%a0+{own}]")),
                1 | 2 => load(format!("ld.global<.nc|.nc|>.<u|s>{bits} %t1, [%a1+{given}]")),
                _ => format!("st.{space}.u{bits} [%a0+{own}], <%r0|$R>;"),
            };
        }
        self.simple(&text)
    }

    /// A loop over the input, which is long enough for its threads to take turns.
    pub(super) fn stride_through_grid(&mut self, context: &Context) -> Option<Statement> {
        (context.counters.len() <= 1).then_some(())?;
        let [index, step, limit, trips] = ["index", "step", "limit", "trips"].map(|name| self.register(name));
        let [head, end] = ["STRIDE", "END"].map(|purpose| self.label(purpose));
        self.simple(&format!(
            "mov.u32 {step}, %nctaid.x; mul.lo.u32 {step}, {step}, <64|100|256>;
             and.b32 {limit}, <$R|%u0|%u1>, 31; mad.lo.u32 {limit}, {limit}, {step}, <0|5|70>;
             mov.u32 {index}, %i; mov.u32 {trips}, 0; <|setp.ge.s32 %q, {index}, {limit}; @%q bra {end};>
             {head}: mad.wide.s32 %a0, {index}, 4, %in; ld.global.u32 %t0, [%a0]; mad.lo.u32 %r1, %r1, 3, %t0;
             add.u32 {trips}, {trips}, 1; add.s32 {index}, {index}, {step};
             setp.lt.s32 %q, {index}, {limit}; @%q bra {head};
             {end}: add.u32 $R, {trips}, <0|{index}>;"
        ))
    }

    pub(super) fn access_array(&mut self, context: &Context) -> Option<Statement> {
        if !context.frozen.is_empty() && self.rng.one_in(2) {
            let (index, among) = self.rng.pick(&context.frozen);
            return self.read_neighbour(index, among);
        }
        let index = self.rng.below(self.arrays.len() as u32) as usize;
        let store = !self.rng.one_in(3) && context.frozen.iter().all(|frozen| frozen.0 != index);
        self.access_element(index, "mov.u32 %t0, %t;", store)
    }

    /// `owner` leaves a thread's index in `%t0`.
    fn access_element(&mut self, index: usize, owner: &str, store: bool) -> Option<Statement> {
        let Array { space, element_size, locate } = self.arrays[index].clone();
        let volatile = if self.rng.one_in(12) { ".volatile" } else { "" };
        let (convert, qualifiers) = match self.rng.below(5) {
            0 => (format!("cvta.{space}.u64 %a0, %a0;"), volatile.into()),
            _ => (String::new(), format!("{volatile}.{space}")),
        };
        let transfer = self.transfer(store, &qualifiers, element_size);
        self.simple(&format!("{owner} {locate} {convert} {transfer}"))
    }

    fn read_neighbour(&mut self, index: usize, among: Together) -> Option<Statement> {
        let last = self.threads() - 1;
        let owner = match among {
            Together::Block => format!(
                "<add.u32 %t0, %t, <1|32|-1>|sub.u32 %t0, {last}, %t|xor.b32 %t0, %t, <1|37>|\
                  and.b32 %t0, <$R|%u0|0>, 127>;"
            ),
            _ => "<xor.b32 %t0, %t, <1|6|16|31>|and.b32 %t0, %t, <-32|-4>|or.b32 %t0, %t, 31>;".into(),
        };
        self.access_element(index, &format!("{owner} min.u32 %t0, %t0, {last};"), false)
    }

    /// Threads write their elements, meet, read each other's, and meet again.
    pub(super) fn exchange(&mut self, context: &Context) -> Option<Statement> {
        let index = self.rng.below(self.arrays.len() as u32) as usize;
        let among = self.rng.pick(&[Together::Warp, Together::Block, Together::Block]);
        if among > context.together || context.frozen.iter().any(|frozen| frozen.0 == index) {
            return None;
        }
        let mut inner = Context { ways_out: Vec::new(), ..context.inner(context.together)? };
        inner.frozen.push((index, among));
        let meet = match among {
            Together::Block => "bar.sync 0;",
            _ if self.lockstep && self.arrays[index].space == "shared" => {
                self.rng.pick(&["", "", "membar.cta;"])
            }
            _ => "bar.warp.sync -1;",
        };
        let write = Vec::from_iter(self.access_element(index, "mov.u32 %t0, %t;", true));
        let mut reads = Vec::from_iter(self.read_neighbour(index, among));
        reads.extend(self.statements(&inner, 1));
        Some(Statement::default().nest(write).then(meet).nest(reads).then(meet).protecting(true))
    }

    pub(super) fn access_local(&mut self, context: &Context) -> Option<Statement> {
        let size = match self.local_cell {
            Some(cell) => cell,
            None => self.rng.pick(&[1, 2, 4, 4, 8, 16]),
        };
        let store = self.rng.one_in(2);
        let mut text = format!(
            "and.b32 %t0, <$R|%u0|$n>, {}; mov.u64 %a0, scratch; mad.wide.u32 %a0, %t0, {size}, %a0;",
            32 / size - 1
        );
        let Array { space, element_size, locate } = self.arrays[0].clone();
        let generic = self.local_cell.is_none() && self.rng.one_in(3);
        if generic {
            text += "cvta.local.u64 %a0, %a0;";
        }
        if generic && size <= element_size && context.frozen.is_empty() {
            // One access serves lanes that point into different spaces.
            text += &format!(
                "mov.u64 %a1, %a0; mov.u32 %t0, %t; {locate} cvta.{space}.u64 %a0, %a0; selp.b64 %a0, %a0, %a1, $P;"
            );
        }
        let transfer = self.transfer(store, if generic { "" } else { ".local" }, size);
        self.simple(&(text + &transfer))
    }

    pub(super) fn atomic(&mut self, context: &Context) -> Option<Statement> {
        let Array { space, element_size, locate } = self.arrays[0].clone();
        if element_size >= 4 && context.frozen.is_empty() && self.rng.one_in(3) {
            let op =
                "<<add.u32|exch.b32|inc.u32|dec.u32|min.s32> $R, [%a0], $r|cas.b32 $R, [%a0], <77|$R>, $r>";
            return self.simple(&format!("mov.u32 %t0, %t; {locate} $? atom.{space}.{op};"));
        }
        let row = self.rng.below(CELL_OPS.len() as u32);
        let op = CELL_OPS[row as usize];
        let (sink, operand) = if op.ends_with("64") { ("%a1", "$d") } else { ("%t1", "$r") };
        self.simple(&format!(
            "and.b32 %t0, <$R|%t|%u0|0>, 3; mad.wide.u32 %a0, %t0, 8, %out;
             $? <red.global.{op}|atom<.global|>.{op} {sink},> [%a0+{}], {operand};",
            ZEROED as u32 + row * CELL_ROW
        ))
    }

    /// Adds to a total under a spin lock, both in the output's first bytes.
    pub(super) fn critical_section(&mut self, context: &Context) -> Option<Statement> {
        if self.lockstep || !context.counters.is_empty() {
            return None;
        }
        let spin = self.label("SPIN");
        self.simple(&format!(
            "{spin}: atom.acquire.gpu.global.cas.b32 %t0, [%out], 0, 1; setp.ne.u32 %q, %t0, 0; @%q bra {spin};
             ld.global.u32 %t0, [%out+4]; add.u32 %t0, %t0, $R; st.global.u32 [%out+4], %t0;
             st.release.gpu.global.u32 [%out], 0;"
        ))
    }
}
