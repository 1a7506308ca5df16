//! Errors in the input, and how they are shown.

use crate::source::{Location, Sources};
use crate::span::Span;
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

/// How many diagnostics are shown with their source line. The rest take one line each.
const SHOWN_IN_FULL: usize = 20;
/// How many errors in invalid input are shown at all. Unsupported constructs are all listed.
const INVALID_SHOWN: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Invalid,
    /// Valid PTX that ptxaot does not implement.
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    span: Option<Span>,
    kind: Kind,
    message: String,
    help: Option<String>,
    related: Option<(Span, &'static str)>,
}

impl Diagnostic {
    pub fn invalid(span: Span, message: impl Into<String>) -> Self {
        Self { span: Some(span), ..Self::unplaced(message) }
    }

    pub fn unsupported(span: Span, message: impl Into<String>) -> Self {
        Self::invalid(span, message).into_unsupported()
    }

    /// Invalid input with no one place to point at.
    pub fn unplaced(message: impl Into<String>) -> Self {
        Self { span: None, kind: Kind::Invalid, message: message.into(), help: None, related: None }
    }

    pub fn into_unsupported(self) -> Self {
        Self { kind: Kind::Unsupported, ..self }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Also points at a second place, such as an earlier definition.
    pub fn with_related(self, span: Span, label: &'static str) -> Self {
        Self { related: Some((span, label)), ..self }
    }

    /// Adds a "did you mean" if one of `known` is near enough to `written` to be a slip.
    pub fn suggesting<S: AsRef<str>>(self, written: &str, known: impl IntoIterator<Item = S>) -> Self {
        let reach = (written.len() / 3).clamp(1, 3);
        let written = written.to_ascii_lowercase();
        let nearest = known
            .into_iter()
            .filter(|name| name.as_ref().len().abs_diff(written.len()) <= reach && written.len() <= 256)
            .map(|name| (strsim::osa_distance(&written, &name.as_ref().to_ascii_lowercase()), name))
            .filter(|(distance, _)| *distance <= reach)
            .min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref())));
        match nearest {
            Some((_, name)) => self.with_help(format!("did you mean `{}`?", name.as_ref())),
            None => self,
        }
    }

    pub fn is_unsupported(&self) -> bool {
        self.kind == Kind::Unsupported
    }

    pub fn span(&self) -> Option<Span> {
        self.span
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// The message and its place, to be quoted in another message.
    pub fn summary(&self, sources: &Sources) -> String {
        match self.span.map(|span| sources.location(span)) {
            Some(Location { file, line, column }) => format!("{file}:{line}:{column}: {}", self.message),
            None => self.message.clone(),
        }
    }

    fn in_full(&self, sources: &Sources) -> String {
        let snippet = |span, kind: AnnotationKind, label: Option<&'static str>| {
            let excerpt = sources.excerpt(span)?;
            let snippet =
                Snippet::source(excerpt.line_text).path(excerpt.file).line_start(excerpt.line as usize);
            Some(snippet.annotation(kind.span(excerpt.range).label(label)))
        };
        let primary = self.span.and_then(|span| snippet(span, AnnotationKind::Primary, None));
        let place_alone = self.span.filter(|_| primary.is_none()).map(|span| {
            let Location { file, line, column } = sources.location(span);
            Origin::path(file).line(line as usize).char_column(column as usize)
        });
        let group = Group::with_title(Level::ERROR.primary_title(&self.message))
            .elements(primary)
            .elements(place_alone)
            .elements(
                self.related.and_then(|(span, label)| snippet(span, AnnotationKind::Context, Some(label))),
            )
            .elements(self.help.as_ref().map(|help| Level::HELP.message(help)));
        Renderer::plain().render(&[group]) + "\n"
    }

    fn in_one_line(&self, sources: &Sources) -> String {
        match self.span.map(|span| sources.location(span)) {
            Some(Location { file, line, column }) => {
                format!("{file}:{line}:{column}: error: {}\n", self.message)
            }
            None => format!("error: {}\n", self.message),
        }
    }
}

/// Diagnostics in source order, each once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter()
    }

    /// Whether the input is valid as far as is known, and only needs what ptxaot lacks.
    pub fn is_unsupported(&self) -> bool {
        self.0.iter().all(Diagnostic::is_unsupported)
    }

    /// `value` if there is nothing to report.
    pub fn or_value<T>(self, value: T) -> Result<T, Self> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }

    /// The text to show the user, with no newline at its end.
    pub fn render(&self, sources: &Sources) -> String {
        let shown = if self.is_unsupported() { self.0.len() } else { self.0.len().min(INVALID_SHOWN) };
        let (full, brief) = self.0[..shown].split_at(shown.min(SHOWN_IN_FULL));
        let mut text: String = full.iter().map(|diagnostic| diagnostic.in_full(sources) + "\n").collect();
        text.extend(brief.iter().map(|diagnostic| diagnostic.in_one_line(sources)));
        if shown < self.0.len() {
            text += &format!("... and {} more errors", self.0.len() - shown);
        }
        text.truncate(text.trim_end().len());
        text
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(diagnostics: I) -> Self {
        let mut all = Vec::from_iter(diagnostics);
        all.sort();
        all.dedup();
        Self(all)
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
