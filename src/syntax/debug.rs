//! The debugging directives that say where instructions came from: `.file`, `.loc`, and the names that
//! `.loc` finds in `.debug_str`. They do not affect results, so what makes no sense is dropped.

use super::parser::{Cursor, Node, Rule, TakeNode};
use rustc_hash::FxHashMap;

#[derive(Debug, Default)]
pub struct DebugInfo<'a> {
    pub files: FxHashMap<u32, String>,
    /// Each `.loc` and, as `None`, each end of a function, with its [`Span`](crate::span::Span) offset.
    pub locations: Vec<(u32, Option<Location<'a>>)>,
    /// The bytes of `.debug_str`.
    strings: Vec<u8>,
    string_labels: FxHashMap<&'a str, usize>,
}

/// The number of a file, a line and a column.
pub type FileLineColumn = [u32; 3];

#[derive(Debug)]
pub struct Location<'a> {
    pub position: FileLineColumn,
    /// A label in `.debug_str`, and an offset from it.
    pub function: Option<(&'a str, u32)>,
    pub inlined_at: Option<FileLineColumn>,
}

const STRINGS: &str = ".debug_str";

impl<'a> DebugInfo<'a> {
    pub fn string(&self, (label, offset): (&str, u32)) -> Option<String> {
        let start = if label == STRINGS { 0 } else { *self.string_labels.get(label)? };
        let bytes = self.strings.get(start + offset as usize..)?.split(|&byte| byte == 0).next()?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    }

    fn add_strings(&mut self, section: &'a str) {
        let lines = section.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code));
        for word in lines.flat_map(|line| line.split([' ', '\t', ','])) {
            match word.strip_suffix(':') {
                Some(label) => _ = self.string_labels.insert(label, self.strings.len()),
                None => self.strings.extend(word.parse::<u8>()),
            }
        }
    }
}

impl<'a> Cursor<'a> {
    pub(super) fn annotation(&mut self, annotation: Node<'a>) {
        let Some(node) = annotation.into_inner().next() else { return };
        let (start, rule, text) = (self.span(&node).start, node.as_rule(), node.as_str());
        let mut children = node.into_inner();
        match rule {
            Rule::location if text.starts_with(".loc_intermediate") => {}
            Rule::location => self.debug.locations.push((start, self.location(children))),
            Rule::file => {
                let number = self.number(children.take_next());
                let parts = children.filter(|child| child.as_rule() == Rule::string);
                let path = parts.map(|part| unquoted(part.as_str())).collect::<Vec<_>>().join("/");
                self.debug.files.extend(number.map(|number| (number, path)));
            }
            Rule::section if children.take_next().as_str() == STRINGS => {
                self.debug.add_strings(children.take_next().as_str());
            }
            _ => {}
        }
    }

    fn location(&self, mut nodes: impl Iterator<Item = Node<'a>>) -> Option<Location<'a>> {
        let position = |node: Node<'a>| {
            let mut numbers = node.into_inner().map(|number| self.number(number));
            Some([numbers.next()??, numbers.next()??, numbers.next()??])
        };
        let mut location = Location { position: position(nodes.next()?)?, function: None, inlined_at: None };
        for node in nodes {
            if node.as_rule() == Rule::position {
                location.inlined_at = position(node);
            } else {
                let mut parts = node.into_inner();
                let label = parts.take_next().as_str();
                location.function = Some((label, parts.next().map_or(Some(0), |it| self.number(it))?));
            }
        }
        Some(location)
    }

    fn number(&self, node: Node<'a>) -> Option<u32> {
        self.natural(node).ok()?.try_into().ok()
    }
}

/// Compilers double the backslashes of Windows paths, and write bytes that are not ASCII in octal.
fn unquoted(string: &str) -> String {
    let (mut rest, mut bytes) = (&string.as_bytes()[1..string.len() - 1], Vec::new());
    loop {
        let (byte, length) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ([high, middle, low].into_iter().fold(0, |value, digit| value * 8 + (digit - b'0')), 4)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
