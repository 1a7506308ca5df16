//! `mov`: copies, and packing into and out of vectors.

use super::compute;
use super::memory::vector_length;
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::operand::{Fit, unwrapped};
use crate::diagnostic::Diagnostic;
use crate::ptx::{Compute, Op, Type};

pub const FORMS: &[Form] = &[
    form("mov.pred|BITS|b128|INT|FLOAT        d, a", scalar),
    form("mov.v2.BITS|INT|FLOAT               d, a", copy),
    form("mov.v4.b16|u16|s16|b32|INT32|f32    d, a", copy),
];

fn scalar(site: &mut Site) -> Checked<Op> {
    let (ty, d, a) = (site.types[0], unwrapped(&site.operands[0]), unwrapped(&site.operands[1]));
    match (site.body.length(d), site.body.length(a)) {
        (1, 1) if ty == Type::B128 => copy(site),
        (1, 1) => {
            site.results.push(site.body.destination(d, ty)?);
            site.sources.push(site.body.move_source(a, ty, Fit::Exact)?);
            compute(Compute::Move)
        }
        (1, count) => pack(site, count),
        (count, _) => unpack(site, count),
    }
}

fn copy(site: &mut Site) -> Checked<Op> {
    let (ty, count) = (site.types[0], vector_length(site));
    site.results = site.body.destinations(&site.operands[0], ty, count, Fit::Exact)?;
    site.sources = site.body.sources(&site.operands[1], ty, count, Fit::Exact)?;
    compute(Compute::Move)
}

fn pack(site: &mut Site, count: usize) -> Checked<Op> {
    let (ty, element) = (site.types[0], element_type(site, 1, count)?);
    site.results = site.body.destinations(&site.operands[0], ty, 1, Fit::Exact)?;
    site.sources = site.body.sources(&site.operands[1], element, count, Fit::Exact)?;
    if element == Type::B32 && ty == Type::B128 {
        let low = site.results.remove(0);
        site.body.emit(Op::Compute(Compute::Pack), vec![low], site.sources.drain(..2).collect());
    }
    compute(if element == Type::B64 { Compute::Move } else { Compute::Pack })
}

fn unpack(site: &mut Site, count: usize) -> Checked<Op> {
    let (ty, element) = (site.types[0], element_type(site, 0, count)?);
    site.results = site.body.destinations(&site.operands[0], element, count, Fit::Exact)?;
    site.sources = match ty {
        Type::B128 => site.body.sources(&site.operands[1], ty, 1, Fit::Exact)?,
        _ => vec![site.body.move_source(&site.operands[1], ty, Fit::Exact)?],
    };
    if element == Type::B32 && ty == Type::B128 {
        let low = site.sources.remove(0);
        site.body.emit(Op::Compute(Compute::Unpack), site.results.drain(..2).collect(), vec![low]);
    }
    compute(if element == Type::B64 { Compute::Move } else { Compute::Unpack })
}

/// The type of the `count` elements of operand number `vector`.
fn element_type(site: &Site, vector: usize, count: usize) -> Checked<Type> {
    let ty = site.types[0];
    let element = matches!(count, 2 | 4).then(|| Type::untyped(ty.bits() / count as u32)).flatten();
    element.filter(|_| ty.is_untyped()).ok_or_else(|| {
        let message = format!("`{}` cannot move a vector of {count} elements", site.mnemonic);
        Diagnostic::invalid(site.operands[vector].span, message).with_help(
            "`.b16`, `.b32`, `.b64` and `.b128` split into two or four elements of at least 8 bits",
        )
    })
}
