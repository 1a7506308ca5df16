//! Guards the gains that no pass accounts for, by the instructions that show each.

use crate::{Kernel, options};
use libtest_mimic::Trial;
use ptxaot_compiler::Form;
use std::collections::BTreeMap;

/// Each with its width, and the mnemonics to count. There is one `endbr64` for each region.
const CASES: &[(&str, u32, &[&str], &str)] = &[
    (
        "warp_operations",
        32,
        &["endbr64", "vpermd", "vpshufd", "vpmovmskb"],
        "ld.shared.b32 %x, [%own];
        shfl.sync.bfly.b32 %y, %x, 16, 31, -1; add.u32 %x, %x, %y;
        shfl.sync.bfly.b32 %y, %x, 1, 31, -1; add.u32 %x, %x, %y;
        setp.lt.s32 %p, %x, 0; vote.sync.ballot.b32 %x, %p, -1; keep.b32 %x;",
    ),
    (
        "shuffle_after_a_loop",
        32,
        &["endbr64"],
        "mov.u32 %x, %i; mov.u32 %y, 0;
        LOOP: mul.lo.u32 %x, %x, %x; add.u32 %y, %y, 1; setp.lt.u32 %p, %y, %n; @%p bra LOOP;
        shfl.sync.down.b32 %x, %x, 2, 31, -1; shfl.sync.down.b32 %x, %x, 1, 31, -1; keep.b32 %x;",
    ),
    (
        "teams",
        16,
        &["vbroadcastf128", "vunpcklps", "vinsertf128"],
        "and.b32 %x, %i, 3; mov.u32 %y, words; mad.lo.u32 %y, %x, 272, %y;
        ld.shared.v4.b32 {%x, %y, %z, %n}, [%y]; mad.lo.u32 %x, %x, %y, %z; add.u32 %x, %x, %n;
        st.shared.b32 [%own+2048], %x;",
    ),
    (
        "two_rows",
        8,
        &["vbroadcastss", "vblendvps", "vpblendd"],
        "ld.shared.b32 %x, [%own]; and.b32 %x, %x, 8; mad.wide.u32 %d, %x, 4, %data; ld.global.b32 %x, [%d];
        st.shared.b32 [%own], %x;",
    ),
    (
        "compared_extrema",
        8,
        &["vmaxps", "vminps", "vcmpunordps", "vcmpeqps", "vcmpneqps"],
        "ld.shared.b32 %x, [%own]; ld.shared.b32 %y, [%own+1024];
        max.f32 %z, %x, 0f00000000; max.f32 %z, %z, %y; min.f32 %x, %x, %y;
        set.lt.u32.f32 %x, %z, %x; st.shared.b32 [%own], %x;",
    ),
    ("prefetch", 32, &["prefetcht0"], "mad.wide.u32 %d, %i, 4, %data; st.global.b32 [%d], %i;"),
    (
        "prefetch_of_neighbours",
        16,
        &["prefetcht0"],
        "mad.wide.u32 %d, %i, 4, %data; ld.global.b32 %x, [%d-4]; ld.global.b32 %y, [%d+4]; ld.global.b32 %z, [%d+4096];
        mad.lo.u32 %x, %x, %y, %z; st.global.b32 [%d], %x;",
    ),
    (
        "one_lane",
        1,
        &["vbroadcastss", "vmovss", "vfmadd132ss", "vfmadd213ss", "vfmadd231ss", "vdivss"],
        "ld.shared.f32 %x, [%own]; ld.global.f32 %y, [%data]; ld.global.f32 %z, [%data+4];
        div.rn.f32 %x, %x, %y; fma.rn.f32 %x, %x, %z, %x; st.shared.f32 [%own], %x;",
    ),
    ("uniform_divisor", 8, &["div", "vdivpd", "vpbroadcastd", "vpmuludq"], "div.u32 %x, %i, %n; st.shared.b32 [%own], %x;"),
    (
        "population_count",
        8,
        &["vpshufb", "vpsrld"],
        "ld.shared.b32 %x, [%own]; popc.b32 %x, %x; st.shared.b32 [%own], %x;",
    ),
    (
        "high_words",
        8,
        &["vpsrlq", "vshufps"],
        "mad.wide.u32 %d, %i, 8, %data; ld.global.b64 %d, [%d]; add.u64 %d, %d, %data; mov.b64 {_, %x}, %d;
        st.shared.b32 [%own], %x;",
    ),
    (
        "dot_product",
        8,
        &["vpmaddwd", "vpmulld"],
        "mul.lo.u32 %y, %i, 5; dp4a.s32.s32 %x, %y, %n, 0; st.shared.b32 [%own], %x;",
    ),
    (
        "halves",
        8,
        &["vcvtph2ps", "vcvtps2ph"],
        "ld.shared.b16 %h, [%own]; add.f16 %h, %h, %h; st.shared.b16 [%own], %h;",
    ),
    (
        "directed_rounding",
        4,
        &["call", "vldmxcsr", "vmulpd"],
        "cvt.rn.f64.s32 %d, %i; mul.rp.f64 %d, %d, 0.3; keep.b64 %d;",
    ),
    (
        "halves_of_doubles",
        8,
        &["vpermq", "vpmovzxdq", "vpxor"],
        "mad.lo.u32 %z, %i, 4, %own; ld.shared.b64 %d, [%z];
        mov.b64 {%x, %y}, %d; xor.b32 %y, %y, 0x80000000; mov.b64 %d, {%x, %y}; st.shared.b64 [%z], %d;",
    ),
    (
        "grid_stride",
        32,
        &["endbr64", "vpcmpeqd"],
        "mov.u32 %x, %nctaid.x; shl.b32 %x, %x, 8;
        LOOP: mad.wide.s32 %d, %i, 4, %data; st.global.b32 [%d], 0;
        add.s32 %i, %i, %x; setp.lt.s32 %p, %i, %n; @%p bra LOOP;",
    ),
    (
        "clamped_neighbours",
        16,
        &["vpcmpeqd"],
        "sub.s32 %x, %i, 1; max.s32 %x, %x, %n; mov.u32 %y, words; mad.lo.u32 %x, %x, 4, %y;
        ld.shared.b32 %y, [%x]; mad.lo.u32 %x, %n, 64, %x; ld.shared.b32 %z, [%x];
        add.u32 %x, %y, %z; keep.b32 %x;",
    ),
    (
        "restored_fields",
        8,
        &["vextractps", "vunpcklps"],
        "mad.wide.u32 %d, %i, 4, %data; ld.global.b32 %x, [%d]; ld.global.b32 %y, [%d+4096];
        bar.sync 0; mad.lo.u32 %z, %i, 4, %own; st.shared.v2.b32 [%z], {%x, %y};",
    ),
    (
        "records_with_gaps",
        8,
        &["vinsertf128", "vmovq", "vpextrq", "imul"],
        "ld.shared.b32 %x, [%own]; mad.wide.u32 %d, %x, 48, %data;
        ld.global.v4.b32 {%x, %y, %z, _}, [%d]; mad.lo.u32 %n, %x, %y, %z;
        ld.global.v4.b32 {%x, %y, %z, _}, [%d+16]; mad.lo.u32 %x, %x, %y, %z; xor.b32 %x, %x, %n;
        st.shared.b32 [%own], %x;",
    ),
    (
        "shuffle_beside_a_divergent_arm",
        32,
        &["endbr64"],
        "setp.eq.u32 %p, %n, 0; @%p bra OTHER;
        bar.sync 0; shfl.sync.down.b32 %x, %i, 1, 31, -1;
        setp.eq.u32 %p, %x, 3; @%p bra JOIN; keep.b32 %x; bra JOIN;
        OTHER: bar.sync 0; shfl.sync.up.b32 %x, %i, 1, 0, -1;
        setp.eq.u32 %p, %x, 5; @%p bra JOIN; keep.b32 %x;
        JOIN: bar.sync 0; keep.b32 %i;",
    ),
    (
        "rotation_by_halves",
        8,
        &["vpsllq", "vshufps", "vpmovzxdq"],
        "mad.wide.u32 %data, %i, 8, %data; ld.global.b64 %d, [%data]; mov.b64 {%x, %y}, %d;
        shf.l.wrap.b32 %z, %x, %y, 7; shf.l.wrap.b32 %x, %y, %x, 7; mov.b64 %d, {%x, %z}; st.global.b64 [%data], %d;",
    ),
    (
        "word_from_bytes",
        8,
        &["vpslld", "vpor"],
        "mad.wide.u32 %d, %i, 4, %data; ld.global.u8 %x, [%d];
        ld.global.u8 %y, [%d+1]; shl.b32 %y, %y, 8; or.b32 %x, %x, %y;
        ld.global.u8 %y, [%d+2]; shl.b32 %y, %y, 16; or.b32 %x, %x, %y;
        ld.global.u8 %y, [%d+3]; shl.b32 %y, %y, 24; or.b32 %x, %x, %y; st.shared.b32 [%own], %x;",
    ),
    (
        "high_product",
        8,
        &["vpmuludq", "mul", "vpand"],
        "mad.wide.u32 %data, %i, 8, %data; ld.global.b64 %d, [%data]; mul.hi.u64 %d, %d, %data; st.global.b64 [%data], %d;",
    ),
    (
        "fast_math_with_an_exception",
        8,
        &["vldmxcsr", "vpcmpeqd", "vminps"],
        "ld.shared.f32 %x, [%own]; mul.ftz.f32 %y, %x, %x; min.ftz.f32 %y, %y, 2.0; add.rn.f32 %z, %x, %y;
        fma.rn.ftz.f32 %y, %y, %z, %x; fma.rn.ftz.f32 %y, %y, %z, %x; mad.wide.u32 %d, %i, 4, %data; st.global.f32 [%d], %y;",
    ),
    (
        "small_table",
        8,
        &["tzcnt", "vpextrq"],
        "ld.shared.b32 %x, [%own]; and.b32 %x, %x, 1020; mov.u32 %y, words; add.u32 %x, %x, %y;
        ld.shared.b32 %x, [%x]; mad.wide.u32 %d, %i, 4, %data; st.global.b32 [%d], %x;",
    ),
    (
        "chain_of_rows",
        8,
        &["vpaddq"],
        "add.u32 %x, %i, %n; mad.wide.s32 %d, %x, 4, %data;
        mad.wide.s32 %d, %n, 4, %d; mad.wide.s32 %d, %n, 8, %d; mad.wide.s32 %d, %n, 12, %d; mad.wide.s32 %d, %n, 16, %d;
        mad.wide.s32 %d, %n, 20, %d; mad.wide.s32 %d, %n, 24, %d; mad.wide.s32 %d, %n, 28, %d; st.global.b32 [%d], %n;",
    ),
    (
        "rounded_double",
        8,
        &["vroundpd", "vcvttpd2dq", "vcvtdq2pd", "vaddpd", "vsubpd"],
        "mad.wide.u32 %data, %i, 8, %data; ld.global.f64 %d, [%data]; cvt.rni.s32.f64 %x, %d; cvt.rn.f64.s32 %d, %x;
        st.shared.b32 [%own], %x; st.global.f64 [%data], %d;",
    ),
    (
        "rounded_single",
        8,
        &["vroundps", "vcvtps2dq"],
        "ld.shared.f32 %x, [%own]; cvt.rni.s32.f32 %x, %x; st.shared.b32 [%own], %x;",
    ),
    (
        "chosen_sign_and_constant",
        8,
        &["vpand", "vpxor", "vmulps"],
        "ld.shared.f32 %x, [%own]; setp.lt.f32 %p, %x, 1.0; neg.f32 %y, %x; selp.f32 %x, %y, %x, %p;
        selp.f32 %y, 0.3, 0.7, %p; mul.f32 %x, %x, %y; st.shared.f32 [%own], %x;",
    ),
    (
        "rare_arm",
        8,
        &["vpxor", "vblendvps"],
        "ld.shared.f32 %x, [%own]; abs.f32 %y, %x; setp.lt.f32 %p, %y, 1e9; @%p bra USUAL;
        ld.global.f32 %z, [%data]; bra JOIN;
        USUAL: ld.shared.f32 %z, [%own+1024]; mul.f32 %z, %z, %x; setp.lt.f32 %p, %z, 1.0; @%p bra JOIN; keep.b32 %z;
        JOIN: st.shared.f32 [%own], %z;",
    ),
    (
        "long_index_bound",
        16,
        &["sub", "vpcmpgtq"],
        "ld.global.u64 %d, [%data]; mad.wide.u32 %d, %i, 3, %d; setp.lt.s64 %p, %d, %data; @%p st.shared.b32 [%own], %i;",
    ),
    (
        "partial_load_across_pages",
        8,
        &["vmaskmovps"],
        "add.s32 %x, %i, %n; mad.wide.s32 %d, %x, 4, %data; ld.global.b32 %x, [%d]; st.shared.b32 [%own], %x;",
    ),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for &(name, lanes, mnemonics, source) in CASES {
        let kernel = Kernel(source);
        trials.push(kernel.trial("speed", name, move || {
            let mut counts: BTreeMap<&str, usize> = mnemonics.iter().map(|&mnemonic| (mnemonic, 0)).collect();
            for line in kernel.print(Form::Asm, &options(lanes)).lines() {
                if let Some(count) =
                    line.split_whitespace().next().and_then(|mnemonic| counts.get_mut(mnemonic))
                {
                    *count += 1;
                }
            }
            counts.iter().map(|(mnemonic, count)| format!("{mnemonic}: {count}\n")).collect()
        }));
    }
    trials
}
