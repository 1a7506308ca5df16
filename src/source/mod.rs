//! From the user's bytes to PTX text, and from a [`Span`] of that text back to the user's file.

mod c_string;
mod foreign;

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::span::Span;
use std::ops::Range;

/// The most input that one compilation takes. Far above real files, and it keeps offsets in 32 bits.
const MAX_INPUT_BYTES: usize = 1 << 30;

/// The inputs of one compilation.
#[derive(Debug, Default)]
pub struct Sources {
    files: Vec<File>,
    units: Vec<Unit>,
}

/// A file as the user sees it.
#[derive(Debug)]
struct File {
    name: String,
    text: String,
    line_starts: Vec<usize>,
}

/// The text of one PTX module: a whole file, or a string literal in it.
#[derive(Debug)]
struct Unit {
    file: usize,
    /// The [`Span`] offset of its first byte.
    start: u32,
    literal: Option<c_string::Literal>,
}

/// A position in the user's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    /// The name that the source was given.
    pub file: &'a str,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, in characters.
    pub column: u32,
}

/// The line on which a span starts, and the part of that line that the span covers.
pub struct Excerpt<'a> {
    pub file: &'a str,
    pub line: u32,
    pub line_text: &'a str,
    pub range: Range<usize>,
}

impl Sources {
    /// Adds a file of PTX, or of C with PTX in string literals.
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> Result<(), Diagnostics> {
        if self.next_start() as usize + bytes.len() > MAX_INPUT_BYTES {
            return Err(Diagnostic::unplaced(format!("{name}: the input is larger than 1 GiB")).into());
        }
        if let Some(format) = foreign::binary(bytes) {
            return Err(Diagnostic::unplaced(format!("{name} is {}", format.what))
                .with_help(format.help)
                .into());
        }
        let text = String::from_utf8_lossy(bytes);
        let text =
            text.trim_start_matches('\u{feff}').trim_end_matches(|c: char| c == '\0' || c.is_whitespace());
        let line_ends = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = std::iter::once(0).chain(line_ends).collect();
        self.files.push(File { name: name.to_owned(), text: text.to_owned(), line_starts });

        if skip_comments(text).starts_with('.') && foreign::disassembly(text).is_none() {
            self.add_unit(None);
            return Ok(());
        }
        let mut literals = c_string::literals(text);
        literals.retain(|literal| skip_comments(&literal.text).starts_with(".version"));
        if !literals.is_empty() {
            literals.into_iter().for_each(|literal| self.add_unit(Some(literal)));
            return Ok(());
        }
        let start = self.next_start();
        self.add_unit(None);
        match foreign::text(text) {
            Some(format) => {
                let message = format!("this is {}", format.what);
                Err(Diagnostic::invalid(Span { start, end: start }, message).with_help(format.help).into())
            }
            None => Ok(()),
        }
    }

    /// The text of each PTX module, with the [`Span`] offset of its first byte.
    pub fn modules(&self) -> impl Iterator<Item = (u32, &str)> {
        self.units.iter().map(|unit| (unit.start, self.text(unit)))
    }

    pub fn location(&self, span: Span) -> Location<'_> {
        let Excerpt { file, line, line_text, range } = self.excerpt(span);
        Location { file, line, column: line_text[..range.start].chars().count() as u32 + 1 }
    }

    /// The line in the user's file, or 0 for code that has no place there.
    pub fn line(&self, span: Span) -> u32 {
        if span == Span::default() { 0 } else { self.excerpt(span).line }
    }

    pub fn excerpt(&self, span: Span) -> Excerpt<'_> {
        let unit = &self.units[self.units.partition_point(|unit| unit.start <= span.start) - 1];
        let file = &self.files[unit.file];
        let in_unit = (span.start - unit.start) as usize..(span.end.max(span.start) - unit.start) as usize;
        let in_file = unit.literal.as_ref().map_or(in_unit.clone(), |literal| literal.origin(in_unit));
        let line = file.line_starts.partition_point(|&start| start <= in_file.start);
        let line_start = file.line_starts[line - 1];
        let line_end = file.line_starts.get(line).copied().unwrap_or(file.text.len());
        let line_text = file.text[line_start..line_end].trim_end_matches(['\r', '\n']);
        let in_line = |offset: usize| line_text.floor_char_boundary(offset - line_start);
        let range = in_line(in_file.start)..in_line(in_file.end);
        Excerpt { file: &file.name, line: line as u32, line_text, range }
    }

    fn add_unit(&mut self, literal: Option<c_string::Literal>) {
        self.units.push(Unit { file: self.files.len() - 1, start: self.next_start(), literal });
    }

    /// Leaves a gap of one byte, so that the end of a unit is still a position in it.
    fn next_start(&self) -> u32 {
        self.units.last().map_or(0, |unit| unit.start + self.text(unit).len() as u32 + 1)
    }

    fn text<'a>(&'a self, unit: &'a Unit) -> &'a str {
        unit.literal.as_ref().map_or(&self.files[unit.file].text, |literal| &literal.text)
    }
}

/// What follows the white space and comments at the start of `text`. An unclosed comment stays.
pub fn skip_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_ascii_start();
        if text.starts_with("//") {
            text = text.split_once(['\n', '\r']).map_or("", |(_, rest)| rest);
        } else if let Some((_, rest)) = text.strip_prefix("/*").and_then(|inside| inside.split_once("*/")) {
            text = rest;
        } else {
            return text;
        }
    }
}
