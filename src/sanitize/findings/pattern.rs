//! How a user names kernels and lines.

use super::Place;
use crate::demangle::{demangle, plain_name};
use crate::naming::named;

/// A name or a path, in which `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(pub String);

impl Pattern {
    /// `symbol` may be mangled. The pattern may leave out namespaces, template arguments and parameters.
    pub fn names(&self, symbol: &str) -> bool {
        if !self.0.contains('*') {
            return !named(&self.0, &[symbol], |symbol| symbol).is_empty();
        }
        let (plain, whole) = (plain_name(symbol), demangle(symbol).unwrap_or_default());
        let untemplated = plain.split('<').next().unwrap_or_default();
        self.matches(symbol) || [&whole, &plain, untemplated].iter().any(|name| self.matches_end(name, "::"))
    }

    /// The pattern is `FILE` or `FILE:LINE`, and may leave out folders.
    pub fn covers(&self, Place { file, line, .. }: &Place) -> bool {
        self.matches_end(file, "/") || self.matches_end(&format!("{file}:{line}"), "/")
    }

    /// Whether it matches all of `text`, or all that follows some `separator`.
    fn matches_end(&self, text: &str, separator: &str) -> bool {
        let mut ends = text.match_indices(separator).map(|(at, _)| &text[at + separator.len()..]);
        self.matches(text) || ends.any(|end| self.matches(end))
    }

    fn matches(&self, text: &str) -> bool {
        let Some((first, rest)) = self.0.split_once('*') else { return self.0 == text };
        let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
        let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
        between.is_some_and(|between| {
            middle.split('*').try_fold(between, |text, part| Some(text.split_once(part)?.1)).is_some()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Pattern, Place};

    #[test]
    fn a_pattern_may_leave_out_what_a_user_would() {
        let names = |pattern: &str| Pattern(pattern.into()).names("_ZN4blas5scaleIfEEvPT_");
        for pattern in ["scale", "blas::*", "sc*e", "s*a*<float>", "*", "_ZN4blas*", "scale<float>(float*)"] {
            assert!(names(pattern), "{pattern}");
        }
        for pattern in ["blas", "cale*", "scale*x", "scale*scale"] {
            assert!(!names(pattern), "{pattern}");
        }
        let place = Place { file: "/src/my lib/a.cu".into(), line: 12, column: 1 };
        let covers = |pattern: &str| Pattern(pattern.into()).covers(&place);
        assert_eq!(["a.cu", "a.cu:12", "my lib/*", "*.cu:12"].map(covers), [true; 4]);
        assert_eq!(["a.cu:1", "lib/a.cu", "src", "*.cuh"].map(covers), [false; 4]);
    }
}
