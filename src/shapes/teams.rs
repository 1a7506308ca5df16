//! Proofs of the shape that an index has once it is split into fields, such as `tid / 4` and `tid % 4`.
//!
//! They are those of [strided](super::rules) values, which are the case where each lane is a team of its own. A mask
//! or a shift needs a base that leaves clear the bits in which the teams differ. It then acts on the base and on
//! the team's number apart, and nothing carries from one to the other.

use super::Shape;
use super::rules::{MAX_STRIDE, Rules, linear_stride};
use crate::ir::*;
use Binary::*;

/// `base + team * stride`
#[derive(Clone, Copy)]
struct Spread {
    teams: Teams,
    stride: i64,
}

impl Rules<'_> {
    pub(super) fn prove_teams(&self, value: Value, lanes: u32) -> Option<Shape> {
        let Instruction { op, ref args, .. } = self.function[value];
        let Spread { teams, stride } = match (op, &args[..]) {
            (Op::Unary(Unary::Truncate), &[x]) => self.spread(x, lanes)?,
            (Op::Unary(Unary::SignExtend | Unary::ZeroExtend), &[x]) => {
                self.spread(x, lanes).filter(|&spread| self.team_bits(x, spread).is_some())?
            }
            (Op::Binary(op), &[x, y]) => self.spread_of_binary(op, self.ordered(op, x, y), lanes)?,
            _ => return None,
        };
        match stride {
            0 => Some(Shape::UNIFORM),
            _ if stride.unsigned_abs() > MAX_STRIDE => None,
            _ if teams.count() == lanes => Some(Shape::Strided(stride)),
            _ => Some(Shape::Teamed(teams, stride)),
        }
    }

    fn spread(&self, value: Value, lanes: u32) -> Option<Spread> {
        match self.shapes[value] {
            Shape::Strided(stride) => {
                Some(Spread { teams: Teams { first_bit: 0, bits: lanes.ilog2() as u8 }, stride })
            }
            Shape::Teamed(teams, stride) => Some(Spread { teams, stride }),
            Shape::Likely(_) | Shape::Varying => None,
        }
    }

    fn spread_of_binary(&self, op: Binary, (x, y): (Value, Value), lanes: u32) -> Option<Spread> {
        let (left, right) = (self.spread(x, lanes)?, self.spread(y, lanes)?);
        let teams = if left.stride == 0 { right.teams } else { left.teams };
        if right.stride != 0 && right.teams != teams {
            return None;
        }
        if let Some(stride) = linear_stride(self.function, op, [left.stride, right.stride], y) {
            return Some(Spread { teams, stride });
        }
        let team_bits = self.team_bits(x, left).filter(|_| right.stride == 0)?;
        let (kept, shift) = match (op, self.function.as_constant(y)) {
            (Or | Xor, _) if self.shapes.base_bits(self.function, y) & team_bits == 0 => (team_bits, 0),
            (And, Some(mask)) => (team_bits & mask, 0),
            (ShrSigned | ShrUnsigned, Some(count @ ..32)) => (team_bits >> count << count, count),
            _ => return None,
        };
        if kept == 0 {
            return Some(Spread { teams, stride: 0 });
        }
        let (lowest, bits) = (kept.trailing_zeros(), kept.count_ones());
        let first_bit = teams.first_bit + (lowest - team_bits.trailing_zeros()) as u8;
        let spread = Spread { teams: Teams { first_bit, bits: bits as u8 }, stride: 1 << lowest >> shift };
        (kept >> lowest == low_bits(bits)).then_some(spread)
    }

    /// The bits in which the teams differ, if the value's base leaves them all clear.
    fn team_bits(&self, value: Value, Spread { teams, stride }: Spread) -> Option<u64> {
        let stride = u64::try_from(stride).ok().filter(|stride| stride.is_power_of_two())?;
        let bits = stride * u64::from(teams.count() - 1);
        (self.shapes.base_bits(self.function, value) & bits == 0).then_some(bits)
    }
}
