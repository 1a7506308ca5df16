//! The sanitizer's options, which `run` and `exec` share, and what the user is told at the end.

mod sarif;

use crate::failure::{Failure, Result};
use crate::files::{self, Output};
use crate::terminal::{counted, shown};
use clap::ValueHint;
use ptxaot_compiler::{Check, Checks, Finding, Suppressions};
use std::path::{Path, PathBuf};

const MAX_SUPPRESSIONS_SIZE: usize = 16 << 20;

#[derive(clap::Args)]
pub struct Sanitizing {
    /// Find bad accesses, races, uses of uninitialized memory and barrier faults. CHECKS is a list of memory, races, init
    /// and sync. Bad accesses are always reported. With memory alone, kernels run as compiled code [default: all]
    #[arg(long = "sanitize", id = "sanitize", value_name = "CHECKS")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    pub checks: Option<Checks>,
    /// Choose the sanitizer's schedule of threads, repeatably [default: 0]
    #[arg(long, value_name = "N", requires = "sanitize")]
    pub seed: Option<u64>,
    /// Silence the findings that this file names, with lines such as races:KERNEL or init:FILE:LINE
    #[arg(long, value_name = "FILE", requires = "sanitize", value_hint = ValueHint::FilePath)]
    suppressions: Option<PathBuf>,
    /// Also write the findings to this file, as SARIF
    #[arg(long, value_name = "FILE", requires = "sanitize", value_hint = ValueHint::FilePath)]
    report: Option<PathBuf>,
}

impl Sanitizing {
    /// Both as text and parsed.
    pub fn suppressions(&self) -> Result<(String, Suppressions)> {
        let Some(path) = &self.suppressions else { return Ok(Default::default()) };
        let bytes = files::read(path, MAX_SUPPRESSIONS_SIZE)?;
        if bytes.len() > MAX_SUPPRESSIONS_SIZE {
            return Err(Failure::reading(path, "it has more than 16 MiB"));
        }
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| Failure::reading(path, "it is not text in UTF-8"))?;
        let parsed = text.parse().map_err(|why| Failure::invalid(format_args!("{}:{why}", shown(path))))?;
        Ok((text, parsed))
    }

    /// For the program or PTX file `subject`. Its report is opened before anything runs, so that a wrong path costs no time.
    pub fn summary(&self, subject: &Path, inputs: &[PathBuf]) -> Result<Summary> {
        let inputs = Vec::from_iter(inputs.iter().chain(&self.suppressions).cloned());
        let report = self.report.as_ref().map(|path| Output::new(path, &inputs)).transpose()?;
        Ok(Summary { subject: subject.into(), report, findings: Vec::new() })
    }
}

/// The findings of a whole command.
pub struct Summary {
    subject: PathBuf,
    report: Option<Output>,
    findings: Vec<Finding>,
}

impl Summary {
    /// Shows it, unless it is known, is suppressed or `has_been_shown`.
    pub fn add(&mut self, finding: Finding, has_been_shown: bool) {
        let is_same = |known: &Finding| {
            known.identity == finding.identity && known.is_suppressed == finding.is_suppressed
        };
        if !self.findings.iter().any(is_same) {
            if !finding.is_suppressed && !has_been_shown {
                files::tell(&finding.to_string());
            }
            self.findings.push(finding);
        }
    }

    pub fn is_clean(&self) -> bool {
        self.findings.iter().all(|finding| finding.is_suppressed)
    }

    /// Writes the report, and fails unless all is clean.
    pub fn conclude(self) -> Result<()> {
        let (suppressed, open): (Vec<_>, Vec<_>) = self.findings.iter().partition(|it| it.is_suppressed);
        if let Some(report) = &self.report {
            // SARIF can mark a result as suppressed, but GitHub shows it all the same.
            files::write_all([(report, [sarif::log(&open, &self.subject).as_bytes()])])?;
        }
        if !suppressed.is_empty() {
            files::tell(&format!("note: {} suppressed", counted(suppressed.len(), "finding")));
        }
        if open.is_empty() {
            return Ok(());
        }
        let tally = |check: Option<Check>| {
            let count = open.iter().filter(|finding| finding.check == check).count();
            (count > 0).then(|| format!("{}: {count}", check.map_or("failed launches", Check::name)))
        };
        let tallies = Vec::from_iter(Check::ALL.map(Some).into_iter().chain([None]).filter_map(tally));
        let total = counted(open.len(), "finding");
        Err(Failure::kernel_failed(format_args!("the sanitizer has {total} ({})", tallies.join(", "))))
    }
}
