//! A kernel as a tree of text, in which any statement can be left out without making a race.

use crate::case::Setup;
use std::fmt::{self, Write};
use std::io;

#[derive(Clone)]
pub struct Kernel {
    pub setup: Setup,
    pub header: String,
    /// The entry comes last.
    pub functions: Vec<Function>,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    /// Up to and including the declarations.
    pub head: String,
    /// A name and the code that gives it a value. Only those that are needed are printed.
    pub definitions: Vec<(String, String)>,
    pub body: Statement,
}

#[derive(Clone, Default)]
pub struct Statement {
    parts: Vec<Part>,
    /// Its nested statements are race-free only inside it.
    protects: bool,
}

#[derive(Clone)]
enum Part {
    /// Instructions that end in `;` and labels that end in `:`.
    Text(String),
    Nested(Vec<Statement>),
}

impl Statement {
    pub fn new(text: impl Into<String>) -> Self {
        Self::default().then(text)
    }

    pub fn then(mut self, text: impl Into<String>) -> Self {
        self.parts.push(Part::Text(text.into()));
        self
    }

    pub fn nest(mut self, statements: Vec<Statement>) -> Self {
        self.parts.push(Part::Nested(statements));
        self
    }

    pub fn protecting(self, protects: bool) -> Self {
        Self { protects, ..self }
    }

    pub fn text(&self) -> String {
        let text = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Nested(statements) => statements.iter().map(Statement::text).collect(),
        };
        self.parts.iter().map(text).collect()
    }

    fn lists(&mut self) -> impl Iterator<Item = &mut Vec<Statement>> {
        self.parts.iter_mut().filter_map(|part| match part {
            Part::Nested(statements) => Some(statements),
            Part::Text(_) => None,
        })
    }

    /// Makes one edit, after passing over `skip` of them: drops a statement, or keeps only what it nests.
    fn simplify(&mut self, skip: &mut usize) -> bool {
        for list in self.lists() {
            for index in 0..list.len() {
                let mut nested: Vec<_> = list[index].lists().flat_map(|list| list.clone()).collect();
                if list[index].protects {
                    nested.clear();
                }
                let edits = [Some(Vec::new()), Some(nested).filter(|nested| !nested.is_empty())];
                for replacement in edits.into_iter().flatten() {
                    if *skip == 0 {
                        list.splice(index..=index, replacement);
                        return true;
                    }
                    *skip -= 1;
                }
                if list[index].simplify(skip) {
                    return true;
                }
            }
        }
        false
    }
}

impl Kernel {
    /// Simplifies it for as long as `still_fails`.
    pub fn shrink(&mut self, mut still_fails: impl FnMut(&Self) -> io::Result<bool>) -> io::Result<()> {
        let mut progress = true;
        while std::mem::take(&mut progress) {
            let mut edit = 0;
            while let Some(smaller) = self.simplified(edit) {
                if smaller.to_string() == self.to_string() || still_fails(&smaller)? {
                    (*self, progress) = (smaller, true);
                } else {
                    edit += 1;
                }
            }
        }
        Ok(())
    }

    fn simplified(&self, mut skip: usize) -> Option<Self> {
        let mut smaller = self.clone();
        smaller
            .functions
            .iter_mut()
            .rev()
            .any(|function| function.body.simplify(&mut skip))
            .then_some(smaller)
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        for function in self.functions.iter().rev() {
            if text.is_empty() || text.contains(&function.name) {
                text = format!("\n{function}{text}");
            }
        }
        write!(f, "{}\n{}{text}", self.setup, self.header)
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.body.text();
        for (name, definition) in self.definitions.iter().rev() {
            if text.contains(name) {
                text.insert_str(0, definition);
            }
        }
        f.write_str(&self.head)?;
        for line in text.split_inclusive([';', ':']).map(str::trim).filter(|line| !line.is_empty()) {
            if !line.ends_with(':') {
                f.write_char('\t')?;
            }
            writeln!(f, "{line}")?;
        }
        f.write_str("}\n")
    }
}
