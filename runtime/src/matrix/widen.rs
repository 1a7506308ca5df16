//! Converts multiplicands to *words*: to `f32`, which holds all of them exactly, and every sum of the integers too; or
//! to [pairs](Multiplicand::is_paired) of `i16` in the bits of an `f32`.

use std::mem::transmute;

use super::isa::{Isa, TileOps};
use super::sources::Multiplicand;
use super::warp::Warp;
use super::{Format, Line, Tile, fill};

const E2M1: [f32; 16] = [0., 0.5, 1., 1.5, 2., 3., 4., 6., -0., -0.5, -1., -1.5, -2., -3., -4., -6.];

/// Eight words of each of eight rows.
pub type BlockOfA = [[f32; 8]; 8];

/// A row of two adjacent tiles of B. Each tile's part has the even columns, then the odd ones.
pub type RowOfB = [[f32; 8]; 2];

#[derive(Clone, Copy)]
pub struct PanelOfA<'a> {
    pub blocks: &'a [BlockOfA],
    /// The blocks along K.
    pub width: usize,
}

impl<'a> PanelOfA<'a> {
    /// A row of tiles.
    #[inline(always)]
    pub fn strip(self, row: usize) -> &'a [BlockOfA] {
        &self.blocks[row * self.width..][..self.width]
    }
}

#[derive(Clone, Copy)]
pub struct PanelOfB<'a> {
    pub rows: &'a [RowOfB],
    /// K, in words.
    pub height: usize,
}

impl<'a> PanelOfB<'a> {
    /// A pair of columns of tiles.
    #[inline(always)]
    pub fn strip(self, pair: usize) -> &'a [RowOfB] {
        &self.rows[pair * self.height..][..self.height]
    }
}

/// How a panel is laid out.
pub trait Layout {
    type Item;

    /// Whether tiles of 8 by 8 words are wanted [by rows](super::flag::B_BY_ROWS).
    const BY_ROWS: bool;

    /// Puts the tile with these coordinates, whose lines have become words, in a panel whose strips have this `length`.
    fn put<const WORDS: usize>(
        ops: impl TileOps,
        panel: &mut [Self::Item],
        length: usize,
        at: (usize, usize),
        lines: [[f32; WORDS]; 8],
    );
}

pub struct OfA;

impl Layout for OfA {
    type Item = BlockOfA;

    const BY_ROWS: bool = false;

    #[inline(always)]
    fn put<const WORDS: usize>(
        _: impl TileOps,
        panel: &mut [BlockOfA],
        length: usize,
        (row, depth): (usize, usize),
        lines: [[f32; WORDS]; 8],
    ) {
        let (start, in_block) = (depth * WORDS, WORDS.min(8));
        for (index, block) in panel[row * length + start / 8..][..WORDS / in_block].iter_mut().enumerate() {
            for (place, line) in block.iter_mut().zip(&lines) {
                place[start % 8..][..in_block].copy_from_slice(&line[8 * index..][..in_block]);
            }
        }
    }
}

pub struct OfB;

impl Layout for OfB {
    type Item = RowOfB;

    const BY_ROWS: bool = true;

    #[inline(always)]
    fn put<const WORDS: usize>(
        ops: impl TileOps,
        panel: &mut [RowOfB],
        length: usize,
        (column, depth): (usize, usize),
        lines: [[f32; WORDS]; 8],
    ) {
        let places = &mut panel[column / 2 * length + depth * WORDS..][..WORDS];
        for (group, places) in places.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let rows = if WORDS == 8 {
                lines.as_flattened().as_chunks().0.as_chunks().0[group]
            } else {
                ops.columns_to_rows(fill(|column| lines[column].as_chunks().0[group]))
            };
            for (place, row) in places.iter_mut().zip(rows) {
                place[column % 2] = row;
            }
        }
    }
}

/// Fills a panel whose strips have this `length`.
#[inline(always)]
pub fn widen<I: Isa, L: Layout>(
    isa: I,
    warp: &Warp<'_>,
    matrix: &Multiplicand,
    panel: &mut [L::Item],
    length: usize,
) {
    let ops = isa.tiles();
    // The commonest formats get loops of their own.
    macro_rules! widen_all {
        ($bits:literal, $convert:expr) => {
            isa.enter(
                #[inline(always)]
                move || {
                    matrix.each_tile(
                        ops,
                        *warp,
                        ($bits, L::BY_ROWS && $bits != 32),
                        #[inline(always)]
                        |at, tile| L::put(ops, panel, length, at, each_line(tile, $convert)),
                    )
                },
            )
        };
    }
    match (matrix.format, matrix.is_paired) {
        (Format::F16, _) if I::TUNED => widen_all!(16, |line| ops.widen_halves(line)),
        (Format::Bf16, _) if I::TUNED => widen_all!(16, |line| ops.widen_bfloats(line)),
        (Format::Tf32, _) if I::TUNED && matrix.is_rounded() => {
            widen_all!(32, |line| ops.round_to_tf32(line))
        }
        (Format::Tf32, _) if I::TUNED => widen_all!(32, |line| ops.widen_tf32(line)),
        (Format::S8, true) if I::TUNED => widen_all!(8, |line| ops.widen_to_pairs::<true>(line)),
        (Format::U8, true) if I::TUNED => widen_all!(8, |line| ops.widen_to_pairs::<false>(line)),
        _ => widen_any::<L>(isa, warp, matrix, panel, length),
    }
}

#[inline(never)]
fn widen_any<L: Layout>(
    isa: impl Isa,
    warp: &Warp<'_>,
    matrix: &Multiplicand,
    panel: &mut [L::Item],
    length: usize,
) {
    let (ops, by_rows) = (isa.tiles(), L::BY_ROWS && matrix.words_of_tile() == 8);
    let take: &mut dyn FnMut((usize, usize), &Tile) = &mut |at, tile| {
        isa.enter(
            #[inline(always)]
            || widen_tile::<L>(ops, matrix, tile, at, panel, length),
        );
    };
    isa.enter(
        #[inline(always)]
        || matrix.each_tile(ops, *warp, (matrix.format.bits(), by_rows), take),
    );
}

#[inline(always)]
fn widen_tile<L: Layout>(
    ops: impl TileOps,
    matrix: &Multiplicand,
    tile: &Tile,
    at: (usize, usize),
    panel: &mut [L::Item],
    length: usize,
) {
    // SAFETY: the types are plain bits, of one size and no stricter alignment.
    let bytes = unsafe { transmute::<&Tile, &[u8; 128]>(tile) };
    let unsigned_nibble = |i: usize| (bytes[i / 2] >> (i % 2 * 4)) & 0xf;
    let signed_nibble = |i: usize| (bytes[i / 2] << (4 - i % 2 * 4)) as i8 >> 4;
    match (matrix.format, matrix.is_paired) {
        (Format::F16, _) => L::put(ops, panel, length, at, widen_halves(ops, tile)),
        (Format::Bf16, _) => L::put(ops, panel, length, at, each_line(tile, |line| ops.widen_bfloats(line))),
        (Format::Tf32, _) if matrix.is_rounded() => {
            L::put(ops, panel, length, at, each_line(tile, |line| ops.round_to_tf32(line)))
        }
        (Format::Tf32, _) => L::put(ops, panel, length, at, each_line(tile, |line| ops.widen_tf32(line))),
        (Format::E5m2, _) => L::put(ops, panel, length, at, widen_bytes(ops, bytes, |byte| byte << 8, 1.0)),
        (Format::E4m3, _) => L::put(ops, panel, length, at, widen_bytes(ops, bytes, e4m3_as_half, 256.0)),
        (Format::E3m2 | Format::E2m3 | Format::PaddedE2m1, _) => {
            let (shift, scale) = if matrix.format == Format::E3m2 { (8, 4096.0) } else { (7, 16384.0) };
            // With zeros below it, the middle of a byte is an `e2m3` of the same value.
            let magnitude = if matrix.format == Format::PaddedE2m1 { 0x1c } else { 0x1f };
            let as_half = |byte: u16| (byte & 0x20) << 10 | (byte & magnitude) << shift;
            L::put(ops, panel, length, at, widen_bytes(ops, bytes, as_half, scale));
        }
        (Format::E2m1, _) => {
            L::put::<32>(ops, panel, length, at, lines(|i| E2M1[usize::from(unsigned_nibble(i))]))
        }
        (Format::S8, true) => {
            L::put(ops, panel, length, at, each_line(tile, |line| ops.widen_to_pairs::<true>(line)))
        }
        (Format::U8, true) => {
            L::put(ops, panel, length, at, each_line(tile, |line| ops.widen_to_pairs::<false>(line)))
        }
        (Format::S4, true) => L::put::<16>(ops, panel, length, at, pairs(|i| signed_nibble(i).into())),
        (Format::U4, true) => L::put::<16>(ops, panel, length, at, pairs(|i| unsigned_nibble(i).into())),
        (Format::S8, false) => L::put::<16>(ops, panel, length, at, lines(|i| (bytes[i] as i8).into())),
        (Format::U8, false) => L::put::<16>(ops, panel, length, at, lines(|i| bytes[i].into())),
        (Format::S4, false) => L::put::<32>(ops, panel, length, at, lines(|i| signed_nibble(i).into())),
        (Format::U4, false) => L::put::<32>(ops, panel, length, at, lines(|i| unsigned_nibble(i).into())),
        (Format::F32 | Format::F64 | Format::S32 | Format::U6 | Format::B1, _) => {
            unreachable!("not multiplied as words")
        }
    }
}

/// As [`lines`], with two elements in each word.
#[inline(always)]
fn pairs<const LENGTH: usize>(element: impl Fn(usize) -> i16) -> [[f32; LENGTH]; 8] {
    let mut pairs = [[[0; 2]; LENGTH]; 8];
    for (i, place) in pairs.as_flattened_mut().as_flattened_mut().iter_mut().enumerate() {
        *place = element(i);
    }
    // SAFETY: both types are plain bits, of one size.
    unsafe { std::mem::transmute_copy(&pairs) }
}

/// `element` takes an index into the whole tile.
#[inline(always)]
fn lines<const LENGTH: usize>(element: impl Fn(usize) -> f32) -> [[f32; LENGTH]; 8] {
    let mut lines = [[0.0; LENGTH]; 8];
    for (i, place) in lines.as_flattened_mut().iter_mut().enumerate() {
        *place = element(i);
    }
    lines
}

#[inline(always)]
fn each_line<const LENGTH: usize>(
    tile: &Tile,
    convert: impl Fn(Line) -> [f32; LENGTH],
) -> [[f32; LENGTH]; 8] {
    let mut lines = [[0.0; LENGTH]; 8];
    for (words, &line) in lines.iter_mut().zip(tile.as_chunks().0) {
        *words = convert(line);
    }
    lines
}

#[inline(always)]
pub fn widen_halves(ops: impl TileOps, tile: &Tile) -> [[f32; 8]; 8] {
    each_line(tile, |line| ops.widen_halves(line))
}

/// `as_half` makes an `f16` that is `scale` times too small.
#[inline(always)]
fn widen_bytes(
    ops: impl TileOps,
    bytes: &[u8; 128],
    as_half: impl Fn(u16) -> u16,
    scale: f32,
) -> [[f32; 16]; 8] {
    // SAFETY: both types are plain bits.
    let [upper, lower] = unsafe { transmute::<[u16; 128], [Tile; 2]>(fill(|i| as_half(bytes[i].into()))) };
    let floats = [widen_halves(ops, &upper), widen_halves(ops, &lower)];
    lines(|i| floats.as_flattened().as_flattened()[i] * scale)
}

#[inline(always)]
fn e4m3_as_half(byte: u16) -> u16 {
    let magnitude = byte & 0x7f;
    // Only a NaN carries into the sign's place, from where it completes the exponent of an `f16` NaN.
    let nan = (magnitude + 1) & 0x80;
    ((byte & 0x80) << 8) | ((magnitude | nan) << 7)
}
