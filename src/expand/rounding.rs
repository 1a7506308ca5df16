//! Rounding in other directions than to nearest, with no change of the CPU's mode.
//!
//! The method is always to round to nearest, find on which side the exact result lies, and step that way.
//! Binary32 operations learn the side from binary64. Binary64 ones learn it from a fused
//! multiply-add, but for that operation itself, which calls the runtime.

use super::math::Math;
use crate::ir::{
    Builder, Condition, Convert, Float, FloatCondition, Instruction, LaneOp, Op, Subnormals, Type, Value,
    low_bits,
};
use crate::ptx::Rounding;
use ptxaot_runtime::abi::{self, RoutineId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Nearest,
    Zero,
    Down,
    Up,
    /// An inexact result gets an odd last bit, so that it can be rounded again to a narrower format.
    Odd,
}

impl From<Rounding> for Direction {
    fn from(rounding: Rounding) -> Self {
        match rounding {
            Rounding::NearestEven => Direction::Nearest,
            Rounding::Zero => Direction::Zero,
            Rounding::Down => Direction::Down,
            Rounding::Up => Direction::Up,
            Rounding::NearestAway => unreachable!("only conversions to .tf32 round ties away"),
        }
    }
}

/// Writes an [`Op::Directed`], of scalars or of vectors, with arithmetic that rounds to nearest.
pub fn spell_out_directed(b: &Builder, op: Float, rounding: Rounding, args: &[Value]) -> Value {
    let rounded = Rounded { math: Math::new(b, b.ty(args[0]), Subnormals::Keep), direction: rounding.into() };
    match (op, args) {
        (Float::Add, &[x, y]) => rounded.add(x, y),
        (Float::Sub, &[x, y]) => rounded.sub(x, y),
        (Float::Mul, &[x, y]) => rounded.mul(x, y),
        (Float::Fma, &[x, y, z]) => rounded.fma(x, y, z),
        (Float::Div, &[x, y]) => rounded.div(x, y),
        (Float::Sqrt, &[x]) => rounded.sqrt(x),
        _ => unreachable!("{op:?} does not round"),
    }
}

/// A float next to an exact result, with predicates that say how it differs.
pub struct Nearest {
    pub bits: Value,
    pub negative: Value,
    pub too_high: Value,
    pub too_low: Value,
}

impl Nearest {
    fn new(b: &Builder, bits: Value, too_high: Value, too_low: Value) -> Self {
        Self { bits, negative: b.is_negative(bits), too_high, too_low }
    }

    pub fn redirect(self, b: &Builder, direction: Direction) -> Value {
        let Self { bits, negative, too_high, too_low } = self;
        let signed_one = |positive: i32| b.select(negative, b.literal(b.ty(bits), -positive), positive);
        let step = |condition, amount| b.add(bits, b.select(condition, amount, 0));
        let truncated = || step(b.select(negative, too_low, too_high), b.literal(b.ty(bits), -1));
        match direction {
            Direction::Nearest => bits,
            Direction::Zero => truncated(),
            Direction::Down => step(too_high, signed_one(-1)),
            Direction::Up => step(too_low, signed_one(1)),
            Direction::Odd => {
                b.or(truncated(), b.select(b.or(too_high, too_low), b.literal(b.ty(bits), 1), 0))
            }
        }
    }
}

/// The operations that round. Each takes operands of its [`Math`]'s width.
#[derive(Clone, Copy)]
pub struct Rounded<'a, 'f> {
    pub math: Math<'a, 'f>,
    pub direction: Direction,
}

impl<'a, 'f> Rounded<'a, 'f> {
    pub fn add(self, x: Value, y: Value) -> Value {
        let math = self.math;
        if self.direction == Direction::Nearest {
            return math.add(x, y);
        }
        // The error of a sum may be subnormal where its terms are not.
        let exact = if math.flushes() { math.with(Subnormals::Keep) } else { math };
        self.sum(exact, math.flushed(x), math.flushed(y))
    }

    pub fn sub(self, x: Value, y: Value) -> Value {
        if self.direction == Direction::Nearest { self.math.sub(x, y) } else { self.add(x, self.math.neg(y)) }
    }

    pub fn mul(self, x: Value, y: Value) -> Value {
        match (self.direction, self.math.ty()) {
            (Direction::Nearest, _) => self.math.mul(x, y),
            (_, Type::B32) => self.narrow(self.double().mul(self.widen(x), self.widen(y))),
            _ => {
                let product = self.math.mul(x, y);
                let (too_high, too_low) = self.compare_product(x, y, product);
                self.finish(Nearest::new(self.math.b, product, too_high, too_low))
            }
        }
    }

    pub fn fma(self, x: Value, y: Value, z: Value) -> Value {
        match (self.direction, self.math.ty()) {
            (Direction::Nearest, _) => self.math.fma(x, y, z),
            (_, Type::B32) => self.fma_near_constant(x, y, z).unwrap_or_else(|| {
                let (product, z) = (self.double().mul(self.widen(x), self.widen(y)), self.widen(z));
                if self.math.flushes() {
                    // Rounding twice in one direction is the same as rounding once.
                    self.narrow(Self { math: self.double(), ..self }.add(product, z))
                } else {
                    self.sum(self.double(), product, z)
                }
            }),
            _ => self.call_fma(x, y, z),
        }
    }

    /// A binary64 quotient or root of binary32 values is itself such a value only if it is exact.
    pub fn div(self, x: Value, y: Value) -> Value {
        match (self.direction, self.math.ty()) {
            (Direction::Nearest, _) => self.math.div(x, y),
            (_, Type::B32) => self.narrow(self.double().div(self.widen(x), self.widen(y))),
            _ => {
                let (math, quotient) = (self.math, self.math.div(x, y));
                let (too_low, too_high) =
                    self.compare_product(quotient, math.abs(y), math.b.xor(x, math.sign(y)));
                self.finish(Nearest::new(math.b, quotient, too_high, too_low))
            }
        }
    }

    pub fn sqrt(self, x: Value) -> Value {
        match (self.direction, self.math.ty()) {
            (Direction::Nearest, _) => self.math.sqrt(x),
            (_, Type::B32) => self.narrow(self.double().sqrt(self.widen(x))),
            _ => {
                let root = self.math.sqrt(x);
                let (too_low, too_high) = self.compare_product(root, root, self.math.abs(x));
                self.finish(Nearest::new(self.math.b, root, too_high, too_low))
            }
        }
    }

    /// Whether the exact `x * y` is below `z`, and whether it is above. Their fused difference keeps its sign even if
    /// it underflows, and is +0 both ways round if they are equal. Where it is NaN, no rounding took place.
    fn compare_product(self, x: Value, y: Value, z: Value) -> (Value, Value) {
        let (math, b) = (self.math, self.math.b);
        let is_negative = |difference| b.and(b.is_negative(difference), b.not(math.is_nan(difference)));
        (is_negative(math.fma(x, y, math.neg(z))), is_negative(math.fma(math.neg(x), y, z)))
    }

    /// From binary64 to binary32.
    pub fn narrow(self, x: Value) -> Value {
        if self.direction == Direction::Nearest {
            return self.math.resize(x, Type::B32);
        }
        let x = if self.math.flushes() { self.flush_wide(x) } else { x };
        let wide = self.double().with(Subnormals::Keep);
        let bits = wide.resize(x, Type::B32);
        let rounded = wide.resize(bits, Type::B64);
        self.finish(Nearest::new(wide.b, bits, wide.lt(x, rounded), wide.lt(rounded, x)))
    }

    /// Flushes a binary64 value that no rounding to 24 bits would lift to the least normal binary32 number.
    fn flush_wide(self, x: Value) -> Value {
        let wide = self.double();
        let greatest_tiny = f64::from(f32::MIN_POSITIVE) * f64::from(1f32.next_down());
        let is_tiny = wide.compare(FloatCondition::Le, wide.abs(x), greatest_tiny);
        wide.b.select(is_tiny, wide.sign(x), x)
    }

    pub fn convert_integer(self, x: Value, signed: bool) -> Value {
        let (math, b) = (self.math.loose(), self.math.b);
        let (there, back, below) = match signed {
            true => (Convert::SignedToFloat, Convert::FloatToSigned, Condition::LtSigned),
            false => (Convert::UnsignedToFloat, Convert::FloatToUnsigned, Condition::LtUnsigned),
        };
        let bits = b.convert(there, Subnormals::Any, math.ty(), x);
        if self.direction == Direction::Nearest {
            return bits;
        }
        let rounded = b.convert(back, Subnormals::Any, b.ty(x), bits);
        // The way back saturates where the float is just beyond the integer's range.
        let beyond = b.eq(bits, 2f64.powi(b.ty(x).bits() as i32 - i32::from(signed)));
        let too_high = b.or(b.compare(below, x, rounded), beyond);
        Nearest::new(b, bits, too_high, b.compare(below, rounded, x)).redirect(b, self.direction)
    }

    /// Rounds the sum of two values of `exact`'s width.
    fn sum(self, exact: Math, x: Value, y: Value) -> Value {
        let b = exact.b;
        if self.direction == Direction::Down {
            // By symmetry, which also makes a sum that cancels -0.
            let upward = Self { direction: Direction::Up, ..self };
            return self.math.neg(upward.sum(exact, exact.neg(x), exact.neg(y)));
        }
        let keep = exact.with(Subnormals::Keep);
        let bits = keep.resize(exact.add(x, y), self.math.ty());
        let rounded = keep.resize(bits, exact.ty());
        // One of these differences shows any error, and since rounding is monotonic, neither shows a false one.
        let (y_part, x_part) = (exact.sub(rounded, x), exact.sub(rounded, y));
        let too_high = b.or(exact.lt(y, y_part), exact.lt(x, x_part));
        let too_low = b.or(exact.lt(y_part, y), exact.lt(x_part, x));
        self.finish(Nearest::new(b, bits, too_high, too_low))
    }

    /// `x * y + z` for a saturated `x` and a constant `z` that dwarfs the constant `y`, which is how `expf`
    /// takes a floor. The result is then so near `z` that their difference is exact.
    fn fma_near_constant(self, x: Value, y: Value, z: Value) -> Option<Value> {
        let (math, b) = (self.math, self.math.b);
        let (scale, offset) = (math.as_constant(y)?.abs(), math.as_constant(z)?);
        if !(1.0 <= scale && 2.0 * scale <= offset.abs() && offset.abs() < 1e38 && is_saturated(math, x)) {
            return None;
        }
        let bits = math.fma(x, y, z);
        let error = math.fma(x, y, math.loose().sub(z, bits));
        let negative = b.literal(Type::PRED, offset < 0.0);
        let nearest = Nearest { bits, negative, too_high: math.lt(error, 0.0), too_low: math.lt(0.0, error) };
        Some(nearest.redirect(b, self.direction))
    }

    fn finish(self, nearest: Nearest) -> Value {
        let b = self.math.b;
        let bits = nearest.redirect(b, self.direction);
        if self.math.flushes() { b.flush_subnormal(bits) } else { bits }
    }

    /// For values made of binary32 ones, which are far from binary64's subnormals.
    fn double(self) -> Math<'a, 'f> {
        Math::new(self.math.b, Type::B64, Subnormals::Any)
    }

    fn widen(self, x: Value) -> Value {
        self.math.resize(x, Type::B64)
    }

    fn call_fma(self, x: Value, y: Value, z: Value) -> Value {
        let b = self.math.b;
        let direction = match self.direction {
            Direction::Zero => abi::direction::ZERO,
            Direction::Down => abi::direction::DOWN,
            Direction::Up => abi::direction::UP,
            Direction::Nearest | Direction::Odd => unreachable!("binary64 needs no routine for these"),
        };
        let (id, direction) = (RoutineId::FmaDirected, b.constant(Type::B64, direction));
        if !self.math.ty().is_vector() {
            return b.pure_routine(id, Type::B64, &[direction, x, y, z]);
        }
        let lanes = b.function().lanes;
        let args = [b.constant(Type::B32, low_bits(lanes)), direction, x, y, z];
        b.emit(Op::EachLane(LaneOp::Routine { id, pure: true }), self.math.ty(), &args)
    }
}

/// Whether `x` is a result of [`Math::saturate`].
fn is_saturated(math: Math, x: Value) -> bool {
    let limited = |value, limiter, limit| match math.b.instruction(value) {
        Instruction { op: Op::Float(op, _), args, .. } if op == limiter => {
            (math.as_constant(args[1]) == Some(limit)).then_some(args[0])
        }
        _ => None,
    };
    limited(x, Float::Lesser, 1.0).and_then(|inner| limited(inner, Float::Greater, 0.0)).is_some()
}
