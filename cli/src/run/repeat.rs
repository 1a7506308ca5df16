//! `--repeat`: launches that all start alike, and their times.

use crate::terminal::counted;
use std::time::Duration;

const PIECE: usize = 64 << 10;

/// What some memory held before the first launch.
pub struct Snapshot {
    /// `None` for zeros, which is all that most outputs and large variables hold.
    pieces: Vec<Option<Box<[u8]>>>,
}

impl Snapshot {
    pub fn of(memory: &[u8]) -> Self {
        let keep = |piece: &[u8]| (piece != zeros(piece)).then(|| piece.into());
        Self { pieces: memory.chunks(PIECE).map(keep).collect() }
    }

    /// Writes only what has changed, so that an input stays in the workers' caches.
    pub fn restore(&self, memory: &mut [u8]) {
        for (piece, kept) in memory.chunks_mut(PIECE).zip(&self.pieces) {
            let original = kept.as_deref().unwrap_or(zeros(piece));
            if piece != original {
                piece.copy_from_slice(original);
            }
        }
    }
}

fn zeros(like: &[u8]) -> &'static [u8] {
    static ZEROS: [u8; PIECE] = [0; PIECE];
    &ZEROS[..like.len()]
}

/// There is at least one launch.
pub fn summary(loading: Duration, mut launches: Vec<Duration>) -> String {
    launches.sort_unstable();
    let last = launches.len() - 1;
    let median = (launches[last / 2] + launches[last.div_ceil(2)]) / 2;
    let [loading, least, median, most] = [loading, launches[0], median, launches[last]]
        .map(|time| format!("{:.3} ms", time.as_secs_f64() * 1e3));
    let count = counted(launches.len(), "run");
    format!("compiled in {loading}\n{count}: median {median}, min {least}, max {most}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_summary_orders_the_times() {
        let times = [9000, 1000, 2000, 3001].map(Duration::from_micros).to_vec();
        assert_eq!(
            summary(Duration::from_millis(12), times[..3].to_vec()),
            "compiled in 12.000 ms\n3 runs: median 2.000 ms, min 1.000 ms, max 9.000 ms"
        );
        assert!(summary(Duration::ZERO, times).contains("4 runs: median 2.50"));
    }
}
