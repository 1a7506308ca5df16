//! A kernel's demangled name, split into its parts.

use crate::demangle::demangle;

/// Such as `blas::scale<float>(int, float*)`. A Rust name has no parameters.
pub struct Signature {
    text: String,
}

impl Signature {
    /// None if the name is not mangled.
    pub fn of(kernel: &str) -> Option<Self> {
        Some(Self { text: demangle(kernel)? })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// With its namespaces and template arguments.
    pub fn name(&self) -> &str {
        self.split().0
    }

    /// What is between the last parentheses.
    pub fn params(&self) -> &str {
        self.split().1
    }

    /// The type of each parameter, or one `...` if they are not known.
    pub fn param_types(&self) -> Vec<&str> {
        let mut depth = 0;
        let is_separator = |character| {
            match character {
                '(' | '<' | '[' | '{' => depth += 1,
                ')' | '>' | ']' | '}' => depth -= 1,
                _ => {}
            }
            character == ',' && depth == 0
        };
        self.params().split_terminator(is_separator).map(str::trim).collect()
    }

    fn split(&self) -> (&str, &str) {
        let mut depth = 1;
        let is_opening = |character| {
            depth += i32::from(character == ')') - i32::from(character == '(');
            depth == 0
        };
        self.text.strip_suffix(')').and_then(|text| text.rsplit_once(is_opening)).unwrap_or((&self.text, ""))
    }
}
