//! Finds where a module's functions and initializers lie, without parsing it, so that an excerpt can leave them out.
//!
//! The scan need only be right for valid PTX. It gives up on what it does not expect, and the module is then parsed.

use memchr::{memchr, memchr_iter, memchr2, memchr3, memmem, memrchr};
use std::ops::Range;

/// Past this column, the rest of a line that follows an omission is not kept in its place.
const MAX_INDENT: usize = 256;

/// A part of the text that an excerpt may leave out.
pub struct Piece {
    /// A function's includes the comments before it.
    pub bytes: Range<usize>,
    pub role: Role,
    newlines: u32,
    /// The column at which it ends.
    indent: usize,
}

#[derive(PartialEq, Eq)]
pub enum Role {
    /// A definition, a prototype or an alias.
    Function { name: String, is_kernel_body: bool, is_weak: bool },
    /// That of an array whose size does not depend on it.
    Initializer,
    /// A section of debugging information that nothing reads.
    Unread,
}

#[derive(Default)]
pub struct Scan {
    /// In order.
    pub pieces: Vec<Piece>,
    /// The 80 of `.target sm_80`.
    pub architecture: u32,
}

/// Some of a module's text, in which everything keeps its line and column.
#[derive(Default)]
pub struct Excerpt {
    pub text: Vec<u8>,
    /// From each of these offsets on, so many lines are missing in all.
    pub gaps: Vec<(usize, u32)>,
}

impl Scan {
    pub fn new(text: &[u8]) -> Option<Self> {
        let mut scanner = Scanner { text, at: 0, next_quote: 0, scan: Self::default() };
        scanner.module().map(|()| scanner.scan)
    }

    /// Reads nothing of what it leaves out. `keeps` takes the index of a piece.
    pub fn excerpt(&self, text: &[u8], keeps: impl Fn(usize) -> bool) -> Excerpt {
        let (mut excerpt, mut copied, mut missing) = (Excerpt::default(), 0, 0);
        let omitted = Vec::from_iter(
            self.pieces.iter().enumerate().filter(|(index, _)| !keeps(*index)).map(|(_, it)| it),
        );
        for run in omitted.chunk_by(|first, second| first.bytes.end == second.bytes.start) {
            let (last, newlines) = (&run[run.len() - 1], run.iter().map(|piece| piece.newlines).sum::<u32>());
            let bytes = run[0].bytes.start..last.bytes.end;
            excerpt.text.extend(&text[copied..bytes.start]);
            if newlines > 1 {
                // Compiled code holds the numbers of lines, so the text that it is cached by must depend on them.
                excerpt.text.extend(format!("\n// {newlines} lines\n").bytes());
                missing += newlines - 2;
                excerpt.gaps.push((excerpt.text.len(), missing));
            } else if newlines == 1 {
                excerpt.text.push(b'\n');
            }
            let indent = if newlines > 0 { last.indent } else { bytes.len() };
            excerpt.text.extend(std::iter::repeat_n(b' ', indent.min(MAX_INDENT)));
            copied = bytes.end;
        }
        excerpt.text.extend(&text[copied..]);
        excerpt
    }
}

/// Every word of the text that may be a name. Those in comments do no harm.
pub fn names(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| !is_name_byte(byte)).filter(|word| !word.is_empty())
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

fn is_linkage(token: &[u8]) -> bool {
    matches!(token, b".visible" | b".extern" | b".weak" | b".common")
}

struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
    /// The first quotation mark from `at` on, unless it is before `at`. They are too rare to look for each time.
    next_quote: usize,
    scan: Scan,
}

impl<'a> Scanner<'a> {
    fn module(&mut self) -> Option<()> {
        // The linkage that has just been read and its start, and whether this declaration depends on its initializer.
        let (mut linkage, mut needs_initializer) = (None::<(usize, &[u8])>, false);
        loop {
            let before = self.at;
            let Some(token) = self.token() else { return Some(()) };
            let (start, is_weak) =
                linkage.take().map_or((before, false), |(start, word)| (start, word == b".weak"));
            match token {
                b".entry" | b".func" | b".alias" => self.function(start, token == b".entry", is_weak)?,
                b".target" => {
                    let digits = self.token()?.iter().filter(|byte| byte.is_ascii_digit());
                    self.scan.architecture =
                        String::from_iter(digits.map(|&digit| char::from(digit))).parse().ok()?;
                }
                b".section" => {
                    let is_read = self.token()? == b".debug_str";
                    (self.token()? == b"{").then_some(())?;
                    self.skip_block()?;
                    if !is_read {
                        self.add(start, Role::Unread);
                    }
                }
                b"=" if self.peek()? == b"{" => {
                    self.token();
                    self.skip_block()?;
                    if !needs_initializer {
                        self.add(start, Role::Initializer);
                    }
                }
                b"[" => needs_initializer |= self.peek()? == b"]",
                b".texref" | b".surfref" => needs_initializer = true,
                b";" => needs_initializer = false,
                b"{" | b"}" | b"@" => return None,
                _ if is_linkage(token) => {
                    (linkage, needs_initializer) = (Some((start, token)), token == b".common")
                }
                _ => {}
            }
        }
    }

    /// Reads from after the word that starts a function to its end.
    fn function(&mut self, start: usize, is_kernel: bool, is_weak: bool) -> Option<()> {
        let (mut name, mut depth) = (None, 0_u32);
        let has_body = loop {
            match self.token()? {
                b"(" => depth += 1,
                b")" => depth = depth.checked_sub(1)?,
                _ if depth > 0 => {}
                b";" => break false,
                b"{" => break true,
                b".pragma" => while self.token()? != b";" {},
                // Old compilers leave out a prototype's semicolon.
                b".entry" | b".func" | b".global" | b".const" | b".shared" | b".local" | b".tex" => {
                    return None;
                }
                word if name.is_none() && is_name_byte(word[0]) => name = Some(word),
                _ => {}
            }
        };
        if has_body {
            let body = self.at;
            self.skip_block()?;
            (!declares_storage(&self.text[body - 1..self.at])).then_some(())?;
        }
        let name = str::from_utf8(name?).ok()?.to_owned();
        self.add(start, Role::Function { name, is_kernel_body: is_kernel && has_body, is_weak });
        Some(())
    }

    /// Adds the piece that ends here.
    fn add(&mut self, start: usize, role: Role) {
        let bytes = start..self.at;
        let newlines = memchr_iter(b'\n', &self.text[bytes.clone()]).count() as u32;
        let near = &self.text[self.at.saturating_sub(MAX_INDENT)..self.at];
        let indent = memrchr(b'\n', near).map_or(near.len(), |newline| near.len() - newline - 1);
        self.scan.pieces.push(Piece { bytes, role, newlines, indent });
    }

    /// Goes past the brace that closes the one just read.
    fn skip_block(&mut self) -> Option<()> {
        let mut depth = 1_usize;
        while depth > 0 {
            if self.next_quote < self.at {
                self.next_quote =
                    memchr(b'"', &self.text[self.at..]).map_or(self.text.len(), |it| self.at + it);
            }
            let mark = memchr3(b'{', b'}', b'/', &self.text[self.at..self.next_quote]);
            self.at = mark.map_or(self.next_quote, |offset| self.at + offset);
            match self.token()? {
                b"{" => depth += 1,
                b"}" => depth -= 1,
                _ => {}
            }
        }
        Some(())
    }

    fn peek(&mut self) -> Option<&'a [u8]> {
        let at = self.at;
        let token = self.token();
        self.at = at;
        token
    }

    /// The next word, string or mark.
    fn token(&mut self) -> Option<&'a [u8]> {
        loop {
            let rest = &self.text[self.at..];
            let line = || memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            let (length, is_token) = match rest {
                [] => return None,
                [b'/', b'/', ..] | [b'#', ..] => (line(), false),
                [b'/', b'*', inner @ ..] => {
                    (memmem::find(inner, b"*/").map_or(rest.len(), |end| end + 4), false)
                }
                [b'"', inner @ ..] => (memchr2(b'"', b'\n', inner).map_or(rest.len(), |end| end + 2), true),
                [first, tail @ ..] if *first == b'.' || is_name_byte(*first) => {
                    (1 + tail.iter().take_while(|&&byte| is_name_byte(byte)).count(), true)
                }
                [first, ..] => (1, !first.is_ascii_whitespace()),
            };
            self.at += length;
            if is_token {
                return Some(&rest[..length]);
            }
        }
    }
}

/// Whether a body may declare a `.global` or `.const` variable. Every kernel would have to share that, though only
/// some excerpts have it. As a modifier, the word follows a name or another modifier directly.
fn declares_storage(body: &[u8]) -> bool {
    [&b".global"[..], b".const"].into_iter().any(|space| {
        memmem::find_iter(body, space)
            .any(|at| !is_name_byte(body[at - 1]) || is_linkage(last_modifier(&body[..at])))
    })
}

fn last_modifier(text: &[u8]) -> &[u8] {
    let length = text.iter().rev().take_while(|&&byte| is_name_byte(byte)).count();
    &text[(text.len() - length).saturating_sub(1)..]
}
