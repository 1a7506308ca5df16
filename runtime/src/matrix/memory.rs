//! Moves tiles between slots and memory.

use std::mem::MaybeUninit;

use super::isa::{Isa, TileOps};
use super::warp::{Register, Spare, Warp};
use super::{Action, Format, Line, Operation, Tile, fill, flag};

/// # Safety
///
/// The line is readable.
#[inline(always)]
pub unsafe fn line_at(address: *const u8) -> Line {
    // SAFETY: the caller's promise.
    unsafe { address.cast::<Line>().read_unaligned() }
}

/// Makes a tile of lines, or of their transpose if they are of 16-bit elements.
#[inline(always)]
pub fn gather(ops: impl TileOps, lines: [Line; 8], transposed: bool) -> Tile {
    if transposed {
        ops.transpose_halves(lines)
    } else {
        // SAFETY: both types are plain bits.
        unsafe { std::mem::transmute::<[Line; 8], Tile>(lines) }
    }
}

#[inline(always)]
fn split(tile: &Tile) -> [Line; 8] {
    // SAFETY: both types are plain bits.
    unsafe { std::mem::transmute::<Tile, [Line; 8]>(*tile) }
}

/// Loads result `index` from its lines' addresses.
#[inline(always)]
fn load_tile(
    ops: impl TileOps,
    op: Operation,
    warp: &Warp<'_>,
    index: usize,
    address: impl Fn(usize) -> *mut u8,
) {
    // SAFETY: the kernel's accesses are valid.
    let read = |line: usize| unsafe { line_at(address(line)) };
    let by_rows = op.has(flag::B_BY_ROWS);
    if op.has(flag::TRANSPOSED) != by_rows {
        let lines = fill(|line| read(if by_rows { evens_first(line) } else { line }));
        warp.write(index, ops.transpose_halves(lines));
    } else if let Some(slot) = warp.result::<u32>(index) {
        for line in 0..8 {
            // SAFETY: both types are plain bits, and the slot has eight lines.
            unsafe {
                let halves = std::mem::transmute::<Line, [u16; 8]>(read(line));
                let halves = if by_rows { fill(|place| halves[evens_first(place)]) } else { halves };
                slot.cast::<[u16; 8]>().add(line).write(halves);
            }
        }
    }
}

/// The column that is at this place in a row of B.
#[inline(always)]
fn evens_first(place: usize) -> usize {
    place % 4 * 2 + place / 4
}

/// Stores operand `index` at its lines' addresses.
#[inline(always)]
fn store_tile(
    ops: impl TileOps,
    op: Operation,
    warp: &Warp<'_>,
    index: usize,
    address: impl Fn(usize) -> *mut u8,
) {
    let tile = gather(ops, split(warp.read(index, &mut Spare::uninit())), op.has(flag::TRANSPOSED));
    for (number, line) in split(&tile).into_iter().enumerate() {
        // SAFETY: the kernel's accesses are valid.
        unsafe { address(number).cast::<Line>().write_unaligned(line) };
    }
}

/// `ldmatrix` and `stmatrix`.
#[inline(always)]
pub fn move_lines(isa: impl Isa, op: Operation, warp: &Warp<'_>) {
    if op.has(flag::SHARED) {
        move_lines_at::<u32>(isa.tiles(), op, warp);
    } else {
        move_lines_at::<u64>(isa.tiles(), op, warp);
    }
}

#[inline(always)]
fn move_lines_at<Address: Register>(ops: impl TileOps, op: Operation, warp: &Warp<'_>) {
    let (locate, spare) = (warp.locator(op), &mut MaybeUninit::uninit());
    let loads = op.action == Action::LoadLines;
    let tiles = if loads { warp.result_count() } else { warp.operand_count() - 2 };
    for (tile, bases) in warp.read::<Address>(0, spare).as_chunks::<8>().0[..tiles].iter().enumerate() {
        let address = |line: usize| locate(bases[line].into());
        if loads {
            load_tile(ops, op, warp, tile, address);
        } else {
            store_tile(ops, op, warp, 2 + tile, address);
        }
    }
}

#[inline(always)]
pub fn transpose(isa: impl Isa, _: Operation, warp: &Warp<'_>) {
    warp.write(0, isa.tiles().transpose_halves(split(warp.read(0, &mut Spare::uninit()))));
}

/// A `wmma` matrix in memory, or a part of one.
#[derive(Clone, Copy)]
struct Strided {
    start: *mut u8,
    /// In bytes.
    stride: usize,
    bits: usize,
    transposed: bool,
}

impl Strided {
    #[inline(always)]
    fn new(op: Operation, warp: &Warp<'_>, format: Format) -> Self {
        let bits = format.bits();
        let stride = warp.uniform(2) as u32 as usize * bits / 8;
        Self { start: warp.locator(op)(warp.uniform(0)), stride, bits, transposed: op.has(flag::TRANSPOSED) }
    }

    /// The part that starts at an element of a line.
    #[inline(always)]
    fn at(self, line: usize, element: usize) -> Self {
        let (major, minor) = if self.transposed { (element, line) } else { (line, element) };
        Self { start: self.start.wrapping_add(major * self.stride + minor * self.bits / 8), ..self }
    }

    /// The start of a run of adjacent elements.
    #[inline(always)]
    fn run(self, number: usize) -> *mut u8 {
        self.start.wrapping_add(number * self.stride)
    }

    #[inline(always)]
    fn read<T>(self, line: usize, element: usize) -> T {
        // SAFETY: the kernel's accesses are valid.
        unsafe { self.at(line, element).start.cast::<T>().read_unaligned() }
    }

    /// The part that tile `index` of an accumulator holds.
    #[inline(always)]
    fn accumulator_tile(self, op: Operation, index: usize) -> Self {
        self.at(index % op.rows * 8, index / op.rows * 8)
    }
}

#[inline(always)]
pub fn load_multiplicand(isa: impl Isa, op: Operation, warp: &Warp<'_>) {
    let (format, lines, line_step, depth_step) = if op.action == Action::LoadA {
        (op.a, op.rows, 1, op.rows)
    } else {
        (op.b, op.columns, op.depth, 1)
    };
    let matrix = Strided::new(op, warp, format);
    let length = (128 >> matrix.bits.trailing_zeros()).max(4);
    for line in 0..lines {
        for depth in 0..op.depth {
            let tile = matrix.at(8 * line, depth * length);
            load_multiplicand_tile(isa.tiles(), op, warp, line * line_step + depth * depth_step, tile);
        }
    }
}

#[inline(always)]
fn load_multiplicand_tile(ops: impl TileOps, op: Operation, warp: &Warp<'_>, index: usize, tile: Strided) {
    match (tile.bits, tile.transposed) {
        (64, _) => warp.write(index, fill(|lane| tile.read::<u64>(lane / 4, lane % 4))),
        (32, true) => warp.write(index, fill(|lane| tile.read::<u32>(lane / 4, lane % 4))),
        (8, true) => {
            let bytes = |lane: usize| fill(|byte| tile.read(lane / 4, lane % 4 * 4 + byte));
            warp.write(index, fill(|lane| u32::from_le_bytes(bytes(lane))));
        }
        _ => load_tile(ops, op, warp, index, |line| tile.run(line)),
    }
}

#[inline(always)]
pub fn load_accumulator(isa: impl Isa, op: Operation, warp: &Warp<'_>) {
    let matrix = Strided::new(op, warp, op.c);
    for index in 0..op.rows * op.columns {
        let tile = matrix.accumulator_tile(op, index);
        match tile.bits {
            16 => load_tile(isa.tiles(), op, warp, index, |line| tile.run(line)),
            32 => load_pairs::<u32>(warp, 2 * index, tile),
            _ => load_pairs::<u64>(warp, 2 * index, tile),
        }
    }
}

#[inline(always)]
fn load_pairs<R: Register>(warp: &Warp<'_>, first: usize, tile: Strided) {
    let elements: [R; 64] = if tile.transposed {
        fill(|i| tile.read(i / 8, i % 8))
    } else {
        let rows: [[R; 8]; 8] = fill(|row| tile.read(row, 0));
        fill(|i| rows[i / 8][i % 8])
    };
    for odd in 0..2 {
        warp.write(first + odd, fill(|lane| elements[2 * lane + odd]));
    }
}

#[inline(always)]
pub fn store_accumulator(isa: impl Isa, op: Operation, warp: &Warp<'_>) {
    const FIRST: usize = 3;
    let matrix = Strided::new(op, warp, op.d);
    for index in 0..op.rows * op.columns {
        let tile = matrix.accumulator_tile(op, index);
        match tile.bits {
            16 => store_tile(isa.tiles(), op, warp, FIRST + index, |line| tile.run(line)),
            32 => store_pairs::<u32>(warp, FIRST + 2 * index, tile),
            _ => store_pairs::<u64>(warp, FIRST + 2 * index, tile),
        }
    }
}

#[inline(always)]
fn store_pairs<R: Register>(warp: &Warp<'_>, first: usize, tile: Strided) {
    for odd in 0..2 {
        for (lane, &value) in warp.read::<R>(first + odd, &mut MaybeUninit::uninit()).iter().enumerate() {
            // SAFETY: the kernel's accesses are valid.
            unsafe { tile.at(lane / 4, lane % 4 * 2 + odd).start.cast::<R>().write_unaligned(value) };
        }
    }
}
