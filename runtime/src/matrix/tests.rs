//! Compares each instruction set that this CPU has with the portable one. The file tests check the values.

use super::isa::{self, Any};
use super::{Action, Format, Operation, Room, Warps, accumulator_width, flag};
use crate::abi::matrix::TileAddress;
use crate::abi::{Operand, OperandKind};

const SLOT_SIZE: usize = 256;
const SHARED_SIZE: usize = 32 * 1024;

/// A xorshift generator.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }
}

#[derive(Clone, Copy)]
enum Input {
    Constant(u64),
    /// Slots of random bits.
    Fragment(usize, Format),
    /// A line of shared memory for each lane.
    Addresses,
}

/// The results, then shared memory.
fn run(isa: Any, op: Operation, inputs: &[Input], (results, format): (usize, Format), seed: u64) -> Vec<u64> {
    let mut random = Random(0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(seed + 1));
    // Most runs clear the top bit of each exponent, or nearly every sum would be a NaN.
    let mask = if seed == 0 { u64::MAX } else { 0xbfbf_bfbf_bfbf_bfbf };
    let mut shared: Vec<u64> = (0..SHARED_SIZE / 8).map(|_| random.next() & mask).collect();
    let mut frame = Vec::new();
    let mut slot = |format: Format, mask: u64| {
        let kind = if format == Format::F64 { OperandKind::Slot64 } else { OperandKind::Slot32 };
        let value = 8 * frame.len() as u64;
        frame.extend((0..SLOT_SIZE / 8).map(|_| random.next() & mask));
        Operand { value, kind, reserved: 0 }
    };
    let results: Vec<_> = (0..results).map(|_| slot(format, 0)).collect();
    let constant = |value| Operand { value, kind: OperandKind::Constant, reserved: 0 };
    let mut operands = vec![constant(op.encode())];
    for &input in inputs {
        match input {
            Input::Constant(value) => operands.push(constant(value)),
            Input::Fragment(count, format) => operands.extend((0..count).map(|_| slot(format, mask))),
            Input::Addresses => operands.push(slot(Format::S32, 0x0000_3ff0_0000_3ff0)),
        }
    }
    let frames = [frame.as_mut_ptr().cast()];
    // SAFETY: the slots are in the frame, and every address is in `shared`.
    isa.perform(
        &unsafe { Warps::new(&operands, &results, &frames, shared.as_mut_ptr().cast()) },
        &mut Room::default(),
    );

    frame.truncate(results.len() * SLOT_SIZE / 8);
    assert!(results.is_empty() || frame.iter().any(|&bits| bits != 0), "{op:?} wrote nothing");
    frame.into_iter().map(|bits| without_payloads(bits, format)).chain(shared).collect()
}

/// Makes all NaNs the same.
fn without_payloads(mut bits: u64, format: Format) -> u64 {
    let infinity = match format {
        Format::F16 => 0x7c00,
        Format::F32 => f32::INFINITY.to_bits().into(),
        Format::F64 => f64::INFINITY.to_bits(),
        _ => return bits,
    };
    let ones = u64::MAX >> (64 - format.bits());
    for shift in (0..64).step_by(format.bits()) {
        if (bits >> shift) & (ones >> 1) > infinity {
            bits |= ones << shift;
        }
    }
    bits
}

fn compare(op: Operation, inputs: &[Input], results: (usize, Format)) {
    for seed in 0..3 {
        let expected = run(isa::PORTABLE, op, inputs, results, seed);
        for isa in isa::detected() {
            assert!(
                run(isa, op, inputs, results, seed) == expected,
                "{isa:?} differs on {op:?}, seed {seed}"
            );
        }
    }
}

fn accumulator(op: Operation, format: Format) -> (usize, Format) {
    (op.rows * op.columns * accumulator_width(format), format)
}

/// The formats of A, B, and the accumulators.
const FORMATS: [[Format; 3]; 9] = {
    use Format::*;
    [
        [F16, F16, F32],
        [F16, F16, F16],
        [Bf16, Bf16, F32],
        [Tf32, Tf32, F32],
        [E4m3, E5m2, F32],
        [S8, U8, S32],
        [U4, S4, S32],
        [B1, B1, S32],
        [F64, F64, F64],
    ]
};

fn compare_product(op: Operation, a: Input, b: Input, last: &[Input]) {
    let mut inputs = vec![a, b, Input::Fragment(accumulator(op, op.c).0, op.c)];
    if op.has(flag::SPARSE) {
        inputs.extend([Input::Fragment(1, Format::S32), Input::Constant(0)]);
    }
    compare(op, &[&inputs, last].concat(), accumulator(op, op.d));
}

#[test]
fn products_agree() {
    for [a, b, c] in FORMATS {
        let mut shapes = vec![(1, 1, 1, 0), (2, 1, 2, flag::SATURATE)];
        if a.bits() >= 8 && a != Format::F64 {
            shapes.extend([(2, 2, 2, 0), (4, 1, 2, 0), (1, 4, 2, 0), (2, 1, 4, flag::SPARSE)]);
        }
        if a.bits() == 16 {
            shapes.extend([
                (2, 2, 2, flag::B_BY_ROWS),
                (4, 3, 2, flag::B_BY_ROWS),
                (4, 4, 2, flag::B_BY_ROWS),
            ]);
        }
        for (rows, columns, depth, flags) in shapes {
            let op =
                Operation { action: Action::Product, rows, columns, depth, steps: 1, a, b, c, d: c, flags };
            compare_product(
                op,
                Input::Fragment(rows * op.depth_of_a(), a),
                Input::Fragment(columns * depth, b),
                &[],
            );
        }
    }
}

#[test]
fn products_that_load_agree() {
    for [a, b, c] in FORMATS.into_iter().filter(|[a, ..]| a.bits() >= 8) {
        let shape = Operation {
            action: Action::Product,
            rows: 2,
            columns: 3,
            depth: 2,
            steps: 2,
            a,
            b,
            c,
            d: c,
            flags: 0,
        };
        let op = Operation { flags: flag::LOADS_A | flag::LOADS_B, ..shape };
        let rounds = if a == Format::Tf32 { flag::ROUNDS } else { 0 };
        for flags in [flag::SHARED | rounds, flag::SHARED | flag::TRANSPOSED] {
            let tile = |index: u16| TileAddress {
                address: 0,
                first_run: index % 4 * 8,
                offset: 64 * i32::from(index),
            };
            let mut inputs =
                Vec::from_iter((0..op.first_c() as u16).map(|index| Input::Constant(tile(index).encode())));
            inputs.push(Input::Fragment(accumulator(op, c).0, c));
            let of_b = if a == Format::F64 { Action::LoadB } else { Action::LoadLines };
            for (action, address) in [(Action::LoadA, Input::Constant(512)), (of_b, Input::Addresses)] {
                let load = Operation { action, flags, steps: 1, ..shape };
                inputs.extend([load.encode(), 48, 1].map(Input::Constant));
                inputs.push(address);
            }
            compare(op, &inputs, accumulator(op, c));
        }
    }
}

#[test]
fn warpgroup_products_agree() {
    for [a, b, c] in FORMATS.into_iter().filter(|[a, ..]| ![4, 64].contains(&a.bits())) {
        let transposed =
            if a.bits() == 16 { flag::TRANSPOSED_A | flag::TRANSPOSED_B | flag::NEGATE } else { 0 };
        for (swizzle, columns, flags) in [(0, 3, 0), (1, 8, 0), (2, 4, transposed), (3, 1, transposed)] {
            let action = Action::WarpgroupProduct;
            let op = Operation {
                action,
                rows: 2,
                columns,
                depth: 2,
                steps: 1,
                a,
                b,
                c,
                d: c,
                flags: flags | flag::SHARED,
            };
            let descriptor = |start: u64| Input::Constant((swizzle << 62) | (64 << 32) | (32 << 16) | start);
            compare_product(
                op,
                descriptor(0),
                descriptor(512),
                &[Input::Constant(swizzle & 1), Input::Constant(7)],
            );
        }
    }
}

#[test]
fn quad_pair_products_agree() {
    for (c, d) in [(Format::F16, Format::F16), (Format::F16, Format::F32), (Format::F32, Format::F32)] {
        let op = Operation { c, d, flags: flag::TRANSPOSED_B, ..Operation::new(Action::QuadPairProducts) };
        let inputs = [Input::Fragment(4, Format::F16), Input::Fragment(4 * accumulator_width(c), c)];
        compare(op, &inputs, (4 * accumulator_width(d), d));
    }
}

#[test]
fn loads_and_stores_agree() {
    let place = [Input::Constant(512), Input::Constant(32), Input::Constant(64)];
    for flags in [flag::SHARED, flag::SHARED | flag::TRANSPOSED] {
        for [a, b, c] in FORMATS.into_iter().filter(|[a, ..]| a.bits() >= 8) {
            let op =
                |action| Operation { action, rows: 2, columns: 2, depth: 2, steps: 1, a, b, c, d: c, flags };
            let (count, _) = accumulator(op(Action::LoadC), c);
            compare(op(Action::LoadA), &place, (4, a));
            compare(op(Action::LoadB), &place, (4, b));
            compare(op(Action::LoadC), &place, (count, c));
            compare(op(Action::StoreD), &[&place[..], &[Input::Fragment(count, c)]].concat(), (0, c));
        }
        let op = |action| Operation { flags, ..Operation::new(action) };
        let (offset, bits) = (Input::Constant(16), Format::S32);
        compare(op(Action::LoadLines), &[Input::Addresses, offset], (4, bits));
        compare(op(Action::StoreLines), &[Input::Addresses, offset, Input::Fragment(2, bits)], (0, bits));
        let by_rows = Operation { flags: flags | flag::B_BY_ROWS, ..op(Action::LoadLines) };
        compare(by_rows, &[Input::Addresses, offset], (2, bits));
        compare(op(Action::Transpose), &[Input::Fragment(1, bits)], (1, bits));
    }
}
