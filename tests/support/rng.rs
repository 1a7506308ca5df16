//! SplitMix64. A seed must give the same kernel whatever the versions of the dependencies.

use std::ops::RangeInclusive;

pub struct Rng(pub u64);

impl Rng {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    }

    pub fn below(&mut self, bound: u32) -> u32 {
        (self.bits() % u64::from(bound)) as u32
    }

    pub fn within(&mut self, range: RangeInclusive<u32>) -> u32 {
        range.start() + self.below(range.end() - range.start() + 1)
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize].clone()
    }

    /// Often small, or close to where some width wraps.
    pub fn word(&mut self) -> u32 {
        match self.below(4) {
            0 => self.below(8),
            1 => self
                .pick(&[0, 32, 1 << 8, 1 << 15, 1 << 16, 1u32 << 31])
                .wrapping_add(2)
                .wrapping_sub(self.below(12)),
            _ => self.bits() as u32,
        }
    }
}
