//! Valid instructions that ptxaot does not implement. Their modifiers and operands are not checked.

use crate::check::form::{Form, unsupported};

pub const FORMS: &[Form] = &[
    unsupported("tcgen05... ...", "tensor memory instructions"),
    unsupported("multimem|fabric... ...", "accesses to several GPUs"),
    unsupported("createpolicy.fabric... ...", "accesses to several GPUs"),
    unsupported("trace.mark... ...", "trace marks"),
    unsupported("cvt.rs.e4m3x4|e5m2x4|e3m2x4|e2m3x4|e2m1x4... ...", "stochastic roundings of four numbers"),
    unsupported("add|sub|mul|fma.e4m3x4|e5m2x4... ...", "operations on four narrow floats"),
];
