//! The string literals of a C or C++ file, which is how many programs ship their PTX.

use super::skip_comments;
use std::ops::Range;

/// The value of a run of adjacent string literals.
#[derive(Debug, Default)]
pub struct Literal {
    pub text: String,
    /// For each piece of `text`, where it starts there and where it starts in the file.
    pieces: Vec<(usize, usize)>,
}

impl Literal {
    /// The bytes of the file that spell a range of `text`.
    pub fn origin(&self, range: Range<usize>) -> Range<usize> {
        let in_file = |offset: usize| {
            let piece = self.pieces.partition_point(|&(start, _)| start <= offset) - 1;
            let (start, file_start) = self.pieces[piece];
            file_start + (offset - start)
        };
        let start = in_file(range.start);
        start..if range.is_empty() { start } else { in_file(range.end - 1) + 1 }
    }

    fn push(&mut self, piece: &str, file_offset: usize) {
        self.pieces.push((self.text.len(), file_offset));
        self.text.push_str(piece);
    }
}

pub fn literals(file: &str) -> Vec<Literal> {
    let mut reader = Reader { file, rest: file };
    let mut found = Vec::new();
    let mut current = Literal::default();
    loop {
        reader.rest = skip_comments(reader.rest);
        if reader.eat("R\"") {
            reader.raw_string(&mut current);
        } else if reader.eat("\"") {
            reader.string(&mut current);
        } else if !reader.eat("\\") {
            if !current.pieces.is_empty() {
                current.text.truncate(current.text.trim_end_matches('\0').len());
                found.push(std::mem::take(&mut current));
            }
            let unclosed_comment = reader.rest.starts_with("/*");
            if unclosed_comment || !(reader.eat("'\"'") || reader.next().is_some()) {
                return found;
            }
        }
    }
}

struct Reader<'a> {
    file: &'a str,
    rest: &'a str,
}

impl<'a> Reader<'a> {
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
