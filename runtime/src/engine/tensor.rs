//! Which bytes of global and of shared memory a tensor copy pairs.

use crate::abi::tensor::{Action, Element, MAX_RANK, Mode, OUT_OF_BOUNDS_NAN, Request, TensorMap};
use std::array;

/// A swizzle moves these bytes together, and a row of a box is made of them.
pub const CHUNK: u64 = 16;
/// A swizzle permutes the chunks of each line of shared memory. A tile starts a line.
const LINE: u64 = 128;
const MAX_BOX: u32 = 256;
const MAX_PIXELS: u32 = 1024;
const MAX_STEP: u32 = 8;
const MAX_HALO: u32 = 511;
const MAX_WIDE_OFFSET: u32 = 31;

// Codes of `TensorMap::swizzle` and `TensorMap::atomicity`.
const SWIZZLE_128: u8 = 3;
const SWIZZLE_96: u8 = 4;
const FLIP: u8 = 2;

/// Why a map or a copy is not valid.
pub type Objection = &'static str;

fn require(condition: bool, otherwise: Objection) -> Result<(), Objection> {
    if condition { Ok(()) } else { Err(otherwise) }
}

impl TensorMap {
    /// Applies the rules that the `cuTensorMapEncode` functions share, and gives the type.
    pub fn check(&self) -> Result<Element, Objection> {
        let (rank, is_im2col) = (usize::from(self.last_axis) + 1, self.mode != Mode::Tile as u8);
        let least_rank = if is_im2col { 3 } else { 1 };
        require((least_rank..=MAX_RANK).contains(&rank), "the tensor map's rank is out of range")?;
        let element = Element::from_code(self.element).ok_or("the tensor map has no valid type")?;
        require(self.fills_with_nan == 0 || element.is_float(), "only floats can be filled with NaN")?;

        let alignment = if element.is_padded() { 2 * CHUNK } else { CHUNK };
        require(self.address.is_multiple_of(alignment), "the tensor's address is misaligned")?;
        let is_stride = |stride: &u64| stride.is_multiple_of(alignment) && *stride < 1 << 40;
        require(self.strides[..rank - 1].iter().all(is_stride), "a stride is misaligned, or too large")?;
        let is_step = |step| (1..=MAX_STEP).contains(step);
        require(self.steps[1..rank].iter().all(is_step), "an element stride is not from 1 to 8")?;

        let limits = if is_im2col { &[MAX_BOX, MAX_PIXELS] } else { &[MAX_BOX; MAX_RANK][..rank] };
        let fits = limits.iter().zip(self.box_sizes).all(|(&limit, size)| (1..=limit).contains(&size));
        require(fits, "a size of the box is zero, or too large")?;
        let (length, width) = (self.sizes[0], self.box_sizes[0]);
        let has_whole_rows = match element {
            Element::B4 => length.is_multiple_of(2),
            _ => !element.is_padded() || length.is_multiple_of(128) && width == 128,
        };
        require(has_whole_rows, "the rows do not suit a type of under 8 bits")?;
        let row_bits = u64::from(width * element.bits());
        require(row_bits.is_multiple_of(8 * CHUNK), "a row of the box is not a multiple of 16 bytes")?;
        require(self.swizzle <= SWIZZLE_96 && self.atomicity <= 3, "the swizzle is not valid")?;
        require(
            !element.is_padded() || self.swizzle != SWIZZLE_96 && !self.flips(),
            "the swizzle does not suit a padded type",
        )?;
        require(
            self.swizzle == 0 || row_bits <= 8 * self.swizzle_width(),
            "the box is wider than its swizzle",
        )?;
        Ok(element)
    }

    fn swizzle_width(&self) -> u64 {
        if self.swizzle == SWIZZLE_96 { 6 * CHUNK } else { CHUNK << self.swizzle }
    }

    /// The bytes within which a swizzle exchanges its atoms.
    fn swizzle_span(&self) -> u64 {
        if self.swizzle == SWIZZLE_96 { 2 * CHUNK } else { self.swizzle_width() }
    }

    fn flips(&self) -> bool {
        (self.swizzle, self.atomicity) == (SWIZZLE_128, FLIP)
    }

    /// The bytes that a swizzle keeps together.
    fn swizzle_atom(&self) -> u64 {
        match (self.swizzle, self.atomicity) {
            (SWIZZLE_128, 1 | FLIP) => 2 * CHUNK,
            (SWIZZLE_128, 3) => 4 * CHUNK,
            _ => CHUNK,
        }
    }
}

/// Bytes that are adjacent in both memories: a chunk, or else one element or word.
/// Where a traversal [packs](Traversal::packs), it is a chunk of shared memory and 12 bytes of the tensor.
#[derive(Clone, Copy)]
pub struct Piece {
    pub shared: u64,
    /// `None` outside the tensor.
    pub global: Option<u64>,
    pub size: usize,
}

/// How a traversal moves along an axis other than the first.
#[derive(Clone, Copy, Default)]
struct Cursor {
    at: i64,
    /// Where it goes when it reaches `end`, which advances the next axis.
    restart: i64,
    end: i64,
}

/// A valid copy.
pub struct Traversal<'a> {
    map: &'a TensorMap,
    request: &'a Request,
    tile: u64,
    pub element: Element,
}

impl<'a> Traversal<'a> {
    /// `tile` is the shared or the generic address of the box's image.
    pub fn new(map: &'a TensorMap, request: &'a Request, tile: u64) -> Result<Self, Objection> {
        let (element, operation) = (map.check()?, request.operation);
        require(u32::from(map.last_axis) + 1 == operation.rank, "the tensor map has another rank")?;
        let mode = if operation.mode == Mode::FourRows { Mode::Tile } else { operation.mode };
        require(map.mode == mode as u8, "the tensor map has another mode")?;
        let [halo, offset, _] = request.offsets;
        require(
            mode != Mode::Wide || halo <= MAX_HALO && offset <= MAX_WIDE_OFFSET,
            "the halo or the offset is too large",
        )?;
        require(operation.mode != Mode::FourRows || map.box_sizes[1] == 1, "the box must have one row")?;
        require(
            admits(element, operation.action),
            "the operation is not supported on the tensor map's type",
        )?;
        require(tile.is_multiple_of(LINE), "the tile in shared memory is not aligned to 128 bytes")?;
        let start = i64::from(request.coordinates[0]) * i64::from(element.bits());
        require(start % (8 * CHUNK as i64) == 0, "the box does not start at a multiple of 16 bytes")?;
        Ok(Self { map, request, tile, element })
    }

    /// What an `mbarrier` counts: all of the box, and no padding.
    pub fn bytes(&self) -> u64 {
        self.rows() * self.bytes_of(self.map.box_sizes[0].into()) as u64
    }

    /// What a load gives for each 16 bits outside the tensor.
    pub fn fill(&self) -> u16 {
        if self.map.fills_with_nan == 0 { 0 } else { OUT_OF_BOUNDS_NAN }
    }

    /// Whether each element goes through [`round_to_tf32`].
    pub fn rounds(&self) -> bool {
        self.request.operation.action == Action::Load
            && matches!(self.element, Element::Tf32 | Element::Tf32Flushed)
    }

    /// Whether each byte of shared memory gives only its low six bits.
    pub fn packs(&self) -> bool {
        self.request.operation.action == Action::Store && self.element == Element::B6Padded
    }

    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(Piece)) {
        let (map, element) = (self.map, self.element);
        let (filled, unit) = match element.is_padded() {
            true => (self.bytes_of(16), if self.packs() { 12 } else { 4 }),
            false => (CHUNK as i64, element.bits().div_ceil(8) as usize),
        };
        let (first, length) =
            (self.bytes_of(self.request.coordinates[0].into()), self.bytes_of(map.sizes[0].into()));
        let chunks = self.bytes_of(map.box_sizes[0].into()) / filled;
        let pitch = if map.swizzle == 0 { chunks as u64 * CHUNK } else { map.swizzle_width() };
        let (atom, span, flips) = (map.swizzle_atom(), map.swizzle_span(), map.flips());
        let mut cursors = self.cursors();
        for row in 0..self.rows() {
            let start = self.row_address(&cursors);
            let global =
                |at: i64| start.filter(|_| (0..length).contains(&at)).map(|it| it.wrapping_add(at as u64));
            for chunk in 0..chunks {
                let (linear, at) =
                    (self.tile.wrapping_add(row * pitch + chunk as u64 * CHUNK), first + chunk * filled);
                let shared = linear ^ ((linear / LINE * atom) & (span - 1));
                let flip = if flips { linear / LINE % 2 * (CHUNK / 2) } else { 0 };
                if filled == CHUNK as i64
                    && flip == 0
                    && (0..length).contains(&at) == (0..length).contains(&(at + filled - 1))
                {
                    visit(Piece { shared, global: global(at), size: CHUNK as usize });
                    continue;
                }
                for offset in (0..filled).step_by(unit) {
                    let shared = shared + (offset as u64 ^ flip);
                    visit(Piece { shared, global: global(at + offset), size: unit });
                }
            }
            self.advance(&mut cursors, row);
        }
    }

    /// Of so many elements in global memory.
    fn bytes_of(&self, elements: i64) -> i64 {
        elements * i64::from(self.element.bits()) / 8
    }

    fn outer_axes(&self) -> std::ops::Range<usize> {
        1..self.request.operation.rank as usize
    }

    fn rows(&self) -> u64 {
        let TensorMap { box_sizes, steps, .. } = self.map;
        match self.request.operation.mode {
            Mode::Tile => {
                self.outer_axes().map(|axis| u64::from(box_sizes[axis].div_ceil(steps[axis]))).product()
            }
            Mode::FourRows => 4,
            Mode::Im2col => box_sizes[1].into(),
            Mode::Wide => (box_sizes[1] + self.request.offsets[0]).into(),
        }
    }

    fn cursors(&self) -> [Cursor; MAX_RANK] {
        let map = self.map;
        array::from_fn(|axis| {
            let at = self.request.coordinates[axis].into();
            let between_corners = |offset: i64| Cursor {
                at: at + offset,
                restart: i64::from(map.lower_corner[axis - 1]) + offset,
                end: i64::from(map.sizes[axis]) + i64::from(map.upper_corner[axis - 1]) + offset,
            };
            let is_spatial = (1..map.last_axis.into()).contains(&axis);
            match self.request.operation.mode {
                Mode::Im2col if is_spatial => between_corners(self.request.offsets[axis - 1].into()),
                Mode::Wide if axis == 1 => between_corners(self.request.offsets[1].into()),
                Mode::Wide if is_spatial => Cursor { at, restart: at, end: at + 1 },
                Mode::Tile => Cursor { at, restart: at, end: at + i64::from(map.box_sizes[axis]) },
                _ => Cursor { at, restart: at, end: i64::MAX },
            }
        })
    }

    /// Moves from `row` to the next.
    #[inline]
    fn advance(&self, cursors: &mut [Cursor; MAX_RANK], row: u64) {
        if self.request.operation.mode == Mode::FourRows {
            cursors[1].at = self.request.coordinates[1 + (row as usize + 1) % 4].into();
            return;
        }
        for axis in self.outer_axes() {
            let cursor = &mut cursors[axis];
            cursor.at += i64::from(self.map.steps[axis]);
            if cursor.at < cursor.end {
                return;
            }
            cursor.at = cursor.restart;
        }
    }

    /// `None` outside the tensor.
    #[inline]
    fn row_address(&self, cursors: &[Cursor; MAX_RANK]) -> Option<u64> {
        self.outer_axes().try_fold(self.map.address, |address, axis| {
            let index = u32::try_from(cursors[axis].at).ok().filter(|&index| index < self.map.sizes[axis])?;
            Some(address.wrapping_add(self.map.strides[axis - 1].wrapping_mul(index.into())))
        })
    }
}

fn admits(element: Element, action: Action) -> bool {
    let bits = element.bits();
    match action {
        Action::Load => true,
        Action::Store => element != Element::B4Padded,
        Action::Add => element.is_float() || bits >= 32,
        Action::Min | Action::Max => element.is_float() == (bits == 16) && bits >= 16,
        Action::Inc | Action::Dec => element == Element::U32,
        Action::And | Action::Or | Action::Xor => !element.is_float() && bits >= 32,
    }
}

/// Rounds each `f32` to nearest even, and leaves infinities and NaNs as they are.
#[inline]
pub fn round_to_tf32(bytes: &mut [u8]) {
    const DROPPED: u32 = 0x1fff;
    for word in bytes.as_chunks_mut().0.iter_mut().filter(|word| f32::from_le_bytes(**word).is_finite()) {
        let bits = u32::from_le_bytes(*word);
        *word = ((bits + DROPPED / 2 + (bits >> DROPPED.count_ones() & 1)) & !DROPPED).to_le_bytes();
    }
}
