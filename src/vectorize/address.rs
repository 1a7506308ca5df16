//! Splits the addresses of a group into a scalar base, a stride and at most one vector index.

use super::Vectorizer;
use crate::ir::*;
use crate::shapes::{Shape, linear_stride};

/// Keeps the offset of every lane within 32 bits.
pub const MAX_STEP: i64 = 1 << 24;

/// How much arithmetic is looked through.
const DEPTH: u32 = 6;

/// The same where each step has one operand to look into, as from row to row of an unrolled loop.
const CHAIN: u32 = 48;

/// Lane `i` is at `base + i * stride + index[i] * scale`.
#[derive(Clone, Copy)]
pub struct Address {
    pub base: Value,
    pub stride: i64,
    pub index: Option<Index>,
}

#[derive(Clone, Copy)]
pub struct Index {
    /// A value of the source, which is extended if it has 32 bits.
    pub value: Value,
    pub signed: bool,
    pub scale: i64,
    /// It may pass the limit of its type from one lane to the next.
    pub may_wrap: bool,
}

/// An address with no index, which is right where all the guards are true.
pub struct Linear {
    pub address: Address,
    pub guards: Vec<Value>,
}

impl Address {
    pub fn lanes(self, access: Access, fields: usize) -> Lanes {
        Lanes {
            element: access.element,
            fields: fields as u8,
            signed_index: self.index.is_some_and(|index| index.signed),
            offset: access.offset,
            stride: self.stride as i32,
            scale: self.index.map_or(0, |index| index.scale as i32),
            teams: None,
        }
    }

    /// Where lane 0 would be with this scalar for its index.
    pub fn at_index(self, b: &Builder, value: Value) -> Value {
        self.index.map_or(self.base, |index| {
            b.add(self.base, b.mul(b.resize(value, Type::B64, index.signed), index.scale))
        })
    }

    fn is_in_range(&self) -> bool {
        self.stride.abs() <= MAX_STEP && self.index.is_none_or(|index| index.scale.abs() <= MAX_STEP)
    }
}

impl Vectorizer<'_, '_> {
    /// The host addresses that an access names, less its offset.
    pub(super) fn address(&self, access: Access, value: Value) -> Address {
        let b = &self.b;
        if access.space.has_host_addresses() {
            return self.terms(value, CHAIN);
        }
        // A valid offset into a window is small, so that it cannot wrap within a group if taken as signed.
        let (window, stride) = self.group.window(b, access.space, access.element);
        match self.shapes[value] {
            Shape::Strided(step) => Address {
                base: b.add(window, b.resize(self.form(value), Type::B64, true)),
                stride: stride + step,
                index: None,
            },
            _ => Address {
                base: window,
                stride,
                index: Some(Index { value, signed: true, scale: 1, may_wrap: false }),
            },
        }
    }

    fn terms(&self, value: Value, depth: u32) -> Address {
        if let Shape::Strided(stride) = self.shapes[value] {
            return Address { base: self.form(value), stride, index: None };
        }
        let indexed = |value, signed| Address {
            base: self.b.constant(Type::B64, 0),
            stride: 0,
            index: Some(Index { value, signed, scale: 1, may_wrap: self.source[value].ty == Type::B32 }),
        };
        let Instruction { op, ref args, .. } = self.source[value];
        let forks = !args.iter().any(|&arg| self.shapes[arg].is_strided());
        let term = |index: usize| {
            self.terms(args[index], depth.saturating_sub(if forks { CHAIN / DEPTH } else { 1 }))
        };
        let split = match (op, args.get(1).and_then(|&arg| self.source.as_constant(arg))) {
            _ if self.shapes[value].has_base() => None,
            (Op::Unary(Unary::SignExtend), _) => Some(indexed(args[0], true)),
            (Op::Unary(Unary::ZeroExtend), _) => Some(indexed(args[0], false)),
            _ if depth == 0 => None,
            (Op::Binary(Binary::Add), _) => self.sum(term(0), term(1)),
            (Op::Binary(Binary::Sub), _) => {
                self.scaled(term(1), -1).and_then(|negated| self.sum(term(0), negated))
            }
            (Op::Binary(Binary::Mul), Some(factor)) => self.scaled(term(0), factor as i64),
            (Op::Binary(Binary::Shl), Some(count @ ..32)) => self.scaled(term(0), 1 << count),
            _ => None,
        };
        split.filter(Address::is_in_range).unwrap_or_else(|| indexed(value, false))
    }

    fn sum(&self, x: Address, y: Address) -> Option<Address> {
        let sum = || Address {
            base: self.b.add(x.base, y.base),
            stride: x.stride + y.stride,
            index: x.index.or(y.index),
        };
        (x.index.is_none() || y.index.is_none()).then(sum)
    }

    fn scaled(&self, x: Address, factor: i64) -> Option<Address> {
        (-MAX_STEP..=MAX_STEP).contains(&factor).then(|| Address {
            base: self.b.mul(x.base, factor),
            stride: x.stride * factor,
            index: x.index.map(|index| Index { scale: index.scale * factor, ..index }),
        })
    }

    /// The bytes from each lane to the next, if the index follows its usual pattern.
    pub(super) fn expected_stride(&self, address: Address) -> Option<i64> {
        let Some(index) = address.index else { return Some(address.stride) };
        let stride = address.stride + self.shapes[index.value].stride()? * index.scale;
        (stride.abs() <= MAX_STEP).then_some(stride)
    }

    pub(super) fn linear(&self, address: Address) -> Option<Linear> {
        let stride = self.expected_stride(address)?;
        let Some(Index { value, signed, may_wrap, .. }) = address.index else {
            return Some(Linear { address, guards: Vec::new() });
        };
        let mut guards = Vec::new();
        let first = self.likely_base(value, DEPTH, &mut guards);
        if may_wrap {
            guards.push(self.stays_in_range(value, first, self.shapes[value].stride()?, signed));
        }
        let base = address.at_index(&self.b, first);
        Some(Linear { address: Address { base, stride, index: None }, guards })
    }

    /// The base of a value that has a stride, certain or not. It is right where the guards that this adds are true.
    /// They test only the innermost part that is in doubt, which other accesses and other trips are likelier to share.
    fn likely_base(&self, value: Value, depth: u32, guards: &mut Vec<Value>) -> Value {
        let (b, Instruction { op, ty, args, .. }) = (&self.b, &self.source[value]);
        let Shape::Likely(step) = self.shapes[value] else { return self.form(value) };
        if depth > 0 && self.stride_from_args(value) == Some(step) {
            let bases: Args = args.iter().map(|&arg| self.likely_base(arg, depth - 1, guards)).collect();
            return b.emit(*op, *ty, &bases);
        }
        let actual = self.form(value);
        let lane = match op {
            _ if self.loops_diverge => b.unary(Unary::TrailingZeros, self.mask),
            // A clamp changes the lanes at the ends, which are then often inactive.
            Op::Binary(Binary::MaxSigned | Binary::MaxUnsigned) | Op::Select => {
                b.literal(Type::B32, self.lanes / 2)
            }
            _ => b.constant(Type::B32, 0),
        };
        let base = b.sub(b.extract(actual, lane), b.mul(b.resize(lane, *ty, false), step));
        let strays = b.emit(Op::ToBits, Type::B32, &[b.not(b.eq(actual, self.spread(base, step)))]);
        guards.push(b.eq(b.and(self.mask, strays), 0));
        base
    }

    /// The stride that a value is sure to have, if its one argument that is in doubt has its likely one.
    fn stride_from_args(&self, value: Value) -> Option<i64> {
        let Instruction { op: Op::Binary(op), ref args, .. } = self.source[value] else { return None };
        let strides = [self.shapes[args[0]].stride()?, self.shapes[args[1]].stride()?];
        match strides {
            _ if !args.iter().any(|&arg| self.shapes[arg].is_strided()) => None,
            [0, 0] if op == Binary::Mul => Some(0),
            _ => linear_stride(self.source, op, strides, args[1]),
        }
    }

    /// The index as an argument of [`Op::LoadLanes`] or [`Op::StoreLanes`].
    pub(super) fn index_vector(&self, address: Address) -> Value {
        address.index.map_or_else(|| self.b.nothing(), |index| self.vector(index.value))
    }

    /// The whole address of each lane, or one scalar if all are the same.
    pub(super) fn pointers(&self, address: Address) -> Value {
        let b = &self.b;
        match address.index {
            None if address.stride == 0 => address.base,
            None => self.spread(address.base, address.stride),
            Some(Index { value, signed, scale, .. }) => {
                let offsets = b.mul(b.resize(self.vector(value), Type::B64, signed), scale);
                b.add(self.spread(address.base, address.stride), offsets)
            }
        }
    }
}
