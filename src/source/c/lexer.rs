//! As much of C's tokens as it takes to find strings and arrays.

use std::ops::Range;

pub enum Token<'a> {
    /// Adjacent string literals, joined.
    String(Literal),
    /// A name or a number.
    Word(&'a str),
    /// The name after a `#`. The directive's own tokens follow, and then [`Token::EndOfDirective`].
    Directive(&'a str),
    EndOfDirective,
    Other(char),
}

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

/// Gives each token with its offset.
#[derive(Clone)]
pub struct Lexer<'a> {
    file: &'a str,
    rest: &'a str,
    in_directive: bool,
}

impl<'a> Iterator for Lexer<'a> {
    type Item = (usize, Token<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        self.skip_space();
        let offset = self.offset();
        let token = if let Some(literal) = self.literal() {
            Token::String(literal)
        } else if self.rest.starts_with(is_in_word) {
            Token::Word(self.word())
        } else if self.eat("'\"'") || self.eat("'\\\"'") || self.eat("'#'") {
            Token::Other('\'')
        } else {
            match self.character()? {
                '#' if !self.in_directive => {
                    self.in_directive = true;
                    self.skip_space();
                    Token::Directive(self.word())
                }
                '\n' => {
                    self.in_directive = false;
                    Token::EndOfDirective
                }
                other => Token::Other(other),
            }
        };
        Some((offset, token))
    }
}

impl<'a> Lexer<'a> {
    pub fn new(file: &'a str) -> Self {
        Self { file, rest: file.trim_start_matches('\u{feff}'), in_directive: false }
    }

    /// Passes white space and comments, but not the newline that ends a directive.
    fn skip_space(&mut self) {
        loop {
            let keeps_newline = self.in_directive;
            self.rest = self.rest.trim_start_matches(|c: char| {
                (c.is_whitespace() || c == '\0') && !(keeps_newline && c == '\n')
            });
            if self.eat("//") {
                self.take_until(self.rest.find(['\n', '\r']));
            } else if self.eat("/*") {
                self.take_until(self.rest.find("*/"));
                self.eat("*/");
            } else if self.eat("\\") {
                self.end_of_continued_line();
            } else {
                return;
            }
        }
    }

    /// Compilers allow blanks between a backslash and its newline. Returns whether there was one.
    fn end_of_continued_line(&mut self) -> bool {
        let Some(next_line) = self.rest.trim_start_matches([' ', '\t', '\r']).strip_prefix('\n') else {
            return false;
        };
        self.rest = next_line;
        true
    }

    fn word(&mut self) -> &'a str {
        self.take_until(self.rest.find(|c| !is_in_word(c)))
    }

    fn literal(&mut self) -> Option<Literal> {
        let mut literal = Literal::default();
        loop {
            if self.eat("R\"") || self.eat("u8R\"") {
                self.raw_string(&mut literal);
            } else if self.eat("\"") || self.eat("u8\"") {
                self.string(&mut literal);
            } else if literal.pieces.is_empty() {
                return None;
            } else {
                literal.text.truncate(literal.text.trim_end_matches('\0').len());
                return Some(literal);
            }
            // C++'s suffixes for `std::string` and `std::string_view`.
            let mut after_suffix = self.clone();
            if matches!(after_suffix.word(), "s" | "sv") {
                *self = after_suffix;
            }
            self.skip_space();
        }
    }

    /// Reads `delimiter(...)delimiter"`.
    fn raw_string(&mut self, literal: &mut Literal) {
        let delimiter = self.take_until(self.rest.find('('));
        let end = format!("){delimiter}\"");
        self.eat("(");
        let offset = self.offset();
        literal.push(self.take_until(self.rest.find(&end)), offset);
        self.eat(&end);
    }

    /// Reads up to the closing quote, or to the end of the line if there is none.
    fn string(&mut self, literal: &mut Literal) {
        loop {
            let offset = self.offset();
            literal.push(self.take_until(self.rest.find(['"', '\\', '\n'])), offset);
            let offset = self.offset();
            if !self.eat("\\") {
                self.eat("\"");
                return;
            }
            if let Some(escaped) = self.escape() {
                literal.push(escaped.encode_utf8(&mut [0; 4]), offset);
            }
        }
    }

    /// What the escape after a backslash stands for: nothing if it continues the line.
    fn escape(&mut self) -> Option<char> {
        if self.end_of_continued_line() {
            return None;
        }
        let (radix, most_digits) = if self.eat("x") { (16, 2) } else { (8, 3) };
        let digits = self.rest.chars().take(most_digits).take_while(|c| c.is_digit(radix)).count();
        if digits > 0 {
            return u8::from_str_radix(self.take_until(Some(digits)), radix).ok().map(char::from);
        }
        self.character().map(|letter| match letter {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            'f' | 'v' => ' ',
            other => other,
        })
    }

    fn offset(&self) -> usize {
        self.file.len() - self.rest.len()
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    fn character(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    /// With no `end`, takes all that is left.
    fn take_until(&mut self, end: Option<usize>) -> &'a str {
        let (taken, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}
