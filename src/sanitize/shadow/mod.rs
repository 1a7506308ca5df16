//! Shadow state: follows undefined bits, and the variables that pointers come from, through registers and memory.
//!
//! Correct code copies uninitialized padding and computes on the garbage of idle lanes. So a read of undefined
//! bits is no fault: only a use of them that can change what the kernel does.

mod buffers;
mod memory;
mod propagate;
mod registers;

pub use buffers::{Bits, Definedness};
pub use memory::ShadowMemory;
pub use propagate::{compute, mix, smear};
pub use registers::{ShadowRegisters, Shadows};

use super::bounds::Location;
use super::scene::Actor;
use crate::ptx::VariableId;

/// What is known of a value besides its bits.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Shadow {
    #[default]
    Plain,
    /// An address that only additions have moved.
    Pointer(Referent),
    /// Made from an address in some other way. Added to a pointer, it may lead to any variable.
    Mixed,
    Undefined(Undefined),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Referent {
    /// In any space but the local one.
    Variable(VariableId),
    /// A variable of the frame with this serial number, or all of that frame.
    Frame(u32, Option<VariableId>),
    /// The allocation at this address.
    Heap(u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Undefined {
    /// Never zero.
    pub bits: u64,
    /// Who made them a value.
    pub reader: Actor,
    /// Where they were read, or `None` if a shuffle took them from a lane that was not there.
    pub location: Option<Location>,
    /// They followed defined bytes as a struct's padding does, and have only been moved since.
    pub may_be_padding: bool,
}

impl Shadow {
    pub fn undefined(self) -> Option<Undefined> {
        if let Self::Undefined(undefined) = self { Some(undefined) } else { None }
    }

    pub fn undefined_bits(self) -> u64 {
        self.undefined().map_or(0, |undefined| undefined.bits)
    }

    /// Whether any bit of the lowest byte is defined.
    pub fn has_defined_start(self) -> bool {
        !self.undefined_bits() & 0xff != 0
    }

    pub fn map_bits(self, map: impl FnOnce(u64) -> u64) -> Self {
        self.undefined().map_or(self, |undefined| undefined.with_bits(map(undefined.bits)))
    }
}

impl Undefined {
    pub fn with_bits(self, bits: u64) -> Shadow {
        if bits == 0 { Shadow::Plain } else { Shadow::Undefined(Self { bits, ..self }) }
    }

    /// The result of arithmetic on it.
    pub fn computed(self, bits: u64) -> Shadow {
        Self { may_be_padding: false, ..self }.with_bits(bits)
    }
}
