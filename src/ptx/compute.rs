//! The instructions whose results depend on their sources alone.
//!
//! Operands are in the manual's order unless a comment says otherwise. Each carries its own type, so a
//! variant names only the types that its operands do not tell.

use super::{Rounding, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compute {
    /// Copies source `i` to result `i`.
    Move,
    /// `d = element...`, lowest bits first.
    Pack,
    /// `element... = a`, lowest bits first.
    Unpack,
    /// `selp`
    Select,
    /// `slct`
    SelectBySign {
        ftz: bool,
    },
    /// The type is the instruction's: that of the first source.
    Integer(IntegerOp, Type),
    /// `d, carry out = a, b, [c], carry in`. The flag is an ordinary predicate register here. An
    /// instruction that does not read it gets a literal, and one without `.cc` gets a sink.
    Carry(CarryOp, Type),
    Bits(BitOp, Type),
    /// The type is the result's. The mixed-precision forms have narrower sources.
    Float(FloatOp, Type, FloatModifiers),
    /// `testp`
    Classify(FloatClass),
    /// `setp`: `p, q = a, b, [c]`
    SetPredicate(Comparison),
    /// `set`: `d = a, b, [c]`
    Set(Comparison),
    /// `d = a`, or `d = a, b` where two values are packed.
    Convert(Conversion),
    /// `cvt.pack.sat`: `d = a, b, [c]`, to fields of `bits` bits.
    ConvertPack {
        bits: u8,
        signed: bool,
    },
    Video(Video),
}

/// The part of a product that an instruction keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Low,
    High,
    Wide,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerOp {
    Add { saturate: bool },
    Sub { saturate: bool },
    Mul(Product),
    Mad { part: Product, saturate: bool },
    Mul24(Product),
    Mad24 { part: Product, saturate: bool },
    Sad,
    Div,
    Rem,
    Abs,
    Neg,
    Min { relu: bool },
    Max { relu: bool },
    Dp4a,
    Dp2a { high: bool },
}

/// As on the hardware, a subtraction is `a + !b + carry`: its flag is set where there was no borrow,
/// and plain `sub.cc` has a carry in of true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CarryOp {
    Add,
    Sub,
    MadLow,
    MadHigh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitOp {
    And,
    Or,
    Xor,
    Not,
    Cnot,
    /// `d = a, b, c`; with `combine`, `d, p = a, b, c, q`.
    Lop3 {
        table: u8,
        combine: Option<BoolOp>,
    },
    Shl,
    Shr,
    /// `shf`
    Funnel {
        left: bool,
        clamp: bool,
    },
    Popc,
    Clz,
    Bfind {
        shift_amount: bool,
    },
    Fns,
    Brev,
    Bfe,
    Bfi,
    Szext {
        clamp: bool,
    },
    Bmsk {
        clamp: bool,
    },
    Prmt(Permute),
    /// `clmad`: a half of the product of two polynomials over GF(2), plus a third.
    CarrylessMad {
        high: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permute {
    Generic,
    Forward4,
    Backward4,
    Replicate8,
    EdgeClampLeft,
    EdgeClampRight,
    Replicate16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    /// `fma` and `mad`.
    Fma,
    Div,
    Abs,
    Neg,
    CopySign,
    /// Of two sources or three.
    Min,
    Max,
    Rcp,
    Sqrt,
    Rsqrt,
    Sin,
    Cos,
    Lg2,
    Ex2,
    Tanh,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// No modifier: rounds to nearest, and a `mul` may fuse with an `add` or a `sub`.
    #[default]
    Unspecified,
    Rounded(Rounding),
    Approx,
    /// `div.full`
    Full,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FloatModifiers {
    pub precision: Precision,
    /// Also set where the target implies it, as sm_1x does for f32.
    pub ftz: bool,
    pub saturate: bool,
    pub relu: bool,
    /// `.NaN`
    pub propagate_nan: bool,
    pub abs: bool,
    pub xorsign: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatClass {
    Finite,
    Infinite,
    Number,
    NotANumber,
    Normal,
    Subnormal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub relation: Relation,
    /// The result where an operand is NaN.
    pub unordered: bool,
    pub combine: Option<BoolOp>,
    pub ftz: bool,
}

/// Integers compare as their type says: `lo`, `ls`, `hi` and `hs` have unsigned operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// `num`
    Always,
    /// `nan`, with `unordered`.
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoolOp {
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conversion {
    pub to: Type,
    pub from: Type,
    pub rounding: Option<Rounding>,
    /// The rounding is to a whole number: `.rni`, `.rzi`, `.rmi` or `.rpi`.
    pub integral: bool,
    pub ftz: bool,
    pub saturate: bool,
    pub saturate_finite: bool,
    pub relu: bool,
    /// `.pzo`: a result of -0 becomes +0.
    pub positive_zero: bool,
}

impl Conversion {
    /// With no other modifier.
    pub fn new(to: Type, from: Type, rounding: Option<Rounding>) -> Self {
        let [integral, ftz, saturate, saturate_finite, relu, positive_zero] = [false; _];
        Self { to, from, rounding, integral, ftz, saturate, saturate_finite, relu, positive_zero }
    }
}

/// A video instruction: `d = a, b, [c]`. The operands' types, `.u32` or `.s32`, give their signedness.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Video {
    pub op: VideoOp,
    pub saturate: bool,
    pub form: VideoForm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VideoOp {
    Add,
    Sub,
    AbsDiff,
    Min,
    Max,
    Average,
    Shl { clamp: bool },
    Shr { clamp: bool },
    Set(Relation),
    Mad { negate_a: bool, negate_b: bool, negate_c: bool, plus_one: bool, shift: u8 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VideoForm {
    Scalar {
        a: Field,
        b: Field,
        /// Anything but [`Field::Word`] merges the result into `c`.
        d: Field,
        secondary: Option<Secondary>,
    },
    Simd {
        /// 2 or 4.
        lanes: u8,
        /// For each lane from the lowest, an index into the elements of `a` and then those of `b`.
        a: [u8; 4],
        b: [u8; 4],
        /// One bit for each lane that takes part.
        mask: u8,
        /// `.add`: sums the lanes into `c`.
        accumulate: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Byte(u8),
    Half(u8),
    Word,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secondary {
    Add,
    Min,
    Max,
}
