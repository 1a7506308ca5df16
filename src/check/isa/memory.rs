//! Loads, stores, atomic operations, address conversions, cache hints and the stack.

use super::compute;
use crate::check::Checked;
use crate::check::address::narrow_addressing;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::operand::{Fit, is_sink};
use crate::diagnostic::Diagnostic;
use crate::ptx::{
    Access, AtomicOp, ClusterOp, Compute, Destination, IntegerOp, Op, Operand, Ordering, Scope, Space, Type,
    Value,
};
use crate::syntax::{self, Expression};
use ptxaot_runtime::abi::WINDOW_ALIGN;

pub const FORMS: &[Form] = &[
    form(
        "ld{.weak}{.const|global|local|PARAM|SHARED}{.ca|cg|cs|lu|cv|EVICT1}{.EVICT2}{.L2::cache_hint}\
         {.PREFETCH}{.VEC}.DATA  d, [a], policy?",
        load,
    ),
    form("ld.volatile{.global|local|SHARED}{.EVICT2}{.PREFETCH}{.VEC}.DATA  d, [a]", load),
    form(
        "ld.relaxed|acquire.SCOPE{.global|SHARED}{.EVICT1}{.EVICT2}{.L2::cache_hint}{.PREFETCH}{.VEC}.DATA  \
         d, [a], policy?",
        load,
    ),
    form("ld.mmio.relaxed|acquire.sys{.global}.DATA  d, [a]", load),
    form(
        "ld.global.nc{.ca|cg|cs|EVICT1}{.EVICT2}{.L2::cache_hint}{.PREFETCH}{.VEC}.DATA  d, [a], policy?",
        load,
    ),
    form("ld{.global}.proxy::readonly{.VEC}.DATA  d, [a]", load),
    form("ldu{.global}{.v2|v4}.DATA  d, [a]", load),
    form(
        "st{.weak}{.global|local|param|param::func|SHARED}{.wb|cg|cs|wt|EVICT1}{.EVICT2}{.L2::cache_hint}\
         {.VEC}.DATA  [a], b, policy?",
        store,
    ),
    form("st.volatile{.global|local|SHARED}{.EVICT2}{.VEC}.DATA  [a], b", store),
    form(
        "st.relaxed|release.SCOPE{.global|SHARED}{.EVICT1}{.EVICT2}{.L2::cache_hint}{.VEC}.DATA  \
         [a], b, policy?",
        store,
    ),
    form("st.mmio.relaxed|release.sys{.global}.DATA  [a], b", store),
    form("st.bulk{.weak}{.shared::cta}  [a], size, value", clear),
    // Atomic operations
    form(
        "atom{.SEM}{.SCOPE}{.global|SHARED}.cas.BITS|b128                                  d, [a], b, c",
        atomic,
    ),
    form("atom{.SEM}{.SCOPE}{.global|SHARED}.exch{.L2::cache_hint}.b32|b64|b128  d, [a], b, policy?", atomic),
    form("atom|red{.SEM}{.SCOPE}{.global|SHARED}.BOOL{.L2::cache_hint}.b32|b64              ...", atomic),
    form("atom|red{.SEM}{.SCOPE}{.global|SHARED}.add{.L2::cache_hint}.INT32|u64|FLOAT       ...", atomic),
    form("atom|red{.SEM}{.SCOPE}{.global|SHARED}.inc|dec{.L2::cache_hint}.u32               ...", atomic),
    form("atom|red{.SEM}{.SCOPE}{.global|SHARED}.min|max{.L2::cache_hint}.LONG              ...", atomic),
    form("atom|red{.SEM}{.SCOPE}{.global|SHARED}.add.noftz{.L2::cache_hint}.f32|HALF|BHALF  ...", atomic),
    form("atom|red{.SEM}{.SCOPE}{.global}.add{.noftz}{.L2::cache_hint}.v2|v4.f32            ...", atomic),
    form("atom|red{.SEM}{.SCOPE}{.global}.add|min|max.noftz{.L2::cache_hint}.VEC.f16|bf16   ...", atomic),
    form(
        "atom|red{.SEM}{.SCOPE}{.global}.add|min|max.noftz{.L2::cache_hint}.v2|v4.f16x2|bf16x2  ...",
        atomic,
    ),
    // Generic addresses
    form("cvta.const|global|local|SHARED|param|param::entry.u32|u64       p = #a", to_generic),
    form("cvta.to.const|global|local|SHARED|param|param::entry.u32|u64    p = a", from_generic),
    form("isspacep.const|global|local|SHARED|param|param::entry           p:pred = #a", in_space),
    // Cache hints
    form("prefetch{.global|local}.L1|L2                                   [a]", hint),
    form("prefetch{.global}.L2::evict_last|L2::evict_normal               [a]", hint),
    form("prefetch{.const|param}.tensormap                                [a]", hint),
    form("prefetch{.global}.L1::32B.valid_addr                            [a]", hint),
    form("prefetchu.L1                                                    [a]", hint),
    form("applypriority{.global}.L2::evict_normal                         [a], size", hint),
    form("discard{.global}.L2                                             [a], size", hint),
    form(
        "createpolicy.range{.global}.PRIORITY{.L2::evict_first|L2::evict_unchanged}.b64  d = #[a], primary:u32, total:u32",
        policy,
    ),
    form(
        "createpolicy.fractional.PRIORITY{.L2::evict_first|L2::evict_unchanged}.b64  d = fraction:f32?",
        policy,
    ),
    form("createpolicy.cvt.L2.b64                                         d = property", policy),
    // The stack
    form("alloca.u32|u64                                                  pointer = size, #align?", alloca),
    form("stacksave.u32|u64                                               d =", |_| Ok(Op::StackSave)),
    form("stackrestore.u32|u64                                            = a", |_| Ok(Op::StackRestore)),
];

/// The state space that the instruction names.
pub fn space(site: &Site) -> Space {
    let named = site.modifiers.iter().find_map(|modifier| match *modifier {
        "global" => Some(Space::Global),
        "shared" | "shared::cta" | "shared::cluster" => Some(Space::Shared),
        "local" => Some(Space::Local),
        "const" => Some(Space::Const),
        "param" | "param::entry" | "param::func" => Some(Space::Param),
        _ => None,
    });
    named.unwrap_or(Space::Generic)
}

/// The scope that the instruction names, or else the widest.
pub fn scope(site: &Site) -> Scope {
    site.pick(&[("cta", Scope::Block), ("cluster", Scope::Cluster)]).unwrap_or(Scope::Device)
}

pub fn vector_length(site: &Site) -> usize {
    site.pick(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
}

/// Checks the address at operand `at` and the cache policy after `count` operands, and makes the base the
/// first source.
fn access(site: &mut Site, at: usize, count: usize, default: Ordering) -> Checked<Access> {
    let has_policy = site.has("L2::cache_hint");
    site.expect_operands(count + usize::from(has_policy))?;
    if has_policy {
        site.body.source(&site.operands[count], Type::B64)?;
    }
    let (ty, space) = (site.types[0], space(site));
    let is_global = matches!(space, Space::Global | Space::Generic);
    let bits = ty.bits() as usize * vector_length(site);
    if bits > if is_global && ty != Type::B128 && site.opcode != "ldu" { 256 } else { 128 } {
        return Err(site.invalid(format!("`{}` would move {bits} bits, which is too many", site.mnemonic)));
    }
    if let Some(hint) =
        site.modifiers.iter().find(|it| !is_global && (it.starts_with("L1::") || it.starts_with("L2::")))
    {
        return Err(site.invalid(format!("`.{hint}` applies only to global memory")));
    }
    if bits < 256 && site.modifiers.iter().any(|modifier| modifier.starts_with("L2::evict")) {
        return Err(site.invalid("an L2 eviction priority applies only to accesses of 256 bits"));
    }
    let address = site.body.address(&site.operands[at], space)?;
    site.sources.push(address.base);
    let ordering = site.pick(&[
        ("acquire", Ordering::Acquire),
        ("release", Ordering::Release),
        ("acq_rel", Ordering::AcquireRelease),
        ("relaxed", Ordering::Relaxed),
        ("volatile", Ordering::Relaxed),
        ("cv", Ordering::Relaxed),
    ]);
    // A device function reads its kernel's parameters only where it says so.
    let space = if site.has("param::entry") && matches!(address.base.value, Value::Register(_)) {
        space
    } else {
        address.space
    };
    let is_invariant = site.has("nc");
    let skips_cache = (site.has("cg") || site.has("wt")) && !is_invariant;
    let ordering = ordering.unwrap_or(default);
    Ok(Access { space, ty, offset: address.offset, ordering, scope: scope(site), skips_cache, is_invariant })
}

fn load(site: &mut Site) -> Checked<Op> {
    let access = access(site, 1, 2, Ordering::Weak)?;
    site.results = site.body.destinations(&site.operands[0], access.ty, vector_length(site), Fit::Wider)?;
    Ok(Op::Load(access))
}

fn store(site: &mut Site) -> Checked<Op> {
    let access = access(site, 0, 2, Ordering::Weak)?;
    if access.space == Space::Param {
        return Err(Diagnostic::invalid(site.operands[0].span, "the parameters of a kernel are read-only"));
    }
    if let Expression::Vector(elements) = &site.operands[1].expression
        && elements.len() == vector_length(site)
        && elements.len() * access.ty.bits() as usize == 256
        && elements.iter().any(is_sink)
    {
        return store_with_gaps(site, access, elements);
    }
    site.sources.extend(site.body.sources(&site.operands[1], access.ty, vector_length(site), Fit::Wider)?);
    Ok(Op::Store(access))
}

/// `st.bulk`
fn clear(site: &mut Site) -> Checked<Op> {
    const UNIT: u64 = 8;
    let (start, size) = (site.body.address(&site.operands[0], space(site))?, &site.operands[1]);
    let bytes = site.body.fitting_source(size, Type::U32, Fit::Wider)?;
    if matches!(bytes.value, Value::Literal(bytes) if !bytes.is_multiple_of(UNIT)) {
        return Err(Diagnostic::invalid(size.span, format!("the size must be a multiple of {UNIT}")));
    }
    let zero = Operand::literal(Type::B64, site.body.immediate(&site.operands[2], 0)?);
    let access = Access { offset: start.offset, ..Access::new(start.space, Type::B64, Ordering::Weak) };
    site.body.repeat(UNIT, bytes, |body, done| {
        let address =
            body.integer(IntegerOp::Add { saturate: false }, start.base, done.as_type(start.base.ty));
        body.emit(Op::Store(access), Vec::new(), vec![address, zero]);
    });
    Ok(Op::Nop)
}

pub fn atomic_op(site: &Site) -> AtomicOp {
    if site.has("noftz") && site.types == [Type::F32] {
        return AtomicOp::AddUnflushed;
    }
    site.choice(&[
        ("add", AtomicOp::Add),
        ("min", AtomicOp::Min),
        ("max", AtomicOp::Max),
        ("inc", AtomicOp::Inc),
        ("dec", AtomicOp::Dec),
        ("and", AtomicOp::And),
        ("or", AtomicOp::Or),
        ("xor", AtomicOp::Xor),
        ("exch", AtomicOp::Exchange),
        ("cas", AtomicOp::CompareAndSwap),
    ])
}

/// A store of 256 bits leaves the memory under a sink as it was.
fn store_with_gaps(site: &mut Site, access: Access, elements: &[syntax::Operand]) -> Checked<Op> {
    let base = site.sources.remove(0);
    for (index, element) in (0..).zip(elements).filter(|(_, element)| !is_sink(element)) {
        let offset = access.offset.wrapping_add(index * i64::from(access.ty.bytes()));
        let value = site.body.source(element, access.ty)?;
        site.body.emit(Op::Store(Access { offset, ..access }), Vec::new(), vec![base, value]);
    }
    Ok(Op::Nop)
}

fn atomic(site: &mut Site) -> Checked<Op> {
    let op = atomic_op(site);
    let returns = site.opcode == "atom";
    if !returns && (site.has("acquire") || site.has("acq_rel")) {
        return Err(site.invalid("`red` reads nothing, so it cannot acquire"));
    }
    let (at, values) = (usize::from(returns), if op == AtomicOp::CompareAndSwap { 2 } else { 1 });
    let access = access(site, at, at + 1 + values, Ordering::Relaxed)?;
    let (ty, count) = (access.ty, vector_length(site));
    for operand in &site.operands[at + 1..][..values] {
        site.sources.extend(site.body.sources(operand, ty, count, Fit::Exact)?);
    }
    site.results = if returns && !is_sink(&site.operands[0]) {
        site.body.destinations(&site.operands[0], ty, count, Fit::Exact)?
    } else {
        vec![Destination { ty: site.sources[1].ty, register: None }; (site.sources.len() - 1) / values]
    };
    Ok(Op::Atomic(op, access))
}

pub fn check_pointer_size(site: &Site) -> Checked<()> {
    if site.types[0] == Type::U64 { Ok(()) } else { Err(narrow_addressing(site.mnemonic.span)) }
}

fn to_generic(site: &mut Site) -> Checked<Op> {
    check_pointer_size(site)?;
    let (base, offset) = site.operands[1].base_and_offset();
    let value = match site.body.variable_in(base)? {
        Some(variable) => match site.body.address_in(variable, space(site), base)? {
            Value::Address(variable, start) => Value::GenericAddress(variable, start.wrapping_add(offset)),
            Value::Register(register) => Value::RegisterPlus(register, offset),
            value => value,
        },
        None => site.body.source(&site.operands[1], Type::U64)?.value,
    };
    site.sources.push(Operand { ty: Type::U64, value });
    if matches!(value, Value::GenericAddress(..)) {
        compute(Compute::Move)
    } else {
        Ok(Op::ToGeneric(space(site)))
    }
}

fn from_generic(site: &mut Site) -> Checked<Op> {
    check_pointer_size(site)?;
    Ok(Op::FromGeneric(space(site)))
}

fn in_space(site: &mut Site) -> Checked<Op> {
    let pointer = &site.operands[1];
    if site.body.as_register(pointer).is_some_and(|register| register.declared.ty.bits() == 32) {
        return Err(narrow_addressing(pointer.span));
    }
    site.sources.push(site.body.source(pointer, Type::U64)?);
    if (site.has("shared") || site.has("shared::cta")) && site.body.header.architecture >= 90 {
        return Ok(Op::Cluster(ClusterOp::IsOwnShared));
    }
    Ok(Op::InSpace(space(site)))
}

fn hint(site: &mut Site) -> Checked<Op> {
    site.body.address(&site.operands[0], space(site))?;
    if let Some(size) = site.operands.get(1) {
        site.body.immediate(size, 128)?;
    }
    Ok(Op::Nop)
}

/// A cache policy is opaque, and nothing reads it.
fn policy(site: &mut Site) -> Checked<Op> {
    if site.has("range") {
        site.body.address(&site.operands[1], space(site))?;
    }
    site.sources = vec![Operand::literal(Type::B64, 0)];
    compute(Compute::Move)
}

fn alloca(site: &mut Site) -> Checked<Op> {
    const LEAST_ALIGN: u64 = 8;
    let Some(operand) = site.operands.get(2) else { return Ok(Op::Alloca { align: LEAST_ALIGN as u32 }) };
    match site.body.immediate(operand, 1 << 23)? {
        align if !align.is_power_of_two() => {
            Err(Diagnostic::invalid(operand.span, "expected a power of two"))
        }
        align if align > WINDOW_ALIGN as u64 => Err(Diagnostic::unsupported(
            operand.span,
            format!("alignments above {WINDOW_ALIGN} are not supported"),
        )),
        align => Ok(Op::Alloca { align: align.max(LEAST_ALIGN) as u32 }),
    }
}
