//! Gives one address to the loads of a stretch that lie a constant apart. Each address takes a slot, which every lane
//! computes and fills.

use super::ends_stretch;
use super::loads::is_load;
use crate::ir::*;
use cranelift_entity::SecondaryMap;
use ptxaot_runtime::abi::matrix::flag;
use rustc_hash::FxHashMap;

/// How much arithmetic is looked through.
const DEPTH: u32 = 6;

pub fn share_addresses(function: &mut Function, cfg: &Cfg) {
    let zeros = zeros_of_counters(function, cfg);
    for &block in cfg.order() {
        // The first address with these terms, and its constant.
        let mut firsts = FxHashMap::default();
        for value in function[block].body.clone() {
            if ends_stretch(function, value) {
                firsts.clear();
            }
            let Some(op) = function.matrix_operation(value).filter(|_| is_load(function, value)) else {
                continue;
            };
            let (address, offset) = (function[value].args[1], function[value].args[2]);
            let (ty, mut sum) = (function[address].ty, Sum::default());
            // The runtime's own sum wraps at 32 bits only in shared memory.
            if ty == Type::B32 && !op.has(flag::SHARED) {
                continue;
            }
            sum.add(function, &zeros, address, 1, DEPTH);
            sum.terms.sort_by_key(|term| term.value);
            let (first, constant) = *firsts.entry((ty, sum.terms)).or_insert((address, sum.constant));
            let distance = ty.signed(sum.constant.wrapping_sub(constant));
            let offset = function.as_constant(offset).expect("an offset is a constant") as i64;
            if let Ok(offset) = i32::try_from(offset.wrapping_add(distance)) {
                function[value].args[1] = first;
                function[value].args[2] = function.constant(Type::B64, offset as u64);
            }
        }
    }
}

/// How many low bits are clear in each parameter.
type Zeros = SecondaryMap<Value, u32>;

fn zeros_of_counters(function: &Function, cfg: &Cfg) -> Zeros {
    let mut zeros = Zeros::new();
    for &block in cfg.order() {
        for (index, &param) in function[block].params.iter().enumerate() {
            let starts_and_steps = cfg.incoming(block).iter().map(|&edge| {
                let arg = function.edge(edge).args[index];
                match (function[arg].op, &function[arg].args[..]) {
                    (Op::Binary(Binary::Add), &[counter, step]) if counter == param => step,
                    _ => arg,
                }
            });
            zeros[param] = starts_and_steps
                .map(|value| function.possible_bits(value).trailing_zeros())
                .min()
                .unwrap_or(0);
        }
    }
    zeros
}

/// An address, modulo the width of its type.
#[derive(Default)]
struct Sum {
    terms: Vec<Term>,
    constant: u64,
}

#[derive(PartialEq, Eq, Hash)]
struct Term {
    value: Value,
    extension: Option<Unary>,
    factor: u64,
}

impl Sum {
    fn add(&mut self, function: &Function, zeros: &Zeros, value: Value, factor: u64, depth: u32) {
        let Instruction { op, ty, ref args, .. } = function[value];
        match (op, args.get(1).and_then(|&arg| function.as_constant(arg))) {
            (Op::Constant(bits), _) => self.add_constant(bits, factor),
            (Op::Binary(Binary::Add), _) if depth > 0 => {
                for &arg in args {
                    self.add(function, zeros, arg, factor, depth - 1);
                }
            }
            (Op::Binary(Binary::Mul), Some(by)) if depth > 0 => {
                self.add(function, zeros, args[0], factor.wrapping_mul(by), depth - 1);
            }
            (Op::Binary(Binary::Shl), Some(count)) if depth > 0 => {
                self.add(function, zeros, args[0], factor << (count as u32 % ty.bits()), depth - 1);
            }
            (Op::Unary(extension @ (Unary::SignExtend | Unary::ZeroExtend)), _) => {
                let (rest, constant) = without_carry(function, zeros, args[0]).unwrap_or((args[0], 0));
                self.terms.push(Term { value: rest, extension: Some(extension), factor });
                self.add_constant(constant, factor);
            }
            _ => self.terms.push(Term { value, extension: None, factor }),
        }
    }

    fn add_constant(&mut self, constant: u64, factor: u64) {
        self.constant = self.constant.wrapping_add(constant.wrapping_mul(factor));
    }
}

/// Splits a word into a value and a constant that only fills clear bits below its sign, as in an unrolled loop. They may
/// be extended apart.
fn without_carry(function: &Function, zeros: &Zeros, value: Value) -> Option<(Value, u64)> {
    let Instruction { op: Op::Binary(Binary::Add | Binary::Or), args, .. } = &function[value] else {
        return None;
    };
    let taken = function.possible_bits(args[0]) & !low_bits(zeros[args[0]]) | Type::B32.sign_bit();
    function.as_constant(args[1]).filter(|constant| constant & taken == 0).map(|constant| (args[0], constant))
}
