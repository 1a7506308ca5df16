//! Control flow, and the instructions that only steer or observe the hardware.

use super::call::call;
use crate::check::Checked;
use crate::check::body::Body;
use crate::check::declaration::variable_names;
use crate::check::decode::Site;
use crate::check::form::{Form, form};
use crate::check::scope::Binding;
use crate::diagnostic::Diagnostic;
use crate::ptx::{LabelId, Op};
use crate::syntax::{Labelled, Operand, Word};

pub const FORMS: &[Form] = &[
    form("bra{.uni}                                 target", branch),
    form("brx.idx{.uni}                             = index:u32, #targets", branch_indexed),
    form("call{.uni}                                ...", call),
    form("ret{.uni}", |site| Ok(if site.body.is_kernel() { Op::Exit } else { Op::Return })),
    form("exit", |_| Ok(Op::Exit)),
    form("trap|brkpt", |_| Ok(Op::Trap)),
    form("nanosleep.u32                             = t", |_| Ok(Op::Sleep)),
    form("pmevent{.mask}                            a", hint),
    form("setmaxnreg.inc|dec.sync.aligned.u32       count", hint),
    // Launches run one after another, so whatever this one depends on has ended.
    form("griddepcontrol.launch_dependents|wait", |_| Ok(Op::Nop)),
];

pub fn name<'s>(operand: &Operand<'s>) -> Checked<Word<'s>> {
    operand.as_name().ok_or_else(|| Diagnostic::invalid(operand.span, "expected a name"))
}

fn label(body: &Body, name: Word) -> Checked<LabelId> {
    match body.lookup(name)? {
        Binding::Label(label) => Ok(label),
        _ => Err(Diagnostic::invalid(name.span, format!("`{name}` is not the label of an instruction"))),
    }
}

fn branch(site: &mut Site) -> Checked<Op> {
    label(site.body, name(&site.operands[0])?).map(Op::Branch)
}

fn branch_indexed(site: &mut Site) -> Checked<Op> {
    let list = name(&site.operands[1])?;
    let Binding::Table(Labelled::BranchTargets(targets)) = site.body.lookup(list)? else {
        return Err(Diagnostic::invalid(list.span, format!("`{list}` is not the label of `.branchtargets`")));
    };
    let mut labels = Vec::new();
    for target in targets {
        for text in variable_names(target, &mut site.body.program.range_bytes)? {
            labels.push(label(site.body, Word { text: &text, span: target.name.span })?);
        }
    }
    if labels.is_empty() {
        return Err(Diagnostic::invalid(list.span, format!("`{list}` lists no targets")));
    }
    Ok(Op::BranchIndexed(labels))
}

fn hint(site: &mut Site) -> Checked<Op> {
    site.body.immediate(&site.operands[0], u16::MAX.into()).map(|_| Op::Nop)
}
