//! The instruction set: a table of forms for each of the manual's families. See [`super::form`].

mod bits;
mod call;
mod clusters;
mod compare;
mod control;
mod convert;
pub mod copies;
mod float;
mod integer;
mod mbarrier;
pub mod memory;
mod moves;
mod packed;
mod pairs;
mod scaled;
mod sparse;
mod stochastic;
mod surfaces;
mod synchronize;
mod targets;
mod tensors;
mod textures;
mod turns;
mod unsupported;
mod video;

pub use targets::least_architecture;

use super::Checked;
use super::form::Form;
use crate::ptx::{Compute, Op};

/// The sets of modifiers that several forms share.
pub const CLASSES: &[(&str, &str)] = &[
    ("BITS", "b16|b32|b64"),
    ("UNSIGNED", "u16|u32|u64"),
    ("SIGNED", "s16|s32|s64"),
    ("INT", "u16|u32|u64|s16|s32|s64"),
    ("INT8", "u8|s8"),
    ("INT32", "u32|s32"),
    ("LONG", "u32|s32|u64|s64"),
    ("FLOAT", "f32|f64"),
    ("HALF", "f16|f16x2"),
    ("BHALF", "bf16|bf16x2"),
    ("DATA", "b8|b16|b32|b64|b128|u8|u16|u32|u64|s8|s16|s32|s64|f32|f64"),
    ("RND", "rn|rz|rm|rp"),
    ("IRND", "rni|rzi|rmi|rpi"),
    ("CMP", "eq|ne|lt|le|gt|ge"),
    ("UCMP", "lo|ls|hi|hs"),
    ("FCMP", "equ|neu|ltu|leu|gtu|geu|num|nan"),
    ("BOOL", "and|or|xor"),
    ("SCOPE", "cta|cluster|gpu|sys"),
    ("SEM", "relaxed|acquire|release|acq_rel"),
    ("SHARED", "shared|shared::cta|shared::cluster"),
    ("CTA", "shared|shared::cta"),
    ("PARAM", "param|param::entry|param::func"),
    ("VEC", "v2|v4|v8"),
    ("EVICT1", "L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate"),
    ("EVICT2", "L2::evict_normal|L2::evict_first|L2::evict_last"),
    ("PRIORITY", "L2::evict_normal|L2::evict_first|L2::evict_last|L2::evict_unchanged"),
    ("PREFETCH", "L2::64B|L2::128B|L2::256B"),
    ("ARRIVE", "arrive|arrive_drop"),
    ("TX", "mbarrier::complete_tx::bytes"),
    ("GEOMETRY", "1d|2d|3d|a1d|a2d|cube|acube"),
    ("SURFACE", "1d|2d|3d|a1d|a2d"),
    ("BOUNDARY", "trap|clamp|zero"),
    ("LAYOUT", "row|col"),
    ("WMMA", "m16n16k16|m8n32k16|m32n8k16"),
    ("SP", "sp|sp::ordered_metadata"),
    ("INT4", "u4|s4"),
    ("FP8", "e4m3|e5m2"),
    ("NARROW", "e4m3|e5m2|e3m2|e2m3|e2m1"),
    ("NARROW2", "e4m3x2|e5m2x2|e3m2x2|e2m3x2|e2m1x2"),
    ("HALF2", "f16x2|bf16x2"),
    ("TIMES", "x1|x2|x4|x8|x16|x32|x64"),
    ("SPARSITY", "sp::1:2|sp::1:4|sp::1:8|sp::1:16|sp::2:4|sp::2:8|sp::2:16|sp::4:8|sp::4:16"),
    ("DIM", "1d|2d|3d|4d|5d"),
    ("LOAD_MODE", "tile|tile::gather4|im2col|im2col::w"),
    ("STORE_MODE", "tile|tile::scatter4|im2col_no_offs"),
    ("HINT", "L2::cache_hint"),
    ("UNREPORTED", "mbarrier::report::disabled"),
    ("MULTICAST", "multicast::cluster|multicast::cluster::16b|multicast::cluster::32b"),
];

/// Every form. The first that fits an instruction is its form.
pub fn forms() -> impl Iterator<Item = Form> {
    let tables = [
        integer::FORMS,
        packed::FORMS,
        bits::FORMS,
        float::FORMS,
        turns::FORMS,
        pairs::FORMS,
        compare::FORMS,
        convert::FORMS,
        scaled::FORMS,
        stochastic::FORMS,
        sparse::FORMS,
        moves::FORMS,
        memory::FORMS,
        control::FORMS,
        synchronize::FORMS,
        video::FORMS,
        clusters::FORMS,
        copies::FORMS,
        tensors::FORMS,
        mbarrier::FORMS,
        textures::FORMS,
        surfaces::FORMS,
        super::matrix::transfers::FORMS,
        super::matrix::products::FORMS,
        unsupported::FORMS,
    ];
    tables.into_iter().flatten().copied()
}

fn compute(compute: Compute) -> Checked<Op> {
    Ok(Op::Compute(compute))
}
