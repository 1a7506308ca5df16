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

#[inline(always)]
fn split(tile: &Tile) -> [Line; 8] {
    // SAFETY: both types are plain bits.
    unsafe { std::mem::transmute::<Tile, [Line; 8]>(*tile) }
}

/// Makes a tile of eight lines, which are taken to be of 16-bit elements if they are `transposed` or wanted
/// [`by_rows`](flag::B_BY_ROWS).
#[inline(always)]
pub fn arrange(
    ops: impl TileOps,
    line: impl Fn(usize) -> Line,
    transposed: bool,
    by_rows: bool,
    tile: &mut Spare,
) -> &Tile {
    match (transposed, by_rows) {
        (true, false) => tile.write(ops.transpose_halves(fill(&line))),
        (false, true) => tile.write(ops.transpose_halves(fill(|place| line(evens_first(place))))),
        (false, false) => write_lines(tile, line),
        (true, true) => write_lines(tile, |row| ops.evens_first(line(row))),
    }
}

#[inline(always)]
fn write_lines(tile: &mut Spare, line: impl Fn(usize) -> Line) -> &Tile {
    // SAFETY: a tile has eight lines, and each is written.
    unsafe {
        for number in 0..8 {
            tile.as_mut_ptr().cast::<Line>().add(number).write(line(number));
        }
        tile.assume_init_ref()
    }
}

/// Reads a tile whose elements have at most 32 `bits`, from the starts of its runs.
#[inline(always)]
pub fn read_tile(
    ops: impl TileOps,
    run: impl Fn(usize) -> *mut u8,
    (bits, transposed): (usize, bool),
    by_rows: bool,
    tile: &mut Spare,
) -> &Tile {
    // SAFETY: the kernel's accesses are valid.
    unsafe {
        match (bits, transposed) {
            (32, true) => {
                let runs: [[u32; 8]; 4] = fill(|k| run(k).cast::<[u32; 8]>().read_unaligned());
                let lines = split(&fill(|lane| runs[lane % 4][lane / 4]));
                arrange(ops, |line| lines[line], false, by_rows, tile)
            }
            (8, true) => {
                let read = |k: usize| run(k).cast::<[u8; 8]>().read();
                arrange(
                    ops,
                    |pair| ops.interleave_bytes(read(2 * pair), read(2 * pair + 1)),
                    true,
                    by_rows,
                    tile,
                )
            }
            _ => arrange(ops, |line| line_at(run(line)), transposed, by_rows, tile),
        }
    }
}

/// The same for `f64`.
#[inline(always)]
pub fn read_doubles(
    ops: impl TileOps,
    run: impl Fn(usize) -> *mut u8,
    transposed: bool,
    tile: &mut MaybeUninit<[u64; 32]>,
) -> &[u64; 32] {
    // SAFETY: the kernel's accesses are valid. A tile has two halves of four lines, and each is written.
    unsafe {
        let read = |number: usize, part: usize| run(number).cast::<[u64; 4]>().add(part).read_unaligned();
        for half in 0..2 {
            let lines = if transposed {
                ops.transpose_doubles(fill(|k| read(k, half)))
            } else {
                fill(|line| read(4 * half + line, 0))
            };
            tile.as_mut_ptr().cast::<[[u64; 4]; 4]>().add(half).write(lines);
        }
        tile.assume_init_ref()
    }
}

/// Loads result `index` from the starts of its runs.
#[inline(always)]
fn load_tile(
    ops: impl TileOps,
    op: Operation,
    warp: &Warp<'_>,
    (index, bits): (usize, usize),
    run: impl Fn(usize) -> *mut u8,
) {
    if let Some(slot) = warp.result::<u32>(index) {
        // SAFETY: the slot is there, and nothing else refers to it.
        let slot = unsafe { &mut *slot.cast::<Spare>() };
        read_tile(ops, run, (bits, op.has(flag::TRANSPOSED)), op.has(flag::B_BY_ROWS), slot);
    }
}

/// The column that is at this place in a row of B.
#[inline(always)]
pub fn evens_first(place: usize) -> usize {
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
    let mut tile = *warp.read(index, &mut Spare::uninit());
    if op.has(flag::TRANSPOSED) {
        tile = ops.transpose_halves(split(&tile));
    }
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
            load_tile(ops, op, warp, (tile, 16), address);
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
    let (format, lines) = if op.action == Action::LoadA { (op.a, op.rows) } else { (op.b, op.columns) };
    let matrix = Strided::new(op, warp, format);
    for index in 0..lines * op.depth {
        let (first, offset) = op.corner(index);
        let run = |number: usize| matrix.run(first + number).wrapping_add(offset);
        if format == Format::F64 {
            warp.write(index, *read_doubles(isa.tiles(), run, matrix.transposed, &mut MaybeUninit::uninit()));
        } else {
            load_tile(isa.tiles(), op, warp, (index, matrix.bits), run);
        }
    }
}

#[inline(always)]
pub fn load_accumulator(isa: impl Isa, op: Operation, warp: &Warp<'_>) {
    let matrix = Strided::new(op, warp, op.c);
    for index in 0..op.rows * op.columns {
        let tile = matrix.accumulator_tile(op, index);
        match tile.bits {
            16 => load_tile(isa.tiles(), op, warp, (index, 16), |line| tile.run(line)),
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
    let [even, odd] = &mut [MaybeUninit::uninit(); 2];
    let planes = [warp.read::<R>(first, even), warp.read::<R>(first + 1, odd)];
    let element = |row: usize, column: usize| planes[column % 2][4 * row + column / 2];
    for run in 0..8 {
        let elements: [R; 8] =
            if tile.transposed { fill(|row| element(row, run)) } else { fill(|column| element(run, column)) };
        // SAFETY: the kernel's accesses are valid.
        unsafe { tile.run(run).cast::<[R; 8]>().write_unaligned(elements) };
    }
}
