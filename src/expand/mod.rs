//! Expands PTX's computing instructions into the primitive operations of the IR.
//!
//! Every expansion is free of branches, so that it vectorizes as it stands. Most are written once, for
//! variable operands, in a way that lets the [`Builder`] fold them to their short form for constant ones.
//! None depends on the target: what some CPUs have and others lack stays one operation, for `legalize`.

pub mod approx;
mod bits;
mod compare;
mod convert;
mod extrema;
pub mod fields;
mod float;
pub mod format;
mod integer;
mod lop3;
pub mod math;
mod permute;
mod rounding;
#[cfg(test)]
mod tests;
mod tf32;
mod video;

pub use extrema::spell_out_extrema;
pub use rounding::spell_out_directed;
pub use tf32::spell_out_tf32;

use crate::ir::{Args, Binary, Builder, Condition, Value};
use crate::ptx::{self, AtomicOp, BitOp, Compute, FloatModifiers, FloatOp, IntegerOp, Precision, Rounding};
use smallvec::{SmallVec, smallvec};

/// A source operand. One narrower than 32 bits is zero-extended to that.
#[derive(Clone, Copy, Debug)]
pub struct Typed {
    pub value: Value,
    pub ty: ptx::Type,
}

impl Typed {
    /// The value, extended to its IR type as its PTX type says.
    fn extended(self, b: &Builder) -> Value {
        if self.ty.is_signed() { b.extend_low(self.value, self.ty.bits(), true) } else { self.value }
    }

    /// One element of a packed pair of 16-bit values. Any other operand stands for both of its halves.
    fn half(self, b: &Builder, index: u32) -> Self {
        match self.ty.unpacked() {
            Some(ty) => Self { value: b.field(self.value, index, 16, false), ty },
            None => self,
        }
    }
}

/// Gives a value for each of `results`. The high bits of one narrower than 32 bits may hold anything.
pub fn expand(b: &Builder, op: Compute, sources: &[Typed], results: &[ptx::Type]) -> Args {
    let values: Args = sources.iter().map(|source| source.value).collect();
    let mut outputs: Args = match op {
        Compute::Move => values,
        Compute::Pack => smallvec![b.pack(&values, sources[0].ty.bits())],
        Compute::Unpack => fields::unpack(b, values[0], results.len() as u32, results[0].bits()),
        Compute::Select => smallvec![b.select(values[2], values[0], values[1])],
        Compute::SelectBySign { ftz } => {
            smallvec![b.select(compare::is_non_negative(b, sources[2], ftz), values[0], values[1])]
        }
        Compute::Integer(op, ty) => smallvec![match ty.unpacked() {
            Some(half) => integer::on_halves(b, op, half.is_signed(), &values),
            None => integer::expand(b, op, ty, sources),
        }],
        Compute::Carry(op, ty) => integer::with_carry(b, op, ty, &values),
        Compute::Bits(BitOp::Lop3 { table, combine }, _) => {
            let result = lop3::expand(b, table, &values);
            let predicate = combine.map(|op| compare::combine(b, op, b.ne(result, 0), values[3]));
            std::iter::once(result).chain(predicate).collect()
        }
        Compute::Bits(op, ty) => smallvec![bits::expand(b, op, ty, &values)],
        Compute::Float(op, ty, modifiers) => {
            smallvec![each_half(b, ty, sources, |ty, sources| float::expand(b, op, ty, modifiers, sources))]
        }
        Compute::Classify(class) => smallvec![compare::classify(b, class, sources[0])],
        Compute::SetPredicate(comparison) => compare::set_predicates(b, comparison, sources),
        Compute::Set(comparison) => smallvec![compare::set(b, comparison, sources, results[0])],
        Compute::Convert(conversion) => smallvec![convert::expand(b, conversion, &values)],
        Compute::ConvertPack { bits, signed } => smallvec![convert::pack(b, bits.into(), signed, &values)],
        Compute::Video(video) => smallvec![video::expand(b, video, sources, results[0].is_signed())],
    };
    outputs.truncate(results.len());
    outputs
}

/// The value that an atomic operation leaves in memory. Subnormals survive, as they do in shared memory.
///
/// # Panics
///
/// On a compare-and-swap, which has two operands.
pub fn combine(b: &Builder, op: AtomicOp, ty: ptx::Type, old: Value, operand: Value) -> Value {
    let compute = |op| expand(b, op, &[old, operand].map(|value| Typed { value, ty }), &[ty])[0];
    let arithmetic = |integer, float| {
        let modifiers =
            FloatModifiers { precision: Precision::Rounded(Rounding::NearestEven), ..Default::default() };
        compute(if ty.is_float() {
            Compute::Float(float, ty, modifiers)
        } else {
            Compute::Integer(integer, ty)
        })
    };
    match op {
        AtomicOp::Add | AtomicOp::AddUnflushed => {
            arithmetic(IntegerOp::Add { saturate: false }, FloatOp::Add)
        }
        AtomicOp::Min => arithmetic(IntegerOp::Min { relu: false }, FloatOp::Min),
        AtomicOp::Max => arithmetic(IntegerOp::Max { relu: false }, FloatOp::Max),
        AtomicOp::Inc => b.select(b.compare(Condition::LtUnsigned, old, operand), b.add(old, 1), 0),
        AtomicOp::Dec => b.binary(Binary::MinUnsigned, b.sub(old, 1), operand),
        AtomicOp::And => b.and(old, operand),
        AtomicOp::Or => b.or(old, operand),
        AtomicOp::Xor => b.xor(old, operand),
        AtomicOp::Exchange => operand,
        AtomicOp::CompareAndSwap => unreachable!("a compare-and-swap has two operands"),
    }
}

/// Applies a scalar expansion to both halves of a packed type, or once to any other.
fn each_half(
    b: &Builder,
    ty: ptx::Type,
    sources: &[Typed],
    scalar: impl Fn(ptx::Type, &[Typed]) -> Value,
) -> Value {
    let Some(element) = ty.unpacked() else { return scalar(ty, sources) };
    let halves = [0, 1].map(|index| {
        let sources: SmallVec<[Typed; 3]> = sources.iter().map(|source| source.half(b, index)).collect();
        scalar(element, &sources)
    });
    b.pack(&halves, 16)
}
