//! The types that each operation takes and gives.

use super::*;
use crate::ptx::Rounding;

/// A routine's arguments go in registers, after the context.
const MAX_ROUTINE_ARGUMENTS: usize = 4;

impl Function {
    pub(super) fn is_well_typed(&self, value: Value) -> bool {
        let Instruction { op, ty, ref args, .. } = self[value];
        let types: SmallVec<[Type; 4]> = args.iter().map(|&arg| self[arg].ty).collect();
        let has_lanes = self.lanes > 1 || !ty.is_vector();
        has_lanes
            && match op {
                Op::Output(index) => matches!(args[..], [source] if self.has_output(source, index, ty)),
                _ => self.takes(op, ty, &types),
            }
    }

    fn has_output(&self, source: Value, index: u16, ty: Type) -> bool {
        match self[source].op {
            Op::Meet { results, .. } => index < results && is_scalar_number(ty),
            Op::LoadLanes(lanes) => index < lanes.fields.into() && ty == Type::from(lanes.element).vector(),
            _ => false,
        }
    }

    /// Whether `op` gives `ty` for arguments of these types.
    fn takes(&self, op: Op, ty: Type, args: &[Type]) -> bool {
        let all_alike = || args.iter().all(|&arg| arg == ty);
        // A condition or a count may be one scalar for all lanes.
        let suits_lanes = |arg: Type, lane: Type| arg == lane || arg == lane.like(ty);
        match (op, args) {
            (Op::Constant(_) | Op::Undefined | Op::Parameter, []) => true,

            (Op::Unary(Unary::Not), [_]) => ty != Type::VOID && all_alike(),
            (Op::Unary(Unary::SignExtend | Unary::ZeroExtend), &[a]) => {
                a == Type::B32.like(ty) && ty.bits() == 64
            }
            (Op::Unary(Unary::Truncate), &[a]) => a == Type::B64.like(ty) && ty.bits() == 32,
            (Op::Unary(_), [_]) => is_number(ty) && all_alike(),
            (Op::Binary(Binary::And | Binary::Or | Binary::Xor), [_, _]) => ty != Type::VOID && all_alike(),
            (Op::Binary(op), &[a, count]) if op.is_shift() => {
                is_number(ty) && a == ty && suits_lanes(count, Type::B32)
            }
            (Op::Binary(_), [_, _]) => is_number(ty) && all_alike(),
            (Op::GuardedDivision(op), [_, _]) => op.is_division() && is_scalar_number(ty) && all_alike(),
            (Op::Compare(_) | Op::FloatCompare(..), &[a, b]) => {
                is_number(a) && a == b && ty == Type::PRED.like(a)
            }
            (Op::Float(Float::Round(Rounding::NearestAway), _), _) => false,
            (Op::Float(op, _), _) => args.len() == arity(op) && is_number(ty) && all_alike(),
            (Op::Directed(op, _), _) => args.len() == arity(op) && ty.bits() == 64 && all_alike(),
            (Op::Convert(op, _), &[a]) => a.is_vector() == ty.is_vector() && converts(op, a, ty),
            (Op::Extremum(..), &[_, _]) => is_number(ty) && all_alike(),
            (Op::RoundToTf32, [_]) => ty == Type::B32 && all_alike(),
            (Op::Select, &[condition, a, b]) => suits_lanes(condition, Type::PRED) && a == ty && b == ty,
            (Op::PermuteBytes, [_, _, _]) => ty.bits() == 32 && all_alike(),
            (Op::Packed(_, element) | Op::DotProduct(DotProduct { element, .. }), [_, _]) => {
                element.bytes() < 4 && ty.bits() == 32 && all_alike()
            }

            (Op::Input(_), []) => is_scalar_number(ty),
            (Op::Symbol(_) | Op::Scratch, []) => ty == Type::B64,
            (Op::Slot(_), []) => ty == Type::B32,
            (Op::Get(variable), []) => ty == self.variables[variable],
            (Op::Set(variable), &[stored]) => ty == Type::VOID && stored == self.variables[variable],

            (Op::Load(access), &[address]) => is_address(access, address) && ty == access.element.into(),
            (Op::Store(access), &[address, stored]) => {
                is_address(access, address) && stored == access.element.into() && ty == Type::VOID
            }
            (Op::Atomic(op, access), &[address, ref operands @ ..]) => {
                is_address(access, address)
                    && ty == access.element.into()
                    && operands.len() == if op == Atomic::CompareAndSwap { 2 } else { 1 }
                    && operands.iter().all(|&operand| operand == ty)
            }
            (Op::Fence | Op::Call(_) | Op::WholeWarp, []) => ty == Type::VOID,
            (Op::Routine { .. }, _) => {
                args.len() <= MAX_ROUTINE_ARGUMENTS
                    && args.iter().all(|&arg| is_scalar_number(arg))
                    && (ty == Type::VOID || is_scalar_number(ty))
            }
            (Op::Meet { .. }, _) => {
                ty == Type::VOID && args.iter().all(|&arg| arg == Type::VOID || is_scalar_number(arg))
            }

            (Op::Ballot, &[predicate]) => predicate == Type::PRED && ty == Type::B32,
            (Op::ReadLane, [_, _]) => ty == Type::B32 && all_alike(),

            (Op::Permute, [_, _]) => ty == Type::B32.vector() && all_alike(),
            (Op::Splat, &[scalar]) => ty.is_vector() && scalar == ty.scalar(),
            (Op::Ramp(_), []) => ty.is_vector() && is_number(ty),
            (Op::Extract, &[vector, lane]) => {
                is_scalar_number(ty) && vector == ty.vector() && lane == Type::B32
            }
            (Op::Build, _) => {
                ty.is_vector()
                    && args.len() == self.lanes as usize
                    && args.iter().all(|&arg| arg == ty.scalar())
            }
            (Op::Prefetch(_), &[address]) => address == Type::B64 && ty == Type::VOID,
            (Op::ToBits, &[predicates]) => predicates == Type::PRED.vector() && ty == Type::B32,
            (Op::FromBits, &[bits]) => bits == Type::B32 && ty == Type::PRED.vector(),
            (Op::LoadLanes(_), &[base, index, mask]) => ty == Type::VOID && finds_lanes(base, index, mask),
            (Op::StoreLanes(lanes), &[base, index, mask, ref fields @ ..]) => {
                ty == Type::VOID
                    && finds_lanes(base, index, mask)
                    && fields.len() == lanes.fields.into()
                    && fields.iter().all(|&field| field == Type::from(lanes.element).vector())
            }
            (Op::EachLane(op), &[mask, ref operands @ ..]) => {
                let scalars: SmallVec<[Type; 4]> = operands.iter().map(|operand| operand.scalar()).collect();
                mask == Type::B32
                    && (ty == Type::VOID || ty.is_vector())
                    && self.takes(op.into(), ty.scalar(), &scalars)
            }
            _ => false,
        }
    }
}

/// Whether it holds integers or floats.
fn is_number(ty: Type) -> bool {
    ty.bits() >= 32
}

fn is_scalar_number(ty: Type) -> bool {
    is_number(ty) && !ty.is_vector()
}

/// An offset into a window becomes a host pointer in vector form.
fn is_address(access: Access, ty: Type) -> bool {
    ty == Type::B64 || (ty == Type::B32 && !access.space.has_host_addresses())
}

fn finds_lanes(base: Type, index: Type, mask: Type) -> bool {
    base == Type::B64
        && (index == Type::VOID || (index.is_vector() && is_number(index)))
        && matches!(mask, Type::VOID | Type::B32)
}

fn arity(op: Float) -> usize {
    match op {
        Float::Sqrt | Float::Neg | Float::Abs | Float::Round(_) => 1,
        Float::Add | Float::Sub | Float::Mul | Float::Div | Float::Lesser | Float::Greater => 2,
        Float::Fma | Float::MulAdd => 3,
    }
}

fn converts(op: Convert, from: Type, to: Type) -> bool {
    match op {
        Convert::HalfToFloat | Convert::FloatToHalf => from.bits() == 32 && to.bits() == 32,
        Convert::FloatToFloat => is_number(from) && is_number(to) && from != to,
        _ => is_number(from) && is_number(to),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the verifier says of one instruction on parameters of these types.
    fn verdict(op: Op, ty: Type, args: &[Type]) -> Result<(), String> {
        let mut function = Function::new(4);
        let entry = function.entry;
        let args: Args = args.iter().map(|&arg| function.add_param(entry, arg)).collect();
        let value = function.create(op, ty, &args, Site::default());
        function[entry].body.push(value);
        function.check()
    }

    #[test]
    fn changing_any_type_or_the_number_of_arguments_is_an_error() {
        let [void, pred, word, long] = [Type::VOID, Type::PRED, Type::B32, Type::B64];
        let (access, lanes) =
            (Access::new(Space::Global, Element::B32, 0), Lanes::contiguous(Element::B32, 0));
        let cases: [(Op, Type, &[Type]); 8] = [
            (Op::Unary(Unary::Truncate), word, &[long]),
            (Op::Float(Float::Fma, Subnormals::Keep.into()), word, &[word; 3]),
            (Op::Convert(Convert::HalfToFloat, Subnormals::Any), word, &[word]),
            (Op::Load(access), word, &[long]),
            (Op::Atomic(Atomic::CompareAndSwap, access), word, &[long, word, word]),
            (Op::LoadLanes(lanes), void, &[long, word.vector(), word]),
            (Op::StoreLanes(lanes), void, &[long, void, void, word.vector()]),
            (Op::EachLane(LaneOp::Atomic(Atomic::Add, access)), word.vector(), &[word, long.vector(), word]),
        ];
        for (op, ty, args) in cases {
            assert_eq!(verdict(op, ty, args), Ok(()), "{op}");
            assert!(verdict(op, pred, args).is_err(), "the result of {op}");
            assert!(verdict(op, ty, &args[1..]).is_err(), "too few arguments of {op}");
            for index in 0..args.len() {
                let mut changed = args.to_vec();
                changed[index] = pred;
                assert!(verdict(op, ty, &changed).is_err(), "argument {index} of {op}");
            }
        }
    }
}
