//! Reads response files (`@FILE`) as GCC and Clang do.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// The arguments that this one stands for. What cannot be read stays, for the compiler to explain.
pub fn expand(argument: &OsString) -> Vec<OsString> {
    expand_within(argument, &[])
}

/// `open` are the files that led here, which a circle would name again.
fn expand_within(argument: &OsString, open: &[PathBuf]) -> Vec<OsString> {
    // To read a pipe would leave nothing for the compiler.
    if let Some(name) = argument.as_bytes().strip_prefix(b"@")
        && let path = Path::new(OsStr::from_bytes(name))
        && path.is_file()
        && !open.iter().any(|it| it == path)
        && let Ok(text) = fs::read(path)
    {
        let open = [open, &[path.to_owned()]].concat();
        return split(&text).iter().flat_map(|word| expand_within(word, &open)).collect();
    }
    vec![argument.clone()]
}

/// Unlike in a shell, a backslash escapes within either kind of quotes.
fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        if quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.extend(bytes.next()),
            b'\'' | b'"' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => word.push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}
