//! Performs the tensor copies of generated code.

use crate::abi::tensor::{Action, Element};
use crate::engine::FloatEnvironment;
use crate::engine::tensor::{Piece, Traversal, round_to_tf32};
use crate::matrix::{narrow_to_half, widen_half};
use std::slice;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

/// # Safety
///
/// The traversal's tile, and all of its box that lies in the tensor, are valid.
pub unsafe fn copy(traversal: &Traversal, action: Action) {
    // SAFETY: the caller's promise. A map's rules keep each element aligned.
    unsafe {
        match action {
            Action::Load => {
                let (fill, rounds) = (traversal.fill().to_le_bytes(), traversal.rounds());
                traversal.for_each(
                    #[inline(always)]
                    |Piece { shared, global, size }| {
                        let bytes = || slice::from_raw_parts_mut(shared as *mut u8, size);
                        match global {
                            Some(global) => (shared as *mut u8).copy_from(global as *const u8, size),
                            None => {
                                bytes().iter_mut().zip(fill.iter().cycle()).for_each(|(to, from)| *to = *from)
                            }
                        }
                        if rounds && global.is_some() {
                            round_to_tf32(bytes());
                        }
                    },
                );
            }
            Action::Store if traversal.packs() => traversal.for_each(|Piece { shared, global, size }| {
                let Some(global) = global else { return };
                let elements = (shared as *const [u8; 16]).read();
                let bits = elements.iter().rfold(0, |high, &element| high << 6 | u128::from(element & 0x3f));
                (global as *mut u8).copy_from(bits.to_le_bytes().as_ptr(), size);
            }),
            Action::Store => traversal.for_each(
                #[inline(always)]
                |Piece { shared, global, size }| {
                    if let Some(global) = global {
                        (global as *mut u8).copy_from(shared as *const u8, size);
                    }
                },
            ),
            _ => {
                let (_mode, element) = (FloatEnvironment::enter(), traversal.element);
                traversal.for_each(|Piece { shared, global, size }| {
                    let Some(global) = global else { return };
                    for offset in (0..size as u64).step_by(element.bits() as usize / 8) {
                        reduce(action, element, global + offset, shared + offset);
                    }
                });
            }
        }
    }
}

/// # Safety
///
/// Both addresses are those of an aligned element.
unsafe fn reduce(action: Action, element: Element, target: u64, source: u64) {
    macro_rules! update {
        ($atomic:ty, $word:ty) => {{
            // SAFETY: the caller's promise.
            let (target, operand) = unsafe { (<$atomic>::from_ptr(target as _), *(source as *const $word)) };
            let new = |old: $word| Some(combine(action, element, old.into(), operand.into()) as $word);
            _ = target.fetch_update(Relaxed, Relaxed, new);
        }};
    }
    match element.bits() {
        16 => update!(AtomicU16, u16),
        32 => update!(AtomicU32, u32),
        _ => update!(AtomicU64, u64),
    }
}

fn combine(action: Action, element: Element, a: u64, b: u64) -> u64 {
    let number = |bits: u64| match element {
        Element::S32 => i128::from(bits as i32),
        Element::S64 => i128::from(bits as i64),
        _ => i128::from(bits),
    };
    match action {
        _ if element == Element::F64 => (f64::from_bits(a) + f64::from_bits(b)).to_bits(),
        _ if element.is_float() => combine_floats(action, element, a as u32, b as u32).into(),
        Action::Add => a.wrapping_add(b),
        Action::Min => number(a).min(number(b)) as u64,
        Action::Max => number(a).max(number(b)) as u64,
        Action::Inc if a >= b => 0,
        Action::Inc => a + 1,
        Action::Dec if a == 0 || a > b => b,
        Action::Dec => a - 1,
        Action::And => a & b,
        Action::Or => a | b,
        Action::Xor => a ^ b,
        Action::Load | Action::Store => unreachable!("it is no reduction"),
    }
}

/// An `f32` is so much wider than a 16-bit float that rounding a sum twice does no harm.
fn combine_floats(action: Action, element: Element, a: u32, b: u32) -> u32 {
    let flushes = matches!(element, Element::F32Flushed | Element::Tf32Flushed);
    let flush = |value: f32| if flushes && value.is_subnormal() { 0f32.copysign(value) } else { value };
    let [a, b] = [a, b].map(|bits| match element {
        Element::F16 => widen_half(bits),
        Element::Bf16 => f32::from_bits(bits << 16),
        _ => flush(f32::from_bits(bits)),
    });
    let result = match action {
        Action::Add => flush(a + b),
        _ if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_lt() == (action == Action::Min) => a,
        _ => b,
    };
    let bits = result.to_bits();
    match element {
        Element::F16 => narrow_to_half(result),
        Element::Bf16 if result.is_nan() => 0x7fff,
        Element::Bf16 => (bits + 0x7fff + (bits >> 16 & 1)) >> 16,
        _ => bits,
    }
}
