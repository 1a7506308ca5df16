//! Matrix, asynchronous and cluster instructions.

use super::form::{Form, unsupported};

pub const FORMS: &[Form] = &[
    unsupported("wmma|mma|wgmma|ldmatrix|stmatrix|movmatrix... ...", "matrix instructions"),
    unsupported("cp|st|red.async... ...", "asynchronous copies"),
    unsupported("cp.reduce... ...", "asynchronous copies"),
    unsupported("mbarrier... ...", "`mbarrier` objects"),
    unsupported("barrier.cluster... ...", "clusters"),
    unsupported("mapa|getctarank... ...", "clusters"),
];
