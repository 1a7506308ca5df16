//! The video instructions, whose operands select bytes and half words.

use super::{compare, compute};
use crate::check::Checked;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::diagnostic::Diagnostic;
use crate::ptx::{Compute, Field, Op, Secondary, Type, Video, VideoForm, VideoOp};
use crate::span::Span;
use crate::syntax::{Expression, Operand, Symbol};

pub const FORMS: &[Form] = &[
    form("vadd|vsub|vabsdiff|vmin|vmax.INT32.INT32.INT32{.sat}{.add|min|max}     d, a, b, c?", scalar),
    form("vshl|vshr.INT32.INT32.u32{.sat}.clamp|wrap{.add|min|max}               d, a, b, c?", scalar),
    form("vset.INT32.INT32.CMP{.add|min|max}                                     d, a, b, c?", scalar),
    form("vmad.INT32.INT32.INT32{.po}{.sat}{.shr7|shr15}                         d, a, b, c", scalar),
    form("vadd2|vsub2|vavrg2|vabsdiff2|vmin2|vmax2.INT32.INT32.INT32{.sat|add}   d, a, b, c", simd),
    form("vadd4|vsub4|vavrg4|vabsdiff4|vmin4|vmax4.INT32.INT32.INT32{.sat|add}   d, a, b, c", simd),
    form("vset2|vset4.INT32.INT32.CMP{.add}                                      d, a, b, c", simd),
];

/// What is written around a register: `-a.b0`.
#[derive(Clone, Copy, Default)]
struct Marks<'s> {
    negated: bool,
    selector: Option<&'s str>,
    span: Span,
}

/// Checks the registers, and returns the marks of `d`, `a`, `b` and `c`.
fn operands<'s>(site: &mut Site<'s, '_>) -> Checked<[Marks<'s>; 4]> {
    let (d, a, b) = match *site.types {
        [d, a, b] => (d, a, b),
        _ => (Type::U32, site.types[0], site.types[1]),
    };
    let mut all = [Marks::default(); 4];
    for (index, (operand, ty)) in site.operands.iter().zip([d, a, b, d]).enumerate() {
        let span = operand.span;
        let bare = match operand.expression {
            Expression::Symbol(symbol) | Expression::Negated(symbol) => {
                let negated = matches!(operand.expression, Expression::Negated(_));
                // Any other selector is the component of a vector.
                let selector = symbol.selector.filter(|selector| selector.len() > 1);
                if negated && (index == 0 || site.opcode != "vmad" || site.has("po")) {
                    return Err(Diagnostic::invalid(
                        span,
                        "only the sources of `vmad` without `.po` can be negated",
                    ));
                }
                if selector.is_some() && index == 3 {
                    return Err(Diagnostic::invalid(span, "this operand cannot have a selector"));
                }
                all[index] = Marks { negated, selector, span };
                let symbol = if selector.is_some() { Symbol { selector: None, ..symbol } } else { symbol };
                &Operand { expression: Expression::Symbol(symbol), span }
            }
            _ => operand,
        };
        match index {
            0 => site.results.push(site.body.destination(bare, ty)?),
            _ => site.sources.push(site.body.source(bare, ty)?),
        }
    }
    Ok(all)
}

fn video(site: &Site, [_, a, b, c]: [Marks; 4], form: VideoForm) -> Checked<Op> {
    let clamp = site.has("clamp");
    let op = match site.opcode.trim_end_matches(['2', '4']) {
        "vadd" => VideoOp::Add,
        "vsub" => VideoOp::Sub,
        "vabsdiff" => VideoOp::AbsDiff,
        "vmin" => VideoOp::Min,
        "vmax" => VideoOp::Max,
        "vavrg" => VideoOp::Average,
        "vshl" => VideoOp::Shl { clamp },
        "vshr" => VideoOp::Shr { clamp },
        "vset" => VideoOp::Set(compare::relation(site)),
        _ if a.negated != b.negated && c.negated => {
            return Err(Diagnostic::invalid(
                c.span,
                "`vmad` can negate the product or the addend, but not both",
            ));
        }
        _ => VideoOp::Mad {
            negate_a: a.negated,
            negate_b: b.negated,
            negate_c: c.negated,
            plus_one: site.has("po"),
            shift: site.pick(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0),
        },
    };
    compute(Compute::Video(Video { op, saturate: site.has("sat"), form }))
}

fn scalar(site: &mut Site) -> Checked<Op> {
    let marks @ [d, a, b, _] = operands(site)?;
    let secondary = site.pick(&[("add", Secondary::Add), ("min", Secondary::Min), ("max", Secondary::Max)]);
    let reads_c = secondary.is_some() || site.opcode == "vmad";
    if reads_c && d.selector.is_some() {
        return Err(Diagnostic::invalid(
            d.span,
            format!("the result of `{}` cannot have a selector", site.mnemonic),
        ));
    }
    site.expect_operands(if reads_c || d.selector.is_some() { 4 } else { 3 })?;
    video(site, marks, VideoForm::Scalar { a: field(a)?, b: field(b)?, d: field(d)?, secondary })
}

fn field(marks: Marks) -> Checked<Field> {
    match marks.selector.map(str::as_bytes) {
        None => Ok(Field::Word),
        Some(&[b'b', digit @ b'0'..=b'3']) => Ok(Field::Byte(digit - b'0')),
        Some(&[b'h', digit @ b'0'..=b'1']) => Ok(Field::Half(digit - b'0')),
        Some(_) => {
            Err(Diagnostic::invalid(marks.span, "the selector must be `.b0` to `.b3`, `.h0` or `.h1`"))
        }
    }
}

fn simd(site: &mut Site) -> Checked<Op> {
    let marks @ [d, a, b, _] = operands(site)?;
    let (lanes, letter, example) =
        if site.opcode.ends_with('2') { (2, 'h', ".h10") } else { (4, 'b', ".b3210") };
    // The digits of a selector, from the lowest lane up.
    let digits = |marks: Marks, default: std::ops::Range<u8>, is_valid: &dyn Fn(&[u8]) -> bool| {
        let Some(selector) = marks.selector else { return Ok(Vec::from_iter(default)) };
        let digits = selector
            .strip_prefix(letter)
            .map(|text| text.bytes().rev().map(|it| it.wrapping_sub(b'0')).collect());
        let error = || Diagnostic::invalid(marks.span, format!("expected a selector such as `{example}`"));
        digits.filter(|digits: &Vec<u8>| is_valid(digits)).ok_or_else(error)
    };
    let source = |marks, first: u8| -> Checked<[u8; 4]> {
        let is_valid =
            |digits: &[u8]| digits.len() == lanes.into() && digits.iter().all(|&it| it < 2 * lanes);
        let digits = digits(marks, first..first + lanes, &is_valid)?;
        Ok(std::array::from_fn(|lane| digits.get(lane).copied().unwrap_or(0)))
    };
    let written = digits(d, 0..lanes, &|digits| {
        digits.is_sorted_by(|a, b| a < b) && digits.iter().all(|&it| it < lanes)
    })?;
    let mask = written.iter().map(|lane| 1 << lane).sum();
    video(
        site,
        marks,
        VideoForm::Simd { lanes, a: source(a, 0)?, b: source(b, lanes)?, mask, accumulate: site.has("add") },
    )
}
