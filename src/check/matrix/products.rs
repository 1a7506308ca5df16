//! The products: `wmma.mma`, `mma` and `wgmma`.

use super::{check_wmma_is_aligned, element_types, register_type, shape, wmma_registers};
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::isa::copies::wait_group;
use crate::check::operand::Fit;
use crate::diagnostic::Diagnostic;
use crate::ptx::matrix::{MatrixType, Product, ProductForm, Scales, Shape};
use crate::ptx::{
    Barrier, BitOp, GroupOp, IntegerOp, Matrix, Op, Operand, Queue, Rounding, Special, Type, Value,
};
use crate::syntax::{self, Expression};
use ptxaot_runtime::abi::{NAMED_BARRIERS, warpgroup};

pub const FORMS: &[Form] = &[
    form(
        "wmma.mma.sync{.aligned}.LAYOUT.LAYOUT.WMMA.f16|f32.f16|f32                             d, a, b, c",
        wmma,
    ),
    form(
        "wmma.mma.sync{.aligned}.LAYOUT.LAYOUT.WMMA.f16|f32.f16|f32.satfinite                   d, a, b, c",
        wmma,
    )
    .before((6, 5)),
    form(
        "wmma.mma.sync{.aligned}.LAYOUT.LAYOUT.WMMA.f32.bf16.bf16.f32                           d, a, b, c",
        wmma,
    ),
    form(
        "wmma.mma.sync{.aligned}.LAYOUT.LAYOUT.m16n16k8.f32.tf32.tf32.f32                       d, a, b, c",
        wmma,
    ),
    form(
        "wmma.mma.sync{.aligned}.LAYOUT.LAYOUT.m8n8k4{.RND}.f64.f64.f64.f64                     d, a, b, c",
        wmma,
    ),
    form(
        "wmma.mma.sync{.aligned}.LAYOUT.LAYOUT.WMMA.s32.INT8.INT8.s32{.satfinite}               d, a, b, c",
        wmma,
    ),
    form(
        "wmma.mma.sync{.aligned}.row.col.m8n8k32.s32.INT4.INT4.s32{.satfinite}                  d, a, b, c",
        wmma,
    ),
    form(
        "wmma.mma.xor|and.popc.sync{.aligned}.row.col.m8n8k128.s32.b1.b1.s32                    d, a, b, c",
        wmma,
    ),
    // Dense
    form(
        "mma.sync.aligned.m8n8k4.LAYOUT.LAYOUT.f16|f32.f16.f16.f16|f32                          d, a, b, c",
        mma,
    ),
    form(
        "mma.sync.aligned.m16n8k8|m16n8k16.row.col.f16|f32.f16.f16.f16|f32                      d, a, b, c",
        mma,
    ),
    form(
        "mma.sync.aligned.m16n8k8|m16n8k16.row.col.f32.bf16.bf16.f32                            d, a, b, c",
        mma,
    ),
    form(
        "mma.sync.aligned.m16n8k4|m16n8k8.row.col.f32.tf32.tf32.f32                             d, a, b, c",
        mma,
    ),
    form(
        "mma.sync.aligned.m16n8k16|m16n8k32.row.col.f16|f32.FP8.FP8.f16|f32                     d, a, b, c",
        mma,
    ),
    form(
        "mma.sync.aligned.m8n8k4|m16n8k4|m16n8k8|m16n8k16.row.col{.RND}.f64.f64.f64.f64         d, a, b, c",
        mma,
    ),
    form(
        "mma.sync.aligned.m8n8k16|m16n8k16|m16n8k32.row.col{.satfinite}.s32.INT8.INT8.s32       d, a, b, c",
        mma,
    ),
    form(
        "mma.sync.aligned.m8n8k32|m16n8k32|m16n8k64.row.col{.satfinite}.s32.INT4.INT4.s32       d, a, b, c",
        mma,
    ),
    form(
        "mma.sync.aligned.m8n8k128|m16n8k128|m16n8k256.row.col.s32.b1.b1.s32.xor|and.popc       d, a, b, c",
        mma,
    ),
    // Sparse
    form(
        "mma.SP.sync.aligned.m16n8k16|m16n8k32.row.col.f16|f32.f16.f16.f16|f32            d, a, b, c, e, f",
        mma,
    ),
    form(
        "mma.SP.sync.aligned.m16n8k16|m16n8k32.row.col.f32.bf16.bf16.f32                  d, a, b, c, e, f",
        mma,
    ),
    form(
        "mma.SP.sync.aligned.m16n8k8|m16n8k16.row.col.f32.tf32.tf32.f32                   d, a, b, c, e, f",
        mma,
    ),
    form(
        "mma.SP.sync.aligned.m16n8k64.row.col.f16|f32.FP8.FP8.f16|f32                     d, a, b, c, e, f",
        mma,
    ),
    form(
        "mma.SP.sync.aligned.m16n8k32|m16n8k64.row.col{.satfinite}.s32.INT8.INT8.s32      d, a, b, c, e, f",
        mma,
    ),
    form(
        "mma.SP.sync.aligned.m16n8k64|m16n8k128.row.col{.satfinite}.s32.INT4.INT4.s32     d, a, b, c, e, f",
        mma,
    ),
    // Narrow formats. Those that are sparse have twice the K.
    form("mma{.SP}.sync.aligned.m16n8k*.row.col.kind::f8f6f4.f16|f32.NARROW.NARROW.f16|f32    ...", narrow),
    form(
        "mma{.SP}.sync.aligned.m16n8k*.row.col.kind::mxf8f6f4.block_scale{.scale_vec::1X}\
         .f32.NARROW.NARROW.f32.ue8m0  ...",
        narrow,
    ),
    form(
        "mma{.SP}.sync.aligned.m16n8k*.row.col.kind::mxf4.block_scale{.scale_vec::2X}\
         .f32.e2m1.e2m1.f32.ue8m0  ...",
        narrow,
    ),
    form(
        "mma{.SP}.sync.aligned.m16n8k*.row.col.kind::mxf4nvf4.block_scale.scale_vec::2X\
         .f32.e2m1.e2m1.f32.ue8m0  ...",
        narrow,
    ),
    form(
        "mma{.SP}.sync.aligned.m16n8k*.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X\
         .f32.e2m1.e2m1.f32.ue8m0|ue4m3  ...",
        narrow,
    ),
    // Warpgroups.
    form("wgmma.mma_async{.sp}.sync.aligned.m64n*.f16|f32.f16.f16                          ...", wgmma),
    form("wgmma.mma_async{.sp}.sync.aligned.m64n*.f32.bf16.bf16                            ...", wgmma),
    form("wgmma.mma_async{.sp}.sync.aligned.m64n*.f32.tf32.tf32                            ...", wgmma),
    form("wgmma.mma_async{.sp}.sync.aligned.m64n*.f16|f32.FP8.FP8                          ...", wgmma),
    form("wgmma.mma_async{.sp}.sync.aligned.m64n*{.satfinite}.s32.INT8.INT8                ...", wgmma),
    form("wgmma.mma_async.sync.aligned.m64n*.s32.b1.b1.and.popc                            ...", wgmma),
    form("wgmma.fence.sync.aligned", |_| Ok(Op::Nop)),
    form("wgmma.commit_group.sync.aligned", |_| Ok(Op::Group(GroupOp::Commit, Queue::Products))),
    form("wgmma.wait_group.sync.aligned                                                    n", wait),
];

/// What the modifiers say, but for the layouts.
fn product(site: &Site, form: ProductForm, shape: Shape) -> Checked<Product> {
    let (d, a, b, c) = match element_types(site)[..] {
        [d, c] => (d, MatrixType::F16, MatrixType::F16, c),
        [d, a, b] => (d, a, b, d),
        [d, a, b, c] => (d, a, b, c),
        _ => unreachable!("every form has two to four types"),
    };
    if c.bits() < 16 || d.bits() < 16 {
        return Err(site.invalid(format!("the types of `{}` must be in the order D, A, B, C", site.mnemonic)));
    }
    let roundings = [("rz", Rounding::Zero), ("rm", Rounding::Down), ("rp", Rounding::Up)];
    Ok(Product {
        form,
        shape,
        a,
        b,
        c,
        d,
        transposed_a: false,
        transposed_b: false,
        sparse: site.has("sp") || site.has("sp::ordered_metadata"),
        scales: site.has("block_scale").then(|| Scales {
            blocks: site.pick(&[("kind::mxf8f6f4", 1), ("scale_vec::4X", 4)]).unwrap_or(2),
            have_fractions: site.has("ue4m3"),
        }),
        saturate: site.has("satfinite"),
        negate: false,
        xor: site.has("xor"),
        rounding: site.pick(&roundings).unwrap_or(Rounding::NearestEven),
    })
}

/// Whether A is column-major, and whether B is row-major.
fn transposes(site: &Site) -> (bool, bool) {
    let layouts: Vec<_> = site.modifiers.iter().filter(|&&it| it == "row" || it == "col").collect();
    (*layouts[0] == "col", *layouts[1] == "row")
}

fn check_row_col(site: &Site) -> Checked<()> {
    if transposes(site) == (false, false) {
        return Ok(());
    }
    Err(site.invalid(format!("the layouts of `{}` must be `.row.col`", site.mnemonic)))
}

/// Checks an operand of `written` registers, and adds the first `used` to the sources.
fn fragment(site: &mut Site, at: usize, ty: MatrixType, written: usize, used: usize) -> Checked<()> {
    let registers = site.body.sources(&site.operands[at], register_type(ty), written, Fit::Exact)?;
    site.sources.extend(&registers[..used]);
    Ok(())
}

/// Checks `d, a, b, c`, where A and B are written with these numbers of registers.
fn fragments(site: &mut Site, product: &Product, written_a: usize, written_b: usize) -> Checked<()> {
    let [a, b, c, d] = product.operand_counts();
    site.results = site.body.destinations(&site.operands[0], register_type(product.d), d, Fit::Exact)?;
    fragment(site, 1, product.a, written_a, a)?;
    fragment(site, 2, product.b, written_b, b)?;
    fragment(site, 3, product.c, c, c)
}

/// Checks the metadata at operand `at`, and the selector after it.
fn sparsity(site: &mut Site, product: &Product, at: usize) -> Checked<()> {
    // The lanes of a group that hold metadata for each value of the selector.
    let lanes = product.fragment_a().registers() / if product.a.bits() >= 16 { 2 } else { 1 };
    let metadata = site.body.source(&site.operands[at], Type::B32)?;
    let selector = site.body.immediate(&site.operands[at + 1], 4 / lanes as u64 - 1)?;
    site.sources.extend([metadata, Operand::literal(Type::U32, selector)]);
    Ok(())
}

/// A load has already put a fragment in the one layout, so the layouts that are named here change nothing.
fn wmma(site: &mut Site) -> Checked<Op> {
    check_wmma_is_aligned(site)?;
    let product = product(site, ProductForm::Warp, shape(site)?)?;
    if product.a.bits() < 8 {
        check_row_col(site)?;
    }
    if product.a != product.b {
        return Err(site.invalid("the multiplicands of `wmma.mma` must have the same type"));
    }
    fragments(site, &product, wmma_registers(product.fragment_a()), wmma_registers(product.fragment_b()))?;
    Ok(Op::Matrix(Matrix::Product(product)))
}

fn mma(site: &mut Site) -> Checked<Op> {
    let mut product = product(site, ProductForm::Warp, shape(site)?)?;
    if site.has("m8n8k4") && product.a == MatrixType::F16 {
        product.form = ProductForm::QuadPairs;
        (product.transposed_a, product.transposed_b) = transposes(site);
    } else {
        check_row_col(site)?;
    }
    if product.c != product.d && (product.form != ProductForm::QuadPairs || product.c == MatrixType::F32) {
        return Err(site.invalid(format!("C and D of `{}` must have the same type", site.mnemonic)));
    }
    let [a, b, ..] = product.operand_counts();
    fragments(site, &product, a, b)?;
    if product.sparse {
        sparsity(site, &product, 4)?;
    }
    Ok(Op::Matrix(Matrix::Product(product)))
}

/// `d, a, b, c, [metadata, selector], [factors of A, {byte, lane}, factors of B, {byte, lane}]`
fn narrow(site: &mut Site) -> Checked<Op> {
    let product = product(site, ProductForm::Warp, shape(site)?)?;
    check_depth(site, &product)?;
    let at = if product.sparse { 6 } else { 4 };
    site.expect_operands(if product.scales.is_some() { at + 4 } else { at })?;
    let op = mma(site)?;
    if product.scales.is_some() {
        for factors in [at, at + 2] {
            site.sources.push(site.body.source(&site.operands[factors], Type::B32)?);
        }
        for selectors in [at + 1, at + 3] {
            site.sources.extend(site.body.sources(&site.operands[selectors], Type::U16, 2, Fit::Exact)?);
        }
    }
    Ok(op)
}

/// A must store 256 bits of each row.
fn check_depth(site: &Site, product: &Product) -> Checked<()> {
    let needed = if product.sparse { 512 } else { 256 } / product.a.bits();
    if product.shape.k == needed {
        return Ok(());
    }
    Err(site.invalid(format!("`{}` needs a K of {needed}", site.mnemonic)))
}

/// `d, a, b, [metadata, selector], scale-d, [scale-a, scale-b], [[trans-a], trans-b]`
fn wgmma(site: &mut Site) -> Checked<Op> {
    let shared_a = site.operands.get(1).is_none_or(|a| site.body.length(a) == 1);
    let mut product = product(site, ProductForm::Warpgroup { shared_a }, Shape { m: 16, ..shape(site)? })?;
    check_warpgroup_shape(site, &product)?;
    let scale_d = if product.sparse { 5 } else { 3 };
    let scales = if product.d == MatrixType::S32 { 0 } else { 2 };
    let transposes = if product.a.bits() == 16 { 1 + usize::from(shared_a) } else { 0 };
    site.expect_operands(scale_d + 1 + scales + transposes)?;

    let [a, _, c, d] = product.operand_counts();
    site.results = site.body.destinations(&site.operands[0], register_type(product.d), d, Fit::Exact)?;
    if shared_a {
        site.sources.push(site.body.source(&site.operands[1], Type::B64)?);
    } else {
        fragment(site, 1, product.a, a, a)?;
    }
    site.sources.push(site.body.source(&site.operands[2], Type::B64)?);
    fragment(site, 0, product.c, c, c)?;
    if product.sparse {
        sparsity(site, &product, 3)?;
    }
    site.sources.push(site.body.source(&site.operands[scale_d], Type::Pred)?);
    site.sources.push(Operand { ty: Type::U32, value: Value::Special(Special::WarpId) });

    let (scales, transposes) = site.operands[scale_d + 1..].split_at(scales);
    for scale in scales {
        product.negate ^= is_minus_one(scale)?;
    }
    for (flag, operand) in
        [&mut product.transposed_b, &mut product.transposed_a].into_iter().zip(transposes.iter().rev())
    {
        *flag = site.body.immediate(operand, 1)? == 1;
    }
    Ok(Op::Matrix(Matrix::Product(product)))
}

/// A GPU's four warps multiply together, so libraries let one thread say that all are done with their operands. Here
/// each warp multiplies alone, and so they meet after the wait.
fn wait(site: &mut Site) -> Checked<Op> {
    let (wait, body) = (wait_group(site, Queue::Products)?, &mut *site.body);
    let word = |value: u32| Operand::literal(Type::U32, value.into());
    body.emit(wait, Vec::new(), Vec::new());
    let warp = Operand { ty: Type::U32, value: Value::Special(Special::WarpId) };
    let group = body.bits(BitOp::Shr, warp, warpgroup::WARPS.ilog2().into());
    let barrier = body.integer(IntegerOp::Add { saturate: false }, group, word(NAMED_BARRIERS));
    site.sources = vec![barrier, word(warpgroup::THREAD_COUNT)];
    Ok(Op::Barrier { kind: Barrier::Sync, aligned: false })
}

fn check_warpgroup_shape(site: &Site, product: &Product) -> Checked<()> {
    check_depth(site, product)?;
    let n = product.shape.n;
    let step = if product.d == MatrixType::S32 && n > 32 { 16 } else { 8 };
    if !(8..=256).contains(&n) || !n.is_multiple_of(step) {
        Err(site.invalid(format!("`{}` needs an N that is a multiple of {step}, up to 256", site.mnemonic)))
    } else {
        Ok(())
    }
}

fn is_minus_one(scale: &syntax::Operand) -> Checked<bool> {
    match scale.expression {
        Expression::Constant(constant) if let Some(value @ (1 | u64::MAX)) = constant.integer() => {
            Ok(value != 1)
        }
        _ => Err(Diagnostic::invalid(scale.span, "expected 1 or -1")),
    }
}
