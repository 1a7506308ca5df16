//! Tells PTX from other bytes without parsing it.

use memchr::memmem;

/// What follows the white space and comments at the start of `text`. An unclosed comment stays.
pub fn skip_comments(text: &str) -> &str {
    &text[text.len() - after_comments(text.as_bytes()).len()..]
}

pub fn after_comments(mut bytes: &[u8]) -> &[u8] {
    loop {
        bytes = bytes.trim_ascii_start();
        if bytes.starts_with(b"//") {
            bytes = &bytes[memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())..];
        } else if let Some(inside) = bytes.strip_prefix(b"/*")
            && let Some(end) = memmem::find(inside, b"*/")
        {
            bytes = &inside[end + 2..];
        } else {
            return bytes;
        }
    }
}

/// What follows the byte-order mark and the comments of a file.
pub fn first_statement(bytes: &[u8]) -> &[u8] {
    after_comments(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}

pub fn starts_as_module(bytes: &[u8]) -> bool {
    first_statement(bytes).starts_with(b".version")
}

/// The offset of each `.entry` that a name and its parameters or body follow.
pub fn kernel_definitions(bytes: &[u8]) -> impl Iterator<Item = usize> {
    const ENTRY: &[u8] = b".entry";
    memmem::find_iter(bytes, ENTRY).filter(|&start| {
        let after = &bytes[start + ENTRY.len()..];
        let name = after.trim_ascii_start();
        let length =
            name.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(byte)).count();
        let is_followed = matches!(name[length..].trim_ascii_start().first(), Some(b'(' | b'{' | b'.'));
        name.len() < after.len() && length > 0 && is_followed
    })
}
