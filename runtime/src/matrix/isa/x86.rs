//! AVX2 with FMA and F16C, and AVX-512.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{InnerLoop, Isa, Line, TF32_BITS, TF32_HALF_STEP, TF32_NAN, Tile, TileOps, Vectors, avx2_loop};

#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

#[derive(Clone, Copy, Debug)]
pub struct Avx512(Avx2);

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c")
            && is_x86_feature_detected!("popcnt");
        found.then_some(Self(()))
    }
}

impl Avx512 {
    pub fn detect() -> Option<Self> {
        Avx2::detect()
            .filter(|_| is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw"))
            .map(Self)
    }
}

impl Isa for Avx2 {
    type Tiles = Self;

    const INNER_LOOP: Option<InnerLoop> = Some(avx2_loop::accumulate);

    #[inline(always)]
    fn enter(self, routine: impl FnOnce()) {
        #[target_feature(enable = "avx2,fma,f16c,popcnt")]
        fn run(routine: impl FnOnce()) {
            routine();
            // Generated code has legacy SSE instructions, which dirty upper halves would slow down.
            _mm256_zeroupper();
        }
        // SAFETY: `self` proves the features.
        unsafe { run(routine) }
    }

    #[inline(always)]
    fn tiles(self) -> Self {
        self
    }
}

impl Isa for Avx512 {
    type Tiles = Avx2;

    #[inline(always)]
    fn enter(self, routine: impl FnOnce()) {
        #[target_feature(enable = "avx512f,avx512bw,avx2,fma,f16c,popcnt")]
        fn run(routine: impl FnOnce()) {
            routine();
            _mm256_zeroupper();
        }
        // SAFETY: `self` proves the features.
        unsafe { run(routine) }
    }

    #[inline(always)]
    fn tiles(self) -> Avx2 {
        self.0
    }
}

impl Vectors for Avx2 {
    type Vector = __m256;

    const LANES: usize = 8;
    const SUMS: usize = 8;

    #[inline(always)]
    fn load(self, floats: &[f32], index: usize) -> __m256 {
        // SAFETY: `self` proves the features, and the chunk is a whole vector.
        unsafe { _mm256_loadu_ps(floats.as_chunks::<8>().0[index].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, floats: &mut [f32], index: usize, vector: __m256) {
        // SAFETY: `self` proves the features, and the chunk is a whole vector.
        unsafe { _mm256_storeu_ps(floats.as_chunks_mut::<8>().0[index].as_mut_ptr(), vector) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m256 {
        // SAFETY: `self` proves the features.
        unsafe { _mm256_set1_ps(value) }
    }

    #[inline(always)]
    fn multiply_add(self, a: __m256, b: __m256, c: __m256) -> __m256 {
        // SAFETY: `self` proves the features.
        unsafe { _mm256_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    fn multiply_add_pairs(self, a: __m256, b: __m256, c: __m256) -> __m256 {
        // SAFETY: `self` proves the features.
        unsafe {
            let sums = _mm256_madd_epi16(_mm256_castps_si256(a), _mm256_castps_si256(b));
            _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(c), sums))
        }
    }
}

impl Vectors for Avx512 {
    type Vector = __m512;

    const LANES: usize = 16;
    const SUMS: usize = 8;

    #[inline(always)]
    fn load(self, floats: &[f32], index: usize) -> __m512 {
        // SAFETY: `self` proves the features, and the chunk is a whole vector.
        unsafe { _mm512_loadu_ps(floats.as_chunks::<16>().0[index].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, floats: &mut [f32], index: usize, vector: __m512) {
        // SAFETY: `self` proves the features, and the chunk is a whole vector.
        unsafe { _mm512_storeu_ps(floats.as_chunks_mut::<16>().0[index].as_mut_ptr(), vector) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn multiply_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    fn multiply_add_pairs(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        // SAFETY: `self` proves the features.
        unsafe {
            let sums = _mm512_madd_epi16(_mm512_castps_si512(a), _mm512_castps_si512(b));
            _mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(c), sums))
        }
    }
}

impl TileOps for Avx2 {
    #[inline(always)]
    fn split_rows(self, upper: &[f32; 8], lower: &[f32; 8]) -> [[f32; 8]; 2] {
        let (upper, lower) = (self.load(upper, 0), self.load(lower, 0));
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe {
            let halves =
                [_mm256_permute2f128_ps::<0x20>(upper, lower), _mm256_permute2f128_ps::<0x31>(upper, lower)];
            transmute::<[__m256; 2], [[f32; 8]; 2]>(halves)
        }
    }

    #[inline(always)]
    fn interleave_bytes(self, even: [u8; 8], odd: [u8; 8]) -> Line {
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe {
            let (even, odd) =
                (_mm_cvtsi64_si128(i64::from_le_bytes(even)), _mm_cvtsi64_si128(i64::from_le_bytes(odd)));
            transmute::<__m128i, Line>(_mm_unpacklo_epi8(even, odd))
        }
    }

    #[inline(always)]
    fn widen_bfloats(self, line: Line) -> [f32; 8] {
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe {
            let words = _mm256_cvtepu16_epi32(transmute::<Line, __m128i>(line));
            transmute::<__m256i, [f32; 8]>(_mm256_slli_epi32::<16>(words))
        }
    }

    #[inline(always)]
    fn widen_tf32(self, line: Line) -> [f32; 4] {
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe {
            let kept = _mm_and_si128(transmute::<Line, __m128i>(line), _mm_set1_epi32(TF32_BITS as i32));
            transmute::<__m128i, [f32; 4]>(kept)
        }
    }

    #[inline(always)]
    fn round_to_tf32(self, line: Line) -> [f32; 4] {
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe {
            let floats = transmute::<Line, __m128>(line);
            let raised = _mm_add_epi32(_mm_castps_si128(floats), _mm_set1_epi32(TF32_HALF_STEP as i32));
            let (nan, is_nan) = (_mm_set1_ps(f32::from_bits(TF32_NAN)), _mm_cmpunord_ps(floats, floats));
            self.widen_tf32(transmute::<__m128, Line>(_mm_blendv_ps(_mm_castsi128_ps(raised), nan, is_nan)))
        }
    }

    #[inline(always)]
    fn widen_to_pairs<const SIGNED: bool>(self, line: Line) -> [f32; 8] {
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe {
            let bytes = transmute::<Line, __m128i>(line);
            transmute::<__m256i, [f32; 8]>(if SIGNED {
                _mm256_cvtepi8_epi16(bytes)
            } else {
                _mm256_cvtepu8_epi16(bytes)
            })
        }
    }

    #[inline(always)]
    fn widen_halves(self, line: Line) -> [f32; 8] {
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe { transmute::<__m256, [f32; 8]>(_mm256_cvtph_ps(transmute::<Line, __m128i>(line))) }
    }

    #[inline(always)]
    fn narrow_halves(self, floats: [f32; 8]) -> Line {
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe {
            transmute::<__m128i, Line>(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.load(&floats, 0)))
        }
    }

    #[inline(always)]
    fn transpose_halves(self, lines: [Line; 8]) -> Tile {
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe {
            let mut lines = transmute::<[Line; 8], [__m128i; 8]>(lines);
            // Each round rotates the six bits of an element's index by one. Wider vectors would take fewer shuffles,
            // but slow ones across their halves.
            for _ in 0..3 {
                let old = lines;
                for i in 0..4 {
                    lines[2 * i] = _mm_unpacklo_epi16(old[i], old[i + 4]);
                    lines[2 * i + 1] = _mm_unpackhi_epi16(old[i], old[i + 4]);
                }
            }
            transmute::<[__m128i; 8], Tile>(lines)
        }
    }

    #[inline(always)]
    fn transpose_doubles(self, lines: [[u64; 4]; 4]) -> [[u64; 4]; 4] {
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe {
            let [l0, l1, l2, l3] = transmute::<[[u64; 4]; 4], [__m256i; 4]>(lines);
            let (even01, odd01) = (_mm256_unpacklo_epi64(l0, l1), _mm256_unpackhi_epi64(l0, l1));
            let (even23, odd23) = (_mm256_unpacklo_epi64(l2, l3), _mm256_unpackhi_epi64(l2, l3));
            transmute::<[__m256i; 4], [[u64; 4]; 4]>([
                _mm256_permute2x128_si256::<0x20>(even01, even23),
                _mm256_permute2x128_si256::<0x20>(odd01, odd23),
                _mm256_permute2x128_si256::<0x31>(even01, even23),
                _mm256_permute2x128_si256::<0x31>(odd01, odd23),
            ])
        }
    }

    #[inline(always)]
    fn columns_to_rows(self, columns: [[f32; 4]; 8]) -> [[f32; 8]; 4] {
        // SAFETY: `self` proves the features, and the types are plain bits.
        unsafe {
            let [v0, v1, v2, v3] = transmute::<[[f32; 4]; 8], [__m256i; 4]>(columns);
            let (upper01, lower01) = (_mm256_unpacklo_epi32(v0, v1), _mm256_unpackhi_epi32(v0, v1));
            let (upper23, lower23) = (_mm256_unpacklo_epi32(v2, v3), _mm256_unpackhi_epi32(v2, v3));
            transmute::<[__m256i; 4], [[f32; 8]; 4]>([
                _mm256_unpacklo_epi64(upper01, upper23),
                _mm256_unpackhi_epi64(upper01, upper23),
                _mm256_unpacklo_epi64(lower01, lower23),
                _mm256_unpackhi_epi64(lower01, lower23),
            ])
        }
    }
}
