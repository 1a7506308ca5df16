//! Values and sets that span the lanes of a warp.

use crate::ptx::Type;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

pub const WARP_SIZE: usize = 32;

/// One value for each lane.
pub type Row = [u64; WARP_SIZE];

/// A set of lanes, which iterates from the lowest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lanes(pub u32);

impl Lanes {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn contains(self, lane: usize) -> bool {
        self.0 >> lane & 1 != 0
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    /// The lowest lane of a set that is not empty.
    pub fn first(self) -> usize {
        self.0.trailing_zeros() as usize
    }

    /// Each value of `key`, with the lanes that have it.
    pub fn group_by<K: PartialEq>(mut self, key: impl Fn(usize) -> K) -> impl Iterator<Item = (K, Self)> {
        std::iter::from_fn(move || {
            let value = key(self.into_iter().next()?);
            let group = self.filter(|lane| key(lane) == value);
            self -= group;
            Some((value, group))
        })
    }

    pub fn filter(self, keep: impl Fn(usize) -> bool) -> Self {
        let mut kept = 0;
        self.each(|lane| kept |= u32::from(keep(lane)) << lane);
        Self(kept)
    }

    /// A `for` loop that the host's compiler can vectorize when the whole warp is active.
    #[inline]
    pub fn each(self, mut visit: impl FnMut(usize)) {
        if self == Self::ALL { (0..WARP_SIZE).for_each(visit) } else { self.into_iter().for_each(&mut visit) }
    }
}

#[derive(Clone)]
pub struct LaneIter(u32);

impl Iterator for LaneIter {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let lane = self.0.trailing_zeros() as usize;
        self.0 &= self.0.checked_sub(1)?;
        Some(lane)
    }
}

impl IntoIterator for Lanes {
    type Item = usize;
    type IntoIter = LaneIter;

    fn into_iter(self) -> LaneIter {
        LaneIter(self.0)
    }
}

impl BitAnd for Lanes {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Lanes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Lanes {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Sub for Lanes {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl SubAssign for Lanes {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// The lowest `count` bits set, for any count.
pub fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// Cuts a value to a width, and extends it to 64 bits again by its sign or with zeros.
#[derive(Clone, Copy, Debug)]
pub struct Extension {
    mask: u64,
    sign: u64,
}

impl Extension {
    pub fn new(bits: u32, signed: bool) -> Self {
        let mask = low_bits(bits);
        Self { mask, sign: if signed { mask ^ mask >> 1 } else { 0 } }
    }

    pub fn of(ty: Type) -> Self {
        Self::new(ty.bits(), ty.is_signed())
    }

    #[inline]
    pub fn apply(self, value: u64) -> u64 {
        (value & self.mask ^ self.sign).wrapping_sub(self.sign)
    }

    /// The number that an extended value stands for.
    #[inline]
    pub fn number(self, value: u64) -> i128 {
        if self.sign != 0 { (value as i64).into() } else { value.into() }
    }

    /// The number that the bits of `value` from `position` up stand for.
    pub fn field(self, value: u64, position: u32) -> i128 {
        self.number(self.apply(value >> position))
    }

    /// The nearest number in range.
    pub fn saturate(self, number: i128) -> i128 {
        number.clamp(-i128::from(self.sign), (self.mask - self.sign).into())
    }
}
