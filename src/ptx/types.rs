//! Types, state spaces and the modifiers that several instruction families share.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Pred,
    B8,
    B16,
    B32,
    B64,
    B128,
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
    U16x2,
    S16x2,
    F16,
    F16x2,
    Bf16,
    Bf16x2,
    Tf32,
    F32,
    F32x2,
    F64,
    E4m3x2,
    E5m2x2,
    E3m2x2,
    E2m3x2,
    E2m1x2,
    Ue8m0x2,
    Ue5m3x2,
}

const TYPE_NAMES: &[(Type, &str)] = &[
    (Type::Pred, "pred"),
    (Type::B8, "b8"),
    (Type::B16, "b16"),
    (Type::B32, "b32"),
    (Type::B64, "b64"),
    (Type::B128, "b128"),
    (Type::U8, "u8"),
    (Type::U16, "u16"),
    (Type::U32, "u32"),
    (Type::U64, "u64"),
    (Type::S8, "s8"),
    (Type::S16, "s16"),
    (Type::S32, "s32"),
    (Type::S64, "s64"),
    (Type::U16x2, "u16x2"),
    (Type::S16x2, "s16x2"),
    (Type::F16, "f16"),
    (Type::F16x2, "f16x2"),
    (Type::Bf16, "bf16"),
    (Type::Bf16x2, "bf16x2"),
    (Type::Tf32, "tf32"),
    (Type::F32, "f32"),
    (Type::F32x2, "f32x2"),
    (Type::F64, "f64"),
    (Type::E4m3x2, "e4m3x2"),
    (Type::E5m2x2, "e5m2x2"),
    (Type::E3m2x2, "e3m2x2"),
    (Type::E2m3x2, "e2m3x2"),
    (Type::E2m1x2, "e2m1x2"),
    (Type::Ue8m0x2, "ue8m0x2"),
    (Type::Ue5m3x2, "ue5m3x2"),
];

impl Type {
    /// From its name without the dot.
    pub fn from_name(name: &str) -> Option<Type> {
        TYPE_NAMES.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }

    pub fn name(self) -> &'static str {
        TYPE_NAMES.iter().find(|entry| entry.0 == self).expect("every type has a name").1
    }

    /// The `.b` type of this size.
    pub fn untyped(bits: u32) -> Option<Type> {
        [Type::B8, Type::B16, Type::B32, Type::B64, Type::B128].into_iter().find(|ty| ty.bits() == bits)
    }

    pub fn is_untyped(self) -> bool {
        matches!(self, Type::B8 | Type::B16 | Type::B32 | Type::B64 | Type::B128)
    }

    /// Whether this is a scalar integer, signed or unsigned.
    pub fn is_integer(self) -> bool {
        self.is_signed() || matches!(self, Type::U8 | Type::U16 | Type::U32 | Type::U64)
    }

    pub fn bits(self) -> u32 {
        use Type::*;
        match self {
            Pred => 1,
            B8 | U8 | S8 | E2m1x2 => 8,
            B16 | U16 | S16 | F16 | Bf16 | E4m3x2 | E5m2x2 | E3m2x2 | E2m3x2 | Ue8m0x2 | Ue5m3x2 => 16,
            B32 | U32 | S32 | U16x2 | S16x2 | F16x2 | Bf16x2 | Tf32 | F32 => 32,
            B64 | U64 | S64 | F32x2 | F64 => 64,
            B128 => 128,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Whether this is a scalar signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Type::S8 | Type::S16 | Type::S32 | Type::S64)
    }

    /// Whether this is a floating-point type, packed or not.
    pub fn is_float(self) -> bool {
        use Type::*;
        matches!(self, F16 | F16x2 | Bf16 | Bf16x2 | Tf32 | F32 | F32x2 | F64) || self.is_narrow_pair()
    }

    /// Whether this is two floats of 8 bits or fewer, each in the low bits of its half.
    pub fn is_narrow_pair(self) -> bool {
        use Type::*;
        matches!(self, E4m3x2 | E5m2x2 | E3m2x2 | E2m3x2 | E2m1x2 | Ue8m0x2 | Ue5m3x2)
    }

    /// The type of each half of a packed pair of 16-bit values.
    pub fn unpacked(self) -> Option<Type> {
        match self {
            Type::U16x2 => Some(Type::U16),
            Type::S16x2 => Some(Type::S16),
            Type::F16x2 => Some(Type::F16),
            Type::Bf16x2 => Some(Type::Bf16),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Generic,
    Global,
    Shared,
    Local,
    Const,
    Param,
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ".{}", self.name())
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Space::Generic => "generic",
            Space::Global => ".global",
            Space::Shared => ".shared",
            Space::Local => ".local",
            Space::Const => ".const",
            Space::Param => ".param",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    NearestEven,
    /// `.rna`
    NearestAway,
    Zero,
    Down,
    Up,
}

/// How a memory access is ordered. To the engines, every scope is as wide as the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ordering {
    Weak,
    /// `.relaxed`, `.volatile`, `.mmio`, and the cache operators that polling code uses (`.cv`).
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
}

/// The threads that an operation can synchronize with. Only the sanitizer holds a kernel to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Block,
    Cluster,
    /// `.gpu` and `.sys`.
    Device,
}
