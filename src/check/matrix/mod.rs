//! The tables of `wmma`, `mma`, `wgmma` and the instructions that move their fragments.

pub mod products;
pub mod transfers;

use super::Checked;
use super::decode::Site;
use crate::ptx::Type;
use crate::ptx::matrix::{Fragment, MatrixType, Role, Shape};

/// The element types among the modifiers, in order.
fn element_types(site: &Site) -> Vec<MatrixType> {
    use MatrixType::*;
    const NAMES: [(&str, MatrixType); 15] = [
        ("f16", F16),
        ("bf16", Bf16),
        ("tf32", Tf32),
        ("f32", F32),
        ("f64", F64),
        ("e4m3", E4m3),
        ("e5m2", E5m2),
        ("e3m2", E3m2),
        ("e2m3", E2m3),
        ("s32", S32),
        ("s8", S8),
        ("u8", U8),
        ("s4", S4),
        ("u4", U4),
        ("b1", B1),
    ];
    let is_packed = site.has("kind::mxf4") || site.has("kind::mxf4nvf4");
    let names = || NAMES.into_iter().chain([("e2m1", if is_packed { E2m1 } else { PaddedE2m1 })]);
    let named = |modifier: &&str| names().find(|(name, _)| name == modifier).map(|(_, ty)| ty);
    site.modifiers.iter().filter_map(named).collect()
}

/// From a modifier such as `m16n8k16`.
fn shape(site: &Site) -> Checked<Shape> {
    let parse = |modifier: &&str| {
        let (m, rest) = modifier.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some(Shape { m: m.parse().ok()?, n: n.parse().ok()?, k: k.parse().ok()? })
    };
    site.modifiers
        .iter()
        .find_map(parse)
        .ok_or_else(|| site.invalid(format!("`{}` needs a shape", site.mnemonic)))
}

/// What the registers of a fragment are checked as.
fn register_type(ty: MatrixType) -> Type {
    match ty {
        MatrixType::F32 => Type::F32,
        MatrixType::F64 => Type::F64,
        MatrixType::S32 => Type::S32,
        _ => Type::B32,
    }
}

/// The registers that `wmma` writes for a fragment.
fn wmma_registers(fragment: Fragment) -> usize {
    if fragment.ty == MatrixType::F16 && fragment.role != Role::Accumulator {
        8
    } else {
        fragment.registers()
    }
}

fn check_wmma_is_aligned(site: &Site) -> Checked<()> {
    if site.has("aligned") || site.body.header.version < (6, 3) {
        return Ok(());
    }
    Err(site.invalid(format!("`{}` needs the modifier `.aligned`", site.mnemonic)))
}
