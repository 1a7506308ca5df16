//! A builder for floating-point arithmetic with one treatment of subnormals.

use crate::ir::{
    Builder, Convert, Extremum, Float, FloatCondition, FloatMode, Op, Operand, Subnormals, Type, Value,
};
use crate::ptx::Rounding;

/// Any operand but one of each operation may be a literal.
#[derive(Clone, Copy)]
pub struct Math<'a, 'f> {
    pub b: &'a Builder<'f>,
    ty: Type,
    mode: FloatMode,
}

macro_rules! operations {
    ($($name:ident($($operand:ident),*): $op:ident),* $(,)?) => {$(
        pub fn $name(self, $($operand: impl Operand),*) -> Value {
            self.b.float(Float::$op, self.mode, &[$(self.literal($operand)),*])
        }
    )*};
}

impl<'a, 'f> Math<'a, 'f> {
    pub fn new(b: &'a Builder<'f>, ty: Type, subnormals: Subnormals) -> Self {
        Self { b, ty, mode: subnormals.into() }
    }

    pub fn ty(self) -> Type {
        self.ty
    }

    pub fn flushes(self) -> bool {
        self.mode.subnormals == Subnormals::Flush
    }

    pub fn with(self, subnormals: Subnormals) -> Self {
        Self::new(self.b, self.ty, subnormals)
    }

    /// For operations where subnormals cannot arise, or cannot matter.
    pub fn loose(self) -> Self {
        self.with(Subnormals::Any)
    }

    pub fn fusible(self, fusible: bool) -> Self {
        Self { mode: FloatMode { fusible, ..self.mode }, ..self }
    }

    pub fn literal(self, literal: impl Operand) -> Value {
        self.b.literal(self.ty, literal)
    }

    pub fn as_constant(self, value: Value) -> Option<f64> {
        let bits = self.b.as_constant(value)?;
        Some(if self.ty.bits() == 32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) })
    }

    operations! {
        add(x, y): Add, sub(x, y): Sub, mul(x, y): Mul, div(x, y): Div, sqrt(x): Sqrt,
        fma(x, y, z): Fma, mul_add(x, y, z): MulAdd, lesser(x, y): Lesser, greater(x, y): Greater,
    }

    pub fn neg(self, x: Value) -> Value {
        self.b.float(Float::Neg, Subnormals::Any, &[x])
    }

    pub fn abs(self, x: Value) -> Value {
        self.b.float(Float::Abs, Subnormals::Any, &[x])
    }

    pub fn sign(self, x: Value) -> Value {
        self.b.and(x, self.ty.sign_bit())
    }

    /// Flushes `x` if the mode says so.
    pub fn flushed(self, x: Value) -> Value {
        if self.flushes() { self.mul(x, 1.0) } else { x }
    }

    pub fn round(self, rounding: Rounding, x: Value) -> Value {
        // Only these two can take a subnormal anywhere but to zero.
        let math = if matches!(rounding, Rounding::Down | Rounding::Up) { self } else { self.loose() };
        self.b.float(Float::Round(rounding), math.mode, &[x])
    }

    pub fn extremum(self, kind: Extremum, x: Value, y: Value) -> Value {
        self.b.emit(Op::Extremum(kind, self.mode.subnormals), self.ty, &[x, y])
    }

    /// Keeps NaN.
    pub fn clamp(self, x: Value, low: f64, high: f64) -> Value {
        self.lesser(high, self.greater(low, x))
    }

    /// `.sat`: NaN and -0 become +0. In a mode that flushes, `x` must be flushed already.
    pub fn saturate(self, x: Value) -> Value {
        let math = if self.flushes() { self.loose() } else { self };
        math.lesser(math.greater(x, 0.0), 1.0)
    }

    /// `.relu`: keeps NaN.
    pub fn rectify(self, x: Value) -> Value {
        self.b.select(self.compare(FloatCondition::Le, x, 0.0), self.literal(0.0), x)
    }

    pub fn compare(self, condition: FloatCondition, x: impl Operand, y: impl Operand) -> Value {
        let (x, y) = (self.literal(x), self.literal(y));
        // A normal number compares with a subnormal one as it does with zero.
        let is_normal =
            |value| self.as_constant(value).is_some_and(|value| value.abs() >= f32::MIN_POSITIVE.into());
        let matters = condition != FloatCondition::Unordered && !is_normal(x) && !is_normal(y);
        self.b.float_compare(condition, if matters { self.mode.subnormals } else { Subnormals::Any }, x, y)
    }

    pub fn lt(self, x: impl Operand, y: impl Operand) -> Value {
        self.compare(FloatCondition::Lt, x, y)
    }

    pub fn is_nan(self, x: Value) -> Value {
        self.compare(FloatCondition::Unordered, x, x)
    }

    /// Converts a float of either width to `ty`.
    pub fn resize(self, x: Value, ty: Type) -> Value {
        if self.b.ty(x) == ty {
            x
        } else {
            self.b.convert(Convert::FloatToFloat, self.mode.subnormals, ty, x)
        }
    }

    /// Evaluates a polynomial, given its coefficients from the constant term up.
    pub fn polynomial(self, x: Value, coefficients: &[f64]) -> Value {
        let terms = coefficients.iter().rev().map(|&coefficient| self.literal(coefficient));
        terms.reduce(|sum, term| self.mul_add(sum, x, term)).expect("a polynomial has a term")
    }
}
