//! Valid instructions that ptxaot does not implement. Their modifiers and operands are not checked.

use crate::check::form::{Form, unsupported};

pub const FORMS: &[Form] = &[
    unsupported("tex|tld4|txq|istypep... ...", "textures"),
    unsupported("suld|sust|sured|suq... ...", "surfaces"),
    unsupported("tensormap... ...", "tensor maps"),
    unsupported("tcgen05... ...", "tensor memory instructions"),
    unsupported("multimem|fabric... ...", "accesses to several GPUs"),
    unsupported("clusterlaunchcontrol... ...", "cancelled launches"),
    unsupported("cp|mbarrier.multicast::cluster::16b|multicast::cluster::32b... ...", "clusters"),
    unsupported("cp.ignore_oob|sync_restrict::proxy::async... ...", "these options of bulk copies"),
    unsupported("cp|applypriority.bulk.L2::evict_normal|L2::evict_last... ...", "bulk eviction priorities"),
    unsupported("mbarrier.layout::v0|layout::v1... ...", "explicit `mbarrier` layouts"),
    unsupported("st.bulk... ...", "bulk stores"),
    unsupported("fma.oob... ...", "out-of-bounds NaNs"),
    unsupported("redux.sync.min|max{.abs}{.NaN}.f32 d, a, mask", "floating-point reductions"),
    unsupported("cvt.rs... ...", "stochastic roundings"),
    unsupported("cvt.e2m1x2|e2m3x2|e3m2x2|s2f6x2... ...", "4-bit and 6-bit formats"),
    unsupported("cvt.ue8m0x2|ue5m3x2|scaled::n1::ue8m0|scaled::n2::ue8m0... ...", "scale factors"),
    unsupported("cvt.rz.satfinite.e4m3x2|e5m2x2... ...", "conversions to 8 bits that round to zero"),
    unsupported("cvt.pzo... ...", "conversions with `.pzo`"),
    unsupported("set.u8x4|s8x4... ...", "comparisons of packed integers"),
    unsupported("set.u16x2|s16x2... ...", "comparisons of packed integers"),
    unsupported("add|sub|mul|fma.f32x2.f16x2|bf16x2... ...", "pairs of mixed precision"),
    unsupported("mul.f16x2|bf16x2.f16x2|bf16x2.f16x2|bf16x2... ...", "pairs of mixed precision"),
    unsupported("atom|red.add.noftz.f32... ...", "`.f32` atomic additions with `.noftz`"),
    unsupported("clmad... ...", "carry-less multiplications"),
    unsupported("spcompress|spdecompress... ...", "sparse compressions"),
];
