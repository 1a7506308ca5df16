//! The loads, stores and moves of fragments.

use super::{check_wmma_is_aligned, element_types, register_type, shape, wmma_registers};
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form, unsupported};
use crate::check::isa::memory::space;
use crate::check::operand::Fit;
use crate::ptx::matrix::{Fragment, Role, Storage};
use crate::ptx::{Matrix, Op, Operand, Type};

pub const FORMS: &[Form] = &[
    form(
        "wmma.load.a|b.sync{.aligned}.LAYOUT.WMMA{.global|CTA}.f16|bf16|INT8             r, [p], stride?",
        wmma,
    ),
    form(
        "wmma.load.a|b.sync{.aligned}.LAYOUT.m16n16k8{.global|CTA}.tf32                  r, [p], stride?",
        wmma,
    ),
    form(
        "wmma.load.a.sync{.aligned}.row.m8n8k32{.global|CTA}.INT4                        r, [p], stride?",
        wmma,
    ),
    form(
        "wmma.load.b.sync{.aligned}.col.m8n8k32{.global|CTA}.INT4                        r, [p], stride?",
        wmma,
    ),
    form(
        "wmma.load.a.sync{.aligned}.row.m8n8k128{.global|CTA}.b1                         r, [p], stride?",
        wmma,
    ),
    form(
        "wmma.load.b.sync{.aligned}.col.m8n8k128{.global|CTA}.b1                         r, [p], stride?",
        wmma,
    ),
    form(
        "wmma.load.a|b|c.sync{.aligned}.LAYOUT.m8n8k4{.global|CTA}.f64                   r, [p], stride?",
        wmma,
    ),
    form(
        "wmma.load.c.sync{.aligned}.LAYOUT.WMMA{.global|CTA}.f16|f32|s32                 r, [p], stride?",
        wmma,
    ),
    form(
        "wmma.load.c.sync{.aligned}.LAYOUT.m16n16k8{.global|CTA}.f32                     r, [p], stride?",
        wmma,
    ),
    form(
        "wmma.load.c.sync{.aligned}.LAYOUT.m8n8k32|m8n8k128{.global|CTA}.s32             r, [p], stride?",
        wmma,
    ),
    form(
        "wmma.store.d.sync{.aligned}.LAYOUT.WMMA{.global|CTA}.f16|f32|s32                [p], r, stride?",
        wmma,
    ),
    form(
        "wmma.store.d.sync{.aligned}.LAYOUT.m16n16k8{.global|CTA}.f32                    [p], r, stride?",
        wmma,
    ),
    form(
        "wmma.store.d.sync{.aligned}.LAYOUT.m8n8k32|m8n8k128{.global|CTA}.s32            [p], r, stride?",
        wmma,
    ),
    form(
        "wmma.store.d.sync{.aligned}.LAYOUT.m8n8k4{.global|CTA}.f64                      [p], r, stride?",
        wmma,
    ),
    form("ldmatrix.sync.aligned.m8n8.x1|x2|x4{.trans}{.CTA}.b16                           r, [p]", rows),
    form("stmatrix.sync.aligned.m8n8.x1|x2|x4{.trans}{.CTA}.b16                           [p], r", rows),
    form(
        "movmatrix.sync.aligned.m8n8.trans.b16                                           d:b32 = a:b32",
        |_| Ok(Op::Matrix(Matrix::Transpose)),
    ),
    unsupported("ldmatrix|stmatrix.m16n16|m8n16|m16n8... ...", "matrices of 8-bit, 6-bit and 4-bit elements"),
];

/// Checks the address at operand `at`, and makes its base the first source.
fn storage(site: &mut Site, at: usize, transposed: bool) -> Checked<Storage> {
    let address = site.body.address(&site.operands[at], space(site))?;
    site.sources.push(address.base);
    Ok(Storage { space: address.space, offset: address.offset, transposed })
}

fn wmma(site: &mut Site) -> Checked<Op> {
    check_wmma_is_aligned(site)?;
    let role = site.pick(&[("a", Role::A), ("b", Role::B)]).unwrap_or(Role::Accumulator);
    let fragment = Fragment { role, shape: shape(site)?, ty: element_types(site)[0] };
    let (loads, transposed) = (site.has("load"), site.has("row") == (role == Role::B));
    let storage = storage(site, loads.into(), transposed)?;
    let (lines, length) = fragment.size();
    site.sources.push(match site.operands.get(2) {
        Some(stride) => site.body.source(stride, Type::U32)?,
        None => Operand::literal(Type::U32, if transposed { lines } else { length } as u64),
    });
    move_registers(site, loads, register_type(fragment.ty), wmma_registers(fragment))?;
    Ok(Op::Matrix(if loads { Matrix::Load(fragment, storage) } else { Matrix::Store(fragment, storage) }))
}

fn rows(site: &mut Site) -> Checked<Op> {
    let loads = site.opcode == "ldmatrix";
    let storage = storage(site, loads.into(), site.has("trans"))?;
    move_registers(site, loads, Type::B32, site.choice(&[("x1", 1), ("x2", 2), ("x4", 4)]))?;
    Ok(Op::Matrix(if loads { Matrix::LoadRows(storage) } else { Matrix::StoreRows(storage) }))
}

fn move_registers(site: &mut Site, loads: bool, ty: Type, count: usize) -> Checked<()> {
    if loads {
        site.results = site.body.destinations(&site.operands[0], ty, count, Fit::Exact)?;
    } else {
        site.sources.extend(site.body.sources(&site.operands[1], ty, count, Fit::Exact)?);
    }
    Ok(())
}
