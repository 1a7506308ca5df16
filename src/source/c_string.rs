//! The string literals of a C or C++ file, which is how many programs ship their PTX.

use super::skip_comments;
use std::ops::Range;

/// The value of a run of adjacent string literals.
#[derive(Debug, Default)]
pub struct Literal {
    pub text: String,
    /// For each piece of `text`, where it starts there and where it starts in the file.
    pieces: Vec<(u32, u32)>,
}

impl Literal {
    /// The bytes of the file that spell a range of `text`.
    pub fn origin(&self, range: Range<usize>) -> Range<usize> {
        let in_file = |offset: usize| {
            let piece = self.pieces.partition_point(|&(start, _)| start as usize <= offset) - 1;
            let (start, file_start) = self.pieces[piece];
            file_start as usize + (offset - start as usize)
        };
        let start = in_file(range.start);
        start..if range.is_empty() { start } else { in_file(range.end - 1) + 1 }
    }

    fn push(&mut self, piece: &str, file_offset: usize) {
        // An empty piece matters only until the next one comes.
        self.pieces.pop_if(|(start, _)| *start as usize == self.text.len());
        self.pieces.push((self.text.len() as u32, file_offset as u32));
        self.text.push_str(piece);
    }
}

pub fn literals(file: &str) -> impl Iterator<Item = Literal> {
    let mut reader = Reader { file, rest: file };
    std::iter::from_fn(move || reader.literal())
}

struct Reader<'a> {
    file: &'a str,
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn literal(&mut self) -> Option<Literal> {
        let mut literal = Literal::default();
        loop {
            self.rest = skip_comments(self.rest);
            if self.eat("R\"") {
                self.raw_string(&mut literal);
            } else if self.eat("\"") {
                self.string(&mut literal);
            } else if self.eat("\\") {
                // A macro goes on in the next line.
            } else if !literal.pieces.is_empty() {
                literal.text.truncate(literal.text.trim_end_matches('\0').len());
                return Some(literal);
            } else if self.rest.starts_with("/*") || !(self.eat("'\"'") || self.next().is_some()) {
                return None;
            }
        }
    }

    fn offset(&self) -> usize {
        self.file.len() - self.rest.len()
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.take(next.len_utf8());
        Some(next)
    }

    /// Takes `length` bytes, or all that is left.
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length.min(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Reads `delimiter(...)delimiter"`.
    fn raw_string(&mut self, literal: &mut Literal) {
        let delimiter = self.take(self.rest.find('(').unwrap_or(usize::MAX));
        let end = format!("){delimiter}\"");
        self.eat("(");
        let offset = self.offset();
        literal.push(self.take(self.rest.find(&end).unwrap_or(usize::MAX)), offset);
        self.eat(&end);
    }

    /// Reads up to the closing quote, or to the end of the line if there is none.
    fn string(&mut self, literal: &mut Literal) {
        loop {
            let offset = self.offset();
            literal.push(self.take(self.rest.find(['"', '\\', '\n']).unwrap_or(usize::MAX)), offset);
            let offset = self.offset();
            if self.next() != Some('\\') {
                return;
            }
            if let Some(escaped) = self.escape() {
                literal.push(escaped.encode_utf8(&mut [0; 4]), offset);
            }
        }
    }

    /// What the escape after a backslash stands for: nothing if it continues the line.
    fn escape(&mut self) -> Option<char> {
        if self.eat("\n") || self.eat("\r\n") {
            return None;
        }
        let (radix, most_digits) = if self.eat("x") { (16, 2) } else { (8, 3) };
        let digits = self.rest.chars().take(most_digits).take_while(|c| c.is_digit(radix)).count();
        if digits > 0 {
            return u8::from_str_radix(self.take(digits), radix).ok().map(char::from);
        }
        self.next().map(|letter| match letter {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            'f' | 'v' => ' ',
            other => other,
        })
    }
}
