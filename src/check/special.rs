//! The names of the special registers.

use crate::ptx::{Axis, ClusterRegister, Special, Value};
use ptxaot_runtime::abi::MAX_WARPS;

#[derive(Clone, Copy)]
enum Reading {
    Vector(fn(Axis) -> Special),
    ClusterVector(fn(Axis) -> ClusterRegister),
    Scalar(Special),
    Constant(u64),
    /// An offset into the [`RESERVED_SHARED`] bytes.
    Reserved(u64),
}

use Reading::*;

/// The bytes at the start of shared memory that a kernel keeps for the system, if it asks where they are.
/// Cooperative groups use them for tiles wider than a warp.
pub const RESERVED_SHARED: u64 = 1024;

/// The first versions of PTX had narrower registers, and such reads are still allowed.
const LEGACY: &[u32] = &[16, 32];

/// Each name, the widths that it can be read in, and its reading.
const REGISTERS: &[(&str, &[u32], Reading)] = &[
    ("%tid", LEGACY, Vector(Special::Tid)),
    ("%ntid", LEGACY, Vector(Special::Ntid)),
    ("%ctaid", LEGACY, Vector(Special::Ctaid)),
    ("%nctaid", LEGACY, Vector(Special::Nctaid)),
    ("%laneid", &[32], Scalar(Special::LaneId)),
    ("%warpid", &[32], Scalar(Special::WarpId)),
    ("%nwarpid", &[32], Constant(MAX_WARPS as u64)),
    ("%smid", &[32], Scalar(Special::SmId)),
    ("%nsmid", &[32], Scalar(Special::NSmId)),
    ("%gridid", &[16, 32, 64], Scalar(Special::GridId)),
    ("%lanemask_eq", &[32], Scalar(Special::LaneMaskEq)),
    ("%lanemask_le", &[32], Scalar(Special::LaneMaskLe)),
    ("%lanemask_lt", &[32], Scalar(Special::LaneMaskLt)),
    ("%lanemask_ge", &[32], Scalar(Special::LaneMaskGe)),
    ("%lanemask_gt", &[32], Scalar(Special::LaneMaskGt)),
    ("%clock", &[32], Scalar(Special::Clock)),
    ("%clock_hi", &[32], Scalar(Special::ClockHigh)),
    ("%clock64", &[64], Scalar(Special::Clock)),
    ("%globaltimer", &[64], Scalar(Special::Clock)),
    ("%globaltimer_lo", &[32], Scalar(Special::Clock)),
    ("%globaltimer_hi", &[32], Scalar(Special::ClockHigh)),
    ("%dynamic_smem_size", &[32], Scalar(Special::DynamicSharedSize)),
    ("%total_smem_size", &[32], Scalar(Special::TotalSharedSize)),
    ("%aggr_smem_size", &[32], Scalar(Special::TotalSharedSize)),
    ("%reserved_smem_offset_begin", &[32], Reserved(0)),
    ("%reserved_smem_offset_end", &[32], Reserved(RESERVED_SHARED)),
    ("%reserved_smem_offset_cap", &[32], Constant(RESERVED_SHARED)),
    ("%reserved_smem_offset_0", &[32], Reserved(0)),
    ("%reserved_smem_offset_1", &[32], Reserved(RESERVED_SHARED / 2)),
    // The device has one locality domain, and all its multiprocessors count as that one's own.
    ("%locality_domain_id", &[32], Constant(0)),
    ("%locality_domain_supplemental_sm", &[32], Constant(0)),
    // No launch is part of a graph.
    ("%current_graph_exec", &[64], Constant(0)),
    ("%is_explicit_cluster", &[1], Scalar(Special::Cluster(ClusterRegister::IsExplicit))),
    ("%clusterid", &[32], ClusterVector(ClusterRegister::Index)),
    ("%nclusterid", &[32], ClusterVector(ClusterRegister::Count)),
    ("%cluster_ctaid", &[32], ClusterVector(ClusterRegister::BlockIndex)),
    ("%cluster_nctaid", &[32], ClusterVector(ClusterRegister::Shape)),
    ("%cluster_ctarank", &[32], Scalar(Special::Cluster(ClusterRegister::Rank))),
    ("%cluster_nctarank", &[32], Scalar(Special::Cluster(ClusterRegister::Blocks))),
];

/// The registers that PTX has, and that have no reading here.
pub const UNSUPPORTED: &[&str] = &["%perctamemoryoffset", "%perctamemorysize"];

#[derive(Clone, Copy)]
pub struct SpecialName {
    /// From the narrowest to the register's own.
    pub widths: &'static [u32],
    reading: Reading,
}

impl SpecialName {
    pub fn is_vector(self) -> bool {
        matches!(self.reading, Vector(_) | ClusterVector(_))
    }

    pub fn reserves_shared(self) -> bool {
        matches!(self.reading, Reserved(_))
    }

    /// The value of a scalar, or of a vector's component. The fourth component is always zero.
    pub fn value(self, component: usize) -> Value {
        match (self.reading, [Axis::X, Axis::Y, Axis::Z].get(component)) {
            (_, None) => Value::Literal(0),
            (Vector(along), Some(&axis)) => Value::Special(along(axis)),
            (ClusterVector(along), Some(&axis)) => Value::Special(Special::Cluster(along(axis))),
            (Scalar(special), _) => Value::Special(special),
            (Constant(value) | Reserved(value), _) => Value::Literal(value),
        }
    }
}

pub fn find(name: &str) -> Option<SpecialName> {
    let numbered = |stem, suffix, count| {
        let digits = name.strip_prefix(stem)?.strip_suffix(suffix)?;
        digits.parse::<u8>().ok().filter(|&number| number < count)
    };
    let (widths, reading): (&[u32], _) = match REGISTERS.iter().find(|register| register.0 == name) {
        Some(&(_, widths, reading)) => (widths, reading),
        None if let Some(number) = numbered("%envreg", "", 32) => (&[32], Scalar(Special::EnvReg(number))),
        // The manual leaves the performance counters undefined.
        None if numbered("%pm", "", 8).is_some() => (&[32], Constant(0)),
        None if numbered("%pm", "_64", 8).is_some() => (&[64], Constant(0)),
        None => return None,
    };
    Some(SpecialName { widths, reading })
}

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    REGISTERS.iter().map(|register| register.0)
}

/// PTX's name for a built-in variable of CUDA C++.
pub fn for_cuda_name(name: &str) -> Option<&'static str> {
    match name.trim_start_matches('%') {
        "threadIdx" => Some("%tid"),
        "blockDim" => Some("%ntid"),
        "blockIdx" => Some("%ctaid"),
        "gridDim" => Some("%nctaid"),
        "warpSize" => Some("WARP_SZ"),
        _ => None,
    }
}
