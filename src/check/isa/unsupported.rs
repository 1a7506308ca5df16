//! Valid instructions that ptxaot does not implement. Their modifiers and operands are not checked.

use crate::check::form::{Form, unsupported};

pub const FORMS: &[Form] = &[
    unsupported("tex|tld4|txq|istypep... ...", "textures"),
    unsupported("suld|sust|sured|suq... ...", "surfaces"),
    unsupported("tensormap... ...", "tensor maps"),
    unsupported("tcgen05... ...", "tensor memory instructions"),
    unsupported("multimem|fabric... ...", "accesses to several GPUs"),
    unsupported("clusterlaunchcontrol... ...", "cancelled launches"),
    unsupported("st.bulk... ...", "bulk stores"),
    unsupported("fma.oob... ...", "out-of-bounds NaNs"),
    unsupported("redux.sync.min|max{.abs}{.NaN}.f32 d, a, mask", "floating-point reductions"),
    unsupported("cvt.rs... ...", "stochastic roundings"),
    unsupported("cvt.e2m1x2|e2m3x2|e3m2x2|ue8m0x2|s2f6x2... ...", "4-bit, 6-bit and scale formats"),
];
