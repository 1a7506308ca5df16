//! The [`Operation`] that the first operand of a [`CutKind::Matrix`](super::CutKind::Matrix) encodes.
//!
//! # Tiles
//!
//! A fragment is a list of *tiles*. A tile has 8 *lines*: rows of A, C and D, and columns of B. Lanes
//! `4 * i` to `4 * i + 3` hold line `i` in order, with the first element in the lowest bits.
//!
//! | matrix | one tile | order of the tiles |
//! | --- | --- | --- |
//! | A | one operand | down, then along K |
//! | B | one operand | along K, then across |
//! | C, D | two elements in each lane: one operand of `f16`, else two | down, then across |
//!
//! That is the layout which PTX documents for `mma` and `wgmma`, and `wmma` has it too.
//!
//! # Common products
//!
//! From version 2, a [common product](Operation::is_common_product) can do the work of many instructions.
//!
//! - An [`Action::Product`] may have any shape and number of steps, up to the limits of [`Operation`].
//! - It may load A or B itself. Each of that matrix's operands is then a [`TileAddress`], and these follow C, first
//!   for A and then for B: `the operation that would load it, stride in elements, number of addresses, address...`.
//!   That is an [`Action::LoadLines`] of shared memory, or a `wmma.load` of elements as large as the product's.
//! - A result may have the slot of its operand of C, if no other operand has.

/// Each comment gives the cut's `results = operands`, after the operation itself. An operand that is the
/// same in the whole warp is read from lane 0.
///
/// An access is to the sum of `address` and the constant `offset`. With [`flag::SHARED`] that is a 32-bit
/// offset into shared memory, and otherwise a host pointer.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// `d... = a..., b..., c...`, then `metadata, selector` if A is sparse. With [`flag::SCALED`] these follow:
    /// `factors of A, factors of B, first byte of A, pair of lanes of A, first byte of B, lane of B`.
    Product = 0,
    /// One warp's 16 rows of a `wgmma`: like [`Action::Product`], and then `whether to add c, %warpid`.
    /// B is a descriptor, and with [`flag::SHARED`] so is A.
    WarpgroupProduct = 1,
    /// The four products of an `mma.m8n8k4` of `f16`, which has a layout of its own: `d... = a..., b..., c...`
    QuadPairProducts = 2,
    /// `a... = address, offset, stride in elements`
    LoadA = 3,
    /// `b... = address, offset, stride in elements`
    LoadB = 4,
    /// `c... = address, offset, stride in elements`
    LoadC = 5,
    /// `= address, offset, stride in elements, d...`
    StoreD = 6,
    /// `ldmatrix`: `tile... = each line's address, offset`
    LoadLines = 7,
    /// `stmatrix`: `= each line's address, offset, tile...`
    StoreLines = 8,
    /// `movmatrix`: `tile = tile`
    Transpose = 9,
    /// As [`Action::LoadLines`], for lines of 16 elements of A's format, each of which gets a byte. With
    /// [`flag::TRANSPOSED`], 16 lines are the columns of two tiles.
    LoadBytes = 10,
    /// As [`Action::StoreLines`]. Each operand is two tiles of an accumulator of bytes, whose columns are the lines.
    StoreBytes = 11,
}

impl Action {
    const ALL: [Self; 12] = {
        use Action::*;
        [
            Product,
            WarpgroupProduct,
            QuadPairProducts,
            LoadA,
            LoadB,
            LoadC,
            StoreD,
            LoadLines,
            StoreLines,
            Transpose,
            LoadBytes,
            StoreBytes,
        ]
    };
}

/// The type of a matrix's elements.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    F16 = 0,
    Bf16 = 1,
    Tf32 = 2,
    F32 = 3,
    F64 = 4,
    E4m3 = 5,
    E5m2 = 6,
    S32 = 7,
    S8 = 8,
    U8 = 9,
    S4 = 10,
    U4 = 11,
    B1 = 12,
    /// This and the next lie in the low bits of a byte.
    E3m2 = 13,
    E2m3 = 14,
    E2m1 = 15,
    /// In the middle of a byte.
    PaddedE2m1 = 16,
    /// Only in memory.
    U6 = 17,
}

impl Format {
    const ALL: [Self; 18] = {
        use Format::*;
        [F16, Bf16, Tf32, F32, F64, E4m3, E5m2, S32, S8, U8, S4, U4, B1, E3m2, E2m3, E2m1, PaddedE2m1, U6]
    };

    #[inline]
    pub fn bits(self) -> usize {
        use Format::*;
        match self {
            B1 => 1,
            S4 | U4 | E2m1 => 4,
            U6 => 6,
            E4m3 | E5m2 | E3m2 | E2m3 | PaddedE2m1 | S8 | U8 => 8,
            F16 | Bf16 => 16,
            Tf32 | F32 | S32 => 32,
            F64 => 64,
        }
    }
}

/// The bits of [`Operation::flags`].
pub mod flag {
    /// See [`Action`](super::Action).
    pub const SHARED: u32 = 1 << 0;
    /// The memory that is loaded or stored holds each tile's lines crosswise.
    pub const TRANSPOSED: u32 = 1 << 1;
    /// A is column-major, in shared memory or in the fragments of quad pairs.
    pub const TRANSPOSED_A: u32 = 1 << 2;
    /// B is row-major, likewise.
    pub const TRANSPOSED_B: u32 = 1 << 3;
    /// A keeps half of its elements, and so has half of B's depth.
    pub const SPARSE: u32 = 1 << 4;
    /// `.satfinite`
    pub const SATURATE: u32 = 1 << 5;
    /// The product is subtracted from C.
    pub const NEGATE: u32 = 1 << 6;
    /// Single bits are multiplied by `xor`, not by `and`.
    pub const XOR: u32 = 1 << 7;
    /// How `f64` is rounded, if not to nearest.
    pub const ROUND_TO_ZERO: u32 = 1 << 8;
    pub const ROUND_DOWN: u32 = 1 << 9;
    pub const ROUND_UP: u32 = 1 << 10;
    /// The 16-bit tiles that are loaded, or multiplied as B, are as a product wants them: each line is a
    /// row of B, with its even columns first.
    pub const B_BY_ROWS: u32 = 1 << 11;
    /// Each row of A and column of B has a factor, or one for each of two or four blocks.
    pub const SCALED: u32 = 1 << 12;
    pub const TWO_BLOCKS: u32 = 1 << 13;
    pub const FOUR_BLOCKS: u32 = 1 << 14;
    /// The factors are `ue4m3`, and not `ue8m0`.
    pub const FRACTIONAL_SCALES: u32 = 1 << 15;
    /// A [common product](super#common-products) loads this multiplicand itself.
    pub const LOADS_A: u32 = 1 << 16;
    pub const LOADS_B: u32 = 1 << 17;
    /// A product of `tf32` rounds what it loads with this operation, as `cvt.rna.tf32.f32` does.
    pub const ROUNDS: u32 = 1 << 18;
}

/// Where a product finds a tile that it loads. A *run* is a row or a column of `wmma`'s matrix, or what one lane of an
/// `ldmatrix` points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TileAddress {
    /// Which of the multiplicand's addresses it starts from.
    pub address: u16,
    pub first_run: u16,
    /// The bytes to add to the start of each run.
    pub offset: i32,
}

impl TileAddress {
    pub fn encode(self) -> u64 {
        u64::from(self.address) << 48 | u64::from(self.first_run) << 32 | u64::from(self.offset as u32)
    }

    #[inline(always)]
    pub fn decode(code: u64) -> Self {
        Self { address: (code >> 48) as u16, first_run: (code >> 32) as u16, offset: code as i32 }
    }
}

/// Fields that an action does not use are encoded as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    pub action: Action,
    /// M, in tiles.
    pub rows: usize,
    /// N, in tiles.
    pub columns: usize,
    /// K, in tiles of B.
    pub depth: usize,
    /// A product does this many in turn, each with the next `depth` tiles of A and B, and with the last one's D as its C.
    pub steps: usize,
    pub a: Format,
    pub b: Format,
    pub c: Format,
    pub d: Format,
    pub flags: u32,
}

impl Operation {
    pub const MAX_ROWS: usize = 8;
    pub const MAX_COLUMNS: usize = 32;
    pub const MAX_STEPS: usize = 16;

    /// Where each field starts, and where the last ends.
    const BOUNDS: [u32; 11] = [0, 6, 10, 16, 20, 25, 30, 35, 40, 60, 64];

    pub const fn new(action: Action) -> Self {
        let [a, b, c, d] = [Format::F16; 4];
        Self { action, rows: 0, columns: 0, depth: 0, steps: 1, a, b, c, d, flags: 0 }
    }

    #[inline]
    pub fn has(self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    /// Whether this is a dense product that just adds to C. That leaves out single bits, and K under 8 but for `f64`.
    #[inline]
    pub fn is_common_product(self) -> bool {
        use flag::*;
        matches!(self.action, Action::Product | Action::WarpgroupProduct)
            && !self.has(SPARSE | SCALED | NEGATE | ROUND_TO_ZERO | ROUND_DOWN | ROUND_UP)
            && (self.d == Format::S32 || !self.has(SATURATE))
            && self.c == self.d
            && self.a != Format::B1
            && (self.a, self.depth) != (Format::Tf32, 1)
    }

    /// The K of all steps, in tiles of A.
    #[inline(always)]
    pub fn depth_of_a(self) -> usize {
        (self.steps * self.depth) >> usize::from(self.has(flag::SPARSE))
    }

    /// Where B starts among a product's operands, after the operation itself.
    #[inline(always)]
    pub fn first_b(self) -> usize {
        let is_described = self.action == Action::WarpgroupProduct && self.has(flag::SHARED);
        if is_described { 1 } else { self.rows * self.depth_of_a() }
    }

    /// The same for C.
    #[inline(always)]
    pub fn first_c(self) -> usize {
        let is_described = self.action == Action::WarpgroupProduct;
        self.first_b() + if is_described { 1 } else { self.columns * self.steps * self.depth }
    }

    /// The first run of a tile that a `wmma.load` of A or B gives, and the bytes of each run that precede the tile.
    #[inline(always)]
    pub fn corner(self, tile: usize) -> (usize, usize) {
        // Both divisors are powers of two.
        let divide = |by: usize| (tile >> by.trailing_zeros(), tile & (by - 1));
        let (bits, (line, depth)) = if self.action == Action::LoadA {
            let (depth, line) = divide(self.rows);
            (self.a.bits(), (line, depth))
        } else {
            (self.b.bits(), divide(self.depth))
        };
        let (line, element) = (8 * line, depth * (128 >> bits.trailing_zeros()).max(4));
        let (run, element) = if self.has(flag::TRANSPOSED) { (element, line) } else { (line, element) };
        (run, element * bits / 8)
    }

    pub const fn encode(self) -> u64 {
        let Self { action, rows, columns, depth, steps, a, b, c, d, flags } = self;
        let fields =
            [action as _, rows, columns, depth, a as _, b as _, c as _, d as _, flags as _, steps - 1];
        let (mut code, mut i) = (0, 0);
        while i < fields.len() {
            code |= (fields[i] as u64) << Self::BOUNDS[i];
            i += 1;
        }
        code
    }

    /// Decodes that alone.
    #[inline(always)]
    pub fn action_of(code: u64) -> Action {
        Action::ALL[code as usize % (1 << Self::BOUNDS[1])]
    }

    /// # Panics
    ///
    /// If the action or a format is not one of this version's.
    #[inline(always)]
    pub fn decode(code: u64) -> Self {
        let field = |i: usize| {
            ((code << (64 - Self::BOUNDS[i + 1])) >> (64 - Self::BOUNDS[i + 1] + Self::BOUNDS[i])) as usize
        };
        Self {
            action: Self::action_of(code),
            rows: field(1),
            columns: field(2),
            depth: field(3),
            steps: field(9) + 1,
            a: Format::ALL[field(4)],
            b: Format::ALL[field(5)],
            c: Format::ALL[field(6)],
            d: Format::ALL[field(7)],
            flags: field(8) as u32,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_encoding_is_frozen() {
        let operation = Operation {
            action: Action::WarpgroupProduct,
            rows: 2,
            columns: 32,
            depth: 4,
            steps: 1,
            a: Format::E4m3,
            b: Format::E5m2,
            c: Format::F32,
            d: Format::F32,
            flags: flag::SHARED | flag::SPARSE,
        };
        assert_eq!(operation.encode(), 0x1118_cc54_8081);
        assert_eq!(Operation::decode(0x1118_cc54_8081), operation);
        assert_eq!(Operation { steps: 16, ..operation }.encode(), 0xf000_1118_cc54_8081);
        let tile = TileAddress { address: 3, first_run: 8, offset: -16 };
        assert_eq!(tile.encode(), 0x0003_0008_ffff_fff0);
        assert_eq!(TileAddress::decode(0x0003_0008_ffff_fff0), tile);
    }

    #[test]
    fn the_tables_are_in_the_order_of_the_codes() {
        assert!(Action::ALL.iter().enumerate().all(|(code, &action)| action as usize == code));
        assert!(Format::ALL.iter().enumerate().all(|(code, &format)| format as usize == code));
    }
}
