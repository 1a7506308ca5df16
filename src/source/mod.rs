//! From the user's bytes to PTX text, and from a [`Span`] of that text back to the user's file.

mod c;
pub mod container;
mod foreign;
mod input;
mod lines;
pub mod outline;
mod report;
mod sniff;

pub use input::InputFile;
pub use sniff::{skip_comments, starts_as_module};

use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::span::Span;
use lines::Lines;
use std::borrow::Cow;
use std::ops::Range;

/// The inputs of one compilation.
#[derive(Debug, Default)]
pub struct Sources {
    files: Vec<File>,
    units: Vec<Unit>,
    /// The size of all the files' text.
    size: usize,
}

/// A file as the user sees it.
#[derive(Debug)]
struct File {
    name: String,
    text: String,
    lines: Lines,
    /// The [gaps](outline::Excerpt::gaps), if the text is only an excerpt.
    gaps: Vec<(usize, u32)>,
    is_embedded: bool,
}

/// The text of one PTX module: a whole file, or a string literal in it.
#[derive(Debug)]
struct Unit {
    file: usize,
    /// The [`Span`] offset of its first byte.
    start: u32,
    literal: Option<c::Literal>,
}

/// The text of a PTX module, for the parser.
pub struct Text<'a> {
    pub text: &'a str,
    /// The [`Span`] offset of its first byte.
    pub start: u32,
    /// Whether it came from a container, where a compiler put it.
    pub is_embedded: bool,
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
struct Excerpt<'a> {
    file: &'a str,
    line: u32,
    line_text: &'a str,
    range: Range<usize>,
}

impl Sources {
    /// Adds a file of PTX, or of C with PTX in string literals.
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> Result<(), Diagnostic> {
        if let Some(format) = foreign::binary(bytes) {
            return Err(Diagnostic::unplaced(format!("{name} is {}", format.what)).with_help(format.help));
        }
        let start = self.next_start();
        let text = self.add_file(name, bytes.into(), 0, false)?;
        if skip_comments(text).starts_with('.') && foreign::disassembly(text).is_none() {
            self.add_unit(None);
            return Ok(());
        }
        let literals = match c::modules(text) {
            Ok(literals) => literals,
            Err(c::Incomplete { offset, message, help }) => {
                self.add_unit(None);
                let at = start + offset as u32;
                return Err(Diagnostic::invalid(Span { start: at, end: at }, message).with_help(help));
            }
        };
        if !literals.is_empty() {
            for literal in literals {
                self.add_unit(Some(literal));
            }
            return Ok(());
        }
        let format = foreign::text(text);
        self.add_unit(None);
        format.map_or(Ok(()), |format| {
            let message = format!("this is {}", format.what);
            Err(Diagnostic::invalid(Span { start, end: start }, message).with_help(format.help))
        })
    }

    /// Adds a module from a container. If that is a text file, the module starts after `lines_before` lines.
    fn add_embedded(&mut self, name: &str, bytes: Cow<[u8]>, lines_before: u32) -> Result<(), Diagnostic> {
        self.add_file(name, bytes, lines_before, true)?;
        self.add_unit(None);
        Ok(())
    }

    pub fn add_excerpt(
        &mut self,
        name: &str,
        excerpt: outline::Excerpt,
        is_embedded: bool,
    ) -> Result<(), Diagnostic> {
        self.add_file(name, excerpt.text.into(), 0, is_embedded)?;
        self.add_unit(None);
        self.files.last_mut().expect("it has just been added").gaps = excerpt.gaps;
        Ok(())
    }

    fn add_file(
        &mut self,
        name: &str,
        bytes: Cow<[u8]>,
        lines_before: u32,
        is_embedded: bool,
    ) -> Result<&str, Diagnostic> {
        let replacement = |invalid: &[u8]| invalid.len().min(1) * char::REPLACEMENT_CHARACTER.len_utf8();
        let size: usize = bytes.utf8_chunks().map(|it| it.valid().len() + replacement(it.invalid())).sum();
        self.check_room(name, size)?;
        self.size += size;
        let text = decode(bytes);
        let lines = Lines::new(&text, lines_before);
        Ok(&self
            .files
            .push_mut(File { name: name.to_owned(), text, lines, gaps: Vec::new(), is_embedded })
            .text)
    }

    fn check_room(&self, name: &str, size: usize) -> Result<(), Diagnostic> {
        if size > limits::TEXT_BYTES - self.size {
            let limit = limits::TEXT_BYTES >> 20;
            return Err(Diagnostic::unplaced(format!("{name}: the input has more than {limit} MiB of text")));
        }
        Ok(())
    }

    pub fn modules(&self) -> impl Iterator<Item = Text<'_>> {
        let is_embedded = |unit: &Unit| self.files[unit.file].is_embedded;
        self.units.iter().map(move |unit| Text {
            text: self.text(unit),
            start: unit.start,
            is_embedded: is_embedded(unit),
        })
    }

    pub fn location(&self, span: Span) -> Location<'_> {
        let (file, range) = self.origin(span);
        let position = file.lines.position(&file.text, range.start);
        let gaps = &file.gaps[..file.gaps.partition_point(|&(offset, _)| offset <= range.start)];
        let missing = gaps.last().map_or(0, |&(_, lines)| lines);
        Location { file: &file.name, line: position.line + missing + 1, column: position.column + 1 }
    }

    /// The line in the user's file, or 0 for code that has no place there.
    pub fn line(&self, span: Span) -> u32 {
        if span == Span::default() { 0 } else { self.location(span).line }
    }

    /// `None` if the line is too long to show.
    fn excerpt(&self, span: Span) -> Option<Excerpt<'_>> {
        const LONGEST_LINE: usize = 1 << 16;
        let (file, range) = self.origin(span);
        let (before, after) = file.text.as_bytes().split_at(range.start);
        let start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let end = range.start + memchr::memchr(b'\n', after).unwrap_or(after.len());
        let line_text = file.text[start..end].trim_end_matches('\r');
        let in_line = |offset: usize| line_text.floor_char_boundary(offset - start);
        let (line, range) = (self.location(span).line, in_line(range.start)..in_line(range.end));
        (line_text.len() <= LONGEST_LINE).then_some(Excerpt { file: &file.name, line, line_text, range })
    }

    /// The bytes of a file that spell a span.
    fn origin(&self, span: Span) -> (&File, Range<usize>) {
        let unit = &self.units[self.units.partition_point(|unit| unit.start <= span.start) - 1];
        let file = &self.files[unit.file];
        let in_unit = (span.start - unit.start) as usize..(span.end.max(span.start) - unit.start) as usize;
        let range = unit.literal.as_ref().map_or(in_unit.clone(), |literal| literal.origin(in_unit));
        (file, file.text.floor_char_boundary(range.start)..range.end)
    }

    fn add_unit(&mut self, literal: Option<c::Literal>) {
        self.units.push(Unit { file: self.files.len() - 1, start: self.next_start(), literal });
    }

    /// The [`Span`] offset of the next module. A gap of one byte keeps the end of the last a position in it.
    pub fn next_start(&self) -> u32 {
        self.units.last().map_or(0, |unit| unit.start + self.text(unit).len() as u32 + 1)
    }

    fn text<'a>(&'a self, unit: &'a Unit) -> &'a str {
        unit.literal.as_ref().map_or(&self.files[unit.file].text, |literal| &literal.text)
    }
}

/// The text of a file, however an editor saved it.
fn decode(bytes: Cow<[u8]>) -> String {
    let mut text = String::from_utf8(bytes.into_owned())
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
    text.truncate(text.trim_end_matches(|c: char| c == '\0' || c.is_whitespace()).len());
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    // Beside newlines, editors take a carriage return for no end of a line.
    if !text.contains('\n') && text.contains('\r') {
        text = text.replace('\r', "\n");
    }
    text
}
