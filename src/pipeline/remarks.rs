//! Tells how a kernel was vectorized, by the lines of its source.

use crate::ir::Sites;
use crate::ptx::{self, Origin};
use crate::regions::Region;
use crate::source::Sources;
use crate::span::Span;
use crate::vectorize::{Obstacle, Remark, Vectorized};
use ptxaot_runtime::abi::CutKind;
use std::collections::BTreeSet;

/// A region with fewer lanes is told why.
const WIDE_ENOUGH: u32 = 16;

pub struct Remarks<'a> {
    module: &'a ptx::Module,
    kernel: &'a ptx::Function,
    sites: &'a Sites,
    remarks: Vec<(Span, String)>,
}

impl<'a> Remarks<'a> {
    pub fn new(module: &'a ptx::Module, kernel: &'a ptx::Function, sites: &'a Sites) -> Self {
        Self { module, kernel, sites, remarks: Vec::new() }
    }

    /// `callee` was not inlined.
    pub fn on_call(&mut self, callee: &ptx::Function) {
        let (kernel, name) = (&self.kernel.name, &callee.name);
        let text = format!("`{kernel}` takes the general form: `{name}` is recursive or too large to inline");
        self.remarks.push((self.start_of(callee), text));
    }

    pub fn on_region(&mut self, index: usize, region: &Region, version: &Vectorized) {
        let span = if index == 0 { self.start_of(self.kernel) } else { self.sites.span(region.site) };
        let start = match region.kind {
            _ if index == 0 => format!("the start of `{}`", self.kernel.name),
            CutKind::Join => "this point, where threads wait for each other,".into(),
            CutKind::Yield => "this point, where polling threads let others run,".into(),
            CutKind::Pace => "this point, where the threads of a grid-stride loop take turns,".into(),
            _ => "this instruction".into(),
        };
        let mut text = match version.function.lanes {
            1 => format!("the region from {start} runs one thread at a time"),
            lanes => format!("the region from {start} runs {lanes} threads at a time"),
        };
        if version.function.lanes < WIDE_ENOUGH {
            text += &format!(": {}", explain_width(version.obstacle));
        }
        self.remarks.push((span, text));
        for &(site, remark) in &version.remarks {
            self.remarks.push((self.sites.span(site), explain_access(remark)));
        }
    }

    /// One line for each remark, however often an unrolled loop repeats it.
    pub fn render(self, sources: &Sources) -> String {
        let mut lines = BTreeSet::new();
        for (span, text) in &self.remarks {
            let origins: Vec<&Origin> = self.origins(*span).collect();
            let in_ptx = sources.location(*span);
            let place = origins.first().map_or((in_ptx.file, in_ptx.line, in_ptx.column), |origin| {
                (&*origin.file, origin.line, origin.column)
            });
            let call = match origins[..] {
                [_, .., Origin { file, line, .. }] => format!(" (inlined at {file}:{line})"),
                _ => String::new(),
            };
            lines.insert((place, format!("{text}{call}")));
        }
        let line = |((file, line, column), text)| format!("{file}:{line}:{column}: remark: {text}\n");
        lines.into_iter().map(line).collect()
    }

    fn origins(&self, span: Span) -> impl Iterator<Item = &'a Origin> + use<'a> {
        self.module.origins.of(span).filter(|origin| origin.line != 0)
    }

    /// `.loc` gives no line to a function's header, so its first instruction that has one stands for it.
    fn start_of(&self, function: &ptx::Function) -> Span {
        let mut spans = function.body.iter().map(|instruction| instruction.span);
        spans.find(|&span| self.origins(span).next().is_some()).unwrap_or(function.span)
    }
}

fn explain_width(obstacle: Option<Obstacle>) -> &'static str {
    match obstacle {
        None => "the rows of its block, or the limit on lanes, allow no more",
        Some(Obstacle::Branches) => "its threads can be in too many branches at once",
        Some(Obstacle::Size) => "it is too long to widen",
        Some(Obstacle::DivergentLoop) => "more would be no faster, as they leave a loop at different trips",
        Some(Obstacle::LaneByLane) => {
            "more would be no faster, as gathers, atomics and calls go lane by lane"
        }
        Some(Obstacle::Registers) => "more would be no faster, with the vector registers that there are",
    }
}

fn explain_access(remark: Remark) -> String {
    match remark {
        Remark::Strided(stride) => {
            format!("gathered or scattered: neighbouring threads are {stride} bytes apart")
        }
        Remark::Tested => {
            "a vector access if the addresses, tested at run time, are consecutive or equal".into()
        }
        Remark::Scattered => {
            "gathered or scattered: the address is not a fixed step from thread to thread".into()
        }
    }
}
