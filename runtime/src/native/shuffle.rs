//! Which lane a shuffle reads, and a fast way to shuffle full warps by constants.

use super::frame::{CutRef, Frames, Lanes, for_lanes, predicate};
use super::threads::bits;
use crate::abi::{CutKind, Operand, OperandKind, WARP_SIZE};

const LANE_BITS: u32 = WARP_SIZE - 1;

/// Where each lane gets its value from.
pub struct Route {
    sources: Lanes,
    pub in_range: Lanes,
}

impl Route {
    /// The route of a shuffle with the operands `b` and `c`.
    #[inline(always)]
    pub fn new(kind: CutKind, b: &Lanes, c: &Lanes) -> Self {
        match kind {
            CutKind::ShuffleUp => Self::by(b, c, |lane, b, _| lane - b, |source, limit| source >= limit),
            CutKind::ShuffleDown => Self::by(b, c, |lane, b, _| lane + b, |source, limit| source <= limit),
            CutKind::ShuffleButterfly => {
                Self::by(b, c, |lane, b, _| lane ^ b, |source, limit| source <= limit)
            }
            _ => Self::by(
                b,
                c,
                |lane, b, segment| lane & segment | b & !segment,
                |source, limit| source <= limit,
            ),
        }
    }

    #[inline(always)]
    fn by(
        b: &Lanes,
        c: &Lanes,
        source: impl Fn(i32, i32, i32) -> i32,
        is_in_range: impl Fn(i32, i32) -> bool,
    ) -> Self {
        let mut route = Self { sources: [0; _], in_range: [0; _] };
        for index in 0..b.len() {
            let field = |bits: u32| (bits & LANE_BITS) as i32;
            let (lane, clamp, segment) = (index as i32, field(c[index]), field(c[index] >> 8));
            let source = source(lane, field(b[index]), segment);
            let in_range = is_in_range(source, lane & segment | clamp & !segment);
            route.sources[index] = if in_range { source } else { lane } as u32;
            route.in_range[index] = predicate(in_range);
        }
        route
    }

    #[inline(always)]
    pub fn follow(&self, values: &Lanes) -> Lanes {
        for_lanes(|lane| values[(self.sources[lane] & LANE_BITS) as usize])
    }
}

/// A shuffle of a slot, by constants.
pub struct FixedShuffle {
    value: Operand,
    results: [Operand; 2],
    route: Route,
    #[cfg(target_arch = "x86_64")]
    permutes: Option<avx2::Permutes>,
}

impl FixedShuffle {
    #[inline]
    pub fn suits(site: CutRef<'_>) -> bool {
        use CutKind::{ShuffleButterfly, ShuffleDown, ShuffleIndex, ShuffleUp};
        matches!(site.cut.kind, ShuffleUp | ShuffleDown | ShuffleButterfly | ShuffleIndex)
            && [site.operand(1), site.result(0)].iter().all(|operand| operand.kind == OperandKind::Slot32)
            && site.constant(2).and(site.constant(3)).is_some()
    }

    /// Plans a cut that [suits](Self::suits).
    pub fn new(site: CutRef<'_>) -> Self {
        let [b, c] = [2, 3].map(|index| [site.operand(index).value as u32; _]);
        let route = Route::new(site.cut.kind, &b, &c);
        Self {
            value: site.operand(1),
            results: [site.result(0), site.result(1)],
            #[cfg(target_arch = "x86_64")]
            permutes: avx2::Permutes::new(&route.sources),
            route,
        }
    }

    /// Shuffles every lane of each of `warps`.
    pub fn perform(&self, frames: Frames, warps: u32) {
        let [result, in_range] = self.results;
        if in_range.kind != OperandKind::None {
            for warp in bits(warps) {
                frames.of(warp).write(in_range, &self.route.in_range);
            }
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(permutes) = &self.permutes {
            // SAFETY: there are permutes only where the CPU has AVX2, and `suits` saw two 32-bit slots.
            return unsafe { permutes.perform(frames, warps, self.value, result) };
        }
        for frame in bits(warps).map(|warp| frames.of(warp)) {
            frame.write(result, &self.route.follow(&frame.read(self.value)));
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{
        __m256i, _mm256_blendv_epi8, _mm256_loadu_si256, _mm256_permutevar8x32_epi32, _mm256_storeu_si256,
    };

    use super::{Frames, Lanes, Operand, WARP_SIZE, bits, predicate};

    const WIDTH: usize = 8;

    /// A route by which each vector of the result draws on at most two vectors of the operand. The shuffles
    /// of reductions, scans and broadcasts are all like that.
    pub struct Permutes([Permute; WARP_SIZE as usize / WIDTH]);

    #[derive(Clone, Copy, Default)]
    struct Permute {
        vectors: [usize; 2],
        /// Only the low three bits count.
        sources: [u32; WIDTH],
        from_second: [u32; WIDTH],
    }

    impl Permutes {
        pub fn new(sources: &Lanes) -> Option<Self> {
            if !is_x86_feature_detected!("avx2") {
                return None;
            }
            let mut permutes = [Permute::default(); _];
            for (permute, &sources) in permutes.iter_mut().zip(sources.as_chunks().0) {
                let vectors = sources.map(|source| source as usize / WIDTH);
                let (first, second) = (*vectors.iter().min()?, *vectors.iter().max()?);
                if vectors.iter().any(|&vector| vector != first && vector != second) {
                    return None;
                }
                let from_second = vectors.map(|vector| predicate(vector == second));
                *permute = Permute { vectors: [first, second], sources, from_second };
            }
            Some(Self(permutes))
        }

        /// # Safety
        ///
        /// `value` and `result` are different 32-bit slots of the frames.
        #[target_feature(enable = "avx2")]
        pub unsafe fn perform(&self, frames: Frames, warps: u32, value: Operand, result: Operand) {
            for frame in bits(warps).map(|warp| frames.of(warp)) {
                let [value, result] = [value, result].map(|slot| frame.slot::<u32>(slot).cast::<__m256i>());
                for (index, permute) in self.0.iter().enumerate() {
                    // SAFETY: a slot has four vectors, and every source is one of its lanes.
                    unsafe {
                        let sources = _mm256_loadu_si256(permute.sources.as_ptr().cast());
                        let from_second = _mm256_loadu_si256(permute.from_second.as_ptr().cast());
                        let [first, second] = permute.vectors;
                        let first =
                            _mm256_permutevar8x32_epi32(_mm256_loadu_si256(value.add(first)), sources);
                        let second =
                            _mm256_permutevar8x32_epi32(_mm256_loadu_si256(value.add(second)), sources);
                        _mm256_storeu_si256(
                            result.add(index),
                            _mm256_blendv_epi8(first, second, from_second),
                        );
                    }
                }
            }
        }
    }
}
