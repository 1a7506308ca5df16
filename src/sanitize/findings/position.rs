//! Where an instruction is, in the PTX and in the source that it was compiled from.

use crate::ptx::Module;
use crate::source::{Location, Sources};
use crate::span::Span;
use std::fmt;
use std::sync::Arc;

/// A position in a source file, or in the PTX if that has no `.loc`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Place {
    /// As the PTX or the program's debug information gives it.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, or 0 if it is not known.
    pub column: u32,
}

/// A module with its text.
#[derive(Clone)]
pub struct Listing {
    pub module: Arc<Module>,
    pub sources: Arc<Sources>,
}

pub struct Position {
    ptx_line: u32,
    /// Its own, and then those of the calls that it was inlined at.
    pub places: Vec<Place>,
    /// Those that were inlined. They may be mangled.
    pub functions: Vec<String>,
    /// Its text, if it has no place in another source.
    pub instruction: Option<String>,
}

impl Listing {
    pub fn position(&self, span: Span) -> Position {
        let Location { file, line, column } = self.sources.location(span);
        let origins = || self.module.origins.of(span);
        let functions = origins().filter_map(|it| Some(it.inlined.as_ref()?.function.as_ref()?.to_string()));
        let places = origins().filter(|origin| origin.line != 0);
        let mut places = Vec::from_iter(places.map(|it| Place {
            file: it.file.to_string(),
            line: it.line,
            column: it.column,
        }));
        let instruction = places.is_empty().then(|| self.text(span));
        if places.is_empty() {
            places.push(Place { file: file.into(), line, column });
        }
        Position { ptx_line: line, places, functions: functions.collect(), instruction }
    }

    fn text(&self, span: Span) -> String {
        let module = self.sources.modules().take_while(|module| module.start <= span.start).last();
        let text = module
            .and_then(|it| it.text.get((span.start - it.start) as usize..(span.end - it.start) as usize));
        Vec::from_iter(text.unwrap_or_default().split_whitespace()).join(" ")
    }
}

impl Position {
    /// The same for each copy that a compiler has made of one piece of source. A line of PTX needs its `kernel`, since a
    /// program's modules may all have one name.
    pub fn identity(&self, kernel: &str) -> String {
        let places = self.places.iter().map(|it| format!("{}:{}:{}", it.file, it.line, it.column));
        Vec::from_iter(places.chain(self.instruction.is_some().then(|| kernel.into()))).join("<")
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PTX line {}", self.ptx_line)?;
        if self.instruction.is_none() {
            let lines = self.places.iter().map(|place| format!("{}:{}", place.file, place.line));
            write!(f, " ({})", Vec::from_iter(lines).join(", inlined at "))?;
        }
        Ok(())
    }
}
