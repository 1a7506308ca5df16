//! What cuBLASLt does to a product before it stores it.

use super::elementwise::Term;
use crate::batch::Batch;
use crate::element::Scalar;
use crate::launch::Operands;
use std::f64::consts::{FRAC_2_SQRT_PI, SQRT_2};

#[derive(Clone, Copy, Default)]
pub struct Epilogue {
    pub bias: Option<Term>,
    pub activation: Option<Activation>,
}

/// A mask has a byte for each eight rows of a column, with the first in its lowest bit.
#[derive(Clone, Copy)]
pub enum Activation {
    /// It may keep a mask of the positive inputs.
    Relu(Option<Batch>),
    /// It may keep its inputs.
    Gelu(Option<Batch>),
    /// These two take what the others have kept.
    ReluGradient(Batch),
    GeluGradient(Batch),
}

impl Epilogue {
    pub fn declare(&self, operands: &mut Operands) {
        self.bias.iter().for_each(|bias| bias.declare(operands));
        match &self.activation {
            Some(Activation::Relu(Some(kept)) | Activation::Gelu(Some(kept))) => operands.write(kept),
            Some(Activation::ReluGradient(kept) | Activation::GeluGradient(kept)) => operands.read(kept),
            _ => {}
        }
    }

    /// `values` go down a column from `start`, whose row is a multiple of eight.
    pub fn apply<T: Scalar>(&self, index: usize, start: [usize; 2], values: &mut [T], scratch: &mut Vec<T>) {
        self.bias.iter().for_each(|bias| bias.add_to(index, start, values, scratch));
        let mask_start = [start[0] / 8, start[1]];
        match self.activation {
            None => {}
            Some(Activation::Relu(mask)) => {
                if let Some(mask) = mask {
                    let bits = |eight: &[T]| {
                        eight.iter().rfold(0, |bits, it| bits << 1 | u8::from(it.real_part() > 0.0))
                    };
                    mask.get(index)
                        .write(mask_start, &Vec::from_iter(values.chunks(8).map(bits).map(f32::from)));
                }
                values
                    .iter_mut()
                    .filter(|value| value.real_part() < 0.0)
                    .for_each(|value| *value = T::zero());
            }
            Some(Activation::Gelu(inputs)) => {
                inputs.iter().for_each(|inputs| inputs.get(index).write(start, values));
                values.iter_mut().for_each(|value| *value *= T::from_real(gate(value.real_part())));
            }
            Some(Activation::ReluGradient(mask)) => {
                let mut bytes = vec![0f32; values.len().div_ceil(8)];
                mask.get(index).read(mask_start, &mut bytes);
                for (row, value) in values.iter_mut().enumerate() {
                    if bytes[row / 8] as u8 >> (row % 8) & 1 == 0 {
                        *value = T::zero();
                    }
                }
            }
            Some(Activation::GeluGradient(inputs)) => {
                scratch.resize(values.len(), T::zero());
                inputs.get(index).read(start, scratch);
                for (value, input) in values.iter_mut().zip(scratch) {
                    *value *= T::from_real(gelu_slope(input.real_part()));
                }
            }
        }
    }
}

/// cuBLASLt's GELU is the approximation `x * (1 + tanh(sqrt(2 / pi) * (x + CUBIC * x^3))) / 2`.
const CUBIC: f64 = 0.044715;
/// `2 * sqrt(2 / pi)`
const STEEPNESS: f64 = FRAC_2_SQRT_PI * SQRT_2;

/// What GELU multiplies `x` by.
fn gate(x: f64) -> f64 {
    1.0 / (1.0 + (-STEEPNESS * (x + CUBIC * x * x * x)).exp())
}

fn gelu_slope(x: f64) -> f64 {
    let gate = gate(x);
    gate + x * gate * (1.0 - gate) * STEEPNESS * (1.0 + 3.0 * CUBIC * x * x)
}
