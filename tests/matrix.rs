//! Compares native code with the interpreter on every form of the matrix instructions, with random operands.
//! The engines share no layout or arithmetic code, and must agree bit for bit.

#[path = "support/buffer.rs"]
mod buffer;
#[path = "support/device.rs"]
mod device;
#[path = "support/remote.rs"]
mod remote;

use buffer::Buffer;
use device::Device;
use ptxaot_compiler::{Engine, Input, LaunchOptions, Options};
use std::fmt::Write;

const THREADS: usize = 128;
const SHARED: usize = 32 * 1024;
const MAX_REGISTERS: usize = 160;

/// An instruction under construction. It may use `%matrix`, the warp's own part of shared memory, `%row`,
/// a different line of that for each lane, `%generic`, the generic address of `%row`, and `%bits`.
struct Form {
    text: String,
    /// The type of each register `%v0`, `%v1`...
    registers: Vec<&'static str>,
}

impl Form {
    fn new(mnemonic: String) -> Self {
        Self { text: mnemonic + " ", registers: Vec::new() }
    }

    /// Adds the registers that hold this many elements.
    fn fragment(mut self, elements: usize, ty: &str) -> Self {
        let (first, count) = (self.registers.len(), elements * bits(ty) / 32 / bits(ty).max(32));
        self.registers.resize(first + count, if ty == "f64" { "b64" } else { "b32" });
        let names: Vec<_> = (first..first + count).map(|index| format!("%v{index}")).collect();
        self.operand(&format!("{{{}}}", names.join(", ")))
    }

    fn operand(mut self, text: &str) -> Self {
        self.text += if self.text.ends_with(' ') { "" } else { ", " };
        self.text += text;
        self
    }

    /// Fills the registers and shared memory from its argument, runs the instruction, and writes them back.
    fn kernel(&self, name: &str) -> String {
        let [mut declarations, mut loads, mut stores] = [const { String::new() }; 3];
        for (index, ty) in self.registers.iter().enumerate() {
            let offset = SHARED + 8 * THREADS * index;
            writeln!(declarations, ".reg .{ty} %v{index};").unwrap();
            writeln!(loads, "ld.global.{ty} %v{index}, [%own+{offset}];").unwrap();
            writeln!(stores, "st.global.{ty} [%own+{offset}], %v{index};").unwrap();
        }
        let copy = |label: &str, steps: &str| {
            format!(
                "mul.lo.u32 %i, %t, 8;
                {label}: add.u32 %s, %i, %tiles; cvt.u64.u32 %g, %i; add.u64 %g, %g, %data; {steps}
                add.u32 %i, %i, 8 * {THREADS}; setp.lt.u32 %p, %i, {SHARED}; @%p bra {label};"
            )
        };
        let fill = copy("fill", "ld.global.b64 %x, [%g]; st.shared.b64 [%s], %x;");
        let save = copy("save", "ld.shared.b64 %x, [%s]; st.global.b64 [%g], %x;");
        format!(
            ".entry {name}(.param .u64 data) {{
                .shared .align 1024 .b8 tiles[{SHARED}];
                .reg .pred %p;
                .reg .b32 %t, %i, %s, %tiles, %matrix, %row, %bits;
                .reg .b64 %data, %own, %g, %x, %generic;
                {declarations}
                ld.param.u64 %data, [data]; mov.u32 %t, %tid.x; mad.wide.u32 %own, %t, 8, %data;
                mov.u32 %tiles, tiles; shr.u32 %i, %t, 5; mad.lo.u32 %matrix, %i, {SHARED} / 4, %tiles;
                mul.lo.u32 %i, %t, 11; and.b32 %i, %i, 31; mad.lo.u32 %row, %i, 48, %matrix;
                cvt.u64.u32 %generic, %row; cvta.shared.u64 %generic, %generic;
                mad.lo.u32 %bits, %t, 0x9e3779b1, 0x7f4a7c15; mul.lo.u32 %bits, %bits, %bits;
                {loads} {fill} bar.sync 0;
                {};
                bar.sync 0; {stores} {save}
            }}\n",
            self.text
        )
    }
}

fn bits(ty: &str) -> usize {
    match ty {
        "e4m3" | "e5m2" => 8,
        _ => ty.trim_start_matches(char::is_alphabetic).parse().unwrap(),
    }
}

/// Random bytes, of which no float is infinite or so large that a sum is.
fn random_data() -> Vec<u8> {
    let mut state = 1u64;
    let byte = |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 56) as u8 & 0xbf
    };
    (0..SHARED + 8 * THREADS * MAX_REGISTERS).map(byte).collect()
}

fn compare(forms: &[Form]) {
    let kernels: String =
        forms.iter().enumerate().map(|(index, form)| form.kernel(&format!("k{index}"))).collect();
    let source = format!(".version 8.7\n.target sm_120a\n.address_size 64\n{kernels}");
    let program = Input::new().source("forms.ptx", source).check().unwrap_or_else(|error| panic!("{error}"));
    // The runtime does the work whatever the width, and trying wider ones would take most of this test's time.
    let options = Options::new().max_lanes(8);
    let mut engines =
        [Engine::Interpreter, Engine::Native].map(|engine| Device::load(&program, engine, &options).unwrap());
    let data = random_data();
    for (index, form) in forms.iter().enumerate() {
        let [interpreted, native] = engines.each_mut().map(|device| {
            let mut buffer = Buffer::new(&data);
            let (options, address) =
                (LaunchOptions::new(1, THREADS as u32), device.address(&mut buffer).to_ne_bytes());
            // SAFETY: the kernel stays within the buffer.
            let outcome =
                unsafe { device.launch(&format!("k{index}"), &options, &[&address], [&mut buffer]) };
            outcome.unwrap_or_else(|failure| panic!("{}: {failure}", form.text));
            assert!(buffer.is_intact());
            buffer.contents().to_vec()
        });
        assert!(interpreted != data, "{} changed nothing", form.text);
        assert!(interpreted == native, "the engines differ on {}", form.text);
    }
}

#[test]
fn wmma() {
    let mut forms = Vec::new();
    let mut families =
        vec![((16, 16, 8), "tf32", "f32"), ((8, 8, 4), "f64", "f64"), ((8, 8, 128), "b1", "s32")];
    families.extend(["s4", "u4"].map(|ty| ((8, 8, 32), ty, "s32")));
    for shape in [(16, 16, 16), (8, 32, 16), (32, 8, 16)] {
        let types = [("f16", "f32"), ("f16", "f16"), ("bf16", "f32"), ("s8", "s32"), ("u8", "s32")];
        families.extend(types.map(|(ab, c)| (shape, ab, c)));
    }
    for ((m, n, k), ab, c) in families {
        let shape = format!("sync.aligned.m{m}n{n}k{k}");
        let [a_size, b_size] = if ab == "f16" { [512; 2] } else { [m * k, n * k] };
        for layout in ["row", "col"] {
            let stride = |ty| (256 / bits(ty)).max(48).to_string();
            for (role, size, ty, only) in
                [("a", a_size, ab, "row"), ("b", b_size, ab, "col"), ("c", m * n, c, layout)]
            {
                let load =
                    Form::new(format!("wmma.load.{role}.{shape}.{layout}.shared.{ty}")).fragment(size, ty);
                forms.extend(
                    (bits(ty) >= 8 || layout == only)
                        .then(|| load.operand("[%matrix+32]").operand(&stride(ty))),
                );
            }
            let store = Form::new(format!("wmma.store.d.{shape}.{layout}.shared.{c}"));
            forms.push(store.operand("[%matrix]").fragment(m * n, c));
        }
        let variants: Vec<(&str, String)> = match ab {
            "f16" => ["f16", "f32"].map(|d| (d, format!("{d}.{c}"))).into(),
            "f64" => {
                ["rn", "rz", "rm", "rp"].map(|rounding| (c, format!("{rounding}.f64.f64.f64.f64"))).into()
            }
            "b1" => ["and", "xor"].map(|op| (c, format!("{op}.popc.s32.b1.b1.s32"))).into(),
            _ => vec![(c, format!("{c}.{ab}.{ab}.{c}"))],
        };
        for (d, types) in variants {
            let product = Form::new(format!("wmma.mma.{shape}.row.col.{types}")).fragment(m * n, d);
            forms.push(product.fragment(a_size, ab).fragment(b_size, ab).fragment(m * n, c));
        }
    }
    // Several families have the same loads and stores of accumulators.
    forms.sort_by(|a, b| a.text.cmp(&b.text));
    forms.dedup_by(|a, b| a.text == b.text);
    compare(&forms);
}

/// The types of A, B and the accumulators, and the modifiers that go with them.
const PRODUCTS: [(&str, &str, &str, &str); 11] = [
    ("f16", "f16", "f32", ""),
    ("f16", "f16", "f16", ""),
    ("bf16", "bf16", "f32", ""),
    ("tf32", "tf32", "f32", ""),
    ("e4m3", "e5m2", "f32", ""),
    ("e5m2", "e4m3", "f16", ""),
    ("s8", "s8", "s32", ""),
    ("u8", "s8", "s32", ".satfinite"),
    ("s4", "u4", "s32", ""),
    ("b1", "b1", "s32", ".and.popc"),
    ("f64", "f64", "f64", ".rm"),
];

#[test]
fn mma() {
    let mut forms = Vec::new();
    for (a, b, c, modifiers) in PRODUCTS {
        let tile = (128 / bits(a)).max(4);
        let mut shapes = vec![(16, tile), (16, 2 * tile)];
        if ["s32", "f64"].contains(&c) {
            shapes.push((8, tile));
        }
        if a == "f64" {
            shapes.push((16, 4 * tile));
        }
        let product = |kind: &str, m: usize, k: usize, stored: usize| {
            let form =
                Form::new(format!("{kind}.sync.aligned.m{m}n8k{k}.row.col.{c}.{a}.{b}.{c}{modifiers}"));
            form.fragment(8 * m, c).fragment(m * stored, a).fragment(8 * k, b).fragment(8 * m, c)
        };
        forms.extend(shapes.into_iter().map(|(m, k)| product("mma", m, k, k)));
        let sparse: &[(usize, &str)] = match a {
            "f16" | "bf16" | "tf32" => &[(2, "0"), (2, "3"), (4, "0"), (4, "1")],
            "s8" | "u8" | "s4" => &[(2, "0"), (2, "1"), (4, "0")],
            "e4m3" => &[(4, "0")],
            _ => &[],
        };
        for &(tiles, selector) in sparse {
            forms.push(
                product("mma.sp", 16, tiles * tile, tiles * tile / 2).operand("%bits").operand(selector),
            );
        }
    }
    for layouts in ["row.row", "row.col", "col.row", "col.col"] {
        for (d, c) in [("f16", "f16"), ("f32", "f16"), ("f32", "f32")] {
            let form = Form::new(format!("mma.sync.aligned.m8n8k4.{layouts}.{d}.f16.f16.{c}"));
            forms.push(form.fragment(256, d).fragment(128, "f16").fragment(128, "f16").fragment(256, c));
        }
    }
    compare(&forms);
}

#[test]
fn narrow_formats() {
    // Each factor is one of eight that are finite.
    let factors = |least: u32| {
        format!("lop3.b32 %s, %bits, 0x07070707, {least} * 0x01010101, 0xea; prmt.b32 %i, %s, 0, 0x1302;")
    };
    let mut forms = Vec::new();
    for (kind, types, bits, selectors) in [
        ("f8f6f4", "f32.e3m2.e2m3.f32", 8, ""),
        ("f8f6f4", "f16.e2m1.e4m3.f16", 8, ""),
        ("mxf8f6f4.block_scale", "f32.e5m2.e2m1.f32.ue8m0", 8, "%s, {3, 1}, %i, {1, 2}"),
        ("mxf4.block_scale", "f32.e2m1.e2m1.f32.ue8m0", 4, "%s, {2, 0}, %i, {0, 3}"),
        ("mxf4nvf4.block_scale.scale_vec::4X", "f32.e2m1.e2m1.f32.ue8m0", 4, "%s, {0, 1}, %i, {0, 1}"),
        ("mxf4nvf4.block_scale.scale_vec::4X", "f32.e2m1.e2m1.f32.ue4m3", 4, "%s, {0, 1}, %i, {0, 0}"),
    ] {
        let (d, factors) = (&types[..3], factors(if types.ends_with("ue4m3") { 0x08 } else { 0x78 }));
        for (sparse, depth) in [("", 1), (".sp::ordered_metadata", 2)] {
            let k = depth * 256 / bits;
            let form = Form::new(format!(
                "{factors} mma{sparse}.sync.aligned.m16n8k{k}.row.col.kind::{kind}.{types}"
            ));
            let form =
                form.fragment(128, d).fragment(128, "b32").fragment(64 * depth, "b32").fragment(128, d);
            let rest = [if depth == 2 { "%bits, 0" } else { "" }, selectors];
            forms.push(rest.into_iter().filter(|text| !text.is_empty()).fold(form, Form::operand));
        }
    }
    for (shape, ty, registers) in [
        ("m16n16.x2.trans", "b8", 4),
        ("m16n16.x1.trans", "b8x16.b6x16_p32", 2),
        ("m8n16.x4", "b8x16.b4x16_p64", 4),
    ] {
        let load = Form::new(format!("ldmatrix.sync.aligned.{shape}.{ty}"));
        forms.push(load.fragment(32 * registers, "b32").operand("[%generic+16]"));
    }
    let store = Form::new("stmatrix.sync.aligned.m16n8.x4.trans.shared.b8".into());
    forms.push(store.operand("[%row+16]").fragment(128, "b32"));
    compare(&forms);
}

#[test]
fn wgmma() {
    let mut forms = Vec::new();
    for (a, b, d, modifiers) in PRODUCTS.into_iter().filter(|(a, ..)| ![4, 64].contains(&bits(a))) {
        // The bits of the number choose the form.
        for number in (0..if bits(a) == 16 { 16 } else { 4 }).map(|count: u64| count * 37 % 64) {
            let [shared_a, sparse, transposed_a, transposed_b] = [2, 3, 4, 5].map(|bit| number >> bit & 1);
            let (n, sparse) = ([8, 24, 64][number as usize % 3], sparse == 1 && a != "b1");
            let (kind, k) = if sparse { (".sp", 512 / bits(a)) } else { ("", 256 / bits(a)) };
            let descriptor = |start: u64| {
                let swizzle = number % 4;
                let phase = if swizzle == 0 { 0 } else { number % 5 };
                format!("{:#x}", swizzle << 62 | phase << 49 | 64 << 32 | 136 << 16 | start)
            };
            let form =
                Form::new(format!("wgmma.mma_async{kind}.sync.aligned.m64n{n}k{k}.{d}.{a}.{b}{modifiers}"));
            let mut form = form.fragment(16 * n, d);
            form =
                if shared_a == 1 { form.operand(&descriptor(2)) } else { form.fragment(4096 / bits(a), a) };
            form = form.operand(&descriptor(520));
            if sparse {
                form = form.operand("%bits").operand(if bits(a) >= 16 { "1" } else { "0" });
            }
            form = form.operand(if number % 7 == 2 { "0" } else { "1" });
            if d != "s32" {
                form = form.operand(if number % 5 == 1 { "-1, 1" } else { "1, 1" });
            }
            let transposes = [transposed_a, transposed_b].into_iter().skip(1 - shared_a as usize);
            forms.push(
                transposes.filter(|_| bits(a) == 16).fold(form, |form, bit| form.operand(&bit.to_string())),
            );
        }
    }
    compare(&forms);
}

/// A list of registers.
fn list(prefix: &str, first: usize, count: usize) -> String {
    format!(
        "{{{}}}",
        Vec::from_iter((first..first + count).map(|index| format!("%{prefix}{index}"))).join(", ")
    )
}

fn names(first: usize, count: usize) -> String {
    list("v", first, count)
}

/// The compiler joins neighbouring products, and changes the layout of a B that only products see.
#[test]
fn sequences() {
    let mut forms = Vec::new();
    let mut add = |steps: &[String]| forms.push(Form { text: steps.join(";\n"), registers: vec!["b32"; 80] });
    for (shape, types, width) in
        [("k16", "f32.f16.f16.f32", 4), ("k16", "f16.f16.f16.f16", 2), ("k8", "f32.tf32.tf32.f32", 4)]
    {
        let mma = |a: usize, b: usize, c: usize| {
            let (a, b, c) = (names(4 * a, 4), names(12 + 2 * b, 2), names(20 + 4 * c, width));
            format!("mma.sync.aligned.m16n8{shape}.row.col.{types} {c}, {a}, {b}, {c}")
        };
        let grid =
            |rows: usize, columns: usize| (0..rows * columns).map(move |c| mma(c / columns, c % columns, c));
        add(&Vec::from_iter(grid(3, 3)));
        add(&[mma(0, 0, 0), mma(0, 1, 0), mma(1, 1, 1), mma(1, 2, 2), mma(2, 2, 2)]);
        // B is overwritten in the first case, so that only the products see it.
        for (transposed, last) in [("", true), (".trans", true), ("", false)] {
            let load = |b: usize| {
                format!(
                    "ldmatrix.sync.aligned.m8n8.x4{transposed}.shared.b16 {}, [%row+{}]",
                    names(12 + 4 * b, 4),
                    16 * b
                )
            };
            let hide = (12..if last { 20 } else { 19 }).map(|index| format!("mov.b32 %v{index}, 0"));
            add(&Vec::from_iter([load(0), load(1)].into_iter().chain(grid(2, 4)).chain(hide)));
        }
    }
    for (shape, layout) in
        [("m16n16k16", "row"), ("m16n16k16", "col"), ("m32n8k16", "row"), ("m8n32k16", "col")]
    {
        let [a, b, c] = [0, 8, 16].map(|first| names(first, 8));
        add(&[
            format!("wmma.load.b.sync.aligned.{layout}.{shape}.shared.f16 {b}, [%matrix], 48"),
            format!("wmma.mma.sync.aligned.row.{layout}.{shape}.f32.f32 {c}, {a}, {b}, {c}"),
            format!("wmma.load.a.sync.aligned.row.{shape}.shared.f16 {b}, [%matrix]"),
        ]);
    }
    compare(&forms);
}

/// Products of several steps load their own multiplicands, which all the warps share, or two, or none.
#[test]
fn products_that_load() {
    let mut forms = Vec::new();
    // The registers of A, B and C.
    for (shape, ab, types, [a_size, b_size, c_size]) in [
        ("m16n16k16", "f16", "f32.f32", [8, 8, 8]),
        ("m32n8k16", "f16", "f16.f16", [8, 8, 4]),
        ("m8n32k16", "bf16", "f32.bf16.bf16.f32", [2, 8, 8]),
        ("m16n16k8", "tf32", "f32.tf32.tf32.f32", [4, 4, 8]),
        ("m16n16k16", "s8", "s32.s8.s8.s32", [2, 2, 8]),
        ("m32n8k16", "u8", "s32.u8.u8.s32.satfinite", [4, 1, 8]),
        ("m8n8k4", "f64", "f64.f64.f64.f64", [1, 1, 2]),
    ] {
        let register = if ab == "f64" { "b64" } else { "b32" };
        for (of_a, of_b, stride) in [("row", "col", "48"), ("col", "row", "%s")] {
            let mut text = format!(
                ".reg .{register} %a<16>, %b<16>;
                and.b32 %i, %t, 32; mad.lo.u32 %i, %i, 128, %tiles; shr.u32 %s, %t, 6; mad.lo.u32 %s, %s, 16, 48"
            );
            for step in 0..3 {
                for side in 0..2 {
                    let (a, b, offset) =
                        (list("a", 8 * side, a_size), list("b", 8 * side, b_size), 512 * side + 32 * step);
                    write!(
                        text,
                        "; wmma.load.a.sync.aligned.{of_a}.{shape}.shared.{ab} {a}, [%i+{offset}], 48;
                        wmma.load.b.sync.aligned.{of_b}.{shape}.global.{ab} {b}, [%data+{offset}], {stride}"
                    )
                    .unwrap();
                }
                for index in [0, 1, 2, 3, 8, 9, 10, 11].into_iter().filter(|_| ab == "tf32") {
                    write!(text, "; cvt.rna.tf32.f32 %a{index}, %a{index}").unwrap();
                }
                for (row, column) in [(0, 0), (0, 1), (1, 1), (1, 0)] {
                    let (a, b) = (list("a", 8 * row, a_size), list("b", 8 * column, b_size));
                    let c = names((2 * row + column) * c_size, c_size);
                    write!(text, "; wmma.mma.sync.aligned.{of_a}.{of_b}.{shape}.{types} {c}, {a}, {b}, {c}")
                        .unwrap();
                }
            }
            forms.push(Form { text, registers: vec![register; 4 * c_size] });
        }
    }
    compare(&forms);
}

/// An unrolled loop, whose second index is a constant past the first, or has wrapped.
#[test]
fn unrolled_loads() {
    let mut forms = Vec::new();
    let (a, b, c) = (list("a", 0, 8), list("b", 0, 8), names(0, 8));
    for (ty, first, trips) in [("s32", -32, 2), ("u32", 0, 2), ("s32", i32::MAX - 15, 1), ("u32", -16, 1)] {
        let mut text = format!(".reg .b32 %a<8>, %b<8>, %k; .reg .b64 %at; mov.b32 %k, {first}; again:");
        for step in [0, 16] {
            // The offset undoes the index of the first trip.
            let index = first.wrapping_add(step);
            let index = if ty == "s32" { i64::from(index) } else { i64::from(index as u32) };
            let offset = 4 * i64::from(step) - 2 * index;
            write!(
                text,
                "add.u32 %i, %k, {step}; mad.wide.{ty} %at, %i, 2, %data; add.s64 %at, %at, {offset};
                wmma.load.a.sync.aligned.row.m16n16k16.global.f16 {a}, [%at], 48;
                wmma.load.b.sync.aligned.col.m16n16k16.global.f16 {b}, [%at+64], 48;
                wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 {c}, {a}, {b}, {c};"
            )
            .unwrap();
        }
        let end = first.wrapping_add(32 * trips);
        write!(text, "add.u32 %k, %k, 32; setp.ne.s32 %p, %k, {end}; @%p bra again").unwrap();
        forms.push(Form { text, registers: vec!["b32"; 8] });
    }
    compare(&forms);
}

/// What may lie between `ldmatrix` and a product, and who else may read an accumulator.
#[test]
fn pipelines() {
    let mut forms = Vec::new();
    for (shape, types) in [("k16", "f32.f16.f16.f32"), ("k32", "s32.s8.u8.s32"), ("k32", "f32.e4m3.e5m2.f32")]
    {
        let mma = |d: &str, c: &str| {
            format!(
                "mma.sync.aligned.m16n8{shape}.row.col.{types} {d}, {}, {}, {c}",
                list("a", 0, 4),
                list("b", 0, 2)
            )
        };
        let (c, d) = (names(0, 4), names(4, 4));
        let add = mma(&c, &c);
        let load_b = "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%b0, %b1}, [%row]";
        let load =
            format!("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {{%a0, %a1, %a2, %a3}}, [%i+16]; {load_b}");
        let change = "bar.sync 0; and.b32 %s, %bits, 0x3f3f3f3f; st.shared.b32 [%row], %s; bar.sync 0";
        let repeat = "add.u32 %k, %k, 1; setp.lt.u32 %p, %k, 3; @%p bra again";
        let (split, join) = ("mov.b32 {%low, %high}, %b0", "mov.b32 %b0, {%low, %high}");
        for steps in [
            format!("{load}; {add}; {change}; {load}; {add}"),
            format!("{load}; {change}; {add}; {load}; {add}"),
            format!("{load}; {change}; xor.b32 %v0, %v0, %s; and.b32 %v0, %v0, 0x3fffffff; {add}"),
            format!("{load}; setp.lt.u32 %p, %t, 64; @%p bra skip; {add}; skip: {change}"),
            format!("{load}; {add}; {}; mov.b32 %v8, %b1", mma(&d, &c)),
            format!("{load}; {}; {}", mma(&d, "{%v0, %v0, %v1, %v2}"), mma("{%v0, %a0, %a1, %v1}", &d)),
            format!("{load}; {split}; again: {join}; {add}; {change}; {load}; {split}; {repeat}"),
            format!("{load}; again: {add}; {change}; {load}; {repeat}; mov.b32 %v8, %b0"),
            // Each trip loads for the next: from elsewhere, before a change, and tiles that change places.
            format!("{load}; again: {add}; {change}; add.u32 %i, %i, 32; {load}; {repeat}"),
            format!("{load}; again: {add}; {load}; {change}; {repeat}"),
            format!("{load}; {change}; again: {add}; {load}; {repeat}"),
            format!("{load}; again: {add}; {load}; mov.b32 %a0, %a1; mov.b32 %b1, %a3; {repeat}"),
            format!("{load}; mov.b32 %a0, %a1; again: {add}; {change}; {load}; mov.b32 %a0, %a1; {repeat}"),
            format!("{load}; again: {add}; mov.b32 %a0, %b0; {load_b}; {repeat}"),
            format!(
                "bar.sync 0; {load}; again: bar.sync 0; {add}; {load}; {add}; {change}; {load}; {repeat}"
            ),
            format!("mov.b32 %b0, %v8; mov.b32 %b1, 0; again: mov.b32 %v8, %b0; {load}; {add}; {repeat}"),
        ] {
            // Two warps have the same A, and two more differ from them in one lane.
            let text = format!(
                ".reg .b32 %a<4>, %b<2>, %k; .reg .b16 %low, %high; mov.u32 %k, 0;
                sub.u32 %i, %row, %matrix; add.u32 %i, %i, %tiles;
                and.b32 %s, %t, 95; setp.eq.u32 %p, %s, 95; @%p add.u32 %i, %i, 16; {steps}"
            );
            forms.push(Form { text, registers: vec!["b32"; 9] });
        }
    }
    // Adding half a step to this NaN would make it a zero.
    let text = ".reg .b32 %b<2>; st.shared.b32 [%row], 0x7fffffff; bar.sync 0;
        ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%b0, %b1}, [%row]; cvt.rna.tf32.f32 %b0, %b0; cvt.rna.tf32.f32 %b1, %b1;
        mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%v0, %b0, %b1, %s}, {%v0, %v1, %v2, %v3}, {%b0, %b1}, {%v1, %v1, %v1, %v1};
        testp.notanumber.f32 %p, %v0; selp.b32 %v0, 1, 2, %p";
    forms.push(Form { text: text.into(), registers: vec!["b32"; 4] });
    compare(&forms);
}

#[test]
fn moves() {
    let mut forms = Vec::new();
    for (space, address) in [(".shared", "[%row+16]"), ("", "[%generic+16]")] {
        for (count, transposed) in [1, 2, 4].into_iter().flat_map(|count| [(count, ""), (count, ".trans")]) {
            let form =
                |opcode| Form::new(format!("{opcode}.sync.aligned.m8n8.x{count}{transposed}{space}.b16"));
            forms.push(form("ldmatrix").fragment(64 * count, "b16").operand(address));
            forms.push(form("stmatrix").operand(address).fragment(64 * count, "b16"));
        }
    }
    let transpose = Form::new("movmatrix.sync.aligned.m8n8.trans.b16".into()).operand("%v0, %bits");
    forms.push(Form { registers: vec!["b32"], ..transpose });
    compare(&forms);
}
