//! Global memory for the kernels of tests.

use std::ops::Range;

const ALIGN: usize = 256;
pub const MARGIN: usize = 4096;
const CANARY: u8 = 0xa5;

/// Bytes that are aligned as CUDA's are, between margins that show a stray store.
pub struct Buffer {
    storage: Vec<u8>,
    contents: Range<usize>,
    /// Where a copy with the margins starts in another process.
    pub copy: Option<u64>,
}

impl Buffer {
    pub fn new(bytes: &[u8]) -> Self {
        let mut storage = vec![CANARY; bytes.len() + 2 * MARGIN + ALIGN];
        let start = MARGIN + storage.as_ptr().align_offset(ALIGN);
        let contents = start..start + bytes.len();
        storage[contents.clone()].copy_from_slice(bytes);
        Self { storage, contents, copy: None }
    }

    pub fn address(&mut self) -> u64 {
        self.storage.as_mut_ptr() as u64 + self.contents.start as u64
    }

    pub fn contents(&self) -> &[u8] {
        &self.storage[self.contents.clone()]
    }

    pub fn with_margins(&mut self) -> &mut [u8] {
        &mut self.storage[self.contents.start - MARGIN..self.contents.end + MARGIN]
    }

    pub fn is_intact(&self) -> bool {
        let margins = [&self.storage[..self.contents.start], &self.storage[self.contents.end..]];
        margins.iter().all(|margin| margin.iter().all(|&byte| byte == CANARY))
    }
}
