//! Contraction: fuses a product into the sum that uses it, where PTX allows both to.

use crate::ir::*;

pub fn fuse_products(function: &mut Function) {
    let cfg = Cfg::new(function);
    let (uses, homes) = (function.use_counts(&cfg), function.homes(&cfg));
    let b = Builder::new(function);
    b.rewrite(&cfg, |value| {
        let Instruction { op, args, .. } = b.instruction(value);
        let Op::Float(op @ (Float::Add | Float::Sub), mode @ FloatMode { fusible: true, .. }) = op else {
            return b.append(value);
        };
        let is_product = |&arg: &Value| {
            b.function()[arg].op == Op::Float(Float::Mul, mode)
                && uses[arg] == 1
                && homes[arg] == homes[value]
        };
        let Some(side) = args.iter().position(is_product) else { return b.append(value) };
        let factors = b.instruction(args[side]).args;
        let mut operands = [factors[0], factors[1], args[1 - side]];
        if op == Float::Sub {
            let negated = if side == 0 { &mut operands[2] } else { &mut operands[0] };
            *negated = b.float(Float::Neg, Subnormals::Any, &[*negated]);
        }
        b.float(Float::MulAdd, mode.subnormals, &operands)
    });
}
