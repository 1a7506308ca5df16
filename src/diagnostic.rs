//! Errors in the input, and ptxaot's own failures on it.

use crate::span::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Invalid,
    /// Valid PTX that ptxaot does not implement.
    Unsupported,
    /// A fault of ptxaot's own.
    Internal,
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

    pub fn internal(message: impl Into<String>) -> Self {
        Self { kind: Kind::Internal, ..Self::unplaced(message) }
            .with_help("this is a fault in ptxaot, not in the input")
    }

    pub fn at(self, span: Span) -> Self {
        Self { span: Some(span), ..self }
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

    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    pub fn related(&self) -> Option<(Span, &'static str)> {
        self.related
    }
}

/// Diagnostics in source order, each once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Diagnostic> {
        self.0.iter()
    }

    /// Whether the input is valid as far as is known, and only needs what ptxaot lacks.
    pub fn is_unsupported(&self) -> bool {
        self.0.iter().all(Diagnostic::is_unsupported)
    }

    pub fn has_internal(&self) -> bool {
        self.0.iter().any(|diagnostic| diagnostic.kind == Kind::Internal)
    }

    /// `value` if there is nothing to report.
    pub fn or_value<T>(self, value: T) -> Result<T, Self> {
        if self.is_empty() { Ok(value) } else { Err(self) }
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
