//! Finds the space that a generic address points into, and moves constants into accesses' offsets.

use crate::ir::*;

/// Leaves room to add the sizes of elements and lane groups.
const MAX_OFFSET: i64 = 1 << 28;

/// How many additions back a search for a window looks.
const DEPTH: u32 = 6;

pub fn resolve_addresses(function: &mut Function) {
    let cfg = Cfg::new(function);
    let b = Builder::new(function);
    b.rewrite(&cfg, |value| {
        let Instruction { mut op, ty, mut args, .. } = b.instruction(value);
        if op == Op::Binary(Binary::Sub)
            && let Some((space, offset)) = in_window(&b, args[0], DEPTH)
            && b.function()[args[1]].op == Op::Input(Input::Window(space))
        {
            return offset;
        }
        let Some(access) = op.access_mut() else { return b.append(value) };
        if access.space == Space::Generic
            && let Some((space, offset)) = in_window(&b, args[0], DEPTH)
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

/// Matches a window's base plus an offset.
fn in_window(b: &Builder, address: Value, depth: u32) -> Option<(Space, Value)> {
    match b.instruction(address) {
        Instruction { op: Op::Input(Input::Window(space)), .. } => Some((space, b.constant(Type::B64, 0))),
        Instruction { op: Op::Binary(Binary::Add), args, .. } if depth > 0 => (0..2).find_map(|side| {
            let (space, offset) = in_window(b, args[side], depth - 1)
                .filter(|_| is_offset(&b.function(), args[1 - side], DEPTH))?;
            Some((space, b.add(offset, args[1 - side])))
        }),
        _ => None,
    }
}

/// Whether a value is made of 32-bit numbers. Any other could be the distance to another space.
fn is_offset(function: &Function, value: Value, depth: u32) -> bool {
    match function[value].op {
        Op::Constant(_) | Op::Unary(Unary::SignExtend | Unary::ZeroExtend) => true,
        Op::Binary(_) => {
            depth > 0 && function[value].args.iter().all(|&arg| is_offset(function, arg, depth - 1))
        }
        _ => false,
    }
}

fn without_constant(b: &Builder, address: Value) -> (Value, i64) {
    let Instruction { op, ty, args, .. } = b.instruction(address);
    match (op, args.get(1).and_then(|&arg| b.as_constant(arg))) {
        (Op::Binary(Binary::Add), Some(constant)) => (args[0], ty.signed(constant)),
        (Op::Constant(constant), _) => (b.constant(ty, 0), ty.signed(constant)),
        _ => (address, 0),
    }
}
