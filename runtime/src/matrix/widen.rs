//! Converts multiplicands to `f32`, which holds all of them exactly, and every sum of the integers too.
//!
//! The buffers are not cleared first, which would cost as much as a product.

use std::mem::{MaybeUninit, transmute};

use super::isa::TileOps;
use super::sources::Multiplicand;
use super::warp::{Spare, Warp};
use super::{Format, Operation, Tile, fill};

/// The greatest K of any product.
const MAX_DEPTH: usize = 128;

/// The most rows that A has.
const MAX_HEIGHT: usize = 8 * Operation::MAX_ROWS;

const E2M1: [f32; 16] = [0., 0.5, 1., 1.5, 2., 3., 4., 6., -0., -0.5, -1., -1.5, -2., -3., -4., -6.];

/// Where a multiplicand is widened to.
#[repr(align(64))]
pub struct Room([MaybeUninit<f32>; 16 * MAX_DEPTH]);

impl Room {
    #[inline(always)]
    pub fn new() -> Self {
        // SAFETY: the elements need no initialization.
        Self(unsafe { MaybeUninit::<[MaybeUninit<f32>; 16 * MAX_DEPTH]>::uninit().assume_init() })
    }
}

type RowOfA = [MaybeUninit<f32>; 16 * MAX_DEPTH / MAX_HEIGHT];

/// The rows of A.
pub struct RowsOfA<'a> {
    rows: &'a mut [RowOfA],
    /// The rows that are complete.
    height: usize,
    depth: usize,
}

impl<'a> RowsOfA<'a> {
    #[inline(always)]
    pub fn widen(
        ops: impl TileOps,
        warp: &Warp<'_>,
        a: Multiplicand,
        tiles: usize,
        room: &'a mut Room,
    ) -> Self {
        let mut rows = Self { rows: room.0.as_chunks_mut().0, height: 0, depth: 0 };
        for tile in 0..tiles {
            rows.depth = 0;
            widen_line(ops, warp, a, tile, &mut rows);
            rows.height += 8;
        }
        rows
    }

    /// `height` rows, from `first` on.
    #[inline(always)]
    pub fn strip(&self, first: usize, height: usize) -> Strip<'_> {
        Strip { rows: &self.rows[..self.height][first..first + height], depth: self.depth }
    }
}

/// Some of the rows of A.
#[derive(Clone, Copy)]
pub struct Strip<'a> {
    rows: &'a [RowOfA],
    depth: usize,
}

impl<'a> Strip<'a> {
    #[inline(always)]
    pub fn row(self, row: usize) -> &'a [f32] {
        // SAFETY: the same number of elements was appended to each complete row.
        unsafe { self.rows[row][..self.depth].assume_init_ref() }
    }
}

/// A row of some adjacent tiles of B. Each tile's part has the even columns, then the odd ones.
pub type RowOfB<const TILES: usize> = [[f32; 8]; TILES];

struct RowsOfB<'a, const TILES: usize> {
    rows: &'a mut [[[MaybeUninit<f32>; 8]; TILES]],
    /// The tile that is being appended to.
    tile: usize,
    depth: usize,
    /// The lines that are appended are rows already.
    by_rows: bool,
}

/// The rows of B, in the columns of tiles from `first` on.
#[inline(always)]
pub fn widen_b<'a, const TILES: usize>(
    ops: impl TileOps,
    warp: &Warp<'_>,
    b: Multiplicand,
    first: usize,
    room: &'a mut Room,
) -> &'a [RowOfB<TILES>] {
    let mut rows = RowsOfB::<TILES> {
        rows: room.0.as_chunks_mut().0.as_chunks_mut().0,
        tile: 0,
        depth: 0,
        by_rows: b.by_rows,
    };
    for tile in 0..TILES {
        (rows.tile, rows.depth) = (tile, 0);
        widen_line(ops, warp, b, first + tile, &mut rows);
    }
    let length = rows.depth * TILES * 8;
    // SAFETY: the same number of rows was appended for each tile.
    unsafe { room.0[..length].assume_init_ref() }.as_chunks().0.as_chunks().0
}

trait Panel {
    /// Extends eight lines along K.
    fn append<const LENGTH: usize>(&mut self, ops: impl TileOps, lines: [[f32; LENGTH]; 8]);
}

impl Panel for RowsOfA<'_> {
    #[inline(always)]
    fn append<const LENGTH: usize>(&mut self, _: impl TileOps, lines: [[f32; LENGTH]; 8]) {
        for (row, line) in self.rows[self.height..][..8].iter_mut().zip(&lines) {
            row[self.depth..self.depth + LENGTH].write_copy_of_slice(line);
        }
        self.depth += LENGTH;
    }
}

impl<const TILES: usize> Panel for RowsOfB<'_, TILES> {
    #[inline(always)]
    fn append<const LENGTH: usize>(&mut self, ops: impl TileOps, lines: [[f32; LENGTH]; 8]) {
        for (group, places) in
            self.rows[self.depth..self.depth + LENGTH].as_chunks_mut::<4>().0.iter_mut().enumerate()
        {
            let rows = if LENGTH == 8 && self.by_rows {
                lines.as_flattened().as_chunks().0.as_chunks().0[group]
            } else {
                ops.columns_to_rows(fill(|column| lines[column].as_chunks().0[group]))
            };
            for (place, row) in places.iter_mut().zip(&rows) {
                place[self.tile].write_copy_of_slice(row);
            }
        }
        self.depth += LENGTH;
    }
}

/// Appends all the tiles of eight lines.
#[inline(always)]
fn widen_line(
    ops: impl TileOps,
    warp: &Warp<'_>,
    matrix: Multiplicand,
    line: usize,
    buffer: &mut impl Panel,
) {
    let spare = &mut Spare::uninit();
    for depth in 0..matrix.depth {
        let tile = matrix.tile(ops, warp, line, depth, spare);
        // SAFETY: the types are plain bits, of one size and no stricter alignment.
        let (bytes, halves) =
            unsafe { (transmute::<&Tile, &[u8; 128]>(tile), transmute::<&Tile, &[u16; 64]>(tile)) };
        let nibble = |i: usize| bytes[i / 2] << (4 - i % 2 * 4);
        match matrix.format {
            Format::F16 => buffer.append(ops, widen_halves(ops, tile)),
            Format::Bf16 => buffer.append::<8>(ops, lines(|i| f32::from_bits(u32::from(halves[i]) << 16))),
            // Tensor cores ignore the low bits.
            Format::Tf32 => buffer.append::<4>(ops, lines(|i| f32::from_bits(tile[i] & !0x1fff))),
            Format::E5m2 => buffer.append(ops, widen_bytes(ops, bytes, |byte| byte << 8, 1.0)),
            Format::E4m3 => buffer.append(ops, widen_bytes(ops, bytes, e4m3_as_half, 256.0)),
            Format::E3m2 | Format::E2m3 | Format::PaddedE2m1 => {
                let (shift, scale) = if matrix.format == Format::E3m2 { (8, 4096.0) } else { (7, 16384.0) };
                // With zeros below it, the middle of a byte is an `e2m3` of the same value.
                let magnitude = if matrix.format == Format::PaddedE2m1 { 0x1c } else { 0x1f };
                let as_half = |byte: u16| (byte & 0x20) << 10 | (byte & magnitude) << shift;
                buffer.append(ops, widen_bytes(ops, bytes, as_half, scale));
            }
            Format::E2m1 => buffer.append::<32>(ops, lines(|i| E2M1[usize::from(nibble(i) >> 4)])),
            Format::S8 => buffer.append::<16>(ops, lines(|i| (bytes[i] as i8).into())),
            Format::U8 => buffer.append::<16>(ops, lines(|i| bytes[i].into())),
            Format::S4 => buffer.append::<32>(ops, lines(|i| (nibble(i) as i8 >> 4).into())),
            Format::U4 => buffer.append::<32>(ops, lines(|i| (nibble(i) >> 4).into())),
            Format::F32 | Format::F64 | Format::S32 | Format::U6 | Format::B1 => {
                unreachable!("not multiplied as f32")
            }
        }
    }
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
pub fn widen_halves(ops: impl TileOps, tile: &Tile) -> [[f32; 8]; 8] {
    let mut lines = [[0.0; 8]; 8];
    for (floats, &line) in lines.iter_mut().zip(tile.as_chunks().0) {
        *floats = ops.widen_halves(line);
    }
    lines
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
