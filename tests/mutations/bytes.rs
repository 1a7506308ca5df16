//! Damage such as files suffer, with no regard for their format.

use crate::rng::Rng;

pub fn mutate(mut bytes: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    for _ in 0..rng.within(1..=6) {
        // Headers are short and come first.
        let reach = if rng.one_in(3) { bytes.len().min(128) } else { bytes.len() };
        let at = rng.below(reach as u32 + 1) as usize;
        let range = at..bytes.len().min(at + rng.within(1..=40) as usize);
        let (range, replacement) = match rng.below(8) {
            0 => (at..bytes.len(), Vec::new()),
            1 => (range, Vec::new()),
            2 => (at..at, bytes[range].repeat(rng.within(1..=20) as usize)),
            3 => (at..at, rng.pick(&["\"", "\\", "/*", "{", "}", "(", ";", "\0", "\r", "é"]).into()),
            4 | 5 => (at & !3..bytes.len().min((at & !3) + 4), rng.word().to_le_bytes().into()),
            _ => (at..bytes.len().min(at + 1), vec![rng.bits() as u8]),
        };
        bytes.splice(range, replacement);
    }
    bytes
}
