//! What each name means at a point in a file.

use super::declaration::Declared;
use super::{Checked, special};
use crate::diagnostic::Diagnostic;
use crate::ptx::{FunctionId, LabelId, Opaque, VariableId};
use crate::span::Span;
use crate::syntax::{Labelled, Word};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::rc::Rc;

/// Looking for a near name reads every name in scope, so only so many errors get a suggestion.
const MAX_SUGGESTIONS: usize = 100;

#[derive(Clone)]
pub enum Binding<'a> {
    Register(RegisterName),
    Variable(VariableId),
    /// A variable that holds the handle of a texture or a surface.
    Reference(VariableId, Opaque),
    Function(FunctionId),
    Label(LabelId),
    /// The label of `.branchtargets`, `.calltargets` or `.callprototype`.
    Table(&'a Labelled<'a>),
    /// Any use is unsupported, for this reason.
    Unsupported(&'static str),
    /// Its declaration has this error. A use repeats it, which adds nothing to the report.
    Faulty(Rc<Diagnostic>),
}

impl Binding<'_> {
    pub fn variable(id: VariableId, declared: Declared) -> Self {
        declared.opaque.map_or(Binding::Variable(id), |kind| Binding::Reference(id, kind))
    }

    /// Reports an invalid declaration now. An unsupported one waits for a use.
    pub fn faulty(error: Diagnostic, errors: &mut Vec<Diagnostic>) -> Self {
        if !error.is_unsupported() {
            errors.push(error.clone());
        }
        Binding::Faulty(Rc::new(error))
    }
}

/// A declared register, which may be a vector.
#[derive(Clone, Copy)]
pub struct RegisterName {
    pub declared: Declared,
    /// Where it is declared, and its number if that is in a range. Together they identify it.
    pub key: (u32, u64),
}

/// The names at module scope.
pub type Names<'a> = FxHashMap<Cow<'a, str>, Binding<'a>>;

struct Entry<'a> {
    name: Cow<'a, str>,
    /// The count in `%r<100>`.
    range: Option<u64>,
    span: Span,
    binding: Binding<'a>,
    /// The entry of an outer block that this one hides.
    hides: Option<usize>,
}

/// The names of a file and of the open blocks.
pub struct Scope<'a> {
    file: &'a Names<'a>,
    entries: Vec<Entry<'a>>,
    /// The first entry of each open block.
    blocks: Vec<usize>,
    /// The innermost entry for each single name, and for each stem of a range.
    singles: FxHashMap<Cow<'a, str>, usize>,
    ranges: FxHashMap<Cow<'a, str>, usize>,
}

impl<'a> Scope<'a> {
    pub fn new(file: &'a Names<'a>) -> Self {
        Self {
            file,
            entries: Vec::new(),
            blocks: Vec::new(),
            singles: <_>::default(),
            ranges: <_>::default(),
        }
    }

    pub fn open(&mut self) {
        self.blocks.push(self.entries.len());
    }

    pub fn close(&mut self) {
        let first = self.blocks.pop().expect("the parser pairs the braces");
        for entry in self.entries.drain(first..).rev() {
            let innermost = if entry.range.is_some() { &mut self.ranges } else { &mut self.singles };
            match entry.hides {
                Some(outer) => innermost.insert(entry.name, outer),
                None => innermost.remove(&entry.name),
            };
        }
    }

    pub fn declare(
        &mut self,
        name: Cow<'a, str>,
        range: Option<u64>,
        span: Span,
        binding: Binding<'a>,
    ) -> Checked<()> {
        let earlier = match range {
            Some(_) => self.ranges.get(&name).copied(),
            None => self.innermost(&name).map(|(entry, _)| entry),
        };
        if let Some(earlier) = earlier.filter(|entry| Some(entry) >= self.blocks.last()) {
            let other = self.entries[earlier].span;
            // Labels are declared ahead of their place in the text.
            return Err(redefinition(&name, span.max(other), span.min(other)));
        }
        let innermost = if range.is_some() { &mut self.ranges } else { &mut self.singles };
        let hides = innermost.insert(name.clone(), self.entries.len());
        self.entries.push(Entry { name, range, span, binding, hides });
        Ok(())
    }

    /// Fails if the name is declared, but cannot be used.
    pub fn find(&self, name: Word) -> Checked<Option<Binding<'a>>> {
        let (binding, number) = match self.innermost(name.text) {
            Some((entry, number)) => (Some(&self.entries[entry].binding), number),
            None => (self.file.get(name.text), 0),
        };
        match binding {
            Some(&Binding::Register(register)) => {
                Ok(Some(Binding::Register(RegisterName { key: (register.key.0, number), ..register })))
            }
            Some(&Binding::Unsupported(reason)) => Err(Diagnostic::unsupported(name.span, reason)),
            Some(Binding::Faulty(error)) => Err(Diagnostic::clone(error)),
            _ => Ok(binding.cloned()),
        }
    }

    /// The error for a name that [`Self::find`] does not know.
    pub fn undeclared(&self, name: Word, errors_so_far: usize) -> Diagnostic {
        if special::UNSUPPORTED.contains(&name.text) {
            return Diagnostic::unsupported(
                name.span,
                format!("the special register `{name}` is not supported"),
            );
        }
        let error = Diagnostic::invalid(name.span, format!("`{name}` is not declared"));
        let (stem, digits) = split_number(name.text);
        if let Some(&entry) = self.ranges.get(stem)
            && let Some(count @ 1..) = self.entries[entry].range
        {
            return error.with_help(format!("`{stem}<{count}>` declares `{stem}0` to `{stem}{}`", count - 1));
        }
        if let Some(register) = special::for_cuda_name(name.text) {
            return error.with_help(format!("did you mean `{register}`?"));
        }
        if errors_so_far >= MAX_SUGGESTIONS {
            return error;
        }
        let in_ranges = self.ranges.keys().map(|stem| Cow::from(format!("{stem}{digits}")));
        let in_ranges = in_ranges.filter(|name| self.innermost(name).is_some());
        let singles = self.singles.keys().chain(self.file.keys()).map(|name| Cow::from(&**name));
        error.suggesting(name.text, in_ranges.chain(singles).chain(special::names().map(Cow::from)))
    }

    /// The entry that declares `name`, and the name's number in it.
    fn innermost(&self, name: &str) -> Option<(usize, u64)> {
        let single = self.singles.get(name).map(|&entry| (entry, 0));
        let (stem, digits) = split_number(name);
        let in_range = digits.parse().ok().and_then(|number| {
            let mut ranges =
                std::iter::successors(self.ranges.get(stem).copied(), |&it| self.entries[it].hides);
            Some((ranges.find(|&entry| Some(number) < self.entries[entry].range)?, number))
        });
        single.max(in_range)
    }
}

fn split_number(name: &str) -> (&str, &str) {
    name.split_at(name.len() - name.bytes().rev().take_while(u8::is_ascii_digit).count())
}

pub fn redefinition(name: &str, again: Span, first: Span) -> Diagnostic {
    Diagnostic::invalid(again, format!("`{name}` is defined twice")).with_related(first, "first defined here")
}
