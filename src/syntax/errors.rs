//! Puts pest's errors into plain words, and finds where to go on after one.

use super::parser::{Cursor, Rule};
use crate::diagnostic::Diagnostic;
use crate::source::skip_comments;
use pest::error::{Error, ErrorVariant, InputLocation};

/// The words that can start an item or a statement.
const DIRECTIVES: &str = ".version .target .address_size .alias .entry .func .visible .extern .weak .common \
    .reg .param .local .shared .global .const .tex .align .pragma .loc .loc_intermediate .file .section \
    .nv_intermediate_source_section .metadata_section";

/// What to call the rules that pest expected. The first that applies is used.
const EXPECTATIONS: &[(Rule, &str)] = &[
    (Rule::version, "a directive such as `.entry` or `.global`"),
    (Rule::labelled, "an instruction, a label or a declaration"),
    (Rule::tuning, "`{` or `;`"),
    (Rule::close_bracket, "`]`"),
    (Rule::close_paren, "`,` or `)`"),
    (Rule::close_brace, "`,` or `}`"),
    (Rule::semicolon, "`;`"),
    (Rule::parameter, "a parameter"),
    (Rule::mnemonic, "an instruction"),
    (Rule::declarator, "a name"),
    (Rule::name, "a name"),
    (Rule::symbol, "an operand"),
    (Rule::expression, "an operand"),
    (Rule::string, "a string"),
    (Rule::string_label, "a name"),
    (Rule::position, "a number"),
    (Rule::integer, "a number"),
    (Rule::number, "a number"),
    (Rule::entry, "`.entry`, `.func` or a state space"),
];

impl Cursor<'_> {
    /// Describes an error in the current statement, and moves past that statement.
    pub(super) fn explain(&mut self, error: &Error<Rule>) -> Diagnostic {
        let (InputLocation::Pos(offset) | InputLocation::Span((offset, _))) = error.location;
        let at = self.text.len() - skip_comments(&self.text[self.start + offset..]).len();
        let rest = &self.text[at..];
        let found = token(rest);
        let span = self.span_of(at..at + found.len());
        self.next = rest.find(';').map_or(self.text.len(), |semicolon| at + semicolon + 1);

        let (expected, unexpected) = match &error.variant {
            ErrorVariant::ParsingError { positives, negatives } => (&positives[..], &negatives[..]),
            ErrorVariant::CustomError { message } => return Diagnostic::invalid(span, message),
        };
        let first = token(&self.text[self.start..]);
        if first.starts_with('.') && !DIRECTIVES.split_whitespace().any(|known| known == first) {
            let span = self.span_of(self.start..self.start + first.len());
            let error = Diagnostic::invalid(span, format!("`{first}` cannot start a statement"));
            return error.suggesting(first, DIRECTIVES.split_whitespace());
        }
        if rest.starts_with("/*") {
            self.next = self.text.len();
            return Diagnostic::invalid(self.span_of(at..at + 2), "this comment has no closing `*/`");
        }
        if unexpected.contains(&Rule::too_deep) {
            return Diagnostic::invalid(span, "brackets are nested more than 16 deep");
        }
        let end_of_previous = self.start + self.text[self.start..at].trim_end().len();
        if expected.contains(&Rule::semicolon) && self.text[end_of_previous..at].contains('\n') {
            self.next = at;
            let end = self.start + without_trailing_comments(&self.text[self.start..at]).len();
            return Diagnostic::invalid(self.span_of(end..end), "expected `;` at the end of the statement");
        }
        let expected = EXPECTATIONS.iter().find(|(rule, _)| expected.contains(rule));
        let found_words = match found.chars().next() {
            None => "end of the file".to_owned(),
            Some(first) if !first.is_ascii_graphic() => format!("character U+{:04X}", u32::from(first)),
            Some(_) => format!("`{}`", &found[..found.len().min(60)]),
        };
        let message = match expected {
            Some((_, expected)) => format!("unexpected {found_words}: expected {expected}"),
            None => format!("unexpected {found_words}"),
        };
        let error = Diagnostic::invalid(span, message);
        match found {
            "#" => error.with_help("PTX with preprocessor directives must go through `cpp -P` first"),
            _ if at == self.start => error.suggesting(found, DIRECTIVES.split_whitespace()),
            _ => error,
        }
    }
}

/// The word or the single character at the start of `text`.
fn token(text: &str) -> &str {
    let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$';
    let mut chars = text.chars();
    let rest = match chars.next() {
        Some(first) if in_word(first) || first == '.' || first == '%' => {
            chars.as_str().trim_start_matches(in_word)
        }
        _ => chars.as_str(),
    };
    &text[..text.len() - rest.len()]
}

fn without_trailing_comments(text: &str) -> &str {
    let comments = text.match_indices('/').map(|(at, _)| at).take(100);
    let end = comments.into_iter().find(|&at| skip_comments(&text[at..]).is_empty());
    text[..end.unwrap_or(text.len())].trim_end()
}
