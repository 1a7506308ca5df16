//! Text for people, in which nothing from the input can act on a terminal.

use std::ffi::OsStr;
use std::fmt::Write;

/// A path or a word of the command line, on one line. Control characters and bytes that are not UTF-8 are
/// spelled as escapes.
pub fn shown(word: impl AsRef<OsStr>) -> String {
    let mut text = String::new();
    for chunk in word.as_ref().as_encoded_bytes().utf8_chunks() {
        text += &escaped(chunk.valid(), &[]);
        for byte in chunk.invalid() {
            write!(text, "\\x{byte:02x}").expect("a string takes any text");
        }
    }
    text
}

/// Lines of text, with every other control character spelled as an escape.
pub fn harmless(text: &str) -> String {
    escaped(text, &['\n', '\t'])
}

/// "1 kernel", "2 kernels".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn escaped(text: &str, kept: &[char]) -> String {
    let mut result = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (character.is_control() || reorders_text) && !kept.contains(&character) {
            result.extend(character.escape_default());
        } else {
            result.push(character);
        }
    }
    result
}
