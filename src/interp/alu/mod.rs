//! The instructions whose results depend on their sources alone.
//!
//! Each family picks a function of one lane's values, once, and maps it over the active lanes.

mod bits;
mod compare;
mod convert;
mod float;
mod format;
mod integer;
mod video;

pub use float::{add as add_floats, directed_double, extreme as extreme_float};
pub use format::{Format, scale_factor};

use super::code::Step;
use super::lanes::{Extension, Lanes, Row, WARP_SIZE, low_bits};
use crate::ptx::{Compute, Type};
use std::array;

/// One instruction's operands. Sources arrive extended to 64 bits as their types say, and results may
/// leave with anything above their width.
pub struct Alu<'a> {
    pub step: &'a Step,
    pub active: Lanes,
    pub sources: &'a [Row],
    pub results: &'a mut [Row],
}

impl Alu<'_> {
    pub fn compute(&mut self, op: Compute) {
        match op {
            Compute::Move => self.results.copy_from_slice(self.sources),
            Compute::Pack => self.pack(),
            Compute::Unpack => self.unpack(),
            Compute::Select => self.map(|[a, b, c]| if c != 0 { a } else { b }),
            Compute::SelectBySign { ftz } => self.select_by_sign(ftz),
            Compute::Integer(op, ty) => self.by_element(ty, |alu, ty| alu.integer(op, ty)),
            Compute::Carry(op, ty) => self.carry(op, ty),
            Compute::Bits(op, ty) => self.bits(op, ty),
            Compute::Float(op, ty, modifiers) => self.by_element(ty, |alu, ty| alu.float(op, ty, modifiers)),
            Compute::Classify(class) => self.classify(class),
            Compute::SetPredicate(comparison) => self.set_predicate(comparison),
            Compute::Set(comparison) => self.set(comparison),
            Compute::Convert(conversion) => self.convert(conversion),
            Compute::ConvertPack { bits, signed } => self.convert_pack(bits.into(), signed),
            Compute::Video(video) => self.video(video),
        }
    }

    fn source_type(&self, index: usize) -> Type {
        self.step.sources[index].ty
    }

    fn result_type(&self) -> Type {
        self.step.results[0].ty
    }

    #[inline]
    fn map<const N: usize>(&mut self, lane: impl Fn([u64; N]) -> u64) {
        self.map_many(|sources| [lane(sources)]);
    }

    /// An optional source that the instruction lacks reads as zero.
    #[inline]
    fn map_many<const N: usize, const M: usize>(&mut self, compute: impl Fn([u64; N]) -> [u64; M]) {
        let sources: [&Row; N] = array::from_fn(|index| self.sources.get(index).unwrap_or(&[0; WARP_SIZE]));
        let results: &mut [Row; M] = self.results.first_chunk_mut().expect("the checker counts results");
        self.active.each(|lane| {
            let values = compute(array::from_fn(|index| sources[index][lane]));
            for index in 0..M {
                results[index][lane] = values[index];
            }
        });
    }

    /// Applies `scalar` to a scalar type, or to each half of a packed one.
    fn by_element(&mut self, ty: Type, scalar: impl Fn(&mut Alu, Type)) {
        let Some(element) = ty.unpacked() else { return scalar(self, ty) };
        let extension = Extension::of(element);
        let [low, high] = [0, 16].map(|position| {
            let mut halves = [[0; WARP_SIZE]; 3];
            for (half, packed) in halves.iter_mut().zip(self.sources) {
                *half = packed.map(|value| extension.apply(value >> position));
            }
            let (sources, mut result) = (&halves[..self.sources.len()], [[0; WARP_SIZE]]);
            scalar(&mut Alu { sources, results: &mut result, ..*self }, element);
            result[0]
        });
        self.results[0] = array::from_fn(|lane| low[lane] & 0xffff | high[lane] << 16);
    }

    fn pack(&mut self) {
        let width = self.source_type(0).bits();
        self.results[0] = array::from_fn(|lane| {
            self.sources
                .iter()
                .rfold(0, |high: u64, row| high.unbounded_shl(width) | row[lane] & low_bits(width))
        });
    }

    fn unpack(&mut self) {
        let width = self.result_type().bits();
        for (index, element) in (0..).zip(self.results.iter_mut()) {
            *element = self.sources[0].map(|value| value >> (index * width));
        }
    }
}
