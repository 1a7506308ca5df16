//! Reads the operands of cuts from warps' frames, and writes their results there.

use std::ops::{BitAnd, BitXor};

use crate::abi::{Cut, Operand, OperandKind, WARP_SIZE};

/// A value for each lane of a warp.
pub type Lanes<T = u32> = [T; WARP_SIZE as usize];

/// A predicate as slots hold it.
#[inline(always)]
pub fn predicate(value: bool) -> u32 {
    u32::from(value).wrapping_neg()
}

/// The value of `f` for each lane. Unlike `array::from_fn`, it is always inlined, and so takes on the SIMD
/// level of its caller.
#[inline(always)]
pub fn for_lanes<T: Copy + Default>(f: impl Fn(usize) -> T) -> Lanes<T> {
    let mut values = [T::default(); _];
    for (lane, value) in values.iter_mut().enumerate() {
        *value = f(lane);
    }
    values
}

/// The mask of the lanes where a predicate is true.
#[inline(always)]
pub fn ballot(predicates: &Lanes) -> u32 {
    (0..predicates.len()).fold(0, |mask, lane| mask | predicates[lane] & 1 << lane)
}

/// The mask of the lanes that hold `value`.
#[inline(always)]
pub fn lanes_holding<T: Copy + Eq>(values: &Lanes<T>, value: T) -> u32 {
    ballot(&for_lanes(|lane| predicate(values[lane] == value)))
}

/// An unsigned integer that a slot holds.
pub trait Word: Copy + Default + BitAnd<Output = Self> + BitXor<Output = Self> {
    /// All ones or zero.
    fn mask(value: bool) -> Self;
}

impl Word for u32 {
    #[inline(always)]
    fn mask(value: bool) -> Self {
        predicate(value)
    }
}

impl Word for u64 {
    #[inline(always)]
    fn mask(value: bool) -> Self {
        u64::from(value).wrapping_neg()
    }
}

/// Replaces the `lanes` of `old` with those of `new`. A choice by `if` would not be vectorized.
#[inline(always)]
pub fn blend<T: Word>(old: &Lanes<T>, lanes: u32, new: &Lanes<T>) -> Lanes<T> {
    for_lanes(|lane| old[lane] ^ (old[lane] ^ new[lane]) & T::mask(lanes & 1 << lane != 0))
}

/// A cut of the variant that is running.
#[derive(Clone, Copy)]
pub struct CutRef<'a> {
    pub index: u32,
    pub cut: &'a Cut,
}

impl<'a> CutRef<'a> {
    /// The cuts that its region may reach.
    #[inline(always)]
    pub fn successors(self) -> &'a [u32] {
        // SAFETY: the descriptor is valid.
        unsafe { self.cut.successors.as_slice() }
    }

    #[inline(always)]
    pub fn operand(self, index: usize) -> Operand {
        // SAFETY: the descriptor is valid.
        unsafe { self.cut.operands.as_slice() }.get(index).copied().unwrap_or(Operand::NONE)
    }

    #[inline(always)]
    pub fn result(self, index: usize) -> Operand {
        // SAFETY: the descriptor is valid.
        unsafe { self.cut.results.as_slice() }.get(index).copied().unwrap_or(Operand::NONE)
    }

    /// The value of an operand that is not in a slot, where an absent one is zero.
    #[inline(always)]
    pub fn constant(self, index: usize) -> Option<u32> {
        let Operand { value, kind, .. } = self.operand(index);
        matches!(kind, OperandKind::None | OperandKind::Constant).then_some(value as u32)
    }
}

/// The frames of a block's warps.
#[derive(Clone, Copy)]
pub struct Frames {
    start: *mut u8,
    frame_size: usize,
}

impl Frames {
    /// # Safety
    ///
    /// While the value is in use, `start` has a frame for every warp that it is asked for, and each frame
    /// has the slots of every operand that it is given.
    pub unsafe fn new(start: *mut u8, frame_size: u32) -> Self {
        Self { start, frame_size: frame_size as usize }
    }

    #[inline(always)]
    pub fn of(self, warp: u32) -> Frame {
        Frame(self.start.wrapping_add(warp as usize * self.frame_size))
    }
}

/// The slots of one warp.
#[derive(Clone, Copy)]
pub struct Frame(*mut u8);

impl Frame {
    pub fn as_ptr(self) -> *mut u8 {
        self.0
    }

    /// Where a slot is.
    #[inline(always)]
    pub fn slot<T>(self, operand: Operand) -> *mut Lanes<T> {
        self.0.wrapping_add(operand.value as usize).cast()
    }

    /// The low 32 bits of an operand.
    #[inline(always)]
    pub fn read(self, operand: Operand) -> Lanes {
        match operand.kind {
            // SAFETY: the promise of `Frames::new`.
            OperandKind::Slot32 => unsafe { self.slot(operand).read_unaligned() },
            OperandKind::Slot64 => self.read_wide(operand).map(|value| value as u32),
            OperandKind::None | OperandKind::Constant => [operand.value as u32; _],
        }
    }

    #[inline]
    pub fn read_wide(self, operand: Operand) -> Lanes<u64> {
        match operand.kind {
            // SAFETY: the promise of `Frames::new`.
            OperandKind::Slot32 => unsafe { self.slot::<u32>(operand).read_unaligned() }.map(u64::from),
            // SAFETY: as above.
            OperandKind::Slot64 => unsafe { self.slot(operand).read_unaligned() },
            OperandKind::None | OperandKind::Constant => [operand.value; _],
        }
    }

    /// The mask of the lanes where the low 32 bits of an operand are `value`.
    #[inline]
    pub fn lanes_holding(self, operand: Operand, value: u32) -> u32 {
        match operand.kind {
            OperandKind::None | OperandKind::Constant => predicate(operand.value as u32 == value),
            OperandKind::Slot32 | OperandKind::Slot64 => lanes_holding(&self.read(operand), value),
        }
    }

    /// Writes every lane of a 32-bit result.
    #[inline(always)]
    pub fn write(self, result: Operand, values: &Lanes) {
        if result.kind == OperandKind::Slot32 {
            // SAFETY: the promise of `Frames::new`.
            unsafe { self.slot(result).write_unaligned(*values) }
        }
    }

    /// Leaves the other lanes alone: they may keep other values in the same slot.
    #[inline(always)]
    pub fn write_lanes(self, result: Operand, lanes: u32, values: &Lanes) {
        if result.kind == OperandKind::Slot32 {
            self.write(result, &blend(&self.read(result), lanes, values));
        }
    }
}
