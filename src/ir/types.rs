//! The types of the IR. They give only a size: an operation says whether it sees integers or floats.

use super::Element;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    bits: u8,
    vector: bool,
}

impl Type {
    pub const VOID: Self = Self { bits: 0, vector: false };
    pub const PRED: Self = Self { bits: 1, vector: false };
    pub const B32: Self = Self { bits: 32, vector: false };
    pub const B64: Self = Self { bits: 64, vector: false };

    /// The narrowest type that holds `bits` bits.
    pub fn holding(bits: u32) -> Self {
        match bits {
            1 => Self::PRED,
            ..=32 => Self::B32,
            _ => Self::B64,
        }
    }

    /// The bits of each lane.
    pub fn bits(self) -> u32 {
        self.bits.into()
    }

    pub fn all_ones(self) -> u64 {
        low_bits(self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        self.all_ones() ^ (self.all_ones() >> 1)
    }

    /// `bits` as a signed number of this width.
    pub fn signed(self, bits: u64) -> i64 {
        ((bits & self.all_ones()) ^ self.sign_bit()).wrapping_sub(self.sign_bit()) as i64
    }

    pub fn is_vector(self) -> bool {
        self.vector
    }

    /// One of these for each of the function's lanes.
    pub fn vector(self) -> Self {
        Self { vector: true, ..self }
    }

    pub fn scalar(self) -> Self {
        Self { vector: false, ..self }
    }

    /// This type with as many lanes as `other`.
    pub fn like(self, other: Self) -> Self {
        Self { vector: other.vector, ..self }
    }

    /// How a lane of this type is kept in memory.
    pub fn element(self) -> Element {
        if self.bits == 64 { Element::B64 } else { Element::B32 }
    }
}

impl From<Element> for Type {
    fn from(element: Element) -> Self {
        Self::holding(element.bytes() * 8)
    }
}

pub fn low_bits(count: u32) -> u64 {
    1u64.checked_shl(count).map_or(u64::MAX, |bit| bit - 1)
}
