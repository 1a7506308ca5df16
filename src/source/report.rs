//! Shows diagnostics at their places in the user's files.

use super::{Location, Sources};
use crate::diagnostic::{Diagnostic, Diagnostics};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

/// How many diagnostics are shown with their source line. The rest take one line each.
const SHOWN_IN_FULL: usize = 20;
/// How many errors in invalid input are shown at all. Unsupported constructs are all listed.
const INVALID_SHOWN: usize = 100;

impl Sources {
    /// The text to show the user, with no newline at its end.
    pub fn render(&self, diagnostics: &Diagnostics) -> String {
        let all = diagnostics.iter().as_slice();
        let shown = if diagnostics.is_unsupported() { all.len() } else { all.len().min(INVALID_SHOWN) };
        let (full, brief) = all[..shown].split_at(shown.min(SHOWN_IN_FULL));
        let mut text: String = full.iter().map(|diagnostic| self.in_full(diagnostic) + "\n").collect();
        text.extend(brief.iter().map(|diagnostic| self.in_one_line(diagnostic)));
        if shown < all.len() {
            text += &format!("... and {} more errors", all.len() - shown);
        }
        text.truncate(text.trim_end().len());
        text
    }

    /// The message and its place, to be quoted in another message.
    pub fn summary(&self, diagnostic: &Diagnostic) -> String {
        match diagnostic.span().map(|span| self.location(span)) {
            Some(Location { file, line, column }) => {
                format!("{file}:{line}:{column}: {}", diagnostic.message())
            }
            None => diagnostic.message().to_owned(),
        }
    }

    fn in_full(&self, diagnostic: &Diagnostic) -> String {
        let snippet = |span, kind: AnnotationKind, label: Option<&'static str>| {
            let excerpt = self.excerpt(span)?;
            let snippet =
                Snippet::source(excerpt.line_text).path(excerpt.file).line_start(excerpt.line as usize);
            Some(snippet.annotation(kind.span(excerpt.range).label(label)))
        };
        let primary = diagnostic.span().and_then(|span| snippet(span, AnnotationKind::Primary, None));
        let place_alone = diagnostic.span().filter(|_| primary.is_none()).map(|span| {
            let Location { file, line, column } = self.location(span);
            Origin::path(file).line(line as usize).char_column(column as usize)
        });
        let group = Group::with_title(Level::ERROR.primary_title(diagnostic.message()))
            .elements(primary)
            .elements(place_alone)
            .elements(
                diagnostic
                    .related()
                    .and_then(|(span, label)| snippet(span, AnnotationKind::Context, Some(label))),
            )
            .elements(diagnostic.help().map(|help| Level::HELP.message(help)));
        Renderer::plain().render(&[group]) + "\n"
    }

    fn in_one_line(&self, diagnostic: &Diagnostic) -> String {
        match diagnostic.span().map(|span| self.location(span)) {
            Some(Location { file, line, column }) => {
                format!("{file}:{line}:{column}: error: {}\n", diagnostic.message())
            }
            None => format!("error: {}\n", diagnostic.message()),
        }
    }
}
