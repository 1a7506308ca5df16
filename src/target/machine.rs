//! A CPU as one code generator sees it.

use super::{Costs, Target};
use crate::ir::{Lanes, Type};
use target_lexicon::CallingConvention;

/// The fewest lanes of a vector, on every machine. They may fill only part of a register.
pub const MIN_VECTOR_LANES: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generator {
    Cranelift,
    Avx2,
}

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub generator: Generator,
    pub register_bits: u32,
    /// How many vector registers there are.
    pub registers: u32,
    pub features: Features,
    pub costs: &'static Costs,
}

/// The operations that not every machine has. Legalization spells out those that one lacks.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    /// Between binary16 and binary32.
    pub half_conversion: bool,
    /// Between floats and any integers, not just signed ones of 32 bits.
    pub any_conversion: bool,
    /// Every atomic operation on integers, with its old value, but for increments and decrements.
    pub any_atomic: bool,
    /// Binary64 arithmetic that rounds in any direction, and arithmetic that keeps subnormals in a region that flushes.
    pub float_modes: bool,
    /// Of scalars.
    pub bit_reversal: bool,
    /// Shifts by a count for each lane.
    pub per_lane_shifts: bool,
    /// A product of 64-bit lanes that hold 32-bit numbers, in one instruction.
    pub word_products: bool,
    /// Permutations, arithmetic and dot products of the bytes and halves of each lane. With those, a table counts its ones.
    pub narrow_lanes: bool,
    /// Loads and stores of consecutive 32- or 64-bit elements under a mask.
    pub masked_accesses: bool,
    /// Moves between any lanes. Like prefetches, nothing asks for these unless the machine has them.
    pub lane_permutes: bool,
    pub prefetch: bool,
}

impl Features {
    /// Whether the access can have a mask with no loop over the lanes.
    pub fn has_masked(self, lanes: Lanes, has_index: bool) -> bool {
        self.masked_accesses
            && !has_index
            && lanes.is_dense()
            && lanes.fields == 1
            && lanes.element.bytes() >= 4
    }
}

impl Machine {
    /// Cranelift has every target, but only vectors of 128 bits.
    pub fn cranelift(target: &Target) -> Self {
        Self {
            generator: Generator::Cranelift,
            register_bits: 128,
            registers: if target.is_x86() { 16 } else { 32 },
            features: Features {
                half_conversion: false,
                any_conversion: true,
                any_atomic: !target.is_x86(),
                float_modes: false,
                bit_reversal: true,
                per_lane_shifts: false,
                word_products: false,
                narrow_lanes: false,
                masked_accesses: false,
                lane_permutes: false,
                prefetch: false,
            },
            costs: &Costs::CRANELIFT,
        }
    }

    /// The widest vectors that any generator has for the target. A CPU with AVX-512 gets AVX2 too.
    pub fn widest(target: &Target) -> Self {
        if !target.has_avx2()
            || target.triple().default_calling_convention() != Ok(CallingConvention::SystemV)
        {
            return Self::cranelift(target);
        }
        Self {
            generator: Generator::Avx2,
            register_bits: 256,
            registers: 16,
            features: Features {
                half_conversion: true,
                any_conversion: false,
                any_atomic: false,
                float_modes: true,
                bit_reversal: false,
                per_lane_shifts: true,
                word_products: true,
                narrow_lanes: true,
                masked_accesses: true,
                lane_permutes: true,
                prefetch: true,
            },
            costs: &Costs::AVX2,
        }
    }

    /// The 32-bit lanes of one register.
    pub fn register_lanes(&self) -> u32 {
        self.register_bits / 32
    }

    /// The registers that a vector takes. A predicate has 32 bits for each lane.
    pub fn registers_for(&self, ty: Type, lanes: u32) -> u32 {
        (lanes * ty.element().bits()).div_ceil(self.register_bits)
    }
}
