//! PTX that a host file holds as a string, as programs do that use the driver's API.

use crate::source::sniff::{after_comments, kernel_definitions};
use memchr::memmem;

const VERSION: &[u8] = b".version";

#[derive(Default)]
pub struct Found<'a> {
    pub modules: Vec<&'a [u8]>,
    /// Whether some kernel is in no module, as where a program joins its PTX from pieces.
    pub has_stray_kernel: bool,
}

impl<'a> Found<'a> {
    /// A module goes from its header to a NUL, the next header or the end of `data`.
    pub fn search(&mut self, data: &'a [u8]) {
        const SHORTEST_KERNEL: usize = ".entry k{".len();
        for string in data.split(|&byte| byte == 0).filter(|string| string.len() >= SHORTEST_KERNEL) {
            let mut headers =
                memmem::find_iter(string, VERSION).filter(|&at| is_header(&string[at..])).peekable();
            let before = &string[..headers.peek().copied().unwrap_or(string.len())];
            self.has_stray_kernel |= kernel_definitions(before).next().is_some();
            while let Some(start) = headers.next() {
                let text = &string[start..headers.peek().copied().unwrap_or(string.len())];
                if [&b".entry"[..], b".func", b".global", b".const"]
                    .iter()
                    .any(|it| memmem::find(text, it).is_some())
                {
                    self.modules.push(text);
                }
            }
        }
    }
}

/// Whether `.version` is followed by a number and `.target`.
fn is_header(text: &[u8]) -> bool {
    /// Keeps the search linear.
    const LONGEST_HEADER: usize = 4096;
    let number = text[VERSION.len()..text.len().min(LONGEST_HEADER)].trim_ascii_start();
    let length = number.iter().take_while(|&&byte| byte.is_ascii_digit() || byte == b'.').count();
    length > 0 && after_comments(&number[length..]).starts_with(b".target")
}
