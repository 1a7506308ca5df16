//! Sweeps that are too long for a file test, and checks that constant operands change only the cost.

use super::*;
use crate::ir::{self, Float, Function, Op, Subnormals};
use crate::ptx::{Conversion, Permute, Type};
use half::{bf16, f16};
use std::f64::consts::PI;

/// An instruction's expansion. A source that is `None` is given to [`Expansion::run`].
struct Expansion {
    function: Function,
    result: Value,
    /// Whether a [`Float::MulAdd`] rounds once.
    fused: bool,
}

impl Expansion {
    fn build(sources: &[(Type, Option<u64>)], build: impl FnOnce(&Builder, &[Typed]) -> Value) -> Self {
        let mut function = Function::new(1);
        let b = Builder::new(&mut function);
        let source = |&(ty, constant): &(Type, Option<u64>)| {
            let held = ir::Type::holding(ty.bits());
            Typed {
                value: constant.map_or_else(|| b.add_param(b.block(), held), |bits| b.constant(held, bits)),
                ty,
            }
        };
        let result = build(&b, &sources.iter().map(source).collect::<Vec<_>>());
        Self { function, result, fused: true }
    }

    fn new(op: Compute, sources: &[(Type, Option<u64>)]) -> Self {
        Self::build(sources, |b, sources| expand(b, op, sources, &[sources[0].ty])[0])
    }

    fn run(&self, arguments: &[u64]) -> u64 {
        let (function, block) = (&self.function, &self.function[self.function.entry]);
        let mut values: Vec<u64> =
            function.values.keys().map(|value| function.as_constant(value).unwrap_or(0)).collect();
        for (param, &argument) in block.params.iter().zip(arguments) {
            values[param.as_u32() as usize] = argument;
        }
        for &value in &block.body {
            let ir::Instruction { op, ty, ref args, .. } = function[value];
            let evaluate = |op, bits: &[u64]| ir::evaluate(op, ty, function[args[0]].ty, bits).unwrap();
            let bits: SmallVec<[u64; 3]> = args.iter().map(|arg| values[arg.as_u32() as usize]).collect();
            values[value.as_u32() as usize] = match op {
                Op::Float(Float::MulAdd, mode) if !self.fused => evaluate(
                    Op::Float(Float::Add, mode),
                    &[evaluate(Op::Float(Float::Mul, mode), &bits[..2]), bits[2]],
                ),
                _ => evaluate(op, &bits),
            };
        }
        values[self.result.as_u32() as usize]
    }

    /// The operations that the result needs.
    fn operations(&self) -> Vec<Op> {
        let (mut needed, mut operations) = (vec![self.result], Vec::new());
        for &value in self.function[self.function.entry].body.iter().rev() {
            if needed.contains(&value) {
                needed.extend(&self.function[value].args);
                operations.push(self.function[value].op);
            }
        }
        operations
    }
}

fn approximation(op: FloatOp, ftz: bool) -> Expansion {
    let modifiers = FloatModifiers { precision: Precision::Approx, ftz, ..Default::default() };
    Expansion::new(Compute::Float(op, Type::F32, modifiers), &[(Type::F32, None)])
}

fn conversion(to: Type, from: Type, rounding: Option<Rounding>) -> Compute {
    Compute::Convert(Conversion::new(to, from, rounding))
}

const SAMPLES: u32 = 20_000;

/// Well-mixed bits.
fn scattered(count: u32) -> impl Iterator<Item = u64> + Clone {
    (0..u64::from(count)).map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

fn every_magnitude() -> impl Iterator<Item = f32> + Clone {
    scattered(SAMPLES).map(|bits| f32::from_bits((bits >> 32) as u32)).filter(|x| x.is_finite())
}

fn between(low: f64, high: f64) -> impl Iterator<Item = f32> + Clone {
    scattered(SAMPLES).map(move |bits| (low + (high - low) * bits as f64 / u64::MAX as f64) as f32)
}

/// Asserts `within(result, exact)` with and without `.ftz` and fused multiply-adds.
fn sweep(
    op: FloatOp,
    inputs: impl Iterator<Item = f32> + Clone,
    exact: fn(f64) -> f64,
    within: impl Fn(f64, f64) -> bool,
) {
    for (ftz, fused) in [(false, false), (false, true), (true, false), (true, true)] {
        let expansion = Expansion { fused, ..approximation(op, ftz) };
        let flush = |x: f64| if ftz && x.abs() < f32::MIN_POSITIVE.into() { 0f64.copysign(x) } else { x };
        for x in inputs.clone().chain([0.0, -0.0, 1.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN]) {
            let result = f64::from(f32::from_bits(expansion.run(&[x.to_bits().into()]) as u32));
            let exact = flush(exact(flush(x.into())));
            let is_right = match exact as f32 {
                rounded if rounded.is_nan() => result.is_nan(),
                rounded if rounded.is_infinite() => result == rounded.into(),
                _ => within(result, exact),
            };
            assert!(is_right, "{op:?}({x:e}) is {result:e}, not {exact:e} (ftz: {ftz}, fused: {fused})");
        }
    }
}

#[test]
fn ex2_is_within_one_place() {
    let inputs = every_magnitude().chain(between(-1.0, 1.0)).chain(between(-152.0, 129.0));
    sweep(FloatOp::Ex2, inputs, f64::exp2, |result, exact| {
        (result as f32).to_bits().abs_diff((exact as f32).to_bits()) <= 1
    });
    sweep(FloatOp::Ex2, between(-1e-8, 1e-8), f64::exp2, |result, exact| result as f32 == exact as f32);
}

#[test]
fn lg2_is_within_its_bound() {
    let inputs = every_magnitude().chain(between(0.25, 4.0));
    sweep(FloatOp::Lg2, inputs, f64::log2, |result, exact| {
        (result - exact).abs() <= (-22f64).exp2() * exact.abs().max(1.0)
    });
}

#[test]
fn sin_and_cos_are_within_their_bounds() {
    for (op, exact) in [(FloatOp::Sin, f64::sin as fn(f64) -> f64), (FloatOp::Cos, f64::cos)] {
        for (limit, bound) in [(2.0 * PI, -20.5f64), (100.0 * PI, -14.7)] {
            sweep(op, between(-limit, limit), exact, |result, exact| (result - exact).abs() <= bound.exp2());
        }
        sweep(op, every_magnitude(), exact, |result, _| result.abs() <= 1.0);
    }
}

#[test]
fn tanh_and_rsqrt_are_within_their_bounds() {
    let relative =
        |bound: f64| move |result: f64, exact: f64| (result - exact).abs() <= bound.exp2() * exact.abs();
    let normal = every_magnitude().filter(|x| x.is_normal());
    sweep(FloatOp::Tanh, normal.chain(between(-8.0, 8.0)), f64::tanh, relative(-13.0));
    sweep(FloatOp::Rsqrt, every_magnitude(), |x| x.sqrt().recip(), relative(-22.9));
}

/// One such operation would make a whole fast-math region flush in code.
#[test]
fn fast_math_functions_keep_no_subnormals() {
    let functions = [FloatOp::Ex2, FloatOp::Lg2, FloatOp::Sin, FloatOp::Cos, FloatOp::Rcp, FloatOp::Rsqrt];
    let halves = [(Type::F16, Type::F32), (Type::F32, Type::F16), (Type::Bf16, Type::F32)];
    let expansions = (functions.map(|op| approximation(op, true)).into_iter())
        .chain([approximation(FloatOp::Tanh, false)])
        .chain(halves.map(|(to, from)| Expansion::new(conversion(to, from, None), &[(from, None)])));
    for op in expansions.flat_map(|expansion| expansion.operations()) {
        if let Op::Float(_, ir::FloatMode { subnormals, .. })
        | Op::FloatCompare(_, subnormals)
        | Op::Convert(_, subnormals) = op
        {
            assert_ne!(subnormals, Subnormals::Keep, "{op:?}");
        }
    }
}

#[test]
fn every_half_widens_exactly() {
    let widen = Expansion::new(conversion(Type::F32, Type::F16, None), &[(Type::F16, None)]);
    for code in 0..=u16::MAX {
        let (result, expected) =
            (f32::from_bits(widen.run(&[code.into()]) as u32), f16::from_bits(code).to_f32());
        assert!(
            result.to_bits() == expected.to_bits() || (result.is_nan() && expected.is_nan()),
            "{code:#x}"
        );
    }
}

#[test]
fn narrowing_rounds_each_tie_and_its_neighbours() {
    let [half, brain] = [Type::F16, Type::Bf16]
        .map(|to| Expansion::new(conversion(to, Type::F32, None), &[(Type::F32, None)]));
    let around = |x: f32| [x.next_down(), x, x.next_up(), -x].into_iter().filter(|x| !x.is_nan());
    for code in 0..0x7c00 {
        let above = f16::from_bits(code + 1).to_f32().min(65536.0);
        for x in around(f16::from_bits(code).to_f32().midpoint(above)) {
            assert_eq!(half.run(&[x.to_bits().into()]) as u16, f16::from_f32(x).to_bits(), "{x:e}");
        }
    }
    for x in (0..0x7f80).flat_map(|code| around(f32::from_bits(code << 16 | 0x8000))) {
        assert_eq!(brain.run(&[x.to_bits().into()]) as u16, bf16::from_f32(x).to_bits(), "{x:e}");
    }
}

#[test]
fn lop3_gives_its_table() {
    for table in 0..=u8::MAX {
        let lop3 = Expansion::new(
            Compute::Bits(BitOp::Lop3 { table, combine: None }, Type::B32),
            &[(Type::B32, None); 3],
        );
        assert_eq!(lop3.run(&[0xf0, 0xcc, 0xaa]) as u8, table);
    }
}

/// Compares the expansions with `constants` as the last sources against the one that takes them at run time.
fn assert_specializes(op: Compute, ty: Type, variables: &[Vec<u64>], constants: &[u64]) {
    let sources = |known: bool| {
        let constants = constants.iter().map(move |&bits| (ty, known.then_some(bits)));
        variables[0].iter().map(|_| (ty, None)).chain(constants).collect::<Vec<_>>()
    };
    let (general, special) = (Expansion::new(op, &sources(false)), Expansion::new(op, &sources(true)));
    let is_nan = |bits: u64| ty == Type::F32 && f32::from_bits(bits as u32).is_nan();
    for variables in variables {
        let (result, expected) = (special.run(variables), general.run(&[variables, constants].concat()));
        assert!(
            result == expected || (is_nan(result) && is_nan(expected)),
            "{op:?} of {variables:x?}, {constants:x?}"
        );
    }
}

#[test]
fn division_by_a_constant_is_exact() {
    for ty in [Type::U32, Type::S32, Type::U64, Type::S64] {
        let mask = ir::low_bits(ty.bits());
        let edges = (0..9).flat_map(|n| [n, mask - n, mask / 2 - n, mask / 2 + n]);
        let numbers: Vec<u64> =
            edges.chain([10, 641, 1000]).chain(scattered(40).map(|n| (n & mask) >> (n % 29))).collect();
        for &divisor in &numbers {
            let multiples = [mask, mask / 2].map(|top| top - top % divisor.max(1));
            let near = multiples
                .into_iter()
                .flat_map(|n| [n, n.wrapping_sub(1), n.wrapping_neg(), 1u64.wrapping_sub(n)]);
            let dividends: Vec<_> = numbers.iter().copied().chain(near).map(|n| vec![n & mask]).collect();
            for op in [IntegerOp::Div, IntegerOp::Rem] {
                assert_specializes(Compute::Integer(op, ty), ty, &dividends, &[divisor]);
            }
        }
    }
}

#[test]
fn directed_products_and_quotients_of_doubles_are_exact() {
    use rustc_apfloat::{Float as _, Round, ieee::Double};
    let edges = [
        0.0,
        5e-324,
        1.5e-323,
        f64::MIN_POSITIVE,
        1e-200,
        0.3,
        0.5,
        1.0,
        3.0,
        1e200,
        f64::MAX,
        f64::INFINITY,
    ];
    let numbers: Vec<u64> =
        edges.iter().flat_map(|&x| [x, -x]).map(f64::to_bits).chain(scattered(24)).collect();
    let directions = [
        (Rounding::Zero, Round::TowardZero),
        (Rounding::Down, Round::TowardNegative),
        (Rounding::Up, Round::TowardPositive),
    ];
    for (op, exact) in [(Float::Mul, Double::mul_r as fn(_, _, _) -> _), (Float::Div, Double::div_r)] {
        for (rounding, round) in directions {
            let expansion = Expansion::build(&[(Type::F64, None); 2], |b, sources| {
                spell_out_directed(b, op, rounding, &[sources[0].value, sources[1].value])
            });
            for (x, y) in numbers.iter().flat_map(|&x| numbers.iter().map(move |&y| (x, y))) {
                let expected = exact(Double::from_bits(x.into()), Double::from_bits(y.into()), round).value;
                let result = Double::from_bits(expansion.run(&[x, y]).into());
                let agrees = result.bitwise_eq(expected) || (result.is_nan() && expected.is_nan());
                assert!(agrees, "{op:?} {rounding:?} of {x:#x}, {y:#x}");
            }
        }
    }
}

#[test]
fn constant_selectors_and_counts_change_no_result() {
    let words: Vec<_> = scattered(8).map(|bits| vec![bits >> 32, bits & 0xffff_ffff]).collect();
    let word: Vec<_> = words.iter().map(|pair| pair[..1].to_vec()).collect();
    for selectors in scattered(500) {
        assert_specializes(
            Compute::Bits(BitOp::Prmt(Permute::Generic), Type::B32),
            Type::B32,
            &words,
            &[selectors >> 32],
        );
    }
    let counts = [0, 1, 8, 31, 32, 33, 255, 256, 260];
    for count in counts {
        for (left, clamp) in [(false, false), (false, true), (true, false), (true, true)] {
            assert_specializes(
                Compute::Bits(BitOp::Funnel { left, clamp }, Type::B32),
                Type::B32,
                &words,
                &[count],
            );
        }
        for length in counts {
            assert_specializes(Compute::Bits(BitOp::Bfi, Type::B32), Type::B32, &words, &[count, length]);
            for ty in [Type::U32, Type::S32] {
                assert_specializes(Compute::Bits(BitOp::Bfe, ty), ty, &word, &[count, length]);
            }
        }
    }
}

#[test]
fn constant_floats_change_no_result() {
    let edges = [0.0, -0.0, 1e-40, -1e-40, 1.0, -4.0, 3.0, f32::MAX, f32::NEG_INFINITY, f32::NAN]
        .map(|x| u64::from(x.to_bits()));
    let variables = edges.map(|bits| vec![bits]);
    for (op, ftz) in
        [FloatOp::Min, FloatOp::Max, FloatOp::Div].into_iter().flat_map(|op| [(op, false), (op, true)])
    {
        let modifiers =
            FloatModifiers { precision: Precision::Rounded(Rounding::Up), ftz, ..Default::default() };
        for constant in edges {
            assert_specializes(Compute::Float(op, Type::F32, modifiers), Type::F32, &variables, &[constant]);
        }
    }
}

#[test]
fn the_floor_in_expf_is_exact_and_short() {
    let floor = Expansion::build(&[(Type::F32, None)], |b, sources| {
        let math = format::math(b, Type::F32, false);
        let rounded = rounding::Rounded { math, direction: rounding::Direction::Down };
        rounded.fma(math.saturate(sources[0].value), math.literal(252.0), math.literal(12_582_913.0))
    });
    for x in between(-0.1, 1.1).chain([1e-45, 0.25, 0.25f32.next_down()]) {
        let expected = (f64::from(x.clamp(0.0, 1.0)) * 252.0).floor() as f32 + 12_582_913.0;
        assert_eq!(floor.run(&[x.to_bits().into()]), expected.to_bits().into(), "{x:e}");
    }
    assert!(floor.operations().len() <= 8, "{:?}", floor.operations());
}

#[test]
fn common_forms_with_constants_are_short() {
    let cost = |op, ty, sources: &[Option<u64>]| {
        let sources: Vec<_> = sources.iter().map(|&constant| (ty, constant)).collect();
        Expansion::new(Compute::Bits(op, ty), &sources).operations().len()
    };
    assert_eq!(cost(BitOp::Shl, Type::B32, &[None, Some(3)]), 1);
    assert_eq!(cost(BitOp::Shr, Type::S32, &[None, Some(3)]), 1);
    assert_eq!(cost(BitOp::Bfe, Type::U32, &[None, Some(8), Some(8)]), 2);
    assert_eq!(cost(BitOp::Bfe, Type::S32, &[None, Some(8), Some(8)]), 2);
    assert_eq!(cost(BitOp::Funnel { left: true, clamp: false }, Type::B32, &[None, None, Some(7)]), 3);
    assert_eq!(cost(BitOp::Prmt(Permute::Generic), Type::B32, &[None, Some(0), Some(0x4443)]), 1);
    assert_eq!(cost(BitOp::Prmt(Permute::Generic), Type::B32, &[None, None, Some(0x5410)]), 3);
    assert_eq!(cost(BitOp::Lop3 { table: 0xca, combine: None }, Type::B32, &[None; 3]), 3);
}

#[test]
fn rounding_to_tf32_is_spelled_out_as_it_folds() {
    let op = conversion(Type::Tf32, Type::F32, Some(Rounding::NearestAway));
    let whole = Expansion::new(op, &[(Type::F32, None)]);
    assert_eq!(whole.operations(), [Op::RoundToTf32]);
    let spelled = Expansion::build(&[(Type::F32, None)], |b, sources| {
        format::TF32.encode_by_arithmetic(b, sources[0].value, Rounding::NearestAway)
    });
    let edges = [0x3f80_0fff, 0x3f80_1000, 0xbf80_1000, 0x7f7f_ffff, 0xff80_0000, 0x7f80_0001, 0xffff_ffff];
    for bits in scattered(SAMPLES).map(|bits| bits >> 32).chain(edges) {
        assert_eq!(whole.run(&[bits]), spelled.run(&[bits]), "{bits:#x}");
    }
}
