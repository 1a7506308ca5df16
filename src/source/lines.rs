//! Finds the line and column of an offset, in time and memory that do not depend on the length of lines.

const STRIDE: usize = 128;

/// Counts from 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct LineColumn {
    pub line: u32,
    /// In characters.
    pub column: u32,
}

impl LineColumn {
    fn after(mut self, mut bytes: &[u8]) -> Self {
        if let Some(last) = memchr::memrchr(b'\n', bytes) {
            self = Self { line: self.line + memchr::memchr_iter(b'\n', bytes).count() as u32, column: 0 };
            bytes = &bytes[last + 1..];
        }
        let starts_character = |byte: &&u8| **byte & 0xc0 != 0x80;
        Self { column: self.column + bytes.iter().filter(starts_character).count() as u32, ..self }
    }
}

/// The position at each multiple of [`STRIDE`].
#[derive(Debug)]
pub struct Lines(Vec<LineColumn>);

impl Lines {
    pub fn new(text: &str, lines_before: u32) -> Self {
        let mut position = LineColumn { line: lines_before, column: 0 };
        let mut positions = vec![position];
        positions.extend(text.as_bytes().chunks_exact(STRIDE).map(|chunk| {
            position = position.after(chunk);
            position
        }));
        Self(positions)
    }

    pub fn position(&self, text: &str, offset: usize) -> LineColumn {
        self.0[offset / STRIDE].after(&text.as_bytes()[offset - offset % STRIDE..offset])
    }
}
