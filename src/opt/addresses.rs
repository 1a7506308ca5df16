//! Finds the space that a generic address points into, and moves constants into accesses' offsets.
//!
//! A window's base plus an offset is not always in that window: the offset may be the distance to another
//! space. So an access changes its space only if the offset is proved small. It then survives truncation to
//! 32 bits, and is no such distance, as no program can count on where windows lie. Any other access stays
//! generic, which is always right.

use crate::ir::*;

/// Leaves room to add the sizes of elements and lane groups.
const MAX_OFFSET: i64 = 1 << 28;

/// The most that one term of an offset into a window may be, up or down. The terms that a search can find
/// add up to much less than 2^31.
const MAX_TERM: u64 = 1 << 24;

/// More than a thread's local memory.
const MAX_SLOT: u64 = 1 << 22;

/// How many additions back a search for a window looks.
const DEPTH: u32 = 6;

pub fn resolve_addresses(function: &mut Function) {
    let cfg = Cfg::new(function);
    let b = Builder::new(function);
    b.rewrite(&cfg, |value| {
        let Instruction { mut op, ty, mut args, .. } = b.instruction(value);
        if op == Op::Binary(Binary::Sub)
            && let Some((space, offset)) = from_window(&b, args[0], DEPTH, &|_| true)
            && b.function()[args[1]].op == Op::Input(Input::Window(space))
        {
            return offset;
        }
        let Some(access) = op.access_mut() else { return b.append(value) };
        if access.space == Space::Generic
            && let Some((space, offset)) =
                from_window(&b, args[0], DEPTH, &|term| is_small(&b.function(), term))
        {
            access.space = space;
            args[0] = b.resize(offset, Type::B32, false);
        }
        let (base, constant) = without_constant(&b, args[0]);
        if let Some(offset @ ..MAX_OFFSET) = constant.checked_add(access.offset.into())
            && offset > -MAX_OFFSET
        {
            (args[0], access.offset) = (base, offset as i32);
        }
        b.emit(op, ty, &args)
    });
}

/// Matches a window's base plus terms that `accepts` allows, and gives their sum.
fn from_window(
    b: &Builder,
    address: Value,
    depth: u32,
    accepts: &dyn Fn(Value) -> bool,
) -> Option<(Space, Value)> {
    match b.instruction(address) {
        Instruction { op: Op::Input(Input::Window(space)), .. } => Some((space, b.constant(Type::B64, 0))),
        Instruction { op: Op::Binary(Binary::Add), args, .. } if depth > 0 => (0..2).find_map(|side| {
            let (space, offset) =
                from_window(b, args[side], depth - 1, accepts).filter(|_| accepts(args[1 - side]))?;
            Some((space, b.add(offset, args[1 - side])))
        }),
        _ => None,
    }
}

fn is_small(function: &Function, term: Value) -> bool {
    magnitude(function, term, DEPTH) <= MAX_TERM
}

/// A bound on the absolute value of a signed number.
fn magnitude(function: &Function, value: Value, depth: u32) -> u64 {
    let Instruction { op, ty, ref args, .. } = function[value];
    let of = |index: usize| magnitude(function, args[index], depth - 1);
    let bound = match op {
        Op::Constant(bits) => ty.signed(bits).unsigned_abs(),
        Op::Slot(_) => MAX_SLOT,
        _ if depth == 0 => u64::MAX,
        Op::Unary(Unary::SignExtend) => of(0),
        Op::Unary(Unary::ZeroExtend) if is_in_slot(function, args[0]) => of(0),
        Op::Binary(Binary::Add | Binary::Sub) => of(0).saturating_add(of(1)),
        Op::Binary(Binary::Mul) => of(0).saturating_mul(of(1)),
        _ => u64::MAX,
    };
    bound.min(function.possible_bits(value))
}

/// Matches the address of a local variable, or of one of its fields.
fn is_in_slot(function: &Function, address: Value) -> bool {
    let Instruction { op, args, .. } = &function[address];
    let is_slot = |value: Value| matches!(function[value].op, Op::Slot(_));
    is_slot(address) || (*op == Op::Binary(Binary::Add) && is_slot(args[0]) && function.is_literal(args[1]))
}

/// Splits off a constant term. In a window, the rest is read as signed and the constant is added in 64 bits.
/// That gives the same sum as in 32, because both a valid address and the constant are far below 2^31.
fn without_constant(b: &Builder, address: Value) -> (Value, i64) {
    let Instruction { op, ty, args, .. } = b.instruction(address);
    match (op, args.get(1).and_then(|&arg| b.as_constant(arg))) {
        (Op::Binary(Binary::Add), Some(constant)) => (args[0], ty.signed(constant)),
        (Op::Constant(constant), _) => (b.constant(ty, 0), ty.signed(constant)),
        _ => (address, 0),
    }
}
