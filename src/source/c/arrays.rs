//! Files as lists of numbers, which `bin2c`, `xxd -i` and CMake scripts write.

use super::lexer::{Lexer, Token};
use super::{Incomplete, PREPROCESS};
use std::iter::Peekable;

#[derive(Clone, Debug)]
pub struct Array {
    /// `xxd -i` writes a bare list, with no name, when it reads a pipe.
    pub name: Option<String>,
    pub bytes: Vec<u8>,
}

/// The arrays whose bytes are wanted.
pub fn arrays(file: &str, is_wanted: impl Fn(&[u8]) -> bool) -> Result<Vec<Array>, Incomplete> {
    let mut arrays = Vec::new();
    let mut tokens = Lexer::new(file).peekable();
    let (mut last_word, mut name) = (None, None);
    let mut after_brace = false;
    loop {
        let bytes = list(&mut tokens);
        let next = tokens.next();
        if is_wanted(&bytes) {
            match next {
                Some((_, Token::Other('}'))) if after_brace => {}
                None if !after_brace => {}
                Some((offset, _)) => {
                    let message = "this array of GPU code holds more than plain numbers";
                    return Err(Incomplete { offset, message, help: PREPROCESS });
                }
                None => {
                    let message = "the file ends within an array of GPU code";
                    return Err(Incomplete { offset: file.len(), message, help: "generate the file again" });
                }
            }
            arrays.push(Array { name: name.map(str::to_owned), bytes });
        }
        after_brace = matches!(next, Some((_, Token::Other('{'))));
        match next {
            Some((_, Token::Word(word))) => last_word = Some(word),
            Some((_, Token::Other('['))) => name = last_word,
            Some((_, Token::Other(';'))) => name = None,
            Some(_) => {}
            None => return Ok(arrays),
        }
    }
}

/// Reads numbers with commas between them, if any are next, as little-endian elements.
fn list(tokens: &mut Peekable<Lexer>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut element_size = None;
    loop {
        let is_negative = tokens.next_if(|(_, token)| matches!(token, Token::Other('-'))).is_some();
        let Some((_, Token::Word(word))) = tokens.peek() else { return bytes };
        let Some((value, size)) = number(word) else { return bytes };
        // `bin2c --type` writes wider elements, each with all of its digits.
        let size = *element_size.get_or_insert(size);
        if value.checked_shr(8 * size as u32).is_some_and(|excess| excess != 0) {
            return bytes;
        }
        let value = if is_negative { value.wrapping_neg() } else { value };
        bytes.extend(&value.to_le_bytes()[..size]);
        tokens.next();
        if tokens.next_if(|(_, token)| matches!(token, Token::Other(','))).is_none() {
            return bytes;
        }
    }
}

/// The value, and the bytes that its spelling suggests.
fn number(word: &str) -> Option<(u64, usize)> {
    let word = word.trim_end_matches(['u', 'U', 'l', 'L']);
    match word.strip_prefix("0x").or(word.strip_prefix("0X")) {
        Some(digits) => {
            let size = digits.len().div_ceil(2).next_power_of_two().min(size_of::<u64>());
            Some((u64::from_str_radix(digits, 16).ok()?, size))
        }
        None => Some((u64::from_str_radix(word, if word.starts_with('0') { 8 } else { 10 }).ok()?, 1)),
    }
}
