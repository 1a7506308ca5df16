//! Puts a report together, and decides what becomes of it.

use super::callers::callers;
use super::{Check, Finding, Place, Policy, Position};
use rustc_hash::{FxHashMap, FxHashSet};
use std::backtrace::Backtrace;
use std::fs;
use std::sync::{Arc, Mutex, PoisonError};

/// A larger file is not a source that someone wrote.
const MAX_SOURCE_SIZE: u64 = 16 << 20;
/// The characters of a line that are quoted.
const MAX_QUOTE: usize = 160;

/// Who did something, and where.
#[derive(Clone)]
pub struct Doer {
    /// Follows "by".
    description: String,
    identity: String,
    places: Vec<Place>,
    functions: Vec<String>,
    instruction: Option<String>,
}

impl Doer {
    /// `who` is part of `kernel`.
    pub fn in_kernel(who: &str, kernel: &str, position: Position) -> Self {
        let (description, identity) = (format!("{who}, at {position}"), position.identity(kernel));
        let Position { places, mut functions, instruction, .. } = position;
        functions.push(kernel.into());
        Self { description, identity, places, functions, instruction }
    }

    /// In the call of CUDA's that `backtrace` was taken in.
    pub fn host(backtrace: Option<&Backtrace>) -> Self {
        let callers = backtrace.map(callers).unwrap_or_default();
        let calls = callers.iter().map(|caller| match &caller.place {
            Some(Place { file, line, .. }) => format!("`{}` ({file}:{line})", caller.function),
            None => format!("`{}`", caller.function),
        });
        let description = match Vec::from_iter(calls).join(", called from ") {
            calls if calls.is_empty() => "the host".into(),
            calls => format!("the host, in {calls}"),
        };
        let places = callers.iter().filter_map(|caller| caller.place.clone()).collect();
        let functions = callers.into_iter().map(|caller| caller.function).collect();
        Self { identity: description.clone(), description, places, functions, instruction: None }
    }

    /// The host, on an occasion such as "with its module".
    pub fn host_acting(how: &str) -> Self {
        Self { description: format!("the host, {how}"), ..Self::host(None) }
    }

    pub fn description(&self) -> &str {
        &self.description
    }

    pub fn identity(&self) -> &str {
        &self.identity
    }
}

enum Paragraph {
    Text(String),
    /// With the words before "by".
    By(&'static str, Doer),
}

/// What follows the first line of a finding.
#[derive(Default)]
#[must_use]
pub struct Report {
    paragraphs: Vec<Paragraph>,
    /// Those who are part of the fault.
    culprits: Vec<Doer>,
    /// The one that it concerns.
    variable: Option<String>,
}

impl Report {
    pub fn line(mut self, text: impl Into<String>) -> Self {
        self.paragraphs.push(Paragraph::Text(text.into()));
        self
    }

    pub fn note(self, text: Option<impl Into<String>>) -> Self {
        text.into_iter().fold(self, Self::line)
    }

    /// What was done, and under it by whom.
    pub fn deed(self, what: impl Into<String>, doer: Doer) -> Self {
        let mut report = self.line(what).blaming(doer.clone());
        report.paragraphs.push(Paragraph::By(" ", doer));
        report
    }

    /// For one whom the first line names.
    pub fn blaming(mut self, doer: Doer) -> Self {
        self.culprits.push(doer);
        self
    }

    pub fn concerning(self, variable: &str) -> Self {
        Self { variable: Some(variable.into()), ..self }
    }

    /// Who has "allocated" or "freed" the memory.
    pub fn history(mut self, verb: &'static str, doer: Doer) -> Self {
        self.paragraphs.push(Paragraph::By(verb, doer));
        self
    }
}

/// Makes findings of reports, and keeps the new ones until the host takes them.
#[derive(Default)]
pub struct Editor {
    pub policy: Policy,
    /// `None` for a file that cannot be read.
    sources: Mutex<FxHashMap<String, Option<Arc<str>>>>,
    published: Mutex<Published>,
}

#[derive(Default)]
struct Published {
    /// The identity of each, and whether it was suppressed.
    known: FxHashSet<(String, bool)>,
    /// Those that have not been taken.
    fresh: Vec<Finding>,
}

impl Editor {
    pub fn new(policy: Policy) -> Self {
        Self { policy, ..Self::default() }
    }

    /// `places` tell it from other findings with that `title`, in any order.
    pub fn finding(
        &self,
        check: Option<Check>,
        title: &str,
        headline: &str,
        mut places: Vec<String>,
        Report { paragraphs, culprits, variable }: Report,
    ) -> Finding {
        places.sort_unstable();
        let identity = format!("{title} at {}", places.join(" and "));
        let places = Vec::from_iter(culprits.iter().flat_map(|doer| &doer.places).cloned());
        let names = Vec::from_iter(culprits.into_iter().flat_map(|doer| doer.functions).chain(variable));
        let is_suppressed = check.is_some_and(|check| self.policy.suppressions.cover(check, &names, &places));
        let mut lines = vec![format!("error: {headline}")];
        for paragraph in paragraphs {
            match paragraph {
                Paragraph::Text(text) => lines.push(text),
                Paragraph::By(verb, doer) => {
                    lines.push(format!("{verb} by {}", doer.description));
                    lines.extend(self.quotes(&doer));
                }
            }
        }
        Finding { check, title: title.into(), places, identity, is_suppressed, report: lines.join("\n  ") }
    }

    /// The innermost and the outermost line, since the first may be a library's.
    fn quotes(&self, Doer { places, instruction, .. }: &Doer) -> Vec<String> {
        let ends = places.iter().take(1).chain(places.iter().skip(1).next_back());
        let quote = |place: &Place| {
            let text = instruction.clone().or_else(|| self.source_line(place))?;
            let text = text.trim().chars().map(|it| if it.is_control() { ' ' } else { it });
            Some(format!("{:>8} | {}", place.line, String::from_iter(text.take(MAX_QUOTE))))
        };
        ends.filter(|_| self.policy.is_detailed).filter_map(quote).collect()
    }

    fn source_line(&self, Place { file, line, .. }: &Place) -> Option<String> {
        let read = || {
            fs::metadata(file).ok().filter(|it| it.is_file() && it.len() <= MAX_SOURCE_SIZE)?;
            Some(String::from_utf8_lossy(&fs::read(file).ok()?).trim_start_matches('\u{feff}').into())
        };
        let mut sources = self.sources.lock().unwrap_or_else(PoisonError::into_inner);
        let text = sources.entry(file.clone()).or_insert_with(read).as_ref()?;
        text.lines().nth(line.checked_sub(1)? as usize).map(str::to_owned)
    }

    pub fn publish(&self, findings: &[Finding]) {
        let Published { known, fresh } = &mut *self.published.lock().unwrap_or_else(PoisonError::into_inner);
        fresh.extend(
            findings.iter().filter(|it| known.insert((it.identity.clone(), it.is_suppressed))).cloned(),
        );
    }

    pub fn take(&self) -> Vec<Finding> {
        std::mem::take(&mut self.published.lock().unwrap_or_else(PoisonError::into_inner).fresh)
    }
}
