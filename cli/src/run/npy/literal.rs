//! The Python literals of which a `.npy` header is made.

/// Far deeper than any real record's fields nest.
const MAX_DEPTH: usize = 100;

#[derive(Debug, PartialEq)]
pub enum Literal<'a> {
    /// What stands between the quotes, with its escapes.
    Text(&'a str),
    Integer(u64),
    Boolean(bool),
    /// A list or a tuple.
    Sequence(Vec<Self>),
    Dictionary(Vec<(Self, Self)>),
}

impl<'a> Literal<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut parser = Parser { rest: text };
        parser.value(MAX_DEPTH).filter(|_| parser.rest.trim().is_empty())
    }

    /// The value of a dictionary's key.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Dictionary(entries) = self else { return None };
        entries.iter().rfind(|entry| entry.0 == Literal::Text(key)).map(|entry| &entry.1)
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Option<Literal<'a>> {
        let depth = depth.checked_sub(1)?;
        if self.skip("(") {
            self.items(")", |parser| parser.value(depth)).map(Literal::Sequence)
        } else if self.skip("[") {
            self.items("]", |parser| parser.value(depth)).map(Literal::Sequence)
        } else if self.skip("{") {
            let entry = |parser: &mut Self| {
                let key = parser.value(depth).filter(|_| parser.skip(":"))?;
                Some((key, parser.value(depth)?))
            };
            self.items("}", entry).map(Literal::Dictionary)
        } else if self.skip("True") {
            Some(Literal::Boolean(true))
        } else if self.skip("False") {
            Some(Literal::Boolean(false))
        } else if self.rest.starts_with(|first: char| first.is_ascii_digit()) {
            self.integer()
        } else {
            self.text()
        }
    }

    fn items<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.skip(end) {
            items.push(item(self)?);
            if !self.skip(",") {
                return self.skip(end).then_some(items);
            }
        }
        Some(items)
    }

    fn integer(&mut self) -> Option<Literal<'a>> {
        let digits;
        (digits, self.rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        // Python 2 marked long integers.
        self.skip("L");
        digits.parse().ok().map(Literal::Integer)
    }

    fn text(&mut self) -> Option<Literal<'a>> {
        // Python 2 marked Unicode strings.
        self.skip("u");
        let quote = self.rest.chars().next().filter(|first| matches!(first, '\'' | '"'))?;
        let body = &self.rest[1..];
        let mut is_escaped = false;
        let end = body.find(|character| {
            let ends = character == quote && !is_escaped;
            is_escaped = character == '\\' && !is_escaped;
            ends
        })?;
        self.rest = &body[end + 1..];
        Some(Literal::Text(&body[..end]))
    }

    /// Passes any spaces, and then `token` if it is there.
    fn skip(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).inspect(|rest| self.rest = rest).is_some()
    }
}
