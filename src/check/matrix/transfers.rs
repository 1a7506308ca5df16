//! The loads, stores and moves of fragments.

use super::{check_wmma_is_aligned, element_types, register_type, shape, wmma_registers};
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::isa::memory::space;
use crate::check::operand::Fit;
use crate::ptx::matrix::{Fragment, MatrixType, Role, Rows, Shape, Storage};
use crate::ptx::{BitOp, Compute, IntegerOp, Matrix, Op, Operand, Product, Space, Type};
use crate::syntax::Expression;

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
    form("ldmatrix.sync.aligned.m16n16.x1|x2.trans{.CTA}.b8                               r, [p]", rows),
    form("ldmatrix.sync.aligned.m16n16.x1|x2.trans{.CTA}.b8x16.b6x16_p32|b4x16_p64        r, [p]", rows),
    form("ldmatrix.sync.aligned.m8n16.x1|x2|x4{.CTA}.b8x16.b6x16_p32|b4x16_p64            r, [p]", rows),
    form("stmatrix.sync.aligned.m16n8.x1|x2|x4.trans{.CTA}.b8                             [p], r", rows),
    form(
        "ldmatrix.sync.aligned.m8n16.x1|x2|x4{.CTA}.s8.s4                                r, [p]",
        signed_rows,
    ),
];

/// Checks the address at operand `at`, and makes its base the first source.
fn storage(site: &mut Site, at: usize, space: Space, transposed: bool) -> Checked<Storage> {
    let address = site.body.address(&site.operands[at], space)?;
    site.sources.push(address.base);
    Ok(Storage { space: address.space, offset: address.offset, transposed })
}

fn wmma(site: &mut Site) -> Checked<Op> {
    check_wmma_is_aligned(site)?;
    let role = site.pick(&[("a", Role::A), ("b", Role::B)]).unwrap_or(Role::Accumulator);
    let fragment = Fragment { role, shape: shape(site)?, ty: element_types(site)[0] };
    let (loads, transposed) = (site.has("load"), site.has("row") == (role == Role::B));
    let storage = storage(site, loads.into(), space(site), transposed)?;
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
    // NVIDIA's assembler takes an address of 32 bits here, which can only be a shared one.
    let is_short = match &site.operands[usize::from(loads)].expression {
        Expression::Address(parts) if let [address] = &parts[..] => {
            site.body.as_register(address.base_and_offset().0).is_some_and(|it| it.declared.ty.bits() == 32)
        }
        _ => false,
    };
    let space = if is_short { Space::Shared } else { space(site) };
    let storage = storage(site, loads.into(), space, site.has("trans"))?;
    let (role, m, n, ty) = site.choice(&[
        ("m8n8", (Role::A, 8, 8, MatrixType::F16)),
        ("m8n16", (Role::A, 8, 16, MatrixType::U8)),
        ("m16n16", (Role::A, 16, 16, MatrixType::U8)),
        ("m16n8", (Role::Accumulator, 16, 8, MatrixType::U8)),
    ]);
    let tile = Fragment { role, shape: Shape { m, n, k: n }, ty };
    let packed = [("b6x16_p32", MatrixType::U6), ("b4x16_p64", MatrixType::U4), ("s4", MatrixType::U4)];
    let stored = site.pick(&packed).unwrap_or(ty);
    let count = site.choice(&[("x1", 1), ("x2", 2), ("x4", 4)]);
    move_registers(site, loads, Type::B32, count * tile.registers())?;
    let rows = Rows { tile, stored, storage };
    Ok(Op::Matrix(if loads { Matrix::LoadRows(rows) } else { Matrix::StoreRows(rows) }))
}

/// Loads the elements as unsigned ones, and then copies each one's sign to the rest of its byte.
fn signed_rows(site: &mut Site) -> Checked<Op> {
    let load = rows(site)?;
    let word = |bits| Operand::literal(Type::U32, bits);
    for result in &mut site.results {
        let [(loaded, elements), (masked, signs)] = [(); 2].map(|()| site.body.temporary(Type::U32));
        let extend = Compute::Integer(IntegerOp::Mad { part: Product::Low, saturate: false }, Type::U32);
        site.body.afterwards.extend([
            (
                Op::Compute(Compute::Bits(BitOp::And, Type::B32)),
                vec![masked],
                vec![elements, word(0x0808_0808)],
            ),
            (Op::Compute(extend), vec![*result], vec![signs, word(0xf0 / 0x08), elements]),
        ]);
        *result = loaded;
    }
    Ok(load)
}

fn move_registers(site: &mut Site, loads: bool, ty: Type, count: usize) -> Checked<()> {
    if loads {
        site.results = site.body.destinations(&site.operands[0], ty, count, Fit::Exact)?;
    } else {
        site.sources.extend(site.body.sources(&site.operands[1], ty, count, Fit::Exact)?);
    }
    Ok(())
}
