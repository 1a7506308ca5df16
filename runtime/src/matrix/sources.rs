//! Where a product finds its tiles.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::accumulator::Accumulator;
use super::isa::TileOps;
use super::memory::{arrange, line_at, read_doubles, read_tile};
use super::warp::{Spare, Warp, Warps};
use super::{Action, Format, Line, Operation, Tile, accumulator_width, fill, flag};
use crate::abi::matrix::TileAddress;

/// A or B.
#[derive(Clone)]
pub struct Multiplicand {
    pub format: Format,
    /// M or N, in tiles.
    pub lines: usize,
    /// K, in tiles.
    pub depth: usize,
    /// Its integers are multiplied two at a time, as `i16`.
    pub is_paired: bool,
    /// The index of its first operand.
    first: usize,
    /// The operands from one tile to the next across K, and along it.
    strides: (usize, usize),
    location: Location,
}

#[derive(Clone)]
enum Location {
    /// They may be [`flag::B_BY_ROWS`] already.
    Slots { by_rows: bool },
    /// The operand is a descriptor. For A, another says which warp of its group this is.
    Described { warp: Option<usize>, transposed: bool },
    /// The operands are [`TileAddress`]es.
    Loaded(Load),
}

#[derive(Clone)]
struct Load {
    /// It is an `ldmatrix`, and not a `wmma.load`.
    has_lines: bool,
    is_shared: bool,
    transposed: bool,
    rounds: bool,
    /// The indices of these operands.
    stride: usize,
    addresses: Range<usize>,
}

impl Load {
    /// Takes the operands from `next` on, and moves that past them.
    #[inline(always)]
    fn new(warps: &Warps<'_>, next: &mut usize) -> Self {
        let (first, operands) = (*next, warps.operands());
        let op = Operation::decode(operands[first].value);
        *next = first + 3 + operands[first + 2].value as usize;
        Self {
            has_lines: op.action == Action::LoadLines,
            is_shared: op.has(flag::SHARED),
            transposed: op.has(flag::TRANSPOSED),
            rounds: op.has(flag::ROUNDS),
            stride: first + 1,
            addresses: first + 3..*next,
        }
    }
}

impl Multiplicand {
    /// The words that a line of one tile is widened to.
    #[inline(always)]
    pub fn words_of_tile(&self) -> usize {
        128 >> self.format.bits().trailing_zeros() >> usize::from(self.is_paired)
    }

    /// Those of a whole line.
    #[inline(always)]
    pub fn words(&self) -> usize {
        self.depth * self.words_of_tile()
    }

    #[inline(always)]
    pub fn is_in_memory(&self) -> bool {
        !matches!(self.location, Location::Slots { .. })
    }

    /// [`flag::ROUNDS`]
    #[inline(always)]
    pub fn is_rounded(&self) -> bool {
        matches!(self.location, Location::Loaded(Load { rounds: true, .. }))
    }

    /// What two warps agree on if they read it from the same memory, and seldom otherwise.
    #[inline(always)]
    pub fn key(&self, warp: &Warp<'_>) -> u64 {
        match &self.location {
            Location::Loaded(load) => warp.uniform(load.addresses.start),
            _ => warp.uniform(self.first),
        }
    }

    /// Whether two warps read it from the same memory.
    #[inline(always)]
    pub fn is_same(&self, one: &Warp<'_>, other: &Warp<'_>) -> bool {
        let agree = |index: usize| one.uniform(index) == other.uniform(index);
        match &self.location {
            Location::Slots { .. } => false,
            Location::Described { warp, .. } => {
                agree(self.first)
                    && warp.is_none_or(|index| one.uniform(index) % 4 == other.uniform(index) % 4)
            }
            Location::Loaded(load) if load.has_lines => load.addresses.clone().all(|index| {
                one.read::<u32>(index, &mut Spare::uninit()) == other.read::<u32>(index, &mut Spare::uninit())
            }),
            Location::Loaded(load) => load.addresses.clone().all(agree) && agree(load.stride),
        }
    }

    /// Visits each tile's coordinates, which count tiles across K and along it, and the index of its operand.
    #[inline(always)]
    fn each_place(&self, mut visit: impl FnMut((usize, usize), usize)) {
        let Self { lines, depth, first, strides, .. } = *self;
        for line in 0..lines {
            for along in 0..depth {
                visit((line, along), first + line * strides.0 + along * strides.1);
            }
        }
    }

    /// Gives `take` each tile and its coordinates. The elements have these `bits`, at most 32, and may be wanted
    /// [`by_rows`](flag::B_BY_ROWS).
    #[inline(always)]
    pub fn each_tile(
        &self,
        ops: impl TileOps,
        warp: Warp<'_>,
        (bits, by_rows): (usize, bool),
        mut take: impl FnMut((usize, usize), &Tile),
    ) {
        match self.location {
            Location::Slots { by_rows: is_by_rows } if is_by_rows || !by_rows => self.each_place(
                #[inline(always)]
                |at, index| take(at, warp.read(index, &mut Spare::uninit())),
            ),
            Location::Slots { .. } => self.each_place(
                #[inline(always)]
                |at, index| {
                    let constant = &mut Spare::uninit();
                    let lines = warp.read(index, constant).as_chunks().0;
                    take(at, arrange(ops, |line| lines[line], false, true, &mut Spare::uninit()));
                },
            ),
            // Each layout gets a loop of its own, in which the tile stays in registers.
            Location::Described { transposed: true, .. }
            | Location::Loaded(Load { transposed: true, .. }) => {
                self.each_tile_in_memory(ops, warp, (bits, true), by_rows, take);
            }
            _ => self.each_tile_in_memory(ops, warp, (bits, false), by_rows, take),
        }
    }

    #[inline(always)]
    fn each_tile_in_memory(
        &self,
        ops: impl TileOps,
        warp: Warp<'_>,
        (bits, transposed): (usize, bool),
        by_rows: bool,
        mut take: impl FnMut((usize, usize), &Tile),
    ) {
        match self.location {
            Location::Slots { .. } => unreachable!("it is in memory"),
            Location::Described { warp: number, .. } => {
                let first_line = number.map_or(0, |index| warp.uniform(index) as usize % 4 * self.lines);
                let descriptor = warp.uniform(self.first);
                self.each_place(
                    #[inline(always)]
                    |at, _| {
                        let line = described_lines(&warp, descriptor, first_line + at.0, at.1, transposed);
                        take(at, arrange(ops, line, transposed, by_rows, &mut Spare::uninit()));
                    },
                );
            }
            Location::Loaded(Load { has_lines: true, addresses: Range { start, .. }, .. }) => self
                .each_place(
                    #[inline(always)]
                    |at, index| {
                        let (tile, constant) =
                            (TileAddress::decode(warp.constant(index)), &mut Spare::uninit());
                        let lanes = warp.read(start + usize::from(tile.address), constant).as_chunks::<8>().0;
                        let bases = &lanes[usize::from(tile.first_run) / 8 % 4];
                        let locate = warp.locator_with(true, tile.offset as u64);
                        // SAFETY: the kernel's accesses are valid.
                        let line = |line: usize| unsafe { line_at(locate(bases[line].into())) };
                        take(at, arrange(ops, line, transposed, by_rows, &mut Spare::uninit()));
                    },
                ),
            Location::Loaded(ref load) => self.each_strided(
                warp,
                load,
                bits,
                #[inline(always)]
                |at, runs| {
                    take(
                        at,
                        read_tile(
                            ops,
                            |run| runs.start(run),
                            (bits, transposed),
                            by_rows,
                            &mut Spare::uninit(),
                        ),
                    );
                },
            ),
        }
    }

    /// Visits each tile of a `wmma.load`.
    #[inline(always)]
    fn each_strided(
        &self,
        warp: Warp<'_>,
        load: &Load,
        bits: usize,
        mut visit: impl FnMut((usize, usize), Runs),
    ) {
        let Load { is_shared, addresses: Range { start: first_address, .. }, .. } = *load;
        let stride = warp.uniform(load.stride) as u32 as usize * bits / 8;
        self.each_place(
            #[inline(always)]
            |at, index| {
                let tile = TileAddress::decode(warp.constant(index));
                let base = warp.uniform(first_address + usize::from(tile.address));
                let start = warp.locator_with(is_shared, tile.offset as u64)(base);
                let runs = Runs { first: start.wrapping_add(usize::from(tile.first_run) * stride), stride };
                visit(at, runs);
            },
        );
    }

    /// As [`Self::each_tile`], for `f64`.
    #[inline(always)]
    pub fn each_tile_of_doubles(
        &self,
        ops: impl TileOps,
        warp: Warp<'_>,
        mut take: impl FnMut((usize, usize), &[u64; 32]),
    ) {
        match &self.location {
            Location::Loaded(load) if load.transposed => self.each_strided(
                warp,
                load,
                64,
                #[inline(always)]
                |at, runs| {
                    take(at, read_doubles(ops, |run| runs.start(run), true, &mut MaybeUninit::uninit()))
                },
            ),
            Location::Loaded(load) => self.each_strided(
                warp,
                load,
                64,
                #[inline(always)]
                |at, runs| {
                    take(at, read_doubles(ops, |run| runs.start(run), false, &mut MaybeUninit::uninit()))
                },
            ),
            _ => self.each_place(
                #[inline(always)]
                |at, index| take(at, warp.read(index, &mut MaybeUninit::uninit())),
            ),
        }
    }
}

/// The runs of one tile in memory.
#[derive(Clone, Copy)]
struct Runs {
    first: *mut u8,
    stride: usize,
}

impl Runs {
    #[inline(always)]
    fn start(self, run: usize) -> *mut u8 {
        self.first.wrapping_add(run * self.stride)
    }
}

/// Gives the lines of one tile of the matrix that a `wgmma` descriptor describes, as it lies in memory.
#[inline(always)]
fn described_lines(
    warp: &Warp<'_>,
    descriptor: u64,
    line: usize,
    depth: usize,
    transposed: bool,
) -> impl Fn(usize) -> Line + use<> {
    // Addresses are in the descriptor's own units, of one line.
    let [start, leading, stride] = [0, 16, 32].map(|shift| (descriptor >> shift) as usize & 0x3fff);
    let phase = (descriptor >> 49) as usize & 7;
    // The swizzle permutes each row of `1 << width` lines.
    let width = [0, 3, 2, 1][(descriptor >> 62) as usize];
    let in_row = (1 << width) - 1;
    let corner = match (transposed, width) {
        (true, 1..) => (line & in_row) + (line >> width) * leading + depth * stride,
        _ => (depth & in_row) + (depth >> width) * leading + line * stride,
    };
    let memory = warp.shared.wrapping_add(warp.shared_start);
    let places: [u32; 8] = fill(|row| {
        let plain = ((start + corner) as u32 + ((row as u32) << width)) & 0x3fff;
        (plain ^ ((plain >> 3).wrapping_sub(phase as u32) & in_row as u32)) * size_of::<Line>() as u32
    });
    // SAFETY: the kernel's accesses are valid.
    move |row| unsafe { line_at(memory.wrapping_add(places[row] as usize)) }
}

/// The parts of a product's list of operands.
pub struct Sources {
    pub a: Multiplicand,
    pub b: Multiplicand,
    pub c: Accumulator,
    /// The index of the metadata, which the selector follows.
    pub metadata: usize,
}

impl Sources {
    #[inline(always)]
    pub fn new(op: Operation, warps: &Warps<'_>) -> Self {
        let (is_warpgroup, last) = (op.action == Action::WarpgroupProduct, warps.operands().len() - 1);
        let metadata = op.first_c() + op.rows * op.columns * accumulator_width(op.c);
        let mut next = metadata;
        let a = if op.has(flag::LOADS_A) {
            Location::Loaded(Load::new(warps, &mut next))
        } else if is_warpgroup && op.has(flag::SHARED) {
            Location::Described { warp: Some(last), transposed: op.has(flag::TRANSPOSED_A) }
        } else {
            Location::Slots { by_rows: false }
        };
        let b = if op.has(flag::LOADS_B) {
            Location::Loaded(Load::new(warps, &mut next))
        } else if is_warpgroup {
            Location::Described { warp: None, transposed: op.has(flag::TRANSPOSED_B) }
        } else {
            Location::Slots { by_rows: op.has(flag::B_BY_ROWS) }
        };
        let (is_paired, depth) = (op.d == Format::S32 && op.is_common_product(), op.steps * op.depth);
        Self {
            a: Multiplicand {
                format: op.a,
                lines: op.rows,
                depth: op.depth_of_a(),
                is_paired,
                first: 0,
                strides: (1, op.rows),
                location: a,
            },
            b: Multiplicand {
                format: op.b,
                lines: op.columns,
                depth,
                is_paired,
                first: op.first_b(),
                strides: (depth, 1),
                location: b,
            },
            c: Accumulator {
                first: op.first_c(),
                condition: is_warpgroup.then(|| last - 1),
                is_in_place: warps.results_replace(op.first_c()),
            },
            metadata,
        }
    }
}
