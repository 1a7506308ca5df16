//! The operands and results of a matrix cut, for one warp.

use std::mem::MaybeUninit;

use super::Tile;
use crate::abi::matrix::{Operation, flag};
use crate::abi::{Operand, OperandKind};

/// A `u32` or `u64`.
pub trait Register: Copy + Default + Into<u64> {
    const SLOT: OperandKind;

    fn truncate(bits: u64) -> Self;
}

impl Register for u32 {
    const SLOT: OperandKind = OperandKind::Slot32;

    #[inline(always)]
    fn truncate(bits: u64) -> Self {
        bits as u32
    }
}

impl Register for u64 {
    const SLOT: OperandKind = OperandKind::Slot64;

    #[inline(always)]
    fn truncate(bits: u64) -> Self {
        bits
    }
}

/// Room for a tile that is not in a slot.
pub type Spare = MaybeUninit<Tile>;

#[cold]
#[inline(always)]
fn spread<R: Register>(value: u64, spare: &mut MaybeUninit<[R; 32]>) -> &[R; 32] {
    spare.write([R::truncate(value); 32])
}

/// The warps that are at a cut.
pub struct Warps<'a> {
    /// The encoded operation.
    pub code: u64,
    /// Those after the operation.
    operands: &'a [Operand],
    results: &'a [Operand],
    frames: &'a [*mut u8],
    shared: *mut u8,
    /// Where the block's own shared memory starts in its cluster's.
    pub shared_start: usize,
}

impl<'a> Warps<'a> {
    /// # Safety
    ///
    /// The operands and results suit their operation, their slots lie in each of `frames`, aligned, no result
    /// shares a slot with an operand unless the ABI allows it, and the memory that they address is valid.
    #[inline]
    pub unsafe fn new(
        operands: &'a [Operand],
        results: &'a [Operand],
        frames: &'a [*mut u8],
        shared: *mut u8,
    ) -> Self {
        Self { code: operands[0].value, operands: &operands[1..], results, frames, shared, shared_start: 0 }
    }

    #[inline(always)]
    pub fn operands(&self) -> &'a [Operand] {
        self.operands
    }

    /// Whether each result that is read has the slot of an operand, in order from `first` on.
    #[inline(always)]
    pub fn results_replace(&self, first: usize) -> bool {
        let replaces = |(result, operand): (&Operand, &Operand)| {
            result.kind == OperandKind::None || (result.value, result.kind) == (operand.value, operand.kind)
        };
        self.results.iter().zip(&self.operands[first..]).all(replaces)
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.frames.len()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Warp<'a> {
        let Self { operands, results, shared, shared_start, .. } = *self;
        Warp { operands, results, frame: self.frames[index], shared, shared_start }
    }

    #[inline(always)]
    pub fn each(&self) -> impl Iterator<Item = Warp<'a>> {
        let Self { operands, results, shared, shared_start, .. } = *self;
        self.frames.iter().map(move |&frame| Warp { operands, results, frame, shared, shared_start })
    }
}

#[derive(Clone, Copy)]
pub struct Warp<'a> {
    operands: &'a [Operand],
    results: &'a [Operand],
    frame: *mut u8,
    pub shared: *mut u8,
    pub shared_start: usize,
}

impl Warp<'_> {
    #[inline(always)]
    pub fn operand_count(&self) -> usize {
        self.operands.len()
    }

    #[inline(always)]
    pub fn result_count(&self) -> usize {
        self.results.len()
    }

    /// Every lane of an operand. A constant is spread out in `spare`.
    #[inline(always)]
    pub fn read<'s, R: Register>(&'s self, index: usize, spare: &'s mut MaybeUninit<[R; 32]>) -> &'s [R; 32] {
        let Operand { kind, value, .. } = self.operands[index];
        if kind == R::SLOT {
            // SAFETY: by the promise of `Warps::new` the slot is there, and no result is written over it meanwhile.
            unsafe { &*self.frame.add(value as usize).cast() }
        } else {
            spread(value, spare)
        }
    }

    /// Lane 0 of an operand of any kind.
    #[inline(always)]
    pub fn uniform(&self, index: usize) -> u64 {
        match self.operands[index].kind {
            OperandKind::Slot32 => self.read::<u32>(index, &mut MaybeUninit::uninit())[0].into(),
            OperandKind::Slot64 => self.read::<u64>(index, &mut MaybeUninit::uninit())[0],
            OperandKind::None | OperandKind::Constant => self.operands[index].value,
        }
    }

    /// An operand that is always a constant.
    #[inline(always)]
    pub fn constant(&self, index: usize) -> u64 {
        self.operands[index].value
    }

    /// The slot of a result, unless nothing reads it.
    #[inline(always)]
    pub fn result<R: Register>(&self, index: usize) -> Option<*mut [R; 32]> {
        let Operand { kind, value, .. } = self.results[index];
        (kind == R::SLOT).then(|| self.frame.wrapping_add(value as usize).cast())
    }

    #[inline(always)]
    pub fn write<R: Register>(&self, index: usize, lanes: [R; 32]) {
        if let Some(slot) = self.result(index) {
            // SAFETY: by the promise of `Warps::new` the slot is there, and nothing refers to it.
            unsafe { slot.write(lanes) };
        }
    }

    /// Turns a lane of the first operand into the host address of its access.
    #[inline(always)]
    pub fn locator(&self, op: Operation) -> impl Fn(u64) -> *mut u8 + Copy {
        self.locator_with(op.has(flag::SHARED), self.constant(1))
    }

    /// The same for any address, and this offset.
    #[inline(always)]
    pub fn locator_with(&self, is_shared: bool, offset: u64) -> impl Fn(u64) -> *mut u8 + Copy {
        let shared = self.shared;
        move |base| {
            let address = base.wrapping_add(offset);
            if is_shared { shared.wrapping_add(address as u32 as usize) } else { address as *mut u8 }
        }
    }
}
