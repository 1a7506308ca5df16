//! From the user's files to the checked module. Where a container has several versions of a module's PTX,
//! this finds the one to take, by checking them.

use crate::check::{self, Selection};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::source::container::{self, Version};
use crate::source::{InputFile, Sources};
use crate::span::Span;
use crate::{limits, ptx, syntax};
use std::cmp::Reverse;

/// The text that was taken from the files, and what checking it gave.
pub struct Outcome {
    pub sources: Sources,
    pub module: Result<ptx::Module, Diagnostics>,
    pub warnings: Vec<String>,
}

pub struct Front<'a> {
    parts: Vec<Part<'a>>,
    warnings: Vec<String>,
}

enum Part<'a> {
    Text { name: &'a str, bytes: &'a [u8] },
    Module(Choice<'a>),
}

/// A module whose versions are in the order of preference.
struct Choice<'a> {
    module: container::Module<'a>,
    current: usize,
    /// What was wrong with each version that was tried.
    rejected: Vec<Faults>,
    is_left_out: bool,
}

/// Compares as worse when it is greater.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Faults {
    invalid: usize,
    unsupported: usize,
    skipped_kernels: usize,
}

impl<'a> Front<'a> {
    pub fn open(files: &'a [InputFile], preferred_target: Option<u32>) -> Result<Self, Diagnostics> {
        let mut front = Self { parts: Vec::new(), warnings: Vec::new() };
        let (mut errors, mut size) = (Vec::new(), 0);
        for file @ InputFile { name, bytes, .. } in files {
            size += bytes.len();
            if size > limits::INPUT_BYTES {
                let limit = limits::INPUT_BYTES >> 20;
                return Err(
                    Diagnostic::unplaced(format!("{name}: the input is larger than {limit} MiB")).into()
                );
            }
            match file.open() {
                Ok(None) => front.parts.push(Part::Text { name, bytes }),
                Ok(Some(contents)) => {
                    let choices = contents.modules.into_iter().map(|it| Choice::new(it, preferred_target));
                    front.parts.extend(choices.map(Part::Module));
                    front.warnings.extend(contents.warnings);
                    if file.has_strings_beside_arrays() {
                        front.parts.push(Part::Text { name, bytes });
                    }
                }
                Err(error) => errors.push(error),
            }
        }
        Diagnostics::from_iter(errors).or_value(front)
    }

    /// The text that [`check`](Self::check) takes, whether or not it is valid.
    pub fn sources(mut self, selection: &Selection) -> (Sources, Result<(), Diagnostics>) {
        if self.choices().any(|choice| choice.module.versions.len() > 1 || choice.module.is_doubtful) {
            drop(self.settle(selection));
        }
        let (sources, starts) = self.read();
        (sources, starts.map(drop))
    }

    pub fn check(mut self, selection: &Selection) -> Outcome {
        let (sources, module) = self.settle(selection);
        let fallbacks: Vec<_> = self.choices().filter_map(Choice::warning).collect();
        Outcome { sources, module, warnings: [self.warnings, fallbacks].concat() }
    }

    /// Checks all modules together, since they may need each other, until none has a better version to try.
    fn settle(&mut self, selection: &Selection) -> (Sources, Result<ptx::Module, Diagnostics>) {
        loop {
            let (sources, starts) = self.read();
            let starts = match starts {
                Ok(starts) => starts,
                Err(errors) => return (sources, Err(errors)),
            };
            let module = syntax::parse(&sources).and_then(|files| check::check(&files, selection));
            let mut moved = false;
            for (part, faults) in self.parts.iter_mut().zip(faults_by_part(&module, &starts)) {
                if let Part::Module(choice) = part {
                    moved |= choice.reconsider(faults);
                }
            }
            if !moved {
                return (sources, module);
            }
        }
    }

    /// The current text, and the [`Span`] offset at which each part starts.
    fn read(&self) -> (Sources, Result<Vec<u32>, Diagnostics>) {
        let mut sources = Sources::default();
        let (mut starts, mut errors) = (Vec::new(), Vec::new());
        for part in &self.parts {
            starts.push(sources.next_start());
            match part {
                Part::Text { name, bytes } => errors.extend(sources.add(name, bytes).err()),
                Part::Module(Choice { is_left_out: true, .. }) => {}
                Part::Module(Choice { module, current, .. }) => {
                    if let Err(error) = module.add_to(&mut sources, &module.versions[*current]) {
                        // The rest of a library would only say the same again.
                        errors.push(error);
                        break;
                    }
                }
            }
        }
        (sources, Diagnostics::from_iter(errors).or_value(starts))
    }

    fn choices(&self) -> impl Iterator<Item = &Choice<'a>> {
        self.parts.iter().filter_map(|part| match part {
            Part::Module(choice) => Some(choice),
            Part::Text { .. } => None,
        })
    }
}

fn faults_by_part(module: &Result<ptx::Module, Diagnostics>, starts: &[u32]) -> Vec<Faults> {
    let mut faults = vec![Faults::default(); starts.len()];
    let part = |span: Span| starts.partition_point(|&start| start <= span.start) - 1;
    match module {
        Ok(module) => {
            for span in module.skipped.iter().filter_map(|kernel| kernel.reasons[0].span()) {
                faults[part(span)].skipped_kernels += 1;
            }
        }
        Err(errors) => {
            for error in errors.iter() {
                match error.span().map(part) {
                    Some(part) if error.is_unsupported() => faults[part].unsupported += 1,
                    Some(part) => faults[part].invalid += 1,
                    None => {}
                }
            }
        }
    }
    faults
}

impl<'a> Choice<'a> {
    fn new(mut module: container::Module<'a>, preferred_target: Option<u32>) -> Self {
        let architecture = |version: &Version| version.target.map_or(0, |target| target.architecture);
        let versions = &mut module.versions;
        // What is newer than we know may mean something else than we think, so it is the last resort.
        let is_unknown = |version: &Version| !check::is_known(version.isa, architecture(version));
        versions.sort_by_key(|version| (is_unknown(version), Reverse((version.target, version.isa))));
        match preferred_target {
            Some(most) if versions.iter().any(|version| architecture(version) <= most) => {
                versions.retain(|version| architecture(version) <= most);
            }
            Some(_) => versions.sort_by_key(architecture),
            None => {}
        }
        versions.truncate(limits::VERSIONS_TRIED);
        Self { module, current: 0, rejected: Vec::new(), is_left_out: false }
    }

    /// Moves from a faulty version to the next, and from the last to the least bad. Returns whether it moved.
    fn reconsider(&mut self, faults: Faults) -> bool {
        if self.module.is_doubtful && faults.invalid > 0 {
            self.is_left_out = true;
            return true;
        }
        let count = self.module.versions.len();
        if faults == Faults::default() || self.rejected.len() == count {
            return false;
        }
        self.rejected.push(faults);
        let next = match self.rejected.len() {
            untried if untried < count => untried,
            _ => (0..count).min_by_key(|&index| &self.rejected[index]).expect("a module has a version"),
        };
        std::mem::replace(&mut self.current, next) != next
    }

    /// An older version may do less, such as under `#if __CUDA_ARCH__`, so the user is told.
    fn warning(&self) -> Option<String> {
        let [first, taken] = [0, self.current].map(|index| self.module.name(&self.module.versions[index]));
        if self.is_left_out {
            return Some(format!(
                "{first} is a string that is not valid PTX as it stands, so it is left out"
            ));
        }
        (self.current > 0).then(|| format!("{first} is not fully supported, so {taken} is used"))
    }
}
