//! Lanes that share a value.

use super::*;

/// Numbers the lanes of a group by a run of the bits of their index, as `lane / 4` and `lane % 4` do. Those with
/// one number are a *team*.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Teams {
    pub first_bit: u8,
    pub bits: u8,
}

impl Teams {
    pub fn count(self) -> u32 {
        1 << self.bits
    }

    pub fn of(self, lane: u32) -> u32 {
        (lane >> self.first_bit) % self.count()
    }

    /// The vector that has the number of each lane's team.
    pub fn numbers(self, b: &Builder, ty: Type) -> Value {
        let lanes = b.emit(Op::Ramp(1), ty, &[]);
        b.and(b.shr_unsigned(lanes, u32::from(self.first_bit)), self.count() - 1)
    }
}
