//! Tensor maps: the copies that they describe, and changes to them.

use super::compute;
use super::copies::{check_policy, multicast_mask};
use super::memory::{scope, space};
use crate::check::Checked;
use crate::check::address::Address;
use crate::check::body::Body;
use crate::check::decode::Site;
use crate::check::form::{Form, form, unsupported};
use crate::check::operand::Fit;
use crate::diagnostic::Diagnostic;
use crate::ptx::{Access, AsyncCopy, Compute, Fence, Op, Operand, Ordering, Space, TensorCopy, Type, WarpOp};
use crate::syntax::{self, Expression};
use ptxaot_runtime::abi::tensor::{Action, Element, MAX_RANK, Mode, Operation, TensorMap};
use std::mem::offset_of;

/// The syntax of a load to this space.
macro_rules! load {
    ($space:literal) => {
        concat!(
            "cp.async.bulk.tensor.DIM.",
            $space,
            ".global{.LOAD_MODE}.TX{.UNREPORTED}{.cta_group::1}{.HINT} ..."
        )
    };
}

/// The syntax of a change to these fields.
macro_rules! change {
    ($rest:literal) => {
        concat!("tensormap.replace.tile{.global|CTA}.b1024{.alloc_small|alloc_large}.", $rest)
    };
}

pub const FORMS: &[Form] = &[
    unsupported("cp.cta_group::2... ...", "pairs of blocks"),
    unsupported(
        "cp|applypriority.im2col::w::128|im2col_no_offs::w... ...",
        "wide copies other than `.im2col::w`",
    ),
    unsupported("cp|applypriority.override::*... ...", "copies that override their tensor map"),
    form(load!("shared::cta"), copy),
    form(load!("shared::cluster{.MULTICAST}"), copy),
    form("cp.async.bulk.tensor.DIM.global.shared::cta{.STORE_MODE}.bulk_group{.HINT} ...", copy),
    form(
        "cp.reduce.async.bulk.tensor.DIM.global.shared::cta.add|min|max|inc|dec|BOOL\
         {.tile|im2col_no_offs}.bulk_group{.HINT} ...",
        copy,
    ),
    form("cp.async.bulk.prefetch.tensor.DIM.L2.global{.LOAD_MODE}{.HINT|L2::evict_last} ...", hint),
    form(
        "applypriority.async.bulk.tensor.DIM{.global}.bulk_group{.LOAD_MODE}\
         .L2::evict_normal ...",
        hint,
    ),
    form(change!("global_address.b64                      [map], value"), replace),
    form(change!("global_stride.b64                       [map], axis, value"), replace),
    form(change!("box_dim|global_dim|element_stride.b32   [map], axis, value"), replace),
    form(change!("rank.b32                                [map], value"), replace),
    form(
        change!("elemtype|fill_mode|interleave_layout|swizzle_mode|swizzle_atomicity.b32  [map], code"),
        choose,
    ),
    form(
        "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.SCOPE.sync.aligned  \
         [to], [from], size",
        publish,
    ),
    form("tensormap.query.alloc_class_large{.global|CTA}.b1024  p:pred = #[map]", is_large),
];

fn operation(site: &Site, action: Action) -> Checked<TensorCopy> {
    let rank = site.choice(&[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)]);
    let mode = site.pick(&[
        ("tile::gather4", Mode::FourRows),
        ("tile::scatter4", Mode::FourRows),
        ("im2col", Mode::Im2col),
        ("im2col_no_offs", Mode::Im2col),
        ("im2col::w", Mode::Wide),
    ]);
    match mode {
        Some(Mode::FourRows) if rank != 2 => Err(site.invalid("a copy of four rows must be `.2d`")),
        Some(Mode::Im2col | Mode::Wide) if rank < 3 => {
            Err(site.invalid("`im2col` needs three dimensions or more"))
        }
        _ => Ok(TensorCopy(Operation { action, mode: mode.unwrap_or(Mode::Tile), rank })),
    }
}

/// `[map, {coordinates}]`
fn position(
    body: &mut Body,
    copy: TensorCopy,
    operand: &syntax::Operand,
) -> Checked<(Operand, Vec<Operand>)> {
    if let Expression::Address(parts) = &operand.expression
        && let [map, coordinates] = &parts[..]
    {
        let map = body.address_from(map.base_and_offset(), Space::Generic)?.operand();
        return Ok((map, body.sources(coordinates, Type::S32, copy.lengths().0, Fit::Exact)?));
    }
    Err(Diagnostic::invalid(
        operand.span,
        "expected a tensor map and coordinates, such as `[%rd1, {%r1, %r2}]`",
    ))
}

/// The offsets of `im2col`, if there are any, which are operand `index`.
fn offsets(site: &mut Site, copy: TensorCopy, index: usize) -> Checked<Vec<Operand>> {
    match copy.lengths().1 {
        0 => Ok(Vec::new()),
        count => site.body.sources(&site.operands[index], Type::U16, count, Fit::Exact),
    }
}

/// `[tile], [map, {coordinates}], [barrier], {offsets}, blocks, policy` or `[map, {coordinates}], [tile], policy`
fn copy(site: &mut Site) -> Checked<Op> {
    use Action::*;
    let reductions = [("add", Add), ("min", Min), ("max", Max), ("inc", Inc), ("dec", Dec)];
    let others = [("and", And), ("or", Or), ("xor", Xor)];
    let plain = if site.has("bulk_group") { Store } else { Load };
    let copy = operation(site, site.pick(&reductions).or(site.pick(&others)).unwrap_or(plain))?;
    let (loads, multicast) = (copy.loads(), multicast_mask(site));
    let before_blocks = 2 + usize::from(loads) + usize::from(copy.lengths().1 != 0);
    check_policy(site, before_blocks + usize::from(multicast.is_some()), 0)?;

    let tile = site.body.address(&site.operands[usize::from(!loads)], Space::Shared)?.operand();
    let (map, coordinates) = position(site.body, copy, &site.operands[usize::from(loads)])?;
    site.sources = match loads {
        true => vec![tile, map, site.body.address(&site.operands[2], Space::Shared)?.operand()],
        false => vec![map, tile],
    };
    let offsets = offsets(site, copy, 3)?;
    site.sources.extend(coordinates.into_iter().chain(offsets));
    if let Some(ty) = multicast {
        site.body.uses.cluster = true;
        site.sources.push(site.body.source(&site.operands[before_blocks], ty)?);
    }
    Ok(Op::AsyncCopy(AsyncCopy::Tensor(copy)))
}

/// `[map, {coordinates}], {offsets}, policy`
fn hint(site: &mut Site) -> Checked<Op> {
    let copy = operation(site, Action::Load)?;
    check_policy(site, 1 + usize::from(copy.lengths().1 != 0), 0)?;
    position(site.body, copy, &site.operands[0])?;
    offsets(site, copy, 1).map(|_| Op::Nop)
}

/// The access to what lies `offset` bytes into a map.
fn field(map: Address, offset: usize, ty: Type) -> Access {
    Access { offset: map.offset.wrapping_add(offset as i64), ..Access::new(map.space, ty, Ordering::Weak) }
}

fn store(site: &mut Site, offset: usize, value: Operand) -> Checked<Op> {
    let map = site.body.address(&site.operands[0], space(site))?;
    site.sources = vec![map.base, value];
    Ok(Op::Store(field(map, offset, value.ty)))
}

fn replace(site: &mut Site) -> Checked<Op> {
    let (start, ty) = site.choice(&[
        ("global_address", (offset_of!(TensorMap, address), Type::B64)),
        ("global_stride", (offset_of!(TensorMap, strides), Type::B64)),
        ("global_dim", (offset_of!(TensorMap, sizes), Type::B32)),
        ("box_dim", (offset_of!(TensorMap, box_sizes), Type::B32)),
        ("element_stride", (offset_of!(TensorMap, steps), Type::B32)),
        ("rank", (offset_of!(TensorMap, last_axis), Type::B8)),
    ]);
    let axis = match site.operands {
        [_, axis, _] => site.body.immediate(axis, MAX_RANK as u64 - 1)? as usize,
        _ => 0,
    };
    let value = site.body.source(&site.operands[site.operands.len() - 1], site.types[0])?;
    // A map has one stride less than it has axes.
    if site.has("global_stride") && axis == MAX_RANK - 1 {
        return Ok(Op::Nop);
    }
    store(site, start + axis * ty.bytes() as usize, value.as_type(ty))
}

fn choose(site: &mut Site) -> Checked<Op> {
    let (offset, last) = site.choice(&[
        ("elemtype", (offset_of!(TensorMap, element), Element::LAST as u64)),
        ("fill_mode", (offset_of!(TensorMap, fills_with_nan), 1)),
        ("swizzle_mode", (offset_of!(TensorMap, swizzle), 4)),
        ("swizzle_atomicity", (offset_of!(TensorMap, atomicity), 3)),
        ("interleave_layout", (offset_of!(TensorMap, reserved), 2)),
    ]);
    let code = site.body.immediate(&site.operands[1], last)?;
    // The manual does not say what the sizes and the coordinates of such a tensor count.
    if site.has("interleave_layout") && code != 0 {
        return Err(Diagnostic::unsupported(site.operands[1].span, "interleaved tensors are not supported"));
    }
    store(site, offset, Operand::literal(Type::B8, code))
}

/// The driver gives each map the class of small allocations.
fn is_large(site: &mut Site) -> Checked<Op> {
    site.body.address(&site.operands[1], space(site))?;
    site.sources.push(Operand::literal(Type::Pred, 0));
    compute(Compute::Move)
}

/// The warp meets, and then each lane copies the whole map.
fn publish(site: &mut Site) -> Checked<Op> {
    const SIZE: usize = size_of::<TensorMap>();
    let to = site.body.address(&site.operands[0], Space::Global)?;
    let from = site.body.address(&site.operands[1], Space::Shared)?;
    if site.body.immediate(&site.operands[2], u64::MAX)? != SIZE as u64 {
        return Err(Diagnostic::invalid(site.operands[2].span, format!("the size must be {SIZE}")));
    }
    let meet = |body: &mut Body| {
        let all = Operand::literal(Type::B32, u32::MAX.into());
        body.emit(Op::Warp { op: WarpOp::Sync, sync: true }, Vec::new(), vec![all]);
    };
    meet(site.body);
    for offset in (0..SIZE).step_by(8) {
        let (result, word) = site.body.temporary(Type::B64);
        site.body.emit(Op::Load(field(from, offset, Type::B64)), vec![result], vec![from.base]);
        site.body.emit(Op::Store(field(to, offset, Type::B64)), Vec::new(), vec![to.base, word]);
    }
    meet(site.body);
    Ok(Op::Fence(Fence::Threads { acquires: false, releases: true, scope: scope(site) }))
}
